//! Who may ask, how much, and what bad requests are told.

use super::*;

const ROW: &str = r#"{"rows": [{"a": "v1", "b": "v1", "c": "v1", "d": "v1", "label": 1}]}"#;
/// What `curl -d` sends.
const FORM: &str = "Content-Type: application/x-www-form-urlencoded\r\n";

#[test]
fn bad_requests_are_told_the_cause() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m");
    let with_d = |d: &str| ROW.replace(r#""d": "v1""#, d);
    let nested = |depth: usize| {
        with_d(&format!(r#""d": "[", "x": {}{}"#, "[".repeat(depth), "]".repeat(depth)))
    };
    server.predict(&nested(29));
    for (body, cause) in [
        ("", "not JSON"),
        ("a=v1&b=v1", "not JSON"),
        (&format!("{ROW}{ROW}"), "trailing characters"),
        (r#"[{"a": 1}]"#, "expected an object like {\"rows\""),
        (r#"{"a": 1}"#, "no \"rows\""),
        (r#"{"rows": {"a": 1}}"#, "an array of rows"),
        (r#"{"rows": [["v1"]]}"#, "an object like {\"column\""),
        (r#"{"rows": [], "rows": []}"#, "duplicate"),
        (&with_d(r#""e": 1"#), "row 1, column 'd': the row lacks it"),
        (&with_d(r#""d": 1, "d": 2"#), "column 'd': it is given twice"),
        (&with_d(r#""d": [[1]]"#), "column 'd': several values are written as"),
        (&with_d(r#""d": ["v1"]"#), "column 'd': it takes one value"),
        (&with_d(r#""d": {"id": 7}"#), "column 'd': it takes one value"),
        (&with_d(r#""d": "\ud800""#), "surrogate"),
        (
            &format!(r#"{{"rows": [], "x": {}{}}}"#, "[".repeat(99_999), "]".repeat(99_999)),
            "32 deep",
        ),
        (&nested(30), "nested more than 32 deep"),
    ] {
        assert_refused(server.send("POST /predict", JSON, body), 400, cause);
    }
    let utf16 =
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4\r\n\r\n\xff\xfe{\0";
    assert_refused(server.exchange(utf16), 400, "not UTF-8");
    assert_refused(server.send("GET /predict", "", ""), 405, "takes POST");
    assert_refused(server.send("GET /", "", ""), 404, "/predict");
    assert_refused(server.send("POST /learn", JSON, ROW), 403, "--learn");
}

#[test]
fn a_web_page_cannot_reach_it() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m --learn --allow-host ranker.test");
    for (headers, cause) in [
        ("Origin: http://page.test\r\n", "Origin"),
        ("Origin: null\r\n", "Origin"),
        ("Host: page.test:8080\r\n", "--allow-host page.test"),
        ("Host: localhost.page.test\r\n", "--allow-host"),
        ("Host: 127.0.0.1.page.test\r\n", "--allow-host"),
    ] {
        for target in ["POST /learn", "POST /predict", "GET /model"] {
            assert_refused(server.send(target, &format!("{headers}{JSON}"), ROW), 403, cause);
        }
    }
    for form in [FORM, "Content-Type: text/plain; x=application/json\r\n", ""] {
        assert_refused(
            server.send("POST /learn", form, ROW),
            415,
            "Content-Type: application/json",
        );
    }
    assert_eq!(server.metric("learned_rows_total"), 0.0);
    for host in ["LOCALHOST:1", "127.0.0.1", "[::1]:80", "ranker.test:8080"] {
        assert_eq!(server.send("POST /predict", &format!("Host: {host}\r\n{FORM}"), ROW).0, 200);
    }
    assert_eq!(server.send("GET /health", &"Host: localhost\r\n".repeat(2), "").0, 400);
    assert_eq!(server.exchange(b"GET /health HTTP/1.1\r\n\r\n").0, 400);
    assert_eq!(server.exchange(b"GET /health HTTP/1.0\r\n\r\n").0, 200);
}

#[test]
fn a_token_from_the_option_or_the_environment_guards_learning() {
    let sandbox = with_models();
    for (flags, variable) in [("", "secret"), ("--token secret", "other")] {
        let server = Server::start_with(
            &sandbox,
            &format!("m --learn {flags}"),
            &[("PAIRNET_TOKEN", variable)],
        );
        let send = |given: &str| {
            server.send("POST /learn", &format!("{JSON}Authorization: {given}\r\n"), ROW)
        };
        for wrong in ["Bearer other", "Bearer secre", "Bearer secrets", "Bearer", "Basic secret"] {
            assert_refused(send(wrong), 401, "Authorization: Bearer");
        }
        assert_refused(server.send("POST /learn", JSON, ROW), 401, "token");
        assert_eq!(send("bearer secret").0, 200);
        assert_eq!(server.metric("learned_rows_total"), 1.0);
        server.predict(ROW);
    }
}

#[test]
fn it_does_not_start_where_it_would_be_unsafe_or_useless() {
    let sandbox = with_models();
    // With no such model, not even a broken rule could lead to listening there.
    let mut open = sandbox.command("serve none --learn --listen 0.0.0.0:0");
    let (_, said) = crate::sandbox::outcome(2, open.env_remove("PAIRNET_TOKEN").output().unwrap());
    assert!(said.contains("set PAIRNET_TOKEN or --token"), "{said}");
    sandbox.says(2, "serve none --learn --token=", "not empty");
    sandbox.says(2, "serve none --timeout 0", "above 0");
    sandbox.says(1, "serve train.csv --listen 0", "not a pairnet model");
    let server = Server::start(&sandbox, "m");
    sandbox.says(1, &format!("serve m --listen {}", server.address), "in use");
    assert!(sandbox.ok("serve --help").contains("127.0.0.1:8080]"));
}

#[test]
fn requests_past_a_limit_are_refused() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m --max-body 100000 --max-rows 1000");
    let post = |body: &str| server.send("POST /predict", JSON, body);
    let padded = |len: usize| ROW.to_owned() + &" ".repeat(len - ROW.len());
    server.predict(&padded(100_000));
    assert_refused(post(&padded(100_001)), 413, "--max-body");
    assert_refused(post(&padded(20_000_000)), 413, "--max-body");
    assert_eq!(server.send("GET /health", &format!("X: {}\r\n", "x".repeat(66_000)), "").0, 431);
    let chunked =
        "POST /predict HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n20000\r\n";
    let chunked = format!("{chunked}{}\r\n0\r\n\r\n", padded(0x20000));
    assert_refused(server.exchange(chunked.as_bytes()), 413, "--max-body");

    let shared = |d: Value, rows: usize| {
        json!({ "context": { "a": 1, "b": 1, "c": 1, "d": d }, "rows": vec![json!({}); rows] })
            .to_string()
    };
    server.predict(&shared(1.into(), 1000));
    assert_refused(post(&shared(1.into(), 1001)), 413, "--max-rows");
    assert_refused(post(&shared("x".repeat(2000).into(), 1000)), 413, "once for each row");
    sandbox.ok("train train.csv --multi d=+ -o lists");
    let server = Server::start(&sandbox, "lists");
    let lists = server.send("POST /predict", JSON, &shared(Value::from_iter(0..2000), 1000));
    assert_refused(lists, 413, "more than 1048576 values");
}

#[test]
fn slow_clients_are_cut_off_and_give_up_their_places() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m --timeout 1s --max-connections 3");
    let starts = [
        "",
        "POST /predict HTTP/1.1\r\nHo",
        "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    ];
    let stalled = starts.map(|start| {
        let mut stream = server.connect();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    });
    server.predict(ROW);
    let [idle, head, body] = stalled.map(|stream| std::io::read_to_string(stream).unwrap());
    assert_eq!(idle, "");
    assert_eq!(head, "");
    assert!(body.starts_with("HTTP/1.1 408"), "{body}");
    assert!(body.contains("--timeout"), "{body}");
}

#[test]
fn a_client_waits_for_the_place_of_one_that_is_idle_or_does_not_read() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m --timeout 1s --max-connections 1");
    let mut idle = server.connect();
    server.predict(ROW);
    idle.set_nonblocking(true).unwrap();
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);

    // The answers are far more than the system will buffer.
    let mut deaf = server.connect();
    deaf.write_all("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(4000).as_bytes())
        .unwrap();
    assert!(server.metric(r#"request_duration_seconds_count{path="/metrics"}"#) < 4000.0);
}

#[test]
fn connections_that_are_kept_alive_leave_room_for_new_ones() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m --timeout 1h --max-connections 16");
    let mut kept = Vec::new();
    for _ in 0..30 {
        let mut stream = BufReader::new(server.connect());
        stream.get_mut().write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let lines = stream.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.contains("ok")).collect();
        assert_eq!(head[0], "HTTP/1.1 200 OK");
        if !head.iter().any(|line| line == "connection: close") {
            kept.push(stream);
        }
    }
    assert!((13..16).contains(&kept.len()), "{}", kept.len());
}

#[test]
#[cfg(target_os = "linux")]
fn stalled_uploads_hold_little_memory_and_delay_no_small_request() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m --timeout 1h");
    let padding = " ".repeat(4_000_000);
    let head =
        format!("POST /predict HTTP/1.1\r\nHost: localhost\r\n{JSON}Content-Length: 4000001");
    let upload = format!("{head}\r\n\r\n{padding}");
    let stall = |_| {
        let mut stream = server.connect();
        stream.set_write_timeout(Some(Duration::from_millis(50))).unwrap();
        // A server that does not read lets this time out.
        _ = stream.write_all(upload.as_bytes());
        stream
    };
    let stalled: Vec<_> = (0..80).map(stall).collect();
    let body = body_of(&sandbox, "new.csv");
    let answer = server.predict(&body);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let held = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
    assert!(held.parse::<u32>().unwrap() < 160_000, "{held} kB");
    drop(stalled);
    assert_eq!(server.predict(&(body + &padding[..1_000_000])), answer);
}
