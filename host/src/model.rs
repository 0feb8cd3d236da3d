//! A saved model: mapped, checked, and verified as it is used.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use memmap2::Mmap;
use pairnet_core::file::File;
use pairnet_core::memory::Memory;
use pairnet_core::sparse::{self, Batch};
use rayon::prelude::*;
use self_cell::self_cell;

use crate::heap::{Heap, Pages};
use crate::schema::Notes;
use crate::text::printable;
use crate::{Error, Learner, Predictor, Result, Schema, dense};

/// A file of up to this many blocks is verified at open, which then takes under a millisecond.
const SMALL_MODEL: usize = 512;

enum Bytes {
    Mapped(Mmap),
    Private(Pages<u8>),
}

/// What a file holds.
struct Contents<'a> {
    file: File<'a>,
    family: Family<'a>,
    notes: Notes,
}

enum Family<'a> {
    Sparse(sparse::Predictor<'a>, Schema),
    Dense(pairnet_core::dense::Predictor<'a>, dense::Schema),
}

impl<'a> Contents<'a> {
    fn open(bytes: &'a Bytes) -> Result<Self, pairnet_core::Error> {
        let file = File::parse(bytes.as_slice())?;
        let notes = Notes::open(&file)?;
        if file.has(pairnet_core::dense::sections::HEAD) {
            let core = pairnet_core::dense::Predictor::open(&file)?;
            let family = Family::Dense(core, dense::Schema::open(&file, &core)?);
            return Ok(Self { file, family, notes });
        }
        let sparse = sparse::Predictor::open_unverified(&file)?;
        let schema = Schema::open(&file, notes.origin.clone())?;
        if schema.fields() != sparse.connections().fields() {
            return Err(pairnet_core::Error::Malformed("schema"));
        }
        Ok(Self { file, family: Family::Sparse(sparse, schema), notes })
    }
}

impl Bytes {
    fn as_slice(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Private(pages) => pages,
        }
    }
}

self_cell!(
    struct Opened {
        owner: Bytes,
        #[covariant]
        dependent: Contents,
    }
);

/// A model file. It is immutable, and can be shared between threads.
pub struct Model {
    name: String,
    opened: Opened,
    backend: pairnet_core::simd::Backend,
    /// A bit for each block that has matched its checksum, and how many have not yet.
    verified: Vec<AtomicU64>,
    unverified: AtomicUsize,
    /// The values that batches have looked up.
    lookups: AtomicUsize,
}

