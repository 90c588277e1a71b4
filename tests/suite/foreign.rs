//! Other tools' logs, against the results that their own verifiers give.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::{Run, Scratch};

fn vectors(folder: &str) -> (PathBuf, Value) {
    let folder = Path::new(&std::env::var("CALLSEAL_VECTORS").unwrap()).join(folder);
    let expected = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    (folder, expected)
}

fn verdict(scratch: &Scratch, log: &Path, flags: &[&str]) -> (i32, Value) {
    let ran = scratch.callseal(&[&["verify", "--json", log.to_str().unwrap()], flags].concat());
    (ran.code, ran.json())
}

/// Saving `log` in another editor's way must not change what is found.
fn assert_saving_changes_nothing(scratch: &Scratch, log: &Path, flags: &[&str]) {
    let (text, (code, report)) = (fs::read_to_string(log).unwrap(), verdict(scratch, log, flags));
    for saved in
        [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.trim_end().to_owned(), format!("{text}\n")]
    {
        fs::write(log, saved).unwrap();
        let (saved_code, saved) = verdict(scratch, log, flags);
        assert_eq!(
            (saved_code, &saved["findings"], &saved["head"]),
            (code, &report["findings"], &report["head"]),
            "{log:?}"
        );
    }
}

fn copy(scratch: &Scratch, folder: &Path) -> PathBuf {
    scratch.program("cp").args(["-R", folder.to_str().unwrap(), "copy"]).ran().exits(0);
    scratch.program("chmod").args(["-R", "u+w", "copy"]).ran().exits(0);
    scratch.path("copy")
}

#[test]
#[ignore = "needs CALLSEAL_VECTORS"]
fn the_drafts_own_corpus_gets_its_declared_results() {
    let (scratch, (folder, expected)) = (Scratch::new(), vectors("aat-09"));
    let (folder, keys) = (copy(&scratch, &folder), ["--keys", "copy/keys.json"]);
    for case in expected.as_array().unwrap() {
        let log = folder.join(case["file"].as_str().unwrap());
        let (code, report) = verdict(&scratch, &log, &keys);
        for result in ["verdict", "completeness", "merkle"] {
            assert_eq!(report["aat"][result], case[result], "{log:?}: {}", report["findings"]);
        }
        assert_eq!(code, i32::from(case["verdict"] == "reject"), "{log:?}");
        let only_breaks_a_rule = ["04d", "130"].iter().any(|name| case["file"].as_str().unwrap().starts_with(name));
        assert!(!only_breaks_a_rule || report["status"] == "nonconforming", "{log:?}");
        assert_saving_changes_nothing(&scratch, &log, &keys);
    }
    scratch.callseal(&["verify", "copy/002-valid-es256-self-signed.jsonl"]).exits(2).says("--keys");
    scratch.callseal(&["verify", "copy/001-valid-minimal-unsigned.jsonl"]).exits(0).says("proves little");
    scratch.callseal(&["verify", "copy/04d-missing-principal.jsonl", "--aat-revision", "00"]).exits(0).says("trail-00");
}

#[test]
#[ignore = "needs CALLSEAL_VECTORS"]
fn agentmetry_and_verdict_logs_get_their_own_verifiers_results_or_better() {
    let (scratch, (folder, expected)) = (Scratch::new(), vectors("foreign-ledgers"));
    let folder = copy(&scratch, &folder);
    for (name, case) in expected["files"].as_object().unwrap() {
        let (log, format) = (folder.join(name), case["format"].as_str().unwrap());
        let key = format!("copy/{format}/test-key.hex");
        let flags = if format == "agentmetry" { &[][..] } else { &["--hmac-key-file", &key] };
        let (code, report) = verdict(&scratch, &log, flags);
        let is_missed_by_peer = name.contains("duplicate_key");
        assert_eq!(code, i32::from(case["peer_verdict"] == "failed" || is_missed_by_peer), "{name}: {report}");
        assert_eq!((&report["format"], &report["entries"]), (&case["format"], &case["record_count"]), "{name}");
        let damaged = report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "damage");
        let first_bad_line = damaged.filter_map(|finding| finding["line"].as_u64()).min();
        assert_eq!(
            first_bad_line,
            if is_missed_by_peer { Some(20) } else { case["first_bad_line"].as_u64() },
            "{name}"
        );
        if code == 0 {
            assert_eq!((&report["head"]["hash"], &report["tree"]["root"]), (&case["head"], &case["root"]), "{name}");
            assert_ne!(report["claims"]["complete"]["verdict"], "proved", "{name}");
        }
        if let Some(through) = case["anchored_through"].as_u64().filter(|_| !is_missed_by_peer) {
            assert_eq!(report["anchored_through"], through, "{name}");
        }
        if format != "verdict-blake3" {
            assert_saving_changes_nothing(&scratch, &log, flags);
        }
    }
    scratch.callseal(&["verify", "copy/verdict-blake3/clean"]).exits(2).says("--hmac-key-file");
}

