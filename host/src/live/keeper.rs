//! The keeper owns a served model's path: it learns, saves and reloads.
//!
//! Two rules keep a deployment and what has been learned from undoing each other. A checkpoint
//! replaces only the very file that the keeper loaded or wrote. And what has been learned and cannot
//! go there, or is about to give way to a new model, is *set aside* in a file of its own.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Snapshot;
use super::learner::LiveLearner;
use crate::flag::LEARN;
use crate::health::Harm;
use crate::model::Model;
use crate::schema::Rows;
use crate::text::printable;
use crate::write::{Fingerprint, Replacement, free_name};
use crate::{Error, Result};

/// How often a refused file is tried again, in case the cause was a full disk or the like.
const RETRY: Duration = Duration::from_secs(30);

/// How the model is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// In private memory, where nothing that happens to the file matters.
    Read,
    /// Mapped, so that the file must never be written into.
    Map,
    /// In private memory, as a learner.
    Learn {
        /// Whether to learn and save whatever the health check says.
        force: bool,
    },
}

/// What a keeper has done or found, for its owner to tell and count.
#[derive(Debug)]
pub enum Event {
    /// This file beside the model's was set aside after the model's was last written.
    NewerAside(PathBuf),
    /// A new file has taken the model's place.
    Reloaded,
    /// A new file cannot be used, and the previous model stays.
    ReloadRefused(Error),
    /// What has been learned is in the model's file.
    Checkpointed,
    /// The model's file could not be written.
    CheckpointFailed,
    /// What has been learned is in another file.
    SetAside {
        /// Why.
        reason: String,
        /// The rows learned since the last reload.
        rows: u64,
        /// The file.
        path: PathBuf,
    },
}

/// Where the rows learned since the last reload are safe.
#[derive(Default)]
struct Saved {
    /// How many of them are in the model's own file, and how many in `aside`.
    in_place: u64,
    set_aside: u64,
    aside: Option<PathBuf>,
}

enum Held {
    File(Snapshot),
    Learner(Box<LiveLearner>),
}

/// A model together with the file that it came from.
pub struct Keeper {
    path: PathBuf,
    holding: Holding,
    held: Held,
    saved: Saved,
    /// The file that was last loaded or written, and the checksums that a copy of it would have.
    own: Fingerprint,
    own_checksums: Option<Vec<u8>>,
    /// What the last look found, if it could be read, and when that was last refused.
    seen: Option<Fingerprint>,
    refused: Option<Instant>,
    events: Vec<Event>,
}

impl Keeper {
    /// Loads a model and verifies all of it.
    pub fn open(path: &Path, holding: Holding) -> Result<Self> {
        let own = Fingerprint::of(path).map_err(Error::io(path))?;
        let held = load(path, holding)?;
        if matches!(held, Held::Learner(_)) {
            Replacement::check(path)?;
        }
        Ok(Self {
            path: path.to_owned(),
            holding,
            held,
            saved: Saved::default(),
            seen: Some(own.clone()),
            own_checksums: own.checksums(path),
            own,
            refused: None,
            events: newer_asides(path).into_iter().map(Event::NewerAside).collect(),
        })
    }

    /// The model as it stands.
    pub fn snapshot(&self) -> Snapshot {
        match &self.held {
            Held::File(file) => file.clone(),
            Held::Learner(learner) => Snapshot::Learner(learner.live.clone()),
        }
    }

    /// What has happened since this was last called.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// The learned rows that a crash would lose.
    pub fn unsaved_rows(&self) -> u64 {
        self.learned_rows() - self.saved.in_place.max(self.saved.set_aside)
    }

    /// The progressive loss of the rows learned lately.
    pub fn recent_loss(&self) -> Option<f64> {
        self.learner()?.recent_loss()
    }

    /// Learns every one of some labelled rows, or none.
    pub fn learn(&mut self, rows: Rows) -> Result<()> {
        match &mut self.held {
            Held::Learner(learner) => learner.learn(rows),
            Held::File(_) => Err(Error::usage(format!("learning is off; start with {LEARN}"))),
        }
    }

    /// Reloads if there is a new file that has not changed since the last look.
    pub fn look(&mut self) {
        let found = Fingerprint::of(&self.path);
        if found.as_ref().ok() != self.seen.as_ref() {
            self.seen = found.ok();
            self.refused = None;
            return;
        }
        let was_just_refused = self.refused.is_some_and(|refused| refused.elapsed() < RETRY);
        if self.seen.as_ref() == Some(&self.own) || was_just_refused || self.adopt_copy() {
            return;
        }
        let reloaded = found.map_err(Error::io(&self.path)).and_then(|found| self.reload(found));
        if let Err(error) = reloaded
            && self.refused.replace(Instant::now()).is_none()
        {
            self.events.push(Event::ReloadRefused(error));
        }
    }

