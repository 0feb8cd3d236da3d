//! Checks a row of C's cells once, so that the engine can then read them where they lie.

use core::marker::PhantomData;
use core::{mem, slice};

use pairnet_core::cell::Cell as CoreCell;

use crate::cell::{Cell, Kind};
use crate::pointer::{can_be_slice, items};
use crate::status::{Fault, Result};

const TEXT: u32 = Kind::PairnetCellText as u32;
const LAST_KIND: u32 = Kind::PairnetCellAbsent as u32;

/// A cell of a known kind, whose text lives for `'a`.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CheckedCell<'a> {
    cell: Cell,
    text: PhantomData<&'a [u8]>,
}

/// A checked cell that is known to be text.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TextCell<'a>(CheckedCell<'a>);

/// Whether a cell is text, with a pointer and a length that can make a slice.
#[inline(always)]
fn is_usable_text(cell: &Cell) -> bool {
    // SAFETY: The member is read only if the kind says that it is the one that is set.
    cell.kind == TEXT && can_be_slice(unsafe { cell.value.text }, cell.len)
}

#[inline(always)]
fn is_usable(cell: &Cell) -> bool {
    match cell.kind {
        TEXT => is_usable_text(cell),
        kind => kind <= LAST_KIND,
    }
}

/// # Safety
///
/// `start` is null, or points to `len` cells. In each, the member that its kind names is set.
/// The cells and their text stay, unchanged, for `'a`.
#[inline]
pub unsafe fn cells<'a>(start: *const Cell, len: usize) -> Result<&'a [CheckedCell<'a>]> {
    // SAFETY: The caller promises the cells, and a `CheckedCell` is laid out as a `Cell`.
    let cells = unsafe { items(start.cast::<CheckedCell>(), len) }?;
    if !cells.iter().all(|checked| is_usable(&checked.cell)) {
        return Err(Fault::Argument("a cell has an unknown kind or null text"));
    }
    Ok(cells)
}

/// The cells, if all are text. Predicting is a tenth faster when it is compiled for text alone.
///
/// # Safety
///
/// As for [`cells`].
#[cfg(not(target_os = "none"))]
#[inline]
pub unsafe fn text_cells<'a>(start: *const Cell, len: usize) -> Option<&'a [TextCell<'a>]> {
    // SAFETY: The caller promises the cells, and a `TextCell` is laid out as a `Cell`.
    let cells = unsafe { items(start.cast::<TextCell>(), len) }.ok()?;
    if cells.iter().all(|text| is_usable_text(&text.0.cell)) { Some(cells) } else { None }
}

impl<'a> From<TextCell<'a>> for CoreCell<'a> {
    #[inline(always)]
    fn from(text: TextCell<'a>) -> Self {
        let cell = text.0.cell;
        // SAFETY: A `TextCell` has passed `is_usable_text`, and its text lives for `'a`.
        Self::Text(unsafe { slice::from_raw_parts(cell.value.text.cast(), cell.len) })
    }
}

impl<'a> From<CheckedCell<'a>> for CoreCell<'a> {
    #[inline(always)]
    fn from(checked: CheckedCell<'a>) -> Self {
        let Cell { kind, value, .. } = checked.cell;
        if kind == TEXT {
            return TextCell(checked).into();
        }
        // SAFETY: `Kind` is a `u32` with a variant for each number up to `LAST_KIND`, and `cells`
        // has refused any larger one.
        let kind = unsafe { mem::transmute::<u32, Kind>(kind) };
        // SAFETY: Each arm reads the member that its kind names, which is the one that is set.
        unsafe {
            match kind {
                Kind::PairnetCellInteger => Self::Integer(value.i64),
                Kind::PairnetCellUnsigned => Self::Unsigned(value.u64),
                Kind::PairnetCellFloat => Self::Float(value.f32),
                Kind::PairnetCellDouble => Self::Double(value.f64),
                Kind::PairnetCellAbsent => Self::Absent,
                Kind::PairnetCellMissing | Kind::PairnetCellText => Self::Missing,
            }
        }
    }
}
