//! From files, pipes and memory to [`Table`]s.
//!
//! One thread reads and cuts the input into [`Piece`]s, in order. Parsing a piece is left to whoever
//! takes it, so that pieces are parsed in parallel.

#[cfg(feature = "arrow")]
pub mod arrow;
mod bytes;
mod csv;
mod folder;
pub mod idx;
pub mod json;
mod lines;
pub(crate) mod mask;
mod matrix;
#[cfg(feature = "parquet")]
mod parquet;
pub(crate) mod quantity;
mod stream;
mod unpack;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use bytes::{Bytes, MAX_LINE};
pub(crate) use csv::Notation;
pub use csv::confirm_header;
pub(crate) use lines::push_features;
use same_file::Handle;
pub use stream::Stream;

pub use crate::table::{Dialect, Format};
use crate::table::{Skipped, Table};
use crate::text::printable;
use crate::{Error, Result};

/// The most columns that an input can have.
pub const MAX_COLUMNS: usize = 100_000;

/// Some rows that are yet to be parsed.
pub type Piece = Box<dyn FnOnce() -> Result<Box<dyn Table>> + Send>;

/// The pieces of one input. An input with a header gives at least one, if only of no rows.
pub type Pieces = Box<dyn Iterator<Item = Result<Piece>> + Send>;

/// The piece that `parse` makes a table of.
fn piece<T: Table + 'static>(parse: impl FnOnce() -> Result<T> + Send + 'static) -> Piece {
    Box::new(|| Ok(Box::new(parse()?)))
}

/// How to read inputs. What is left out is worked out from each input, or taken from the model.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format, if not that of the extension.
    pub format: Option<Format>,
    /// The byte between cells.
    pub delimiter: Option<u8>,
    /// The decimal mark, a point or a comma. Naming it also drops separators between thousands.
    pub decimal: Option<u8>,
    /// Whether the first row is data.
    pub no_header: bool,
    /// Names for the columns of input that has no header; for JSON lines, Vowpal Wabbit and libffm,
    /// columns to have even if the first rows do not.
    pub columns: Vec<String>,
    /// Whether to count and pass over bad rows, rather than stop at the first.
    pub skip_bad_rows: bool,
    /// The IDX file with the labels of the one input, which is then IDX too.
    pub label_file: Option<PathBuf>,
}

impl ReadOptions {
    /// The delimiter that a user has written, or why it is none.
    pub fn delimiter(text: &str) -> Result<u8, &'static str> {
        match text.as_bytes() {
            b"\\t" | b"tab" => Ok(b'\t'),
            &[byte] if !b"\"\n\r".contains(&byte) => Ok(byte),
            _ => Err("give one ASCII character, other than a quote or a line break, or 'tab'"),
        }
    }

    /// The decimal mark that a user has written, or why it is none.
    pub fn decimal(text: &str) -> Result<u8, &'static str> {
        match text.as_bytes() {
            &[mark @ (b'.' | b',')] => Ok(mark),
            _ => Err("give a point or a comma"),
        }
    }
}

/// What the consumer knows about the columns, which lets a reader find the header among title lines
/// and name the columns of input that has none.
#[derive(Clone, Default)]
pub struct Expected {
    /// Names that a header has.
    pub names: Vec<String>,
    /// Whether any one of `names` will do, as with the usual names of a label.
    pub any_name: bool,
    /// The columns of the training input, in order.
    pub trained_columns: Vec<String>,
    /// The one among those that input without a header may leave out.
    pub optional: Option<OptionalColumn>,
    /// How the training input was written.
    pub dialect: Dialect,
    /// Columns in which a comma parts values, and so is never a decimal comma.
    pub comma_lists: Vec<String>,
    /// How many rows the consumer waits for anyway, so that a reader may look at them first.
    pub sampled_rows: usize,
}

impl Expected {
    /// How many lines of `text` show how it is written. A slow pipe is not kept waiting for more
    /// than the consumer needs.
    fn lines_to_look_at(&self, text: &bytes::Text) -> usize {
        const OF_A_FILE: usize = 20_000;
        self.sampled_rows.max(if text.is_stored() { OF_A_FILE } else { 1 })
    }
}

