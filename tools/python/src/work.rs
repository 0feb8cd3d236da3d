//! Running the host's work: on threads that survive a fork, without the GIL, and until Ctrl-C.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pairnet::Error;
use pairnet::train::Observer;
use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How often a long job lets Python handle its signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The exception for an error, with the command's message.
pub fn exception(error: Error) -> PyErr {
    match &error {
        Error::Io { source, .. } => std::io::Error::new(source.kind(), error.to_string()).into(),
        Error::Core(pairnet::core::Error::Full(_)) => PyMemoryError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// This process's pool of `threads`, where 0 is one for each core.
///
/// A forked child has its parent's pools but none of their threads, so it makes its own. The lock is
/// taken only with the GIL, and so is never held across a fork.
fn pool(_: Python, threads: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &ThreadPool>> = Mutex::new(BTreeMap::new());
    let (mut pools, key) =
        (POOLS.lock().unwrap_or_else(PoisonError::into_inner), (std::process::id(), threads));
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| PyOSError::new_err(format!("the threads: {error}")))?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}

/// Ends a run once a signal's handler has raised an exception, and keeps its notices.
pub struct Watch<'a> {
    stop: &'a AtomicBool,
    pub notices: Vec<String>,
}

impl Observer for Watch<'_> {
    fn should_stop(&mut self) -> bool {
        self.stop.load(Relaxed)
    }

    fn notice(&mut self, text: &str) {
        self.notices.push(text.to_owned());
    }

    fn waiting(&mut self, _: &str) {}
}

/// Runs `job` on a pool. The calling thread stays behind, since only Python's main thread can handle
/// signals. If a handler raises, the job is asked to stop, and that exception is the result.
pub fn run<T: Send>(
    py: Python,
    threads: usize,
    job: impl FnOnce(&mut Watch) -> pairnet::Result<T> + Send,
) -> PyResult<T> {
    let (pool, stop, mut result) = (pool(py, threads)?, AtomicBool::new(false), None);
    py.detach(|| {
        let (running, ended) = channel::<()>();
        pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                let _running = running;
                result = Some(job(&mut Watch { stop: &stop, notices: Vec::new() }));
            });
            while ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                Python::try_attach(|py| py.check_signals())
                    .unwrap_or(Ok(()))
                    .inspect_err(|_| stop.store(true, Relaxed))?;
            }
            PyResult::Ok(())
        })
    })?;
    result.expect("the scope has waited for the job").map_err(exception)
}
