//! Cells to the inputs of a dense model: lists of the scaled numbers that are not zero.

use pairnet_core::cell::{ABSENT, Cell, MISSING, Missing, number, space};
use pairnet_core::dense::{Input, Scaling, Span, compact};

use pairnet_core::objective::{Objective, Scale};

use super::sample::Sample;
use super::{CellFault, Origin, Rows, Schema};
use crate::flag::{self, IGNORE, KIND, USE};
use crate::options::SchemaOptions;
use crate::read::mask::places;
use crate::read::quantity;
use crate::table::matrix::{Numbers, WEIGHT_COLUMN};
use crate::table::{Column, Entry, Fault, Matrix, Table};
use crate::target::{Target, label_position};
use crate::text::{quoted, spelling};
use crate::{Error, Result};

/// The most inputs that a dense model can have.
pub const MAX_INPUTS: usize = 1 << 24;

/// How a dense model's columns become its inputs.
#[derive(Clone, Debug)]
pub(crate) struct Inputs {
    /// Whether the one column lists each row's inputs, as pairs of an index and a number.
    pub listed: bool,
    /// One for each input. Until a new model has seen its data there are none, and numbers stay as
    /// they are, NaN included.
    pub scalings: Option<Vec<Scaling>>,
    /// The mean example weight of the first data, by which all are divided.
    pub typical_weight: f32,
    /// The spellings of a missing cell, unless they are the usual ones.
    pub missing: Option<Vec<String>>,
}

impl Schema {
    /// The schema of a dense model for data that begins with the first of `tables`.
    pub(crate) fn infer_inputs(options: &SchemaOptions, tables: &[Box<dyn Table>]) -> Result<Self> {
        let table = &*tables[0];
        let header = table.header();
        let name = |position: usize| header.names[position].clone();
        let label = label_position(table, options.label.as_deref())?;
        let weight = match &options.weight {
            Some(name) => Some(header.position(name)?),
            None if table.matrix().is_some() => header.find(WEIGHT_COLUMN)?,
            None => None,
        };
        let blank = Sample::new(tables, usize::MAX)?.blank_columns()?;
        let used = options.used(header, Some(label), weight, &blank)?;
        let first = *used.first().ok_or_else(|| header.lacks("no column is left to learn from"))?;
        let labels = table.column(label)?;
        let first_label = (table.rows() > 0).then(|| spelling(labels.cell(0)));
        let inputs = Inputs {
            listed: used.len() == 1 && matches!(table.column(first)?, Column::Lists { .. }),
            scalings: None,
            typical_weight: 1.0,
            missing: options.missing.clone(),
        };
        let mut target = Target::of_many_classes(name(label), &options.classes, first_label);
        if options.has_amounts() {
            // The scale is fitted once all labels have been read.
            target.objective = Objective::Regression(Scale::UNIT);
            target.first_label = None;
        }
        let origin = Origin {
            target,
            weight: weight.map(name),
            trained_columns: header.names.clone(),
            dialect: header.dialect,
            ..Origin::default()
        };
        Ok(Self::with_inputs(used.into_iter().map(name).collect(), inputs, origin))
    }
}

impl Inputs {
    /// Appends one row. A bad row adds nothing.
    pub(super) fn push_row<'e>(
        &self,
        entries: &[impl Into<Entry<'e>> + Copy],
        missing: Missing,
        rows: &mut Rows,
    ) -> Result<(), CellFault> {
        let start = rows.inputs.len();
        for (column, &entry) in entries.iter().enumerate() {
            let pushed = if self.listed {
                self.push_list(entry.into(), &mut rows.inputs)
            } else {
                read_entry(entry.into(), missing)
                    .map(|number| self.push_number(column, number, &mut rows.inputs))
            };
            if let Err(cause) = pushed {
                rows.inputs.truncate(start);
                return Err((column, cause));
            }
        }
        rows.spans.push(Span { start: start as u32, end: rows.inputs.len() as u32 });
        Ok(())
    }