/// A column that input may leave out.
#[derive(Clone)]
pub struct OptionalColumn {
    /// Its name.
    pub name: String,
    /// Whether it can hold a cell, if all the spellings that it holds are known.
    pub accepts: Option<CellTest>,
}

pub(crate) type CellTest = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// One source of rows.
#[derive(Clone)]
pub enum Input {
    /// A file, or a folder of part files.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// A file's content, in memory.
    Bytes(Arc<[u8]>),
    /// Tables that the caller makes, afresh on each call.
    Tables(Arc<dyn Fn() -> Result<Pieces> + Send + Sync>),
    /// Tables that the caller makes as they are taken, and so only once.
    Once(Arc<Mutex<Option<Pieces>>>),
}

impl<P: AsRef<Path>> From<P> for Input {
    /// A path, or `-` for standard input.
    fn from(path: P) -> Self {
        let path = path.as_ref();
        if path == Path::new("-") { Self::Stdin } else { Self::Path(path.to_owned()) }
    }
}

impl Input {
    /// The name that messages use.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "standard input".to_owned(),
            Self::Bytes(_) | Self::Tables(_) | Self::Once(_) => "the data".to_owned(),
        }
    }

    /// The size of its content, unless it is a pipe or the like.
    fn size(&self) -> Option<u64> {
        match self {
            Self::Path(path) => {
                path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
            }
            Self::Bytes(bytes) => Some(bytes.len() as u64),
            Self::Stdin | Self::Tables(_) | Self::Once(_) => None,
        }
    }

    fn pieces(
        &self,
        options: &ReadOptions,
        expected: &Expected,
        meter: &stream::Meter,
        json_keys: &mut json::Keys,
    ) -> Result<Pieces> {
        let by_extension = match self {
            Self::Tables(make) => return Ok(by_rules(make()?, expected)),
            Self::Once(pieces) => {
                let spent = || Error::usage("a stream can be read only once");
                let pieces = pieces.lock().ok().and_then(|mut pieces| pieces.take());
                return Ok(by_rules(pieces.ok_or_else(spent)?, expected));
            }
            Self::Path(path) => Format::of(path),
            Self::Stdin | Self::Bytes(_) => None,
        };
        let bytes = Bytes::open(self, meter)?;
        let format = options.format.or(bytes.inner_format).or(by_extension);
        #[cfg(feature = "parquet")]
        if let Self::Path(path) = self
            && bytes.is_parquet
            && options.format.is_none_or(|format| format == Format::Parquet)
            && self.size().is_some()
        {
            let file = std::fs::File::open(path).map_err(Error::io(path))?;
            return parquet::pieces(&bytes.name, file, meter.clone(), expected.dialect.rules);
        }
        cut(bytes, &ReadOptions { format, ..options.clone() }, expected, json_keys)
    }
}

/// A caller's own tables, read by the rules that the consumer was trained by.
fn by_rules(pieces: Pieces, expected: &Expected) -> Pieces {
    if !expected.dialect.rules.is_first() {
        return pieces;
    }
    Box::new(pieces.map(|piece| {
        let piece = piece?;
        Ok(Box::new(|| {
            let mut table = piece()?;
            table.use_first_rules();
            Ok(table)
        }) as Piece)
    }))
}

/// Cuts one input into pieces, on the calling thread.
pub fn pieces(bytes: Bytes, options: &ReadOptions, expected: &Expected) -> Result<Pieces> {
    cut(bytes, options, expected, &mut json::Keys::default())
}

