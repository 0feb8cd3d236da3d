//! What stands out in the training data, said with the option that deals with it.

use std::collections::HashSet;

use pairnet_core::cell::{ABSENT, MISSING};

use super::monitor::Tally;
use crate::schema::{FEW_NUMBERS, find_label};
use crate::table::{Table, name_key};
use crate::text::{listed, quoted, shell_word};
use crate::{Learner, Result, Rows, Schema, Unseen};

/// The first rows, on which a field is tested for giving the label away.
const SAMPLED_ROWS: usize = 10_000;
/// A field's values are counted in this many slots. One that gives the label away has few values.
const SLOTS: usize = 1024;

/// A warning if some rows give a value a weight so large that it would drown all other fields.
pub(super) fn heavy_value(schema: &Schema, rows: &Rows) -> Option<String> {
    let heavy = rows.extras.iter().find(|extra| extra.weight.abs() > 100.0)?;
    Some(format!(
        "a value of {} has the weight {}, but learning needs weights near 1; scale them, or give each measurement a column or namespace of its own, so that it can be binned",
        quoted(&schema.field_name(heavy.field as usize)),
        heavy.weight
    ))
}

/// What a pass has gathered to give advice by.
#[derive(Default)]
pub(super) struct Clues {
    sampled: usize,
    /// The negatives and positives, by field and slot.
    labels: Vec<[[u16; 2]; SLOTS]>,
    /// The number of windows, and the sums of their label rates and of the squares of those.
    windows: [f64; 3],
}

impl Clues {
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

    pub fn advice(&self, learner: &Learner, all: &Tally) -> Vec<String> {
        let (schema, predictor, mut advice) = (learner.schema(), learner.predictor(), Vec::new());
        let rows = predictor.core.head().rows;
        for (field, region) in predictor.core.index().regions().iter().enumerate() {
            let name = quoted(&schema.field_name(field));
            let mut readings = schema.readings_of(field);
            let column =
                readings.next().filter(|_| readings.len() == 0).map(|reading| reading.column());
            let plain = column
                .filter(|&column| schema.is_plain(column))
                .map(|column| shell_word(&schema.columns()[column]));
            let is_unique = rows >= 100 && (rows / 10 * 9..=rows).contains(&region.values.into());
            if let Some(column) = plain.as_ref().filter(|_| is_unique) {
                advice.push(format!("{name} is nearly unique, so it teaches little and makes the model large: --ignore {column}"));
            }
            if let Some(column) = plain.as_ref().filter(|_| self.decides_label(field)) {
                advice.push(format!("{name} all but decides the label; if it is not known at prediction time: --ignore {column}"));
            }
            let is_category = schema.category_column(field).is_some();
            let came_late =
                is_category && region.values as usize > FEW_NUMBERS && self.was_empty(field);
            if let Some(column) = plain.as_ref().filter(|_| came_late) {
                advice.push(format!("{name} is empty in the first rows, and was taken for categories; if it holds numbers: --numeric {column}"));
            }
            if region.evicted > 0 {
                let (cap, evicted) = (learner.max_values(), region.evicted);
                advice.push(format!("{name} reached --max-values {cap}, and {evicted} rare values were evicted to make room"));
            }
        }
        if all.rows > 1 && (all.positives == 0 || all.positives == all.rows) {
            advice.push(format!("all {} rows have the same label", all.rows));
        }
        if all.fails_heavy_rows() {
            advice.push("by its weights the model does far worse than a constant, since a few heavy rows teach less than they count; rare positives need no weights".to_owned());
        }
        if self.drifts() {
            advice.push("the label rate drifts, so the last rows count most: right for a log; for a table, add --shuffle".to_owned());
        }
        advice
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
pub(super) fn changes(learner: &Learner, first: &[Box<dyn Table>]) -> Result<Vec<String>> {
    let (schema, predictor, mut unseen) =
        (learner.schema(), learner.predictor(), Unseen::default());
    for mut rows in super::encode_sample(schema, first).flatten() {
        predictor.core.locate(&mut rows.batch())?;
        predictor.count_unseen(&rows, &mut unseen);
    }
    let mut changes = if predictor.core.head().rows > 0 {
        predictor.unseen_warnings(&unseen)
    } else {
        Vec::new()
    };
    if let Some(header) =
        first.first().map(|table| table.header()).filter(|header| !header.dialect.format.is_open())
    {
        let trained: HashSet<_> =
            schema.origin.trained_columns.iter().map(|name| name_key(name)).collect();
        let label = find_label(header, schema.label().map(|label| &*label.column)).ok();
        let is_new = |&at: &usize| {
            !trained.is_empty()
                && Some(at) != label
                && !header.is_incidental(at)
                && !trained.contains(&name_key(&header.names[at]))
        };
        let new = listed((0..header.names.len()).filter(is_new).map(|at| &header.names[at]));
        changes.extend((!new.is_empty()).then(|| {
            format!(
                "the model has no field for {new}; to learn from new columns, train a new model"
            )
        }));
    }
    Ok(changes)
}
