//! The load test: `pairnet serve` on loopback, with its clients on the same cores.
//!
//! It runs the binary that `PAIRNET` names, or else the one beside its own, for about 75 seconds.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use pairnet::write::save_bytes;
use pairnet::{Error, Result};
use serde_json::{Value, json};

use crate::rows::{FIELDS, Text, VARYING, label, trained};

const CLIENTS: usize = 4;
const CANDIDATES: usize = 500;
/// No client sends more requests than this in one go, however fast the machine.
const MOST_REQUESTS: usize = 2_000_000;

pub fn load() -> Result<Vec<Value>> {
    let model = trained()?.to_bytes();
    let run = || {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("model");
        fs::write(&path, &model)?;
        let server = Server::start(&path, &[])?;
        let (single, ranking) = (single_rows(&server)?, ranking(&server)?);
        drop(server);
        Ok(vec![single, ranking, mixed(&path, &model)?])
    };
    run().map_err(Error::io("the load test"))
}

/// Requests a second for one row and for `/health`: the medians of alternating runs.
fn single_rows(server: &Server) -> io::Result<Value> {
    const RUN: Duration = Duration::from_millis(400);
    let kinds = [vec![request("GET /health", "")], single_requests()];
    let mut rates = [const { Vec::new() }; 2];
    for _ in 0..11 {
        for (requests, rates) in kinds.iter().zip(&mut rates) {
            let shares = requests.chunks(requests.len().div_ceil(CLIENTS)).cycle().take(CLIENTS);
            let runs = thread::scope(|scope| {
                let clients = Vec::from_iter(
                    shares.map(|share| scope.spawn(|| server.drive(share, RUN, None))),
                );
                clients.into_iter().map(joined).collect::<io::Result<Vec<_>>>()
            })?;
            rates.push(runs.iter().map(Run::rate).sum::<io::Result<f64>>()?);
        }
    }
    let [health, predict] =
        rates.map(|mut rates| *rates.select_nth_unstable_by(5, f64::total_cmp).1);
    Ok(
        json!({ "case": "single", "clients": CLIENTS, "health_per_s": health, "predict_per_s": predict, "share": predict / health }),
    )
}

/// The latency of 500 candidates that differ in 4 of 15 fields, as one client sees it.
fn ranking(server: &Server) -> io::Result<Value> {
    let run = server.drive(&ranking_requests(), Duration::from_secs(4), None)?;
    Ok(
        json!({ "case": "ranking", "per_s": run.rate()?, "median_us": run.micros(50), "p99_us": run.micros(99) }),
    )
}

/// A minute of single rows, rankings and lessons, with a checkpoint every 2 seconds and a deployment
/// every 6: alternately renamed into place and written over the live file. Memory is the most that
/// is resident in each third of the minute.
fn mixed(path: &Path, model: &[u8]) -> io::Result<Value> {
    const SECONDS: u64 = 60;
    let server = Server::start(path, &["--learn", "--checkpoint-every", "2s"])?;
    let rows = Vec::from_iter(Text::new(100_000, 3).rows().map(|row| {
        let mut object = object(&row, |_| true);
        object["label"] = label(&row).into();
        object
    }));
    let lesson = |rows: &[Value]| request("POST /learn", &json!({ "rows": rows }).to_string());
    let kinds = [
        (single_requests(), 1),
        (ranking_requests(), 10),
        (rows.chunks(100).map(lesson).collect(), 5),
    ];
    let (mut resident, start) = ([0; 3], Instant::now());
    let [single, ranking, lessons] = thread::scope(|scope| {
        let clients = kinds.each_ref().map(|(requests, pause)| {
            let (span, pause) = (Duration::from_secs(SECONDS), Duration::from_millis(*pause));
            let server = &server;
            scope.spawn(move || server.drive(requests, span, Some(pause)))
        });
        let mut deployed = 0;
        while let second @ ..SECONDS = start.elapsed().as_secs() {
            let most = &mut resident[(second * 3 / SECONDS) as usize];
            *most = server.resident_kb()?.max(*most);
            if second >= 3 + 6 * deployed {
                match deployed % 2 {
                    0 => save_bytes(path, model).map_err(io::Error::other)?,
                    _ => fs::write(path, model)?,
                }
                deployed += 1;
            }
            thread::sleep(Duration::from_millis(5));
        }
        io::Result::Ok(clients.map(joined))
    })?;
    let (single, ranking, lessons) = (single?, ranking?, lessons?);
    let (_, page) = exchange(&mut server.connect()?, &request("GET /metrics", ""))?;
    let page = String::from_utf8_lossy(&page);
    let metric =
        |name| page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
    let runs = [&single, &ranking, &lessons];
    Ok(json!({
        "case": "mixed",
        "model_mb": model.len() / 1_000_000,
        "requests": runs.iter().map(|run| run.times.len()).sum::<usize>(),
        "failed": runs.iter().map(|run| run.failed).sum::<usize>(),
        "learned_rows": metric("pairnet_learned_rows_total"),
        "checkpoints": metric("pairnet_checkpoints_total"),
        "reloads": metric("pairnet_reloads_total"),
        "single_p99_us": single.micros(99),
        "single_worst_us": single.micros(100),
        "learn_worst_us": lessons.micros(100),
        "first_mb": resident[0] * 1024 / 1_000_000,
        "middle_mb": resident[1] * 1024 / 1_000_000,
        "last_mb": resident[2] * 1024 / 1_000_000,
    }))
}

