//! The update rules of the dense models. They turn gradients into steps, and know no model.

use super::activation::zero_below;
use crate::Error;
use crate::optimizer::Descent;
use crate::simd::Simd;

/// The share of momentum's velocity, and of Adam's mean, that outlives a step.
const KEEP_MEAN: f32 = 0.9;
/// The share of Adam's mean square that outlives a step.
const KEEP_SQUARE: f32 = 0.999;
/// Keeps Adam's and AdaGrad's divisors from zero.
const EPSILON: f32 = 1e-8;
/// A gradient or a mean below this becomes zero. Its square is still far from the subnormal range,
/// where arithmetic is slow.
const TINY: f32 = 1e-15;
/// Unless a rate is given, it stays level for this many steps, and then halves in each as many.
const HALVING_STEPS: f32 = 1500.0;
/// The share of the first rate below which it does not fall.
const LEAST_RATE: f32 = 1.0 / 32.0;

/// Which update rule a learner follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Kingma and Ba's: a running mean of the gradient, over the root of its running mean square.
    #[default]
    Adam,
    /// Steps are a multiple of the gradient.
    Sgd,
    /// Steps are a multiple of a decaying sum of gradients.
    Momentum,
    /// Steps shrink as a weight's squared gradients add up.
    AdaGrad,
}

impl Method {
    /// Every method, in the order of its number in the model file.
    pub const ALL: [Self; 4] = [Self::Adam, Self::Sgd, Self::Momentum, Self::AdaGrad];

    /// The name that users see and choose by.
    pub fn name(self) -> &'static str {
        ["adam", "sgd", "momentum", "adagrad"][self as usize]
    }

    /// The numbers that it remembers about each weight.
    #[inline(always)]
    pub(super) fn moments(self) -> usize {
        [2, 0, 1, 1][self as usize]
    }

    fn first_rate(self) -> f32 {
        [0.002, 0.2, 0.05, 0.03][self as usize]
    }
}

/// How a dense network learns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// The update rule.
    pub method: Method,
    /// A constant learning rate. Without one, the method's own falls as the steps add up.
    pub rate: Option<f32>,
    /// The rows in a step. Their gradients' sum is divided by this, in a short last batch too.
    pub batch_size: u32,
    /// Decides the first weights, and the order of the rows in each epoch.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { method: Method::default(), rate: None, batch_size: 128, seed: 0 }
    }
}

impl Settings {
    /// The settings, if a learner can follow them.
    pub fn check(self) -> Result<Self, Error> {
        if self.rate.is_some_and(|rate| !(rate > 0.0 && rate.is_finite())) {
            Err(Error::Design("the learning rate must be above 0"))
        } else if self.batch_size == 0 {
            Err(Error::Design("the batch size must be above 0"))
        } else {
            Ok(self)
        }
    }

    /// The learning rate after `steps`. It does not depend on how many more will follow, so that a
    /// resumed run equals an unbroken one.
    pub fn rate_after(self, steps: u64) -> f32 {
        let share = libm::exp2f(1.0 - steps as f32 / HALVING_STEPS).clamp(LEAST_RATE, 1.0);
        self.rate.unwrap_or(self.method.first_rate() * share)
    }
}

/// A method with the constants of one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Optimizer {
    method: Method,
    rate: f32,
    /// Turns a sum of gradients into their mean.
    share: f32,
    epsilon: f32,
}

impl Optimizer {
    pub fn new(settings: Settings, steps_before: u64) -> Self {
        let mut rate = settings.rate_after(steps_before);
        let mut epsilon = EPSILON;
        if settings.method == Method::Adam {
            // Adam's bias correction: both running means start at zero, and so are too small at
            // first.
            let filled = |keep: f32| 1.0 - libm::powf(keep, steps_before as f32 + 1.0);
            let root = libm::sqrtf(filled(KEEP_SQUARE));
            rate = rate * root / filled(KEEP_MEAN);
            epsilon *= root;
        }
        Self { method: settings.method, rate, share: 1.0 / settings.batch_size as f32, epsilon }
    }

    #[inline(always)]
    pub fn moments(self) -> usize {
        self.method.moments()
    }

    /// Steps `weights` against the `sums` of their gradients. `moments` is `[moment][weight]`.
    #[inline(always)]
    pub fn apply<S: Simd>(self, simd: S, sums: &[f32], weights: &mut [f32], moments: &mut [f32]) {
        let rate = simd.splat(self.rate);
        let len = weights.len();
        // One loop for each method, so that each unrolls.
        macro_rules! step_each {
            (|$at:ident, $gradient:ident| $step:expr) => {
                for vector in 0..len / S::LANES {
                    let $at = vector * S::LANES;
                    let $gradient = simd.load(&sums[$at..]) * simd.splat(self.share);
                    simd.store(simd.load(&weights[$at..]) - $step, &mut weights[$at..]);
                }
            };
        }
        match self.method {
            Method::Sgd => step_each!(|at, gradient| rate * gradient),
            Method::Momentum => {
                step_each!(|at, gradient| rate * decay(simd, &mut moments[at..], gradient));
            }
            Method::AdaGrad => step_each!(|at, gradient| {
                let descent =
                    Descent { rate: self.rate, first_sum: Some(EPSILON), keep: 1.0, settling: 0.0 };
                let mut sum = simd.load(&moments[at..]);
                let step = descent.step(simd, &mut sum, gradient);
                simd.store(sum, &mut moments[at..]);
                step
            }),
            Method::Adam => step_each!(|at, gradient| {
                let mean = decay(simd, &mut moments[at..], gradient * simd.splat(1.0 - KEEP_MEAN));
                let size =
                    simd.max(simd.max(gradient, simd.splat(0.0) - gradient), simd.splat(TINY));
                let growth = size * size * simd.splat(1.0 - KEEP_SQUARE);
                let square = &mut moments[len + at..];
                let grown = simd.mul_add(simd.load(square), simd.splat(KEEP_SQUARE), growth);
                simd.store(grown, square);
                rate * mean / (simd.sqrt(grown) + simd.splat(self.epsilon))
            }),
        }
    }
}

/// Lets a sum decay and adds to it. Returns the new sum.
#[inline(always)]
fn decay<S: Simd>(simd: S, sum: &mut [f32], addend: S::Vector) -> S::Vector {
    let next = simd.mul_add(simd.load(sum), simd.splat(KEEP_MEAN), addend);
    let next = zero_below(simd, next, TINY);
    simd.store(next, sum);
    next
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Scalar;

    #[test]
    fn moments_never_turn_subnormal_when_gradients_stop() {
        for method in [Method::Adam, Method::Momentum] {
            let optimizer = Optimizer::new(Settings { method, ..Settings::default() }, 0);
            let mut weight = [0.0];
            let mut moments = [0.0; 2];
            optimizer.apply(Scalar, &[1.0], &mut weight, &mut moments);
            for _ in 0..200_000 {
                optimizer.apply(Scalar, &[0.0], &mut weight, &mut moments);
                assert!(!moments.iter().any(|moment| moment.is_subnormal()));
            }
            assert_eq!(moments[0], 0.0);
        }
    }

    #[test]
    fn only_the_default_rate_falls() {
        let rates = |settings: Settings| [0, 1500, 3000, 1 << 40].map(|at| settings.rate_after(at));
        assert_eq!(rates(Settings::default()), [0.002, 0.002, 0.001, 0.002 / 32.0]);
        assert_eq!(rates(Settings { rate: Some(0.1), ..Settings::default() }), [0.1; 4]);
    }
}
