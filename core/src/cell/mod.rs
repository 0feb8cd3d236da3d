//! From a cell to a value: the one rule that every reader, binding and device shares.
//!
//! A *cell* is what a table holds; a *value* is the 32-bit hash of its canonical spelling. The rule
//! is part of the file format, and `docs/data.md` states it.

pub mod bins;
mod missing;
pub mod number;
pub mod space;
pub mod time;

pub use missing::{Marker, Missing};
use number::{DOUBLES, Real};
use rapidhash::v3::{DEFAULT_RAPID_SECRETS, rapidhash_v3_inline, rapidhash_v3_nano_inline};
use time::Timestamp;

use crate::Error;
use crate::simd::HAS_VECTORS;

/// Stands in a batch for a field that has no value, and so adds nothing. No hash is zero.
pub const ABSENT: u32 = 0;

/// The value of every missing cell: that of empty text.
pub const MISSING: u32 = hash(b"");

/// The spellings of a missing cell, besides the empty one, unless the user names others: those
/// of pandas, and the `\N` of database dumps.
pub const DEFAULT_MISSING: [&str; 19] = [
    "NA", "N/A", "NaN", "null", "None", "\\N", "NULL", "nan", "n/a", "#N/A", "<NA>", "#NA", "-NaN",
    "-nan", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
];

const TIMES: bool = cfg!(feature = "times");

/// The value of a canonical spelling.
#[inline(always)]
pub const fn hash(spelling: &[u8]) -> u32 {
    // The two functions agree on short input. The first is faster there, since it is always
    // inlined, but that would put a copy of it at every call in firmware.
    let hash = if HAS_VECTORS && spelling.len() <= 16 {
        rapidhash_v3_inline::<true, true, false>(spelling, &DEFAULT_RAPID_SECRETS)
    } else {
        rapidhash_v3_nano_inline::<true, false>(spelling, &DEFAULT_RAPID_SECRETS)
    } as u32;
    if hash == ABSENT { 1 } else { hash }
}

/// The value of two values taken together, in order.
#[inline]
pub fn cross(first: u32, second: u32) -> u32 {
    if first == ABSENT || second == ABSENT {
        return ABSENT;
    }
    hash(&(u64::from(second) << 32 | u64::from(first)).to_le_bytes())
}

/// One cell of a table, in the type that its source gave it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// No cell at all, as for a namespace that a line leaves out. It adds nothing.
    Absent,
    /// A null, which is a value like any other.
    Missing,
    /// Text, which need not be UTF-8.
    Text(&'a [u8]),
    /// A signed integer.
    Integer(i64),
    /// An unsigned integer.
    Unsigned(u64),
    /// A single-precision float.
    Float(f32),
    /// A double-precision float.
    Double(f64),
    /// A date, or a date and time.
    Time(Timestamp),
}

