//! Models of either family: a saved [`Model`], a [`Learner`], and the [`Predictor`] that views both.

mod best;
pub mod export;
pub mod info;
mod learner;
mod merge;
mod notes;
mod output;
mod paged;
mod predictions;
mod predictor;
pub mod score;
mod verify;

use std::io::Read;
use std::path::Path;

pub use learner::Learner;
pub(crate) use learner::Network;
use memmap2::{Mmap, MmapOptions};
pub use merge::merge;
pub use notes::UserNotes;
pub use output::{check_model_output, check_text_output};
use paged::Paged;
use pairnet_core::file::File;
use pairnet_core::memory::Memory;
use pairnet_core::simd::Backend;
use predictor::View;
pub use predictor::{Drift, Predictor, Scratch};
use self_cell::self_cell;
use verify::{SMALL_FILE, Verifier, read_front};

use crate::heap::{Heap, Pages, memory_limit};
use crate::sparse::{self, Scorer, Verify};
use crate::text::printable;
use crate::{Error, Result};

/// Any machine can hold a model of this size twice.
const SURELY_FITS: usize = 32 << 20;
/// Windows refuses to replace a file that any process has mapped, so there none is.
const CAN_MAP: bool = !cfg!(windows);

enum Bytes {
    /// The file itself, which must not be written into.
    Mapped(Mmap),
    /// A large file, read as it is needed.
    Paged(Paged),
    /// A copy of a small file. It is not on the [`Heap`], whose limit takes time to find out.
    Small(Mmap),
    Private(Pages<u8>),
}

impl Bytes {
    fn as_slice(&self) -> &[u8] {
        match self {
            Self::Mapped(map) | Self::Small(map) => map,
            Self::Paged(paged) => paged.bytes(),
            Self::Private(pages) => pages,
        }
    }
}

/// What a file holds.
struct Contents<'a> {
    verifier: Verifier<'a>,
    weights: Weights<'a>,
    notes: notes::Notes,
}

