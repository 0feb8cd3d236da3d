//! A table of results, in any format. Each [`Part`] is made on its own, in parallel, and one
//! [`ResultWriter`] puts them in order.

use std::io::Write;

#[cfg(feature = "parquet")]
use super::columnar;
use super::lines::Lines;
use super::{Compression, OutputFormat};
use crate::table::Table;
use crate::text::quoted;
use crate::{Error, Result};

/// What errors call the place that results go to.
pub(super) const OUTPUT: &str = "the output";

/// Some rows of a table, and what is to be written for them.
pub(crate) struct Results<'a> {
    pub table: &'a dyn Table,
    /// The positions of the table's columns that are copied.
    pub copied: &'a [usize],
    /// The names of the columns that follow those: one for each number, and then any class.
    pub numbers: &'a [String],
    pub class: Option<&'a str>,
    /// `None` stands for a bad row, which keeps its place but holds nothing.
    pub rows: &'a [Option<ResultRow<'a>>],
}

/// What is written for one row.
#[derive(Clone, Copy)]
pub(crate) struct ResultRow<'a> {
    /// Its position in the table.
    pub place: usize,
    pub numbers: &'a [f32],
    pub class: &'a str,
}

impl Results<'_> {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let copied = self.copied.iter().map(|&position| &self.table.header().names[position]);
        copied.chain(self.numbers).map(String::as_str).chain(self.class)
    }

    /// Fails on two columns of one name, which JSON and Parquet cannot hold.
    pub(super) fn check_names(&self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        match self.names().find(|&name| !seen.insert(name)) {
            Some(name) => Err(Error::usage(format!(
                "the output would have two columns named {}",
                quoted(name)
            ))),
            None => Ok(()),
        }
    }
}

/// Some rows of the output, which no longer need their table.
pub(crate) enum Part {
    Lines(Lines),
    #[cfg(feature = "parquet")]
    Columns(arrow_array::RecordBatch),
}

impl Part {
    pub fn new(results: &Results, format: OutputFormat) -> Result<Self> {
        match format {
            OutputFormat::Lines(layout, _) => Lines::new(results, layout).map(Self::Lines),
            #[cfg(feature = "parquet")]
            OutputFormat::Parquet => columnar::batch(results).map(Self::Columns),
        }
    }

    /// One part of the `rows` of others, each given by its part and its place there.
    pub fn gather(parts: &[Self], rows: &[(usize, usize)]) -> Result<Self> {
        let mut lines = Vec::new();
        #[cfg(feature = "parquet")]
        let mut batches = Vec::new();
        for part in parts {
            match part {
                Self::Lines(some) => lines.push(some),
                #[cfg(feature = "parquet")]
                Self::Columns(batch) => batches.push(batch),
            }
        }
        #[cfg(feature = "parquet")]
        if !batches.is_empty() {
            return columnar::gather(&batches, rows).map(Self::Columns);
        }
        Lines::gather(&lines, rows).map(Self::Lines)
    }

    /// The bytes of memory that it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::Lines(lines) => lines.body.len(),
            #[cfg(feature = "parquet")]
            Self::Columns(batch) => batch.get_array_memory_size(),
        }
    }

    /// Compresses it, after which its rows can no longer be gathered.
    pub fn pack(mut self, format: OutputFormat) -> Result<Packed> {
        if let Self::Lines(lines) = &mut self
            && let OutputFormat::Lines(_, compression) = format
            && compression != Compression::None
        {
            lines.body = compression.pack(&lines.body).map_err(Error::io(OUTPUT))?.into_owned();
        }
        Ok(Packed(self))
    }
}

/// A part that is ready to be written.
pub(crate) struct Packed(Part);

/// Writes parts one after another, with what their format needs before and after them.
pub(crate) enum ResultWriter<'a> {
    Lines {
        out: &'a mut (dyn Write + Send),
        compression: Compression,
        has_header: bool,
        guarded_cells: u64,
    },
    #[cfg(feature = "parquet")]
    Parquet(Box<columnar::Writer<'a>>),
}

impl<'a> ResultWriter<'a> {
    pub fn new(format: OutputFormat, out: &'a mut (dyn Write + Send)) -> Self {
        match format {
            OutputFormat::Lines(_, compression) => {
                Self::Lines { out, compression, has_header: false, guarded_cells: 0 }
            }
            #[cfg(feature = "parquet")]
            OutputFormat::Parquet => Self::Parquet(Box::new(columnar::Writer::new(out))),
        }
    }

    /// Writes a part of its own format. Lines are flushed, for whoever waits at the end of a pipe.
    pub fn write(&mut self, Packed(part): Packed) -> Result<()> {
        match (self, part) {
            (Self::Lines { out, compression, has_header, guarded_cells }, Part::Lines(lines)) => {
                if !std::mem::replace(has_header, true) {
                    let header = compression.pack(&lines.header).map_err(Error::io(OUTPUT))?;
                    out.write_all(&header).map_err(Error::io(OUTPUT))?;
                    *guarded_cells += lines.guarded_names;
                }
                *guarded_cells += lines.guarded_cells();
                out.write_all(&lines.body).and_then(|()| out.flush()).map_err(Error::io(OUTPUT))
            }
            #[cfg(feature = "parquet")]
            (Self::Parquet(writer), Part::Columns(batch)) => writer.write(batch),
            #[cfg(feature = "parquet")]
            _ => unreachable!("a part is made for the format of its writer"),
        }
    }

    /// Ends the output, and gives the number of cells that were guarded against spreadsheets.
    pub fn finish(self) -> Result<u64> {
        match self {
            Self::Lines { has_header: true, guarded_cells, .. } => Ok(guarded_cells),
            Self::Lines { out, compression, .. } => {
                let nothing = compression.pack(&[]).map_err(Error::io(OUTPUT))?;
                out.write_all(&nothing).map(|()| 0).map_err(Error::io(OUTPUT))
            }
            #[cfg(feature = "parquet")]
            Self::Parquet(writer) => writer.finish().map(|()| 0),
        }
    }
}
