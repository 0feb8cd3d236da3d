//! Reading a line's features by the pattern of an earlier line.
//!
//! A program writes line after line alike: the same namespaces and weights around other values. Such
//! a line means what the earlier one did with its own values put in, and needs no grammar.

use wide::u8x16;

use super::Token;
use super::words::Words;

/// The text that stands between two values, or after the last.
struct Gap<'a> {
    text: &'a [u8],
    /// Its first 16 bytes, and a bit for each that it has.
    front: u8x16,
    mask: u32,
    /// The stops in it.
    stops: usize,
}

impl<'a> Gap<'a> {
    fn new(text: &'a [u8], stops: usize) -> Self {
        let (len, mut front) = (text.len().min(16), [0; 16]);
        front[..len].copy_from_slice(&text[..len]);
        Self { text, front: front.into(), mask: (1 << len) - 1, stops }
    }

    /// Whether `text` starts with it. Near the end of a chunk, this errs toward no.
    #[inline(always)]
    fn begins(&self, text: &[u8]) -> bool {
        let differences = |&front: &[u8; 16]| !self.front.simd_eq(u8x16::from(front)).to_bitmask();
        text.first_chunk().is_some_and(|front| differences(front) & self.mask == 0)
            && (self.text.len() <= 16 || text.starts_with(self.text))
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
        let (mut from, mut stops) = (words.position(), words.stops);
        let mut gap_until = |start: usize, next: usize| {
            let inner = stops.partition_point(|&stop| (stop as usize) < start);
            let gap = Gap::new(words.bytes.get(from..start)?, inner);
            let follows_stop = inner.checked_sub(1).map_or(from, |last| stops[last] as usize + 1);
            (from, stops) = (next, &stops[inner..]);
            Some((gap, follows_stop == start && stops.first() == Some(&(next as u32))))
        };
        let mut values = Vec::new();
        for (column, Token { start, next, weight, .. }) in tokens {
            let (gap, is_word) = gap_until(start as usize, next.checked_sub(1)? as usize)?;
            values.push(is_word.then_some((gap, column, weight))?);
        }
        Some(Self { values, end: gap_until(end, end)?.0 })
    }

    /// Reads the rest of a line and calls `push` on each value, if the line has this pattern and all
    /// its values are `sound`. If not, nothing has been read.
    #[inline(always)]
    pub fn read(
        &self,
        words: &mut Words,
        sound: impl Fn(&[u8]) -> bool,
        mut push: impl FnMut(usize, [u32; 2], f32),
    ) -> Option<()> {
        let (Words { bytes, stops, .. }, mut from, mut passed) = (*words, words.position(), 0);
        for (gap, ..) in &self.values {
            passed += gap.stops;
            let end = *stops.get(passed)? as usize;
            let value = bytes.get(from + gap.text.len()..end)?;
            (gap.begins(&bytes[from..]) && !value.is_empty() && sound(value)).then_some(())?;
            from = end;
        }
        self.end.begins(&bytes[from..]).then_some(())?;
        (from, passed) = (words.position(), 0);
        for &(ref gap, column, weight) in &self.values {
            passed += gap.stops;
            let end = stops[passed];
            push(column, [(from + gap.text.len()) as u32, end + 1], weight);
            from = end as usize;
        }
        words.skip(passed + self.end.stops);
        Some(())
    }
}
