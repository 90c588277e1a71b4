//! Forensic cases: the worked one from the docs, and each way that evidence or a case can go wrong.

use std::fs;
use std::path::Path;

use callseal::case::{Evidence, Phase, digest};
use callseal::verify::{Kind, Verdict};
use callseal::{CallError, Ending, Error, Policy, ToolCall};
use serde_json::json;

use crate::common::{BINARY, Run, Scratch, faults, files, has};

fn case_with_evidence() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("image", "the evidence");
    scratch.write("folder/sub/a", "one");
    scratch.callseal(&["init", "--case", "c1", "--examiner", "Ada"]).exits(0);
    scratch.callseal(&["evidence", "add", "image"]).exits(0).says("E1");
    scratch.callseal(&["evidence", "add", "folder"]).exits(0).says("E2");
    scratch
}

#[test]
fn the_worked_case_runs_as_the_docs_give_it() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/forensics.md")).unwrap();
    let script: String = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let (scratch, path) =
        (Scratch::new(), format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", Path::new(BINARY).parent().unwrap().display()));
    let ran = scratch.program("sh").args(["-ec", &script]).env("PATH", path).env("TZ", "Asia/Tokyo").ran().exits(0);
    ran.says("north gate")
        .says("denied by rule `forensic-evidence`")
        .says("4 hashed again and matching")
        .says("closed  at entry");

    let ledger = fs::read_to_string(scratch.path("case/ledger.jsonl")).unwrap();
    assert!(ledger.contains("north gate") && !ledger.contains("Tr0ub4dor"));
    assert!(fs::read_to_string(&files(&scratch.path("streams"))[1]).unwrap().contains("Tr0ub4dor-3"));
    let call: serde_json::Value =
        serde_json::from_str(ledger.lines().find(|line| line.contains("\"tool\":\"fls\"")).unwrap()).unwrap();
    let sum = scratch.program("sha256sum").arg("/usr/bin/fls").ran().out;
    assert_eq!(
        [&call["body"]["executable"]["sha256"], &call["phase"], &call["evidence_checked"]],
        [&sum[..64], "examination", "metadata"]
    );
    assert_eq!(
        [&call["sources"]["tool_version"], &call["sources"]["rootfs_sha256"], &call["body"]["clock"]["time_zone"]],
        ["measured", "unknown", "Asia/Tokyo"]
    );
    assert!(call["body"]["clock"]["synchronised"].is_boolean() && ledger.contains("\"tool_version\":\"declared\""));

    fs::write(&files(&scratch.path("out"))[0], "other").unwrap();
    scratch.callseal(&["verify", "case"]).exits(0);
    scratch.callseal(&["verify", "case", "--files"]).exits(1).says("file_changed");
}

#[test]
fn digests_agree_with_sha256sum_at_every_chunk_boundary_and_for_folders() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(13));
    for (name, size) in [
        ("a/empty", 0),
        ("a b\n", 1),
        ("a.x", (1 << 20) - 1),
        ("B", 1 << 20),
        ("é/deep/c", (6 << 20) + 1),
        ("d", 2 << 20),
    ] {
        let path = scratch
            .write(&format!("tree/{name}"), std::iter::repeat_with(|| random.u8(..)).take(size).collect::<Vec<_>>());
        let (mut last, theirs) = ((0, 0), scratch.program("sha256sum").stdin(fs::File::open(&path).unwrap()).ran().out);
        assert_eq!(digest(&path, |done, total| last = (done, total)).unwrap().sha256.to_string(), theirs[..64]);
        assert_eq!(last, (size as u64, size as u64));
    }
    let documented = "cd tree && find . -type f -print0 | LC_ALL=C sort -z | xargs -0r sha256sum -z | sha256sum";
    scratch
        .program("sh")
        .args(["-c", documented])
        .ran()
        .says(&digest(scratch.path("tree"), |_, _| {}).unwrap().sha256.to_string());
    scratch.program("mkfifo").arg("tree/pipe").ran().exits(0);
    assert!(digest(scratch.path("tree"), |_, _| {}).is_ok() && digest(scratch.path("tree/pipe"), |_, _| {}).is_err());
}

