//! The usual size of amounts and counts, which lets one recipe learn them in any unit.
//!
//! A logit of 0 predicts the mean, and each 1 adds half a deviation. The loss then has a curvature of
//! ¼, as that of a fair coin has. The logit of a count is a logarithm, with the same slope at the mean
//! unless that would be steeper than `exp`: rare events are then learned as rare positives are.

use bytemuck::{Pod, Zeroable};

/// No count is predicted further from the mean than a factor of `e` to this power.
const MOST_LOG_RATIO: f32 = 20.0;

/// The usual size of some labels.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Scale {
    /// Their mean.
    pub mean: f32,
    /// Their standard deviation.
    pub deviation: f32,
    /// The largest error that is believed. A larger one is learned from as if it were this.
    pub reach: f32,
}

impl Scale {
    /// For labels of about 1.
    pub const UNIT: Self = Self { mean: 1.0, deviation: 1.0, reach: 20.0 };

    /// What a logit of 1 adds to an amount.
    #[inline(always)]
    pub fn unit(self) -> f32 {
        0.5 * self.deviation
    }

    /// What a logit of 1 adds to the logarithm of a count.
    #[inline(always)]
    pub fn log_unit(self) -> f32 {
        (self.unit() / self.mean).min(1.0)
    }

    /// A count's variance over its mean, which is 1 for independent events.
    #[inline(always)]
    pub fn dispersion(self) -> f32 {
        self.deviation / self.mean * self.deviation
    }

    /// The logarithm of a predicted count over the mean.
    #[inline(always)]
    pub(super) fn log_ratio(self, logit: f32) -> f32 {
        (self.log_unit() * logit).clamp(-MOST_LOG_RATIO, MOST_LOG_RATIO)
    }

    /// An error, cut to the reach. A light row may be further off, as a short exposure's rate is.
    #[inline(always)]
    pub(super) fn believable(self, error: f32, weight: f32) -> f32 {
        let reach = self.reach / weight.clamp(1e-6, 1.0);
        error.max(-reach).min(reach)
    }

    pub(super) fn is_sound(self) -> bool {
        self.mean.is_finite()
            && [self.deviation, self.reach].iter().all(|size| size.is_normal() && *size > 0.0)
    }
}
