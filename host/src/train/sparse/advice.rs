//! What stands out in the training data, said with the option that deals with it.

use std::collections::HashSet;

use pairnet_core::objective::Objective;

use super::monitor::Tally;
use crate::flag::{IGNORE, MAX_VALUES, NUMERIC, SHUFFLE};
use crate::model::{Drift, Learner};
use crate::schema::{FEW_NUMBERS, Rows, Schema};
use crate::sparse::Network;
use crate::table::{Table, name_key};
use crate::target::find_label;
use crate::text::{listed, quoted};
use crate::{Message, Result};

/// Fields are tested for giving the label away on a sample of each class, so that a rare class has
/// enough rows in it. It has a class's first rows, and then so many for each doubling of their number.
const SAMPLED_ROWS: u64 = 2048;
/// A field's values are counted in this many slots. One that gives the label away has few values.
const SLOTS: usize = 1024;

/// A warning if some rows give a value a weight so large that it would drown all other fields.
pub(super) fn heavy_value(schema: &Schema, rows: &Rows) -> Option<Message> {
    let heavy = rows.extras.iter().find(|extra| extra.weight.abs() > 100.0)?;
    Some(format!(
        "a value of {} has the weight {}, but learning needs weights near 1; scale them, or give each measurement a column or namespace of its own, so that it can be binned",
        quoted(&schema.field_name(heavy.field as usize)),
        heavy.weight
    ).into())
}

/// What a pass has gathered to give advice by.
#[derive(Default)]
pub(super) struct Evidence {
    /// The negatives and positives so far.
    rows: [u64; 2],
    /// Estimates of the same by field and slot: each sampled row counts for those passed over.
    labels: Vec<[[f32; 2]; SLOTS]>,
    /// The number of windows, and the sums of their label rates and of the squares of those.
    windows: [f64; 3],
}

impl Evidence {
    pub fn count_labels(&mut self, objective: Objective, rows: &Rows) {
        self.labels.resize(rows.fields, [[0.0; 2]; SLOTS]);
        for (row, &label) in rows.labels.iter().enumerate() {
            if rows.weight(row) == 0.0 {
                continue;
            }
            let class = usize::from(objective.is_high(label));
            self.rows[class] += 1;
            let step = self.rows[class].div_ceil(2 * SAMPLED_ROWS).next_power_of_two();
            if self.rows[class] & (step - 1) == 0 {
                for (slots, &value) in self.labels.iter_mut().zip(rows.values_of(row)) {
                    slots[value as usize % SLOTS][class] += step as f32;
                }
            }
        }
    }

    pub fn count_window(&mut self, rows: u64, positives: u64) {
        let rate = positives as f64 / rows as f64;
        self.windows.iter_mut().zip([1.0, rate, rate * rate]).for_each(|(sum, term)| *sum += term);
    }

    pub fn advice(&self, schema: &Schema, network: &Network, all: &Tally) -> Vec<Message> {
        let rows = network.rows();
        let has_two_classes = schema.target().objective == Objective::Binary;
        let mut advice = Vec::new();
        for (field, region) in network.core.predictor().index().regions().iter().enumerate() {
            let name = quoted(&schema.field_name(field));
            if let Some(reading) = schema.only_reading(field)
                && schema.is_plain(reading.column())
            {
                let column = &schema.columns()[reading.column()];
                let ignore = IGNORE.with(column);
                if rows >= 100 && (rows / 10 * 9..=rows).contains(&region.values.into()) {
                    advice.push(format!("{name} is nearly unique, so it teaches little and makes the model large: {ignore}"));
                }
                if has_two_classes && self.decides_label(field) {
                    advice.push(format!("{name} all but decides the label; if it is not known at prediction time: {ignore}"));
                }
            }
            if region.evicted > 0 {
                let cap = MAX_VALUES.with(network.core.vocabulary.max_values());
                let evicted = region.evicted;
                advice.push(format!(
                    "{name} reached {cap}, and {evicted} rare values were evicted to make room"
                ));
            }
        }
        if all.rows > 1 && all.constant_log_loss() == 0.0 {
            advice.push(format!("all {} rows have the same label", all.rows));
        }
        if has_two_classes && all.fails_heavy_rows() {
            advice.push("by its weights the model does far worse than a constant, since a few heavy rows teach less than they count; rare positives need no weights".to_owned());
        }
        if self.drifts() {
            advice.push(format!("the label rate drifts, so the last rows count most: right for a log; for a table, add {SHUFFLE}"));
        }
        advice.into_iter().map(Message::from).collect()
    }

