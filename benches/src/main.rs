//! In-process benchmarks. Each job prints a JSON list of records, which `benches/run` reports.

mod c;
mod dense;
mod rows;
mod serve;
mod sparse;
mod timing;

use std::process::ExitCode;

use serde_json::Value;

type Job = fn() -> pairnet::Result<Vec<Value>>;

const JOBS: &[(&str, Job)] = &[
    ("paper", sparse::paper),
    ("kernel", sparse::kernel),
    ("latency", rows::latency),
    ("ranking", rows::ranking),
    ("c-call", c::call),
    ("dense-latency", dense::latency),
    ("serve", serve::load),
];

fn main() -> ExitCode {
    let asked = std::env::args().nth(1).unwrap_or_default();
    let Some((_, job)) = JOBS.iter().find(|(name, _)| *name == asked) else {
        eprintln!("name a job: {}", pairnet::text::listed(JOBS.iter().map(|(name, _)| name)));
        return ExitCode::from(2);
    };
    match job() {
        Ok(records) => {
            println!("{}", Value::from(records));
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
