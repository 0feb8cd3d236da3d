//! The rows that candidates are tried on: the whole stretch, or a sample of it.
//!
//! A cross shows its worth only where its combinations recur, and in a few thousand rows drawn at
//! random they seldom do. So a sample has all the rows of a few combinations of an *anchor*, some
//! fields that its candidates share. A sixteenth of the rows then gives a sixteenth of the score.

use super::inputs::tally_of;
use super::recipe;
use super::stretch::{Column, PAGE, Stretch};
use super::trial::{Cell, Fit, Page, Residuals, Trial};
use crate::Objective;
use crate::memory::{Buffer, Memory};
use crate::simd::Backend;
use crate::sparse::Group;

/// An anchor's combinations are sorted into this many bins, which are sampled whole.
const BINS: usize = 256;
/// A sample is spread over at least this many bins, if there are as many.
const LEAST_BINS: usize = 16;

/// The working memory of trials, which lasts from one revision to the next.
pub(super) struct TrialMemory<M: Memory> {
    residuals: M::Buffer<Residuals>,
    cells: M::Buffer<Cell>,
    inputs: M::Buffer<[Page; 2]>,
    /// Each row's bin.
    bins: M::Buffer<u8>,
    /// The sample's rows, by their places in the stretch; and their values and residuals.
    sample_rows: M::Buffer<u32>,
    sample_values: M::Buffer<u32>,
    sample_residuals: M::Buffer<Residuals>,
}

impl<M: Memory> TrialMemory<M> {
    pub fn new(memory: &mut M) -> Option<Self> {
        Some(Self {
            residuals: memory.allocate(0)?,
            cells: memory.allocate(0)?,
            inputs: memory.allocate(0)?,
            bins: memory.allocate(0)?,
            sample_rows: memory.allocate(0)?,
            sample_values: memory.allocate(0)?,
            sample_residuals: memory.allocate(0)?,
        })
    }

    fn grow(&mut self, rows: usize, sample: usize, fields: usize) -> Option<()> {
        self.residuals.grow(rows / PAGE)?;
        self.cells.grow(cells_for(rows))?;
        self.inputs.grow(rows / PAGE)?;
        self.bins.grow(rows)?;
        self.sample_rows.grow(sample + 1)?;
        self.sample_values.grow(sample * fields)?;
        self.sample_residuals.grow(sample / PAGE)
    }
}

/// The cells of a trial's table. Combinations that share one blur the score.
fn cells_for(rows: usize) -> usize {
    (recipe::CELLS_PER_ROW * rows).min(recipe::MOST_CELLS)
}

/// Tries candidates on a stretch whose length is a power of two.
pub(super) struct Trials<'a, M: Memory> {
    stretch: &'a Stretch<M>,
    memory: &'a mut TrialMemory<M>,
    backend: Backend,
    /// The rows before this were predicted with other crosses than today's, and only fill tables.
    first_scored: usize,
    mean_curvature: f32,
    /// The same for the sample, or `None` while the last rows of the stretch serve as that.
    first_scored_of_sample: Option<usize>,
    /// The candidate whose inputs the memory holds, with their fits.
    latest: Option<(Group, [Fit; 2])>,
    /// The rows of all trials so far, with the like for drawing samples.
    pub work: usize,
}

impl<'a, M: Memory> Trials<'a, M> {
    /// `earlier_rows` of the stretch came before the last revision.
    pub fn new(
        stretch: &'a Stretch<M>,
        memory: &'a mut TrialMemory<M>,
        earlier_rows: usize,
        objective: Objective,
        backend: Backend,
    ) -> Option<Self> {
        let mut trials = Self {
            stretch,
            memory,
            backend,
            first_scored: earlier_rows.max(stretch.len / 4),
            mean_curvature: 0.0,
            first_scored_of_sample: None,
            latest: None,
            work: 0,
        };
        trials.memory.grow(stretch.len, trials.sample_len(), stretch.fields)?;
        backend.vectorize(
            #[inline(always)]
            || {
                objective.specialize(
                    #[inline(always)]
                    |objective| trials.find_residuals(objective),
                )
            },
        );
        Some(trials)
    }

