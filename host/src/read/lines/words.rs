//! Cutting lines at spaces, bars and colons, which are found 64 bytes at a time.

use crate::read::mask::{BLOCK, mask};

/// What ends a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Space,
    Bar,
    Colon,
    Line,
}

/// The words of some lines. Between two stops in a row there is an empty one.
pub(super) struct Words<'a> {
    bytes: &'a [u8],
    /// Where the next word starts.
    start: usize,
    /// Where the current block starts, and its stops that are yet to be passed.
    offset: usize,
    stops: u64,
    /// What ended the last word.
    pub stop: Stop,
}

impl<'a> Words<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, start: 0, offset: 0, stops: stops(bytes), stop: Stop::Line }
    }

    /// How many bytes have been passed.
    pub fn position(&self) -> usize {
        self.start
    }

    /// Moves on to the next line that is neither blank nor a comment, and says where it starts.
    #[inline(always)]
    pub fn next_line(&mut self, has_comments: bool) -> Option<usize> {
        loop {
            while self.stop != Stop::Line {
                self.next();
            }
            match self.bytes.get(self.start..)? {
                [] => return None,
                [b' ' | b'\t' | b'\n' | b'\r', ..] => {
                    self.next();
                    self.stop = Stop::Line;
                }
                [b'#', ..] if has_comments => _ = self.next(),
                _ => return Some(self.start),
            }
        }
    }

    #[inline(always)]
    pub fn next(&mut self) -> &'a [u8] {
        while self.stops == 0 {
            self.offset += BLOCK;
            self.stops = stops(self.bytes.get(self.offset..).unwrap_or_default());
        }
        let end = self.offset + self.stops.trailing_zeros() as usize;
        self.stops &= self.stops - 1;
        self.stop = match self.bytes.get(end) {
            Some(b' ' | b'\t') => Stop::Space,
            Some(b'|') => Stop::Bar,
            Some(b':') => Stop::Colon,
            _ => Stop::Line,
        };
        let start = std::mem::replace(&mut self.start, end + 1);
        self.bytes.get(start..end).unwrap_or_default()
    }

    /// The text from the start of `word`, the last one, up to the first stop that `passes` refuses.
    #[inline(always)]
    pub fn extend(&mut self, word: &'a [u8], passes: impl Fn(Stop) -> bool) -> &'a [u8] {
        let start = self.start - 1 - word.len();
        while self.stop != Stop::Line && passes(self.stop) {
            self.next();
        }
        self.bytes.get(start..self.start - 1).unwrap_or_default()
    }
}

/// The stops among the first bytes. Past the end, every byte is one.
#[inline(always)]
fn stops(bytes: &[u8]) -> u64 {
    let find = |block: &[u8; BLOCK]| mask(block, *b" \t|:\n\r");
    bytes.first_chunk().map(find).unwrap_or_else(|| {
        let mut last = [b'\n'; BLOCK];
        last[..bytes.len()].copy_from_slice(bytes);
        find(&last)
    })
}
