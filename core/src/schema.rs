//! The schema: which columns a model reads, and how they become its fields.
//!
//! A *reading* applies one rule to one column. A *field* is one reading, or a cross of several.

use bytemuck::{Pod, Zeroable, cast_slice};

use crate::Error;
use crate::cell::{self, ABSENT, Cell, MISSING, Marker, Missing, bins, space};
use crate::file::{Emit, File, Tag};

const COLUMNS: Tag = *b"COLS";
const READINGS: Tag = *b"READ";
const FIELDS: Tag = *b"FLDS";
const EDGES: Tag = *b"EDGE";
const MARKERS: Tag = *b"MISS";

/// Every section of a schema.
pub(crate) const SECTIONS: &[Tag] = &[COLUMNS, READINGS, FIELDS, EDGES, MARKERS];

/// The most readings that one field can cross.
pub const MAX_CROSS: usize = 7;

/// How a reading turns a cell into a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The cell's canonical spelling.
    Category,
    /// The bin of a number; any other cell as a category.
    Binned,
    /// The hour of a timestamp.
    Hour,
    /// The weekday of a timestamp.
    Weekday,
}

/// How a reading departs from the canonical spelling of format version 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spelling {
    /// Whether a non-breaking space is a space. All readings of a schema agree on this.
    pub joins_spaces: bool,
    /// Whether a category such as `1.10` keeps its last zeros, and so differs from `1.1`.
    pub keeps_zeros: bool,
    /// The position of a marker that is a category like any other here, as Namibia's `NA` is.
    pub kept_marker: Option<u8>,
}

/// The bits of a reading's flags.
const JOINS_SPACES: u8 = 1;
const KEEPS_ZEROS: u8 = 2;
const KEEPS_MARKER: u8 = 4;

/// One rule applied to one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Reading {
    column: u32,
    rule: u16,
    flags: u8,
    kept_marker: u8,
    first_edge: u32,
    edge_count: u32,
}

impl Reading {
    /// A reading whose bin edges, if it has any, are this range of the schema's.
    pub const fn new(column: usize, rule: Rule, edges: core::ops::Range<usize>) -> Self {
        let first_edge = edges.start as u32;
        let edge_count = (edges.end - edges.start) as u32;
        let column = column as u32;
        Self { column, rule: rule as u16, flags: 0, kept_marker: 0, first_edge, edge_count }
    }

    /// The same reading with this spelling.
    pub fn spelled(self, spelling: Spelling) -> Self {
        let flags = (u8::from(spelling.joins_spaces) * JOINS_SPACES)
            | (u8::from(spelling.keeps_zeros) * KEEPS_ZEROS)
            | (u8::from(spelling.kept_marker.is_some()) * KEEPS_MARKER);
        Self { flags, kept_marker: spelling.kept_marker.unwrap_or(0), ..self }
    }

    /// How it spells cells.
    #[inline]
    pub fn spelling(self) -> Spelling {
        Spelling {
            joins_spaces: self.flags & JOINS_SPACES != 0,
            keeps_zeros: self.flags & KEEPS_ZEROS != 0,
            kept_marker: (self.flags & KEEPS_MARKER != 0).then_some(self.kept_marker),
        }
    }

    /// Whether it gives text the value that [`Schema::category`] does.
    #[inline]
    pub fn is_plain_category(self) -> bool {
        self.rule() == Rule::Category && self.flags & (KEEPS_ZEROS | KEEPS_MARKER) == 0
    }

    /// The position of its column among the schema's.
    #[inline]
    pub fn column(self) -> usize {
        self.column as usize
    }

    /// Its rule.
    #[inline]
    pub fn rule(self) -> Rule {
        [Rule::Category, Rule::Binned, Rule::Hour, Rule::Weekday][self.rule as usize % 4]
    }
}

/// The readings whose values make a field's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Field {
    count: u16,
    readings: [u16; MAX_CROSS],
}

impl Field {
    /// A field of one reading.
    pub const fn single(reading: u16) -> Self {
        Self { count: 1, readings: [reading, 0, 0, 0, 0, 0, 0] }
    }

    /// A field that crosses from 1 to [`MAX_CROSS`] readings.
    pub fn cross(readings: &[u16]) -> Option<Self> {
        let mut field = Self { count: readings.len() as u16, ..Self::zeroed() };
        field.readings.get_mut(..readings.len())?.copy_from_slice(readings);
        (field.count > 0).then_some(field)
    }

    /// The positions of its readings among the schema's.
    #[inline]
    pub fn readings(&self) -> &[u16] {
        self.readings.get(..self.count.into()).unwrap_or_default()
    }
}

/// A schema, as a view of a model file or of the caller's own tables.
#[derive(Clone, Copy, Debug)]
pub struct Schema<'a> {
    names: &'a [u8],
    columns: usize,
    readings: &'a [Reading],
    fields: &'a [Field],
    edges: &'a [f32],
    markers: &'a [Marker],
    missing: Missing<'a>,
}