    #[inline(always)]
    fn find_residuals(&mut self, objective: Objective) {
        let mut curvatures = [0.0; PAGE];
        for (number, page) in
            self.memory.residuals[..self.stretch.len / PAGE].iter_mut().enumerate()
        {
            let column = |column| &self.stretch.numbers(column, number * PAGE)[..PAGE];
            let labels = column(Column::Label);
            let weights = column(Column::Weight);
            let logits = column(Column::Logit);
            let raws = column(Column::Raw);
            for row in 0..PAGE {
                page.network[row] =
                    tally_of(objective, logits[row], labels[row], weights[row]).residual;
                let left = tally_of(objective, raws[row], labels[row], weights[row]);
                page.unexplained[row] = left.residual;
                // The variance of a residual goes with the square of its weight.
                page.curvatures[row] = left.curvature * weights[row];
                curvatures[row] += left.curvature;
            }
        }
        self.mean_curvature = curvatures.iter().sum::<f32>() / self.stretch.len as f32;
    }

    /// The rows of the stretch.
    pub fn len(&self) -> usize {
        self.stretch.len
    }

    /// The rows of the stretch that a trial is scored on.
    pub fn scored_rows(&self) -> usize {
        self.len() - self.first_scored
    }

    /// The rows of a sample.
    pub fn sample_len(&self) -> usize {
        (self.len() / recipe::SAMPLE_SHARE).max(recipe::LEAST_SAMPLE).min(self.len())
    }

