//! Why a request gets no result: a status, and a message that names the cause.

use std::fmt::Display;

use hyper::StatusCode;
use pairnet::Error;

pub type Answer<T> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn too_large(message: impl Display) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    /// For the library's refusal of the row at this position.
    pub fn of_row(row: usize, error: Error) -> Self {
        let joint = if matches!(error, Error::Row { .. }) { "," } else { ":" };
        Self::bad(format_args!("row {}{joint} {error}", row + 1))
    }
}

/// For a failure over a whole batch, which is the server's own unless it names a row.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Core(pairnet::core::Error::NotFinite(row)) => Self::of_row(row, error),
            Error::Harmful(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}
