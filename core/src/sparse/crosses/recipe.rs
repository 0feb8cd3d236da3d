//! Every constant of the automatic crosses. They were chosen on validation splits.

/// The most crosses that a model can have.
pub const MAX_CROSSES: usize = 16;

// Tallies.

/// The most tallies that one cross keeps, 16 bytes each.
pub const MAX_TALLIES: u32 = 1 << 18;
/// The share of its places that a table fills before it doubles.
pub(super) const LOAD: f32 = 0.6;
/// The same for a table of fewer buckets than the next, in which each tally counts for more.
pub(super) const SMALL_LOAD: f32 = 0.25;
pub(super) const SMALL_BUCKETS: u32 = 1024;
/// When one table doubles, so do all that are this near to it, since moving them costs as much.
pub(super) const NEARLY: f32 = 0.85;
/// Added to a tally's curvature, this shrinks the correction of a rare combination.
pub(super) const PRIOR_CURVATURE: f32 = 1.0;
/// Added to a tally's counts of positives and negatives.
pub(super) const PRIOR_COUNT: f32 = 0.4;

// The mixer.

/// The mixer's gradients are applied once in this many rows.
pub(super) const ROWS_PER_UPDATE: usize = 32;
/// Brings the network's logit to the size of the other inputs.
pub(super) const LOGIT_SCALE: f32 = 0.3;
/// AdaGrad's rate for the linear weights of a cross's inputs.
pub(super) const LINEAR_RATE: f32 = 0.1;
/// The same for the bias and the logit, which have little to correct.
pub(super) const BASE_RATE: f32 = 0.007;
/// The same for the weights of the hidden units.
pub(super) const UNIT_RATE: f32 = 0.08;
/// The same for their output weights.
pub(super) const OUTPUT_RATE: f32 = 0.06;
/// AdaGrad's sum of squared gradients before the first one.
pub(super) const FIRST_SUM: f32 = 1.0;
/// The bound of a hidden unit's first weights.
pub(super) const UNIT_SPREAD: f32 = 0.2;
/// The bound of the first output weights.
pub(super) const OUTPUT_SPREAD: f32 = 0.2;
/// The share of the mixer's sums of squared gradients that outlives a change of crosses.
pub(super) const KEPT_SUMS: f32 = 0.5;

// Choosing.

/// The choice is revised when the stretch has this many rows, and whenever it has doubled.
pub(super) const FIRST_REVISION: usize = 4096;
/// The stretch starts anew after this many rows.
pub(super) const LONGEST_STRETCH: usize = 131072;
/// With many fields it is shorter, to stay within these bytes.
pub(super) const STRETCH_BYTES: usize = 32 << 20;
/// Between two stretches it rests, for up to this many times their length.
pub(super) const LONGEST_REST: usize = 7;
/// After a change of crosses, the mixer learns again from at most this many of the last rows.
pub(super) const REPLAYED_ROWS: usize = 4096;
/// For each row learned, the chooser may try a candidate on this many rows.
pub(super) const WORK_PER_ROW: usize = 150;
/// A sample has one in this many of the stretch's rows, but no fewer than the next.
pub(super) const SAMPLE_SHARE: usize = 8;
pub(super) const LEAST_SAMPLE: usize = 4096;
/// A trial's table has this many cells for each row, but no more than the next.
pub(super) const CELLS_PER_ROW: usize = 2;
pub(super) const MOST_CELLS: usize = 131072;
/// What chance gives the best candidates on a sample, in nats.
pub(super) const SAMPLE_LUCK: f32 = 0.8;
/// A field with fewer values than this is no anchor: its pairs recur in any sample.
pub(super) const ANCHOR_VALUES: usize = 48;
/// Triples are tried blindly if they have at most this many combinations for each row of a sample.
pub(super) const COMBINATIONS_PER_ROW: usize = 8;
/// Each field of a candidate discounts its score by this factor, so that a tie goes to fewer fields.
pub(super) const FIELD_DISCOUNT: f32 = 0.95;
/// The shares of a revision's work for pairs, for triples and for variants of the chosen crosses.
pub(super) const PAIRS_SHARE: f32 = 0.2;
pub(super) const TRIPLES_SHARE: f32 = 0.05;
pub(super) const VARIANTS_SHARE: f32 = 0.2;
/// A new model tries up to this many triples at once, whatever its budget, when it has the next
/// many rows. Three fields that matter only together give no other sign.
pub(super) const FIRST_TRIPLES: usize = 560;
pub(super) const FIRST_TRIPLES_ROWS: usize = 16384;
/// The nats that a model's first cross must save on the stretch. Chance gives that once in e^this
/// tries.
pub(super) const LEAST_FIRST_SCORE: f32 = 11.0;
/// The same for a further one. Where one cross helps, others are likely to.
pub(super) const LEAST_SCORE: f32 = 5.0;
/// A candidate that saves this many nats may have an extension that saves enough.
pub(super) const PROMISING_SCORE: f32 = 2.0;
/// The nats a row that a cross must be worth to stay.
pub(super) const LEAST_WORTH: f32 = 0.00005;
/// A candidate replaces a cross if it saves this many times that one's worth.
pub(super) const REPLACING_MARGIN: f32 = 1.0;
