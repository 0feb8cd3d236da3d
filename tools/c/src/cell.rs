//! Cells as C lays them out.

use core::ffi::c_char;

/// What a cell holds.
#[expect(dead_code, clippy::enum_variant_names, reason = "C names and makes them")]
#[repr(u32)]
pub enum Kind {
    /// A null, which is a value like any other. A zeroed cell is this.
    PairnetCellMissing,
    /// `len` bytes at `value.text`.
    PairnetCellText,
    /// `value.i64`.
    PairnetCellInteger,
    /// `value.u64`.
    PairnetCellUnsigned,
    /// `value.f32`.
    PairnetCellFloat,
    /// `value.f64`.
    PairnetCellDouble,
    /// No cell at all, which adds nothing.
    PairnetCellAbsent,
}

/// The contents of a cell.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Value {
    pub text: *const c_char,
    pub i64: i64,
    pub u64: u64,
    pub f32: f32,
    pub f64: f64,
}

/// One cell of a row. pairnet_text, pairnet_integer and their like, below, make one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cell {
    /// A pairnet_cell_kind.
    pub kind: u32,
    /// The bytes of the text, which needs no zero at its end.
    pub len: usize,
    pub value: Value,
}