#[test]
fn any_change_by_a_call_is_recorded_at_once_and_fails_verify_for_good() {
    for harm in
        ["printf 'THE EVIDENCE' >image", "echo two >folder/sub/b", "mv folder/sub/a folder/a", "ln -s a folder/link"]
    {
        let scratch = case_with_evidence();
        scratch.callseal(&["run", "--", "sh", "-c", harm]).exits(0).says("is recorded as metadata_changed");
        let report = scratch.verify();
        assert_eq!(
            (faults(&report), report.claims.unaltered.verdict),
            (vec![(Kind::EvidenceChanged, Some(5))], Verdict::Conditional),
            "{harm}"
        );
        scratch.callseal(&["run", "--", "true"]).exits(0);
        assert_eq!(scratch.entries().len(), 8, "it is recorded once");
        scratch.callseal(&["show"]).says("IN DOUBT");

        scratch.callseal(&["evidence", "check"]).exits(1).says("changed");
        fs::remove_dir_all(scratch.path("folder")).unwrap();
        scratch.write("image", "the evidence");
        scratch.write("folder/sub/a", "one");
        scratch.callseal(&["close"]).exits(1);
        scratch.callseal(&["verify"]).exits(1).says("evidence_changed").says("no damage was found in the ledger");
    }
}

#[test]
fn evidence_that_was_away_or_touched_is_cleared_by_its_hash() {
    let scratch = case_with_evidence();
    fs::rename(scratch.path("image"), scratch.path("away")).unwrap();
    scratch.callseal(&["verify", "--files"]).exits(1).says("evidence_changed");
    scratch.callseal(&["run", "--", "touch", "folder/sub/a"]).exits(0);
    assert_eq!(faults(&scratch.verify()).len(), 2);
    fs::rename(scratch.path("away"), scratch.path("image")).unwrap();
    scratch.callseal(&["evidence", "check"]).exits(0);
    scratch.callseal(&["run", "--", "true"]).exits(0);
    assert!(scratch.verify().ok && has(&scratch.verify(), Kind::EvidenceDisturbed));
}

#[test]
fn bad_registrations_are_refused() {
    let scratch = case_with_evidence();
    scratch.write("more", "x");
    scratch
        .callseal(&["evidence", "add", "more", "--sha256", &"AB".repeat(32)])
        .exits(2)
        .says("the acquisition hash is abab");
    assert!(scratch.last()["body"]["text"].as_str().unwrap().contains("refused as evidence"));
    for (arguments, why) in [
        (&["more", "--id", "E1"][..], "already"),
        (&["image"], "already"),
        (&["."], "inside each other"),
        (&["absent"], "No such file"),
        (&["/dev/zero"], "stream"),
    ] {
        scratch.command(&["evidence", "add"]).args(arguments).ran().exits(2).says(why);
    }
    scratch.callseal(&["note", "--item", "E9", "words"]).exits(2).says("no evidence has the id");
    assert_eq!(scratch.callseal(&["evidence", "list", "--json"]).out.lines().count(), 2);
}

#[test]
fn the_preset_guards_evidence_that_another_process_has_just_registered() {
    let scratch = case_with_evidence();
    let (running, forensic) = (scratch.recorder(), Policy::load("forensic").unwrap());
    let write = ToolCall::new("write_file", json!({"path": scratch.write("late", "x")}));
    drop(running.begin(&write, &forensic).unwrap());
    scratch.recorder().add_evidence(Evidence::new(scratch.path("late")), |_, _| {}).unwrap();
    assert!(matches!(running.begin(&write, &forensic), Err(CallError::Denied(_))));
    scratch.callseal(&["run", "--policy", "forensic", "--save-output", "folder/streams", "--", "true"]).exits(126);
    scratch.callseal(&["run", "--save-output", "ledger/streams", "--", "true"]).exits(125).says("outside the ledger");
    assert!(!scratch.path("folder/streams").exists());
}

#[test]
fn casework_never_lands_in_another_ledger_or_a_new_one() {
    let scratch = case_with_evidence();
    scratch.callseal(&["run", "--ledger", "casual", "--", "true"]).exits(0);
    scratch.callseal(&["init", "--examiner", "Bob"]).exits(2).says("has examiner `Ada`");
    for naming in [["--case", "c1"], ["--phase", "analysis"]] {
        for ledger in ["ledgr", "casual"] {
            scratch.command(&["run", "--ledger", ledger]).args(naming).args(["--", "touch", "ran"]).ran().exits(125);
        }
    }
    for command in [&["note", "words"][..], &["evidence", "add", "image"], &["close"]] {
        scratch.command(command).args(["--ledger", "ledgr"]).ran().exits(2).says("no ledger at");
    }
    for command in ["verify", "anchor", "log", "close"] {
        scratch.callseal(&[command, "--case", "c2"]).exits(2).says("holds case `c1`");
    }
    assert!(!scratch.path("ledgr").exists() && !scratch.path("ran").exists());
    let call = ToolCall::new("t", json!({})).phase(Phase::Analysis);
    assert!(scratch.recorder().begin(&call.clone().case("c2"), &Policy::default()).is_err());
    drop(scratch.recorder().begin(&call.case("c1"), &Policy::default()).unwrap());
}

