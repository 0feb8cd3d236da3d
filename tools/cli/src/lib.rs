//! The `pairnet` command, as a function that the binary and the Python package both call.
//!
//! Each subcommand has a file with its options and its output. The work is the library's.

mod eval;
mod explain;
mod export;
mod info;
mod inspect;
mod merge;
mod options;
mod predict;
mod report;
mod serve;
mod show;
mod train;
mod watch;

use std::ffi::OsString;

use clap::{Parser, Subcommand};
use pairnet::{Error, Result};

/// Learns from categorical data row by row, and finds feature crosses by itself.
#[derive(Parser)]
#[command(name = "pairnet", version, max_term_width = 100, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to use; no result depends on it [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), display_order = 100)]
    threads: Option<u16>,
}

const EXAMPLES: &str = "Examples:
  pairnet train clicks.csv -o clicks.pnet --holdout 0.1
  pairnet predict clicks.pnet new.csv
  pairnet explain clicks.pnet clicks.csv";

#[derive(Subcommand)]
enum Command {
    Train(Box<train::Train>),
    Predict(predict::Predict),
    Eval(eval::Eval),
    Explain(explain::Explain),
    Report(report::Report),
    Inspect(Box<inspect::Inspect>),
    Info(info::Describe),
    Serve(serve::Serve),
    Export(export::Export),
    Merge(merge::Merge),
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Self::Train(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Eval(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Merge(command) => command.run(),
        }
    }
}

/// Runs the command, whose name comes first in `arguments`, and returns its exit status: 0 if done,
/// 1 for bad data or a failed operation, and 2 for bad usage.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let Arguments { command, threads } = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(message) => {
            _ = message.print();
            return if message.use_stderr() { 2 } else { 0 };
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0).into()).build();
    let pool = pool.map_err(|error| Error::io("the threads")(std::io::Error::other(error)));
    match pool.and_then(|pool| pool.install(|| command.run())) {
        Ok(()) => 0,
        Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            show::tell(format_args!("error: {error}"));
            if error.is_usage() { 2 } else { 1 }
        }
    }
}