    /// The inputs of every row of a table. A cell that cannot be read adds a fault.
    pub(super) fn read_table(
        &self,
        schema: &Schema,
        table: &dyn Table,
        faults: &mut Vec<Fault>,
    ) -> Result<Rows> {
        let header = table.header();
        if header.dialect.format.is_open() {
            return Err(Error::usage(format!(
                "{} holds fields of categories, which are for {} or logistic; a dense network reads CSV, Parquet, libsvm and IDX",
                header.source,
                KIND.with("pairs")
            )));
        }
        let mut rows = Rows::default();
        if let Some(matrix) = table.matrix()
            && self.takes_whole(schema, matrix, &header.source)?
        {
            self.read_matrix(matrix, &mut rows, faults);
        } else if self.listed {
            self.read_lists(schema, table, &mut rows, faults)?;
        } else {
            self.read_columns(schema, table, &mut rows, faults)?;
        }
        Ok(rows)
    }

    /// Whether a matrix's columns are the model's inputs, in order. If the model was trained on some
    /// of a matrix's columns, those are found by name.
    fn takes_whole(&self, schema: &Schema, matrix: &Matrix, source: &str) -> Result<bool> {
        let inputs = self.scalings.as_ref().map_or(schema.columns.len(), Vec::len);
        if matrix.width == inputs {
            return Ok(true);
        }
        let numbered = schema.trained_columns().iter().filter(|name| name.parse::<usize>().is_ok());
        if !self.listed && numbered.count() == matrix.width {
            return Ok(false);
        }
        let width = matrix.width;
        Err(Error::data(format!(
            "{source}: a row has {width} numbers, but the model takes {inputs}"
        )))
    }

    fn read_matrix(&self, matrix: &Matrix, rows: &mut Rows, faults: &mut Vec<Fault>) {
        match &matrix.numbers {
            Numbers::Pixels(pixels) => self.fill_pixels(&pixels[matrix.span()], matrix.width, rows),
            Numbers::Floats(floats) => {
                let floats = &floats[matrix.span()];
                for (row, numbers) in floats.chunks(matrix.width).enumerate() {
                    if let Some(column) = numbers.iter().position(|number| number.is_infinite()) {
                        let cause = "the number is infinite".to_owned();
                        faults.push(Fault { row, column: Some(column), cause });
                    }
                }
                self.fill(floats, matrix.width, rows);
            }
        }
    }

    fn read_columns(
        &self,
        schema: &Schema,
        table: &dyn Table,
        rows: &mut Rows,
        faults: &mut Vec<Fault>,
    ) -> Result<()> {
        let width = schema.columns.len();
        let mut numbers = vec![0.0; table.rows() * width];
        for (input, name) in schema.columns.iter().enumerate() {
            let position = table.header().position(name)?;
            let column = table.column(position)?;
            for (row, numbers) in numbers.chunks_exact_mut(width).enumerate() {
                match read_entry(column.get(row), schema.missing()) {
                    Ok(number) => numbers[input] = number,
                    Err(cause) => faults.push(Fault { row, column: Some(position), cause }),
                }
            }
        }
        self.fill(&numbers, width, rows);
        Ok(())
    }

    fn read_lists(
        &self,
        schema: &Schema,
        table: &dyn Table,
        rows: &mut Rows,
        faults: &mut Vec<Fault>,
    ) -> Result<()> {
        let position = table.header().position(&schema.columns[0])?;
        let column = table.column(position)?;
        for row in 0..table.rows() {
            let start = rows.inputs.len() as u32;
            if let Err(cause) = self.push_list(column.get(row), &mut rows.inputs) {
                faults.push(Fault { row, column: Some(position), cause });
            }
            rows.spans.push(Span { start, end: rows.inputs.len() as u32 });
        }
        Ok(())
    }

    /// Lists rows of `width` numbers.
    fn fill<T: Copy + Into<f32>>(&self, numbers: &[T], width: usize, rows: &mut Rows) {
        let mut end = 0;
        for row in numbers.chunks_exact(width) {
            let row = row.iter().map(|&number| number.into());
            rows.inputs.resize(rows.inputs.len().max(end as usize + width), Input::default());
            let span = match &self.scalings {
                Some(scalings) => {
                    let scaled = row.zip(scalings).map(|(number, scaling)| scaling.apply(number));
                    compact(scaled, &mut rows.inputs, end)
                }
                None => compact(row, &mut rows.inputs, end),
            };
            end = span.end;
            rows.spans.push(span);
        }
        rows.inputs.truncate(end as usize);
    }

