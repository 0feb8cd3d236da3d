//! Learning, and checkpoints.

use super::*;

#[test]
fn learning_gives_the_very_model_that_resuming_does() {
    let sandbox = with_models();
    sandbox.write("more.csv", clicks(700, 4));
    sandbox.ok("train new.csv more.csv new.csv --resume m --window 0 --force -o expected");
    let server = Server::start(&sandbox, "m --learn");
    let old = sandbox.read("m");
    assert_eq!(server.learn(&body_of(&sandbox, "new.csv")), "{\"learned\":300}\n");
    server.learn(&body_of(&sandbox, "more.csv"));
    server.learn(&body_of(&sandbox, "new.csv"));
    let body = body_of(&sandbox, "new.csv");
    assert_eq!(server.predict(&body), answer_of(&sandbox, "expected new.csv"));
    assert_eq!(server.metric("unsaved_rows"), 1300.0);
    assert!((0.3..0.69).contains(&server.metric("log_loss")));
    assert!(sandbox.read("m") == old);
    assert_eq!(server.stop(0), "");
    assert!(sandbox.read("m") == sandbox.read("expected"));
}

#[test]
fn a_crash_keeps_all_up_to_the_last_checkpoint() {
    let sandbox = with_models();
    sandbox.ok("train new.csv new.csv --resume m --window 0 --force -o expected");
    let server = Server::start(&sandbox, "m --learn --checkpoint-every 10ms");
    for checkpoints in [1, 2] {
        server.learn(&body_of(&sandbox, "new.csv"));
        server.wait_for("checkpoints_total", checkpoints);
    }
    eventually(|| server.metric("unsaved_rows") == 0.0);
    assert_eq!(server.metric("reloads_total"), 0.0);
    drop(server);
    assert!(sandbox.read("m") == sandbox.read("expected"));
}

