//! Writing the container, straight from a model's own buffers.

use bytemuck::{Zeroable, bytes_of, cast_slice};
use xxhash_rust::xxh32::{Xxh32, xxh32};

use super::{
    ALIGN, BLOCK, CHECKED_FROM, Header, MAGIC, MAX_SECTIONS, SectionHeader, Tag, VERSION,
    block_seed, header_end, header_seed,
};
use crate::Error;

/// Receives a model's sections in order. Consecutive slices with one tag form one section.
pub type Emit<'a> = &'a mut dyn FnMut(Tag, &[u8]);

/// Lays out a model file. The body and its checksums are separate passes over the same sections,
/// so that neither needs a buffer and a host can run the two side by side.
pub struct Writer<F> {
    sections: F,
    header: Header,
    entries: [SectionHeader; MAX_SECTIONS],
}

impl<F: Fn(Emit)> Writer<F> {
    /// Measures the sections, which `sections` must give alike on every call.
    ///
    /// # Panics
    /// If there are more than 32 of them.
    pub fn new(sections: F) -> Self {
        let mut entries = [SectionHeader::zeroed(); MAX_SECTIONS];
        let mut count = 0;
        let mut stamp = Xxh32::new(0);
        sections(&mut |tag, bytes| {
            if count == 0 || entries[count - 1].tag != tag {
                count += 1;
            }
            entries[count - 1].tag = tag;
            entries[count - 1].len += bytes.len() as u64;
            if count == 1 {
                stamp.update(bytes);
            }
        });
        let mut header = Header {
            magic: MAGIC,
            version: VERSION,
            stamp: stamp.digest(),
            sections: count as u32,
            ..Header::zeroed()
        };
        let mut checksum = Xxh32::new(header_seed(VERSION));
        checksum.update(&bytes_of(&header)[CHECKED_FROM..]);
        checksum.update(cast_slice(&entries[..count]));
        header.checksum = checksum.digest();
        Self { sections, header, entries }
    }

    /// The length of the whole file, in bytes.
    pub fn size(&self) -> usize {
        let lens = self.entries().iter().map(|entry| entry.len as usize);
        let front = header_end(self.entries().len());
        let body: usize = lens.chain([front]).map(|len| len.next_multiple_of(ALIGN)).sum();
        body + body.div_ceil(BLOCK) * size_of::<u32>()
    }

    /// Gives the file up to its checksums, a slice at a time.
    pub fn body(&self, sink: &mut dyn FnMut(&[u8])) {
        let padding = |len: usize| &[0; ALIGN][..len.next_multiple_of(ALIGN) - len];
        sink(bytes_of(&self.header));
        sink(cast_slice(self.entries()));
        let mut current = None;
        let mut len = header_end(self.entries().len());
        (self.sections)(&mut |tag, bytes| {
            if current.replace(tag) != Some(tag) {
                sink(padding(core::mem::take(&mut len)));
            }
            sink(bytes);
            len += bytes.len();
        });
        sink(padding(len));
    }

    /// Gives the rest of the file, a slice at a time.
    pub fn checksums(&self, sink: &mut dyn FnMut(&[u8])) {
        let seed = |block| block_seed(self.header.checksum, block);
        let mut block = 0;
        let mut filled = 0;
        let mut partial = Xxh32::new(seed(0));
        self.body(&mut |mut bytes| {
            while let Some((rest_of_block, later)) = bytes.split_at_checked(BLOCK - filled) {
                // Hashing a whole block in one call is faster.
                let checksum = if filled == 0 {
                    xxh32(rest_of_block, seed(block))
                } else {
                    partial.update(rest_of_block);
                    partial.digest()
                };
                sink(&checksum.to_le_bytes());
                block += 1;
                filled = 0;
                bytes = later;
                partial.reset(seed(block));
            }
            partial.update(bytes);
            filled += bytes.len();
        });
        if filled > 0 {
            sink(&partial.digest().to_le_bytes());
        }
    }

    /// Gives the whole file, a slice at a time.
    pub fn write(&self, sink: &mut dyn FnMut(&[u8])) {
        self.body(sink);
        self.checksums(sink);
    }

    /// Writes the whole file at the start of `buffer`, and returns that part of it.
    pub fn write_into<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8], Error> {
        let file = buffer.get_mut(..self.size()).ok_or(Error::Full("the saved model"))?;
        let mut end = 0;
        self.write(&mut |bytes| {
            file[end..][..bytes.len()].copy_from_slice(bytes);
            end += bytes.len();
        });
        Ok(file)
    }

    fn entries(&self) -> &[SectionHeader] {
        &self.entries[..self.header.sections as usize]
    }
}
