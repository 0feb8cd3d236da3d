//! How an input is written, and how its format is told from a file's name.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// How an input turned out to be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    /// Its format.
    pub format: Format,
    /// The byte between its cells, if it is text.
    pub delimiter: Option<u8>,
    /// The decimal mark that the user named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<u8>,
    /// Whether no mark was named, and its numbers showed that points part thousands.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pointed_thousands: bool,
    /// Whether its first row was data.
    pub headerless: bool,
    /// Whether it was libsvm with weights after its labels.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub weighted_labels: bool,
    /// The rules that it was read by.
    #[serde(default = "Rules::unrecorded", skip_serializing_if = "Rules::is_first")]
    pub rules: Rules,
}

/// The rules for reading inputs. A model keeps those that it was trained by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    /// Those of format version 1. `docs/format.md` says how they differ.
    First,
    /// Those of new models.
    #[default]
    Second,
}

impl Rules {
    fn unrecorded() -> Self {
        Self::First
    }

    /// Whether they are those of format version 1.
    pub fn is_first(&self) -> bool {
        *self == Self::First
    }
}

/// How an input's bytes are arranged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Delimited text: commas, tabs, semicolons or bars.
    #[default]
    Csv,
    /// JSON lines: an object on each line, whose keys are the columns.
    Jsonl,
    /// Vowpal Wabbit's text, with a field for each namespace.
    Vw,
    /// libffm's `field:feature:weight`.
    Ffm,
    /// libsvm's `index:number`, which has no fields.
    Libsvm,
    /// Apache Parquet, if the crate's feature of that name is on.
    Parquet,
    /// MNIST's binary format: an array of images, with their labels in a second file.
    Idx,
}

impl Format {
    /// The format that a file's extension stands for, under any compression's.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let compressed = |extension: &&str| {
            ["gz", "gzip", "zst", "zstd", "bz2", "xz", "zip"].contains(extension)
        };
        let extension = name.split('.').skip(1).filter(|extension| !compressed(extension)).last();
        let is_idx = name.split(['.', '-', '_']).skip(1).any(marks_idx);
        extension.and_then(Self::named).or(is_idx.then_some(Self::Idx))
    }

    /// The format of this name or extension.
    pub fn named(name: &str) -> Option<Self> {
        match &*name.to_lowercase() {
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            "vw" => Some(Self::Vw),
            "ffm" | "libffm" => Some(Self::Ffm),
            "libsvm" | "svm" | "svmlight" => Some(Self::Libsvm),
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "idx" => Some(Self::Idx),
            _ => None,
        }
    }

    /// Whether any row can name a new column, and leave out any other.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Vw | Self::Ffm)
    }

    /// Whether a later row can name a column that the first ones lack.
    pub fn can_grow(self) -> bool {
        self.is_open() || self == Self::Jsonl
    }

    /// The first columns, to which the format itself gives a meaning: the label, and any row's id.
    pub fn own_columns(self) -> &'static [&'static str] {
        match self {
            Self::Vw => &["label", "tag"],
            Self::Ffm => &["label"],
            Self::Libsvm => &["label", "qid"],
            Self::Csv | Self::Jsonl | Self::Parquet | Self::Idx => &[],
        }
    }
}

/// Whether a word of a file's name marks it as IDX, as in `train-images-idx3-ubyte`.
fn marks_idx(word: &str) -> bool {
    matches!(word.as_bytes(), b"ubyte" | [b'i', b'd', b'x', b'1'..=b'8'])
}
