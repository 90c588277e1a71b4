//! The known head: what it catches, what a writer refuses, and `init --replace`.

use std::fs;

use callseal::verify::{Kind, Verdict, verify};
use callseal::{Breach, CallError, Error, Policy, Recorder, ToolCall};
use serde_json::json;

use crate::common::{Run, Scratch, faults, has, record};

#[test]
fn a_breached_ledger_is_never_written_and_replace_says_what_was_found() {
    type Harm = fn(&Scratch);
    let harms: [(Harm, &str); 7] = [
        (|s| s.overwrite(s.lines()[..3].concat()), "older copy"),
        (|s| s.overwrite(s.text().replace("\"seq\":5,\"batch\":5", "\"seq\":5,\"batch\":4")), "edited or rewritten"),
        (|s| s.overwrite(""), "they are gone"),
        (|s| fs::remove_dir_all(s.path("ledger")).unwrap(), "they are gone"),
        (|s| s.overwrite(Scratch::with_calls(3).bytes()), "another has taken its place"),
        (|s| s.overwrite(s.text().replace("airgap", "cloud")), "first entry"),
        (|s| fs::remove_dir_all(s.path("home/keys")).unwrap(), "missing"),
    ];
    for (harm, found) in harms {
        let scratch = Scratch::new();
        scratch.callseal(&["init", "--case", "kept", "--mode", "airgap"]).exits(0);
        record(&scratch.recorder(), 2);
        harm(&scratch);
        scratch.callseal(&["run", "--", "touch", "ran"]).exits(125).says(found).says("init --replace");
        assert!(!scratch.path("ran").exists());
        let left = scratch.bytes();

        scratch.callseal(&["init", "--replace"]).exits(0);
        scratch.callseal(&["run", "--", "true"]).exits(0);
        scratch.callseal(&["verify"]).exits(0).says("replaced").says(found);
        let predecessor = &scratch.entries()[0]["predecessor"];
        assert_eq!(predecessor["head_seq"], 5);
        assert_eq!([&scratch.entries()[0]["case_id"], &scratch.entries()[0]["mode"]], ["kept", "airgap"]);
        if let Some(folder) = predecessor["set_aside_in"].as_str() {
            assert_eq!(fs::read(scratch.path("ledger").join(folder).join("ledger.jsonl")).unwrap(), left);
        }
    }
}

#[test]
fn another_ledger_at_a_known_path_is_rewritten() {
    let scratch = Scratch::with_calls(1);
    record(&Recorder::builder().home(scratch.home()).open(scratch.path("other")).unwrap(), 3);
    scratch.overwrite(fs::read(scratch.path("other/ledger.jsonl")).unwrap());
    assert_eq!(faults(&scratch.verify()), [(Kind::Rewritten, Some(1))]);
}

#[test]
fn a_moved_ledger_is_adopted_and_an_older_copy_is_not() {
    let scratch = Scratch::with_calls(1);
    let before_the_move = scratch.bytes();
    fs::rename(scratch.path("ledger"), scratch.path("moved")).unwrap();
    scratch.callseal(&["run", "--ledger", "moved", "--", "true"]).exits(0);
    let report = verify(scratch.path("moved"), &scratch.home()).unwrap();
    assert_eq!((report.entries, report.claims.complete.verdict), (5, Verdict::Conditional));

    scratch.overwrite(before_the_move);
    scratch.callseal(&["verify"]).exits(1).says("older copy");
    scratch.callseal(&["run", "--", "true"]).exits(125);
}

#[test]
fn an_absent_or_unreadable_head_blocks_nothing_and_is_noted() {
    let forge = |head: String| head.replace("\"seq\":3", "\"seq\":9");
    for spoil in [
        |_| String::new(),
        |_| "\0".repeat(900),
        forge,
        |head: String| head.replace("\"ledger_id\":\"0", "\"ledger_id\":\"1"),
    ] {
        let scratch = Scratch::with_calls(1);
        fs::write(scratch.head_file(), spoil(fs::read_to_string(scratch.head_file()).unwrap())).unwrap();
        let report = scratch.verify();
        assert_eq!((report.ok, report.claims.complete.verdict), (true, Verdict::Unprovable));

        scratch.callseal(&["run", "--", "true"]).exits(0);
        assert!(has(&scratch.verify(), Kind::HeadMissing));
        scratch.overwrite(scratch.lines()[..4].concat());
        assert!(has(&scratch.verify(), Kind::Truncated), "the head works again");
    }
}