impl<'a> Schema<'a> {
    /// Checks that the parts agree. `names` has each column's name, ended by a zero byte.
    pub fn new(
        names: &'a [u8],
        readings: &'a [Reading],
        fields: &'a [Field],
        edges: &'a [f32],
        markers: &'a [Marker],
    ) -> Result<Self, Error> {
        let columns = names.iter().filter(|&&byte| byte == 0).count();
        let joins_spaces = readings.first().is_some_and(|first| first.spelling().joins_spaces);
        let valid_reading = |reading: &Reading| {
            let end = reading.first_edge.saturating_add(reading.edge_count) as usize;
            let is_known = reading.rule < 4
                && reading.flags & !(KEEPS_ZEROS | KEEPS_MARKER) == u8::from(joins_spaces);
            reading.column() < columns && is_known && end <= edges.len()
        };
        let valid_field = |field: &Field| {
            let known = |&reading: &u16| usize::from(reading) < readings.len();
            !field.readings().is_empty() && field.readings().iter().all(known)
        };
        if !readings.iter().all(valid_reading) || !fields.iter().all(valid_field) {
            return Err(Error::Malformed("schema"));
        }
        let missing = Missing::new(markers).joining_spaces(joins_spaces);
        Ok(Self { names, columns, readings, fields, edges, markers, missing })
    }

    /// Views the schema of a model file.
    pub fn open(file: &File<'a>) -> Result<Self, Error> {
        let names = file.section(COLUMNS)?;
        let readings = file.section(READINGS)?;
        let edges = file.section(EDGES)?;
        let markers = file.section(MARKERS)?;
        Self::new(names, readings, file.section(FIELDS)?, edges, markers)
    }

    /// Gives the schema's sections of a model file.
    pub fn sections(&self, emit: Emit) {
        emit(COLUMNS, self.names);
        emit(READINGS, cast_slice(self.readings));
        emit(FIELDS, cast_slice(self.fields));
        emit(EDGES, cast_slice(self.edges));
        emit(MARKERS, cast_slice(self.markers));
    }

    /// The names of the columns, in the order in which [`Schema::encode`] takes their cells.
    pub fn columns(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.names.split(|&byte| byte == 0).take(self.columns)
    }

    /// The names, edges and markers, as [`Schema::new`] takes them.
    pub fn parts(&self) -> (&'a [u8], &'a [f32], &'a [Marker]) {
        (self.names, self.edges, self.markers)
    }

    /// The readings.
    pub fn readings(&self) -> &'a [Reading] {
        self.readings
    }

    /// The fields.
    pub fn fields(&self) -> &'a [Field] {
        self.fields
    }

    /// The bin edges of one of the readings.
    #[inline]
    pub fn edges(&self, reading: Reading) -> &'a [f32] {
        &self.edges[reading.first_edge as usize..][..reading.edge_count as usize]
    }

    /// The spellings of a missing cell.
    #[inline(always)]
    pub fn missing(&self) -> Missing<'a> {
        self.missing
    }

    /// The value of text in a category field.
    #[inline(always)]
    pub fn category(&self, text: &[u8]) -> u32 {
        cell::text_category(text, &self.missing)
    }

    /// The value that one of the readings gives a cell.
    #[inline(always)]
    pub fn read(&self, reading: Reading, cell: Cell) -> Result<u32, Error> {
        match reading.rule() {
            _ if reading.is_plain_category() => cell.category(self.missing),
            Rule::Category => self.read_kept(reading.spelling(), cell),
            _ => self.read_quantity(reading, cell),
        }
    }

    /// Turns one cell for each column into one value for each field.
    pub fn encode<'c>(
        &self,
        cells: &[impl Into<Cell<'c>> + Copy],
        values: &mut [u32],
    ) -> Result<(), Error> {
        if cells.len() != self.columns || values.len() != self.fields.len() {
            return Err(Error::BadBatch);
        }
        for (field, value) in self.fields.iter().zip(values) {
            for (position, &reading) in field.readings().iter().enumerate() {
                let reading = self.readings[usize::from(reading)];
                let part = self.read(reading, cells[reading.column()].into())?;
                *value = if position == 0 { part } else { cell::cross(*value, part) };
            }
        }
        Ok(())
    }

    /// The value of a category in a column that keeps some spellings apart.
    fn read_kept(&self, spelling: Spelling, cell: Cell) -> Result<u32, Error> {
        if spelling.keeps_zeros
            && let Some(text) = cell::padded_fraction(cell)
        {
            return Ok(cell::hash(text));
        }
        let kept = spelling.kept_marker.and_then(|at| self.markers.get(usize::from(at)));
        let own = cell.category(Missing::default().joining_spaces(spelling.joins_spaces))?;
        if kept.is_some_and(|marker| marker.value() == own) {
            return Ok(own);
        }
        cell.category(self.missing)
    }

    fn read_quantity(&self, reading: Reading, cell: Cell) -> Result<u32, Error> {
        let rule = reading.rule();
        let bin = match rule {
            Rule::Hour => cell.time().map(|time| time.hour() as i32),
            Rule::Weekday => cell.time().map(|time| time.weekday() as i32),
            _ => cell.number().map(|number| bins::bin(number, self.edges(reading))),
        };
        // Only a marker such as -999 can make a number missing, and most schemas have none.
        if let Some(bin) = bin
            && !self.missing.has_numbers()
        {
            return Ok(bins::value(bin));
        }
        if let Cell::Text(text) = cell
            && self.missing.joins_spaces()
            && space::trim(text).len() < text.trim_ascii().len()
        {
            return self.read_quantity(reading, Cell::Text(space::trim(text)));
        }
        match (cell.category(self.missing), bin) {
            (Ok(value @ (MISSING | ABSENT)), _) => Ok(value),
            (_, Some(bin)) => Ok(bins::value(bin)),
            (_, None) if cell.needs_doubles() => Err(Error::LeftOut),
            (category, None) if rule == Rule::Binned => category,
            (_, None) if !cfg!(feature = "times") => Err(Error::LeftOut),
            (_, None) => Err(Error::Cell("not an ISO timestamp or a count of seconds since 1970")),
        }
    }
}
