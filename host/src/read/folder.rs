//! Folders of part files, and the columns that Hive's `name=value` folders stand for.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pairnet_core::cell::{Cell, number};
use percent_encoding::percent_decode;

use super::{Expected, Input, Piece, Pieces};
use crate::table::{Column, Fault, Header, Memo, Table, decode_name, name_key};
use crate::text::printable;
use crate::{Error, Result};

/// How Hive, Spark and Arrow write a null in a folder's name.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// One input that is no folder, with the columns that its folders give it.
#[derive(Clone)]
pub(super) struct Part {
    pub input: Input,
    partitions: Vec<Partition>,
}

/// A column that has one cell for all rows below a folder.
#[derive(Clone, PartialEq)]
struct Partition {
    name: String,
    cell: Vec<u8>,
}

impl Partition {
    fn of(folder: &Path) -> Option<Self> {
        let text = folder.file_name()?.as_encoded_bytes();
        let equals = memchr::memchr(b'=', text).filter(|&at| at > 0)?;
        let unescaped = |text| percent_decode(text).collect::<Vec<_>>();
        let value = &text[equals + 1..];
        let cell = if value == NULL { Vec::new() } else { unescaped(value) };
        Some(Self { name: decode_name(&unescaped(&text[..equals])), cell })
    }
}

/// The inputs, with each folder's part files in its place. Any that is not there is an error.
///
/// A `name=value` in a path as it was given may be just a folder's name, as in `runs/rate=0.1/`. It
/// is a column only if its value differs between the inputs, or its name is among the `wanted`.
pub(super) fn parts(inputs: &[Input], wanted: &[String]) -> Result<Vec<Part>> {
    let given: Vec<_> = inputs.iter().map(given_partitions).collect();
    let is_column = |own: &&Partition| {
        let differs = |other: &Partition| other.name == own.name && other.cell != own.cell;
        given.iter().flatten().any(differs)
            || wanted.iter().any(|name| name_key(name) == name_key(&own.name))
    };
    let mut parts = Vec::new();
    for (input, partitions) in inputs.iter().zip(&given) {
        let partitions: Vec<_> = partitions.iter().filter(is_column).cloned().collect();
        match input {
            Input::Path(path) if path.metadata().map_err(Error::io(path))?.is_dir() => {
                let before = parts.len();
                add_folder(path, &partitions, &mut parts)?;
                if parts.len() == before {
                    return Err(refusal(path, "holds no data files"));
                }
            }
            other => parts.push(Part { input: other.clone(), partitions }),
        }
    }
    // A job that writes parts leaves an empty file where it had no rows.
    let is_filled = |part: &Part| part.input.size() != Some(0);
    if parts.iter().any(is_filled) {
        parts.retain(is_filled);
    }
    Ok(parts)
}

/// The partitions with which an input's path ends, less any file's name, outermost first.
fn given_partitions(input: &Input) -> Vec<Partition> {
    let Input::Path(path) = input else { return Vec::new() };
    let folders = path.ancestors().skip(usize::from(!path.is_dir()));
    let mut partitions: Vec<_> = folders.map_while(Partition::of).collect();
    partitions.reverse();
    partitions
}

/// Adds a folder's files in natural order, less models, and the markers and checksums of Spark.
fn add_folder(folder: &Path, partitions: &[Partition], parts: &mut Vec<Part>) -> Result<()> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for entry in folder.read_dir().map_err(Error::io(folder))? {
        let path = entry.map_err(Error::io(folder))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == "_delta_log" || name == ".hoodie" {
            let fault = "is a Delta or Hudi table, whose files also hold deleted rows; export its rows first";
            return Err(refusal(folder, fault));
        }
        let is_marker = name.starts_with('_') && !(name.contains('=') && path.is_dir());
        if !is_marker && !name.starts_with('.') && !name.ends_with(".pnet") {
            paths.push(path);
        }
    }
    paths.sort_by(|a, b| natural_order(a, b));
    for path in paths {
        if !path.is_dir() {
            parts.push(Part { input: Input::Path(path), partitions: partitions.to_vec() });
        } else if let Some(partition) = Partition::of(&path) {
            add_folder(&path, &[partitions, &[partition]].concat(), parts)?;
        } else {
            let inner = path.display();
            let fault = format!(
                "holds the folder {inner}, which is no name=value partition; name the files to read"
            );
            return Err(refusal(folder, &fault));
        }
    }
    Ok(())
}

