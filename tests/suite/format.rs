//! Stored ledgers keep their verdicts, and a verifier written from docs/format.md agrees.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::{Ran, Run, Scratch, files};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn stranger(scratch: &Scratch, ledger: &Path, keys: &[PathBuf]) -> Ran {
    let python = in_project("target/venv/bin/python");
    scratch.program(python.to_str().unwrap()).arg(in_project("tests/verify_format.py")).arg(ledger).args(keys).ran()
}

#[test]
fn each_fixture_reads_as_its_name_says_to_both_verifiers() {
    let (scratch, key) = (Scratch::new(), in_project("fixtures/test.key"));
    let expected: Value =
        serde_json::from_slice(&std::fs::read(in_project("fixtures/expected.json")).unwrap()).unwrap();
    for (name, expected) in expected.as_object().unwrap() {
        let ledger = in_project("fixtures").join(name);
        let ran = scratch.command(&["verify", "--json", "--key-file"]).arg(&key).arg(&ledger).ran();
        let first = &ran.json()["findings"][0];
        assert_eq!(
            [&ran.code.into(), &first["kind"], &first["line"]],
            [&expected["exit"], &expected["kind"], &expected["line"]],
            "{name}"
        );
        let theirs = stranger(&scratch, &ledger, std::slice::from_ref(&key));
        match expected["line"].as_u64() {
            Some(line) => theirs.exits(1).says(&format!("line {line}:")),
            None => theirs.exits(0).says(ran.json()["head"]["hash"].as_str().unwrap()),
        };
    }
}

#[test]
fn the_python_verifier_accepts_what_this_release_writes() {
    let scratch = Scratch::new();
    scratch.write("home/settings.toml", "segment_bytes = 2000");
    for command in [&["echo", "naïve \"text\""][..], &["printf", "\\377"], &["false"], &["absent"]] {
        scratch.command(&["run", "--"]).args(command).ran();
    }
    let head = scratch.verify().head.unwrap();
    let ran = stranger(&scratch, &scratch.path("ledger"), &files(&scratch.path("home/keys")));
    ran.exits(0).says(&format!("{} entries, head {}", head.seq, head.hash));
}

#[test]
fn the_stored_ledger_with_every_event_keeps_verifying_and_reading() {
    let (scratch, ledger) = (Scratch::new(), in_project("fixtures/every-event"));
    let keys = ["fixtures/test.key", "fixtures/rotated.key"].map(in_project);
    let run = |arguments: &[&str]| {
        let mut command = scratch.command(arguments);
        command.arg(&ledger).arg("--key-file").arg(&keys[0]).arg("--key-file").arg(&keys[1]).ran().exits(0)
    };
    let report = run(&["verify", "--json"]).json();
    assert_eq!(
        (&report["entries"], &report["mac_through"], &report["erased_bodies"]),
        (&16.into(), &16.into(), &1.into())
    );
    stranger(&scratch, &ledger, &keys).exits(0).says(report["head"]["hash"].as_str().unwrap());
    let text: String = files(&ledger).iter().filter_map(|file| std::fs::read_to_string(file).ok()).collect();
    for event in
        "case_init policy tool_call tool_result note evidence recovery erasure key_rotation case_close".split(' ')
    {
        assert!(text.contains(&format!("\"event_type\":\"{event}\"")), "{event}");
    }
    run(&["log", "--all"]).says("denied").says("an example");
}
