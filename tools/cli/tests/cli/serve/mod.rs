//! `pairnet serve`, on loopback: a running server, and a client plain enough to misbehave.
#![cfg(unix)]

mod guarding;
mod learning;
mod predicting;
mod reloading;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, clicks, eventually};

const JSON: &str = "Content-Type: application/json\r\n";

/// A sandbox with the model `m`, another called `next`, and `new.csv`, which neither has seen.
fn with_models() -> Sandbox {
    let sandbox = Sandbox::with("new.csv", clicks(300, 3));
    for (seed, name) in [(1, "m"), (2, "next")] {
        sandbox.write("train.csv", clicks(2000, seed));
        sandbox.ok(&format!("train train.csv -o {name}"));
    }
    sandbox
}

/// The rows of a CSV file with no quotes, as a request's body.
fn body_of(sandbox: &Sandbox, name: &str) -> String {
    let csv = String::from_utf8(sandbox.read(name)).unwrap();
    let (header, rows) = csv.split_once('\n').unwrap();
    let row = |line: &str| Value::from_iter(header.split(',').zip(line.split(',')));
    json!({ "rows": Value::from_iter(rows.lines().map(row)) }).to_string()
}

/// What the server must answer, to the digit, for the rows that this `predict` command scores.
fn answer_of(sandbox: &Sandbox, words: &str) -> String {
    let lines = sandbox.ok(&format!("predict {words}"));
    format!("{{\"predictions\":[{}]}}\n", lines.trim().replace('\n', ","))
}

/// A server whose notices go to the file `log`.
struct Server {
    child: Child,
    address: String,
    log: std::path::PathBuf,
}

impl Server {
    fn start(sandbox: &Sandbox, words: &str) -> Self {
        Self::start_with(sandbox, words, &[])
    }

    fn start_with(sandbox: &Sandbox, words: &str, environment: &[(&str, &str)]) -> Self {
        let mut command = sandbox.command(&format!("serve {words} --listen 127.0.0.1:0"));
        command.env_remove("PAIRNET_TOKEN").envs(environment.iter().copied());
        Self::spawn(sandbox, command)
    }

    fn spawn(sandbox: &Sandbox, mut command: Command) -> Self {
        let log = sandbox.path("log");
        let mut line = String::new();
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut server = Self { child, address: String::new(), log };
        BufReader::new(server.child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("listening on http://");
        server.address = address.unwrap_or_else(|| panic!("{}", server.log())).to_owned();
        server
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream
    }

    /// The status and body of the response to these bytes, on a connection of their own.
    fn exchange(&self, request: &[u8]) -> (u16, String) {
        let mut stream = self.connect();
        let mut response = String::new();
        stream.write_all(request).unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// `target` is a method and a path, and each of `headers` ends its line.
    fn send(&self, target: &str, headers: &str, body: &str) -> (u16, String) {
        let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
        let head = format!("{target} HTTP/1.1\r\n{host}{headers}Content-Length: {}", body.len());
        self.exchange(format!("{head}\r\n\r\n{body}").as_bytes())
    }

    #[track_caller]
    fn ok(&self, target: &str, body: &str) -> String {
        let (status, answer) = self.send(target, JSON, body);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    #[track_caller]
    fn predict(&self, body: &str) -> String {
        self.ok("POST /predict", body)
    }

    #[track_caller]
    fn learn(&self, body: &str) -> String {
        self.ok("POST /learn", body)
    }

    /// The value of one series of `/metrics`.
    #[track_caller]
    fn metric(&self, series: &str) -> f64 {
        let page = self.ok("GET /metrics", "");
        let start = format!("pairnet_{series} ");
        let value = page.lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    }

    #[track_caller]
    fn wait_for(&self, series: &str, value: u32) {
        eventually(|| self.metric(series) >= value.into());
    }

    fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGTERM, checks the exit status, and returns all notices.
    #[track_caller]
    fn stop(mut self, status: i32) -> String {
        self.signal("TERM");
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{}", self.log());
        self.log()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Checks that a response has this status, and a JSON message with this in it.
#[track_caller]
fn assert_refused((status, answer): (u16, String), expected: u16, cause: &str) {
    let message: Value = serde_json::from_str(&answer).unwrap();
    let names_cause = message["error"].as_str().is_some_and(|message| message.contains(cause));
    assert!(status == expected && names_cause, "not {expected} with `{cause}`: {status} {answer}");
}
