//! Learns from categorical data row by row, with a hidden unit for every pair of fields.
//!
//! ```
//! use pairnet::{Data, Model, Scratch, Training};
//!
//! # fn main() -> pairnet::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("flights.pnet");
//! # let flights = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/flights.csv.gz");
//! let mut training = Training::default();
//! training.schema.only = vec!["date".into(), "hour".into(), "origin".into()];
//! let (learner, report) = training.run(&Data::file(flights))?;
//! assert!(report.progressive_log_loss < report.constant_log_loss);
//! learner.save(&path)?;
//!
//! let model = Model::open(&path)?;
//! let predictor = model.predictor()?;
//! let late = predictor.predict_row(&["1223", "19", "EWR"], &mut Scratch::default())?;
//! let every_row = predictor.predict(&Data::file(flights))?;
//! assert!(0.0 < late && late < 1.0 && every_row.len() as u64 == report.rows);
//! # Ok(())
//! # }
//! ```
//!
//! Data flows one way: [`Data`] is read in pieces, each a [`Table`](table::Table) of cells; a
//! [`Schema`] turns cells into [`Rows`] of hashed values; a [`Learner`] learns from those, and a
//! [`Predictor`] scores them. A [`Model`] is a saved file, mapped. Parallel work runs on the current
//! `rayon` pool, and no result depends on its size.

mod backend;
mod context;
pub mod dense;
mod encode;
mod error;
pub mod explain;
pub mod export;
pub mod flag;
mod heap;
pub mod info;
pub mod inspect;
mod label;
mod learner;
mod merge;
pub mod metrics;
mod model;
mod network;
mod novelty;
mod predictor;
mod ranking;
pub mod read;
mod rows;
pub mod schema;
pub mod score;
pub mod table;
pub mod text;
pub mod train;
pub mod write;

pub use backend::backend;
pub use error::{Error, Result};
pub use flag::Message;
pub use heap::Heap;
pub use learner::Learner;
pub use merge::merge;
pub use model::Model;
pub use network::{LearningOptions, NetworkOptions, complete_order};
pub use novelty::Unseen;
pub use pairnet_core as core;
pub use pairnet_core::cell::Cell;
pub use pairnet_core::optimizer::Method;
pub use pairnet_core::sparse::Kind;
pub use predictor::{Predictor, Scratch};
pub use read::Data;
pub use rows::Rows;
pub use schema::Schema;
pub use table::{Skipped, example_weight};
pub use train::Training;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
