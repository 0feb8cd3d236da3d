//! Tallies in an export: only the inputs that they give the mixer, in a byte each.

use bytemuck::{Pod, Zeroable};

use super::inputs::Inputs;

/// The tallies in a bucket of bytes.
pub const BYTE_SLOTS: usize = 12;

/// What a byte of 1 stands for, in each kind of input.
const STEPS: Inputs = [1.0 / 16.0, 1.0 / 127.0, 1.0 / 20.0];

/// One cache line of tallies. A key's high bits lead to its bucket, so its low half tells it from
/// the others there.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct ByteBucket {
    keys: [u16; BYTE_SLOTS],
    /// The last stands for every key that is not here.
    inputs: [[i8; 3]; BYTE_SLOTS + 1],
    /// The slots in use.
    len: u8,
}

impl ByteBucket {
    /// An empty bucket, which gives every key the inputs `otherwise`.
    pub fn new(otherwise: Inputs) -> Self {
        Self { inputs: [to_bytes(otherwise); BYTE_SLOTS + 1], ..Self::zeroed() }
    }

    /// Adds a key, and says whether there was room.
    pub fn insert(&mut self, key: u32, inputs: Inputs) -> bool {
        let slot = usize::from(self.len);
        if slot >= BYTE_SLOTS {
            return false;
        }
        self.keys[slot] = key as u16;
        self.inputs[slot] = to_bytes(inputs);
        self.len += 1;
        true
    }

    #[inline(always)]
    pub(super) fn find(&self, key: u32) -> Inputs {
        let slot = self.keys.iter().position(|&other| other == key as u16).unwrap_or(BYTE_SLOTS);
        core::array::from_fn(|kind| f32::from(self.inputs[slot][kind]) * STEPS[kind])
    }
}

fn to_bytes(inputs: Inputs) -> [i8; 3] {
    core::array::from_fn(|kind| libm::roundf(inputs[kind] / STEPS[kind]) as i8)
}
