//! A folder to run the command in, and data to run it on.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const FLIGHTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/flights.csv.gz");

/// A temporary working directory. Commands are given as one string of words.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox that holds one file.
    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, content);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The names of the files that it holds, in order.
    pub fn files(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pairnet"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The standard output and error of a command that must end with `status`.
    #[track_caller]
    pub fn ends(&self, status: i32, words: &str) -> (String, String) {
        outcome(status, self.command(words).output().unwrap())
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, words: &str) -> String {
        self.ends(0, words).0
    }

    /// The object that a command prints when given `--json`.
    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{words} --json"))).unwrap()
    }

    /// One number of that object.
    #[track_caller]
    pub fn measure(&self, words: &str, key: &str) -> f64 {
        number(&self.json(words)[key])
    }

    /// Checks that a command ends with `status`, and says `message` on standard error.
    #[track_caller]
    pub fn says(&self, status: i32, words: &str, message: &str) {
        let (_, said) = self.ends(status, words);
        assert!(said.contains(message), "`{words}` said: {said}");
    }
}

/// The standard output and error of a process that must have ended with `status`.
#[track_caller]
pub fn outcome(status: i32, output: Output) -> (String, String) {
    let out = String::from_utf8(output.stdout).unwrap();
    let err = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{err}");
    (out, err)
}

/// Waits for something that is bound to happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A number in a JSON object. Indexing gives null for a key that is gone, and this then fails.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// One finite number from each line. There must be some, or any comparison of them would pass.
#[track_caller]
pub fn numbers(lines: &str) -> Vec<f64> {
    let numbers: Vec<f64> = lines.lines().map(|line| line.parse().unwrap()).collect();
    assert!(!numbers.is_empty(), "there are no numbers");
    assert!(numbers.iter().all(|number| number.is_finite()), "{lines}");
    numbers
}

/// The largest difference between two equally long lists of predictions.
#[track_caller]
pub fn largest_difference(first: &[f64], second: &[f64]) -> f64 {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

/// One gzip member.
pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut encoder, text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// CSV with the columns `label,a,b,…`, whose cells are drawn from as many `values` each. `logit`
/// gives a row's odds of being a positive.
pub fn generate(rows: usize, seed: u64, values: &[u32], logit: impl Fn(&[u32]) -> f64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut csv = "label".to_owned();
    for name in ('a'..).take(values.len()) {
        write!(csv, ",{name}").unwrap();
    }
    for _ in 0..rows {
        let row: Vec<_> = values.iter().map(|&count| rng.u32(..count)).collect();
        let probability = 1.0 / (1.0 + (-logit(&row)).exp());
        write!(csv, "\n{}", u8::from(rng.f64() < probability)).unwrap();
        for value in row {
            write!(csv, ",v{value}").unwrap();
        }
    }
    csv + "\n"
}

/// +1 or −1, looking random but fixed by `key`.
pub fn sign(key: impl std::hash::Hash) -> f64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    if BuildHasherDefault::<DefaultHasher>::new().hash_one(key) & 1 == 0 { 1.0 } else { -1.0 }
}

/// Four fields, of which `a` and `b` interact, `c` has an effect of its own, and `d` has none.
pub fn clicks(rows: usize, seed: u64) -> String {
    let parity = |value: u32| f64::from(value % 2) * 2.0 - 1.0;
    generate(rows, seed, &[4, 6, 10, 300], |row| {
        1.5 * parity(row[0]) * parity(row[1]) + parity(row[2]) - 1.0
    })
}

/// The first `rows` rows of some CSV, and the others, each with the header.
pub fn split(csv: &str, rows: usize) -> (String, String) {
    let line_end = |line: usize| csv.match_indices('\n').nth(line).unwrap().0 + 1;
    let header = &csv[..line_end(0)];
    let (first, others) = csv.split_at(line_end(rows));
    (first.to_owned(), format!("{header}{others}"))
}
