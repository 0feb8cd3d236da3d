//! `pairnet eval`.

use std::path::PathBuf;

use clap::Args;
use pairnet::metrics::{Bin, Class, GroupSummary, Threshold};
use pairnet::score::{Evaluation, Group};
use pairnet::{Model, Result};

use crate::options::Reading;
use crate::show;

/// Measure a model on labelled data: log loss, AUC, precision and recall, calibration, confusion of classes, RMSE or deviance
#[derive(Args)]
pub struct Eval {
    /// A trained model
    model: PathBuf,
    /// Files or folders, plain or compressed, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Also measure the rows of each value of this column, and how well they are ranked within it
    #[arg(long, value_name = "COL")]
    by: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

/// A confusion matrix of more classes than this is left to `--json`.
const MOST_CLASSES_SHOWN: usize = 64;

impl Eval {
    pub fn run(self) -> Result<()> {
        let model = Model::open(&self.model)?;
        let data = self.reading.data(&self.data);
        let evaluation = model.predictor()?.evaluate(&data, self.by.as_deref())?;
        show::summary(&evaluation.summary);
        if self.json {
            return show::json(&evaluation);
        }
        let mut blocks = vec![show::facts(show::measures("", &evaluation.metrics))];
        if !evaluation.classes.is_empty() {
            blocks.push(classes(&evaluation.classes));
            blocks.push(confusion(&evaluation));
        }
        if !evaluation.curves.thresholds.is_empty() {
            blocks.push(thresholds(&evaluation.curves.thresholds));
            blocks.push(calibration(&evaluation.curves.calibration_bins));
        }
        if let Some(column) = &self.by {
            blocks.extend(evaluation.by_summary.map(|summary| ranking(column, summary)));
            blocks.push(groups(column, &evaluation));
        }
        show::print(show::blocks(blocks))
    }
}

fn thresholds(thresholds: &[Threshold]) -> String {
    let line = |Threshold { threshold, rows, precision, recall }: &Threshold| {
        [threshold.to_string(), rows.to_string(), format!("{precision:.4}"), format!("{recall:.4}")]
    };
    let headings = ["threshold", "rows flagged", "precision", "recall"];
    show::headed_table("<>", &headings, thresholds.iter().map(line))
}

fn calibration(bins: &[Bin]) -> String {
    let line = |Bin { from, to, rows, predicted, observed }: &Bin| {
        let range = format!("{from:.5} to {to:.5}");
        [range, rows.to_string(), format!("{predicted:.5}"), format!("{observed:.5}")]
    };
    let headings = ["predictions", "rows", "predicted", "observed"];
    show::headed_table("<>", &headings, bins.iter().map(line))
}

fn ranking(column: &str, summary: GroupSummary) -> String {
    let GroupSummary { groups, ranked_groups, auc, auc_by_rows, ndcg, ndcg_at_10 } = summary;
    let values = format!("{groups} ({ranked_groups} have both classes, and count below)");
    show::facts(vec![
        show::fact(&format!("values of {column}"), values),
        show::fact("mean AUC", format!("{auc:.4} ({auc_by_rows:.4} weighted by rows)")),
        show::fact("mean NDCG", format!("{ndcg:.4} ({ndcg_at_10:.4} over the first 10)")),
    ])
}

fn classes(classes: &[Class]) -> String {
    let line = |Class { class, rows, precision, recall }: &Class| {
        [class.clone(), rows.to_string(), show::optional(*precision), show::optional(*recall)]
    };
    show::headed_table("<>", &["class", "rows", "precision", "recall"], classes.iter().map(line))
}

fn confusion(Evaluation { classes, confusion, .. }: &Evaluation) -> String {
    if classes.len() > MOST_CLASSES_SHOWN {
        return "--json gives the confusion matrix".to_owned();
    }
    let names = classes.iter().map(|class| &*class.class);
    let headings: Vec<_> = ["true \\ predicted"].into_iter().chain(names.clone()).collect();
    let lines = names.zip(&confusion.0).map(|(name, counts)| {
        [name.to_owned()].into_iter().chain(counts.iter().map(u64::to_string))
    });
    format!("confusion matrix\n{}", show::headed_table("<>", &headings, lines))
}

fn groups(column: &str, evaluation: &Evaluation) -> String {
    let has_two_classes = evaluation.metrics.positives.is_some();
    let headings: &[&str] = if has_two_classes {
        &[column, "rows", "positives", "log loss", "AUC", "accuracy", "calibration"]
    } else if evaluation.metrics.mae.is_some() {
        &[column, "rows", evaluation.metrics.measure.name(), "MAE", "calibration"]
    } else {
        &[column, "rows", "log loss", "accuracy"]
    };
    let line = |Group { value, metrics, .. }: &Group| {
        let value = if value.is_empty() { "(missing)" } else { value };
        let mut line = vec![value.to_owned(), metrics.rows.to_string()];
        line.extend(metrics.positives.map(|positives| positives.to_string()));
        line.push(show::figure(metrics.measure.of(metrics.log_loss)));
        if let Some(mae) = metrics.mae {
            line.extend([show::figure(mae), show::optional(metrics.calibration)]);
            return line;
        }
        line.extend(has_two_classes.then(|| show::optional(metrics.auc)));
        line.push(show::optional(Some(metrics.accuracy)));
        line.extend(has_two_classes.then(|| show::optional(metrics.calibration)));
        line
    };
    show::headed_table("<>", headings, evaluation.by.iter().map(line))
}
