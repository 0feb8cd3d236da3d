//! Comparing a file's blocks with their checksums, each when it is first needed.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use pairnet_core::file::File;
use pairnet_core::sparse::{Batch, Predictor};
use rayon::prelude::*;

use crate::sparse::Verify;
use crate::{Error, Result};

/// So many blocks are verified in under a millisecond.
const STRETCH: usize = 512;
/// A batch of this many values can bear the wait for the whole file; a single row cannot.
const LARGE_BATCH: usize = 4096;
/// Once large batches have looked up this many values for each block, most blocks will be needed.
const LOOKUPS_PER_BLOCK: usize = 4;

pub(super) struct Verifier<'a> {
    pub file: File<'a>,
    pub name: String,
    /// A bit for each block that has matched its checksum, and how many have not yet.
    verified: Vec<AtomicU64>,
    unverified: AtomicUsize,
    /// The values that large batches have looked up.
    lookups: AtomicUsize,
}

impl<'a> Verifier<'a> {
    pub fn new(file: File<'a>, name: &str) -> Self {
        let blocks = file.blocks().len();
        Self {
            file,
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
        for block in blocks {
            let word = &self.verified[block / 64];
            let bit = 1 << (block % 64);
            if word.load(Relaxed) & bit == 0 {
                self.file.verify(block..block + 1).map_err(|source| self.error(source))?;
                if word.fetch_or(bit, Relaxed) & bit == 0 {
                    self.unverified.fetch_sub(1, Relaxed);
                }
            }
        }
        Ok(())
    }
}

impl Verify for Verifier<'_> {
    fn is_verified(&self) -> bool {
        self.unverified.load(Relaxed) == 0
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
        let stretch = |number: usize| {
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
