//! How the first rows of some data are read: cell, value, and whether a model knows it.

use std::collections::HashMap;

use pairnet_core::cell::{ABSENT, Cell, MISSING, bins, cross};
use pairnet_core::schema::{Reading, Rule};
use pairnet_core::sparse::Predictor as CorePredictor;
use serde::Serialize;

use crate::model::Predictor;
use crate::read::Data;
use crate::schema::{Schema, SchemaOptions, Start, infer_from_data};
use crate::table::{Column, Entry, Skipped, Table};
use crate::target::{LabelReader, find_label};
use crate::text::spelling;
use crate::{Message, Result};

/// One row, as it is read.
#[derive(Clone, Debug, Serialize)]
pub struct InspectedRow {
    /// Its input and line.
    pub place: String,
    /// Why it is a bad row, if it cannot be split into cells.
    pub fault: Option<String>,
    /// The label, if there is one, and then each value of each field.
    pub values: Vec<InspectedValue>,
}

/// One value of a row.
#[derive(Clone, Debug, Default, Serialize)]
pub struct InspectedValue {
    /// The field, or the label column.
    pub field: String,
    /// The cell, or the cells of a cross.
    pub cell: String,
    /// What that is read as, or why it cannot be.
    pub value: String,
    /// The value's hash.
    pub hash: Option<u32>,
    /// Whether the model has a weight row for it, if there is a model.
    pub known: Option<bool>,
}

/// What to read rows by.
#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// A model's schema.
    Model(&'a Predictor<'a>),
    /// The schema that training would infer.
    Options(&'a SchemaOptions),
}

/// Shows how the first `rows` rows of `data` are read.
pub fn inspect(data: &Data, reader: Reader, rows: usize) -> Result<Vec<InspectedRow>> {
    let (expected, sample_len) = match reader {
        Reader::Model(predictor) => (predictor.schema.expected(), 0),
        Reader::Options(options) => (options.expected(), options.sample_len()),
    };
    let mut stream = data.open(expected)?;
    let mut tables = stream.sample(rows.max(sample_len), || true)?;
    if tables.iter().all(|table| table.rows() == 0) {
        return Err(data.no_rows(&Skipped::default()));
    }
    let (schema, core) = match reader {
        Reader::Model(predictor) => (predictor.schema, Some(predictor.core()?)),
        Reader::Options(options) => {
            let label_at = find_label(tables[0].header(), options.label.as_deref());
            let label_at = if options.label.is_some() { Some(label_at?) } else { label_at.ok() };
            let start = Start { data, tables: &mut tables, rest: &mut stream };
            (&infer_from_data(options, start, label_at, false, || true)?.schema, None)
        }
    };
    let mut inspected = Vec::new();
    for table in &tables {
        for row in 0..table.rows().min(rows - inspected.len()) {
            inspected.push(inspect_row(schema, core, &**table, row)?);
        }
    }
    Ok(inspected)
}

fn inspect_row(
    schema: &Schema,
    core: Option<&CorePredictor>,
    table: &dyn Table,
    row: usize,
) -> Result<InspectedRow> {
    let place = format!("{}, {}", table.header().source, table.position(row));
    if let Some(fault) = table.faults().iter().find(|fault| fault.row == row) {
        let fault = Message::from(&*fault.cause).to_string();
        return Ok(InspectedRow { place, fault: Some(fault), values: Vec::new() });
    }
    let mut values = Vec::new();
    if let Some(name) = &schema.target().column
        && let Some(position) = table.header().find(name)?
    {
        let column = table.column(position)?;
        let labels = LabelReader::new(schema.target(), schema.missing());
        let value = match labels.read(column.cell(row)) {
            Ok(label) => schema.target().describe(label),
            Err(cause) => Message::from(cause).to_string(),
        };
        let cell = text_of(&column, row);
        values.push(InspectedValue { field: name.clone(), cell, value, ..Default::default() });
    }
    let mut columns = Vec::new();
    for name in schema.columns() {
        let (_, column) = table.named(name)?;
        columns.push(column);
    }
    for field in 0..schema.fields() {
        for mut value in inspect_field(schema, field, &columns, row) {
            if let Some(core) = core
                && let Some(hash) = value.hash
            {
                value.known = Some(core.index().find(field, hash) != 0);
            }
            values.push(value);
        }
    }
    Ok(InspectedRow { place, fault: None, values })
}

