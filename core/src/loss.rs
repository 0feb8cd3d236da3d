//! The output neuron and its cross-entropy, in forms that hold for any finite logit.

/// The probability that a logit stands for.
#[inline]
pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + libm::expf(-logit))
}

/// The cross-entropy, in nats, of a prediction against its label.
#[inline]
pub fn cross_entropy(logit: f32, positive: bool) -> f32 {
    let against = if positive { -logit } else { logit };
    against.max(0.0) + libm::log1pf(libm::expf(-against.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_logits_give_finite_results() {
        assert_eq!((sigmoid(-1e30), sigmoid(0.0), sigmoid(1e30)), (0.0, 0.5, 1.0));
        assert_eq!(cross_entropy(1e30, true), 0.0);
        assert_eq!(cross_entropy(1e30, false), 1e30);
        assert!((cross_entropy(1.0, true) - 0.313_261_7).abs() < 1e-6);
    }
}
