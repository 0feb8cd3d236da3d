//! Learning from rows, one after another: forward pass, error, seeding, backward pass.

use super::batch::{LISTS, known, pad};
use super::gather::gather;
use super::kernel::{Gradients, Kernel, Pass, Work, dispatch};
use super::recipe::{ROWS_PER_UPDATE, Recipe, UNUSED};
use super::sections::{Counters, Head};
use super::unit::Formula;
use super::{Batch, Connections, Extra, FRESH, Kind, Weights};
use crate::Error;
use crate::loss::sigmoid;
use crate::simd::{Backend, LINE, Line, Scalar, Simd, floats, floats_mut};

/// Beyond this logit the error is as good as constant, and its square would turn subnormal.
const SATURATED: f32 = 30.0;

/// Running means count no more rows than this, beyond which a float could not follow them.
const RECENT_ROWS: u64 = 1 << 20;

/// A network's buffers, borrowed for one batch.
pub(super) struct Stepper<'a> {
    pub connections: Connections<'a>,
    pub recipe: Recipe,
    pub head: &'a mut Head,
    pub counters: &'a mut Counters,
    pub weights: &'a mut [Line],
    pub parameters: &'a mut [Line],
    pub sums: &'a mut [Line],
    pub pending: &'a mut [Line],
    pub scratch: Scratch<'a>,
}

/// The first three have a number for each field, padded with zeros to whole lines.
pub(super) struct Scratch<'a> {
    addresses: &'a mut [u32],
    /// Each row's sum of squared gradients.
    sums: &'a mut [f32],
    steps: &'a mut [f32],
    /// A gathered block, and room for a copy.
    gathered: &'a mut [Line],
    before: &'a mut [Line],
}

/// The scratch for learning from rows without extras.
pub(crate) fn step_lines(fields: usize) -> usize {
    3 * fields.div_ceil(LINE)
}

impl<'a> Scratch<'a> {
    pub fn lines(connections: &Connections, extras: bool) -> usize {
        step_lines(connections.fields()) + if extras { 2 * connections.gathered_lines } else { 0 }
    }

    pub fn new(
        connections: &Connections,
        lines: &'a mut [Line],
        extras: bool,
    ) -> Result<Self, Error> {
        let lines =
            lines.get_mut(..Self::lines(connections, extras)).ok_or(Error::Full("scratch"))?;
        let (by_field, blocks) = lines.split_at_mut(step_lines(connections.fields()));
        by_field.fill(Line::ZERO);
        let (addresses, rest) = by_field.split_at_mut(connections.field_lines());
        let (sums, steps) = floats_mut(rest).split_at_mut(connections.field_lines() * LINE);
        let (gathered, before) = blocks.split_at_mut(blocks.len() / 2);
        Ok(Self { addresses: bytemuck::cast_slice_mut(addresses), sums, steps, gathered, before })
    }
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

    /// Visits every value that has a weight row, with its field's damping: ‖weights‖⁻¹, at most 1.
    /// Without that, a hundred tags would move their field's row a hundred times as far as one.
    #[inline(always)]
    fn for_each_value(self, mut visit: impl FnMut(Extra, f32)) {
        for (field, (&value, &address)) in (0..).zip(self.values.iter().zip(self.addresses)) {
            if address != 0 {
                visit(Extra { row: 0, field, value, weight: 1.0, address }, 1.0);
            }
        }
        if self.is_plain() {
            return;
        }
        for extras in self.extras.chunk_by(|a, b| a.field == b.field) {
            let squares: f32 = extras.iter().map(|extra| extra.weight * extra.weight).sum();
            let damping = 1.0 / Scalar.sqrt(squares.max(1.0));
            extras
                .iter()
                .filter(|extra| extra.address != 0)
                .for_each(|&extra| visit(extra, damping));
        }
    }
}

struct Learning<'a, 'b> {
    stepper: Stepper<'a>,
    batch: &'b Batch<'b>,
    logits: &'b mut [f32],
    scored: bool,
}

impl Work for Learning<'_, '_> {
    type Output = Result<(), Error>;

    #[inline(always)]
    fn run<S: Simd, F: Formula, const P: usize>(self, kernel: Kernel<S, F, P>) -> Self::Output {
        let Self { mut stepper, batch, logits, scored } = self;
        let fields = stepper.connections.fields();
        let mut extras = 0..0;
        for (at, logit) in logits.iter_mut().enumerate() {
            let (cells, label) = (at * fields..(at + 1) * fields, batch.labels[at]);
            let (values, addresses) = (&batch.values[cells.clone()], &batch.addresses[cells]);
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
                let miss = sigmoid(logit.clamp(-SATURATED, SATURATED)) - f32::from(label);
                let error = miss * stepper.count_row(label, batch.weight(at));
                // This fills the wait for the error, on which all that follows depends.
                kernel.fetch_ahead(&stepper.connections, stepper.weights, batch.addresses, at);
                if any_fresh {
                    stepper.seed(row);
                }
                stepper.backward(kernel, row, error);
            }
        }
        Ok(())
    }
}

