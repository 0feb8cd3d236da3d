//! What each chosen cross is worth: the loss that dropping it would add.
//!
//! That is half the curvature times the square of its part of the logit, less whatever the mixer
//! could make up for with the other crosses, the network's logit and a constant. So of two crosses
//! that say the same, one is worth nothing.

use super::mixer::Split;
use super::recipe::MAX_CROSSES;

/// The crosses' parts, then the logit and a constant.
const TERMS: usize = MAX_CROSSES + 2;

/// Keeps the matrix invertible, and is far below any worth that matters.
const RIDGE: f64 = 1e-7;

/// The sums of the products of each two terms, weighted by curvature.
pub(super) struct Products {
    sums: [[f64; TERMS]; TERMS],
    rows: usize,
}

/// Crosses by their positions, the one to drop first at the front, each with the nats a row that
/// dropping it costs once those before it are gone.
pub(super) type Ranking = [(usize, f32); MAX_CROSSES];

impl Products {
    pub fn new() -> Self {
        Self { sums: [[0.0; TERMS]; TERMS], rows: 0 }
    }

    #[inline(always)]
    pub fn add(&mut self, split: &Split, logit: f32, curvature: f32) {
        let mut terms = [1.0; TERMS];
        for (term, &part) in terms.iter_mut().zip(split.crosses.iter().chain([&logit])) {
            *term = f64::from(part);
        }
        for (sums, first) in self.sums.iter_mut().zip(terms) {
            for (sum, second) in sums.iter_mut().zip(terms) {
                *sum += f64::from(curvature) * first * second;
            }
        }
        self.rows += 1;
    }

    /// Ranks the first `crosses`.
    pub fn rank(mut self, crosses: usize) -> Ranking {
        let rows = self.rows as f64;
        for term in 0..TERMS {
            self.sums[term][term] += RIDGE * rows;
        }
        // After an exchange at every term the matrix is its own inverse, whose diagonal holds one
        // over each term's unexplained variation. Another exchange takes that term out again.
        for term in 0..TERMS {
            self.exchange(term);
        }
        let mut ranking: Ranking = core::array::from_fn(|position| (position, 0.0));
        for rank in 0..crosses {
            for (position, worth) in &mut ranking[rank..crosses] {
                *worth = (0.5 / (self.sums[*position][*position] * rows)) as f32;
            }
            ranking[rank..crosses].sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
            self.exchange(ranking[rank].0);
        }
        ranking
    }

    /// One step of Gauss-Jordan inversion in place.
    fn exchange(&mut self, term: usize) {
        let pivot = core::mem::replace(&mut self.sums[term][term], 1.0);
        let scaled = self.sums[term].map(|sum| sum / pivot);
        for row in &mut self.sums {
            let factor = core::mem::take(&mut row[term]);
            for (sum, scaled) in row.iter_mut().zip(scaled) {
                *sum -= factor * scaled;
            }
        }
        self.sums[term] = scaled;
    }
}
