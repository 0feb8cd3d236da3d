//! The batch: rows of hashed values, on their way to becoming rows of addresses.

use core::ops::Range;

use super::Connections;
use crate::simd::{HAS_VECTORS, LINE, prefetch};
use crate::{Error, Objective};

/// Marks the address of a row that has just been given to its value, and is not seeded yet.
pub const FRESH: u32 = 1 << 31;

/// Whether a batch may have extras.
pub(super) const LISTS: bool = cfg!(feature = "lists");

/// One of several values of a field, or a value whose weight is not 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extra {
    /// The row's position in the batch.
    pub row: u32,
    /// The field's position in the row.
    pub field: u32,
    /// The hashed value.
    pub value: u32,
    /// How much of the value's weight row goes into the field's.
    pub weight: f32,
    /// Filled in by the index.
    pub address: u32,
}

/// Rows of data, in slices that the caller owns.
#[derive(Debug, Default)]
pub struct Batch<'a> {
    /// One value of weight 1, or [`ABSENT`](crate::cell::ABSENT), for each field: rows × fields.
    pub values: &'a [u32],
    /// Filled in by the index: rows × fields.
    pub addresses: &'a mut [u32],
    /// All other values, ordered by row and then by field.
    pub extras: &'a mut [Extra],
    /// Each row's label, as the model's [`Objective`] reads it. Predicting needs none.
    pub labels: &'a [f32],
    /// Each row's importance, or nothing if all count alike. A row of weight 0 is not learned.
    pub weights: &'a [f32],
}

impl<'a> Batch<'a> {
    /// Unlabelled rows with one value for each field.
    pub fn new(values: &'a [u32], addresses: &'a mut [u32]) -> Self {
        Self { values, addresses, ..Self::default() }
    }

    /// The number of rows, if the slices agree with one another.
    pub(super) fn rows(&self, fields: usize) -> Result<usize, Error> {
        let rows = self.values.len() / fields;
        let valid = self.values.len() == rows * fields
            && self.addresses.len() == self.values.len()
            && (self.weights.is_empty() || self.weights.len() == rows)
            && self.extras_are_valid(rows, fields);
        if valid { Ok(rows) } else { Err(Error::BadBatch) }
    }

    /// Whether the extras are in order, and within `rows` and `fields`.
    fn extras_are_valid(&self, rows: usize, fields: usize) -> bool {
        let Some(last) = self.extras.last() else { return true };
        if !LISTS || last.row as usize >= rows {
            return false;
        }
        // A loop that never ends early is vectorized, and several times as fast.
        let mut valid = true;
        let mut previous = 0;
        for extra in &*self.extras {
            let position = u64::from(extra.row) << 32 | u64::from(extra.field);
            valid &= (position >= previous) & ((extra.field as usize) < fields);
            previous = position;
        }
        valid
    }

    /// Fails unless there is a valid label for each of `rows`.
    pub(super) fn check_labels(&self, objective: Objective, rows: usize) -> Result<(), Error> {
        if self.labels.len() != rows {
            return Err(Error::BadBatch);
        }
        let valid =
            self.labels.iter().fold(true, |valid, &label| valid & objective.accepts(label, 1));
        if valid { Ok(()) } else { Err(Error::BadLabel) }
    }

    /// The extras. Without the feature `lists` there are none, and the code for them is left out.
    #[inline(always)]
    pub(super) fn extras(&self) -> &[Extra] {
        if LISTS { self.extras } else { &[] }
    }

    /// The greatest address, leaving out the `flags` that addresses may have.
    #[inline(always)]
    pub(super) fn greatest_address(&self, flags: u32) -> u32 {
        let plain = self.addresses.iter().fold(0, |most, address| most.max(address & !flags));
        self.extras().iter().fold(plain, |most, extra| most.max(extra.address & !flags))
    }

    /// Prefetches a row some way after `row`. Another core has usually written it, and a learner
    /// reads too slowly for the CPU's own prefetcher to notice the pattern.
    #[inline(always)]
    pub(super) fn prefetch_ahead(&self, row: usize, fields: usize) {
        const ROWS_AHEAD: usize = 12;
        const LABELS_AHEAD: usize = 4 * LINE;
        prefetch(self.labels.as_ptr().wrapping_add(row + LABELS_AHEAD));
        for line in 0..fields.div_ceil(LINE) {
            let cell = (row + ROWS_AHEAD) * fields + line * LINE;
            prefetch(self.values.as_ptr().wrapping_add(cell));
            prefetch(self.addresses.as_ptr().wrapping_add(cell));
        }
    }

    #[inline(always)]
    pub(super) fn weight(&self, row: usize) -> f32 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// The positions of the extras of `row`, given that none of them comes before `from`.
    #[inline(always)]
    pub(super) fn extras_of(&self, row: usize, from: usize) -> Range<usize> {
        if !LISTS {
            return 0..0;
        }
        let in_row = self.extras[from..].iter().take_while(|extra| extra.row as usize == row);
        from..from + in_row.count()
    }
}

/// The address to read for a prediction: a fresh row counts as unseen.
#[inline(always)]
pub(super) fn known(address: u32) -> u32 {
    if address & FRESH == 0 { address } else { 0 }
}

/// The lines that hold where each field's weight row starts, padded to whole tiles. They are as
/// many on any machine, so that a host can tell what a device needs.
pub(super) fn start_lines(fields: usize) -> usize {
    fields.div_ceil(LINE) * size_of::<u64>() / size_of::<f32>()
}

/// Fills `starts` with where the known weight rows of one row of data start, and pads them with the
/// null row. Returns whether any is fresh. `addresses` go on into later rows, so that whole lines
/// can be read.
#[inline(always)]
pub(super) fn find_starts(
    connections: &Connections,
    addresses: &[u32],
    starts: &mut [usize],
) -> bool {
    /// The line that starts at `LINE - n` in this is a mask for the first `n` lanes.
    const KEEP: &[u32] = [[u32::MAX; LINE], [0; LINE]].as_flattened();
    let fields = connections.fields();
    let mut flags = 0;
    if !HAS_VECTORS {
        // Without vectors, working on whole lines would only add work.
        starts.fill(0);
        for (start, &address) in starts.iter_mut().zip(addresses).take(fields) {
            *start = connections.start(known(address));
            flags |= address;
        }
        return flags & FRESH != 0;
    }
    let lines = &mut starts.as_chunks_mut::<LINE>().0[..fields.div_ceil(LINE)];
    for (number, starts) in lines.iter_mut().enumerate() {
        let rest = &addresses[number * LINE..];
        let len = (fields - number * LINE).min(LINE);
        let mut line = [0; LINE];
        match rest.first_chunk::<LINE>().zip(KEEP[LINE - len..].first_chunk::<LINE>()) {
            Some((whole, keep)) => line = core::array::from_fn(|lane| whole[lane] & keep[lane]),
            _ => line[..len].copy_from_slice(&rest[..len]),
        }
        flags = line.iter().fold(flags, |flags, address| flags | address);
        *starts = core::array::from_fn(|lane| connections.start(known(line[lane])));
    }
    flags & FRESH != 0
}
