//! The part of pairnet that runs anywhere: no standard library and no allocator.
//!
//! Data flows one way. A [`cell::Cell`] becomes a hashed value through the [`schema`]; a
//! [`sparse::Batch`] of values becomes addresses of weight rows through the value index; a kernel
//! turns those rows into a logit, and steps them against the gradient. The model [`file`](mod@file)
//! is a checked view over bytes that the caller owns, whether mapped from disk or lying in flash.
//!
//! Programs with an operating system will want the `pairnet` crate, which adds readers, schema
//! inference, metrics and files.
#![no_std]

#[cfg(any(feature = "std", test))]
extern crate std;

pub mod cell;
pub mod classes;
pub mod dense;
pub mod device;
mod error;
pub mod file;
mod math;
pub mod memory;
pub mod objective;
pub mod optimizer;
mod random;
pub mod schema;
pub mod simd;
pub mod sparse;

pub use error::Error;
pub use objective::Objective;