/// `json_keys` are the columns of the stream's earlier inputs in JSON lines, and get this one's.
fn cut(
    bytes: Bytes,
    options: &ReadOptions,
    expected: &Expected,
    json_keys: &mut json::Keys,
) -> Result<Pieces> {
    let by_label_file = options.label_file.as_ref().map(|_| Format::Idx);
    let by_content = bytes.is_parquet.then_some(Format::Parquet);
    match by_label_file.or(options.format).or(by_content).unwrap_or(expected.dialect.format) {
        Format::Csv => csv::pieces(bytes.into_text(), options, expected),
        Format::Jsonl => json::pieces(bytes.into_text(), options, expected, json_keys),
        format @ (Format::Vw | Format::Ffm | Format::Libsvm) => {
            lines::pieces(bytes.into_text(), format, options, expected)
        }
        // Parquet is read from its end, so a stream of it is first copied to a file.
        #[cfg(feature = "parquet")]
        Format::Parquet => {
            let mut bytes = bytes;
            let mut file = tempfile::tempfile().map_err(Error::io("a temporary file"))?;
            std::io::copy(&mut bytes, &mut file).map_err(Error::io(&bytes.name))?;
            parquet::pieces(&bytes.name, file, Default::default(), expected.dialect.rules)
        }
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => Err(Error::data(format!("{}: this build reads no Parquet", bytes.name))),
        Format::Idx => {
            let open = |path: &PathBuf| Bytes::open(&path.into(), &Default::default());
            idx::pieces(bytes, options.label_file.as_ref().map(open).transpose()?)
        }
    }
}

/// Inputs that are read as one stream of rows, each with its own header.
#[derive(Clone, Default)]
pub struct Data {
    /// The inputs, in order.
    pub inputs: Vec<Input>,
    /// How to read them.
    pub options: ReadOptions,
}

impl Data {
    /// One file, plain or compressed, or `-` for standard input.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self::new([path])
    }

    /// A file's content.
    pub fn bytes(content: impl AsRef<[u8]>) -> Self {
        Self::new([Input::Bytes(content.as_ref().into())])
    }

    /// Several inputs.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<Input>>) -> Self {
        Self {
            inputs: inputs.into_iter().map(Into::into).collect(),
            options: ReadOptions::default(),
        }
    }

    /// The same inputs, read with these options.
    pub fn with(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// Starts reading.
    pub fn open(&self, expected: Expected) -> Result<Stream> {
        let files = folder::parts(&self.inputs, &expected.names)?;
        if self.options.label_file.is_some() && files.len() > 1 {
            return Err(Error::usage("a label file goes with one file of images"));
        }
        Stream::start(files, self.options.clone(), expected)
    }

    /// The error for data that turned out to have nothing to use.
    pub fn no_rows(&self, skipped: &Skipped) -> Error {
        let names: Vec<_> = self.inputs.iter().map(|input| printable(&input.name())).collect();
        let mut text = format!("{}: there are no rows to use", names.join(", "));
        if let Some(notice) = skipped.notice() {
            text += &format!("; {}", notice.as_part());
        }
        Error::data(text)
    }

    /// Whether it can be read more than once.
    pub fn is_repeatable(&self) -> Result<bool> {
        Ok(self
            .files()?
            .iter()
            .all(|input| matches!(input, Input::Tables(_)) || input.size().is_some()))
    }

    /// Fails if writing to `output` would replace one of the inputs.
    pub fn check_not_at(&self, output: &Path) -> Result<()> {
        // Only regular files are opened, since opening a named pipe would wait for its other end.
        let handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok())?;
        let Some(target) = handle(output) else { return Ok(()) };
        let read = |input: &Input| match input {
            Input::Path(path) => handle(path),
            Input::Stdin => Handle::stdin().ok(),
            Input::Bytes(_) | Input::Tables(_) | Input::Once(_) => None,
        };
        let labels = self.options.label_file.as_ref().map(Input::from);
        if self.files()?.iter().chain(&labels).filter_map(read).any(|file| file == target) {
            let output = crate::text::quoted(&output.to_string_lossy());
            return Err(Error::usage(format!(
                "{output} is being read as data; write to another file"
            )));
        }
        Ok(())
    }

    /// The inputs, with each folder's part files in its place.
    fn files(&self) -> Result<Vec<Input>> {
        Ok(folder::parts(&self.inputs, &[])?.into_iter().map(|part| part.input).collect())
    }
}
