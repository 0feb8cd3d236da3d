//! What stands out in the data of a dense model or in its training, each with what to do.

use super::dataset::{Dataset, Example};
use super::{Metrics, Report, Schema};
use crate::text::{listed, quoted, shell_word};
use crate::{Error, Result};

/// Fails if nearly every row has a class of its own, as when the label is a measurement.
pub(super) fn check_classes(Schema { classes, label, .. }: &Schema, rows: usize) -> Result<()> {
    /// So few may be a toy example.
    const FEW: usize = 20;
    if classes.len() <= FEW || 2 * classes.len() <= rows {
        return Ok(());
    }
    Err(Error::data(format!(
        "{} has {} classes in {rows} rows, and a dense network predicts classes, not amounts; is it the label? Choose with --label",
        quoted(label),
        classes.len()
    )))
}

/// A note on a column of unscaled data that only numbers the rows.
pub(super) fn row_counter(dataset: &Dataset, schema: &Schema) -> Option<String> {
    let name = &schema.columns[dataset.row_counter().filter(|_| !schema.listed)?];
    Some(format!(
        "{} only counts the rows, which gives the label away in a sorted file; add --ignore {}",
        quoted(name),
        shell_word(name)
    ))
}

/// A note on classes so rare that they may be misspellings of others.
pub(super) fn stray_classes(examples: &[Example], classes: &[String]) -> Option<String> {
    let mut counts = vec![0; classes.len()];
    examples.iter().for_each(|example| counts[example.label as usize] += 1);
    let is_stray =
        |count: usize| (1..=2).contains(&count) && 10 * count * classes.len() < examples.len();
    let strays: Vec<_> = classes
        .iter()
        .zip(counts)
        .filter(|&(_, count)| is_stray(count))
        .map(|(class, _)| class)
        .collect();
    (!strays.is_empty()).then(|| {
        format!(
            "only one or two rows have the label {}; each spelling is a class of its own",
            listed(strays)
        )
    })
}

/// A note on an epoch that validated clearly better than the last.
pub(super) fn better_epoch(report: &Report) -> Option<String> {
    let measured = report.epochs.iter().filter_map(|epoch| Some((epoch.epoch, epoch.valid?)));
    let (epoch, Metrics { log_loss, accuracy, .. }) =
        measured.min_by(|a, b| a.1.log_loss.total_cmp(&b.1.log_loss))?;
    let last = report.valid()?;
    (log_loss < 0.95 * last.log_loss && accuracy > last.accuracy + 0.002).then(|| {
        format!("validation was better after epoch {epoch} (log loss {log_loss:.4}, accuracy {accuracy:.4}); --epochs {epoch} gives that model")
    })
}

/// A note on a model with these metrics on its own training rows, if it has learned nothing.
pub(super) fn no_progress(Metrics { log_loss, constant_log_loss, .. }: Metrics) -> Option<String> {
    (constant_log_loss > 0.0 && log_loss > 0.99 * constant_log_loss).then(|| {
        "the model is no better than a constant; try another --learning-rate, or more --epochs"
            .to_owned()
    })
}
