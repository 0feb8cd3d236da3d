//! Where a learner's buffers come from: the heap on a host, one static [`Arena`] on a device.

use core::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::simd::Line;

/// A source of zeroed buffers, aligned to 64 bytes.
pub trait Memory {
    /// Whether every buffer can grow. If not, value indexes take their final size at the start.
    const ELASTIC: bool;
    /// The buffers that it hands out.
    type Buffer<T: Pod>: Buffer<T>;

    /// A buffer of `len` zeros, or `None` if there is no room.
    fn allocate<T: Pod>(&mut self, len: usize) -> Option<Self::Buffer<T>>;

    /// Like [`Memory::allocate`], for the last buffer, which may grow into all that is left.
    fn allocate_last<T: Pod>(&mut self, len: usize) -> Option<Self::Buffer<T>> {
        self.allocate(len)
    }

    /// A buffer that holds a copy of `items`.
    fn copy<T: Pod>(&mut self, items: &[T]) -> Option<Self::Buffer<T>> {
        let mut buffer = self.allocate(items.len())?;
        buffer.copy_from_slice(items);
        Some(buffer)
    }
}

/// A slice that may be able to grow.
pub trait Buffer<T>: DerefMut<Target = [T]> {
    /// The most items that it could grow to.
    fn room(&self) -> usize;

    /// Appends zeros until there are at least `len` items, or returns `None` if there is no room.
    #[must_use]
    fn grow(&mut self, len: usize) -> Option<()>;
}

/// Hands out consecutive pieces of one block that the caller owns.
#[derive(Debug)]
pub struct Arena<'a>(&'a mut [Line]);

impl<'a> Arena<'a> {
    /// Clears `block` and takes it over.
    pub fn new(block: &'a mut [Line]) -> Self {
        block.fill(Line::ZERO);
        Self(block)
    }

    fn take(&mut self, bytes: usize) -> Option<&'a mut [u8]> {
        let lines = self.0.split_off_mut(..bytes.div_ceil(size_of::<Line>()))?;
        bytemuck::cast_slice_mut(lines).get_mut(..bytes)
    }
}

impl<'a> Memory for Arena<'a> {
    const ELASTIC: bool = false;
    type Buffer<T: Pod> = Piece<'a, T>;

    fn allocate<T: Pod>(&mut self, len: usize) -> Option<Piece<'a, T>> {
        let bytes = self.take(len.checked_mul(size_of::<T>())?)?;
        let room = bytemuck::try_cast_slice_mut(bytes).ok()?;
        Some(Piece { len: room.len(), room })
    }

    fn allocate_last<T: Pod>(&mut self, len: usize) -> Option<Piece<'a, T>> {
        let whole = self.allocate(size_of_val(self.0) / size_of::<T>())?;
        (len <= whole.len).then_some(Piece { len, ..whole })
    }
}

/// A buffer inside an [`Arena`].
#[derive(Debug)]
pub struct Piece<'a, T: 'static> {
    room: &'a mut [T],
    len: usize,
}

impl<T> Deref for Piece<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `len` never passes the room. A check at every use would be 2% of a learner's code.
        unsafe { self.room.get_unchecked(..self.len) }
    }
}

impl<T> DerefMut for Piece<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { self.room.get_unchecked_mut(..self.len) }
    }
}

impl<T> Buffer<T> for Piece<'_, T> {
    fn room(&self) -> usize {
        self.room.len()
    }

    fn grow(&mut self, len: usize) -> Option<()> {
        (len <= self.room.len()).then(|| self.len = self.len.max(len))
    }
}
