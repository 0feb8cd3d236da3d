//! The one kernel: a weighted sum of a table's rows, held in registers.

use super::{Batch, Input, MICROBATCH};
use crate::simd::{LINE, Simd, prefetch, prefetch_span};

/// The registers that hold sums: enough to hide the latency of two multiply-add units.
const SUMS: usize = 8;

/// The bytes in a *band*: as much of a table as stays in the nearest cache while many lists use it.
const BAND: usize = 24 << 10;
/// With more bands than this, a list has so few inputs in each that banding only costs time.
const MOST_BANDS: usize = 32;
/// How many rows ahead a list is prefetched, since shuffled lists lie far apart.
const ROWS_AHEAD: usize = 2;

/// What a table can hold.
pub(super) trait Weight: Copy {
    fn load<S: Simd>(simd: S, from: &[Self]) -> S::Vector;
}

impl Weight for f32 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[f32]) -> S::Vector {
        simd.load(from)
    }
}

impl Weight for i8 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[i8]) -> S::Vector {
        let mut floats = [0.0; LINE];
        for lane in 0..S::LANES {
            floats[lane] = from[lane].into();
        }
        simd.load(&floats)
    }
}

/// Runs `$body` compiled for `$simd`, with a panel's `$width` as a constant, so that its loops
/// unroll and its sums stay in registers. Without vectors, small code matters more.
macro_rules! for_width {
    ($simd:ident: $S:ty, $width:ident, $body:expr) => {
        if const { <$S>::LANES == 1 } {
            $body
        } else {
            match $width {
                16 => for_width!($simd, $width = 16, $body),
                32 => for_width!($simd, $width = 32, $body),
                48 => for_width!($simd, $width = 48, $body),
                _ => for_width!($simd, $width = 64, $body),
            }
        }
    };
    ($simd:ident, $width:ident = $constant:literal, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || {
                let $width: usize = $constant;
                $body
            },
        )
    };
}
pub(super) use for_width;

/// [`add_rows`] for each of up to [`MICROBATCH`] lists, whose totals are `stride` apart. All lists
/// go through one band of the table before any goes on to the next.
#[inline(always)]
pub(super) fn multiply<S: Simd, W: Weight>(
    simd: S,
    table: &[W],
    width: usize,
    batch: Batch,
    totals: &mut [f32],
    stride: usize,
) {
    let band = BAND / size_of::<W>() / width * width;
    let banded = S::LANES > 1 && width > LINE && table.len() <= MOST_BANDS * band;
    // Another core may have written the next band, so each of many lists prefetches a share of it.
    let share = if banded && batch.spans.len() > MICROBATCH / 2 { band / MICROBATCH } else { 0 };
    let mut used = [0u32; MICROBATCH];
    let mut end = 0;
    while end < table.len() {
        end = if banded { table.len().min(end + band) } else { table.len() };
        for (row, list) in batch.lists().enumerate() {
            prefetch_span(table.as_ptr().wrapping_add(end + row * share), share, false);
            let from = if banded { used[row] as usize } else { 0 };
            let ahead = batch.list(row + ROWS_AHEAD).as_ptr().wrapping_add(from);
            let total = &mut totals[row * stride..][..width];
            let added = add_rows(simd, &table[..end], width, &list[from..], ahead, total);
            if banded {
                used[row] += added as u32;
            }
        }
    }
}

/// `total[j] += Σ input.value · table[input.index · stride + j]` over `list`, up to the first input
/// that lies past the table. Returns how many it added. `total` is a whole number of lines.
///
/// Meanwhile it prefetches as many inputs from `ahead` on.
#[inline(always)]
pub(super) fn add_rows<S: Simd, W: Weight>(
    simd: S,
    table: &[W],
    stride: usize,
    list: &[Input],
    ahead: *const Input,
    total: &mut [f32],
) -> usize {
    let floats_per_pass = SUMS * S::LANES;
    let mut added = 0;
    for pass in 0..total.len().div_ceil(floats_per_pass) {
        let first = pass * floats_per_pass;
        let vectors = if floats_per_pass <= LINE {
            SUMS
        } else {
            floats_per_pass.min(total.len() - first) / S::LANES
        };
        let table = &table[first..];
        let total = &mut total[first..][..vectors * S::LANES];
        // A narrow panel would leave registers idle, so its inputs go to several sets of sums in
        // turn.
        let sets = (SUMS / vectors).min(4);
        let mut sums = [simd.splat(0.0); SUMS];
        for at in 0..vectors {
            sums[at] = simd.load(&total[at * S::LANES..]);
        }
        added = 0;
        'list: loop {
            if S::LANES > 1 {
                prefetch(ahead.wrapping_add(added));
            }
            for set in 0..sets {
                let Some(input) = list.get(added) else { break 'list };
                let Some(row) = row(table, input.index, stride, total.len()) else { break 'list };
                let value = simd.splat(input.value);
                for at in 0..vectors {
                    let sum = &mut sums[set * vectors + at];
                    *sum = simd.mul_add(value, W::load(simd, &row[at * S::LANES..]), *sum);
                }
                added += 1;
            }
        }
        for at in 0..vectors {
            let sum = (1..sets).fold(sums[at], |sum, set| sum + sums[set * vectors + at]);
            simd.store(sum, &mut total[at * S::LANES..]);
        }
    }
    added
}

/// `table.get(index * stride..)?.get(..len)`, in one comparison for each row instead of three.
#[inline(always)]
fn row<W>(table: &[W], index: u32, stride: usize, len: usize) -> Option<&[W]> {
    let start = u64::from(index).wrapping_mul(stride as u64);
    if start >= (table.len() + 1).saturating_sub(len) as u64 {
        return None;
    }
    // SAFETY: `start + len <= table.len()`, by the comparison above.
    Some(unsafe { table.get_unchecked(start as usize..start as usize + len) })
}

/// `table[input.index] += input.value · line` over `list`: the transpose of [`add_rows`].
#[inline(always)]
pub(super) fn scatter<S: Simd>(simd: S, line: &[f32], list: &[Input], table: &mut [[f32; LINE]]) {
    let mut vectors = [simd.splat(0.0); LINE];
    for at in 0..LINE / S::LANES {
        vectors[at] = simd.load(&line[at * S::LANES..]);
    }
    for input in list {
        let Some(row) = table.get_mut(input.index as usize) else { break };
        let value = simd.splat(input.value);
        for (at, part) in row.chunks_exact_mut(S::LANES).enumerate() {
            simd.store(simd.mul_add(value, vectors[at], simd.load(part)), part);
        }
    }
}
