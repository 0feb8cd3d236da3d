//! Smoothing: the weight rows of a number's neighbouring bins share what they have learned.
//!
//! Each weight, followed from bin to bin, is a curve. Smoothing replaces it by the curve `w` that
//! makes this least:
//!
//! ```text
//! Σ evidence[i] · (w[i] − old[i])²  +  stiffness · Σ (w[i−1] − 2·w[i] + w[i+1])²
//! ```
//!
//! A bin's evidence grows with its AdaGrad sum. So with few rows the curve is nearly straight, and
//! with many each bin keeps its own weights. The equations have five diagonals, and one sweep up the
//! bins and one down solve them (an LDLᵀ factorization).

use super::network::Network;
use super::recipe::{evidence, stiffness};
use crate::Error;
use crate::memory::Memory;
use crate::optimizer::Method;
use crate::simd::{LINE, floats_mut};

/// One of the weight rows that are smoothed together, with room for the work on it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neighbour {
    address: u32,
    /// Where its weights are, and its AdaGrad sum, which is set aside meanwhile.
    start: usize,
    sum: f32,
    /// Its entry of D, and its entries of L for the rows one and two before it.
    pivot: f32,
    lower: [f32; 2],
}

impl Neighbour {
    /// The weight row at an address that the index has given.
    pub fn new(address: u32) -> Self {
        Self { address, ..Self::default() }
    }
}

impl<M: Memory> Network<M> {
    /// Smooths weight rows of a `field` that it has learned, given in the order of their numbers.
    /// FTRL sets its weights from sums, and so is left as it is.
    pub fn smooth(&mut self, field: usize, rows: &mut [Neighbour]) -> Result<(), Error> {
        let settings = self.fixed.settings;
        if rows.len() < 3 || settings.method == Method::Ftrl {
            return Ok(());
        }
        let connections = self.fixed.connections();
        let layout = *connections.layouts.get(field).ok_or(Error::BadBatch)?;
        let len = usize::from(layout.len);
        let state = usize::from(layout.state);
        let weight_count = self.weights.len() * LINE;
        let weights = floats_mut(&mut self.weights);
        for row in &mut *rows {
            connections.check_address(row.address, weight_count)?;
            row.start = connections.start(row.address);
            row.sum = weights[row.start + state];
        }
        factorize(rows, stiffness(settings.rate_for(connections.geometry.kind()), rows.len()));

        let sweeps = self.backend.vectorize(
            #[inline(always)]
            || sweep(weights, rows, len),
        );
        for row in rows {
            weights[row.start + state] = row.sum;
        }
        sweeps
    }
}

/// Fills in each row's part of the factorization.
fn factorize(rows: &mut [Neighbour], stiffness: f32) {
    let count = rows.len();
    // The stiffness of the bend whose middle is `offset` from a row. The two ends have no bend.
    let bend = |row: usize, offset: isize| match row.checked_add_signed(offset) {
        Some(middle) if (1..count - 1).contains(&middle) => stiffness,
        _ => 0.0,
    };
    let mut last = Neighbour { pivot: 1.0, ..Neighbour::default() };
    let mut before_last = last;
    for (at, row) in rows.iter_mut().enumerate() {
        let diagonal = evidence(row.sum) + bend(at, -1) + 4.0 * bend(at, 0) + bend(at, 1);
        let beside = -2.0 * (bend(at, -1) + bend(at, 0));
        let far = bend(at, -1) / before_last.pivot;
        let near = (beside - bend(at, -1) * last.lower[0]) / last.pivot;
        row.pivot = diagonal - near * near * last.pivot - far * far * before_last.pivot;
        row.lower = [near, far];
        before_last = last;
        last = *row;
    }
}

/// Solves the factorized equations in place, for all `len` weights of the rows at once.
#[inline(always)]
fn sweep(weights: &mut [f32], rows: &[Neighbour], len: usize) -> Result<(), Error> {
    for (at, row) in rows.iter().enumerate() {
        scale(&mut weights[row.start..][..len], evidence(row.sum));
        for (earlier, factor) in rows[..at].iter().rev().zip(row.lower) {
            subtract(weights, [row.start, earlier.start], len, factor)?;
        }
    }
    for (at, row) in rows.iter().enumerate().rev() {
        scale(&mut weights[row.start..][..len], 1.0 / row.pivot);
        for (distance, later) in rows[at + 1..].iter().take(2).enumerate() {
            subtract(weights, [row.start, later.start], len, later.lower[distance])?;
        }
    }
    Ok(())
}

#[inline(always)]
fn scale(row: &mut [f32], factor: f32) {
    for weight in row {
        *weight *= factor;
    }
}

/// Takes `factor` times the second of two rows off the first.
#[inline(always)]
fn subtract(weights: &mut [f32], starts: [usize; 2], len: usize, factor: f32) -> Result<(), Error> {
    let ranges = starts.map(|start| start..start + len);
    let [row, other] = weights.get_disjoint_mut(ranges).map_err(|_| Error::BadBatch)?;
    for (weight, other) in row.iter_mut().zip(&*other) {
        *weight -= factor * other;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One weight for each row, smoothed.
    fn smoothed<const N: usize>(mut weights: [f32; N], sums: [f32; N]) -> [f32; N] {
        let mut rows: [_; N] =
            core::array::from_fn(|at| Neighbour { start: at, sum: sums[at], ..Neighbour::new(0) });
        factorize(&mut rows, 50.0);
        sweep(&mut weights, &rows, 1).unwrap();
        weights
    }

    #[test]
    fn a_straight_line_stays() {
        let line = [-1.0, 0.0, 1.0, 2.0, 3.0];
        for (new, old) in smoothed(line, [1.0, 9.0, 0.0, 4.0, 2.0]).iter().zip(line) {
            assert!((new - old).abs() < 1e-3, "{new} for {old}");
        }
    }

    #[test]
    fn a_peak_stays_only_with_much_evidence() {
        let peak = [0.0, 0.0, 1.0, 0.0, 0.0];
        assert!((smoothed(peak, [0.1; 5])[2] - 0.2).abs() < 0.01);
        assert!(smoothed(peak, [1e7; 5])[2] > 0.99);
    }
}