fn single_requests() -> Vec<Vec<u8>> {
    let body = |row: [&str; FIELDS]| json!({ "rows": [object(&row, |_| true)] }).to_string();
    Text::new(40_000, 1).rows().map(|row| request("POST /predict", &body(row))).collect()
}

fn ranking_requests() -> Vec<Vec<u8>> {
    let text = Text::new(100 * CANDIDATES, 2);
    let ranking = |rows: &[[&str; FIELDS]]| {
        let context = object(&rows[0], |field| !VARYING.contains(&field));
        let rows =
            Value::from_iter(rows.iter().map(|row| object(row, |field| VARYING.contains(&field))));
        request("POST /predict", &json!({ "context": context, "rows": rows }).to_string())
    };
    Vec::from_iter(text.rows()).chunks(CANDIDATES).map(ranking).collect()
}

fn object(row: &[&str; FIELDS], keep: impl Fn(usize) -> bool) -> Value {
    (0..FIELDS)
        .filter(|&field| keep(field))
        .map(|field| (format!("f{}", field + 1), row[field]))
        .collect()
}

fn request(target: &str, body: &str) -> Vec<u8> {
    let about_body = match body.len() {
        0 => String::new(),
        len => format!("Content-Type: application/json\r\nContent-Length: {len}\r\n"),
    };
    format!("{target} HTTP/1.1\r\nHost: localhost\r\n{about_body}\r\n{body}").into_bytes()
}

/// Whether a request succeeds, and the body of its response.
fn exchange(stream: &mut BufReader<TcpStream>, request: &[u8]) -> io::Result<(bool, Vec<u8>)> {
    let (mut line, mut body) = (String::with_capacity(64), Vec::new());
    stream.get_mut().write_all(request)?;
    stream.read_line(&mut line)?;
    let succeeded = line.starts_with("HTTP/1.1 200");
    while line != "\r\n" {
        line.clear();
        if stream.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        } else if let Some(len) = line.strip_prefix("content-length:") {
            body.resize(len.trim().parse().map_err(io::Error::other)?, 0);
        }
    }
    stream.read_exact(&mut body).map(|()| (succeeded, body))
}

fn joined<T>(client: thread::ScopedJoinHandle<T>) -> T {
    client.join().expect("a client does not panic")
}

/// What one client saw.
struct Run {
    /// In ascending order.
    times: Vec<Duration>,
    failed: usize,
    took: Duration,
}

impl Run {
    /// Requests a second, which mean nothing unless all succeeded.
    fn rate(&self) -> io::Result<f64> {
        match self.failed {
            0 => Ok(self.times.len() as f64 / self.took.as_secs_f64()),
            failed => Err(io::Error::other(format!("{failed} requests failed"))),
        }
    }

    fn micros(&self, percentile: usize) -> u64 {
        self.times[(self.times.len() - 1) * percentile / 100].as_micros() as u64
    }
}

struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(model: &Path, flags: &[&str]) -> io::Result<Self> {
        let beside = env::current_exe()?.with_file_name("pairnet");
        let mut command = Command::new(env::var_os("PAIRNET").unwrap_or(beside.into()));
        command.arg("serve").arg(model).args(["--listen", "127.0.0.1:0"]).args(flags);
        let mut child = command.env_remove("PAIRNET_TOKEN").stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let address = lines.find_map(|line| Some(line.ok()?.split_once("http://")?.1.to_owned()));
        Ok(Self { child, address: address.ok_or_else(|| io::Error::other("no server started"))? })
    }

    fn connect(&self) -> io::Result<BufReader<TcpStream>> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        Ok(BufReader::new(stream))
    }

    /// Goes round `requests` on one connection for `span`, each after the last one's answer and any
    /// `pause`. A broken connection is an error.
    fn drive(
        &self,
        requests: &[Vec<u8>],
        span: Duration,
        pause: Option<Duration>,
    ) -> io::Result<Run> {
        let (mut stream, mut times, mut failed, start) =
            (self.connect()?, Vec::new(), 0, Instant::now());
        for request in requests.iter().cycle().take(MOST_REQUESTS) {
            let sent = Instant::now();
            failed += usize::from(!exchange(&mut stream, request)?.0);
            times.push(sent.elapsed());
            if sent - start > span {
                break;
            }
            pause.into_iter().for_each(thread::sleep);
        }
        let took = start.elapsed();
        times.sort_unstable();
        Ok(Run { times, failed, took })
    }

    /// As Linux reports it.
    fn resident_kb(&self) -> io::Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let field = status.split_whitespace().skip_while(|&word| word != "VmRSS:").nth(1);
        field.unwrap_or_default().parse().map_err(io::Error::other)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
