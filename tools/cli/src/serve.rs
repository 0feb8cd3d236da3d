//! `pairnet serve`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use pairnet::{Data, Result};
use pairnet_server::{Limits, Mode, Options, Server};

use crate::options::duration;
use crate::{show, watch};

const EXAMPLES: &str = r#"Examples:
  pairnet serve clicks.pnet
  curl localhost:8080/predict -d '{"context": {"user": "u1"}, "rows": [{"ad": "a"}, {"ad": "b"}]}'
  pairnet serve clicks.pnet --learn --checkpoint-every 5m
  curl localhost:8080/learn --json '{"rows": [{"user": "u1", "ad": "a", "click": 1}]}'"#;

/// Answer predictions over HTTP, follow the model file as it changes, and learn if asked to
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    /// A trained model
    model: PathBuf,
    /// An address and port, or a port on loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// A name that clients may call the server by, besides localhost and addresses (repeats)
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Map a huge model rather than copy it; new files must then be renamed into place
    #[arg(long, conflicts_with = "learn")]
    map: bool,
    /// Typical rows, whose average /explain measures from [default: each request's rows]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Take labelled rows at /learn, and save what is learned to MODEL
    #[arg(long, help_heading = "Learning")]
    learn: bool,
    /// Save this often, and on SIGTERM, SIGINT or SIGHUP
    #[arg(long, help_heading = "Learning", value_name = "DURATION", requires = "learn", default_value = "1m", value_parser = duration)]
    checkpoint_every: Duration,
    /// The bearer token for /learn, needed on any address but loopback [default: $PAIRNET_TOKEN]
    #[arg(long, help_heading = "Learning", requires = "learn")]
    token: Option<String>,
    /// Learn rows that are sorted by label or contradict the model, and save a model that fails its health check
    #[arg(long, help_heading = "Learning", requires = "learn")]
    force: bool,
    /// The most bytes in a request's body
    #[arg(long, help_heading = "Limits", value_name = "N", default_value_t = Limits::DEFAULT.body)]
    max_body: NonZeroUsize,
    /// The most rows in a request
    #[arg(long, help_heading = "Limits", value_name = "N", default_value_t = Limits::DEFAULT.rows)]
    max_rows: NonZeroUsize,
    /// The most open connections; further ones wait
    #[arg(long, help_heading = "Limits", value_name = "N", default_value_t = Limits::DEFAULT.connections)]
    max_connections: NonZeroUsize,
    /// How long to wait for a slow or idle client [default: 30s]
    #[arg(long, help_heading = "Limits", value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let from_environment = || Some(std::env::var_os("PAIRNET_TOKEN")?.to_string_lossy().into());
        let mode = match (self.learn, self.map) {
            (true, _) => Mode::Learn {
                checkpoint_every: self.checkpoint_every,
                force: self.force,
                token: self.token.or_else(from_environment),
            },
            (false, true) => Mode::Map,
            (false, false) => Mode::Read,
        };
        let limits = Limits {
            body: self.max_body,
            rows: self.max_rows,
            connections: self.max_connections,
            timeout: self.timeout.unwrap_or(Limits::DEFAULT.timeout),
        };
        let baseline = self.baseline.map(Data::file);
        let options =
            Options { listen: self.listen, hosts: self.allow_host, mode, baseline, limits };
        let server = Server::bind(&self.model, options, |notice| show::tell(notice))?;
        let stop = watch::catch_signals()?;
        show::print(format_args!("listening on http://{}", server.address()))?;
        server.run(stop)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.parse::<u16>().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or_else(|| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6))
        .ok_or("write it as in 8080, 127.0.0.1:8080 or [::1]:8080")
}
