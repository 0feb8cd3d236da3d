//! Whatever goes wrong, the previous model and the user's data stay whole.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use crate::sandbox::{Sandbox, clicks, eventually, generate, gzip, outcome};

/// A sandbox with a small model `m`, and data that makes one of several megabytes.
fn with_old_model() -> (Sandbox, Vec<u8>) {
    let sandbox = Sandbox::with("small.csv", clicks(500, 1));
    sandbox.write("large.csv", generate(8000, 2, &[1_000_000; 12], |_| 0.0));
    sandbox.ok("train small.csv -o m");
    let old = sandbox.read("m");
    (sandbox, old)
}

/// Runs the command in a shell that first does `setup`.
pub fn after(sandbox: &Sandbox, setup: &str, words: &str) -> std::process::Output {
    let script = format!("{setup}; exec \"$0\" {words}");
    Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_pairnet")])
        .current_dir(sandbox.path(""))
        .output()
        .unwrap()
}

/// The size of the file that a command is writing in the sandbox, which has no name yet.
#[cfg(target_os = "linux")]
fn draft_size(sandbox: &Sandbox, command: &Child) -> Option<u64> {
    let folder = sandbox.path("").canonicalize().unwrap();
    let open_files = fs::read_dir(format!("/proc/{}/fd", command.id())).ok()?;
    let mut links = open_files.flatten().map(|entry| entry.path());
    let draft = links.find(|link| {
        fs::read_link(link).is_ok_and(|file| file.starts_with(&folder) && !file.exists())
    })?;
    Some(fs::metadata(draft).ok()?.len())
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_in_the_middle_of_a_save_leaves_the_old_model_and_no_other_file() {
    let (sandbox, old) = with_old_model();
    sandbox.ok("train large.csv -o new");
    let blocks = (sandbox.read("new").len() - 1) / 512;
    for limit in [0, 1, blocks / 3, blocks / 2, blocks - 10, blocks] {
        // The system kills a process whose write passes this many blocks of 512 bytes.
        let setup = format!("ulimit -c 0; ulimit -f {limit}");
        let output = after(&sandbox, &setup, "train large.csv -o m");
        assert_eq!(output.status.signal(), Some(libc::SIGXFSZ), "{limit}");
        assert!(sandbox.read("m") == old, "{limit}");
        assert_eq!(sandbox.files(), ["large.csv", "m", "new", "small.csv"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_at_the_end_of_a_save_leaves_the_old_model_or_the_whole_new_one() {
    let (sandbox, old) = with_old_model();
    sandbox.ok("train large.csv -o new");
    let new = sandbox.read("new");
    let save_is_ending = |command: &Child| {
        let saved = fs::metadata(sandbox.path("m")).unwrap().len();
        draft_size(&sandbox, command).unwrap_or(saved) == new.len() as u64
    };

    // The command may end before the kill reaches it. That proves nothing, so it is tried again.
    eventually(|| {
        sandbox.write("m", &old);
        let mut child = sandbox.command("train large.csv -o m").spawn().unwrap();
        while !save_is_ending(&child) && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        let status = child.wait().unwrap();
        let was_killed = status.signal() == Some(libc::SIGKILL);
        assert!(was_killed || status.success(), "{status}");
        let model = sandbox.read("m");
        assert!(model == old || model == new);
        was_killed
    });
}

#[test]
fn a_write_that_fails_as_on_a_full_disk_is_reported_and_leaves_no_trace() {
    let (sandbox, old) = with_old_model();
    let (_, said) =
        outcome(1, after(&sandbox, "trap '' XFSZ; ulimit -f 100", "train large.csv -o m"));
    assert!(said.contains("m: File too large"), "{said}");
    assert!(sandbox.read("m") == old);
    assert_eq!(sandbox.files(), ["large.csv", "m", "small.csv"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_reported() {
    let (sandbox, _) = with_old_model();
    sandbox.says(1, "train small.csv -o /dev/full", "No space left");
    sandbox.says(1, "predict m small.csv -o /dev/full", "No space left");
}

#[test]
fn an_unwritable_output_is_noticed_before_any_row_is_read() {
    let (sandbox, old) = with_old_model();
    fs::set_permissions(sandbox.path("m"), Permissions::from_mode(0o444)).unwrap();
    for (output, cause) in [
        ("absent/m", "No such file"),
        ("small.csv/m", "Not a directory"),
        (".", "Is a directory"),
        ("m", "the file is read-only"),
    ] {
        let mut child =
            sandbox.command(&format!("train - -o {output}")).stdin(Stdio::piped()).spawn().unwrap();
        // The input stays open and empty, so a command that read it first would never end.
        let _input = child.stdin.take();
        let (_, said) = outcome(1, child.wait_with_output().unwrap());
        assert!(said.contains(&format!("{output}: {cause}")), "{said}");
    }
    assert!(sandbox.read("m") == old);
}

#[test]
fn an_output_never_replaces_a_file_that_is_being_read() {
    let (sandbox, old) = with_old_model();
    std::os::unix::fs::symlink("small.csv", sandbox.path("link")).unwrap();
    fs::hard_link(sandbox.path("small.csv"), sandbox.path("twin")).unwrap();
    for words in [
        "train small.csv -o ./small.csv",
        "train small.csv -o link",
        "train -o small.csv large.csv",
        "train large.csv --valid small.csv -o small.csv",
        "train small.csv --predictions small.csv",
        "train small.csv --predictions twin",
        "train small.csv --resume m --predictions m",
        "predict m small.csv -o small.csv",
        "predict m small.csv -o m",
        "explain m small.csv --svg link",
    ] {
        sandbox.says(2, words, "write to another file");
    }
    let (_, said) = outcome(2, after(&sandbox, "exec < small.csv", "train - -o small.csv"));
    assert!(said.contains("write to another file"), "{said}");
    assert!(sandbox.read("small.csv") == clicks(500, 1).as_bytes());
    assert!(sandbox.read("m") == old);
}

#[test]
fn text_never_replaces_a_model_and_a_run_that_never_starts_keeps_old_predictions() {
    let (sandbox, old) = with_old_model();
    sandbox.write("other", &old);
    for words in
        ["predict m small.csv -o", "explain m small.csv --svg", "train small.csv --predictions"]
    {
        sandbox.says(2, &format!("{words} other"), "'other' is a model");
    }
    sandbox.says(2, "train small.csv -o ./new --predictions new", "a file each");
    sandbox.write("scores", "0.5\n");
    std::os::unix::fs::symlink("scores", sandbox.path("link")).unwrap();
    sandbox.says(2, "train small.csv -o link --predictions scores", "write to another file");
    sandbox.says(1, "train small.csv --label absent --predictions scores", "no column is named");
    assert!(sandbox.read("other") == old);
    assert!(sandbox.read("scores") == b"0.5\n");
}

#[test]
fn saving_honours_the_umask_and_keeps_permissions_and_links() {
    let (sandbox, old) = with_old_model();
    let mode = |name: &str| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777;
    outcome(0, after(&sandbox, "umask 027", "train small.csv -o fresh"));
    fs::set_permissions(sandbox.path("m"), Permissions::from_mode(0o604)).unwrap();
    std::os::unix::fs::symlink("m", sandbox.path("link")).unwrap();
    sandbox.ok("train small.csv --resume link -o link --force");
    assert!(sandbox.path("link").is_symlink());
    assert!(sandbox.read("m") != old);
    assert_eq!(mode("fresh"), 0o640);
    assert_eq!(mode("m"), 0o604);
}

#[test]
#[cfg(target_os = "linux")]
fn replacing_a_model_does_not_disturb_a_process_that_has_it_open() {
    let (sandbox, _) = with_old_model();
    sandbox.ok("train large.csv -o m");
    let expected = sandbox.ok("predict m large.csv");
    let mut child = sandbox.command("predict m - -o out").stdin(Stdio::piped()).spawn().unwrap();
    // It begins its output only once it has opened the model.
    eventually(|| draft_size(&sandbox, &child).is_some());
    sandbox.ok("train small.csv -o m");
    child.stdin.take().unwrap().write_all(&sandbox.read("large.csv")).unwrap();
    outcome(0, child.wait_with_output().unwrap());
    assert!(sandbox.read("out") == expected.as_bytes());
}

#[test]
fn a_model_that_has_diverged_replaces_nothing() {
    let (sandbox, old) = with_old_model();
    sandbox.write("long.csv", clicks(20_000, 3));
    sandbox.write("short.csv", clicks(60, 3));
    for words in [
        "long.csv --optimizer sgd --learning-rate 1000",
        "long.csv --learning-rate 300 --checkpoint-every 0s",
        "small.csv --kind logistic --learning-rate 50",
        "short.csv --resume m --learning-rate 200",
    ] {
        sandbox.says(1, &format!("train {words} -o m"), "--learning-rate");
        assert!(sandbox.read("m") == old, "{words}");
    }
}

#[test]
fn a_cut_off_gzip_is_an_error_and_one_of_several_members_is_read_whole() {
    let (sandbox, old) = with_old_model();
    let csv = clicks(5000, 4);
    let members = [gzip(&csv[..30_001]), gzip(&csv[30_001..])].concat();
    sandbox.write("data.csv.gz", &members);
    assert_eq!(sandbox.json("train data.csv.gz")["rows"], 5000);
    for len in [5, members.len() / 4, members.len() - 1] {
        sandbox.write("data.csv.gz", &members[..len]);
        sandbox.says(1, "train data.csv.gz -o m --skip-bad-rows", "cut short");
    }
    assert!(sandbox.read("m") == old);
}

#[test]
fn a_damaged_model_is_an_error() {
    let (sandbox, old) = with_old_model();
    let mut changed = old.clone();
    changed[old.len() / 2] ^= 1;
    for (bytes, cause) in [
        (&old[..old.len() - 1], "cut short"),
        (&changed, "damaged"),
        (b"label,a\n", "not a pairnet model"),
        (b"", "not a pairnet model"),
    ] {
        sandbox.write("m", bytes);
        for words in ["predict m small.csv", "info m --verify", "train small.csv --resume m"] {
            sandbox.says(1, words, cause);
        }
    }
}
