//! Finding the delimiters and line breaks that are outside quotes, 64 bytes at a time.
//!
//! A quote opens a cell only at its start, so that `5" disk` is plain text. Counting quotes is
//! therefore not enough, but it is a good guess: a block's guess is checked, and only a block with
//! a stray quote, or one after a backslash, is walked quote by quote.

use fearless_simd::{Level, Simd, dispatch};

use crate::read::bytes::last_line_end;
use crate::read::mask::{BLOCK, mask};

/// Bit `i` of each mask is about byte `offset + i`.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub offset: usize,
    /// The delimiters and line breaks that end cells.
    pub cell_ends: u64,
    /// The line breaks among those.
    pub row_ends: u64,
    pub quotes: u64,
}

/// Visits the blocks of text that starts with a row. Returns whether it ends inside quotes.
#[inline(always)]
pub(super) fn scan(
    simd: impl Simd,
    bytes: &[u8],
    delimiter: u8,
    mut visit: impl FnMut(Block),
) -> bool {
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    let mut last = [if delimiter == b' ' { 0 } else { b' ' }; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let mut quoting =
        Quoting { bytes, delimiter, inside: false, after_close: usize::MAX, settled: 0 };
    for number in 0..blocks.len() + 1 {
        let offset = number * BLOCK;
        let block = blocks.get(number).unwrap_or(&last);
        let breaks = mask(simd, block, [b'\n', b'\r']);
        let quotes = mask(simd, block, [b'"']);
        let separators = breaks | mask(simd, block, [delimiter]);
        let quoted = if quotes == 0 && !quoting.inside {
            0
        } else {
            quoting.advance(offset, quotes, separators, mask(simd, block, [b'\\']))
        };
        visit(Block {
            offset,
            cell_ends: separators & !quoted,
            row_ends: breaks & !quoted,
            quotes,
        });
    }
    quoting.inside
}

/// Where the last whole row ends, in text that starts with a row.
pub(super) fn last_row_end(bytes: &[u8], delimiter: u8) -> Option<usize> {
    let line_end = last_line_end(bytes)?;
    if memchr::memchr(b'"', &bytes[..line_end]).is_none() {
        return Some(line_end);
    }
    let mut end = None;
    let note = |Block { offset, row_ends, .. }| {
        end = row_ends.checked_ilog2().map(|bit| offset + bit as usize + 1).or(end);
    };
    dispatch!(Level::new(), simd => scan(simd, &bytes[..line_end], delimiter, note));
    end
}

/// What the scan knows about quotes as it passes from one block to the next.
struct Quoting<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    inside: bool,
    /// The position after the last closing quote. A quote there is a doubled one, and opens again.
    after_close: usize,
    /// The quotes before this position are known to be inside the current cell.
    settled: usize,
}

impl Quoting<'_> {
    /// The bytes of a block that are inside quotes, counting opening quotes and not closing ones.
    #[inline(always)]
    fn advance(&mut self, offset: usize, quotes: u64, separators: u64, backslashes: u64) -> u64 {
        let before = if self.inside { u64::MAX } else { 0 };
        // The guess: a byte is quoted if an odd number of quotes stand at or before it.
        let mut quoted =
            [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ odd << shift) ^ before;
        let closing = quotes & !quoted;
        let first_may_open = quotes & 1 != 0 && self.may_open(offset);
        // An opening quote must follow a separator, or a closing quote that it doubles.
        let strays = quoted & !((separators | closing) << 1 | u64::from(first_may_open));
        let escaped = backslashes << 1 | u64::from(self.bytes[..offset].ends_with(b"\\"));
        if quotes & (strays | escaped) == 0 && self.settled <= offset {
            if closing >> (BLOCK - 1) != 0 {
                self.after_close = offset + BLOCK;
            }
        } else {
            quoted = self.walk(offset, quotes, before);
        }
        self.inside = quoted >> (BLOCK - 1) != 0;
        quoted
    }

    /// Like `advance`, but quote by quote. `quoted` starts as all ones if the block starts in quotes.
    #[cold]
    fn walk(&mut self, offset: usize, mut quotes: u64, mut quoted: u64) -> u64 {
        while quotes != 0 {
            let bit = quotes.trailing_zeros();
            let position = offset + bit as usize;
            let is_inside = quoted >> bit & 1 != 0;
            if is_inside && position >= self.settled {
                self.settled = position + self.inner_len(position);
            }
            if is_inside && position == self.settled {
                quoted ^= u64::MAX << bit;
                self.after_close = position + 1;
            } else if !is_inside && self.may_open(position) {
                quoted ^= u64::MAX << bit;
            }
            quotes &= quotes - 1;
        }
        quoted
    }

    /// How many bytes from the quote at `position` on are still inside its cell's quotes.
    ///
    /// Spark and R write an inner quote as `\"`, while for all others `"C:\"` is a whole cell. A
    /// backslash escapes only where the rest of the line makes no sense otherwise.
    fn inner_len(&self, position: usize) -> usize {
        let (before, line) = self.bytes.split_at(position);
        if before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            return 0;
        }
        let ends_cell = |quote: &usize| {
            let next = line[quote + 1..].iter().find(|&&it| it != b' ' || it == self.delimiter);
            next.is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte))
        };
        // The first quote that no `escape` stands before, if the line has one.
        let closing = |mut at: usize, escape: u8| loop {
            match line[at..] {
                [] | [b'\n' | b'\r', ..] => return None,
                [first, second, ..] if first == escape && [b'"', escape].contains(&second) => {
                    at += 2
                }
                [b'"', ..] => return Some(at),
                _ => at += 1,
            }
        };
        let escaped = || closing(1, b'\\').filter(ends_cell);
        let len = match line.get(1) {
            // `\""` is an escaped quote and a closing one, or a backslash and a doubled quote.
            Some(b'"') => escaped().map(|end| closing(0, b'"').filter(ends_cell).unwrap_or(end)),
            // `\",` closes the cell, unless a later quote closes it and could not open another.
            _ if ends_cell(&0) => escaped().filter(|end| !self.may_open(position + end)),
            _ => Some(1),
        };
        len.unwrap_or(0)
    }

    /// Whether a quote at `position`, outside quotes, starts a cell, perhaps after spaces.
    fn may_open(&self, position: usize) -> bool {
        let previous =
            self.bytes[..position].iter().rfind(|&&byte| byte != b' ' || byte == self.delimiter);
        position == self.after_close
            || previous.is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte))
    }
}
