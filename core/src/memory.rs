//! Where a learner's buffers come from: the heap on a host, one static [`Arena`] on a device.

use core::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::simd::Line;

/// A source of zeroed buffers, aligned to 64 bytes.
///
/// # Safety
/// A new buffer must hold exactly the items that were asked for: zeros, or the copied ones. Kernels
/// read weights without bounds checks, at offsets that they take from tables in these buffers.
pub unsafe trait Memory {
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
///
/// # Safety
/// It must behave as a plain slice does: every dereference gives the same items, as they were last
/// written, and only [`Buffer::grow`] changes their number, never downward.
pub unsafe trait Buffer<T>: DerefMut<Target = [T]> {
    /// A length that it can never grow beyond.
    fn max_len(&self) -> usize;

    /// Appends zeros until there are at least `len` items, or returns `None` if there is no room.
    #[must_use]
    fn grow(&mut self, len: usize) -> Option<()>;
}

/// Hands out consecutive parts of one block that the caller owns.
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

// SAFETY: the block was cleared, and no part of it is handed out twice.
unsafe impl<'a> Memory for Arena<'a> {
    const ELASTIC: bool = false;
    type Buffer<T: Pod> = ArenaBuffer<'a, T>;

    fn allocate<T: Pod>(&mut self, len: usize) -> Option<ArenaBuffer<'a, T>> {
        let bytes = self.take(len.checked_mul(size_of::<T>())?)?;
        let items = bytemuck::try_cast_slice_mut(bytes).ok()?;
        Some(ArenaBuffer { items, len })
    }

    fn allocate_last<T: Pod>(&mut self, len: usize) -> Option<ArenaBuffer<'a, T>> {
        let rest = self.allocate(size_of_val(self.0) / size_of::<T>())?;
        (len <= rest.len).then_some(ArenaBuffer { len, ..rest })
    }
}

/// A buffer inside an [`Arena`].
#[derive(Debug)]
pub struct ArenaBuffer<'a, T: 'static> {
    /// The items in use, followed by the zeros that it can grow into.
    items: &'a mut [T],
    len: usize,
}

impl<T> Deref for ArenaBuffer<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

impl<T> DerefMut for ArenaBuffer<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.len]
    }
}

// SAFETY: it is the front of a slice that it alone borrows, and `len` only rises.
unsafe impl<T> Buffer<T> for ArenaBuffer<'_, T> {
    fn max_len(&self) -> usize {
        self.items.len()
    }

    fn grow(&mut self, len: usize) -> Option<()> {
        if len > self.items.len() {
            return None;
        }
        self.len = self.len.max(len);
        Some(())
    }
}
