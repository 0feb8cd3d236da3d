//! From C's pointers to checked references, with nothing copied.

use core::marker::PhantomData;
use core::slice;

use pairnet_core::cell::Cell as CoreCell;

use crate::cell::{Cell, Kind};
use crate::status::{Fault, Result};

const NULL: Fault = Fault::Argument("a pointer is null or misaligned, or a count is too large");

fn is_sound<T>(start: *const T, len: usize) -> bool {
    !start.is_null() && start.is_aligned() && len <= isize::MAX as usize / size_of::<T>()
}

pub unsafe fn items<'a, T>(start: *const T, len: usize) -> Result<&'a [T]> {
    match len {
        0 => Ok(&[]),
        _ if is_sound(start, len) => Ok(unsafe { slice::from_raw_parts(start, len) }),
        _ => Err(NULL),
    }
}

pub unsafe fn items_mut<'a, T>(start: *mut T, len: usize) -> Result<&'a mut [T]> {
    match len {
        0 => Ok(&mut []),
        _ if is_sound(start, len) => Ok(unsafe { slice::from_raw_parts_mut(start, len) }),
        _ => Err(NULL),
    }
}

pub unsafe fn item<'a, T>(at: *const T) -> Result<&'a T> {
    Ok(&unsafe { items(at, 1) }?[0])
}

pub unsafe fn item_mut<'a, T>(at: *mut T) -> Result<&'a mut T> {
    Ok(&mut unsafe { items_mut(at, 1) }?[0])
}

/// A cell of a known kind, whose text lives for `'a`.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Checked<'a>(Cell, PhantomData<&'a [u8]>);

#[inline]
pub unsafe fn cells<'a>(start: *const Cell, len: usize) -> Result<&'a [Checked<'a>]> {
    let is_cell = |Checked(cell, _): &Checked| match cell.kind {
        TEXT => is_sound(unsafe { cell.value.text }, cell.len),
        kind => kind <= Kind::PairnetCellAbsent as u32,
    };
    let cells = unsafe { items(start.cast(), len) }?;
    let sound = cells.iter().all(is_cell);
    if sound { Ok(cells) } else { Err(Fault::Argument("a cell has an unknown kind or null text")) }
}

/// A cell that is known to be text.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(Checked<'a>);

/// The cells, if all are text. Code for those alone is a tenth faster.
#[cfg(not(target_os = "none"))]
#[inline]
pub unsafe fn texts<'a>(start: *const Cell, len: usize) -> Option<&'a [Text<'a>]> {
    let is_text = |Text(Checked(cell, _)): &Text| {
        cell.kind == TEXT && is_sound(unsafe { cell.value.text }, cell.len)
    };
    unsafe { items(start.cast(), len) }.ok().filter(|cells| cells.iter().all(is_text))
}

impl<'a> From<Text<'a>> for CoreCell<'a> {
    #[inline(always)]
    fn from(Text(Checked(cell, _)): Text<'a>) -> Self {
        Self::Text(unsafe { slice::from_raw_parts(cell.value.text.cast(), cell.len) })
    }
}

const TEXT: u32 = Kind::PairnetCellText as u32;

impl<'a> From<Checked<'a>> for CoreCell<'a> {
    #[inline(always)]
    fn from(cell: Checked<'a>) -> Self {
        let Cell { kind, value, .. } = cell.0;
        // SAFETY: `cells` has checked the kind, which names the member that is set.
        unsafe {
            if kind == TEXT {
                return Text(cell).into();
            }
            match core::mem::transmute::<u32, Kind>(kind) {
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
