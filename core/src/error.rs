//! Everything that can go wrong in this crate.

/// A fault in a model file, a buffer, a shape or a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes do not start with the magic number.
    #[error("not a pairnet model")]
    NotAModel,
    /// The file has a format version that this release does not know.
    #[error("the model has format version {0}, which needs a newer pairnet")]
    Version(u32),
    /// The file has a section or a flag that this release does not know.
    #[error("the model has a part that needs a newer pairnet")]
    Unknown,
    /// The file ends before the length that its header declares.
    #[error("the model is cut short; copy or download it again")]
    CutShort,
    /// The file goes on past the length that its header declares.
    #[error("the model has stray bytes at its end; copy or download it again")]
    TrailingBytes,
    /// A block does not match its checksum.
    #[error("the model is damaged in the block at byte {0}; copy or download it again")]
    Damaged(usize),
    /// The checksums hold, but the named part contradicts the rest.
    #[error("the model is malformed: bad {0}")]
    Malformed(&'static str),
    /// The bytes do not start at a multiple of 64.
    #[error("the model's bytes must be aligned to 64 bytes")]
    Misaligned,
    /// A sparse model was given where a dense one is needed, or the reverse.
    #[error("this needs a {0} model")]
    WrongFamily(&'static str),
    /// A model of many classes was given where one output for each row is needed.
    #[error("this needs a model with one output for each row, not one of many classes")]
    ManyClasses,
    /// The model is an export.
    #[error("the model is an export and lacks the training state; use the model it was made from")]
    NoTrainingState,
    /// A buffer has no more room.
    #[error("out of memory for {0}")]
    Full(&'static str),
    /// The requested network cannot be built, for the given reason.
    #[error("{0}")]
    Design(&'static str),
    /// The slices of a batch disagree with one another or with the model.
    #[error("the row does not have one value for each of the model's fields")]
    BadBatch,
    /// A label has no meaning for the model's [`Objective`](crate::Objective).
    #[error("a label does not fit the model's objective")]
    BadLabel,
    /// The row at this position of the batch gave no finite prediction, and was not learned.
    #[error("the row gave no finite prediction")]
    NotFinite(usize),
    /// The model or the cell needs a Cargo feature that this build has left out.
    #[error("this needs a feature of pairnet-core that the build has left out")]
    LeftOut,
    /// A cell cannot be read by its field's rule, for the given reason.
    #[error("{0}")]
    Cell(&'static str),
}
