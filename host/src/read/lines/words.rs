//! Cutting lines at spaces, bars and colons, which are found 64 bytes at a time.

use crate::read::mask::places;

/// What ends a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Space,
    Bar,
    Colon,
    Line,
}

/// The words of some lines. Between two stops in a row there is an empty one.
#[derive(Clone, Copy)]
pub(super) struct Words<'a> {
    pub bytes: &'a [u8],
    /// Where the next word starts.
    start: usize,
    /// The places of the stops that are yet to be passed.
    pub stops: &'a [u32],
    /// What ended the last word.
    pub stop: Stop,
}

impl<'a> Words<'a> {
    /// The words of `bytes`, which end in a line break and have these [`stops`].
    pub fn new(bytes: &'a [u8], stops: &'a [u32]) -> Self {
        Self { bytes, start: 0, stops, stop: Stop::Line }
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
        let end = self.stops.split_off_first().map_or(self.start, |&end| end as usize);
        self.stop = match self.bytes.get(end) {
            Some(b' ' | b'\t') => Stop::Space,
            Some(b'|') => Stop::Bar,
            Some(b':') => Stop::Colon,
            _ => Stop::Line,
        };
        let start = std::mem::replace(&mut self.start, end + 1);
        self.bytes.get(start..end).unwrap_or_default()
    }

    /// Passes `count` words, of which there is at least one.
    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        self.stops = &self.stops[count - 1..];
        self.next();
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

    /// The text from the start of `word`, the last one, to the end of the next.
    pub fn extend_by_one(&mut self, word: &'a [u8]) -> &'a [u8] {
        let start = self.start - 1 - word.len();
        let next = self.next();
        self.extend(next, |stop| stop == Stop::Colon);
        self.bytes.get(start..self.start - 1).unwrap_or_default()
    }
}

/// The places of all that ends a word.
pub(super) fn stops(bytes: &[u8]) -> Vec<u32> {
    places(bytes, *b" \t|:\n\r", true)
}
