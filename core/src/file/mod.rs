//! The model file: a header, tagged sections aligned to 64 bytes, and a checksum for each block.
//!
//! This module knows the container; each model knows its own sections. `docs/format.md` specifies
//! both, byte by byte.

mod write;

use core::ops::Range;

use bytemuck::{Pod, Zeroable};
pub use write::{Emit, Writer};
use xxhash_rust::xxh32::xxh32;

use crate::Error;

const _: () = assert!(cfg!(target_endian = "little"), "models are read in place, little-endian");

/// The first eight bytes of every model.
pub const MAGIC: [u8; 8] = *b"\x89PAIRNET";
/// The format version that this release writes.
pub const VERSION: u32 = 2;
/// The bytes that one checksum covers.
pub const BLOCK: usize = 4096;
/// The alignment of every section, and so of the whole file in memory.
pub const ALIGN: usize = 64;
const MAX_SECTIONS: usize = 32;

/// The name of a section: four ASCII characters. A reader may pass over one that it does not know
/// only if it starts with a lower-case letter.
pub type Tag = [u8; 4];

/// What hosts know about a model beyond what predicting needs, as JSON.
pub const NOTES: Tag = *b"NOTE";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    /// The checksum of all that follows, to the end of the section table. It seeds the block
    /// checksums.
    checksum: u32,
    /// The checksum of the first section. It differs between models, so their blocks cannot be
    /// mixed.
    stamp: u32,
    sections: u32,
    /// None is defined, and a reader refuses any that is set.
    flags: u64,
}

/// Where the bytes under [`Header::checksum`] begin.
const CHECKED_FROM: usize = 16;

/// One line of the section table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SectionHeader {
    tag: Tag,
    /// As in the header.
    flags: u32,
    len: u64,
}

/// The first offset after the header and its table of `sections` entries.
const fn header_end(sections: usize) -> usize {
    size_of::<Header>() + sections * size_of::<SectionHeader>()
}

/// The length of a file with these sections, up to its checksums, if a `usize` can hold that.
fn body_len(entries: &[SectionHeader]) -> Option<usize> {
    let mut end = header_end(entries.len()).next_multiple_of(ALIGN);
    for entry in entries {
        end = end.checked_add(entry.len.try_into().ok()?)?.checked_next_multiple_of(ALIGN)?;
    }
    Some(end)
}

/// The seed of the header's checksum, through which that covers the version too.
const fn header_seed(version: u32) -> u32 {
    version - 1
}

fn block_seed(header_checksum: u32, block: usize) -> u32 {
    header_checksum.wrapping_add(block as u32)
}

/// A model's bytes, with header and lengths checked.
#[derive(Clone, Copy)]
pub struct File<'a> {
    body: &'a [u8],
    entries: &'a [SectionHeader],
    checksums: &'a [u32],
    header_checksum: u32,
    version: u32,
}

