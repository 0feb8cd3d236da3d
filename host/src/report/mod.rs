//! One self-contained page about a model: how well it predicts some data, and what it relies on.

mod chart;
mod figures;
mod page;

use std::cmp::Reverse;

use page::Page;
use pairnet_core::objective::Objective;

use crate::Result;
use crate::explain::{MOST_ROWS, Names, Sample};
use crate::info::Info;
use crate::model::score::{Evaluation, Scored, Summary};
use crate::model::{Predictor, Scratch};
use crate::options::Kind;
use crate::read::Data;

/// The values, and the combinations, that are listed each way.
const TOP_VALUES: usize = 8;
/// The fields, pairs or larger groups that are listed.
const MOST_RANKED: usize = 12;
/// The classes whose confusion is shown.
const MOST_CLASSES: usize = 24;

/// A page of HTML, which needs no network and has no script.
#[derive(Clone, Debug)]
pub struct Report {
    /// The page.
    pub html: String,
    /// What was met on the way.
    pub summary: Summary,
}

impl Predictor<'_> {
    /// A report under a `title`, on labelled `data`, which is read once. `info` describes this model.
    pub fn report(&self, title: &str, info: &Info, data: &Data) -> Result<Report> {
        let is_explained = self.sparse().is_ok() && self.outputs() == 1;
        let names = Names::default();
        let mut sample = Sample::new(MOST_ROWS);
        let evaluation = if is_explained {
            let name_values = |scored: &Scored| names.gather(self.schema, scored);
            self.evaluate_and(data, None, name_values, |rows| sample.add(rows))?
        } else {
            self.evaluate(data, None)?
        };
        let rows = &mut sample.rows;

        let mut page = Page {
            title,
            kind: kind_in_words(info.kind),
            scale: logit_in_words(self.objective()),
            info,
            target: self.schema.target(),
            warnings: evaluation.summary.messages().map(|message| message.to_string()).collect(),
            measures: figures::measures(&evaluation),
            charts: figures::of_two_classes(&evaluation.curves),
            classes: commonest_classes(&evaluation),
            evaluation: &evaluation,
            importance: None,
            heat_map: None,
            values: None,
            most_ranked: MOST_RANKED,
        };
        if is_explained {
            if evaluation.metrics.positives.is_none() {
                // Where rows have an exposure, their labels are rates, and so must these be.
                let predict = |&logit: &f32| self.objective().prediction(logit);
                let predictions: Vec<_> =
                    self.logits(rows, &mut Scratch::default())?.iter().map(predict).collect();
                page.charts = figures::of_numbers(&predictions, rows);
            }
            let effects = self.effects(rows)?;
            let importance = self.rank_fields(&effects, rows);
            page.heat_map = Some(importance.heat_map());
            page.importance = Some(importance);
            page.values = Some(self.rank_values(&effects, rows, &names, TOP_VALUES));
        }
        Ok(Report { html: page.render(), summary: evaluation.summary })
    }
}

fn kind_in_words(kind: Kind) -> &'static str {
    match kind {
        Kind::Pairs => "Pair network",
        Kind::Logistic => "Linear model",
        Kind::Softmax => "Softmax regression",
        Kind::Mlp => "Multilayer perceptron",
    }
}

fn logit_in_words(objective: Objective) -> &'static str {
    match objective {
        Objective::Regression(_) => "prediction, in standard deviations of the label",
        Objective::Poisson { .. } => "logarithm of the expected count",
        _ => "log-odds",
    }
}

/// The positions of the classes that have the most rows, in order.
fn commonest_classes(Evaluation { classes, .. }: &Evaluation) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..classes.len());
    positions.sort_by_key(|&class| Reverse(classes[class].rows));
    positions.truncate(MOST_CLASSES);
    positions.sort_unstable();
    positions
}
