//! The keeper: the one thread that learns, saves and reloads.
//!
//! Two rules keep a deployment and what has been learned from undoing each other. A checkpoint
//! replaces only the very file that the keeper loaded or wrote. And what has been learned and cannot
//! go there, or is about to give way to a new model, is *set aside* in a file of its own.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use pairnet::text::{listed, printable};
use pairnet::write::{Fingerprint, Replacement};
use pairnet::{Error, Model, Result};
use tokio::sync::oneshot;

use crate::json::Query;
use crate::learning::Learning;
use crate::metrics::Metrics;
use crate::refusal::Answer;
use crate::served::{Served, Source};
use crate::{Limits, Mode};

/// How often the file is looked at. A new one is loaded once two looks agree.
const TICK: Duration = Duration::from_millis(100);
/// How often a refused file is tried again, in case the cause was a full disk or the like.
const RETRY: Duration = Duration::from_secs(30);

/// What the keeper shares with the threads that answer.
pub struct Shared {
    served: Mutex<Arc<Served>>,
    pub metrics: Metrics,
}

impl Shared {
    pub fn served(&self) -> Arc<Served> {
        self.lock().clone()
    }

    fn publish(&self, served: Served) {
        // Freeing a large model takes a while, and must come after the lock is given back.
        let _former = std::mem::replace(&mut *self.lock(), served.into());
    }

    fn lock(&self) -> MutexGuard<'_, Arc<Served>> {
        self.served.lock().expect("swapping a pointer does not panic")
    }
}

/// The body of a request to `/learn`. The keeper reads it, so that no reload comes between reading
/// and learning.
pub struct Lesson {
    pub body: Bytes,
    pub reply: oneshot::Sender<Answer<usize>>,
}

/// Where the rows learned since the last reload are safe.
#[derive(Default)]
struct Saved {
    /// How many of them are in the model's own file, and how many in `aside`.
    in_place: u64,
    set_aside: u64,
    aside: Option<PathBuf>,
}

pub struct Keeper {
    path: PathBuf,
    mode: Mode,
    limits: Limits,
    inbox: Receiver<Lesson>,
    tell: fn(&str),
    shared: Arc<Shared>,
    learning: Option<Learning>,
    saved: Saved,
    /// The file that was last loaded or written, and the checksums that a copy of it would have.
    own: Fingerprint,
    own_checksums: Option<Vec<u8>>,
    /// What the last look found, if it could be read, and when that was last refused.
    seen: Option<Fingerprint>,
    refused: Option<Instant>,
}

impl Keeper {
    pub fn new(
        path: &Path,
        mode: Mode,
        limits: Limits,
        inbox: Receiver<Lesson>,
        tell: fn(&str),
    ) -> Result<Self> {
        let own = Fingerprint::of(path).map_err(Error::io(path))?;
        let (served, learning) = load(path, &mode)?;
        if learning.is_some() {
            Replacement::check(path)?;
        }
        for aside in newer_asides(path) {
            let (aside, path) = (shown(&aside), shown(path));
            tell(&format!("note: {aside} is newer than {path}, and may have learned more"));
        }
        Ok(Self {
            path: path.to_owned(),
            mode,
            limits,
            inbox,
            tell,
            shared: Arc::new(Shared { served: Mutex::new(served.into()), metrics: Metrics::new() }),
            learning,
            saved: Saved::default(),
            seen: Some(own.clone()),
            own_checksums: own.checksums(path),
            own,
            refused: None,
        })
    }

    pub fn shared(&self) -> Arc<Shared> {
        self.shared.clone()
    }

