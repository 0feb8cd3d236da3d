//! From results to files and streams.

mod destination;
mod draft;
mod fingerprint;
mod lines;
mod model;
mod replacement;

pub use destination::Destination;
pub(crate) use destination::free_name;
pub use fingerprint::Fingerprint;
pub use lines::Lines;
pub(crate) use model::{model_bytes, save_model, write_model};
pub use replacement::{Replacement, save_bytes};
