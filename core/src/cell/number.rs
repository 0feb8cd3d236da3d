//! Reading and spelling numbers, without the tables of the standard library's float code, which
//! would be half of a firmware's budget.

#![allow(clippy::unnecessary_cast, reason = "the types depend on a feature")]

use super::Spelling;
use crate::Error;

/// Whether numbers are worked on in double precision, which costs a microcontroller 4 kB of code.
/// If not, only those are read and spelled for which single precision gives the same result.
pub(super) const DOUBLES: bool = cfg!(feature = "doubles");

/// The precision that numbers are worked on in.
#[cfg(feature = "doubles")]
pub type Real = f64;
#[cfg(feature = "doubles")]
type Digits = u64;
/// The precision that numbers are worked on in.
#[cfg(not(feature = "doubles"))]
pub type Real = f32;
#[cfg(not(feature = "doubles"))]
type Digits = u32;

/// The powers of ten that a [`Real`] holds exactly.
const POWERS: [Real; MOST_POWER + 1] = {
    let mut powers = [1.0; MOST_POWER + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};
const MOST_POWER: usize = if DOUBLES { 22 } else { 10 };

/// Reads `[+-]digits[.digits][e[+-]digits]`, whole or not at all, to within a few units in the last
/// place: far finer than the single precision in which numbers are then used. Without the feature
/// `doubles`, a number that it cannot read exactly is NaN.
#[inline]
pub fn parse(text: &[u8]) -> Option<Real> {
    let (negative, mut rest) = split_sign(text);
    let mut mantissa: Digits = 0;
    let mut exponent: i32 = 0;
    let mut any_digit = false;
    let mut past_point = false;
    while let [byte, later @ ..] = rest {
        rest = later;
        match byte {
            b'0'..=b'9' if mantissa < Digits::MAX / 10 => {
                mantissa = mantissa * 10 + Digits::from(byte - b'0');
                exponent -= i32::from(past_point);
                any_digit = true;
            }
            b'0'..=b'9' => exponent += i32::from(!past_point),
            b'.' if !past_point => past_point = true,
            b'e' | b'E' => {
                exponent += parse_exponent(rest)?;
                break;
            }
            _ => return None,
        }
    }
    if !DOUBLES && (mantissa > 1 << 24 || exponent.unsigned_abs() as usize > MOST_POWER) {
        return any_digit.then_some(Real::NAN);
    }
    let mut number = mantissa as Real;
    while exponent != 0 {
        let part = exponent.clamp(-(MOST_POWER as i32), MOST_POWER as i32);
        let power = POWERS[part.unsigned_abs() as usize];
        number = if part < 0 { number / power } else { number * power };
        exponent -= part;
    }
    any_digit.then_some(if negative { -number } else { number })
}

/// At most three digits, so that hex ids such as `28e55712` are no numbers.
fn parse_exponent(text: &[u8]) -> Option<i32> {
    let (negative, digits) = split_sign(text);
    if !(1..=3).contains(&digits.len()) {
        return None;
    }
    let size = parse_digits(digits)? as i32;
    Some(if negative { -size } else { size })
}

/// Reads up to nine digits.
pub(super) fn parse_digits(digits: &[u8]) -> Option<u32> {
    let add =
        |sum: u32, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0'));
    digits.iter().try_fold(0, add)
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Where `point` stands in text of the form `-?digits<point>digits`.
#[inline]
pub fn decimal_point(text: &[u8], point: u8) -> Option<usize> {
    let first = usize::from(text.first() == Some(&b'-'));
    let at = first + text[first..].iter().position(|byte| !byte.is_ascii_digit())?;
    let fraction = &text[at + 1..];
    let is_decimal = text[at] == point && at > first && !fraction.is_empty();
    (is_decimal && fraction.iter().all(u8::is_ascii_digit)).then_some(at)
}

/// Turns `7.0` into `7` and `1.10` into `1.1`, and leaves anything but a plain decimal alone.
#[inline]
pub(super) fn without_trailing_zeros(text: &[u8]) -> &[u8] {
    let Some(point) = decimal_point(text, b'.') else { return text };
    let last = text.iter().rposition(|&byte| byte != b'0').unwrap_or(point);
    &text[..if last == point { point } else { last + 1 }]
}

/// Spells `digits` ÷ 10^`decimals`.
pub(super) fn spell_decimal(negative: bool, digits: u64, decimals: usize, out: &mut Spelling) {
    if negative {
        out.push(b"-");
    }
    out.push_digits(digits, decimals + 1);
    if decimals > 0 {
        out.push(b".");
        // Moves the point from the end to its place.
        for at in (out.len - decimals..out.len).rev() {
            out.bytes.swap(at - 1, at);
        }
    }
}

pub(super) trait Float: Copy + PartialEq + Into<Real> + core::fmt::Display {
    /// From here on, neighbouring integers share one float.
    const EXACT_BELOW: Real;
    /// Below this, the digits of a decimal are far enough apart to name at most one float each.
    const SHORT_BELOW: Real;
    fn nearest(number: Real) -> Self;
}

impl Float for f32 {
    const EXACT_BELOW: Real = (1u32 << 24) as Real;
    const SHORT_BELOW: Real = if cfg!(feature = "std") || !DOUBLES { 1e6 } else { 1e9 };
    fn nearest(number: Real) -> Self {
        number as f32
    }
}

#[cfg(feature = "doubles")]
impl Float for f64 {
    const EXACT_BELOW: Real = (1u64 << 53) as f64;
    const SHORT_BELOW: Real = 1e15;
    fn nearest(number: Real) -> Self {
        number
    }
}

/// Spells a float by the fewest decimals that read back as the same float of its own precision.
pub(super) fn spell_float<F: Float>(float: F, out: &mut Spelling) -> Result<(), Error> {
    let number: Real = float.into();
    let negative = number.is_sign_negative();
    let size = number.abs();
    if number.is_nan() {
        return Ok(());
    } else if number.is_infinite() {
        out.push(if negative { b"-inf" } else { b"inf" });
        return Ok(());
    } else if size >= F::EXACT_BELOW {
        return Err(Error::Cell(
            "a whole float this large has lost digits; pass ids as integers or text",
        ));
    }
    for (decimals, power) in POWERS.iter().enumerate() {
        let scaled = size * power;
        if decimals > 0 && scaled >= F::SHORT_BELOW {
            break;
        }
        let digits = scaled as Digits + Digits::from(scaled - (scaled as Digits) as Real >= 0.5);
        if F::nearest((digits as Real / power).copysign(number)) == float {
            spell_decimal(negative, digits as u64, decimals, out);
            return Ok(());
        }
    }
    spell_long_float(float, out)
}

#[cfg(feature = "std")]
fn spell_long_float(float: impl Float, out: &mut Spelling) -> Result<(), Error> {
    use std::io::Write;
    let mut free = &mut out.bytes[..];
    write!(free, "{float}").map_err(|_| Error::Full("a float's digits"))?;
    out.len = Spelling::ROOM - free.len();
    Ok(())
}

#[cfg(not(feature = "std"))]
fn spell_long_float(_: impl Float, _: &mut Spelling) -> Result<(), Error> {
    if !DOUBLES {
        return Err(Error::LeftOut);
    }
    Err(Error::Cell("this float has too many digits for a category here; pass it as text"))
}
