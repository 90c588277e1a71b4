//! `key show` and `key rotate`.

use std::fs;

use callseal::key::{NewKey, SoftwareKey, VerifierKey};
use callseal::verify::Kind;

use crate::common::{Run, Scratch, faults, files, record};
use crate::forge::Forger;

#[test]
fn rotation_beside_live_writers_loses_nothing_and_keeps_the_first_vkey() {
    let scratch = Scratch::new();
    let recorder = scratch.recorder();
    let before = scratch.callseal(&["key", "show", "--json"]).exits(0).json();
    let rotating = std::sync::atomic::AtomicBool::new(true);
    let write =
        || (1..).find(|_| (record(&recorder, 1), !rotating.load(std::sync::atomic::Ordering::SeqCst)).1).unwrap();
    let calls: u64 = std::thread::scope(|scope| {
        let writers = [scope.spawn(write), scope.spawn(write)];
        let rotations: Vec<_> = (0..5).map(|_| scratch.callseal(&["key", "rotate"]).code).collect();
        rotating.store(false, std::sync::atomic::Ordering::SeqCst);
        assert_eq!(rotations, [0; 5]);
        writers.map(|writer| writer.join().unwrap()).iter().sum()
    });
    recorder.rotate_key(NewKey::Best).unwrap();
    record(&recorder, 1);
    let report = scratch.verify();
    assert_eq!((report.calls, report.findings.len()), (calls + 1, 0), "{report:#?}");

    let after = scratch.callseal(&["key", "show", "--json"]).json();
    assert_eq!((&after["vkey"], after["keys"].as_array().unwrap().len()), (&before["vkey"], 7));
    assert!(after["current_vkey"] != after["vkey"] && after["key_id"] == scratch.last()["key_id"]);
    after["vkey"].as_str().unwrap().parse::<VerifierKey>().unwrap();
    crate::format::stranger(&scratch, &scratch.path("ledger"), &files(&scratch.path("home/keys"))).exits(0);
}

#[test]
fn a_retired_key_seals_nothing_further_and_signs_no_second_successor() {
    let scratch = Scratch::with_calls(1);
    let forger = Forger::new(&files(&scratch.path("home/keys"))[0], &scratch.lines()[0]);
    scratch.callseal(&["key", "rotate"]).exits(0);
    let clean = scratch.lines();

    let mut lines = clean.clone();
    lines.push(clean[1].replace("\"seq\":2,\"batch\":2", "\"seq\":5,\"batch\":5"));
    forger.reseal(&mut lines, 4);
    scratch.overwrite(lines.concat());
    assert_eq!(faults(&scratch.verify()), [(Kind::Edited, Some(5))]);
    scratch.callseal(&["run", "--", "true"]).exits(125);

    scratch.forget_heads();
    let public_key = |at: usize| {
        serde_json::from_str::<serde_json::Value>(&clean[at]).unwrap()["public_key"].as_str().unwrap().to_owned()
    };
    let mut lines = clean.clone();
    lines[3] = lines[3].replace(&public_key(3), &public_key(0));
    forger.reseal(&mut lines, 3);
    scratch.overwrite(lines.concat());
    scratch.callseal(&["verify"]).exits(1).says("did not sign this rotation");
}

#[test]
fn a_mounted_secret_rotates_to_another_and_the_new_one_is_enough() {
    let scratch = Scratch::new();
    scratch.write("old", "01".repeat(32));
    scratch.write("new", "02".repeat(32));
    let with = |keys: &str, arguments: &[&str]| {
        scratch.command(arguments).env_remove("HOME").env_remove("CALLSEAL_HOME").env("CALLSEAL_KEY_FILE", keys).ran()
    };
    with("old", &["run", "--", "true"]).exits(0);
    with("old", &["key", "rotate"]).exits(2).says("--to-file");
    with("old", &["key", "rotate", "--to-file", "old"]).exits(2).says("had that key already");
    with("old", &["key", "rotate", "--to-file", "new"]).exits(0);
    with("old", &["run", "--", "true"]).exits(125).says("wrong key");
    with("new:old", &["run", "--", "true"]).exits(0);
    with("new", &["run", "--", "true"]).exits(0);
    with("new", &["key", "rotate", "--to-file", "old"]).exits(2).says("had that key already");
    with("new", &["verify"]).exits(0);
    with("old", &["verify"]).exits(2).says("wrong_key at line 5");
    scratch.overwrite(scratch.text().replacen("success", "failure", 1));
    with("new", &["verify"]).exits(1).says("edited at line 3");
}

#[test]
fn no_debug_output_holds_a_key() {
    let scratch = Scratch::with_calls(1);
    let root = fs::read_to_string(&files(&scratch.path("home/keys"))[0]).unwrap();
    let (home, key) = (
        scratch.home().with_key(SoftwareKey::from_bytes(&[171; 32]).unwrap()),
        SoftwareKey::from_bytes(&[171; 32]).unwrap(),
    );
    let shown = format!(
        "{:?} {home:?} {key:?} {:?}",
        home.clone().recorder().open(scratch.path("ledger")),
        home.clone().recorder()
    );
    assert!(!shown.contains(root.trim()) && !shown.contains("171, 171") && !shown.contains("abab"), "{shown}");
}

#[test]
fn a_cut_back_to_a_retired_key_never_passes_and_the_new_key_alone_verifies() {
    let scratch = Scratch::with_calls(1);
    let old = files(&scratch.path("home/keys")).remove(0);
    scratch.write("new", "02".repeat(32));
    scratch.callseal(&["key", "rotate", "--to-file", "new"]).exits(0);
    fs::rename(&old, scratch.path("old")).unwrap();
    scratch.callseal(&["verify", "--key-file", "new"]).exits(0);
    scratch.overwrite(scratch.lines()[..3].concat());
    scratch.callseal(&["verify", "--key-file", "old"]).exits(2).says("past the end");
    scratch.callseal(&["verify", "--key-file", "new"]).exits(1).says("truncated");
}
