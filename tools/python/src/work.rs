//! Running the host's work: on threads that survive a fork, without the GIL, and until Ctrl-C.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pairnet::core::Error::Full;
use pairnet::train::Observer;
use pairnet::{Error, Message};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::messages;

/// How often a long job lets Python handle its signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The exception for an error.
pub fn exception(error: Error) -> PyErr {
    let text = messages::text(&error.message());
    match error {
        Error::Io { source, .. } => std::io::Error::new(source.kind(), text).into(),
        Error::Core(Full(_)) | Error::Model { source: Full(_), .. } => PyMemoryError::new_err(text),
        _ => PyValueError::new_err(text),
    }
}

/// This process's pool of `threads`, where 0 is one for each core.
///
/// A forked child has its parent's pools but none of their threads, so it makes its own. The lock is
/// taken only with the GIL, and so is never held across a fork.
fn pool(_: Python, threads: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &ThreadPool>> = Mutex::new(BTreeMap::new());
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (std::process::id(), threads);
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| PyOSError::new_err(format!("the threads: {error}")))?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}

/// Ends a run once a signal's handler has raised an exception, and keeps its notices.
pub struct RunObserver<'a> {
    stop: &'a AtomicBool,
    pub notices: Vec<Message>,
}

impl Observer for RunObserver<'_> {
    fn should_stop(&mut self) -> bool {
        self.stop.load(Relaxed)
    }

    fn notice(&mut self, message: Message) {
        self.notices.push(message);
    }

    fn waiting(&mut self, _: Message) {}
}

/// Runs `job` on a pool. The calling thread stays behind, since only Python's main thread can handle
/// signals. If a handler raises, the job is asked to stop, and that exception is the result.
pub fn run<T: Send>(
    py: Python,
    threads: usize,
    job: impl FnOnce(&mut RunObserver) -> pairnet::Result<T> + Send,
) -> PyResult<T> {
    let pool = pool(py, threads)?;
    let stop = AtomicBool::new(false);
    let mut result = None;
    py.detach(|| {
        let (running, ended) = channel::<()>();
        pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                // Dropping the sender, even in a panic, tells the calling thread that the job has ended.
                let _running = running;
                result = Some(job(&mut RunObserver { stop: &stop, notices: Vec::new() }));
            });
            while ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                    stop.store(true, Relaxed);
                    return Err(raised);
                }
            }
            PyResult::Ok(())
        })
    })?;
    result.expect("the scope has waited for the job").map_err(exception)
}