#[test]
fn a_live_writer_notices_entries_that_another_wrote_and_that_were_cut_again() {
    let scratch = Scratch::new();
    let recorder = scratch.recorder();
    record(&recorder, 1);
    let before = scratch.bytes();
    scratch.callseal(&["run", "--", "true"]).exits(0);
    scratch.overwrite(before);
    let begin = || recorder.begin(&ToolCall::new("next", json!({})), &Policy::default());
    assert!(matches!(
        begin(),
        Err(CallError::NotRecorded(Error::Breached { breach: Breach::Shorter { found: 3, known: 5 }, .. }))
    ));

    scratch.callseal(&["init", "--replace"]).exits(0);
    drop(begin().unwrap());
    assert_eq!((scratch.verify().ok, scratch.verify().entries), (true, 3), "it goes on in the successor");
}

#[test]
fn a_result_never_lands_in_the_successor_of_its_calls_ledger() {
    let scratch = Scratch::new();
    let open = scratch.recorder().begin(&ToolCall::new("slow", json!({})), &Policy::default()).unwrap();
    scratch.callseal(&["init", "--replace"]).exits(0);
    let other = scratch.recorder().begin(&ToolCall::new("other", json!({})), &Policy::default()).unwrap();
    assert_eq!(other.receipt().seq, open.receipt().seq);
    open.finish(callseal::Ending::success(&json!("late").into())).unwrap();
    assert_eq!(scratch.verify().unfinished_calls, 1, "the other call is still open");
}

#[test]
fn a_restarted_container_carries_on() {
    let scratch = Scratch::new();
    let secret = scratch.write("secret", "7f".repeat(32));
    let in_container = |host: &str, arguments: &str| {
        let mut unshare = scratch.program("unshare");
        unshare.args([
            "-ru",
            "sh",
            "-c",
            &format!("hostname {host} && exec \"$0\" {arguments}"),
            crate::common::BINARY,
        ]);
        unshare.env_remove("HOME").env_remove("CALLSEAL_HOME").env("CALLSEAL_KEY_FILE", &secret).ran()
    };
    in_container("first", "run -- true").exits(0);
    in_container("second", "run -- true").exits(0);
    assert_eq!(in_container("third", "verify --json").exits(0).json()["claims"]["complete"]["verdict"], "unprovable");
    let entries = scratch.entries();
    assert_eq!([&entries[1]["host"], &entries[3]["host"]], ["first", "second"]);
}

#[test]
fn case_and_mode_never_change() {
    let scratch = Scratch::new();
    scratch.callseal(&["init", "--case", "2027-04", "--mode", "AirGap"]).exits(0);
    scratch.callseal(&["init", "--case", "2027-04"]).exits(0).says("nothing was changed");
    scratch.callseal(&["init", "--case", "2027-05"]).exits(2).says("never changes");
    scratch.callseal(&["init", "--mode", "cloud"]).exits(2).says("never changes");
    assert_eq!(scratch.entries().len(), 1);
}

#[test]
fn writing_to_a_copy_does_not_condemn_the_original() {
    let scratch = Scratch::with_calls(1);
    scratch.write("copy/ledger.jsonl", scratch.bytes());
    scratch.callseal(&["run", "--ledger", "copy", "--", "true"]).exits(0);
    fs::rename(scratch.path("ledger"), scratch.path("archive")).unwrap();
    scratch.callseal(&["verify", "archive"]).exits(0);
    scratch.callseal(&["run", "--", "true"]).exits(125).says("if you moved it");
}

#[test]
fn a_head_that_cannot_be_kept_is_noted() {
    let scratch = Scratch::with_calls(1);
    let script = "mount --bind home home; mount -o remount,ro,bind home; \"$0\" run -- true; \"$0\" doctor";
    scratch
        .program("unshare")
        .args(["-rm", "sh", "-ec", script, crate::common::BINARY])
        .ran()
        .exits(0)
        .says("it lags at entry 3");
    assert_eq!(scratch.verify().claims.complete.verdict, Verdict::Unprovable);
}