enum Weights<'a> {
    Sparse(pairnet_core::sparse::Predictor<'a>),
    Dense(pairnet_core::dense::Predictor<'a>),
}

impl<'a> Contents<'a> {
    fn open(bytes: &'a Bytes, name: &str, backend: Backend) -> Result<Self, pairnet_core::Error> {
        let file = File::parse(bytes.as_slice())?;
        let (notes, weights) = if file.has(pairnet_core::dense::sections::HEAD) {
            let core = pairnet_core::dense::Predictor::open(&file)?;
            (notes::read_dense(&file, &core)?, Weights::Dense(core.with_backend(backend)))
        } else {
            let core = pairnet_core::sparse::Predictor::open_unverified(&file)?;
            (notes::read_sparse(&file, &core)?, Weights::Sparse(core.with_backend(backend)))
        };
        let paged = if let Bytes::Paged(paged) = bytes { Some(paged) } else { None };
        Ok(Self { verifier: Verifier::new(file, paged, name), weights, notes })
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
pub struct Model(Opened);

impl Model {
    /// Reads a small model whole. Of a large one it reads the header and the small tables; each
    /// other block is read into private memory and verified when a prediction first depends on it.
    ///
    /// Saving over the file is safe, since that renames a new one into place. After writing into it,
    /// as `cp` does, a prediction is either that of the model as it was opened, or an error.
    ///
    /// A model that is too large to hold twice, as learning from it needs, is [mapped](Model::map).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.to_string_lossy();
        let mut file = std::fs::File::open(path).map_err(Error::io(path))?;
        let metadata = file.metadata().map_err(Error::io(path))?;
        if !metadata.is_file() {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(Error::io(path))?;
            return Self::copy(&bytes, &name);
        }
        let len = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
        if len <= SMALL_FILE {
            return Self::new(Bytes::Small(read_small(file, len).map_err(Error::io(path))?), &name);
        }
        // Finding the limit takes time, which most models are spared.
        if CAN_MAP && len > SURELY_FITS && len > memory_limit() / 2 {
            return Self::map(path);
        }
        let paged = Paged::new(file, len).map_err(Error::io(path))?;
        read_front(&paged).map_err(Error::io(path))?;
        Self::new(Bytes::Paged(paged), &name)
    }

    /// Maps a model, so that all processes which do so share its memory. Each block is verified when
    /// a prediction first depends on it.
    ///
    /// Writing into the file, as `cp` does, then gives wrong numbers or kills the process.
    ///
    /// On Windows, where a mapped file could not be replaced, this is [`Model::open`].
    pub fn map(path: impl AsRef<Path>) -> Result<Self> {
        if !CAN_MAP {
            return Self::open(path);
        }
        let path = path.as_ref();
        let file = std::fs::File::open(path).map_err(Error::io(path))?;
        // SAFETY: no program of ours writes into a model file, and the docs ask the same of others.
        let map = unsafe { Mmap::map(&file) }.map_err(Error::io(path))?;
        Self::new(Bytes::Mapped(map), &path.to_string_lossy())
    }

    /// Reads a model into private memory and verifies all of it, so that nothing that happens to the
    /// file afterwards matters.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let pages = read_pages(path).map_err(Error::io(path))?;
        Self::new(Bytes::Private(pages), &path.to_string_lossy())
    }

    /// Copies a model's bytes, and verifies all of them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::copy(bytes, "the model")
    }

    /// Like [`Model::from_bytes`], with a name for messages.
    pub fn copy(bytes: &[u8], name: &str) -> Result<Self> {
        let pages = Heap.copy(bytes).ok_or(pairnet_core::Error::Full("the model"))?;
        Self::new(Bytes::Private(pages), name)
    }

    fn new(bytes: Bytes, name: &str) -> Result<Self> {
        let name = printable(name);
        let backend = crate::backend()?;
        let is_private = matches!(bytes, Bytes::Private(_));
        let opened = Opened::try_new(bytes, |bytes| Contents::open(bytes, &name, backend));
        let model = Self(opened.map_err(|source| Error::Model { name, source })?);
        if is_private || model.verifier().is_small() {
            model.verify()?;
        }
        Ok(model)
    }

    fn verifier(&self) -> &Verifier<'_> {
        &self.0.borrow_dependent().verifier
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.verifier().name
    }

    /// The size of the file.
    pub fn size(&self) -> u64 {
        self.0.borrow_owner().as_slice().len() as u64
    }

    /// The file's bytes, which may not be verified yet. Any that can no longer be read are zeros,
    /// and make [`Model::verify`] fail.
    pub fn bytes(&self) -> &[u8] {
        if let Bytes::Paged(paged) = self.0.borrow_owner() {
            _ = paged.read(0..usize::MAX);
        }
        self.0.borrow_owner().as_slice()
    }

    /// The sections of those [bytes](Model::bytes).
    pub fn file(&self) -> &File<'_> {
        self.bytes();
        &self.verifier().file
    }

    /// Verifies every block that has not been yet. Predictions are a little faster afterwards.
    pub fn verify(&self) -> Result<()> {
        self.verifier().verify()
    }

    /// The view that predicts.
    pub fn predictor(&self) -> Result<Predictor<'_>> {
        let Contents { verifier, weights, notes } = self.0.borrow_dependent();
        let view = match *weights {
            Weights::Sparse(core) => {
                let unverified = if verifier.is_verified() { None } else { Some(verifier as _) };
                View::Sparse(Scorer {
                    core,
                    forks: &notes.schema.target().forks,
                    novelty: &notes.novelty,
                    unverified,
                })
            }
            Weights::Dense(core) => View::Dense(core),
        };
        Ok(Predictor { schema: &notes.schema, user: &notes.user, view })
    }

    /// A copy that can go on learning. An export has none.
    pub fn learner(&self) -> Result<Learner> {
        let Contents { verifier, weights, notes } = self.0.borrow_dependent();
        self.verify()?;
        let named = |source| verifier.error(source);
        let network = match weights {
            Weights::Sparse(_) => {
                let core =
                    pairnet_core::sparse::Learner::resume_verified(&mut Heap, self.file(), None);
                Network::Sparse(sparse::Network::new(
                    core.map_err(named)?,
                    notes.schema.target().forks.clone(),
                    notes.novelty.clone(),
                    notes.history.clone(),
                )?)
            }
            Weights::Dense(_) => {
                let core = pairnet_core::dense::Learner::resume(&mut Heap, self.file());
                Network::dense(core.map_err(named)?)?
            }
        };
        let mut learner = Learner::assemble(notes.schema.clone(), network);
        learner.user = notes.user.clone();
        Ok(learner)
    }
}

fn read_small(mut file: std::fs::File, len: usize) -> std::io::Result<Mmap> {
    let mut memory = MmapOptions::new().len(len).populate().map_anon()?;
    file.read_exact(&mut memory)?;
    memory.make_read_only()
}

fn read_pages(path: &Path) -> std::io::Result<Pages<u8>> {
    let mut file = std::fs::File::open(path)?;
    let len = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    let mut pages: Pages<u8> = Heap.allocate(len).ok_or(std::io::ErrorKind::OutOfMemory)?;
    file.read_exact(&mut pages)?;
    Ok(pages)
}