impl Cell<'_> {
    /// Calls `with` on the canonical spelling, which is empty for a null or NaN.
    #[inline(always)]
    pub fn spell<R>(self, with: impl FnOnce(&[u8]) -> R) -> Result<R, Error> {
        let mut out = None;
        Ok(with(match self {
            Self::Text(text) if !time::may_be_timestamp(text) => plain_spelling(text),
            _ => self.spell_into(out.insert(Spelling::new()))?,
        }))
    }

    /// The value of this cell in a category field.
    #[inline(always)]
    pub fn category(self, missing: Missing) -> Result<u32, Error> {
        match self {
            Self::Text(text) if HAS_VECTORS && TIMES => Ok(text_category(text, &missing)),
            Self::Absent => Ok(ABSENT),
            _ => self.respelled_category(&missing),
        }
    }

    #[inline(never)]
    fn respelled_category(self, missing: &Missing) -> Result<u32, Error> {
        if let Self::Text(text) = self
            && missing.joins_spaces()
            && space::is_in(text)
        {
            let value = |text: &[u8]| Cell::Text(text).spell(|spelling| missing.value_of(spelling));
            return space::with_plain_spaces(text, value);
        }
        self.spell(|spelling| missing.value_of(spelling))
    }

    /// The finite number that this cell holds, if any.
    #[inline]
    pub fn number(self) -> Option<f32> {
        let number = match self {
            Self::Text(text) => number::parse(text.trim_ascii())? as f32,
            Self::Integer(integer) => integer as Real as f32,
            Self::Unsigned(integer) => integer as Real as f32,
            Self::Float(float) => float,
            Self::Double(double) if DOUBLES => double as f32,
            Self::Absent | Self::Missing | Self::Double(_) | Self::Time(_) => return None,
        };
        number.is_finite().then_some(number)
    }

    /// Whether it holds a number that only the feature `doubles` could read.
    pub(crate) fn needs_doubles(self) -> bool {
        let is_long = |text: &[u8]| number::parse(text.trim_ascii()).is_some_and(Real::is_nan);
        !DOUBLES && matches!(self, Self::Text(text) if is_long(text))
    }

    /// The moment that this cell names: a timestamp, ISO text, or a count since 1970.
    pub fn time(self) -> Option<Timestamp> {
        match self {
            _ if !TIMES || self.needs_doubles() => None,
            Self::Time(time) => Some(time),
            Self::Text(text) => Timestamp::parse(text.trim_ascii())
                .or_else(|| Timestamp::from_count(number::parse(text.trim_ascii())? as i64)),
            Self::Integer(count) => Timestamp::from_count(count),
            Self::Unsigned(count) => Timestamp::from_count(count.try_into().ok()?),
            Self::Double(count) if DOUBLES && count.is_finite() => {
                Timestamp::from_count(count as i64)
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn spell_into<'r>(self, out: &'r mut Spelling) -> Result<&'r [u8], Error>
    where
        Self: 'r,
    {
        match self {
            Self::Absent | Self::Missing => {}
            Self::Text(_) | Self::Time(_) if !TIMES => return Err(Error::LeftOut),
            Self::Text(text) => match Timestamp::parse(text.trim_ascii()) {
                Some(time) => time.spell(out),
                None => return Ok(plain_spelling(text)),
            },
            Self::Integer(integer) => {
                number::spell_decimal(integer < 0, integer.unsigned_abs(), 0, out);
            }
            Self::Unsigned(integer) => number::spell_decimal(false, integer, 0, out),
            Self::Float(float) => number::spell_float(float, out)?,
            #[cfg(feature = "doubles")]
            Self::Double(double) => number::spell_float(double, out)?,
            #[cfg(not(feature = "doubles"))]
            Self::Double(_) => return Err(Error::LeftOut),
            Self::Time(time) => time.spell(out),
        }
        Ok(&out.bytes[..out.len])
    }
}

/// The value of text in a category field. This is most of the cost of reading a file.
#[inline(always)]
pub fn text_category(text: &[u8], missing: &Missing) -> u32 {
    #[inline(never)]
    fn slow_path(text: &[u8], missing: &Missing) -> u32 {
        let trimmed = if is_canonical(text) { text } else { text.trim_ascii() };
        if is_canonical(trimmed) && !(missing.joins_spaces() && space::is_in(trimmed)) {
            return missing.value_of(trimmed);
        }
        Cell::Text(text).respelled_category(missing).unwrap_or(ABSENT)
    }
    /// A quick test that no byte of two words sorts before `0`, as spaces, points and dashes do. It
    /// also says no to the first byte of a non-breaking space, and may do so for other bytes.
    #[inline(always)]
    fn has_no_punctuation(first: u64, last: u64) -> bool {
        const ONES: u64 = u64::MAX / 0xFF;
        let zeros = ONES * u64::from(b'0');
        (first.wrapping_sub(zeros) | last.wrapping_sub(zeros)) & (ONES << 7) == 0
    }
    // The hash branches on the same three ranges of length and reads the same words. Each arm
    // inlines its own copy of it, so that the test and the hash share those branches and loads.
    match text.len() {
        8..=16
            if let Some((&first, &last)) = text.first_chunk().zip(text.last_chunk())
                && has_no_punctuation(u64::from_le_bytes(first), u64::from_le_bytes(last)) =>
        {
            missing.value_of_word(text)
        }
        4..8 if let Some((&first, &last)) = text.first_chunk().zip(text.last_chunk())
            && let both = bytemuck::cast([first, last] as [[u8; 4]; 2])
            && has_no_punctuation(both, both)
            && lowercase(first) != lowercase(*b"true")
            && lowercase(first) != lowercase(*b"fals") =>
        {
            missing.value_of_word(text)
        }
        // As signed numbers, the bytes that are not ASCII sort first.
        len @ 1..4
            if (text[0] as i8).min(text[len / 2] as i8).min(text[len - 1] as i8) >= b'0' as i8 =>
        {
            missing.value_of_word(text)
        }
        _ => slow_path(text, missing),
    }
}

/// The text of a cell such as `1.10`, which is a decimal with a fraction that ends in a zero.
pub fn padded_fraction(cell: Cell<'_>) -> Option<&[u8]> {
    let Cell::Text(text) = cell else { return None };
    let text @ [.., b'0'] = text.trim_ascii() else { return None };
    let point = number::decimal_point(text, b'.')?;
    text[point + 1..].iter().any(|&digit| digit != b'0').then_some(text)
}

/// Four letters in lower case.
#[inline(always)]
fn lowercase(word: [u8; 4]) -> u32 {
    u32::from_le_bytes(word) | 0x2020_2020
}

/// A quick test that passes most text that is its own canonical spelling, and no other.
#[inline(always)]
fn is_canonical(text: &[u8]) -> bool {
    let (Some(&first), Some(&last)) = (text.first(), text.last()) else { return true };
    let may_be_decimal = || last == b'0' && text.contains(&b'.');
    let may_be_truth = || matches!(text.len(), 4 | 5) && last | 0x20 == b'e';
    first > b' '
        && last > b' '
        && !time::may_be_timestamp(text)
        && !may_be_truth()
        && !may_be_decimal()
}

/// The canonical spelling of text that is no timestamp: always a part of it, or a constant.
#[inline(always)]
fn plain_spelling(text: &[u8]) -> &[u8] {
    match *text.trim_ascii() {
        [a, b, c, d] if lowercase([a, b, c, d]) == lowercase(*b"true") => b"true",
        [a, b, c, d, e] if lowercase([a, b, c, d]) == lowercase(*b"fals") && e | 0x20 == b'e' => {
            b"false"
        }
        ref trimmed @ [.., b'0'] => number::without_trailing_zeros(trimmed),
        ref trimmed => trimmed,
    }
}

macro_rules! cell_from {
    ($($source:ty => $make:expr),* $(,)?) => {$(
        impl<'a> From<$source> for Cell<'a> {
            #[inline]
            fn from(source: $source) -> Self {
                $make(source)
            }
        }
    )*};
}

cell_from! {
    &'a str => |text: &'a str| Self::Text(text.as_bytes()),
    &'a [u8] => Self::Text,
    bool => |truth| Self::Text(if truth { b"true" } else { b"false" }),
    i32 => |integer: i32| Self::Integer(integer.into()),
    i64 => Self::Integer,
    u32 => |integer: u32| Self::Unsigned(integer.into()),
    u64 => Self::Unsigned,
    f32 => Self::Float,
    f64 => Self::Double,
    Timestamp => Self::Time,
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(cell: Option<T>) -> Self {
        cell.map_or(Self::Missing, Into::into)
    }
}

/// Room for the spelling of a typed cell.
struct Spelling {
    bytes: [u8; Self::ROOM],
    len: usize,
}

impl Spelling {
    /// The smallest double has 324 decimals; only hosts spell such floats.
    const ROOM: usize = if cfg!(feature = "std") { 352 } else { 48 };

    fn new() -> Self {
        Self { bytes: [0; Self::ROOM], len: 0 }
    }

    fn push(&mut self, text: &[u8]) {
        self.bytes[self.len..][..text.len()].copy_from_slice(text);
        self.len += text.len();
    }

    /// Appends `number` with zeros in front, up to `width` digits.
    fn push_digits(&mut self, number: u64, width: usize) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number).as_bytes();
        for _ in digits.len()..width {
            self.push(b"0");
        }
        self.push(digits);
    }
}
