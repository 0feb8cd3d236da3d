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
//! [`Schema`] turns cells into [`Rows`]; a [`Learner`] learns from those, and a [`Predictor`] scores
//! them. A [`Model`] is a saved file, mapped. Parallel work runs on the current `rayon` pool, and no
//! result depends on its size.

// The modules stand in the order of that flow, and each imports only from those before it.

pub mod text;

pub mod flag;

mod error;

mod heap;

mod backend;

pub mod table;

pub mod read;

pub mod write;

pub mod target;

pub mod options;

pub mod schema;

pub mod metrics;

mod health;

mod sparse;

mod dense;

pub mod model;

pub mod inspect;

pub mod explain;

pub mod report;

pub mod train;

pub mod live;

pub use backend::backend;
pub use error::{Error, Result};
pub use flag::Message;
pub use heap::{Heap, check_room};
pub use model::{Drift, Learner, Model, Predictor, Scratch, export, info, merge, score};
pub use options::{Kind, LearningOptions, NetworkOptions, Training};
pub use pairnet_core as core;
pub use pairnet_core::cell::Cell;
pub use pairnet_core::objective::Objective;
pub use read::Data;
pub use schema::{Rows, Schema};
pub use sparse::novelty::Unseen;
pub use table::{Matrix, Skipped};

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
