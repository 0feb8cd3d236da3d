//! The output neuron and its cross-entropy, in forms that hold for any finite logit.

/// The probability that a logit stands for.
#[cfg_attr(not(target_os = "none"), inline(always))]
pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + exp(-logit))
}

/// `eˣ` to a relative 3·10⁻⁷, for `x` within ±87 and constant beyond. It has no branch, so a loop
/// over it is vectorized, with the same result in every lane on every machine.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    /// Adding this rounds to a whole number, and leaves it in the low bits.
    const ROUND: f32 = 1.5 * (1 << 23) as f32;
    /// ln 2 in two parts, the first short enough to multiply exactly.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-87.0, 87.0);
    let doublings = x * core::f32::consts::LOG2_E + ROUND;
    let r = x - (doublings - ROUND) * LN_2[0] - (doublings - ROUND) * LN_2[1];
    let (square, high) = (r * r, (1.0 / 24.0 + r * (1.0 / 120.0)) + r * r * (1.0 / 720.0));
    let series = (1.0 + r) + square * ((0.5 + r * (1.0 / 6.0)) + square * high);
    series * f32::from_bits(doublings.to_bits().wrapping_add(127) << 23)
}

/// The cross-entropy, in nats, of a prediction against its label.
#[inline]
pub fn cross_entropy(logit: f32, positive: bool) -> f32 {
    let against = if positive { -logit } else { logit };
    against.max(0.0) + libm::log1pf(exp(-against.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_as_close_as_it_claims() {
        for x in (-87_000..87_000).map(|step| step as f32 / 1000.0) {
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "{x}");
        }
    }

    #[test]
    fn extreme_logits_give_finite_results() {
        assert!((0.0..1e-37).contains(&sigmoid(-1e30)));
        assert_eq!((sigmoid(0.0), sigmoid(1e30)), (0.5, 1.0));
        assert!((0.0..1e-37).contains(&cross_entropy(1e30, true)));
        assert_eq!(cross_entropy(1e30, false), 1e30);
        assert!((cross_entropy(1.0, true) - 0.313_261_7).abs() < 1e-6);
    }
}
