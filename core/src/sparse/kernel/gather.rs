//! Rows that a kernel cannot read in place, turned into plain rows in scratch.
//!
//! A field with several values has the weighted sum of their rows. An 8-bit row is its bytes times
//! one scale. No kernel knows of either.

use crate::simd::{LINE, Line, floats, floats_mut};
use crate::sparse::batch::LISTS;
use crate::sparse::{Connections, Extra, RowLayout};

/// The weight block, in either precision. Addresses and offsets count weights, not bytes.
#[derive(Clone, Copy, Debug)]
pub enum Weights<'a> {
    /// Single-precision floats.
    Floats(&'a [Line]),
    /// Signed bytes, with each row's [`row_scale`] code where a float row has its state.
    Bytes(&'a [i8]),
}

/// The factor that an 8-bit row's code stands for: eight steps to each doubling, from 2⁻²⁴.
#[inline(always)]
pub fn row_scale(code: u8) -> f32 {
    f32::from_bits((((127 - 24) << 3) + u32::from(code)) << 20)
}

impl<'a> Weights<'a> {
    /// The number of weights.
    pub fn count(self) -> usize {
        match self {
            Self::Floats(lines) => lines.len() * LINE,
            Self::Bytes(bytes) => bytes.len(),
        }
    }

    /// The bytes of `len` weights from `start` on, or none if they are not all in the block.
    #[inline]
    pub fn bytes(self, start: usize, len: usize) -> &'a [u8] {
        let range = start..start.saturating_add(len);
        match self {
            Self::Floats(lines) => bytemuck::cast_slice(floats(lines).get(range).unwrap_or(&[])),
            Self::Bytes(bytes) => bytemuck::cast_slice(bytes.get(range).unwrap_or(&[])),
        }
    }

    /// Adds `factor` × the row at `start` to `sum`, whose state is left at zero.
    #[inline(always)]
    pub fn add_row(self, start: usize, layout: RowLayout, factor: f32, sum: &mut [f32]) {
        match self {
            Self::Floats(lines) => {
                let row = &floats(lines)[start..][..sum.len()];
                for (sum, weight) in sum.iter_mut().zip(row) {
                    *sum += factor * weight;
                }
            }
            Self::Bytes(bytes) => {
                let row = &bytes[start..][..sum.len()];
                let factor = factor * row_scale(row[usize::from(layout.state)] as u8);
                for (sum, &byte) in sum.iter_mut().zip(row) {
                    *sum += factor * f32::from(byte);
                }
            }
        }
        sum[usize::from(layout.state)] = 0.0;
    }
}

/// Builds a small weight block in `gathered`: a null row, then one row for each field.
///
/// On entry `starts` are in `weights`, and on return in `gathered`. `resolve` says what to read for
/// an extra's address, which may be marked as fresh.
#[inline(always)]
pub(crate) fn gather(
    connections: &Connections,
    weights: Weights,
    starts: &mut [usize],
    extras: &[Extra],
    gathered: &mut [Line],
    resolve: impl Fn(u32) -> u32,
) {
    let gathered = floats_mut(gathered);
    gathered.fill(0.0);
    let mut extras = extras.iter().peekable();
    let mut next = connections.longest_row();
    for (field, (&layout, start)) in connections.layouts.iter().zip(starts).enumerate() {
        let sum = &mut gathered[next..][..layout.len.into()];
        weights.add_row(*start, layout, 1.0, sum);
        while let Some(extra) = extras.next_if(|extra| LISTS && extra.field as usize == field) {
            weights.add_row(connections.start(resolve(extra.address)), layout, extra.weight, sum);
        }
        *start = next;
        next += sum.len();
    }
}
