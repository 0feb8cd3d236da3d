//! New model files, and how they and checkpoints keep clear of each other.

use super::*;

fn rename_into_place(sandbox: &Sandbox, model: &[u8]) {
    sandbox.write("incoming", model);
    std::fs::rename(sandbox.path("incoming"), sandbox.path("m")).unwrap();
}

/// A server that has learned `new.csv`, and so become the model `expected`.
fn having_learned(sandbox: &Sandbox, flags: &str) -> Server {
    sandbox.ok("train new.csv --resume m --window 0 --force -o expected");
    let server = Server::start(sandbox, &format!("m --learn {flags}"));
    server.learn(&body_of(sandbox, "new.csv"));
    server
}

#[test]
fn every_request_during_reloads_is_answered_by_one_whole_model() {
    let sandbox = with_models();
    let body = body_of(&sandbox, "new.csv");
    let models = ["m", "next"].map(|name| sandbox.read(name));
    let answers = ["m new.csv", "next new.csv"].map(|words| answer_of(&sandbox, words));
    for flags in ["", "--map", "--learn"] {
        let server = Server::start(&sandbox, &format!("m {flags}"));
        std::thread::scope(|scope| {
            let deploying = scope.spawn(|| {
                for (reloads, model) in [(1, 1), (2, 0)] {
                    rename_into_place(&sandbox, &models[model]);
                    server.wait_for("reloads_total", reloads);
                    assert_eq!(server.predict(&body), answers[model]);
                }
            });
            while !deploying.is_finished() {
                assert!(answers.contains(&server.predict(&body)));
            }
        });
    }
}

#[test]
fn a_damaged_half_copied_or_removed_file_leaves_the_old_model_serving() {
    let sandbox = with_models();
    let server = Server::start(&sandbox, "m");
    let body = body_of(&sandbox, "new.csv");
    let old = answer_of(&sandbox, "m new.csv");
    let next = sandbox.read("next");
    let mut damaged = next.clone();
    damaged[next.len() * 3 / 4] ^= 1;
    for (content, cause) in [
        (&next[..next.len() / 2], "cut short"),
        (&damaged, "damaged"),
        (&[], "not a pairnet model"),
    ] {
        // This writes into the live file, as `cp` does.
        sandbox.write("m", content);
        eventually(|| server.log().contains(cause));
        assert_eq!(server.predict(&body), old);
    }
    std::fs::remove_file(sandbox.path("m")).unwrap();
    eventually(|| server.log().contains("No such file"));
    assert_eq!(server.predict(&body), old);
    sandbox.write("m", &next);
    server.wait_for("reloads_total", 1);
    assert_eq!(server.predict(&body), answer_of(&sandbox, "next new.csv"));
}

#[test]
fn a_copy_that_keeps_the_size_and_time_is_noticed() {
    let sandbox = with_models();
    sandbox.ok("train train.csv --seed 9 -o m");
    assert_eq!(sandbox.read("m").len(), sandbox.read("next").len());
    let time = sandbox.path("m").metadata().unwrap().modified().unwrap();
    File::open(sandbox.path("next")).unwrap().set_modified(time).unwrap();
    let server = Server::start(&sandbox, "m");
    std::fs::rename(sandbox.path("next"), sandbox.path("m")).unwrap();
    server.wait_for("reloads_total", 1);
}

#[test]
fn a_reload_sets_aside_what_was_learned_whether_checkpointed_or_not() {
    for (flags, checkpoints) in [("", 0), ("--checkpoint-every 10ms", 1)] {
        let sandbox = with_models();
        sandbox.write("m.learned-1", "from an earlier run");
        sandbox.ok("train new.csv --resume next --window 0 --force -o next-expected");
        let server = having_learned(&sandbox, flags);
        server.wait_for("checkpoints_total", checkpoints);
        rename_into_place(&sandbox, &sandbox.read("next"));
        server.wait_for("reloads_total", 1);
        assert!(sandbox.read("m.learned-2") == sandbox.read("expected"));
        assert_eq!(sandbox.read("m.learned-1"), b"from an earlier run");

        server.learn(&body_of(&sandbox, "new.csv"));
        assert!(server.stop(0).contains("learned 300 rows here is saved as m.learned-2"));
        assert!(sandbox.read("m") == sandbox.read("next-expected"));
    }
}

#[test]
fn a_reload_waits_while_what_was_learned_cannot_be_set_aside() {
    let sandbox = with_models();
    // With one more extension, this name is too long for a file.
    let name = "m".repeat(250);
    std::fs::copy(sandbox.path("m"), sandbox.path(&name)).unwrap();
    let server = Server::start(&sandbox, &format!("{name} --learn"));
    let body = body_of(&sandbox, "new.csv");
    server.learn(&body);
    let learned = server.predict(&body);
    std::fs::rename(sandbox.path("next"), sandbox.path(&name)).unwrap();
    server.wait_for("refused_reloads_total", 1);
    assert_eq!(server.predict(&body), learned);
    assert!(server.stop(1).contains("too long"));
}

#[test]
fn a_deploy_just_before_the_last_checkpoint_stays() {
    let sandbox = with_models();
    let server = having_learned(&sandbox, "");
    rename_into_place(&sandbox, &sandbox.read("next"));
    assert!(server.stop(0).contains("m.learned-1"));
    assert!(sandbox.read("m") == sandbox.read("next"));
    assert!(sandbox.read("m.learned-1") == sandbox.read("expected"));
}

#[test]
fn a_checkpoint_goes_round_a_copy_that_is_under_way() {
    let sandbox = with_models();
    sandbox.ok("train new.csv --resume m --window 0 --force -o expected");
    let server = Server::start(&sandbox, "m --learn --checkpoint-every 10ms");
    let next = sandbox.read("next");
    let mut copy = File::create(sandbox.path("m")).unwrap();
    copy.write_all(&next[..5000]).unwrap();
    server.learn(&body_of(&sandbox, "new.csv"));
    server.wait_for("set_aside_total", 1);
    copy.write_all(&next[5000..]).unwrap();
    server.wait_for("reloads_total", 1);
    server.stop(0);
    assert!(sandbox.read("m") == next);
    assert!(sandbox.read("m.learned-1") == sandbox.read("expected"));
}

#[test]
fn the_same_bytes_over_the_model_undo_no_learning() {
    let sandbox = with_models();
    let server = having_learned(&sandbox, "");
    rename_into_place(&sandbox, &sandbox.read("m"));
    File::open(sandbox.path("m")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(server.stop(0), "");
    assert!(sandbox.read("m") == sandbox.read("expected"));
}

#[test]
fn a_checkpoint_past_a_read_only_model_counts_as_failed_and_is_mentioned_at_the_next_start() {
    let sandbox = with_models();
    let model = File::open(sandbox.path("m")).unwrap();
    model.set_modified(std::time::UNIX_EPOCH).unwrap();
    let server = Server::start(&sandbox, "m --learn --checkpoint-every 10ms");
    model.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o444)).unwrap();
    server.learn(&body_of(&sandbox, "new.csv"));
    server.wait_for("failed_checkpoints_total", 1);
    server.stop(0);
    assert!(Server::start(&sandbox, "m").stop(0).contains("m.learned-1 is newer than m"));
}

#[test]
fn a_new_model_that_needs_more_columns_names_them() {
    let sandbox = with_models();
    sandbox.ok("train train.csv --use a,b -o m");
    let server = Server::start(&sandbox, "m");
    rename_into_place(&sandbox, &sandbox.read("next"));
    server.wait_for("reloads_total", 1);
    assert!(server.stop(0).contains("also needs 'c', 'd'"));
}
