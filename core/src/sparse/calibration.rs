//! The scale and shift that fit a model's logits to rows that come well after those it has learned.

use bytemuck::{Pod, Zeroable};

/// A learner that goes on row by row predicts the very next row, which needs no correction. So one
/// wears off evenly over this many learned rows, and predictions never jump.
const FADING_ROWS: u64 = 4096;

/// Turns a *raw* logit, which learning works with, into `scale · raw + shift`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Calibration {
    /// The rows that the model had learned when this was fitted.
    pub rows: u64,
    /// Below 1 if the model is surer of later rows than it should be.
    pub scale: f32,
    /// Added after scaling.
    pub shift: f32,
}

impl Calibration {
    /// Changes nothing.
    pub const NONE: Self = Self { rows: 0, scale: 1.0, shift: 0.0 };

    /// What is left of it once the model has learned `rows` rows in all.
    #[inline]
    pub fn after(self, rows: u64) -> Self {
        match rows.saturating_sub(self.rows) {
            0 => self,
            FADING_ROWS.. => Self::NONE,
            since => {
                let left = 1.0 - since as u32 as f32 / FADING_ROWS as f32;
                Self { rows, scale: 1.0 + left * (self.scale - 1.0), shift: left * self.shift }
            }
        }
    }

    /// The calibrated logit.
    #[inline(always)]
    pub fn apply(self, raw: f32) -> f32 {
        self.scale * raw + self.shift
    }

    /// Whether it keeps finite logits finite and in order.
    pub(super) fn is_sound(self) -> bool {
        (0.0..=2.0).contains(&self.scale) && self.shift.is_finite()
    }
}
