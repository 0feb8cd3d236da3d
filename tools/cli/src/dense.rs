//! What the subcommands show of a dense network.

use pairnet::dense::{Class, Evaluation, Group, Info, Metrics};
use pairnet::text::listed;
use pairnet::{Data, Model, Result};

use crate::show;

/// A confusion matrix of more classes than this is left to `--json`.
const MOST_SHOWN: usize = 64;

/// Its shape, in one line.
pub fn headline(info: &Info) -> String {
    let sizes = info.sizes.iter().map(u32::to_string).collect::<Vec<_>>().join("-");
    match info.activation {
        Some(activation) => {
            format!("multilayer perceptron {sizes}, {activation} units, {} weights", info.weights)
        }
        None => format!("softmax regression {sizes}, {} weights", info.weights),
    }
}

/// Which columns it reads, and its classes.
pub fn reading(info: &Info) -> Vec<(&'static str, String)> {
    let columns = match &info.columns[..] {
        [first, .., last] if info.columns.len() > 12 => {
            format!("{} to {}", listed([first]), listed([last]))
        }
        few => listed(few),
    };
    let mut facts = vec![
        ("inputs", columns),
        ("label", info.label.clone()),
        ("classes", listed(&info.classes)),
    ];
    facts.extend(info.weight.clone().map(|column| ("weight", column)));
    facts
}

/// What `info` says.
pub fn facts(info: &Info, file: String) -> Vec<(&'static str, String)> {
    let optimizer =
        info.training.as_ref().map_or("none: this is an export".to_owned(), |training| {
            let falling = if training.rate_falls { " and falling" } else { "" };
            format!(
                "{}, learning rate {}{falling}, batches of {}",
                training.optimizer, training.learning_rate, training.batch_size
            )
        });
    let first =
        [("model", headline(info)), ("file", file), ("rows learned", info.rows.to_string())];
    let last = [
        ("optimizer", optimizer),
        crate::info::scratch(info.scratch_bytes),
        ("SIMD", info.simd.to_owned()),
    ];
    first.into_iter().chain(reading(info)).chain(last).collect()
}

/// The rows, log loss and accuracy; and for two classes the AUC and calibration.
pub fn measures(metrics: &Metrics) -> Vec<String> {
    let shares = [Some(metrics.accuracy), metrics.auc, metrics.auc.and(metrics.calibration)];
    let shares = shares.into_iter().filter(Option::is_some).map(show::optional);
    [metrics.rows.to_string(), show::log_loss(metrics.log_loss, metrics.constant_log_loss)]
        .into_iter()
        .chain(shares)
        .collect()
}

pub fn eval(model: &Model, data: &Data, by: Option<&str>, json: bool) -> Result<()> {
    let evaluation = model.dense_predictor()?.evaluate(data, by)?;
    show::summary(&evaluation.summary);
    if json {
        return show::json(&evaluation);
    }
    let names = ["rows", "log loss", "accuracy", "AUC", "calibration"];
    let mut blocks = vec![
        show::facts(names.into_iter().zip(measures(&evaluation.metrics))),
        classes(&evaluation.classes),
        confusion(&evaluation),
    ];
    blocks.extend(by.map(|column| groups(column, &evaluation.by)));
    show::print(blocks.join("\n\n"))
}

fn classes(classes: &[Class]) -> String {
    let line = |Class { class, rows, precision, recall }: &Class| {
        [class.clone(), rows.to_string(), show::optional(*precision), show::optional(*recall)]
    };
    let header = ["class", "rows", "precision", "recall"].map(String::from);
    show::table(b"<>>>", [header].into_iter().chain(classes.iter().map(line)))
}

fn confusion(Evaluation { classes, confusion, .. }: &Evaluation) -> String {
    if classes.len() > MOST_SHOWN {
        return "--json gives the confusion matrix".to_owned();
    }
    let names = classes.iter().map(|class| class.class.clone());
    let header: Vec<_> =
        ["true \\ predicted".to_owned()].into_iter().chain(names.clone()).collect();
    let line = |(name, counts): (String, &Vec<u64>)| {
        [name].into_iter().chain(counts.iter().map(u64::to_string)).collect()
    };
    let alignments = format!("<{}", ">".repeat(classes.len()));
    let matrix = show::wide_table(
        alignments.as_bytes(),
        [header].into_iter().chain(names.zip(confusion).map(line)),
    );
    format!("confusion matrix\n{matrix}")
}

fn groups(column: &str, groups: &[Group]) -> String {
    let line = |Group { value, metrics }: &Group| {
        let value = if value.is_empty() { "(missing)" } else { value };
        let [loss, accuracy] = [metrics.log_loss, metrics.accuracy].map(Some).map(show::optional);
        [value.to_owned(), metrics.rows.to_string(), loss, accuracy]
    };
    let header = [column, "rows", "log loss", "accuracy"].map(String::from);
    show::table(b"<>>>", [header].into_iter().chain(groups.iter().map(line)))
}
