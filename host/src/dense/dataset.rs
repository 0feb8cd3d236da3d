//! The rows that training keeps in memory: eight bytes for each number that is not zero.

use std::collections::HashMap;

use pairnet_core::Error::Full;
use pairnet_core::dense::{Input, MICROBATCH, Scaling, Span, compact};
use pairnet_core::memory::{Buffer, Memory};
use pairnet_core::objective::Objective;

use super::scaling;
use crate::heap::{Heap, Pages};
use crate::read::Stream;
use crate::schema::{Encoder, Purpose, Rows, Schema};
use crate::table::matrix::Numbers;
use crate::table::{Format, Skipped, Table};
use crate::target::{MAX_CLASSES, sort_classes};
use crate::{Error, Result};

const NO_ROOM: pairnet_core::Error = Full("the training rows");

/// One row to learn from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Example {
    pub span: Span,
    pub label: f32,
    pub weight: f32,
    /// Its position among all rows of the data.
    pub row: u32,
}

pub(crate) struct Dataset {
    pub inputs: Pages<Input>,
    pub examples: Vec<Example>,
    pub skipped: Skipped,
    /// The classes that the data has, in order, if the schema knew none.
    pub found_classes: Vec<String>,
    /// Whether all numbers were bytes of images.
    are_pixels: bool,
    /// The rows that have been read, bad ones included.
    rows: usize,
}

impl Dataset {
    /// Reads all of `stream`, unless `should_stop` says otherwise.
    pub fn read(
        stream: Stream,
        schema: &Schema,
        skip_bad_rows: bool,
        mut should_stop: impl FnMut() -> bool + Send,
    ) -> Result<Self> {
        let mut dataset = Self {
            inputs: Heap.allocate(0).ok_or(NO_ROOM)?,
            examples: Vec::new(),
            skipped: Skipped::default(),
            found_classes: Vec::new(),
            are_pixels: true,
            rows: 0,
        };
        let encoder = Encoder::new(schema, Purpose::Learning, skip_bad_rows);
        let encode = |table: &dyn Table| {
            let are_pixels = table.matrix().is_some_and(|matrix| {
                matches!(matrix.numbers, Numbers::Pixels(_))
                    && matrix.width == schema.columns().len()
            });
            Ok((encoder.encode(table)?, are_pixels))
        };
        let append = |(rows, are_pixels): (Rows, bool)| {
            if should_stop() {
                return Err(Error::data("stopped before any row was learned"));
            }
            if encoder.labels.found_count() > MAX_CLASSES {
                schema.target().check_found(encoder.labels.found_count(), dataset.rows)?;
            }
            dataset.are_pixels &= are_pixels;
            dataset.append(&rows)
        };
        stream.for_each(|| true, encode, append)?;
        if schema.target().objective == Objective::Multiclass && schema.target().classes.is_empty()
        {
            dataset.number_classes(&encoder.labels.found());
        }
        Ok(dataset)
    }

    /// Leaves out the rows that count for nothing.
    fn append(&mut self, rows: &Rows) -> Result<()> {
        let start = self.inputs.len();
        let end = start + rows.inputs.len();
        let read = self.rows + rows.len() + rows.gaps.len();
        u32::try_from(end.max(read)).map_err(|_| NO_ROOM)?;
        self.inputs.grow(end).ok_or(NO_ROOM)?;
        self.inputs[start..].copy_from_slice(&rows.inputs);
        for (row, place) in rows.places().enumerate() {
            if rows.weight(row) > 0.0 {
                let span = rows.spans[row];
                self.examples.push(Example {
                    span: Span { start: span.start + start as u32, end: span.end + start as u32 },
                    label: rows.labels[row],
                    weight: rows.weight(row),
                    row: (self.rows + place) as u32,
                });
            }
        }
        self.rows = read;
        self.skipped.add(&rows.skipped);
        Ok(())
    }

    /// Puts those of the `found` classes that have examples in order, and labels the examples anew.
    fn number_classes(&mut self, found: &HashMap<String, u32>) {
        let mut has_example = vec![false; found.len()];
        for example in &self.examples {
            has_example[example.label as usize] = true;
        }
        let used = found.iter().filter(|&(_, &label)| has_example[label as usize]);
        self.found_classes = used.map(|(name, _)| name.clone()).collect();
        sort_classes(&mut self.found_classes);
        let mut new_labels = vec![0.0; found.len()];
        for (position, name) in self.found_classes.iter().enumerate() {
            new_labels[found[name] as usize] = position as f32;
        }
        for example in &mut self.examples {
            example.label = new_labels[example.label as usize];
        }
    }

    pub fn list(&self, example: &Example) -> &[Input] {
        &self.inputs[example.span.start as usize..example.span.end as usize]
    }

    /// Copies of some examples, in batches to measure a model on.
    pub fn batches(&self, examples: &[Example]) -> Vec<Rows> {
        let batch = |examples: &[Example]| {
            let mut rows = Rows::default();
            for example in examples {
                rows.push_inputs(self.list(example));
                rows.labels.push(example.label);
                rows.weights.push(example.weight);
            }
            rows
        };
        examples.chunks(4 * MICROBATCH).map(batch).collect()
    }

    /// The scalings that suit these unscaled `examples`, one for each input.
    pub fn fit_scalings(&self, examples: &[Example], schema: &Schema) -> Vec<Scaling> {
        let rows = examples.iter().map(|example| self.list(example));
        let width = schema.columns().len();
        if !schema.takes_numbers() {
            let lasts = self.examples.iter().filter_map(|example| self.list(example).last());
            let width = lasts.map(|last| last.index as usize + 1).max().unwrap_or(1);
            scaling::for_columns(rows, width, false)
        } else if self.are_pixels {
            vec![Scaling::PIXELS; width]
        } else if schema.origin.dialect.format == Format::Idx {
            vec![scaling::for_images(rows); width]
        } else {
            scaling::for_columns(rows, width, true)
        }
    }

    /// Scales unscaled rows, to the very numbers that the schema gives with these scalings.
    pub fn scale(&mut self, scalings: &[Scaling]) -> Result<()> {
        if scalings.iter().all(|scaling| scaling.offset == 0.0) {
            for input in self.inputs.iter_mut() {
                let scaling = scalings.get(input.index as usize);
                input.value = scaling.map_or(0.0, |scaling| scaling.apply(input.value));
            }
            return Ok(());
        }
        // A zero of a centred column is no longer zero, so the lists are made anew.
        let mut scaled: Pages<Input> = Heap.allocate(0).ok_or(NO_ROOM)?;
        let mut numbers = vec![0.0; scalings.len()];
        let mut end = 0u32;
        for at in 0..self.examples.len() {
            numbers.fill(0.0);
            for input in self.list(&self.examples[at]) {
                numbers[input.index as usize] = input.value;
            }
            let room = end.checked_add(numbers.len() as u32).ok_or(NO_ROOM)?;
            scaled.grow(room as usize).ok_or(NO_ROOM)?;
            let row = numbers.iter().zip(scalings).map(|(&number, scaling)| scaling.apply(number));
            let span = compact(row, &mut scaled, end);
            self.examples[at].span = span;
            end = span.end;
        }
        self.inputs = scaled;
        Ok(())
    }
}
