//! Learning from rows, one after another: forward pass, error, seeding, backward pass.

use core::hint::select_unpredictable;

use super::pace::Paces;
use super::recipe::{ROWS_PER_UPDATE, Recipe, UNUSED, recent_rows, relative_weight};
use super::scratch::StepScratch;
use crate::simd::{Backend, LINE, Line, Scalar, Simd, floats, floats_mut};
use crate::sparse::batch::{LISTS, find_starts, known};
use crate::sparse::kernel::gather::gather;
use crate::sparse::kernel::unit::Formula;
use crate::sparse::kernel::{Gradients, Kernel, KernelJob, Pass, dispatch};
use crate::sparse::sections::{Counters, Head};
use crate::sparse::{Batch, Connections, Extra, FRESH, Kind, Weights};
use crate::{Error, Objective};

/// A network's buffers, borrowed for one batch.
pub(super) struct Stepper<'a> {
    pub connections: Connections<'a>,
    pub recipe: Recipe,
    pub objective: Objective,
    pub head: &'a mut Head,
    pub counters: &'a mut Counters,
    pub weights: &'a mut [Line],
    pub parameters: &'a mut [Line],
    pub sums: &'a mut [Line],
    pub pending: &'a mut [Line],
    pub scratch: StepScratch<'a>,
}

/// The paces of logistic regression, which lie in the buffers of the parameters.
#[inline(always)]
fn paces<'a>(recipe: &Recipe, pending: &'a mut [Line], sums: &'a mut [Line]) -> Paces<'a> {
    Paces { descent: recipe.parameters, excesses: floats_mut(pending), sums: floats_mut(sums) }
}

/// One row of an admitted batch.
#[derive(Clone, Copy)]
struct Row<'a> {
    values: &'a [u32],
    addresses: &'a [u32],
    extras: &'a [Extra],
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn is_plain(self) -> bool {
        !LISTS || self.extras.is_empty()
    }

    /// Visits the values whose addresses are `wanted`, each with its field's damping: ‖weights‖⁻¹,
    /// at most 1. Without that, a hundred tags would move their field's row a hundred times as far
    /// as one.
    #[inline(always)]
    fn for_each_value(self, wanted: impl Fn(u32) -> bool, mut visit: impl FnMut(Extra, f32)) {
        for (field, (&value, &address)) in (0..).zip(self.values.iter().zip(self.addresses)) {
            if wanted(address) {
                visit(Extra { row: 0, field, value, weight: 1.0, address }, 1.0);
            }
        }
        if self.is_plain() {
            return;
        }
        for extras in self.extras.chunk_by(|a, b| a.field == b.field) {
            let squares: f32 = extras.iter().map(|extra| extra.weight * extra.weight).sum();
            let damping = 1.0 / Scalar.sqrt(squares.max(1.0));
            for &extra in extras {
                if wanted(extra.address) {
                    visit(extra, damping);
                }
            }
        }
    }
}

struct Learning<'a, 'b> {
    stepper: Stepper<'a>,
    batch: &'b Batch<'b>,
    logits: &'b mut [f32],
    scored: bool,
}

impl KernelJob for Learning<'_, '_> {
    type Output = Result<(), Error>;

    #[inline(always)]
    fn run<S: Simd, F: Formula, const P: usize>(self, kernel: Kernel<S, F, P>) -> Self::Output {
        let Self { mut stepper, batch, logits, scored } = self;
        let fields = stepper.connections.fields();
        let objective = stepper.objective.as_built();
        let mut extras = 0..0;
        for (at, logit) in logits.iter_mut().enumerate() {
            let cells = at * fields..(at + 1) * fields;
            let label = batch.labels[at];
            let values = &batch.values[cells.clone()];
            let addresses = &batch.addresses[cells];
            extras = batch.extras_of(at, extras.end);
            let row = Row { values, addresses, extras: &batch.extras[extras.clone()] };
            let any_fresh = stepper.load(row, &batch.addresses[at * fields..]);
            if !scored {
                *logit = stepper.forward(kernel, row);
            }
            if !logit.is_finite() {
                return Err(Error::NotFinite(at));
            }
            if batch.weight(at) > 0.0 {
                if any_fresh {
                    stepper.seed(row);
                }
                let weight = stepper.count_row(label, batch.weight(at));
                let error = objective.derivatives(*logit, label, weight).gradient;
                let Stepper { head, counters, recipe, .. } = &mut stepper;
                head.bias -= recipe.bias.step(Scalar, &mut counters.bias_sum, error);
                // Prefetching costs nothing here, where the CPU is waiting for the error.
                batch.prefetch_ahead(at, fields);
                kernel.prefetch_ahead(&stepper.connections, stepper.weights, batch, at, &extras);
                stepper.backward(kernel, row, error);
            } else {
                kernel.prefetch_ahead(&stepper.connections, stepper.weights, batch, at, &extras);
            }
        }
        Ok(())
    }
}

