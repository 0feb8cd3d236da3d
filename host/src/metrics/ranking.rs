//! How well predictions of two classes put the positives first.

use rayon::prelude::*;

use crate::Result;
use crate::heap::reserve;

/// Each row's log-odds, and its weight, which is negated for a negative.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranking(Vec<(f32, f32)>);

impl Ranking {
    #[inline]
    pub fn push(&mut self, log_odds: f32, positive: bool, weight: f32) {
        // Adding zero turns −0 into 0, with which it ties.
        self.0.push((log_odds + 0.0, if positive { weight } else { -weight }));
    }

    pub fn append(&mut self, mut other: Self) -> Result<()> {
        reserve(&mut self.0, other.0.len(), "the predictions that the AUC needs")?;
        self.0.append(&mut other.0);
        Ok(())
    }

    /// The positive rows, if there are any rows.
    pub fn positives(&self) -> Option<u64> {
        let positives = self.0.iter().filter(|(_, weight)| weight.is_sign_positive());
        (!self.0.is_empty()).then(|| positives.count() as u64)
    }

    /// The weighted share of the pairs of a positive and a negative that are in order, with ties
    /// counting half.
    pub fn auc(mut self) -> Option<f64> {
        self.0.par_sort_unstable_by_key(sort_key);
        let mut positives = 0.0;
        let mut negatives = 0.0;
        let mut ordered_pairs = 0.0;
        for tied in self.0.chunk_by(|a, b| a.0 == b.0) {
            let tied_positives: f64 = tied.iter().map(|row| f64::from(row.1.max(0.0))).sum();
            let tied_negatives: f64 = tied.iter().map(|row| -f64::from(row.1.min(0.0))).sum();
            ordered_pairs += tied_positives * (negatives + tied_negatives / 2.0);
            positives += tied_positives;
            negatives += tied_negatives;
        }
        (positives * negatives > 0.0).then(|| ordered_pairs / (positives * negatives))
    }
}

/// An order on the bits that agrees with the floats' own. It breaks ties by weight, so that sums do
/// not depend on how the sort was shared out.
fn sort_key(&(log_odds, weight): &(f32, f32)) -> u64 {
    let bits = log_odds.to_bits();
    let ordered = bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
    u64::from(ordered) << 32 | u64::from(weight.to_bits())
}
