//! Serves a model over HTTP, follows its file, and learns while serving. `docs/serving.md` is the
//! manual.
//!
//! Requests are answered on a pool of threads, each from whichever model is being served when it
//! arrives. A model that is being served never changes. All that does change happens on one other
//! thread, which learns, saves and reloads in turn, and publishes each result by
//! swapping a pointer. So a prediction waits for none of the three, and they cannot race one another.

mod access;
mod columns;
mod connections;
mod json;
mod metrics;
mod refusal;
mod routes;
mod served;
mod updates;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pairnet::{Data, Error, Result};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use crate::access::Access;
use crate::routes::{LARGE_BODIES, Routes};
use crate::updates::Updates;

/// How to serve.
pub struct Options {
    /// Where to listen. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// The names that clients may call the server by, besides `localhost` and addresses.
    pub hosts: Vec<String>,
    /// How the model is held.
    pub mode: Mode,
    /// Typical rows, whose average `/explain` measures from. Without any, a request's own serve.
    pub baseline: Option<Data>,
    /// What a client may ask.
    pub limits: Limits,
}

/// How the model is held.
pub enum Mode {
    /// In private memory, where nothing that happens to the file matters.
    Read,
    /// Mapped, so that the file must never be written into.
    Map,
    /// In private memory, learning from `/learn` and saving to the model's file.
    Learn {
        /// The time from the end of one checkpoint to the next.
        checkpoint_every: Duration,
        /// The bearer token. Only a server on loopback can do without.
        token: Option<String>,
        /// Whether to learn and save whatever the health check says.
        force: bool,
    },
}

/// What a client may ask.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes in a body.
    pub body: NonZeroUsize,
    /// The most rows in a request.
    pub rows: NonZeroUsize,
    /// The most open connections. Further ones wait.
    pub connections: NonZeroUsize,
    /// The longest wait for a request's head, for its body, and for the client to go on reading.
    pub timeout: Duration,
}

impl Limits {
    /// The connections stay well below the usual 1,024 open files, which checkpoints need too.
    pub const DEFAULT: Self = Self {
        body: NonZeroUsize::new(4 << 20).unwrap(),
        rows: NonZeroUsize::new(10_000).unwrap(),
        connections: NonZeroUsize::new(512).unwrap(),
        timeout: Duration::from_secs(30),
    };
}

/// A server that has its model and its address, and is ready to run.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    routes: Routes,
    updates: Updates,
    /// One for each thread. Reading a body makes a task wake itself, and in a shared runtime that
    /// rouses a second thread, which costs more than the prediction.
    runtimes: Vec<Runtime>,
}

impl Server {
    /// Loads the model and takes the address. It will answer on as many threads as the current
    /// `rayon` pool has, and `tell` the operator of each reload and each trouble.
    pub fn bind(model: &Path, options: Options, tell: fn(&str)) -> Result<Self> {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        let access = Access::new(&options)?;
        let limits = options.limits;
        if limits.timeout.is_zero() || limits.timeout > DAY {
            return Err(Error::usage("--timeout must be above 0, and at most a day"));
        }
        let (to_learn, inbox) = mpsc::channel();
        let to_learn = matches!(options.mode, Mode::Learn { .. }).then_some(to_learn);
        let updates = Updates::new(model, &options.mode, limits, inbox, tell)?;
        let large_bodies = Arc::new(Semaphore::new(LARGE_BODIES));
        let shared = updates.shared.clone();
        let baseline = options.baseline;
        if let Some(typical) = &baseline {
            shared.served().baseline_of(typical)?;
        }
        let routes = Routes { access, limits, shared, baseline, large_bodies, to_learn };
        let runtime = |_| Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtimes =
            (0..rayon::current_num_threads()).map(runtime).collect::<io::Result<Vec<_>>>();
        let runtimes = runtimes.map_err(Error::io("the threads"))?;
        let wanted = options.listen.to_string();
        let listener =
            runtimes[0].block_on(TcpListener::bind(options.listen)).map_err(Error::io(&wanted))?;
        let address = listener.local_addr().map_err(Error::io(&wanted))?;
        Ok(Self { listener, address, routes, updates, runtimes })
    }

    /// The address that it got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is set, finishes the requests under way, and saves what has been learned.
    pub fn run(self, stop: Arc<AtomicBool>) -> Result<()> {
        let threads = self.runtimes.iter().map(|runtime| runtime.handle().clone()).collect();
        let serving =
            self.runtimes[0].spawn(connections::serve(self.listener, self.routes, threads, stop));
        self.updates.run(|| serving.is_finished())
    }
}
