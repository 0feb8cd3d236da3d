//! Cutting lines of JSON into their keys and values.
//!
//! A program writes the same keys line after line, so the text from one value to the next is only
//! compared with what stood there last time. Plain strings and numbers are left where they lie. All
//! else goes to `serde_json`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use wide::u8x16;

use super::value::Key;
use crate::read::mask::Prefix;

const NOT_AN_OBJECT: &str = r#"the line is not one object like {"column": "value"}; JSON lines has a whole object on each line, and no array round them"#;

/// Takes the members of objects.
pub(super) trait Members<'a> {
    /// The column that a key names. It is asked once for each way in which the key is written.
    fn column(&mut self, key: &str) -> usize;

    /// Takes a value that is the text from `start` up to `end` of the chunk. A null has none.
    fn plain(&mut self, column: usize, start: usize, end: usize);

    /// Takes any other value.
    fn other(&mut self, column: usize, raw: &'a RawValue);
}

/// The text before a value, such as `, "site": `.
struct Lead<'a> {
    text: Prefix<'a>,
    column: usize,
    /// The lead that last came after it, as it most likely will again.
    successor: usize,
}

/// Reads the lines of one chunk.
pub(super) struct Objects<'a> {
    bytes: &'a [u8],
    /// The first stands for the start of a line.
    leads: Vec<Lead<'a>>,
    by_text: HashMap<&'a [u8], usize>,
}

impl<'a> Objects<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let start = Lead { text: Prefix::new(b""), column: 0, successor: 0 };
        Self { bytes, leads: vec![start], by_text: HashMap::new() }
    }

    /// Reads the line from `at` up to `end`, or as much of it as comes before what is wrong.
    #[inline(always)]
    pub fn read(
        &mut self,
        mut at: usize,
        end: usize,
        members: &mut impl Members<'a>,
    ) -> Result<(), String> {
        let bytes = self.bytes;
        let mut latest = 0;
        loop {
            let guess = self.leads[latest].successor;
            if guess != 0 && self.leads[guess].text.begins(&bytes[at..]) {
                latest = guess;
            } else if latest != 0 && bytes[at] == b'}' && at + 1 == end {
                return Ok(());
            } else if let Some(lead) = self.read_lead(&bytes[at..end], latest == 0, members)? {
                self.leads[latest].successor = lead;
                latest = lead;
            } else {
                return Ok(());
            }
            let Lead { ref text, column, .. } = self.leads[latest];
            at += text.len();
            let rest = &bytes[at..];
            if let Some(len) = plain_string(rest) {
                members.plain(column, at + 1, at + 1 + len);
                at += len + 2;
            } else if let Some(len) = plain_word(rest) {
                members.plain(column, at, at + len);
                at += len;
            } else if let Some(len) = null(rest) {
                members.plain(column, at, at);
                at += len;
            } else {
                let (raw, len) = first_value(&bytes[at..end])?;
                members.other(column, raw);
                at += len;
            }
        }
    }

    /// The lead with which the rest of a line starts, unless the object ends there.
    #[inline(never)]
    fn read_lead(
        &mut self,
        line: &'a [u8],
        is_first: bool,
        members: &mut impl Members<'a>,
    ) -> Result<Option<usize>, String> {
        let rest = match line.trim_ascii_start() {
            [b'{', rest @ ..] if is_first && rest.trim_ascii() == b"}" => return Ok(None),
            [b'{', rest @ ..] if is_first => rest,
            [b',', rest @ ..] if !is_first => rest,
            [b'}', rest @ ..] if !is_first && rest.trim_ascii().is_empty() => return Ok(None),
            _ => return Err(NOT_AN_OBJECT.to_owned()),
        };
        let (Key(key), len) = first_value(rest)?;
        let value = rest[len..].trim_ascii_start().strip_prefix(b":").ok_or(NOT_AN_OBJECT)?;
        let text = &line[..line.len() - value.trim_ascii_start().len()];
        Ok(Some(*self.by_text.entry(text).or_insert_with(|| {
            let column = members.column(&key);
            self.leads.push(Lead { text: Prefix::new(text), column, successor: 0 });
            self.leads.len() - 1
        })))
    }
}

/// The JSON value with which `text` starts, and the bytes that it takes.
#[inline(never)]
fn first_value<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Result<(T, usize), String> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    match values.next() {
        Some(Ok(value)) => Ok((value, values.byte_offset())),
        Some(Err(error)) if !error.is_eof() => {
            // The place that the library names is within `text`, not within the line.
            let error = error.to_string();
            let cause = error.rsplit_once(" at line ").map_or(&*error, |(cause, _)| cause);
            Err(format!("the line is not JSON ({})", crate::text::printable(cause)))
        }
        _ => Err(NOT_AN_OBJECT.to_owned()),
    }
}

/// The length of the text in a string that has no escapes. `rest` goes on to the chunk's end, which
/// is a line break.
#[inline(always)]
fn plain_string(rest: &[u8]) -> Option<usize> {
    let inner = rest.strip_prefix(b"\"")?;
    let mut len = 0;
    while let Some(&block) = inner[len..].first_chunk::<16>() {
        let block = u8x16::from(block);
        let is_control = block.min(u8x16::splat(0x1f)).simd_eq(block);
        let is_mark = block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\'));
        let stops = (is_control | is_mark).to_bitmask();
        if stops != 0 {
            len += stops.trailing_zeros() as usize;
            return (inner[len] == b'"').then_some(len);
        }
        len += 16;
    }
    len += inner[len..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))?;
    (inner[len] == b'"').then_some(len)
}

/// The length of a truth value, or of a number without an exponent.
#[inline(always)]
fn plain_word(rest: &[u8]) -> Option<usize> {
    let digits_end = |start: usize| {
        let mut end = start;
        while rest[end].is_ascii_digit() {
            end += 1;
        }
        (end > start).then_some(end)
    };
    let Some(mut end) = digits_end(usize::from(rest[0] == b'-')) else {
        return [&b"true"[..], b"false"]
            .iter()
            .find(|word| rest.starts_with(word))
            .map(|word| word.len());
    };
    if rest[end] == b'.' {
        end = digits_end(end + 1)?;
    }
    (rest[end] | 0x20 != b'e').then_some(end)
}

/// The length of a null, or of the `NaN` that Python writes for one.
#[inline(always)]
fn null(rest: &[u8]) -> Option<usize> {
    [&b"null"[..], b"NaN"].iter().find(|word| rest.starts_with(word)).map(|word| word.len())
}
