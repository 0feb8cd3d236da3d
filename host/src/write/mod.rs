//! From results to files and streams.

#[cfg(feature = "parquet")]
mod columnar;
mod destination;
mod draft;
mod fingerprint;
mod format;
mod lines;
mod model;
mod replacement;
mod results;

pub use destination::Destination;
pub(crate) use destination::free_name;
pub use fingerprint::Fingerprint;
pub use format::{Compression, Layout, OutputFormat};
pub(crate) use model::{model_bytes, save_model, write_model};
pub use replacement::{Replacement, save_bytes};
pub(crate) use results::{Part, ResultRow, ResultWriter, Results};