#[test]
fn a_request_with_one_bad_row_changes_nothing() {
    let sandbox = with_models();
    sandbox.ok("train train.csv --multi d=+ -o m");
    sandbox.ok("train new.csv new.csv --resume m --window 0 --force -o expected");
    let server = Server::start(&sandbox, "m --learn");
    let good = body_of(&sandbox, "new.csv");
    server.learn(&good);
    for (last, status, cause) in [
        (r#""d": "v1""#, 400, "row 2, column 'label': the row lacks it, and cannot"),
        (r#""d": "v1", "label": null"#, 400, "the label is missing"),
        (r#""d": "v1", "label": 2"#, 400, "row 2, column 'label'"),
        (r#""d": "v1", "label": [1]"#, 400, "cannot be a list"),
        (r#""label": 1"#, 400, "row 2, column 'd'"),
        (r#""d": {"v1": 1e12}, "label": 1"#, 400, "at most 1e9"),
        // This one is well formed, and found out only once the first row has been learned.
        (r#""d": {"v1": 1e9}, "label": 1"#, 422, "row 2: a logit reaches"),
    ] {
        let context = r#""context": {"a": "v1", "b": "v1", "c": "v1"}"#;
        let body = format!(r#"{{{context}, "rows": [{{"d": "fresh", "label": 1}}, {{{last}}}]}}"#);
        assert_refused(server.send("POST /learn", JSON, &body), status, cause);
    }
    server.learn(&good);
    server.stop(0);
    assert!(sandbox.read("m") == sandbox.read("expected"));
}

#[test]
fn a_row_that_looks_harmless_until_it_is_learned_poisons_nothing() {
    let sandbox = Sandbox::with("one.csv", "label,a\n1,x\n0,y\n");
    sandbox.ok("train one.csv --learning-rate 1e6 --window 0 --force -o m");
    let server = Server::start(&sandbox, "m --learn");
    let old = sandbox.read("m");
    let body = r#"{"rows": [{"a": "new", "label": 1}]}"#;
    let before = server.predict(body);
    assert!(before.contains("[0."), "{before}");
    assert_refused(server.send("POST /learn", JSON, body), 422, "would ruin the model");
    assert_eq!(server.predict(body), before);
    server.stop(0);
    assert!(sandbox.read("m") == old);
}

#[test]
fn named_classes_and_example_weights_are_read_as_in_training() {
    let row = |at: usize| format!("{},{},u{}\n", ["won", "lost", "lost"][at % 3], at % 4, at % 5);
    let sandbox = Sandbox::with(
        "rows.csv",
        format!("deal,size,user\n{}", String::from_iter((0..90).map(row))),
    );
    sandbox.ok("train rows.csv --label deal --positive won --weight size -o m");
    sandbox.ok("train rows.csv --resume m --window 0 --force -o expected");
    let server = Server::start(&sandbox, "m --learn");
    let send = |row: &str| server.send("POST /learn", JSON, &format!(r#"{{"rows": [{row}]}}"#));
    assert_refused(send(r#"{"deal": "drawn", "size": 1, "user": 1}"#), 400, "third class");
    assert_refused(send(r#"{"deal": "won", "size": -1, "user": 1}"#), 400, "column 'size'");
    server.learn(&body_of(&sandbox, "rows.csv"));
    server.stop(0);
    assert!(sandbox.read("m") == sandbox.read("expected"));
}

#[test]
fn a_diverged_model_is_not_checkpointed() {
    let sandbox = with_models();
    sandbox.write("one.csv", clicks(1, 1));
    sandbox.ok("train train.csv --kind logistic -o m");
    sandbox.ok("train one.csv --resume m --learning-rate 50 --force -o m");
    let server = Server::start(&sandbox, "m --learn --checkpoint-every 10ms");
    let old = sandbox.read("m");
    server.learn(&body_of(&sandbox, "train.csv"));
    server.wait_for("failed_checkpoints_total", 1);
    let log = server.stop(1);
    assert!(log.contains("clearly worse than a constant"), "{log}");
    assert!(log.contains("m.diverged-1"), "{log}");
    assert!(sandbox.read("m") == old);
}

#[test]
fn a_request_under_way_at_sigterm_is_answered_and_saved() {
    let sandbox = with_models();
    sandbox.ok("train new.csv --resume m --window 0 --force -o expected");
    let mut server = Server::start(&sandbox, "m --learn");
    let body = body_of(&sandbox, "new.csv");
    let mut stream = BufReader::new(server.connect());
    let mut answer = String::new();
    let head = format!(
        "POST /learn HTTP/1.1\r\nHost: localhost\r\n{JSON}Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.get_mut().write_all(head.as_bytes()).unwrap();
    stream.read_line(&mut answer).unwrap();
    assert!(answer.contains("100 Continue"), "the request is not under way: {answer}");
    server.signal("TERM");
    eventually(|| TcpStream::connect(&server.address).is_err());
    stream.get_mut().write_all(body.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.ends_with("{\"learned\":300}\n"), "{answer}");
    assert!(server.child.wait().unwrap().success());
    assert!(sandbox.read("m") == sandbox.read("expected"));
}

#[test]
fn a_burst_of_one_class_is_learned_and_saved_once_other_rows_follow() {
    let rare = |rows, seed| crate::sandbox::generate(rows, seed, &[5, 50], |_| -4.5);
    let sandbox = Sandbox::with("train.csv", rare(20_000, 1));
    sandbox.write("positives.csv", crate::sandbox::generate(100, 2, &[5, 50], |_| 50.0));
    sandbox.write("later.csv", rare(3000, 3));
    sandbox.ok("train train.csv -o m");
    sandbox.ok("train positives.csv later.csv --resume m --window 0 --force -o expected");
    let server = Server::start(&sandbox, "m --learn");
    server.learn(&body_of(&sandbox, "positives.csv"));
    server.learn(&body_of(&sandbox, "later.csv"));
    assert_eq!(server.stop(0), "");
    assert!(sandbox.read("m") == sandbox.read("expected"));
}

#[test]
fn sorted_or_inverted_rows_are_refused_and_never_reach_the_file() {
    let sandbox = with_models();
    let rows = |label: &'static str, count| {
        let csv = clicks(6000, 7);
        let chosen = csv.lines().filter(|line| line.starts_with(label)).take(count);
        format!("label,a,b,c,d\n{}\n", chosen.collect::<Vec<_>>().join("\n"))
    };
    sandbox.write("sorted.csv", rows("0", 2000));
    sandbox.write("few.csv", rows("1", 240));
    sandbox.write("inverted.csv", crate::health::inverted(&clicks(2000, 8)));
    let server = Server::start(&sandbox, "m --learn");
    let old = sandbox.read("m");
    let send = |name: &str| server.send("POST /learn", JSON, &body_of(&sandbox, name));
    assert_refused(send("sorted.csv"), 422, "sorted by label");
    assert_refused(send("inverted.csv"), 422, "whether the classes are swapped");
    let late = clicks(1024, 9) + crate::health::body(&crate::health::inverted(&clicks(2000, 8)));
    sandbox.write("late.csv", late);
    assert_refused(send("late.csv"), 422, "whether the classes are swapped");
    server.learn(&body_of(&sandbox, "few.csv"));
    assert!(server.stop(1).contains("m.diverged-1"));
    assert!(sandbox.read("m") == old);

    let server = Server::start(&sandbox, "m --learn --force");
    server.learn(&body_of(&sandbox, "sorted.csv"));
    server.stop(0);
    assert!(sandbox.read("m") != old);
}

#[test]
fn inverted_rows_are_refused_in_small_requests_too() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m --learn");
    let mut refused = 0;
    for seed in 0..40 {
        sandbox.write("few.csv", crate::health::inverted(&clicks(50, 100 + seed)));
        let (status, _) = server.send("POST /learn", JSON, &body_of(&sandbox, "few.csv"));
        refused += u32::from(status == 422);
    }
    assert!(refused >= 30, "{refused}");
}

#[test]
fn a_hangup_saves_and_stops_unless_it_is_ignored() {
    use std::os::unix::process::CommandExt;
    for action in [libc::SIG_DFL, libc::SIG_IGN] {
        let sandbox = with_models();
        sandbox.ok("train new.csv --resume m --window 0 --force -o expected");
        let mut command = sandbox.command("serve m --learn --listen 127.0.0.1:0");
        // SAFETY: `signal` may be called between `fork` and `exec`.
        unsafe {
            command.env_remove("PAIRNET_TOKEN").pre_exec(move || {
                libc::signal(libc::SIGHUP, action);
                Ok(())
            })
        };
        let mut server = Server::spawn(&sandbox, command);
        if action == libc::SIG_IGN {
            server.signal("HUP");
        }
        server.learn(&body_of(&sandbox, "new.csv"));
        server.signal(if action == libc::SIG_IGN { "TERM" } else { "HUP" });
        assert!(server.child.wait().unwrap().success());
        assert!(sandbox.read("m") == sandbox.read("expected"));
    }
}
