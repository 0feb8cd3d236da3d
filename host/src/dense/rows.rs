//! A table to rows of non-zero numbers, with their classes and weights.

use std::collections::HashMap;

use pairnet_core::cell::{Cell, Missing, number};
use pairnet_core::dense::{Batch, Input, Scaling, Span, compact};

use super::schema::{class_name, label_position, read_number};
use super::{MAX_INPUTS, Schema};
use crate::encode::{Purpose, read_weights};
use crate::label::is_missing_label;
use crate::read::mask::places;
use crate::table::matrix::{Matrix, Numbers, WEIGHT_COLUMN};
use crate::table::read_cells;
use crate::table::{Entry, Fault, Table};
use crate::text::{listed, quoted, spelling};
use crate::{Error, Result, Skipped};

/// The rows of one table, bad ones included.
#[derive(Debug, Default)]
pub(super) struct Rows {
    pub inputs: Vec<Input>,
    pub spans: Vec<Span>,
    /// Each row's position among the model's classes, or among `classes` if it has none yet.
    pub labels: Vec<u32>,
    pub classes: Vec<String>,
    weights: Vec<f32>,
    pub skipped: Skipped,
    /// The positions of the bad rows.
    gaps: Vec<usize>,
    /// Whether the numbers were bytes of an image.
    pub are_pixels: bool,
}

impl Rows {
    pub fn batch(&self) -> Batch<'_> {
        Batch { inputs: &self.inputs, spans: &self.spans }
    }

    pub fn is_sound(&self, row: usize) -> bool {
        self.gaps.binary_search(&row).is_err()
    }

    pub fn weight(&self, row: usize) -> f32 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// Lists rows of `width` numbers. Without scalings they stay as they are, NaN included.
    fn fill<T: Copy + Into<f32>>(
        &mut self,
        numbers: &[T],
        width: usize,
        scalings: Option<&[Scaling]>,
    ) {
        for row in numbers.chunks_exact(width) {
            let (start, row) =
                (self.spans.last().map_or(0, |span| span.end), row.iter().map(|&x| x.into()));
            self.inputs.resize(self.inputs.len().max(start as usize + width), Input::default());
            self.spans.push(match scalings {
                Some(scalings) => compact(
                    row.zip(scalings).map(|(x, scaling)| scaling.apply(x)),
                    &mut self.inputs,
                    start,
                ),
                None => compact(row, &mut self.inputs, start),
            });
        }
        self.inputs.truncate(self.spans.last().map_or(0, |span| span.end as usize));
    }

    /// Like [`Rows::fill`], but visits only the few pixels that are not zero, if zeros stay zeros.
    fn fill_pixels(&mut self, pixels: &[u8], width: usize, scalings: Option<&[Scaling]>) {
        if scalings.into_iter().flatten().any(|scaling| scaling.offset != 0.0) {
            return self.fill(pixels, width, scalings);
        }
        let places = places(pixels, [0], false);
        self.inputs.reserve(places.len());
        let mut rest = &places[..];
        for first in (0..pixels.len() as u32).step_by(width) {
            let (start, len) =
                (self.inputs.len() as u32, rest.partition_point(|&at| at < first + width as u32));
            self.inputs.extend(rest.split_off(..len).unwrap_or_default().iter().map(|&at| {
                let (index, pixel) = (at - first, f32::from(pixels[at as usize]));
                let value = scalings.map_or(pixel, |all| all[index as usize].apply(pixel));
                Input { index, value }
            }));
            self.spans.push(Span { start, end: self.inputs.len() as u32 });
        }
    }
}

/// Encodes the tables of one run.
pub(super) struct Encoder<'a> {
    pub schema: &'a Schema,
    /// `None` for a model that is yet to be scaled to this data.
    pub scalings: Option<&'a [Scaling]>,
    pub purpose: Purpose,
    pub skip_bad_rows: bool,
}