    /// About how many values a field has in the latest rows.
    pub fn distinct_values(&self, field: usize) -> usize {
        const BITS: u32 = 14;
        let mut seen = [0u64; (1 << BITS) / 64];
        let Some(group) = Group::new(&[field]) else { return 0 };
        let mut keys = [0; PAGE];
        for first in (self.len() - recipe::FIRST_REVISION..self.len()).step_by(PAGE) {
            self.stretch.values(first).keys(group, &mut keys);
            for bit in keys.map(|key| key >> (u32::BITS - BITS)) {
                seen[bit as usize / 64] |= 1 << (bit % 64);
            }
        }
        seen.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The nats that a candidate would have saved on the stretch.
    pub fn score(&mut self, group: Group) -> f32 {
        let fits = self.fit_last(group, self.len(), self.first_scored);
        self.latest = Some((group, fits));
        fits[0].score + fits[1].score
    }

    /// The same on the sample.
    pub fn score_on_sample(&mut self, group: Group) -> f32 {
        let rows = self.sample_len();
        self.latest = None;
        let fits = match self.first_scored_of_sample {
            None => self.fit_last(group, rows, self.first_scored.max(self.len() - rows + rows / 4)),
            Some(first_scored) => {
                self.work += rows;
                self.backend.run(Trial {
                    group,
                    values: &self.memory.sample_values[..rows * self.stretch.fields],
                    residuals: &self.memory.sample_residuals[..rows / PAGE],
                    first_scored: first_scored / PAGE,
                    mean_curvature: self.mean_curvature,
                    cells: &mut self.memory.cells[..cells_for(rows)],
                    inputs: &mut self.memory.inputs,
                })
            }
        };
        fits[0].score + fits[1].score
    }

    fn fit_last(&mut self, group: Group, rows: usize, first_scored: usize) -> [Fit; 2] {
        self.work += rows;
        let first = self.len() - rows;
        self.backend.run(Trial {
            group,
            values: self.stretch.pages_from(first / PAGE),
            residuals: &self.memory.residuals[first / PAGE..self.stretch.len / PAGE],
            first_scored: (first_scored - first) / PAGE,
            mean_curvature: self.mean_curvature,
            cells: &mut self.memory.cells[..cells_for(rows)],
            inputs: &mut self.memory.inputs,
        })
    }

    /// Takes what a candidate explains out of the residuals.
    pub fn take(&mut self, group: Group) {
        let fits = match self.latest.take() {
            Some((latest, fits)) if latest == group => fits,
            _ => self.fit_last(group, self.len(), self.first_scored),
        };
        let scored = self.first_scored / PAGE..self.len() / PAGE;
        let pages = self.memory.residuals[scored.clone()].iter_mut();
        for (page, inputs) in pages.zip(&self.memory.inputs[scored]) {
            fits[0].subtract(&inputs[0], page);
            fits[1].subtract(&inputs[1], page);
        }
    }

    /// Draws a sample around an `anchor`. Without one, the last rows are the sample.
    pub fn draw_sample(&mut self, anchor: Option<Group>) {
        self.first_scored_of_sample = None;
        let rows = self.sample_len();
        let Some(anchor) = anchor else { return };
        if rows == self.len() {
            return;
        }
        self.work += self.len() / 2 + rows * self.stretch.fields / 4;
        self.backend.vectorize(
            #[inline(always)]
            || {
                self.pick_rows(anchor);
                self.copy_rows();
            },
        );
        let first_scored = self.first_scored as u32;
        let earlier = self.memory.sample_rows[..rows].partition_point(|&row| row < first_scored);
        self.first_scored_of_sample = Some(earlier.max(rows / 4));
    }

    /// Fills in the sample's rows: the latest ones of the first bins.
    #[inline(always)]
    fn pick_rows(&mut self, anchor: Group) {
        let rows = self.sample_len();
        let bins = &mut self.memory.bins[..self.stretch.len];
        let mut counts = [0; BINS];
        let mut keys = [0; PAGE];
        // The table of a trial goes by the high bits of a key, and bins by lower ones. Which bins
        // come first differs between stretches.
        let salt = self.mean_curvature.to_bits();
        for (number, bins) in bins.as_chunks_mut::<PAGE>().0.iter_mut().enumerate() {
            self.stretch.values(number * PAGE).keys(anchor, &mut keys);
            for (bin, key) in bins.iter_mut().zip(keys) {
                *bin = (key >> 4).wrapping_add(salt) as u8;
            }
            for &bin in &*bins {
                counts[usize::from(bin)] += 1;
            }
        }
        let mut most = rows / LEAST_BINS;
        while counts.iter().map(|&count| most.min(count)).sum::<usize>() < rows {
            most *= 2;
        }
        let mut quotas = counts;
        let mut left = rows;
        for quota in &mut quotas {
            *quota = most.min(*quota).min(left);
            left -= *quota;
        }
        // Every row is written, and the next overwrites it unless it is taken: that needs no branch.
        let picked = &mut self.memory.sample_rows[..=rows];
        let mut len = 0;
        for (row, &bin) in bins.iter().enumerate() {
            let later = &mut counts[usize::from(bin)];
            *later -= 1;
            picked[len] = row as u32;
            len += usize::from(*later < quotas[usize::from(bin)]);
        }
    }

    #[inline(always)]
    fn copy_rows(&mut self) {
        let rows = self.sample_len();
        let TrialMemory { sample_rows, sample_values, sample_residuals, residuals, .. } =
            self.memory;
        let stretch = self.stretch.pages_from(0);
        let pages = sample_values.chunks_exact_mut(self.stretch.fields * PAGE);
        let picked = sample_rows[..rows].as_chunks::<PAGE>().0;
        for ((picked, values), copy) in picked.iter().zip(pages).zip(&mut **sample_residuals) {
            let starts = picked.map(|row| self.stretch.start_of(row as usize));
            for (field, column) in values.as_chunks_mut::<PAGE>().0.iter_mut().enumerate() {
                for (value, start) in column.iter_mut().zip(starts) {
                    *value = stretch[start + field * PAGE];
                }
            }
            for (place, &row) in picked.iter().enumerate() {
                let page = &residuals[row as usize / PAGE];
                copy.network[place] = page.network[row as usize % PAGE];
                copy.unexplained[place] = page.unexplained[row as usize % PAGE];
                copy.curvatures[place] = page.curvatures[row as usize % PAGE];
            }
        }
    }
}