impl<'a> File<'a> {
    /// Checks the header and that the length is exactly as declared. Reads nothing else.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if bytes.is_empty() || bytes.iter().zip(MAGIC).any(|(&byte, magic)| byte != magic) {
            return Err(Error::NotAModel);
        }
        let header = bytes.get(..size_of::<Header>()).ok_or(Error::CutShort)?;
        if !bytes.as_ptr().addr().is_multiple_of(ALIGN) {
            return Err(Error::Misaligned);
        }
        let header: &Header = bytemuck::try_from_bytes(header).map_err(|_| Error::Misaligned)?;
        if !(1..=VERSION).contains(&header.version) {
            return Err(Error::Version(header.version));
        }
        if header.sections as usize > MAX_SECTIONS {
            return Err(Error::Damaged(0));
        }
        let front = bytes.get(..header_end(header.sections as usize)).ok_or(Error::CutShort)?;
        if xxh32(&front[CHECKED_FROM..], header_seed(header.version)) != header.checksum {
            return Err(Error::Damaged(0));
        }
        let entries: &[SectionHeader] = cast(&front[size_of::<Header>()..])?;
        if header.flags != 0 || entries.iter().any(|entry| entry.flags != 0) {
            return Err(Error::Unknown);
        }
        let body_len = body_len(entries).ok_or(Error::CutShort)?;
        let (body, checksums) = bytes.split_at_checked(body_len).ok_or(Error::CutShort)?;
        match checksums.len().cmp(&(body_len.div_ceil(BLOCK) * size_of::<u32>())) {
            core::cmp::Ordering::Less => Err(Error::CutShort),
            core::cmp::Ordering::Greater => Err(Error::TrailingBytes),
            core::cmp::Ordering::Equal => {
                let checksums = cast(checksums)?;
                let Header { checksum: header_checksum, version, .. } = *header;
                Ok(Self { body, entries, checksums, header_checksum, version })
            }
        }
    }

    /// The format version that it was written in.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Fails if it has a section that a reader needs, and that is in none of the `known` lists.
    pub(crate) fn check_known(&self, known: &[&[Tag]]) -> Result<(), Error> {
        let is_known = |tag: &Tag| *tag == NOTES || known.iter().any(|list| list.contains(tag));
        let is_needed = |tag: &Tag| self.version > 1 && !tag[0].is_ascii_lowercase();
        if self.entries.iter().any(|entry| is_needed(&entry.tag) && !is_known(&entry.tag)) {
            return Err(Error::Unknown);
        }
        Ok(())
    }

    /// Whether there is a section with this tag.
    pub fn has(&self, tag: Tag) -> bool {
        self.entries.iter().any(|entry| entry.tag == tag)
    }

    /// A section, verified against its checksums. One that is not there is empty.
    pub fn section<T: Pod>(&self, tag: Tag) -> Result<&'a [T], Error> {
        cast(self.verified_bytes(tag)?)
    }

    /// A section that holds exactly one `T`, verified.
    pub fn record<T: Pod>(&self, tag: Tag) -> Result<&'a T, Error> {
        match self.section(tag)? {
            [record] => Ok(record),
            _ => Err(Error::Malformed("section length")),
        }
    }

    /// A section that is too large to read at open. Its blocks are the caller's to verify.
    pub fn unverified_section<T: Pod>(&self, tag: Tag) -> Result<&'a [T], Error> {
        cast(self.bytes(tag))
    }

    /// The numbers of all blocks.
    pub fn blocks(&self) -> Range<usize> {
        0..self.checksums.len()
    }

    /// The numbers of the blocks that hold `part`, which is a slice of this file.
    #[inline]
    pub fn blocks_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr().wrapping_sub(self.body.as_ptr().addr());
        if part.is_empty() { 0..0 } else { start / BLOCK..(start + part.len()).div_ceil(BLOCK) }
    }

    /// Compares blocks with their checksums.
    pub fn verify(&self, blocks: Range<usize>) -> Result<(), Error> {
        for block in blocks.start..blocks.end.min(self.checksums.len()) {
            let bytes = &self.body[block * BLOCK..self.body.len().min((block + 1) * BLOCK)];
            if xxh32(bytes, block_seed(self.header_checksum, block)) != self.checksums[block] {
                return Err(Error::Damaged(block * BLOCK));
            }
        }
        Ok(())
    }

    /// Every section's tag and unverified bytes, in file order.
    pub fn sections(&self) -> impl Iterator<Item = (Tag, &'a [u8])> + use<'a> {
        let body = self.body;
        self.entries.iter().scan(header_end(self.entries.len()), move |end, entry| {
            let start = end.next_multiple_of(ALIGN);
            *end = start + entry.len as usize;
            Some((entry.tag, body.get(start..*end)?))
        })
    }

    fn verified_bytes(&self, tag: Tag) -> Result<&'a [u8], Error> {
        let bytes = self.bytes(tag);
        self.verify(self.blocks_of(bytes))?;
        Ok(bytes)
    }

    fn bytes(&self, tag: Tag) -> &'a [u8] {
        // A missing section is an empty slice of the body, which is aligned for any type.
        let found = self.sections().find(|&(other, _)| other == tag);
        found.map_or(&self.body[..0], |(_, bytes)| bytes)
    }
}

fn cast<T: Pod>(bytes: &[u8]) -> Result<&[T], Error> {
    bytemuck::try_cast_slice(bytes).map_err(|_| Error::Malformed("section length"))
}