fn refusal(folder: &Path, fault: &str) -> Error {
    Error::data(printable(&format!("{} {fault}", folder.display())))
}

/// Partitions that are numbers come first, by size. In other names, a run of digits counts as one
/// number, so that `part-2` comes before `part-10`.
fn natural_order(a: &Path, b: &Path) -> Ordering {
    let size = |path| {
        let number = Partition::of(path).and_then(|partition| number::parse(&partition.cell));
        number.unwrap_or(f64::INFINITY)
    };
    size(a).total_cmp(&size(b)).then_with(|| runs(a).cmp(runs(b))).then_with(|| a.cmp(b))
}

/// Each number in a path's last name, and each other byte, in a form that sorts.
fn runs(path: &Path) -> impl Iterator<Item = (u8, usize, &[u8])> {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
        let zeros = run.iter().take_while(|&&byte| byte == b'0').count();
        let kind = if run[0].is_ascii_digit() { b'0' } else { run[0] };
        (kind, run.len() - zeros, &run[zeros..])
    })
}

impl Part {
    /// The pieces that `read` gives for its input, with a column for each partition that those lack.
    pub fn pieces(
        &self,
        expected: &Expected,
        read: impl FnOnce(&Input, &Expected) -> Result<Pieces>,
    ) -> Result<Pieces> {
        if self.partitions.is_empty() {
            return read(&self.input, expected);
        }
        let is_in_file = |name: &String| {
            self.partitions.iter().all(|partition| name_key(&partition.name) != name_key(name))
        };
        let mut expected = expected.clone();
        expected.names.retain(is_in_file);
        expected.trained_columns.retain(is_in_file);
        let partitions: Arc<[Partition]> = self.partitions.clone().into();
        Ok(Box::new(read(&self.input, &expected)?.map(move |piece| {
            let piece = piece?;
            let partitions = partitions.clone();
            Ok(Box::new(move || Ok(Partitioned::boxed(piece()?, &partitions))) as Piece)
        })))
    }
}

type Cells<'a> = Vec<Cell<'a>>;

self_cell::self_cell!(
    struct PartitionCells {
        owner: Vec<Partition>,
        #[covariant]
        dependent: Cells,
    }
);

/// A table with its partitions' columns after its own.
struct Partitioned {
    table: Box<dyn Table>,
    header: Arc<Header>,
    cells: PartitionCells,
    memos: Vec<Memo>,
    /// A zero for each row, which is the code of a partition's only cell.
    codes: Vec<u32>,
}

impl Partitioned {
    fn boxed(table: Box<dyn Table>, partitions: &[Partition]) -> Box<dyn Table> {
        let own = table.header();
        let is_new = |partition: &&Partition| matches!(own.find(&partition.name), Ok(None));
        let added: Vec<_> = partitions.iter().filter(is_new).cloned().collect();
        let names = own.names.iter().chain(added.iter().map(|partition| &partition.name));
        let mut header = Header::new(&own.source, names.cloned().collect(), own.dialect);
        if own.common < own.names.len() {
            header.common = own.common;
        }
        Box::new(Self {
            header: Arc::new(header),
            memos: added.iter().map(|_| Memo::default()).collect(),
            cells: PartitionCells::new(added, |added| {
                added.iter().map(|partition| Cell::Text(&partition.cell)).collect()
            }),
            codes: vec![0; table.rows()],
            table,
        })
    }
}

impl Table for Partitioned {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn rows(&self) -> usize {
        self.table.rows()
    }

    fn column(&self, column: usize) -> Result<Column<'_>> {
        let Some(added) = column.checked_sub(self.table.header().names.len()) else {
            return self.table.column(column);
        };
        let cells = &self.cells.borrow_dependent()[added..=added];
        Ok(Column::Coded { codes: &self.codes, cells, memo: &self.memos[added] })
    }

    #[cfg(feature = "arrow")]
    fn array(&self, column: usize) -> Option<(arrow_schema::FieldRef, arrow_array::ArrayRef)> {
        let is_own = column < self.table.header().names.len();
        if is_own { self.table.array(column) } else { None }
    }

    fn position(&self, row: usize) -> String {
        self.table.position(row)
    }

    fn faults(&self) -> &[Fault] {
        self.table.faults()
    }

    fn weights(&self) -> &[f32] {
        self.table.weights()
    }
}
