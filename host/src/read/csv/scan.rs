//! Finding the delimiters and line breaks that are outside quotes, 64 bytes at a time.
//!
//! A quote opens a cell only at its start, so that `5" disk` is plain text. Counting quotes is
//! therefore not enough, but it is a good guess: a block's guess is checked, and only a block with
//! a stray quote is walked quote by quote.

use wide::u8x16;

use crate::read::bytes::last_line_end;

const BLOCK: usize = 64;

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
pub(super) fn scan(bytes: &[u8], delimiter: u8, mut visit: impl FnMut(Block)) -> bool {
    let (blocks, rest) = bytes.as_chunks::<BLOCK>();
    let mut last = [if delimiter == b' ' { 0 } else { b' ' }; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let mut quoting = Quoting { bytes, delimiter, inside: false, after_close: usize::MAX };
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        let offset = number * BLOCK;
        let (breaks, quotes) = (mask(block, [b'\n', b'\r']), mask(block, [b'"']));
        let separators = breaks | mask(block, [delimiter]);
        let quoted = if quotes == 0 && !quoting.inside {
            0
        } else {
            quoting.advance(offset, quotes, separators)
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
    scan(&bytes[..line_end], delimiter, |Block { offset, row_ends, .. }| {
        end = row_ends.checked_ilog2().map(|bit| offset + bit as usize + 1).or(end);
    });
    end
}

#[inline(always)]
fn mask<const N: usize>(block: &[u8; BLOCK], wanted: [u8; N]) -> u64 {
    let parts: [u8x16; 4] = bytemuck::cast(*block);
    (0..).zip(parts).fold(0, |mask, (at, part)| {
        let found = wanted
            .iter()
            .fold(u8x16::ZERO, |found, &byte| found | part.simd_eq(u8x16::splat(byte)));
        mask | u64::from(found.to_bitmask()) << (16 * at)
    })
}

struct Quoting<'a> {
    bytes: &'a [u8],
    delimiter: u8,
    inside: bool,
    /// The position after the last closing quote. A quote there is a doubled one, and opens again.
    after_close: usize,
}

impl Quoting<'_> {
    /// The bytes of a block that are inside quotes, counting opening quotes and not closing ones.
    #[inline]
    fn advance(&mut self, offset: usize, quotes: u64, separators: u64) -> u64 {
        let before = if self.inside { u64::MAX } else { 0 };
        let mut quoted =
            [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ odd << shift) ^ before;
        let closing = quotes & !quoted;
        let first_may_open = quotes & 1 != 0 && self.may_open(offset);
        if quotes & quoted & !((separators | closing) << 1 | u64::from(first_may_open)) == 0 {
            if closing >> (BLOCK - 1) != 0 {
                self.after_close = offset + BLOCK;
            }
        } else {
            quoted = self.walk(offset, quotes, before);
        }
        self.inside = quoted >> (BLOCK - 1) != 0;
        quoted
    }

    #[cold]
    fn walk(&mut self, offset: usize, mut quotes: u64, mut quoted: u64) -> u64 {
        while quotes != 0 {
            let bit = quotes.trailing_zeros();
            let closes = quoted >> bit & 1 != 0;
            if closes || self.may_open(offset + bit as usize) {
                quoted ^= u64::MAX << bit;
            }
            if closes {
                self.after_close = offset + bit as usize + 1;
            }
            quotes &= quotes - 1;
        }
        quoted
    }

    /// Whether a quote at `position`, outside quotes, starts a cell, perhaps after spaces.
    fn may_open(&self, position: usize) -> bool {
        let previous =
            self.bytes[..position].iter().rfind(|&&byte| byte != b' ' || byte == self.delimiter);
        position == self.after_close
            || previous.is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte))
    }
}