#[test]
fn after_the_close_no_call_starts_and_the_rest_is_shown_as_later() {
    let scratch = case_with_evidence();
    let (stale, other, call) = (scratch.recorder(), scratch.recorder(), ToolCall::new("slow", json!({})));
    let open = other.begin(&call, &Policy::default()).unwrap();
    scratch.callseal(&["close", "--anchors", "outside"]).exits(0).says("closed at entry 7").says("published");
    scratch.callseal(&["close"]).exits(2).says("was closed at entry 7");
    assert!(matches!(stale.begin(&call, &Policy::default()), Err(CallError::NotRecorded(Error::Closed(7)))));
    open.finish(Ending::success(&json!(1).into())).unwrap();
    assert!(!other.health().ok);
    scratch.callseal(&["doctor"]).says("was closed");
    scratch.callseal(&["note", "second thoughts, token=Zq8vK2mX9"]).exits(0);
    scratch.callseal(&["log"]).says("(note, after the close) second thoughts, token=[REDACTED:");

    scratch.forget_heads();
    scratch
        .callseal(&["verify", "--anchors", "outside"])
        .exits(0)
        .says("1 note was added after")
        .says("close is anchored");
    scratch.callseal(&["run", "--", "touch", "ran"]).exits(125).says("was closed");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn outputs_are_checked_as_the_calls_left_them() {
    let scratch = case_with_evidence();
    scratch.callseal(&["run", "--output", "out", "--", "sh", "-c", "mkdir out; echo a >out/a"]).exits(0);
    scratch.callseal(&["run", "--output", "out/b", "--", "sh", "-c", "echo b >out/b"]).exits(0);
    scratch.callseal(&["verify", "--files"]).exits(0).says("4 hashed again");
    scratch.callseal(&["run", "--output", "password=Tr0ub4dor", "--", "touch", "password=Tr0ub4dor"]).exits(0);
    scratch.callseal(&["verify", "--files"]).exits(2).says("file_unchecked");
    scratch.write("out/a", "other");
    scratch.callseal(&["run", "--output", "out", "--", "no-such-tool"]).exits(127);
    scratch.callseal(&["verify", "--files"]).exits(1).says("file_changed");
}

#[test]
fn no_output_goes_over_the_evidence_or_into_the_ledger_and_verify_says_what_it_did_not_hash() {
    let scratch = Scratch::new();
    let image = scratch.write("seized/disk.img", "bytes");
    scratch.callseal(&["init", "--case", "c"]).exits(0);
    scratch.callseal(&["evidence", "add", "seized"]).exits(0);
    let before = scratch.bytes();
    for command in ["report", "prove --seq 1", "export --format csv", "export --format bundle", "export --format aat"] {
        for output in ["seized/disk.img", "seized/new", "ledger/ledger.jsonl"] {
            let words: Vec<_> = command.split(' ').chain(["--output", output]).collect();
            scratch.callseal(&words).exits(2).says("write it elsewhere");
        }
    }
    assert_eq!((fs::read(image).unwrap(), scratch.bytes()), (b"bytes".into(), before));
    scratch.callseal(&["verify"]).exits(0).says("1 item of evidence not hashed now");
    assert!(!scratch.callseal(&["verify", "--files"]).exits(0).out.contains("not hashed"));
}

#[test]
fn neither_damage_nor_an_anchor_lets_an_output_into_the_evidence_or_the_keys() {
    let scratch = case_with_evidence();
    let key = crate::common::files(&scratch.path("home/keys")).remove(0);
    scratch.command(&["prove", "--seq", "2", "-o"]).arg(key).ran().exits(2).says("keys and settings");
    scratch.callseal(&["anchor", "--anchors", "folder/anchors"]).says("would change evidence item E2");

    scratch.callseal(&["export", "--format", "bundle", "--without-bodies", "-o", "bundle"]).exits(0);
    for _ in 0..2 {
        scratch.callseal(&["report", "--ledger", "bundle", "-o", "again.html"]).says("Wrote");
    }

    let (clean, image) = (scratch.text(), std::fs::read(scratch.path("image")).unwrap());
    for (old, new, outputs) in [
        ("\"E1\"", "\"E7\"", &["image", "folder/new"][..]),
        ("\"E2\"", "\"E7\"", &["image", "folder/new"]),
        ("\"E1\"", "", &["image", "folder/new"]),
        ("\"E2\"", "", &["image"]),
    ] {
        scratch.overwrite(clean.replace(old, new));
        for output in outputs {
            scratch.callseal(&["report", "-o", output]).exits(2).says("evidence");
        }
        scratch.callseal(&["report", "-o", "new.html"]).says("Wrote");
        std::fs::remove_file(scratch.path("new.html")).unwrap();
    }
    scratch.overwrite(clean);
    assert_eq!(std::fs::read(scratch.path("image")).unwrap(), image);
    scratch.callseal(&["verify", "--files"]).exits(0);
}
