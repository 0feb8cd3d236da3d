//! What a model remembers of its runs: the inputs that it has learned, and how it took them.

use bytemuck::cast_slice;
use pairnet_core::cell::hash;
use serde::{Deserialize, Serialize};

use crate::schema::Rows;

/// Enough for some months of daily folders of parts.
const MOST_INPUTS: usize = 8192;

/// What a model remembers of its runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct History {
    /// The inputs that it has learned lately, oldest first.
    pub inputs: Vec<Digest>,
    /// The options for the order of rows that the user last gave.
    pub shuffle: bool,
    pub window: Option<usize>,
    /// The scale and shift that earlier runs found for later rows.
    pub ahead: Option<[f32; 2]>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn remember(&mut self, input: Digest) {
        self.inputs.retain(|&earlier| earlier != input);
        self.inputs.push(input);
        self.inputs.drain(..self.inputs.len().saturating_sub(MOST_INPUTS));
    }
}

/// Tells one input from another by its encoded rows in order, whatever its name and format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "(u64, u32)", into = "(u64, u32)")]
pub(crate) struct Digest {
    pub rows: u64,
    /// A polynomial in [`Digest::BASE`], with each row's hash as a coefficient. That makes it the
    /// same wherever batches end.
    hash: u32,
}

impl Digest {
    const BASE: u32 = 0x9E37_79B1;

    pub fn of(rows: &Rows) -> Self {
        let mut total = 0u32;
        let mut extras = rows.extras.iter().peekable();
        for row in 0..rows.len() {
            let mut sum = hash(cast_slice(rows.values_of(row)));
            while let Some(extra) = extras.next_if(|extra| extra.row as usize == row) {
                sum ^= hash(cast_slice(&[extra.field, extra.value, extra.weight.to_bits()]));
            }
            let row_hash =
                hash(cast_slice(&[sum, rows.labels[row].to_bits(), rows.weight(row).to_bits()]));
            total = total.wrapping_mul(Self::BASE).wrapping_add(row_hash);
        }
        Self { rows: rows.len() as u64, hash: total }
    }

    /// Counts in the rows that follow.
    pub fn append(&mut self, later: Self) {
        let shift = Self::BASE.wrapping_pow(later.rows as u32);
        self.hash = self.hash.wrapping_mul(shift).wrapping_add(later.hash);
        self.rows += later.rows;
    }
}

impl From<(u64, u32)> for Digest {
    fn from((rows, hash): (u64, u32)) -> Self {
        Self { rows, hash }
    }
}

impl From<Digest> for (u64, u32) {
    fn from(digest: Digest) -> Self {
        (digest.rows, digest.hash)
    }
}