    /// Works until serving `is_over`, and then saves.
    pub fn run(mut self, is_over: impl Fn() -> bool) -> Result<()> {
        let (mut looked, mut checkpointed) = (Instant::now(), Instant::now());
        while !is_over() {
            let wait = TICK.saturating_sub(looked.elapsed());
            match self.inbox.recv_timeout(wait) {
                Ok(Lesson { body, reply }) => _ = reply.send(self.learn(&body)),
                Err(RecvTimeoutError::Disconnected) => std::thread::sleep(wait),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if looked.elapsed() < TICK {
                continue;
            }
            self.look();
            if let Mode::Learn { checkpoint_every, .. } = self.mode
                && checkpointed.elapsed() >= checkpoint_every
            {
                if let Err(error) = self.checkpoint() {
                    self.shared.metrics.failed_checkpoints.inc();
                    (self.tell)(&format!("warning: no checkpoint: {error}"));
                }
                checkpointed = Instant::now();
            }
            self.update_gauges();
            looked = Instant::now();
        }
        self.checkpoint().or_else(|error| match self.divergence() {
            Some(_) => self.set_aside("the server is stopping").and(Err(error)),
            None => Err(error),
        })
    }

    fn learn(&mut self, body: &[u8]) -> Answer<usize> {
        let learning = self.learning.as_mut().expect("lessons come only in Mode::Learn");
        let query = Query::parse(body, self.limits)?;
        if query.len() > 0 {
            learning.learn(&query)?;
            self.shared.publish(self.shared.served().succeeded_by(learning.live().clone()));
            self.shared.metrics.learned_rows.inc_by(query.len() as u64);
            self.update_gauges();
        }
        Ok(query.len())
    }

    /// Reloads if there is a new file that has stopped changing.
    fn look(&mut self) {
        let found = Fingerprint::of(&self.path);
        if found.as_ref().ok() != self.seen.as_ref() {
            self.seen = found.ok();
            self.refused = None;
            return;
        } else if self.seen.as_ref() == Some(&self.own)
            || self.refused.is_some_and(|refused| refused.elapsed() < RETRY)
            || self.adopt_copy()
        {
            return;
        }
        let reloaded = found.map_err(Error::io(&self.path)).and_then(|found| self.reload(found));
        if let Err(error) = reloaded
            && self.refused.replace(Instant::now()).is_none()
        {
            self.shared.metrics.refused_reloads.inc();
            (self.tell)(&format!("warning: still serving the previous model: {error}"));
        }
    }

    fn take_as_own(&mut self, file: Fingerprint) {
        self.own_checksums = file.checksums(&self.path);
        self.own = file;
    }

    /// Takes the file as its own if it has only been touched, or replaced by the same bytes.
    /// Reloading that would undo what has been learned since.
    fn adopt_copy(&mut self) -> bool {
        let is_copy = |found: &Fingerprint| {
            self.learning.is_some()
                && self.own_checksums.is_some()
                && found.checksums(&self.path) == self.own_checksums
                && Model::read(&self.path).is_ok()
                && found.matches(&self.path)
        };
        let Some(copy) = Fingerprint::of(&self.path).ok().filter(is_copy) else { return false };
        self.own = copy;
        true
    }

    fn reload(&mut self, found: Fingerprint) -> Result<()> {
        self.learning.iter_mut().for_each(Learning::drop_spare);
        let loaded = load(&self.path, &self.mode);
        if !found.matches(&self.path) {
            return Ok(());
        }
        let (served, learning) = loaded?;
        // Even rows that were checkpointed: the new file has taken the checkpoint's place.
        self.set_aside("a new model is taking over")?;
        let added = served.columns.beyond(&self.shared.served().columns);
        if !added.is_empty() {
            (self.tell)(&format!(
                "warning: the new model also needs {}; rows that lack any will be refused",
                listed(added)
            ));
        }
        self.shared.publish(served);
        self.learning = learning;
        self.saved = Saved::default();
        self.take_as_own(found);
        self.shared.metrics.reloads.inc();
        (self.tell)(&format!("reloaded {}", shown(&self.path)));
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<()> {
        let is_own = self.own.matches(&self.path) || self.adopt_copy();
        let Some(learning) = self.learning.as_ref().filter(|new| new.rows > self.saved.in_place)
        else {
            return Ok(());
        };
        if let Some(sign) = self.divergence() {
            let path = shown(&self.path);
            return Err(Error::data(format!(
                "learning has diverged ({sign}), so {path} is left as it was"
            )));
        }
        match if is_own { learning.live().save_over(&self.path, &self.own) } else { Ok(None) } {
            Ok(Some(written)) => {
                self.saved.in_place = learning.rows;
                self.take_as_own(written);
                self.shared.metrics.checkpoints.inc();
                Ok(())
            }
            Ok(None) => {
                self.set_aside(&format!("{} has been changed or removed", shown(&self.path)))
            }
            Err(error) => {
                self.set_aside(&error.to_string())?;
                self.shared.metrics.failed_checkpoints.inc();
                Ok(())
            }
        }
    }

    /// Saves what has been learned beside the model's file. Until the next reload that is always the
    /// same file, except that a diverged model replaces nothing.
    fn set_aside(&mut self, reason: &str) -> Result<()> {
        let Some(learning) = self.learning.as_ref().filter(|new| new.rows > self.saved.set_aside)
        else {
            return Ok(());
        };
        let path = match self.divergence() {
            Some(_) => free_name(&self.path, "diverged"),
            None => {
                self.saved.aside.get_or_insert_with(|| free_name(&self.path, "learned")).clone()
            }
        };
        learning.live().save(&path)?;
        self.saved.set_aside = learning.rows;
        self.shared.metrics.set_aside.inc();
        (self.tell)(&format!(
            "note: {reason}; the model that has learned {} rows here is saved as {}",
            learning.rows,
            shown(&path)
        ));
        Ok(())
    }

    fn divergence(&self) -> Option<String> {
        self.learning.as_ref()?.loss.divergence()
    }

    fn update_gauges(&self) {
        let (Some(learning), metrics) = (&self.learning, &self.shared.metrics) else { return };
        let unsaved = learning.rows - self.saved.in_place.max(self.saved.set_aside);
        metrics.unsaved_rows.set(unsaved as f64);
        metrics.log_loss.set(learning.loss.log_loss().unwrap_or(f64::NAN));
    }
}

/// Loads a model and verifies all of it.
fn load(path: &Path, mode: &Mode) -> Result<(Served, Option<Learning>)> {
    let model = if matches!(mode, Mode::Map) { Model::open(path) } else { Model::read(path) }?;
    model.verify()?;
    if !matches!(mode, Mode::Learn { .. }) {
        return Ok((Served::new(Source::File(model.into()))?, None));
    } else if model.is_dense() {
        return Err(Error::usage(format!(
            "{} is a dense network, which learns in batches and epochs; serve it without --learn",
            shown(path)
        )));
    }
    let learning = Learning::new(model.learner()?);
    Ok((Served::new(Source::Learner(learning.live().clone()))?, Some(learning)))
}

/// The first of `PATH.WORD-1`, `PATH.WORD-2`, … that names no file.
fn free_name(path: &Path, word: &str) -> PathBuf {
    let mut names =
        (1..u64::MAX).map(|number| path.with_added_extension(format!("{word}-{number}")));
    names.find(|name| name.symlink_metadata().is_err()).expect("a folder has fewer files")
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

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