impl Stepper<'_> {
    /// Learns from an admitted batch. `logits` get each row's prediction from before it was learned,
    /// unless they are `scored` already.
    #[inline(never)]
    pub fn learn(
        self,
        backend: Backend,
        batch: &Batch,
        logits: &mut [f32],
        scored: bool,
    ) -> Result<(), Error> {
        dispatch(backend, self.connections.shape, Learning { stepper: self, batch, logits, scored })
    }

    /// Sets scratch up for a row, with its fresh values as unseen, and says whether it has any.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn load(&mut self, row: Row, addresses_on: &[u32]) -> bool {
        let mut any_fresh = pad(addresses_on, row.addresses.len(), self.scratch.addresses, known);
        if row.is_plain() {
            let (weights, granule) = (floats(self.weights), self.connections.shape.granule());
            let fields = self.connections.layouts.iter().zip(&*self.scratch.addresses);
            for (sum, (layout, &address)) in self.scratch.sums.iter_mut().zip(fields) {
                *sum = weights[address as usize * granule + usize::from(layout.state)];
            }
        } else {
            any_fresh |= row.extras.iter().any(|extra| extra.address & FRESH != 0);
            let Scratch { addresses, gathered, .. } = &mut self.scratch;
            gather(
                &self.connections,
                Weights::Floats(self.weights),
                addresses,
                row.extras,
                gathered,
                known,
            );
        }
        any_fresh
    }

    #[inline(always)]
    fn forward<S: Simd, F: Formula, const P: usize>(
        &self,
        kernel: Kernel<S, F, P>,
        row: Row,
    ) -> f32 {
        let pass = Pass::new(&self.connections, self.parameters, self.scratch.addresses);
        let weights = if row.is_plain() { &*self.weights } else { &*self.scratch.gathered };
        self.head.bias + kernel.forward(&self.connections, pass, weights)
    }

    /// Counts a row, and returns its example weight relative to the recent mean, so that the scale of
    /// the weights does not matter. That is cut off at √rows, or one heavy row would undo all others.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn count_row(&mut self, positive: bool, weight: f32) -> f32 {
        let Counters { typical_weight, positive_share, .. } = self.counters;
        self.head.rows += 1;
        let rows = self.head.rows.min(RECENT_ROWS) as u32 as f32;
        *positive_share += (f32::from(positive) - *positive_share) / rows;
        if self.head.rows == 1 || weight == *typical_weight {
            *typical_weight = weight;
            return 1.0;
        }
        let relative = (weight / *typical_weight).min(Scalar.sqrt(rows));
        // The mean is over the last eighth or so of the rows, so that it soon forgets an early outlier.
        *typical_weight *= 1.0 + (relative - 1.0) * 8.0 / rows.max(16.0);
        relative
    }

    /// Gives fresh rows their first weights, and points scratch at them. This follows the forward
    /// pass, so that `learn` returns what `predict` would have.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn seed(&mut self, row: Row) {
        let granule = self.connections.shape.granule();
        row.for_each_value(
            #[inline(always)]
            |Extra { field, value, address, .. }, damping| {
                if address & FRESH != 0 {
                    let layout = self.connections.layouts[field as usize];
                    let start = (address & !FRESH) as usize * granule;
                    let weights = &mut floats_mut(self.weights)[start..][..layout.len.into()];
                    self.recipe.seed_row(weights, layout, field as usize, value, damping);
                }
            },
        );
        let Scratch { addresses, gathered, .. } = &mut self.scratch;
        addresses
            .iter_mut()
            .zip(row.addresses)
            .for_each(|(padded, address)| *padded = address & !FRESH);
        if !row.is_plain() {
            let seeded = |address| address & !FRESH;
            gather(
                &self.connections,
                Weights::Floats(self.weights),
                addresses,
                row.extras,
                gathered,
                seeded,
            );
        }
    }

    #[inline(always)]
    fn backward<S: Simd, F: Formula, const P: usize>(
        &mut self,
        kernel: Kernel<S, F, P>,
        row: Row,
        error: f32,
    ) {
        self.head.bias -= self.recipe.bias.step(Scalar, &mut self.counters.bias_sum, error);
        if F::KIND == Kind::Logistic && self.recipe.ftrl.is_some() {
            return self.follow_the_leader(row, error);
        }
        // Plain rows are stepped in place. Gathered rows take a step of 1, which leaves their slopes
        // as the difference from a copy, to be shared out among the values.
        let in_place = row.is_plain();
        if in_place {
            self.choose_steps(kernel.simd, error);
        } else {
            self.scratch.steps[..self.connections.fields()].fill(1.0);
            self.scratch.before.copy_from_slice(self.scratch.gathered);
        }
        let pass = Pass::new(&self.connections, self.parameters, self.scratch.addresses);
        let (outputs, biases) = self.pending.split_at_mut(pass.outputs.len());
        let weights = if in_place { &mut *self.weights } else { &mut *self.scratch.gathered };
        kernel.backward(
            &self.connections,
            pass,
            weights,
            Gradients { error, steps: self.scratch.steps, outputs, biases },
        );
        if in_place {
            self.store_sums();
        } else {
            self.share_out(row, error);
        }
        if F::KIND != Kind::Logistic && self.head.rows.is_multiple_of(ROWS_PER_UPDATE) {
            self.update_parameters(kernel.simd);
        }
    }

    /// Asks the optimizer for every field's step at once. The null row must not move.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn choose_steps<S: Simd>(&mut self, simd: S, error: f32) {
        let Scratch { addresses, sums, steps, .. } = &mut self.scratch;
        let lines = sums.as_chunks_mut::<LINE>().0.iter_mut().zip(steps.as_chunks_mut::<LINE>().0);
        for ((sums, steps), addresses) in lines.zip(addresses.as_chunks::<LINE>().0) {
            let present: [_; LINE] =
                core::array::from_fn(|lane| if addresses[lane] == 0 { 0.0 } else { 1.0 });
            for lane in (0..LINE / S::LANES).map(|register| register * S::LANES) {
                let (mut sum, present) = (simd.load(&sums[lane..]), simd.load(&present[lane..]));
                let step = self.recipe.rows.step(simd, &mut sum, simd.splat(-error));
                simd.store(sum * present, &mut sums[lane..]);
                simd.store(step * present, &mut steps[lane..]);
            }
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn store_sums(&mut self) {
        let (weights, granule) = (floats_mut(self.weights), self.connections.shape.granule());
        let fields = self.connections.layouts.iter().zip(&*self.scratch.addresses);
        for (&sum, (layout, &address)) in self.scratch.sums.iter().zip(fields) {
            weights[address as usize * granule + usize::from(layout.state)] = sum;
        }
    }

    /// Steps the row of each value along the slopes of its field's gathered row.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn share_out(&mut self, row: Row, error: f32) {
        let granule = self.connections.shape.granule();
        let (after, before) = (floats(self.scratch.gathered), floats(self.scratch.before));
        row.for_each_value(
            #[inline(always)]
            |Extra { field, weight, address, .. }, damping| {
                let layout = self.connections.layouts[field as usize];
                let start = (address & !FRESH) as usize * granule;
                let weights = &mut floats_mut(self.weights)[start..][..layout.len.into()];
                let sum = &mut weights[usize::from(layout.state)];
                let step = self.recipe.rows.step(Scalar, sum, error * weight * damping) * damping;
                let gathered = self.scratch.addresses[field as usize] as usize * granule;
                let slopes = after[gathered..].iter().zip(&before[gathered..]);
                for (weight, (after, before)) in weights.iter_mut().zip(slopes) {
                    *weight -= step * (after - before);
                }
            },
        );
    }

    /// FTRL sets each weight from its two sums, and needs no backward pass.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn follow_the_leader(&mut self, row: Row, error: f32) {
        let granule = self.connections.shape.granule();
        row.for_each_value(
            #[inline(always)]
            |Extra { weight, address, .. }, _| {
                let start = (address & !FRESH) as usize * granule;
                let weights = floats_mut(self.weights)[start..].first_chunk_mut();
                if let Some((ftrl, weights)) = self.recipe.ftrl.zip(weights) {
                    ftrl.update(weights, error * weight);
                }
            },
        );
    }

    /// Applies the pending gradients of the output weights and biases.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn update_parameters<S: Simd>(&mut self, simd: S) {
        let [parameters, sums, pending] =
            [&mut *self.parameters, &mut *self.sums, &mut *self.pending]
                .map(|lines| floats_mut(lines).chunks_exact_mut(S::LANES));
        for ((parameters, sums), pending) in parameters.zip(sums).zip(pending) {
            let (old, old_sum) = (simd.load(parameters), simd.load(sums));
            let (mut sum, used) = (old_sum, old_sum - simd.splat(UNUSED));
            let step = self.recipe.parameters.step(simd, &mut sum, simd.load(pending));
            simd.store(simd.if_positive(used, old - step, old), parameters);
            simd.store(simd.if_positive(used, sum, old_sum), sums);
            simd.store(simd.splat(0.0), pending);
        }
    }
}