impl Encoder<'_> {
    pub fn encode(&self, table: &dyn Table) -> Result<Rows> {
        if table.header().dialect.format.is_open() {
            return Err(Error::usage(format!(
                "{} holds fields of categories, which are for --kind pairs or logistic; a dense network reads CSV, Parquet, libsvm and IDX",
                table.header().source
            )));
        }
        let (mut rows, mut faults) = (Rows::default(), table.faults().to_vec());
        match table.matrix() {
            Some(matrix) if self.takes_whole(matrix, table)? => {
                self.read_matrix(matrix, &mut rows, &mut faults)
            }
            _ if self.schema.listed => self.read_lists(table, &mut rows, &mut faults)?,
            _ => self.read_columns(table, &mut rows, &mut faults)?,
        }
        if self.purpose != Purpose::Predicting {
            self.read_labels(table, &mut rows, &mut faults)?;
            rows.weights = match table.matrix() {
                Some(_) => {
                    read_weights(table, Some(WEIGHT_COLUMN), Purpose::Evaluating, &mut faults)?
                }
                None => {
                    read_weights(table, self.schema.weight.as_deref(), self.purpose, &mut faults)?
                }
            };
        }
        (rows.skipped, rows.gaps) = Skipped::settle(table, faults, self.skip_bad_rows)?;
        rows.gaps.iter().for_each(|&row| rows.spans[row] = Span::default());
        Ok(rows)
    }

    /// Whether a matrix's columns are the model's inputs, in order. If the model was trained on some
    /// of a matrix's columns, those are found by name.
    fn takes_whole(&self, matrix: &Matrix, table: &dyn Table) -> Result<bool> {
        let inputs = self.scalings.map_or(self.schema.columns.len(), <[_]>::len);
        if matrix.width != inputs && !self.schema.chooses_among(matrix.width) {
            let (source, width) = (&table.header().source, matrix.width);
            return Err(Error::data(format!(
                "{source}: a row has {width} numbers, but the model takes {inputs}"
            )));
        }
        Ok(matrix.width == inputs)
    }

    fn read_matrix(&self, matrix: &Matrix, rows: &mut Rows, faults: &mut Vec<Fault>) {
        match &matrix.numbers {
            Numbers::Pixels(pixels) => {
                rows.are_pixels = true;
                rows.fill_pixels(&pixels[matrix.span()], matrix.width, self.scalings);
            }
            Numbers::Floats(floats) => {
                let floats = &floats[matrix.span()];
                faults.extend(floats.chunks(matrix.width).enumerate().filter_map(
                    |(row, numbers)| {
                        let column = Some(numbers.iter().position(|number| number.is_infinite())?);
                        Some(Fault { row, column, cause: "the number is infinite".to_owned() })
                    },
                ));
                rows.fill(floats, matrix.width, self.scalings);
            }
        }
    }

    fn read_columns(
        &self,
        table: &dyn Table,
        rows: &mut Rows,
        faults: &mut Vec<Fault>,
    ) -> Result<()> {
        let (width, missing) = (self.schema.columns.len(), self.schema.missing());
        let mut numbers = vec![0.0; table.rows() * width];
        for (input, name) in self.schema.columns.iter().enumerate() {
            let position = table.header().position(name)?;
            let column = table.column(position)?;
            for (row, numbers) in numbers.chunks_exact_mut(width).enumerate() {
                match read_entry(column.get(row), missing) {
                    Ok(number) => numbers[input] = number,
                    Err(cause) => faults.push(Fault { row, column: Some(position), cause }),
                }
            }
        }
        rows.fill(&numbers, width, self.scalings);
        Ok(())
    }

    fn read_lists(
        &self,
        table: &dyn Table,
        rows: &mut Rows,
        faults: &mut Vec<Fault>,
    ) -> Result<()> {
        let position = table.header().position(&self.schema.columns[0])?;
        let column = table.column(position)?;
        for row in 0..table.rows() {
            let start = rows.inputs.len() as u32;
            if let Err(cause) = push_list(column.get(row), self.scalings, &mut rows.inputs) {
                faults.push(Fault { row, column: Some(position), cause });
            }
            rows.spans.push(Span { start, end: rows.inputs.len() as u32 });
        }
        Ok(())
    }

    fn read_labels(
        &self,
        table: &dyn Table,
        rows: &mut Rows,
        faults: &mut Vec<Fault>,
    ) -> Result<()> {
        let (known, missing) = (&self.schema.classes, self.schema.missing());
        let mut classify = |cell: Cell| {
            let name = class_name(cell);
            if let Some(class) = known.iter().position(|class| *class == name) {
                Ok(class as u32)
            } else if is_missing_label(cell, missing) {
                Err("the label is missing".to_owned())
            } else if known.is_empty() {
                rows.classes.push(name);
                Ok(rows.classes.len() as u32 - 1)
            } else {
                Err(format!(
                    "the label {} is none of the model's classes, {}",
                    quoted(&name),
                    listed(known)
                ))
            }
        };
        let mut seen = HashMap::<Vec<u8>, u32>::new();
        let read = |_, cell: Cell| {
            let class = cell.spell(|spelling| match seen.get(spelling) {
                Some(&class) => Ok(class),
                None => classify(cell).inspect(|&class| _ = seen.insert(spelling.to_vec(), class)),
            });
            class.map_err(|error| error.to_string())?
        };
        rows.labels =
            read_cells(table, label_position(table, Some(&self.schema.label))?, read, faults)?;
        Ok(())
    }
}

/// An entry as a number, or NaN if it is missing.
#[inline]
pub(super) fn read_entry(entry: Entry, missing: Missing) -> Result<f32, String> {
    match entry {
        Entry::Cell(cell) => read_number(cell, missing),
        Entry::List(_) => {
            Err("a dense network takes a list only as its one column; see --use".to_owned())
        }
    }
}

/// Appends the inputs that an entry lists, in the order of their indexes. An index that the model
/// never saw adds nothing.
pub(super) fn push_list(
    entry: Entry,
    scalings: Option<&[Scaling]>,
    inputs: &mut Vec<Input>,
) -> Result<(), String> {
    let Entry::List(items) = entry else {
        return Err(
            "the model takes a list of indexes and numbers, as libsvm files have".to_owned()
        );
    };
    let start = inputs.len();
    for &(cell, number) in items {
        let index = match cell {
            Cell::Text(text) => number::parse(text.trim_ascii()),
            _ => cell.number().map(f64::from),
        };
        let Some(index) =
            index.filter(|index| index.fract() == 0.0 && (0.0..MAX_INPUTS as f64).contains(index))
        else {
            return Err(format!(
                "the index {} is not a whole number from 0 to {}",
                quoted(&spelling(cell)),
                MAX_INPUTS - 1
            ));
        };
        if number.is_infinite() {
            return Err(format!("the number at index {index} is infinite"));
        }
        let scaling =
            scalings.map_or(Some(&Scaling::NONE), |scalings| scalings.get(index as usize));
        inputs.extend(
            scaling.map(|scaling| Input { index: index as u32, value: scaling.apply(number) }),
        );
    }
    inputs[start..].sort_unstable_by_key(|input| input.index);
    match inputs[start..].windows(2).find(|pair| pair[0].index == pair[1].index) {
        Some(pair) => Err(format!("the index {} is listed twice", pair[0].index)),
        None => Ok(()),
    }
}