impl Model {
    /// Maps a model, and reads only its header and small tables. Each other block is verified when a
    /// prediction first depends on it.
    ///
    /// Saving over the file is safe, since that renames a new one into place. Writing into it, as
    /// `cp` does, is not; where that may happen, use [`Model::read`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = std::fs::File::open(path).map_err(Error::io(path))?;
        if !file.metadata().map_err(Error::io(path))?.is_file() {
            let mut bytes = Vec::new();
            (&file).read_to_end(&mut bytes).map_err(Error::io(path))?;
            return Self::copy(&bytes, &path.to_string_lossy());
        }
        // SAFETY: no program of ours writes into a model file, and the docs ask the same of others.
        let map = unsafe { Mmap::map(&file) }.map_err(Error::io(path))?;
        Self::new(Bytes::Mapped(map), &path.to_string_lossy())
    }

    /// Reads a model into private memory and verifies all of it, so that nothing that happens to the
    /// file afterwards matters.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            let mut file = std::fs::File::open(path)?;
            let len = usize::try_from(file.metadata()?.len()).ok();
            let mut pages =
                len.and_then(|len| Heap.allocate(len)).ok_or(std::io::ErrorKind::OutOfMemory)?;
            file.read_exact(&mut pages).map(|()| pages)
        };
        let model =
            Self::new(Bytes::Private(read().map_err(Error::io(path))?), &path.to_string_lossy())?;
        model.verify().map(|()| model)
    }

    /// Copies a model's bytes, and verifies all of them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::copy(bytes, "the model")
    }

    /// Like [`Model::from_bytes`], with a name for messages.
    pub fn copy(bytes: &[u8], name: &str) -> Result<Self> {
        let pages = Heap.copy(bytes).ok_or(pairnet_core::Error::Full("the model"))?;
        let model = Self::new(Bytes::Private(pages), name)?;
        model.verify().map(|()| model)
    }

    fn new(bytes: Bytes, name: &str) -> Result<Self> {
        let name = printable(name);
        let opened = Opened::try_new(bytes, |bytes| Contents::open(bytes))
            .map_err(|source| Error::Model { name: name.clone(), source })?;
        let blocks = opened.borrow_dependent().file.blocks();
        let verified = (0..blocks.len().div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        let (unverified, lookups) = (blocks.len().into(), 0.into());
        let model =
            Self { name, opened, backend: crate::backend()?, verified, unverified, lookups };
        if blocks.len() <= SMALL_MODEL {
            model.verify_blocks(blocks)?;
        }
        Ok(model)
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's bytes, which may not be verified yet.
    pub fn bytes(&self) -> &[u8] {
        self.opened.borrow_owner().as_slice()
    }

    /// The file's sections.
    pub fn file(&self) -> &File<'_> {
        &self.opened.borrow_dependent().file
    }

    /// Whatever a front end keeps with the model.
    pub fn user(&self) -> &serde_json::Map<String, serde_json::Value> {
        &self.opened.borrow_dependent().notes.user
    }

    /// Verifies every block that has not been yet. Predictions are a little faster afterwards.
    pub fn verify(&self) -> Result<()> {
        let blocks = self.file().blocks().len();
        if self.is_verified() {
            return Ok(());
        }
        let stretch = |number: usize| {
            self.verify_blocks(number * SMALL_MODEL..blocks.min((number + 1) * SMALL_MODEL))
        };
        (0..blocks.div_ceil(SMALL_MODEL))
            .into_par_iter()
            .map(stretch)
            .find_first(Result::is_err)
            .unwrap_or(Ok(()))
    }

    /// Whether it is softmax regression or a multilayer perceptron, and not a sparse model.
    pub fn is_dense(&self) -> bool {
        matches!(self.opened.borrow_dependent().family, Family::Dense(..))
    }

    /// The view that predicts with a dense model.
    pub fn dense_predictor(&self) -> Result<dense::Predictor<'_>> {
        let Contents { family: Family::Dense(core, schema), notes, .. } =
            self.opened.borrow_dependent()
        else {
            return Err(self.error(pairnet_core::Error::WrongFamily("dense")));
        };
        Ok(dense::Predictor { core: core.with_backend(self.backend), schema, user: &notes.user })
    }

    /// A copy of a dense model that can go on learning. An export has none.
    pub fn dense_learner(&self) -> Result<dense::Learner> {
        let dense::Predictor { schema, user, .. } = self.dense_predictor()?;
        let core = pairnet_core::dense::Learner::resume(&mut Heap, self.file());
        dense::Learner::assemble(
            core.map_err(|source| self.error(source))?,
            schema.clone(),
            user.clone(),
        )
    }

    /// The view that predicts with a sparse model.
    pub fn predictor(&self) -> Result<Predictor<'_>> {
        let Contents { family: Family::Sparse(sparse, schema), notes, .. } =
            self.opened.borrow_dependent()
        else {
            return Err(self.error(pairnet_core::Error::WrongFamily("sparse")));
        };
        let core = sparse.with_backend(self.backend);
        Ok(Predictor { core, schema, novelty: &notes.novelty, unverified: Some(self) })
    }

    /// A copy of a sparse model that can go on learning. An export has none.
    pub fn learner(&self) -> Result<Learner> {
        let (Contents { file, notes, .. }, schema) =
            (self.opened.borrow_dependent(), self.predictor()?.schema);
        self.verify()?;
        let core = sparse::Learner::resume_verified(&mut Heap, file, None)
            .map_err(|source| self.error(source))?;
        let mut learner = Learner::assemble(core, schema.clone())?;
        (learner.novelty, learner.user) = (notes.novelty.clone(), notes.user.clone());
        Ok(learner)
    }

    #[inline]
    pub(crate) fn is_verified(&self) -> bool {
        self.unverified.load(Relaxed) == 0
    }

    /// Verifies all that the logits of a batch depend on.
    #[inline]
    pub(crate) fn verify_for(&self, predictor: &sparse::Predictor, batch: &Batch) -> Result<()> {
        /// A batch of this many values can bear the wait for the whole file; a single row cannot.
        const LARGE_BATCH: usize = 4096;
        if self.is_verified() {
            return Ok(());
        }
        let values = batch.values.len() + batch.extras.len();
        if values >= LARGE_BATCH
            && self.lookups.fetch_add(values, Relaxed) > 4 * self.file().blocks().len()
        {
            return self.verify();
        }
        let mut verdict = Ok(());
        predictor.touched(batch, |part| {
            if verdict.is_ok() {
                verdict = self.verify_blocks(self.file().blocks_of(part));
            }
        });
        verdict
    }

    #[inline]
    fn verify_blocks(&self, blocks: Range<usize>) -> Result<()> {
        for block in blocks {
            let (word, bit) = (&self.verified[block / 64], 1 << (block % 64));
            if word.load(Relaxed) & bit == 0 {
                self.file().verify(block..block + 1).map_err(|source| self.error(source))?;
                if word.fetch_or(bit, Relaxed) & bit == 0 {
                    self.unverified.fetch_sub(1, Relaxed);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn error(&self, source: pairnet_core::Error) -> Error {
        Error::Model { name: self.name.clone(), source }
    }
}
