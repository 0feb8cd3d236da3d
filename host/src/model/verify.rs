//! Reading a file's blocks and comparing them with their checksums, each when it is first needed.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use pairnet_core::file::{BLOCK, File};
use pairnet_core::sparse::{Batch, Predictor, sections};
use rayon::prelude::*;

use super::paged::Paged;
use crate::heap::check_room;
use crate::sparse::Verify;
use crate::{Error, Result};

/// So many blocks are verified in under a millisecond.
const STRETCH: usize = 512;
/// The size of a file that takes no time worth saving to read and verify.
pub(super) const SMALL_FILE: usize = STRETCH * BLOCK;
/// A batch of this many values can bear the wait for the whole file; a single row cannot.
const LARGE_BATCH: usize = 4096;
/// Once large batches have looked up this many values for each block, most blocks will be needed.
const LOOKUPS_PER_BLOCK: usize = 4;

/// Reads all that opening a model looks at: everything but a sparse model's index, weights and tallies.
pub(super) fn read_front(paged: &Paged) -> io::Result<()> {
    paged.read(0..BLOCK)?;
    // Opening will say what is wrong with the header.
    let Ok(file) = File::parse(paged.bytes()) else { return Ok(()) };
    let large =
        [sections::BUCKETS, sections::FLOAT_WEIGHTS, sections::BYTE_WEIGHTS, sections::TALLIES];
    for (tag, bytes) in file.sections() {
        if !(file.has(sections::HEAD) && large.contains(&tag)) {
            read_blocks(paged, &file, file.blocks_of(bytes))?;
        }
    }
    Ok(())
}

/// Reads some blocks, and their checksums, with which the file ends.
fn read_blocks(paged: &Paged, file: &File, blocks: Range<usize>) -> io::Result<()> {
    let checksum_at =
        |block: usize| paged.bytes().len() - (file.blocks().len() - block) * size_of::<u32>();
    paged.read(blocks.start * BLOCK..blocks.end * BLOCK)?;
    paged.read(checksum_at(blocks.start)..checksum_at(blocks.end))
}

pub(super) struct Verifier<'a> {
    pub file: File<'a>,
    /// Where the blocks come from, unless all are there already.
    paged: Option<&'a Paged>,
    pub name: String,
    /// A bit for each block that has matched its checksum, and how many have not yet.
    verified: Vec<AtomicU64>,
    unverified: AtomicUsize,
    /// The values that large batches have looked up.
    lookups: AtomicUsize,
}

impl<'a> Verifier<'a> {
    pub fn new(file: File<'a>, paged: Option<&'a Paged>, name: &str) -> Self {
        let blocks = file.blocks().len();
        Self {
            file,
            paged,
            name: name.to_owned(),
            verified: (0..blocks.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            unverified: blocks.into(),
            lookups: 0.into(),
        }
    }

    /// Whether verifying all of the file takes no time worth saving.
    pub fn is_small(&self) -> bool {
        self.file.blocks().len() <= STRETCH
    }

    /// The error for a fault in this file.
    pub fn error(&self, source: pairnet_core::Error) -> Error {
        Error::Model { name: self.name.clone(), source }
    }

    #[inline]
    fn verify_blocks(&self, blocks: Range<usize>) -> Result<()> {
        let is_verified =
            |block: usize| self.verified[block / 64].load(Acquire) >> (block % 64) & 1 == 1;
        if blocks.clone().all(is_verified) {
            return Ok(());
        }
        self.read_and_compare(blocks).map_err(|error| match self.paged {
            Some(paged) if paged.has_changed() => Error::io(&self.name)(io::Error::other(
                "the file was written into while the model was in use; open it again",
            )),
            _ => error,
        })
    }

    fn read_and_compare(&self, blocks: Range<usize>) -> Result<()> {
        if let Some(paged) = self.paged {
            read_blocks(paged, &self.file, blocks.clone()).map_err(Error::io(&self.name))?;
        }
        for block in blocks {
            let word = &self.verified[block / 64];
            let bit = 1 << (block % 64);
            if word.load(Acquire) & bit == 0 {
                self.file.verify(block..block + 1).map_err(|source| self.error(source))?;
                if word.fetch_or(bit, Release) & bit == 0 {
                    self.unverified.fetch_sub(1, Release);
                }
            }
        }
        Ok(())
    }
}

impl Verify for Verifier<'_> {
    fn is_verified(&self) -> bool {
        self.unverified.load(Acquire) == 0
    }

    fn verify(&self) -> Result<()> {
        let blocks = self.file.blocks();
        if self.is_verified() {
            return Ok(());
        }
        // A small model must not start the threads of a caller who uses none.
        if self.is_small() {
            return self.verify_blocks(blocks);
        }
        if let Some(paged) = self.paged {
            paged.expect_all();
        }
        let stretch = |number: usize| {
            if self.paged.is_some() {
                check_room(STRETCH * BLOCK, "the model")?;
            }
            self.verify_blocks(number * STRETCH..blocks.end.min((number + 1) * STRETCH))
        };
        let verdicts = (0..blocks.len().div_ceil(STRETCH)).into_par_iter().map(stretch);
        verdicts.find_first(Result::is_err).unwrap_or(Ok(()))
    }

    fn verify_for(&self, predictor: &Predictor, batch: &Batch) -> Result<()> {
        if self.is_verified() {
            return Ok(());
        }
        let values = batch.values.len() + batch.extras.len();
        if values >= LARGE_BATCH
            && self.lookups.fetch_add(values, Relaxed)
                > LOOKUPS_PER_BLOCK * self.file.blocks().len()
        {
            return self.verify();
        }
        let mut verdict = Ok(());
        predictor.touched(batch, |part| {
            if verdict.is_ok() {
                verdict = self.verify_blocks(self.file.blocks_of(part));
            }
        });
        verdict
    }
}
