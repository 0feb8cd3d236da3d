//! The sections of a sparse model's file, besides its schema. `docs/format.md` specifies them.

use bytemuck::{Pod, Zeroable};

use super::Geometry;
use crate::file::Tag;

/// One [`Head`]. A file that has this section holds a sparse model.
pub const HEAD: Tag = *b"SPAR";
/// A [`RowLayout`](super::RowLayout) for each field.
pub const LAYOUTS: Tag = *b"ROWS";
/// The connection table's [`Unit`](super::Unit)s.
pub const UNITS: Tag = *b"UNIT";
/// The output weights, then any biases of the hidden units.
pub const PARAMETERS: Tag = *b"OUTS";
/// One [`Calibration`](super::Calibration), unless the model has none.
pub const CALIBRATION: Tag = *b"CALI";
/// A [`Region`](super::index::Region) for each field.
pub const REGIONS: Tag = *b"REGN";
/// The value index's [`Bucket`](super::index::Bucket)s. Not verified at open.
pub const BUCKETS: Tag = *b"INDX";
/// The weight block in floats. Not verified at open.
pub const FLOAT_WEIGHTS: Tag = *b"WF32";
/// The weight block in bytes, in place of the floats. Not verified at open.
pub const BYTE_WEIGHTS: Tag = *b"WI08";
/// The settings and counters of learning. An export has neither this nor the next two.
pub const TRAINING: Tag = *b"TRAN";
/// The sums of squared gradients of the parameters.
pub const SUMS: Tag = *b"SUMS";
/// The gradients of the parameters that have not been applied yet.
pub const PENDING: Tag = *b"PEND";

/// A [`Cross`](super::crosses::Cross) for each automatic cross, unless there is none.
pub const CROSSES: Tag = *b"CROS";
/// The weights of their mixer.
pub const MIXER: Tag = *b"MIXW";
/// The [`Bucket`](super::crosses::Bucket)s of their tallies. Not verified at open.
pub const TALLIES: Tag = *b"TALY";
/// Their [`ByteBucket`](super::crosses::ByteBucket)s, in place of those. Not verified at open.
pub const BYTE_TALLIES: Tag = *b"TI08";
/// The settings and counters of choosing crosses. An export has neither this nor the next two.
pub const STAGE: Tag = *b"STAG";
/// The sums of squared gradients of the mixer.
pub const MIXER_SUMS: Tag = *b"MIXS";
/// Its gradients that have not been applied yet.
pub const MIXER_PENDING: Tag = *b"MIXP";

/// Every section above. A file with any other that a reader needs is refused.
pub(super) const ALL: &[Tag] = &[
    HEAD,
    crate::objective::SECTION,
    crate::classes::NAMES,
    crate::classes::FORKS,
    LAYOUTS,
    UNITS,
    PARAMETERS,
    CALIBRATION,
    REGIONS,
    BUCKETS,
    FLOAT_WEIGHTS,
    BYTE_WEIGHTS,
    TRAINING,
    SUMS,
    PENDING,
    CROSSES,
    MIXER,
    TALLIES,
    BYTE_TALLIES,
    STAGE,
    MIXER_SUMS,
    MIXER_PENDING,
];

/// The geometry, and the output neuron's own numbers.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// The rows learned from.
    pub rows: u64,
    /// The sizes of the network.
    pub geometry: Geometry,
    /// The output neuron's bias.
    pub bias: f32,
    /// Added to every predicted logit, but not while learning: it makes up for dropped negatives.
    pub offset: f32,
    /// None is defined, and a reader refuses any that is set.
    pub flags: u32,
}

/// What resuming needs besides the sums and pending gradients.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Training {
    pub seed: u64,
    pub method: u32,
    pub rate: f32,
    pub keep: f32,
    pub l1: f32,
    pub l2: f32,
    pub negative_rate: f32,
    pub max_values: u32,
    /// The address of the next new row.
    pub end: u32,
    pub counters: Counters,
    pub reserved: u32,
}

/// The running numbers of learning.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Counters {
    /// The bias's sum of squared gradients.
    pub bias_sum: f32,
    /// The recent mean of the example weights, by which each is divided.
    pub typical_weight: f32,
    /// The recent share of [high](crate::Objective::is_high) labels, which tells whether a run of one label is a surprise.
    pub positive_share: f32,
}