impl Stepper<'_> {
    /// Learns from an admitted batch. `logits` get each row's prediction from before it was
    /// learned, unless they are `scored` already.
    ///
    /// # Safety
    /// The weights must have room for the longest row at every address of the batch.
    #[inline(never)]
    pub unsafe fn learn(
        self,
        backend: Backend,
        batch: &Batch,
        logits: &mut [f32],
        scored: bool,
    ) -> Result<(), Error> {
        dispatch(
            backend,
            self.connections.geometry,
            Learning { stepper: self, batch, logits, scored },
        )
    }

    /// Points scratch at a row's weights, treating fresh values as unseen, and says whether there
    /// are any. `addresses_onward` are those of this row and all later ones.
    #[inline(always)]
    fn load(&mut self, row: Row, addresses_onward: &[u32]) -> bool {
        let StepScratch { starts, gathered, .. } = &mut self.scratch;
        let any_fresh = find_starts(&self.connections, addresses_onward, starts);
        if row.is_plain() {
            return any_fresh;
        }
        let weights = Weights::Floats(self.weights);
        gather(&self.connections, weights, starts, row.extras, gathered, known);
        any_fresh || row.extras.iter().any(|extra| extra.address & FRESH != 0)
    }

    #[inline(always)]
    fn forward<S: Simd, F: Formula, const P: usize>(
        &self,
        kernel: Kernel<S, F, P>,
        row: Row,
    ) -> f32 {
        let pass = Pass::new(&self.connections, self.parameters, self.scratch.starts);
        let weights = select_unpredictable(row.is_plain(), &*self.weights, self.scratch.gathered);
        // SAFETY: `learn` requires room for every row, and a gathered block has that too.
        self.head.bias + unsafe { kernel.forward(&self.connections, pass, weights) }
    }

    /// Counts a row, and returns its [`relative_weight`].
    #[inline(always)]
    fn count_row(&mut self, label: f32, weight: f32) -> f32 {
        let Counters { typical_weight, positive_share, .. } = self.counters;
        self.head.rows += 1;
        *positive_share += (f32::from(self.objective.as_built().is_high(label)) - *positive_share)
            / recent_rows(self.head.rows);
        relative_weight(weight, typical_weight, self.head.rows)
    }

    /// Gives fresh rows their first weights, and points scratch at them. This follows the forward
    /// pass, so that `learn` returns what `predict` would have.
    #[inline(always)]
    fn seed(&mut self, row: Row) {
        let StepScratch { starts, gathered, .. } = &mut self.scratch;
        row.for_each_value(
            |address| address & FRESH != 0,
            #[inline(always)]
            |Extra { field, value, address, .. }, damping| {
                let field = field as usize;
                let start = self.connections.start(address & !FRESH);
                let layout = self.connections.layouts[field];
                let weights = &mut floats_mut(self.weights)[start..][..layout.len.into()];
                self.recipe.seed_row(weights, layout, field, value, damping);
                starts[field] = start;
            },
        );
        if !row.is_plain() {
            let weights = Weights::Floats(self.weights);
            let seeded = |address| address & !FRESH;
            for (start, &address) in starts.iter_mut().zip(row.addresses) {
                *start = self.connections.start(seeded(address));
            }
            gather(&self.connections, weights, starts, row.extras, gathered, seeded);
        }
    }

    #[inline(always)]
    fn backward<S: Simd, F: Formula, const P: usize>(
        &mut self,
        kernel: Kernel<S, F, P>,
        row: Row,
        error: f32,
    ) {
        if F::KIND == Kind::Logistic && self.recipe.ftrl.is_some() {
            return self.step_by_ftrl(row, error);
        }
        // Plain rows are stepped in place. Gathered rows take a step of 1, which leaves their
        // slopes as the difference from a copy, to be shared out among the values.
        let in_place = row.is_plain();
        let is_paced = F::KIND == Kind::Logistic && self.recipe.is_paced;
        if in_place {
            self.choose_steps(kernel.simd, error, is_paced);
        } else {
            self.scratch.steps[..self.connections.fields()].fill(1.0);
            self.scratch.before.copy_from_slice(self.scratch.gathered);
        }
        let pass = Pass::new(&self.connections, self.parameters, self.scratch.starts);
        let (outputs, biases) = self.pending.split_at_mut(pass.outputs.len());
        let weights = select_unpredictable(in_place, &mut *self.weights, self.scratch.gathered);
        let gradients = Gradients { error, steps: self.scratch.steps, outputs, biases };
        // SAFETY: as in `forward`.
        unsafe { kernel.backward(&self.connections, pass, weights, gradients) };
        if in_place {
            self.store_sums();
        } else {
            self.step_each_value(kernel.simd, row, error, is_paced);
        }
        if F::KIND != Kind::Logistic && self.head.rows.is_multiple_of(ROWS_PER_UPDATE) {
            self.update_parameters(kernel.simd);
        }
    }

    /// Asks the optimizer for every field's step at once. The null row must not move, and is told
    /// from the others by its sum of zero.
    #[inline(always)]
    fn choose_steps<S: Simd>(&mut self, simd: S, error: f32, is_paced: bool) {
        let mut paces = paces(&self.recipe, self.pending, self.sums);
        let StepScratch { starts, states, sums, steps, .. } = &mut self.scratch;
        let weights = floats(self.weights);
        let zero = simd.splat(0.0);
        let len = self.connections.fields().next_multiple_of(S::LANES);
        let starts = &starts[..len];
        let states = &states[..len];
        let sums = &mut sums[..len];
        let steps = &mut steps[..len];
        for first in (0..len / S::LANES).map(|register| register * S::LANES) {
            let fields = first..first + S::LANES;
            let starts = &starts[fields.clone()];
            let states = &states[fields];
            let mut lanes = [0.0; LINE];
            for lane in 0..S::LANES {
                // SAFETY: a state lies within its row, for which `learn` requires room.
                lanes[lane] =
                    unsafe { *weights.get_unchecked(starts[lane] + states[lane] as usize) };
            }
            let old = simd.load(&lanes);
            let mut sum = simd.load(&lanes);
            let gradient = simd.if_positive(old, simd.splat(-error), zero);
            let mut step = self.recipe.rows.step(simd, &mut sum, gradient);
            if is_paced {
                for lane in 0..S::LANES {
                    // SAFETY: a logistic row starts with its weight.
                    lanes[lane] = unsafe { *weights.get_unchecked(starts[lane]) };
                }
                let agreement = step * simd.load(&lanes);
                step = step * paces.get(simd, first);
                paces.learn(simd, first, agreement);
            }
            simd.store(step, &mut steps[first..]);
            simd.store(simd.if_positive(old, sum, zero), &mut sums[first..]);
        }
    }

    #[inline(always)]
    fn store_sums(&mut self) {
        let weights = floats_mut(self.weights);
        let StepScratch { starts, states, sums, .. } = &self.scratch;
        let places = starts[..self.connections.fields()].iter().zip(&**states);
        for ((&start, &state), &sum) in places.zip(&**sums) {
            // SAFETY: as in `choose_steps`.
            unsafe { *weights.get_unchecked_mut(start + state as usize) = sum };
        }
    }

    /// Steps the row of each value along the slopes of its field's gathered row.
    #[inline(always)]
    fn step_each_value<S: Simd>(&mut self, simd: S, row: Row, error: f32, is_paced: bool) {
        let mut paces = paces(&self.recipe, self.pending, self.sums);
        let agreements = &mut *self.scratch.sums;
        agreements.fill(0.0);
        let after = floats(self.scratch.gathered);
        let before = floats(self.scratch.before);
        row.for_each_value(
            |address| address != 0,
            #[inline(always)]
            |Extra { field, weight, address, .. }, damping| {
                let layout = self.connections.layouts[field as usize];
                let start = self.connections.start(address & !FRESH);
                let weights = &mut floats_mut(self.weights)[start..][..layout.len.into()];
                let sum = &mut weights[usize::from(layout.state)];
                let mut step =
                    self.recipe.rows.step(Scalar, sum, error * weight * damping) * damping;
                if is_paced {
                    agreements[field as usize] -= step * weights[0];
                    step *= paces.get(Scalar, field as usize);
                }
                let gathered = self.scratch.starts[field as usize];
                let slopes = after[gathered..].iter().zip(&before[gathered..]);
                for (weight, (after, before)) in weights.iter_mut().zip(slopes) {
                    *weight -= step * (after - before);
                }
            },
        );
        if is_paced {
            for first in (0..self.connections.fields()).step_by(S::LANES) {
                paces.learn(simd, first, simd.load(&agreements[first..]));
            }
        }
    }

    /// FTRL sets each weight from its two sums, and needs no backward pass.
    #[inline(always)]
    fn step_by_ftrl(&mut self, row: Row, error: f32) {
        row.for_each_value(
            |address| address != 0,
            #[inline(always)]
            |Extra { weight, address, .. }, _| {
                let start = self.connections.start(address & !FRESH);
                let weights = floats_mut(self.weights)[start..].first_chunk_mut();
                if let Some((ftrl, weights)) = self.recipe.ftrl.zip(weights) {
                    ftrl.update(weights, error * weight);
                }
            },
        );
    }

    /// Applies the pending gradients of the output weights and biases.
    #[inline(always)]
    fn update_parameters<S: Simd>(&mut self, simd: S) {
        let [parameters, sums, pending] =
            [&mut *self.parameters, &mut *self.sums, &mut *self.pending]
                .map(|lines| floats_mut(lines).chunks_exact_mut(S::LANES));
        for ((parameters, sums), pending) in parameters.zip(sums).zip(pending) {
            let old = simd.load(parameters);
            let old_sum = simd.load(sums);
            let mut sum = old_sum;
            let used = old_sum - simd.splat(UNUSED);
            let step = self.recipe.parameters.step(simd, &mut sum, simd.load(pending));
            simd.store(simd.if_positive(used, old - step, old), parameters);
            simd.store(simd.if_positive(used, sum, old_sum), sums);
            simd.store(simd.splat(0.0), pending);
        }
    }
}