#[test]
fn an_unsigned_log_of_another_format_cannot_stand_in_for_a_signed_one() {
    let scratch = Scratch::with_calls(1);
    let vkey = crate::erasure::vkey(&scratch);
    scratch.callseal(&["export", "--format", "aat", "--output", "aat"]).exits(0);
    let log = crate::common::files(&scratch.path("aat")).into_iter().find(|file| file.extension().unwrap() == "jsonl");
    let log = log.unwrap();
    scratch.callseal(&["verify", log.to_str().unwrap(), "--keys", "aat/keys.json"]).exits(0);
    assert_ne!(scratch.callseal(&["verify", log.to_str().unwrap(), "--vkey", &vkey]).code, 0);
    scratch.callseal(&["verify", "--keys", "aat/keys.json"]).exits(2).says("--keys is for");
    scratch.overwrite(fs::read(&log).unwrap());
    scratch.callseal(&["verify"]).exits(1);
}

/// A signed export's lines, in a folder of their own.
fn signed_trail() -> (Scratch, PathBuf, Vec<String>) {
    let scratch = Scratch::with_calls(2);
    scratch.callseal(&["export", "--format", "aat", "--output", "aat"]).exits(0);
    let log = crate::common::files(&scratch.path("aat"))
        .into_iter()
        .find(|file| file.extension().unwrap() == "jsonl")
        .unwrap();
    let lines = fs::read_to_string(&log).unwrap().lines().map(|line| format!("{line}\n")).collect();
    (scratch, log, lines)
}

#[test]
fn no_signature_vouches_across_a_record_that_cannot_be_hashed() {
    let (scratch, log, mut lines) = signed_trail();
    let sound = lines[2].clone();
    for unfit in ["9007199254740993".to_owned(), format!("{}{}", "[".repeat(200), "]".repeat(200))] {
        lines[2] = sound.replacen('{', &format!("{{\"extra\":{unfit},"), 1);
        fs::write(&log, lines.concat()).unwrap();
        let (code, report) = verdict(&scratch, &log, &["--keys", "aat/keys.json"]);
        assert_eq!((code != 0, &report["mac_through"]), (true, &2.into()), "{report}");
    }
}

#[test]
fn a_folder_passes_only_if_all_that_is_named_as_a_log_was_checked() {
    let (scratch, _, lines) = signed_trail();
    let verify = || scratch.callseal(&["verify", "aat", "--keys", "aat/keys.json"]);
    let edited = lines.concat().replace("count", "other");
    for (name, content) in [
        ("a.jsonl", ""),
        ("b.jsonl", "junk\n"),
        ("C.JSONL", &edited),
        ("d.jsonl", &format!("{{\"v\":1,\"seq\":1}}\n{edited}")),
        ("e.jsonl.chain", "{}"),
    ] {
        verify().exits(0);
        let file = scratch.write(&format!("aat/{name}"), content);
        assert_ne!(verify().code, 0, "{name}");
        fs::remove_file(file).unwrap();
    }
    scratch.callseal(&["verify", "aat", "--keys", "aat/keys.json", "--max-unanchored", "1s"]).exits(2);
}
