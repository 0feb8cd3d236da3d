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

    fn take<T: Pod>(&mut self, lines: usize, len: usize) -> Option<Piece<'a, T>> {
        let bytes = bytemuck::cast_slice_mut::<_, u8>(self.0.split_off_mut(..lines)?);
        let whole_items = bytes.len() - bytes.len() % size_of::<T>();
        let room = bytemuck::try_cast_slice_mut(&mut bytes[..whole_items]).ok()?;
        (len <= room.len()).then_some(Piece { room, len })
    }
}

impl<'a> Memory for Arena<'a> {
    const ELASTIC: bool = false;
    type Buffer<T: Pod> = Piece<'a, T>;

    fn allocate<T: Pod>(&mut self, len: usize) -> Option<Piece<'a, T>> {
        self.take(len.checked_mul(size_of::<T>())?.div_ceil(size_of::<Line>()), len)
    }

    fn allocate_last<T: Pod>(&mut self, len: usize) -> Option<Piece<'a, T>> {
        self.take(self.0.len(), len)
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
        &self.room[..self.len]
    }
}

impl<T> DerefMut for Piece<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.room[..self.len]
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