    /// Whether a row's label can nearly always be told from its value in a field, or from whether
    /// that is a class's usual one, as where only positives have a time of purchase.
    fn decides_label(&self, field: usize) -> bool {
        let Some(slots) = self.labels.get(field) else { return false };
        let total = |class: usize| slots.iter().map(|slot| slot[class]).sum::<f32>();
        let totals = [total(0), total(1)];
        // The rows that the others of their group would give the wrong label.
        let misses = |[a, b]: [f32; 2]| if (a - b).abs() > 1.0 { a.min(b) } else { a + b };
        let mut fewest: f32 = slots.iter().copied().map(misses).sum();
        for class in 0..2 {
            if let Some(&usual) = slots.iter().max_by(|a, b| a[class].total_cmp(&b[class])) {
                let others = [totals[0] - usual[0], totals[1] - usual[1]];
                fewest = fewest.min(misses(usual) + misses(others));
            }
        }
        let rarer = totals[0].min(totals[1]);
        rarer >= 10.0 && fewest * 10.0 <= rarer
    }

    /// Whether a row's window explains more than a twentieth of the variance of its label.
    fn drifts(&self) -> bool {
        let [count, sum, squares] = self.windows;
        let mean = sum / count;
        count >= 3.0 && squares / count - mean * mean > 0.05 * mean * (1.0 - mean)
    }
}

/// A note for each of the `undecided` columns that has turned out to have many values.
pub(super) fn late_values(learner: &Learner, undecided: &[String]) -> Result<Vec<Message>> {
    let schema = learner.schema();
    let predictor = learner.predictor();
    let mut notes = Vec::new();
    for (field, region) in predictor.core()?.index().regions().iter().enumerate() {
        let Some(column) = schema.category_column(field) else { continue };
        let column = &schema.columns()[column];
        if region.values as usize > FEW_NUMBERS && undecided.contains(column) {
            notes.push(Message::from(format!(
                "{} is empty or constant in the first rows, and was taken for categories; if it holds numbers: {}",
                quoted(column),
                NUMERIC.with(column)
            )));
        }
    }
    Ok(notes)
}

/// How the first tables of a resumed run differ from what the model has learned from.
pub(super) fn changes(learner: &Learner, first: &[Box<dyn Table>]) -> Result<Vec<Message>> {
    let schema = learner.schema();
    let predictor = learner.predictor();
    let core = predictor.core()?;
    let mut changes = Vec::new();
    if core.head().rows > 0 {
        let mut drift = Drift::default();
        for mut rows in super::encode_sample(schema, first).flatten() {
            core.locate(&mut rows.batch())?;
            predictor.count_drift(&rows, &mut drift);
        }
        changes = predictor.drift_warnings(&drift);
    }
    let Some(header) = first.first().map(|table| table.header()) else { return Ok(changes) };
    let trained: HashSet<_> =
        schema.origin.trained_columns.iter().map(|name| name_key(name)).collect();
    if header.dialect.format.is_open() || trained.is_empty() {
        return Ok(changes);
    }
    let label = find_label(header, schema.target().column.as_deref()).ok();
    let is_new = |&at: &usize| {
        Some(at) != label
            && !header.is_incidental(at)
            && !trained.contains(&name_key(&header.names[at]))
    };
    let new = listed((0..header.names.len()).filter(is_new).map(|at| &header.names[at]));
    if !new.is_empty() {
        let note = format!(
            "the model has no field for {new}; to learn from new columns, train a new model"
        );
        changes.push(note.into());
    }
    Ok(changes)
}
