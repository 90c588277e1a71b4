//! What a third party can check with only the public key.

use std::fs;

use callseal::anchor::{checkpoint, prove_consistency, prove_entry};
use callseal::verify::{Options, Verdict, verify_with};

use crate::anchors::vkey;
use crate::common::{Run, Scratch, files, record};
use crate::forge::Forger;

#[test]
fn the_first_public_key_verifies_a_ledger_elsewhere_across_rotations() {
    let (scratch, auditor) = (Scratch::with_calls(1), Scratch::new());
    let key = vkey(&scratch);
    let (ledger, retired) =
        (scratch.path("ledger"), Forger::new(&files(&scratch.path("home/keys"))[0], &scratch.lines()[0]));
    let audit = |key: &str| auditor.callseal(&["verify", ledger.to_str().unwrap(), "--json", "--vkey", key]);
    audit(&key).exits(2);
    for _ in 0..2 {
        scratch.callseal(&["key", "rotate"]).exits(0);
        record(&scratch.recorder(), 1);
    }
    scratch.callseal(&["anchor"]).exits(0).says("no place is named");
    let claims = &audit(&key).exits(0).json()["claims"];
    assert_eq!(
        serde_json::json!([
            claims["authorship"]["verdict"],
            claims["authorship"]["range"],
            claims["unaltered"]["verdict"]
        ]),
        serde_json::json!(["proved", [1, 9], "conditional"])
    );
    auditor.callseal(&["verify", ledger.to_str().unwrap()]).exits(2);
    audit(&vkey(&Scratch::with_calls(0))).exits(2).says("wrong_vkey");

    let mut lines = scratch.lines();
    lines[7] = lines[7].replace("count", "cover");
    retired.reseal(&mut lines, 7);
    scratch.overwrite(lines.concat());
    audit(&key).exits(1).says("rewritten");
}

#[test]
fn a_proof_checks_without_the_ledger_and_no_change_to_it_does() {
    let (scratch, auditor) = (Scratch::with_calls(3), Scratch::new());
    let key = vkey(&scratch);
    scratch.callseal(&["key", "rotate"]).exits(0);
    let proof = scratch.callseal(&["prove", "--seq", "4"]).exits(0).out;
    scratch.callseal(&["prove", "--seq", "99"]).exits(2).says("no entry 99");
    auditor.write("proof", format!("\u{feff}{}", proof.replace('\n', "  \r\n")));
    auditor.callseal(&["verify", "proof", "--vkey", &key]).exits(0).says("The proof holds").says("number: 1");
    auditor.callseal(&["verify", "proof", "--vkey", &key, "--anchors", "file"]).exits(2).says("key alone");
    auditor.callseal(&["verify", "proof"]).exits(2).says("--vkey");

    let options = Options { vkey: Some(key.parse().unwrap()), ..Options::default() };
    let original = verify_with(auditor.path("proof"), &auditor.home(), &options, |_, _| {}).unwrap().entry.unwrap();
    for at in 0..proof.len() {
        let mut changed = proof.clone().into_bytes();
        changed[at] ^= 2;
        let report = match verify_with(auditor.write("proof", changed), &auditor.home(), &options, |_, _| {}) {
            Err(_) if !proof[..at].contains('\n') => continue,
            report => report.unwrap(),
        };
        // Most of a rotation's line is not signed by the old key, and says nothing here.
        assert!(
            !report.ok
                || report.entry.is_some_and(|entry| (entry.hash, entry.body) == (original.hash, original.body.clone())),
            "byte {at}"
        );
    }
}

#[test]
fn proofs_hold_between_any_sizes_and_an_independent_tree_agrees() {
    let scratch = Scratch::with_calls(0);
    let (ledger, home, recorder) = (scratch.path("ledger"), scratch.home(), scratch.recorder());
    let options = Options { vkey: Some(vkey(&scratch).parse().unwrap()), ..Options::default() };
    let holds = |proof: String| {
        verify_with(scratch.write("proof", proof), &home, &options, |_, _| {}).unwrap().claims.authorship.verdict
            == Verdict::Proved
    };
    let (mut checkpoints, mut random) = (Vec::new(), fastrand::Rng::with_seed(12));
    let denies = callseal::Policy::parse("default = 'deny'").unwrap();
    for size in [3, 4, 255, 256, 257, 512, 513, 1000, 1024, 1300] {
        while recorder
            .begin(&callseal::ToolCall::new("t", serde_json::json!(1)), &denies)
            .unwrap_err()
            .receipt()
            .unwrap()
            .seq
            < size
        {}
        checkpoints.push(checkpoint(&ledger, &home).unwrap());
        assert_eq!(scratch.verify().tree.unwrap().root, checkpoints[checkpoints.len() - 1].root);
        assert!(
            [1, size, random.u64(1..=size)].into_iter().all(|seq| holds(prove_entry(&ledger, &home, seq).unwrap()))
        );
    }
    fs::write(scratch.path("ledger/anchors/tree"), [1; 320]).unwrap();
    for (index, newer) in checkpoints.iter().enumerate() {
        assert!(
            checkpoints[..=index]
                .iter()
                .all(|older| holds(prove_consistency(&ledger, &home, older.clone(), Some(newer.clone())).unwrap()))
        );
    }
    scratch.write("old", checkpoints[2].to_string());
    scratch.callseal(&["prove", "--from", "old", "-o", "extends"]).exits(0);
    scratch
        .callseal(&["verify", "extends", "--vkey", &vkey(&scratch)])
        .exits(0)
        .says("1300 entries extends that of 255");

    let mut tlog = scratch.program(concat!(env!("CARGO_MANIFEST_DIR"), "/target/peers/python/bin/aics-tlog"));
    tlog.args(["verify-checkpoint", "--note", "old", "--origin", &checkpoints[2].origin, "--log-key", &vkey(&scratch)])
        .ran()
        .exits(0);
    crate::format::stranger(&scratch, &ledger, &files(&scratch.path("home/keys")))
        .says(&format!("root {}", checkpoints[9].root));
}

#[test]
fn no_entry_but_a_signed_rotation_brings_in_a_key() {
    let (scratch, thief, auditor) = (Scratch::with_calls(2), Scratch::with_calls(0), Scratch::new());
    let (key, clean, theirs) = (vkey(&scratch), scratch.lines(), thief.last());
    let brought = format!("\"public_key\":{},", theirs["public_key"]);
    for members in [brought.clone(), format!("{brought}\"next_key_id\":{},", theirs["key_id"])] {
        let mut lines = clean.clone();
        lines[2] = lines[2].replace("\"key_id\":", &format!("{members}\"key_id\":"));
        Forger::new(&files(&thief.path("home/keys"))[0], &clean[0]).reseal(&mut lines, 2);
        auditor.overwrite(lines.concat());
        auditor.callseal(&["verify", "--vkey", &key]).exits(1).says("edited at line 3");
    }
}

#[test]
fn a_checkpoint_that_cannot_be_read_is_not_taken_for_none() {
    let scratch = Scratch::with_calls(1);
    fs::create_dir_all(scratch.path("ledger/anchors/checkpoint")).unwrap();
    assert!(checkpoint(scratch.path("ledger"), &scratch.home()).unwrap_err().to_string().contains("could not read"));
    assert!(!scratch.verify().ok);
}