    /// Like [`Inputs::fill`], but visits only the few pixels that are not zero, if zeros stay zeros.
    fn fill_pixels(&self, pixels: &[u8], width: usize, rows: &mut Rows) {
        let scalings = self.scalings.as_deref();
        if scalings.into_iter().flatten().any(|scaling| scaling.offset != 0.0) {
            return self.fill(pixels, width, rows);
        }
        let places = places(pixels, [0], false);
        rows.inputs.reserve(places.len());
        let mut later = &places[..];
        for first in (0..pixels.len() as u32).step_by(width) {
            let start = rows.inputs.len() as u32;
            let in_row;
            (in_row, later) =
                later.split_at(later.partition_point(|&at| at < first + width as u32));
            rows.inputs.extend(in_row.iter().map(|&at| {
                let index = at - first;
                let pixel = f32::from(pixels[at as usize]);
                Input {
                    index,
                    value: scalings.map_or(pixel, |all| all[index as usize].apply(pixel)),
                }
            }));
            rows.spans.push(Span { start, end: rows.inputs.len() as u32 });
        }
    }

    /// Appends one input, unless it is zero once scaled, or has an index that the model never saw.
    #[inline]
    fn push_number(&self, index: usize, number: f32, inputs: &mut Vec<Input>) {
        let value = match &self.scalings {
            Some(scalings) => scalings.get(index).map_or(0.0, |scaling| scaling.apply(number)),
            None => number,
        };
        if value != 0.0 {
            inputs.push(Input { index: index as u32, value });
        }
    }

    /// Appends the inputs that an entry lists, in the order of their indexes.
    fn push_list(&self, entry: Entry, inputs: &mut Vec<Input>) -> Result<(), String> {
        let Entry::List(items) = entry else {
            return Err(
                "the model takes a list of indexes and numbers, as libsvm files have".into()
            );
        };
        let start = inputs.len();
        for &(cell, number) in items {
            let index = read_index(cell)?;
            if number.is_infinite() {
                return Err(format!("the number at index {index} is infinite"));
            }
            let scaling = match &self.scalings {
                Some(scalings) => scalings.get(index as usize),
                None => Some(&Scaling::NONE),
            };
            // An index that the model never saw adds nothing.
            inputs.extend(scaling.map(|scaling| Input { index, value: scaling.apply(number) }));
        }
        inputs[start..].sort_unstable_by_key(|input| input.index);
        match inputs[start..].windows(2).find(|pair| pair[0].index == pair[1].index) {
            Some(pair) => Err(format!("the index {} is listed twice", pair[0].index)),
            None => Ok(()),
        }
    }
}

fn read_index(cell: Cell) -> Result<u32, String> {
    let index = match cell {
        Cell::Text(text) => number::parse(text.trim_ascii()),
        _ => cell.number().map(f64::from),
    };
    match index {
        Some(index) if index.fract() == 0.0 && (0.0..MAX_INPUTS as f64).contains(&index) => {
            Ok(index as u32)
        }
        _ => Err(format!(
            "the index {} is not a whole number from 0 to {}",
            quoted(&spelling(cell)),
            MAX_INPUTS - 1
        )),
    }
}

/// An entry as a number, or NaN if it is missing; or else why it is neither.
#[inline]
fn read_entry(entry: Entry, missing: Missing) -> Result<f32, String> {
    let Entry::Cell(cell) = entry else {
        return Err(format!("a dense network takes a list only as its one column; see {USE}"));
    };
    let number = cell.number();
    if let Some(number) = number
        && !missing.has_numbers()
    {
        return Ok(number);
    }
    if matches!(cell.category(missing), Ok(MISSING | ABSENT)) {
        return Ok(f32::NAN);
    }
    let truth = |text: &[u8]| match text {
        b"false" => Some(0.0),
        b"true" => Some(1.0),
        _ => None,
    };
    let respelled = || match cell {
        Cell::Text(text) if quantity::is_duration(text) => Some(quantity::seconds(text)? as f32),
        Cell::Text(text) => Cell::Text(space::trim(text)).number(),
        _ => None,
    };
    number.or_else(|| cell.spell(truth).ok()?).or_else(respelled).ok_or_else(|| {
        format!(
            "{} is not a finite number, and a dense network takes only those; see {IGNORE} and {}, or {} for categories",
            quoted(&spelling(cell)),
            flag::MISSING,
            KIND.with("pairs")
        )
    })
}
