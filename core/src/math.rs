//! Elementary functions without branches. A loop over one is vectorized, and gives the same result
//! in every lane on every machine.

/// `eˣ` to a relative 3·10⁻⁷, for `x` within ±87 and constant beyond.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    /// Adding this rounds to a whole number, and leaves it in the low bits.
    const ROUND: f32 = 1.5 * (1 << 23) as f32;
    /// ln 2 in two parts, the first short enough to multiply exactly.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    // eˣ = 2ⁿ · eʳ, where n is whole and r is small enough for seven terms of the Taylor series.
    let x = x.clamp(-87.0, 87.0);
    let doublings = x * core::f32::consts::LOG2_E + ROUND;
    let r = x - (doublings - ROUND) * LN_2[0] - (doublings - ROUND) * LN_2[1];
    let square = r * r;
    let high_terms = (1.0 / 24.0 + r * (1.0 / 120.0)) + square * (1.0 / 720.0);
    let series = (1.0 + r) + square * ((0.5 + r * (1.0 / 6.0)) + square * high_terms);
    series * f32::from_bits(doublings.to_bits().wrapping_add(127) << 23)
}

/// `ln(1 + x)` to a relative 3·10⁻⁷, for `x` from 0 to 1.
#[inline(always)]
pub(crate) fn ln_1p(x: f32) -> f32 {
    // ln(1 + x) = 2 atanh(s) = 2s · (1 + s²/3 + s⁴/5 + …), where s = x / (2 + x) is at most ⅓.
    const TERMS: [f32; 6] = [1.0 / 11.0, 1.0 / 9.0, 1.0 / 7.0, 1.0 / 5.0, 1.0 / 3.0, 1.0];
    let twice_s = x / (1.0 + 0.5 * x);
    let square = 0.25 * twice_s * twice_s;
    twice_s * TERMS.iter().fold(1.0 / 13.0, |series, term| series * square + term)
}

/// `ln x` to within 10⁻⁶ of its size or of 1, for a normal `x` above zero. It is always finite.
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    // x = 2ⁿ · m, where m is from 1 to 2.
    let doublings = (x.to_bits() >> 23) as i32 - 127;
    let mantissa = f32::from_bits(x.to_bits() & 0x007F_FFFF | 1f32.to_bits());
    doublings as f32 * core::f32::consts::LN_2 + ln_1p(mantissa - 1.0)
}

/// Unlike `f32::max`, this keeps a NaN.
#[inline(always)]
pub(crate) fn at_least(number: f32, least: f32) -> f32 {
    if number < least { least } else { number }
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
    fn ln_is_as_close_as_it_claims() {
        for x in (-87_000..87_000).map(|step| exp(step as f32 / 1000.0)) {
            let exact = f64::from(x).ln();
            assert!((f64::from(ln(x)) - exact).abs() < 1e-6 * exact.abs().max(1.0), "{x}");
        }
    }

    #[test]
    fn ln_1p_is_as_close_as_it_claims() {
        for x in (-87_000..=0).map(|step| exp(step as f32 / 1000.0)) {
            assert!((f64::from(ln_1p(x)) / f64::from(x).ln_1p() - 1.0).abs() < 3e-7, "{x}");
        }
    }
}
