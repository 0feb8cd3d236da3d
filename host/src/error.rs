//! Errors, each with a message that says where, why and what to do.

use std::io;
use std::path::Path;

use crate::flag::{LEARNING_RATE, Message};
use crate::text::printable;

/// The result of any fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict one another, or the model.
    #[error("{0}")]
    Usage(Message),
    /// The data cannot be used as it is.
    #[error("{0}")]
    Data(Message),
    /// The data can be read, but learning it would ruin the model.
    #[error("{0}")]
    Harmful(Message),
    /// One row cannot be used, though the others may be.
    #[error("{place}: {cause}")]
    Row {
        /// The file, line and column, as far as they are known.
        place: String,
        /// What is wrong there.
        cause: Message,
    },
    /// A file cannot be read or written.
    #[error("{name}: {source}")]
    Io {
        /// The file.
        name: String,
        /// What the system said.
        source: io::Error,
    },
    /// A model file cannot be used.
    #[error("{name}: {source}")]
    Model {
        /// The file.
        name: String,
        /// What is wrong with it.
        source: pairnet_core::Error,
    },
    /// A model refused a row or a shape.
    #[error(transparent)]
    Core(#[from] pairnet_core::Error),
}

impl Error {
    /// The error for options that cannot be followed.
    pub fn usage(message: impl Into<Message>) -> Self {
        Self::Usage(message.into())
    }

    /// The error for data that cannot be used.
    pub fn data(message: impl Into<Message>) -> Self {
        Self::Data(message.into())
    }

    /// The error for one row, at `place`.
    pub fn row(place: String, cause: impl Into<Message>) -> Self {
        Self::Row { place, cause: cause.into() }
    }

    /// The error for a run whose weights have blown up.
    pub(crate) fn diverged(place: &str, sign: &str) -> Self {
        Self::data(format!("training has diverged at {place}: {sign}; try a lower {LEARNING_RATE}"))
    }

    /// What it says, for a front end that spells options its own way.
    pub fn message(&self) -> Message {
        match self {
            Self::Usage(message) | Self::Data(message) | Self::Harmful(message) => message.clone(),
            Self::Row { place, cause } => format!("{place}: {}", cause.as_part()).into(),
            other => other.to_string().into(),
        }
    }

    /// Names the file that an I/O error is about, for use with `map_err`.
    pub fn io(file: &(impl AsRef<Path> + ?Sized)) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { name: printable(&file.as_ref().to_string_lossy()), source }
    }

    /// Whether the caller's options are at fault, and not the data or the machine.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_) | Self::Core(pairnet_core::Error::Design(_)))
    }
}
