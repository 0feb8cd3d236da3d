//! The rows that training keeps in memory: eight bytes for each number that is not zero.

use std::collections::HashMap;

use pairnet_core::Error::Full;
use pairnet_core::cell::number;
use pairnet_core::dense::{Input, Scaling, Span, compact};
use pairnet_core::memory::{Buffer, Memory};

use super::rows::{Encoder, Rows};
use super::{MAX_CLASSES, Schema, scaling};
use crate::heap::{Heap, Pages};
use crate::read::{Format, Stream};
use crate::text::quoted;
use crate::train::{Observer, diverged};
use crate::{Error, Result, Skipped};

const NO_ROOM: pairnet_core::Error = Full("the training rows");

/// One row to learn from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Example {
    pub span: Span,
    pub label: u32,
    pub weight: f32,
    /// Its position among all rows of the data.
    pub row: u32,
}

impl Example {
    /// The error for a model that gives it no finite prediction.
    pub fn diverged(&self) -> Error {
        diverged(u64::from(self.row) + 1, "its prediction is not finite")
    }
}

pub(super) struct Dataset {
    pub inputs: Pages<Input>,
    pub examples: Vec<Example>,
    pub skipped: Skipped,
    /// The classes by first sight, if the model had none.
    classes: HashMap<String, u32>,
    are_pixels: bool,
    rows: usize,
}

impl Dataset {
    pub fn read(stream: Stream, encoder: &Encoder, observer: &mut dyn Observer) -> Result<Self> {
        let mut dataset = Self {
            inputs: Heap.allocate(0).ok_or(NO_ROOM)?,
            examples: Vec::new(),
            skipped: Skipped::default(),
            classes: HashMap::new(),
            are_pixels: true,
            rows: 0,
        };
        stream.for_each(
            || true,
            |table| encoder.encode(table),
            |rows| match observer.should_stop() {
                true => Err(Error::data("stopped before any row was learned")),
                false => dataset.append(&rows, encoder.schema),
            },
        )?;
        Ok(dataset)
    }

    /// Leaves out bad rows, and those that count for nothing.
    fn append(&mut self, rows: &Rows, schema: &Schema) -> Result<()> {
        let (start, end) = (self.inputs.len(), self.inputs.len() + rows.inputs.len());
        u32::try_from(end.max(self.rows + rows.spans.len()))
            .ok()
            .and_then(|_| self.inputs.grow(end))
            .ok_or(NO_ROOM)?;
        self.inputs[start..].copy_from_slice(&rows.inputs);
        let mut renumbered = vec![None; rows.classes.len()];
        for row in (0..rows.spans.len()).filter(|&row| rows.is_sound(row) && rows.weight(row) > 0.0)
        {
            let (span, mut label) = (rows.spans[row], rows.labels[row]);
            if let Some(number) = renumbered.get_mut(label as usize) {
                let (name, next) = (&rows.classes[label as usize], self.classes.len() as u32);
                label = *number
                    .get_or_insert_with(|| *self.classes.entry(name.clone()).or_insert(next));
            }
            let span = Span { start: span.start + start as u32, end: span.end + start as u32 };
            self.examples.push(Example {
                span,
                label,
                weight: rows.weight(row),
                row: (self.rows + row) as u32,
            });
        }
        self.rows += rows.spans.len();
        self.are_pixels &= rows.are_pixels;
        self.skipped.add(&rows.skipped);
        if self.classes.len() > MAX_CLASSES {
            let label = quoted(&schema.label);
            return Err(Error::data(format!(
                "{label} has more than {MAX_CLASSES} classes; is it the label? Choose with --label"
            )));
        }
        Ok(())
    }

    /// Puts the classes that were found in order, by size if they are numbers, and returns them.
    pub fn sort_classes(&mut self) -> Vec<String> {
        let mut classes = Vec::from_iter(self.classes.drain());
        classes.sort();
        let size = |(name, _): &(String, u32)| number::parse(name.as_bytes());
        if classes.iter().all(|class| size(class).is_some()) {
            classes.sort_by(|a, b| size(a).unwrap_or(0.0).total_cmp(&size(b).unwrap_or(0.0)));
        }
        let mut ranks = vec![0; classes.len()];
        (0..).zip(&classes).for_each(|(rank, class)| ranks[class.1 as usize] = rank);
        self.examples.iter_mut().for_each(|example| example.label = ranks[example.label as usize]);
        classes.into_iter().map(|(name, _)| name).collect()
    }

    pub fn list(&self, example: &Example) -> &[Input] {
        &self.inputs[example.span.start as usize..example.span.end as usize]
    }

    /// The position of a column whose unscaled numbers go up by one with each row.
    pub fn row_counter(&self) -> Option<usize> {
        const FEWEST_ROWS: usize = 20;
        let lead = |example: &Example, index: u32| {
            let input = self.list(example).iter().find(|input| input.index == index);
            input.map_or(0.0, |input| f64::from(input.value)) - f64::from(example.row)
        };
        let probe = self.examples.get(FEWEST_ROWS - 1)?;
        let counts = |&index: &u32| {
            self.examples.iter().all(|example| lead(example, index) == lead(probe, index))
        };
        self.list(probe).iter().map(|input| input.index).find(counts).map(|index| index as usize)
    }

    /// The scalings that suit these unscaled `examples`, one for each input.
    pub fn fit_scalings(&self, examples: &[Example], schema: &Schema) -> Vec<Scaling> {
        let rows = examples.iter().map(|example| self.list(example));
        let width = schema.columns.len();
        if schema.listed {
            let lasts = self.examples.iter().filter_map(|example| self.list(example).last());
            scaling::for_columns(
                rows,
                lasts.map(|last| last.index as usize + 1).max().unwrap_or(1),
                false,
            )
        } else if self.are_pixels {
            vec![Scaling::PIXELS; width]
        } else if schema.dialect.format == Format::Idx {
            vec![scaling::for_images(rows); width]
        } else {
            scaling::for_columns(rows, width, true)
        }
    }

    /// Scales unscaled rows, to the very numbers that the encoder gives with these scalings.
    pub fn scale(&mut self, scalings: &[Scaling]) -> Result<()> {
        if scalings.iter().all(|scaling| scaling.offset == 0.0) {
            for input in self.inputs.iter_mut() {
                input.value = scalings
                    .get(input.index as usize)
                    .map_or(0.0, |scaling| scaling.apply(input.value));
            }
            return Ok(());
        }
        // A zero of a centred column is no longer zero, so the lists are made anew.
        let mut scaled = Heap.allocate(0).ok_or(NO_ROOM)?;
        let mut numbers = vec![0.0; scalings.len()];
        let mut end = 0u32;
        for at in 0..self.examples.len() {
            numbers.fill(0.0);
            self.list(&self.examples[at])
                .iter()
                .for_each(|input| numbers[input.index as usize] = input.value);
            end.checked_add(numbers.len() as u32)
                .and_then(|room| scaled.grow(room as usize))
                .ok_or(NO_ROOM)?;
            let span = compact(
                numbers.iter().zip(scalings).map(|(&x, scaling)| scaling.apply(x)),
                &mut scaled,
                end,
            );
            (self.examples[at].span, end) = (span, span.end);
        }
        self.inputs = scaled;
        Ok(())
    }
}
