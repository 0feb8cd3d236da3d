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

    /// Puts the rows in the order that all that follows needs.
    pub fn sort(&mut self) {
        self.0.par_sort_unstable_by_key(sort_key);
    }

    /// The rows of each log-odds, from the highest down.
    pub fn ties(&self) -> impl Iterator<Item = (f32, Tie)> {
        self.0.chunk_by(|a, b| a.0 == b.0).rev().map(|tied| {
            let mut tie = Tie { rows: tied.len() as u64, ..Tie::default() };
            for &(_, weight) in tied {
                tie.positive_rows += u64::from(weight.is_sign_positive());
                tie.positives += f64::from(weight.max(0.0));
                tie.negatives -= f64::from(weight.min(0.0));
            }
            (tied[0].0, tie)
        })
    }

    /// All rows together.
    pub fn total(&self) -> Tie {
        let mut total = Tie::default();
        for (_, tie) in self.ties() {
            total.add(tie);
        }
        total
    }

    /// The weighted share of the pairs of a positive and a negative that are in order, with ties
    /// counting half.
    pub fn auc(&self) -> Option<f64> {
        let mut above = Tie::default();
        let mut ordered_pairs = 0.0;
        for (_, tie) in self.ties() {
            ordered_pairs += tie.negatives * (above.positives + tie.positives / 2.0);
            above.add(tie);
        }
        let pairs = above.positives * above.negatives;
        (pairs > 0.0).then(|| ordered_pairs / pairs)
    }

    /// The mean, over the positives, of the precision at the threshold that first takes each in.
    pub fn average_precision(&self) -> Option<f64> {
        let mut flagged = Tie::default();
        let mut sum = 0.0;
        for (_, tie) in self.ties() {
            flagged.add(tie);
            if tie.positives > 0.0 {
                sum += tie.positives * flagged.positives / flagged.weight();
            }
        }
        (flagged.positives > 0.0).then(|| sum / flagged.positives)
    }

    /// The NDCG over the first `ranks`, if there is a positive.
    pub fn ndcg(&self, ranks: u64) -> Option<f64> {
        let discounts = |start: u64, len: u64| -> f64 {
            (start..ranks.min(start + len)).map(|rank| 1.0 / (rank as f64 + 2.0).log2()).sum()
        };
        let mut above = Tie::default();
        let mut gain = 0.0;
        for (_, tie) in self.ties() {
            if tie.positive_rows > 0 {
                gain +=
                    tie.positive_rows as f64 / tie.rows as f64 * discounts(above.rows, tie.rows);
            }
            above.add(tie);
        }
        (above.positive_rows > 0).then(|| gain / discounts(0, above.positive_rows))
    }
}

/// Some rows that count as one step of a ranking, and the weight of each class among them.
#[derive(Clone, Copy, Default)]
pub(super) struct Tie {
    pub rows: u64,
    pub positive_rows: u64,
    pub positives: f64,
    pub negatives: f64,
}

impl Tie {
    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.positive_rows += other.positive_rows;
        self.positives += other.positives;
        self.negatives += other.negatives;
    }

    pub fn weight(&self) -> f64 {
        self.positives + self.negatives
    }
}

/// An order on the bits that agrees with the floats' own. It breaks ties by weight, so that sums do
/// not depend on how the sort was shared out.
fn sort_key(&(log_odds, weight): &(f32, f32)) -> u64 {
    let bits = log_odds.to_bits();
    let ordered = bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
    u64::from(ordered) << 32 | u64::from(weight.to_bits())
}
