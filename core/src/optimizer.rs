//! The update rules of the sparse models. They turn gradients into steps, and know no model.

use crate::simd::{Scalar, Simd};

/// Which update rule a learner follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Steps shrink as a weight's squared gradients add up.
    #[default]
    AdaGrad,
    /// Steps are a fixed multiple of the gradient.
    Sgd,
    /// FTRL-Proximal, which can set weights to exactly zero. For logistic regression only.
    Ftrl,
}

impl Method {
    /// Every method, in the order of its number in the model file.
    pub const ALL: [Self; 3] = [Self::AdaGrad, Self::Sgd, Self::Ftrl];

    /// The name that users see and choose by.
    pub fn name(self) -> &'static str {
        ["adagrad", "sgd", "ftrl"][self as usize]
    }
}

/// Keeps a sum that is being forgotten out of the subnormal range, where arithmetic is slow.
pub(crate) const LEAST_SUM: f32 = 1e-15;

/// SGD or AdaGrad, set up for one group of weights.
#[derive(Clone, Copy, Debug)]
pub struct Descent {
    /// The learning rate.
    pub rate: f32,
    /// AdaGrad's sum of squared gradients before the first one; `None` makes this plain SGD.
    pub first_sum: Option<f32>,
    /// The share of the sum that outlives a step: 1 to forget nothing.
    pub keep: f32,
    /// A rare value needs long steps, which only add noise to a frequent one. So as the sum grows
    /// to `1 / settling`, AdaGrad's steps ease down to half their usual length. Zero turns that
    /// off.
    pub settling: f32,
}

impl Descent {
    /// Adds the squared `gradient` to `sum`, and returns what to subtract from the weight.
    ///
    /// SGD keeps the sum too, since merging and shrinking models weigh rows by it.
    #[inline(always)]
    pub fn step<S: Simd>(self, simd: S, sum: &mut S::Vector, gradient: S::Vector) -> S::Vector {
        // The next row waits for this step, so what does not depend on the gradient is worked out
        // first.
        let kept = simd.mul_add(*sum, simd.splat(self.keep), simd.splat(LEAST_SUM));
        *sum = simd.mul_add(gradient, gradient, kept);
        let step = simd.splat(self.rate) * gradient;
        match self.first_sum {
            Some(first) => {
                // The factor under the root rises from 1 to 4 as the sum grows.
                let unsettled =
                    simd.mul_add(kept, simd.splat(-3.0 * self.settling), simd.splat(3.0));
                let factor = simd.splat(4.0) - simd.max(unsettled, simd.splat(0.0));
                step / simd.sqrt(simd.mul_add(*sum, factor, simd.splat(first)))
            }
            None => step,
        }
    }
}

/// FTRL-Proximal (McMahan and others, "Ad Click Prediction: a View from the Trenches", 2013).
#[derive(Clone, Copy, Debug)]
pub struct Ftrl {
    /// The learning rate, α.
    pub rate: f32,
    /// β, which tempers the first steps.
    pub smoothing: f32,
    /// The L1 penalty.
    pub l1: f32,
    /// The L2 penalty.
    pub l2: f32,
}

impl Ftrl {
    /// Learns from one gradient. `n` is the sum of squared gradients, `z` the shifted plain sum.
    #[inline(always)]
    pub fn update(self, [weight, n, z]: &mut [f32; 3], gradient: f32) {
        let before = Scalar.sqrt(*n);
        *n += gradient * gradient;
        let after = Scalar.sqrt(*n);
        *z += gradient - (after - before) / self.rate * *weight;
        let excess = Scalar.max(z.abs() - self.l1, 0.0);
        *weight = excess.copysign(-*z) / self.stiffness(after);
    }

    /// Makes `z` agree with a weight and an `n` that have been set from outside.
    pub fn reconcile(self, [weight, n, z]: &mut [f32; 3]) {
        *z = if *weight == 0.0 {
            z.clamp(-self.l1, self.l1)
        } else {
            -*weight * self.stiffness(Scalar.sqrt(*n)) - self.l1.copysign(*weight)
        };
    }

    #[inline(always)]
    fn stiffness(self, root: f32) -> f32 {
        (self.smoothing + root) / self.rate + self.l2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sum_grows_before_its_step() {
        let adagrad = Descent { rate: 2.0, first_sum: Some(7.0), keep: 0.5, settling: 0.0 };
        let mut sum = 18.0;
        assert_eq!(adagrad.step(Scalar, &mut sum, 3.0), 2.0 * 3.0 / 5.0);
        assert_eq!(sum, 18.0);
        assert_eq!(Descent { first_sum: None, ..adagrad }.step(Scalar, &mut sum, 3.0), 6.0);
    }

    #[test]
    fn settled_steps_are_half_as_long() {
        let descent = Descent { rate: 1.0, first_sum: Some(0.0), keep: 1.0, settling: 1.0 / 50.0 };
        assert_eq!(descent.step(Scalar, &mut 99.0, 1.0), 0.5 / 10.0);
    }

    #[test]
    fn a_forgotten_sum_never_turns_subnormal() {
        let descent = Descent { rate: 1.0, first_sum: Some(1.0), keep: 0.5, settling: 0.0 };
        let mut sum = 1.0;
        for _ in 0..1000 {
            descent.step(Scalar, &mut sum, 0.0);
        }
        assert!(sum.is_normal());
    }

    #[test]
    fn ftrl_holds_a_weight_at_zero_until_the_evidence_passes_l1() {
        let ftrl = Ftrl { rate: 0.5, smoothing: 1.0, l1: 4.0, l2: 2.0 };
        let mut row = [0.0; 3];
        ftrl.update(&mut row, 3.0);
        assert_eq!(row, [0.0, 9.0, 3.0]);
        ftrl.update(&mut row, 4.0);
        assert_eq!(row, [-3.0 / 14.0, 25.0, 7.0]);
    }
}