pub(crate) fn text_of(column: &Column, row: usize) -> String {
    let mut text = Vec::new();
    column.push_text(row, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

fn inspect_field(
    schema: &Schema,
    field: usize,
    columns: &[Column],
    row: usize,
) -> Vec<InspectedValue> {
    let cells: Vec<_> =
        schema.readings_of(field).map(|reading| text_of(&columns[reading.column()], row)).collect();
    let shown = |value: String, hash: Option<u32>| InspectedValue {
        field: schema.field_name(field),
        cell: cells.join(" * "),
        value,
        hash,
        known: None,
    };
    let mut extras = Vec::new();
    let entry_of = |column: usize| columns[column].get(row);
    let values = match schema.read_field(row, field, entry_of, &mut extras) {
        Ok(ABSENT) if extras.is_empty() => return vec![shown("absent".to_owned(), None)],
        Ok(ABSENT) => extras.iter().map(|extra| (extra.value, extra.weight)).collect(),
        Ok(value) => vec![(value, 1.0)],
        Err((_, cause)) => return vec![shown(Message::from(cause).to_string(), None)],
    };
    let meanings = HashMap::<_, _>::from_iter(meanings(schema, field, &entry_of, meaning));
    let show = |(value, weight): (u32, f32)| {
        let times = if weight == 1.0 { String::new() } else { format!(" × {weight}") };
        shown(meanings.get(&value).cloned().unwrap_or_default() + &times, Some(value))
    };
    values.into_iter().map(show).collect()
}

/// Each value that a field has in a row, in the words that `meaning` gives it. The parts of a cross
/// are joined as the schema joins them.
pub(crate) fn meanings<'e>(
    schema: &Schema,
    field: usize,
    entry_of: &dyn Fn(usize) -> Entry<'e>,
    meaning: fn(&Schema, Reading, Cell, u32) -> String,
) -> Vec<(u32, String)> {
    let mut meanings: Vec<(u32, String)> = Vec::new();
    for (part, reading) in schema.readings_of(field).enumerate() {
        let earlier = std::mem::take(&mut meanings);
        // The field has been read once already, so this cannot fail.
        _ = schema.for_each_value(reading, entry_of(reading.column()), |cell, value, _| {
            let meaning = meaning(schema, reading, cell, value);
            for (first, text) in &earlier {
                meanings.push((cross(*first, value), format!("{text} * {meaning}")));
            }
            if part == 0 {
                meanings.push((value, meaning));
            }
            Ok(())
        });
    }
    meanings
}

/// The value that a reading has made of a cell, in words.
pub(crate) fn meaning(schema: &Schema, reading: Reading, cell: Cell, value: u32) -> String {
    const WEEKDAYS: [&str; 7] =
        ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    let small_bin = (0..24).find(|&bin| bins::value(bin) == value).unwrap_or(0) as usize;
    let edges = schema.core().edges(reading);
    match (reading.rule(), cell.number()) {
        _ if value == MISSING => "missing".to_owned(),
        (Rule::Hour, _) => format!("hour {small_bin}"),
        (Rule::Weekday, _) => WEEKDAYS[small_bin % 7].to_owned(),
        (Rule::Binned, Some(number)) => {
            let bin = bins::bin(number, edges);
            match usize::try_from(bin).ok().and_then(|bin| edges.get(bin..bin + 2)) {
                Some([from, to]) => format!("bin {bin}, {from} to {to}"),
                _ => format!("bin {bin}"),
            }
        }
        (Rule::Category | Rule::Binned, _) => spelling(cell),
    }
}
