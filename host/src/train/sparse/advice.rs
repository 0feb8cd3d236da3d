//! What stands out in the training data, said with the option that deals with it.

use std::collections::HashSet;

use pairnet_core::cell::{ABSENT, MISSING};

use super::monitor::Tally;
use crate::flag::{IGNORE, MAX_VALUES, NUMERIC, SHUFFLE};
use crate::model::{Drift, Learner};
use crate::schema::{FEW_NUMBERS, Rows, Schema};
use crate::sparse::Network;
use crate::table::{Table, name_key};
use crate::target::find_label;
use crate::text::{listed, quoted};
use crate::{Message, Result};

/// The first rows, on which a field is tested for giving the label away.
const SAMPLED_ROWS: usize = 10_000;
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
    sampled: usize,
    /// The negatives and positives, by field and slot.
    labels: Vec<[[u16; 2]; SLOTS]>,
    /// The number of windows, and the sums of their label rates and of the squares of those.
    windows: [f64; 3],
}

impl Evidence {
    pub fn count_labels(&mut self, rows: &Rows) {
        let left = SAMPLED_ROWS - self.sampled;
        self.labels.resize(rows.fields, [[0; 2]; SLOTS]);
        for (values, &label) in
            rows.values.chunks_exact(rows.fields.max(1)).zip(&rows.labels).take(left)
        {
            for (slots, &value) in
                self.labels.iter_mut().zip(values).filter(|(_, value)| **value != ABSENT)
            {
                slots[value as usize % SLOTS][label as usize] += 1;
            }
            self.sampled += 1;
        }
    }

    pub fn count_window(&mut self, rows: u64, positives: u64) {
        let rate = positives as f64 / rows as f64;
        self.windows.iter_mut().zip([1.0, rate, rate * rate]).for_each(|(sum, term)| *sum += term);
    }

    pub fn advice(&self, schema: &Schema, network: &Network, all: &Tally) -> Vec<Message> {
        let rows = network.rows();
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
                if self.decides_label(field) {
                    advice.push(format!("{name} all but decides the label; if it is not known at prediction time: {ignore}"));
                }
                let is_category = schema.category_column(field).is_some();
                if is_category && region.values as usize > FEW_NUMBERS && self.was_empty(field) {
                    let numeric = NUMERIC.with(column);
                    advice.push(format!("{name} is empty in the first rows, and was taken for categories; if it holds numbers: {numeric}"));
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
        if all.rows > 1 && (all.positives == 0 || all.positives == all.rows) {
            advice.push(format!("all {} rows have the same label", all.rows));
        }
        if all.fails_heavy_rows() {
            advice.push("by its weights the model does far worse than a constant, since a few heavy rows teach less than they count; rare positives need no weights".to_owned());
        }
        if self.drifts() {
            advice.push(format!("the label rate drifts, so the last rows count most: right for a log; for a table, add {SHUFFLE}"));
        }
        advice.into_iter().map(Message::from).collect()
    }

    /// Whether a field was missing in all of a full sample.
    fn was_empty(&self, field: usize) -> bool {
        let missing = self.labels.get(field).map(|slots| slots[MISSING as usize % SLOTS]);
        missing.is_some_and(|[negatives, positives]| {
            usize::from(negatives) + usize::from(positives) == SAMPLED_ROWS
        })
    }

    /// Whether the other rows with a row's value nearly always have its label.
    fn decides_label(&self, field: usize) -> bool {
        let slots = self.labels.get(field).map_or(&[][..], |slots| slots);
        let count = |label: usize| slots.iter().map(|slot| u32::from(slot[label])).sum::<u32>();
        let misses =
            |&[a, b]: &[u16; 2]| u32::from(if a.abs_diff(b) > 1 { a.min(b) } else { a + b });
        let rarer = count(0).min(count(1));
        rarer >= 10 && slots.iter().map(misses).sum::<u32>() * 10 <= rarer
    }

    /// Whether a row's window explains more than a twentieth of the variance of its label.
    fn drifts(&self) -> bool {
        let [count, sum, squares] = self.windows;
        let mean = sum / count;
        count >= 3.0 && squares / count - mean * mean > 0.05 * mean * (1.0 - mean)
    }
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
