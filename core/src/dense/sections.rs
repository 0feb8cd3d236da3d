//! The sections of a dense model's file, besides its schema. `docs/format.md` specifies them.

use bytemuck::{Pod, Zeroable};

use crate::file::Tag;

/// One [`Head`]. A file that has this section holds a dense model.
pub const HEAD: Tag = *b"DENS";
/// The number of inputs, of units in each hidden layer, and of classes.
pub const SIZES: Tag = *b"SIZE";
/// A [`Scaling`](super::Scaling) for each input.
pub const SCALINGS: Tag = *b"SCAL";
/// The name of each class, ended by a zero byte.
pub const CLASSES: Tag = crate::classes::NAMES;
/// The weights in floats.
pub const FLOAT_WEIGHTS: Tag = *b"DF32";
/// The weights in bytes, in place of the floats.
pub const BYTE_WEIGHTS: Tag = *b"DI08";
/// For each unit, the weight that a byte of 1 stands for.
pub const QUANTA: Tag = *b"QUAN";
/// The settings and counters of learning. An export has neither this nor the next.
pub const TRAINING: Tag = *b"DTRN";
/// What the optimizer remembers about each weight.
pub const MOMENTS: Tag = *b"MOMS";

/// Every section above. A file with any other that a reader needs is refused.
pub(super) const ALL: &[Tag] = &[
    HEAD,
    crate::objective::SECTION,
    SIZES,
    SCALINGS,
    CLASSES,
    FLOAT_WEIGHTS,
    BYTE_WEIGHTS,
    QUANTA,
    TRAINING,
    MOMENTS,
];

/// What tells one dense model from another.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// The rows learned from, counted once in each epoch.
    pub rows: u64,
    /// The position of the hidden units' function in [`Activation::ALL`](super::Activation::ALL).
    pub activation: u32,
    /// A checksum of the weights, which ties the file's blocks to this model.
    pub fingerprint: u32,
}

/// What resuming needs besides the moments.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Training {
    pub seed: u64,
    pub steps: u64,
    pub method: u32,
    /// Zero for the method's own schedule.
    pub rate: f32,
    pub batch_size: u32,
    pub reserved: u32,
}
