//! Trying a candidate: how much of what is still unexplained its tallies would have explained.
//!
//! A trial runs a rough table over some rows: it has no keys, and counts stand in for curvatures.
//! Each row reads two inputs `x` before it is added, and those are fitted to the unexplained
//! residuals `e`, whose curvatures are `h`. One Newton step then saves
//!
//! ```text
//! score = Σ over both inputs of (Σ e·x)² / (2 Σ h·x²)   nats, with x centred
//! ```

use bytemuck::{Pod, Zeroable};

use super::recipe;
use super::stretch::PAGE;
use super::tally::Values;
use crate::simd::{Job, Simd};
use crate::sparse::Group;

pub(super) type Page = [f32; PAGE];

/// A cell of a trial's table: the sum of its rows' residuals, and their number.
pub(super) type Cell = [f32; 2];

/// What trials need to know about one page of rows, besides their values.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Residuals {
    /// The network's, which is what a table adds up.
    pub network: Page,
    /// What neither the mixer nor the candidates that have been taken explain.
    pub unexplained: Page,
    pub curvatures: Page,
}

/// The straight line through one input that best explains the residuals.
#[derive(Clone, Copy, Default)]
pub(super) struct Fit {
    mean: f32,
    slope: f32,
    pub score: f32,
}

/// One candidate on some pages of rows.
pub(super) struct Trial<'a> {
    pub group: Group,
    /// `[page][column][row]`
    pub values: &'a [u32],
    pub residuals: &'a [Residuals],
    /// The pages before this one only fill the table.
    pub first_scored: usize,
    pub mean_curvature: f32,
    /// As many as a power of two.
    pub cells: &'a mut [Cell],
    /// Gets the two inputs of each scored page.
    pub inputs: &'a mut [[Page; 2]],
}

impl Job for Trial<'_> {
    type Output = [Fit; 2];

    fn run<S: Simd>(mut self, simd: S) -> [Fit; 2] {
        simd.vectorize(
            #[inline(always)]
            || self.fit(simd),
        )
    }
}

impl Trial<'_> {
    #[inline(always)]
    fn fit<S: Simd>(&mut self, simd: S) -> [Fit; 2] {
        let cells = &mut *self.cells;
        cells.fill([0.0; 2]);
        let shift = u32::BITS - cells.len().ilog2();
        let mut keys = [0; PAGE];
        let mut seen = [[0.0; 2]; PAGE];
        let zero = simd.splat(0.0);
        let mut curvature = zero;
        let mut residual = zero;
        // For each input: Σ h·x, Σ h·x² and Σ e·x.
        let mut moments = [[zero; 3]; 2];
        let pages = self.values.chunks_exact(self.values.len() / self.residuals.len());
        for (number, (values, page)) in pages.zip(self.residuals).enumerate() {
            Values::by_field(values, PAGE).keys(self.group, &mut keys);
            for ((&key, seen), &residual) in keys.iter().zip(&mut seen).zip(&page.network) {
                let cell = &mut cells[(key >> shift) as usize];
                *seen = *cell;
                *cell = [seen[0] + residual, seen[1] + 1.0];
            }
            if number < self.first_scored {
                continue;
            }
            let inputs = &mut self.inputs[number];
            for (row, &[residual, count]) in seen.iter().enumerate() {
                inputs[0][row] = residual / (count * self.mean_curvature + recipe::PRIOR_CURVATURE);
                inputs[1][row] = 1.0 / (count + 1.0);
            }
            for row in (0..PAGE / S::LANES).map(|register| register * S::LANES) {
                let h = simd.load(&page.curvatures[row..]);
                let e = simd.load(&page.unexplained[row..]);
                curvature = curvature + h;
                residual = residual + e;
                for ([sum, squares, products], inputs) in moments.iter_mut().zip(&*inputs) {
                    let x = simd.load(&inputs[row..]);
                    *sum = *sum + h * x;
                    *squares = simd.mul_add(h * x, x, *squares);
                    *products = simd.mul_add(e, x, *products);
                }
            }
        }
        let mut fits = [Fit::default(); 2];
        for (fit, [sum, squares, products]) in fits.iter_mut().zip(moments) {
            /// An input that hardly varies explains nothing, whatever rounding makes of its sums.
            const LEAST_VARIANCE: f32 = 1e-4;
            let curvature = simd.sum(curvature).max(f32::MIN_POSITIVE);
            let mean = simd.sum(sum) / curvature;
            let variation = (simd.sum(squares) - mean * simd.sum(sum)).max(0.0);
            let product = simd.sum(products) - mean * simd.sum(residual);
            let slope = product / (variation + LEAST_VARIANCE * curvature + 1.0);
            *fit = Fit { mean, slope, score: 0.5 * slope * product };
        }
        // Residuals that go against those of like rows are the network overshooting.
        if fits[0].slope < 0.0 {
            fits[0] = Fit::default();
        }
        fits
    }
}

impl Fit {
    /// Takes what it explains out of a page's residuals.
    #[inline(always)]
    pub fn subtract(self, inputs: &Page, page: &mut Residuals) {
        for ((residual, curvature), input) in
            page.unexplained.iter_mut().zip(&page.curvatures).zip(inputs)
        {
            *residual -= curvature * self.slope * (input - self.mean);
        }
    }
}
