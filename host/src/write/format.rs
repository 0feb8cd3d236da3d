//! What kind of output a file's name asks for.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use flate2::write::GzEncoder;

use crate::table::Format;
use crate::text::quoted;
use crate::{Error, Result};

/// How results are written. The default is plain lines, with commas between their cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    /// A line for each row.
    Lines(Layout, Compression),
    /// Apache Parquet.
    #[cfg(feature = "parquet")]
    Parquet,
}

/// How a row is written as a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Cells with this byte between them.
    Delimited(u8),
    /// A JSON object.
    Json,
}

/// How lines are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    None,
    /// With gzip.
    Gzip,
    /// With Zstandard.
    Zstd,
}

impl Default for OutputFormat {
    fn default() -> Self {
        Self::Lines(Layout::Delimited(b','), Compression::None)
    }
}

impl OutputFormat {
    /// The one that a file's extensions stand for. With an unknown extension, it is the default.
    pub fn of(path: &Path) -> Result<Self> {
        let extension =
            |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let refusal = || {
            Error::usage(format!(
                "{} names a kind of file that cannot be written; end it in .parquet, or in .csv, .tsv or .jsonl and perhaps .gz or .zst",
                quoted(&path.to_string_lossy())
            ))
        };
        let compression = match &*extension(path) {
            "gz" | "gzip" => Compression::Gzip,
            "zst" | "zstd" => Compression::Zstd,
            "bz2" | "xz" | "zip" | "lz4" | "xlsx" | "feather" | "arrow" | "orc" | "avro" => {
                return Err(refusal());
            }
            _ => Compression::None,
        };
        let is_packed = compression != Compression::None;
        let inner = if is_packed { extension(&path.with_extension("")) } else { extension(path) };
        let layout = match Format::named(&inner) {
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) if !is_packed => return Ok(Self::Parquet),
            Some(Format::Parquet) => return Err(refusal()),
            Some(Format::Jsonl) => Layout::Json,
            _ if inner == "tsv" => Layout::Delimited(b'\t'),
            _ => Layout::Delimited(b','),
        };
        Ok(Self::Lines(layout, compression))
    }
}

impl Compression {
    /// The bytes as a whole gzip member or Zstandard frame. Both formats let any number of those
    /// follow one another, so the parts of a file can be packed in parallel.
    pub(super) fn pack(self, bytes: &[u8]) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::None => Ok(bytes.into()),
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::new(2));
                encoder.write_all(bytes)?;
                encoder.finish().map(Cow::from)
            }
            Self::Zstd => zstd::bulk::compress(bytes, 1).map(Cow::from),
        }
    }
}
