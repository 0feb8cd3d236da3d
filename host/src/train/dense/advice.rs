//! What stands out in the data of a dense model or in its training, each with what to do.

use crate::Message;
use crate::dense::dataset::{Dataset, Example};
use crate::flag::{EPOCHS, IGNORE, LEARNING_RATE};
use crate::metrics::Metrics;
use crate::schema::Schema;
use crate::text::{listed, quoted};
use crate::train::Report;

/// A note on a column of unscaled data whose numbers go up by one with each row.
pub(super) fn row_counter(dataset: &Dataset, schema: &Schema) -> Option<Message> {
    const FEWEST_ROWS: usize = 20;
    if !schema.takes_numbers() {
        return None;
    }
    let lead = |example: &Example, index: u32| {
        let input = dataset.list(example).iter().find(|input| input.index == index);
        input.map_or(0.0, |input| f64::from(input.value)) - f64::from(example.row)
    };
    let probe = dataset.examples.get(FEWEST_ROWS - 1)?;
    let counts_rows = |&index: &u32| {
        dataset.examples.iter().all(|example| lead(example, index) == lead(probe, index))
    };
    let index = dataset.list(probe).iter().map(|input| input.index).find(counts_rows)?;
    let name = &schema.columns()[index as usize];
    let note = format!(
        "{} only counts the rows, which gives the label away in a sorted file; add {}",
        quoted(name),
        IGNORE.with(name)
    );
    Some(note.into())
}

/// A note on classes so rare that they may be misspellings of others.
pub(super) fn stray_classes(examples: &[Example], classes: &[String]) -> Option<Message> {
    if classes.is_empty() {
        return None;
    }
    let mut counts = vec![0; classes.len()];
    for example in examples {
        counts[example.label as usize] += 1;
    }
    let is_stray =
        |count: usize| (1..=2).contains(&count) && 10 * count * classes.len() < examples.len();
    let strays = classes.iter().zip(counts).filter(|&(_, count)| is_stray(count));
    let strays = listed(strays.map(|(class, _)| class));
    let note = format!(
        "only one or two rows have the label {strays}; each spelling is a class of its own"
    );
    (!strays.is_empty()).then(|| note.into())
}

/// A note on an epoch that validated clearly better than the last.
pub(super) fn better_epoch(report: &Report) -> Option<Message> {
    let measured = report.epochs.iter().filter_map(|epoch| Some((epoch.epoch, epoch.valid?)));
    let (epoch, Metrics { log_loss, accuracy, .. }) =
        measured.min_by(|a, b| a.1.log_loss.total_cmp(&b.1.log_loss))?;
    let last = report.valid()?;
    let note = format!(
        "validation was better after epoch {epoch} (log loss {log_loss:.4}, accuracy {accuracy:.4}); {} gives that model",
        EPOCHS.with(epoch)
    );
    (log_loss < 0.95 * last.log_loss && accuracy > last.accuracy + 0.002).then(|| note.into())
}

/// A note on a model with these metrics on its own training rows, if it has learned nothing.
pub(super) fn no_progress(Metrics { log_loss, constant_log_loss, .. }: Metrics) -> Option<Message> {
    let note = format!(
        "the model is no better than a constant; try another {LEARNING_RATE}, or more {EPOCHS}"
    );
    (constant_log_loss > 0.0 && log_loss > 0.99 * constant_log_loss).then(|| note.into())
}
