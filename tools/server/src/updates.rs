//! The one thread that changes the model: it gives the host's keeper its work, and publishes each result.

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use pairnet::Result;
use pairnet::live::{Event, Holding, Keeper};
use pairnet::text::{listed, printable};
use tokio::sync::oneshot;

use crate::json::Query;
use crate::metrics::Metrics;
use crate::refusal::Answer;
use crate::served::Served;
use crate::{Limits, Mode};

/// How often the file is looked at. A new one is loaded once two looks agree.
const TICK: Duration = Duration::from_millis(100);

/// What this thread shares with those that answer.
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

/// The body of a request to `/learn`. It is read here, so that no reload comes between reading and
/// learning.
pub struct LearnRequest {
    pub body: Bytes,
    pub reply: oneshot::Sender<Answer<usize>>,
}

pub struct Updates {
    keeper: Keeper,
    /// The model's file, as messages name it.
    name: String,
    checkpoint_every: Option<Duration>,
    limits: Limits,
    inbox: Receiver<LearnRequest>,
    tell: fn(&str),
    pub shared: Arc<Shared>,
}

impl Updates {
    pub fn new(
        path: &Path,
        mode: &Mode,
        limits: Limits,
        inbox: Receiver<LearnRequest>,
        tell: fn(&str),
    ) -> Result<Self> {
        let (holding, checkpoint_every) = match *mode {
            Mode::Read => (Holding::Read, None),
            Mode::Map => (Holding::Map, None),
            Mode::Learn { checkpoint_every, force, .. } => {
                (Holding::Learn { force }, Some(checkpoint_every))
            }
        };
        let keeper = Keeper::open(path, holding)?;
        let served = Mutex::new(Served::new(keeper.snapshot())?.into());
        let shared = Arc::new(Shared { served, metrics: Metrics::new() });
        let mut updates =
            Self { keeper, name: shown(path), checkpoint_every, limits, inbox, tell, shared };
        updates.report()?;
        Ok(updates)
    }

    /// Works until serving `is_over`, and then saves.
    pub fn run(mut self, is_over: impl Fn() -> bool) -> Result<()> {
        let mut looked = Instant::now();
        let mut checkpointed = Instant::now();
        while !is_over() {
            let wait = TICK.saturating_sub(looked.elapsed());
            match self.inbox.recv_timeout(wait) {
                Ok(LearnRequest { body, reply }) => _ = reply.send(self.learn(&body)),
                Err(RecvTimeoutError::Disconnected) => std::thread::sleep(wait),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if looked.elapsed() < TICK {
                continue;
            }
            self.keeper.look();
            if self.checkpoint_every.is_some_and(|interval| checkpointed.elapsed() >= interval) {
                if let Err(error) = self.keeper.checkpoint() {
                    self.shared.metrics.failed_checkpoints.inc();
                    (self.tell)(&format!("warning: no checkpoint: {error}"));
                }
                checkpointed = Instant::now();
            }
            self.report()?;
            looked = Instant::now();
        }
        let closed = self.keeper.close();
        self.report().and(closed)
    }

    fn learn(&mut self, body: &[u8]) -> Answer<usize> {
        let query = Query::parse(body, self.limits)?;
        if query.len() > 0 {
            let rows = self.shared.served().labelled_rows(&query)?;
            self.keeper.learn(rows)?;
            self.shared.publish(self.shared.served().succeeded_by(self.keeper.snapshot()));
            self.shared.metrics.learned_rows.inc_by(query.len() as u64);
            self.report()?;
        }
        Ok(query.len())
    }

    /// Tells and counts what the keeper has done, and publishes any model that it has reloaded.
    fn report(&mut self) -> Result<()> {
        let Self { name, tell, shared, .. } = self;
        let metrics = &shared.metrics;
        for event in self.keeper.take_events() {
            match event {
                Event::NewerAside(aside) => tell(&format!(
                    "note: {} is newer than {name}, and may have learned more",
                    shown(&aside)
                )),
                Event::Reloaded => {
                    let served = Served::new(self.keeper.snapshot())?;
                    let added = listed(served.columns.beyond(&shared.served().columns));
                    if !added.is_empty() {
                        tell(&format!(
                            "warning: the new model also needs {added}; rows that lack any will be refused"
                        ));
                    }
                    shared.publish(served);
                    metrics.reloads.inc();
                    tell(&format!("reloaded {name}"));
                }
                Event::ReloadRefused(error) => {
                    metrics.refused_reloads.inc();
                    tell(&format!("warning: still serving the previous model: {error}"));
                }
                Event::Checkpointed => metrics.checkpoints.inc(),
                Event::CheckpointFailed => metrics.failed_checkpoints.inc(),
                Event::SetAside { reason, rows, path } => {
                    metrics.set_aside.inc();
                    let path = shown(&path);
                    tell(&format!(
                        "note: {reason}; the model that has learned {rows} rows here is saved as {path}"
                    ));
                }
            }
        }
        metrics.unsaved_rows.set(self.keeper.unsaved_rows() as f64);
        metrics.log_loss.set(self.keeper.recent_loss().unwrap_or(f64::NAN));
        Ok(())
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