    /// Saves what has been learned: in the model's file if that is still its own, and else beside it.
    pub fn checkpoint(&mut self) -> Result<()> {
        let is_own = self.own.matches(&self.path) || self.adopt_copy();
        let Some(learner) = self.learner().filter(|it| it.rows > self.saved.in_place) else {
            return Ok(());
        };
        let path = printable(&self.path.to_string_lossy());
        if let Some(harm) = self.harm() {
            return Err(Error::Harmful(format!("{harm}. {path} is left as it was").into()));
        }
        let written = if is_own { learner.live.save_over(&self.path, &self.own) } else { Ok(None) };
        match written {
            Ok(Some(file)) => {
                self.saved.in_place = self.learned_rows();
                self.take_as_own(file);
                self.events.push(Event::Checkpointed);
            }
            Ok(None) => self.set_aside(&format!("{path} has been changed or removed"))?,
            Err(error) => {
                self.set_aside(&error.to_string())?;
                self.events.push(Event::CheckpointFailed);
            }
        }
        Ok(())
    }

    /// The last checkpoint. Even a model that fails the health check is kept, though it replaces nothing.
    pub fn close(&mut self) -> Result<()> {
        let checkpointed = self.checkpoint();
        if checkpointed.is_err() && self.harm().is_some() {
            self.set_aside("the server is stopping")?;
        }
        checkpointed
    }

    fn learner(&self) -> Option<&LiveLearner> {
        match &self.held {
            Held::Learner(learner) => Some(learner),
            Held::File(_) => None,
        }
    }

    fn learned_rows(&self) -> u64 {
        self.learner().map_or(0, |learner| learner.rows)
    }

    fn harm(&self) -> Option<Harm> {
        self.learner()?.harm()
    }

    fn take_as_own(&mut self, file: Fingerprint) {
        self.own_checksums = file.checksums(&self.path);
        self.own = file;
    }

    /// Takes the file as its own if it has only been touched, or replaced by the same bytes.
    /// Reloading that would undo what has been learned since.
    fn adopt_copy(&mut self) -> bool {
        let Ok(found) = Fingerprint::of(&self.path) else { return false };
        let is_copy = self.learner().is_some()
            && self.own_checksums.is_some()
            && found.checksums(&self.path) == self.own_checksums
            && Model::read(&self.path).is_ok()
            && found.matches(&self.path);
        if is_copy {
            self.own = found;
        }
        is_copy
    }

    fn reload(&mut self, found: Fingerprint) -> Result<()> {
        if let Held::Learner(learner) = &mut self.held {
            learner.drop_spare();
        }
        let loaded = load(&self.path, self.holding);
        if !found.matches(&self.path) {
            return Ok(());
        }
        let held = loaded?;
        // Even rows that were checkpointed: the new file has taken the checkpoint's place.
        self.set_aside("a new model is taking over")?;
        self.held = held;
        self.saved = Saved::default();
        self.take_as_own(found);
        self.events.push(Event::Reloaded);
        Ok(())
    }

    /// Saves what has been learned beside the model's file. Until the next reload that is always the
    /// same file, except that a model that fails the health check replaces nothing.
    fn set_aside(&mut self, reason: &str) -> Result<()> {
        let Held::Learner(learner) = &self.held else { return Ok(()) };
        if learner.rows == self.saved.set_aside {
            return Ok(());
        }
        let path = match self.harm() {
            Some(_) => free_name(&self.path, "diverged"),
            None => {
                self.saved.aside.get_or_insert_with(|| free_name(&self.path, "learned")).clone()
            }
        };
        learner.live.save(&path)?;
        self.saved.set_aside = learner.rows;
        self.events.push(Event::SetAside { reason: reason.to_owned(), rows: learner.rows, path });
        Ok(())
    }
}

fn load(path: &Path, holding: Holding) -> Result<Held> {
    let model = if holding == Holding::Map { Model::map(path) } else { Model::read(path) }?;
    model.verify()?;
    let Holding::Learn { force } = holding else {
        return Ok(Held::File(Snapshot::File(model.into())));
    };
    if model.info()?.kind.is_dense() {
        return Err(Error::usage(format!(
            "{} is a dense network, which learns in batches and epochs; serve it without {LEARN}",
            model.name()
        )));
    }
    Ok(Held::Learner(LiveLearner::new(model.learner()?, force)?.into()))
}

/// The files `PATH.learned-N` that were written after `path`.
fn newer_asides(path: &Path) -> Vec<PathBuf> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let is_newer_aside = |other: &PathBuf| {
        other.file_stem() == path.file_name()
            && other.extension().is_some_and(|end| end.as_encoded_bytes().starts_with(b"learned-"))
            && modified(other) > modified(path)
    };
    let beside = path.with_file_name(".").read_dir().into_iter().flatten().flatten();
    beside.map(|entry| path.with_file_name(entry.file_name())).filter(is_newer_aside).collect()
}
