//! Reading a line's features by the pattern of an earlier line.
//!
//! A program writes line after line alike: the same namespaces and weights around other values. Such
//! a line means what the earlier one did with its own values put in, and needs no grammar.

use super::Token;
use super::words::Words;
use crate::read::mask::Prefix;

/// The text that stands between two values, or after the last.
struct Gap<'a> {
    text: Prefix<'a>,
    /// The stops in it.
    stops: usize,
}

impl<'a> Gap<'a> {
    fn new(text: &'a [u8], stops: usize) -> Self {
        Self { text: Prefix::new(text), stops }
    }
}

/// The rest of a line, with its values left open.
pub(super) struct Pattern<'a> {
    /// What comes before each value, with the value's column and weight.
    values: Vec<(Gap<'a>, usize, f32)>,
    end: Gap<'a>,
}

impl<'a> Pattern<'a> {
    /// The pattern of the line that was read from `words` up to the byte at `end`, and gave these
    /// `tokens`, each with its column. There is none unless every value is one whole word.
    pub fn new(words: Words<'a>, end: usize, mut tokens: Vec<(usize, Token)>) -> Option<Self> {
        tokens.sort_by_key(|(_, token)| token.start);
        let mut from = words.position();
        let mut stops = words.stops;
        let mut values = Vec::new();
        for (column, token) in tokens {
            let start = token.start as usize;
            let end = token.next.checked_sub(1)?;
            let passed = stops.partition_point(|&stop| stop < token.start);
            let word_start = if passed == 0 { from } else { stops[passed - 1] as usize + 1 };
            if word_start != start || stops.get(passed) != Some(&end) {
                return None;
            }
            values.push((Gap::new(words.bytes.get(from..start)?, passed), column, token.weight));
            from = end as usize;
            stops = &stops[passed..];
        }
        let passed = stops.partition_point(|&stop| (stop as usize) < end);
        Some(Self { values, end: Gap::new(words.bytes.get(from..end)?, passed) })
    }

    /// Reads the rest of a line and calls `push` on each value, if the line has this pattern and all
    /// its values pass `is_plain`. Returns whether it did; if not, nothing has been read.
    #[inline(always)]
    pub fn read(
        &self,
        words: &mut Words,
        is_plain: impl Fn(&[u8]) -> bool,
        mut push: impl FnMut(usize, [u32; 2], f32),
    ) -> bool {
        let Words { bytes, stops, .. } = *words;
        let mut from = words.position();
        let mut passed = 0;
        for (gap, ..) in &self.values {
            passed += gap.stops;
            let Some(&end) = stops.get(passed) else { return false };
            let Some(value) = bytes.get(from + gap.text.len()..end as usize) else { return false };
            if !gap.text.begins(&bytes[from..]) || value.is_empty() || !is_plain(value) {
                return false;
            }
            from = end as usize;
        }
        if !self.end.text.begins(&bytes[from..]) {
            return false;
        }

        from = words.position();
        passed = 0;
        for &(ref gap, column, weight) in &self.values {
            passed += gap.stops;
            let end = stops[passed];
            push(column, [(from + gap.text.len()) as u32, end + 1], weight);
            from = end as usize;
        }
        words.skip(passed + self.end.stops);
        true
    }
}
