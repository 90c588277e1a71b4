//! Every change to a ledger is found, located and named.

use std::fs;

use callseal::Recorder;
use callseal::verify::{Kind, Status, Verdict, verify};

use crate::common::{Scratch, faults, files, has, record};

fn line_of(bytes: &[u8], offset: usize) -> u64 {
    bytes[..offset].iter().filter(|&&byte| byte == b'\n').count() as u64 + 1
}

#[test]
fn the_binary_locates_every_single_byte_change() {
    let scratch = Scratch::with_calls(1);
    let clean = scratch.bytes();
    for offset in 0..clean.len() {
        let mut changed = clean.clone();
        changed[offset] ^= 1;
        scratch.overwrite(&changed);
        let (code, report) = scratch.verdict();
        assert_eq!(
            (code, report["findings"][0]["line"].as_u64()),
            (1, Some(line_of(&clean, offset))),
            "byte {offset}: {report}"
        );
    }
}

#[test]
fn any_byte_replaced_removed_or_added_is_damage_with_or_without_a_head() {
    let mut random = fastrand::Rng::with_seed(2);
    let scratch = Scratch::with_calls(2);
    let clean = scratch.bytes();
    for with_head in [true, false] {
        let home = scratch.home();
        for offset in 0..clean.len() {
            let mut changed = clean.clone();
            let byte = random.choice(*b"\n\r \"\\{},0a2F\xff").unwrap();
            match random.u8(..4) {
                0 if offset + 1 < clean.len() => drop(changed.remove(offset)),
                1 if clean[offset] != byte => changed.insert(offset, byte),
                _ => changed[offset] = if clean[offset] == byte { b'#' } else { byte },
            }
            scratch.overwrite(&changed);
            let report = verify(scratch.path("ledger"), &home).unwrap();
            // With no head, a last line that claims a newer format can only be refused.
            let refused = !with_head && has(&report, Kind::Unsupported);
            assert!(report.status == Status::Damaged || refused, "byte {offset}, head {with_head}: {report:#?}");
            assert_eq!(report.findings[0].line, Some(line_of(&clean, offset)), "byte {offset}: {report:#?}");
            assert!(
                report.entries == 5 || report.claims.complete.verdict != Verdict::Conditional,
                "byte {offset}: {report:#?}"
            );
        }
        if with_head {
            scratch.forget_heads();
        }
    }
}

#[test]
fn the_binary_names_every_deleted_repeated_swapped_and_inserted_line() {
    let (scratch, other) = (Scratch::with_calls(3), Scratch::with_calls(3));
    let (clean, foreign) = (scratch.lines(), other.lines());
    let expect = |change: &dyn Fn(&mut Vec<String>), kind: &str, line: usize| {
        let mut lines = clean.clone();
        change(&mut lines);
        scratch.overwrite(lines.concat());
        let (code, report) = scratch.verdict();
        let first = &report["findings"][0];
        assert_eq!(
            (code, first["kind"].as_str(), first["line"].as_u64()),
            (1, Some(kind), Some(line as u64)),
            "{report:#}"
        );
    };
    for at in 0..clean.len() {
        expect(&|lines| drop(lines.remove(at)), if at + 1 == clean.len() { "truncated" } else { "deleted" }, at + 1);
        expect(&|lines| lines.insert(at + 1, foreign[2].clone()), "inserted", at + 2);
        expect(&|lines| lines.insert(at, "\n".into()), "inserted", at + 1);
        expect(&|lines| lines.insert(at, "{\"seq\":3}\n".into()), "inserted", at + 1);
        expect(
            &|lines| lines.push(["\n".into(), clean[at].replace(",\"", ", \"")][at % 2].clone()),
            "inserted",
            clean.len() + 1,
        );
        for later in at + 1..=clean.len() {
            expect(&|lines| lines.insert(later, clean[at].clone()), "inserted", later + 1);
        }
        for later in at + 1..clean.len() {
            expect(&|lines| lines.swap(at, later), "reordered", at + 1);
        }
    }
}

#[test]
fn a_cut_at_any_byte_is_truncated() {
    let scratch = Scratch::with_calls(1);
    let (clean, home) = (scratch.bytes(), scratch.home());
    for length in 0..clean.len() {
        scratch.overwrite(&clean[..length]);
        let report = verify(scratch.path("ledger"), &home).unwrap();
        assert_eq!(faults(&report), [(Kind::Truncated, Some(line_of(&clean, length)))], "cut to {length}");
        assert_eq!(report.claims.complete.verdict, Verdict::Refuted);
    }
}

#[test]
fn edited_cut_torn_wrong_key_missing_key_and_empty_read_differently() {
    let outcome = |harm: &dyn Fn(&Scratch)| {
        let scratch = Scratch::with_calls(2);
        harm(&scratch);
        let (code, report) = scratch.verdict();
        assert_eq!(report["ok"], code == 0);
        (code, report["findings"][0]["kind"].as_str().unwrap().to_owned())
    };
    let key_file = |scratch: &Scratch| files(&scratch.path("home/keys")).remove(0);
    assert_eq!(outcome(&|s| s.overwrite(s.text().replace("success", "failure"))), (1, "edited".into()));
    assert_eq!(outcome(&|s| s.overwrite(s.lines()[..3].concat())), (1, "truncated".into()));
    assert_eq!(outcome(&|s| s.overwrite(s.text() + "{\"v\":1,\"se")), (0, "torn".into()));
    assert_eq!(outcome(&|s| fs::write(key_file(s), "ab".repeat(32)).unwrap()), (2, "wrong_key".into()));
    assert_eq!(outcome(&|s| fs::remove_file(key_file(s)).unwrap()), (2, "missing_key".into()));
    assert_eq!(outcome(&|s| s.overwrite("")), (1, "truncated".into()));
    let empty = |scratch: &Scratch| {
        scratch.overwrite("");
        scratch.forget_heads();
    };
    assert_eq!(outcome(&empty), (2, "empty".into()));
    Scratch::new().callseal(&["verify"]).exits(2).says("there is no ledger");
    Scratch::with_calls(0).callseal(&["verify"]).exits(0).says("holds no call");
}

#[test]
fn without_the_key_a_broken_chain_is_still_damage() {
    let scratch = Scratch::with_calls(2);
    fs::remove_dir_all(scratch.path("home")).unwrap();
    assert_eq!(scratch.verify().claims.unaltered.verdict, Verdict::Unprovable);
    scratch.overwrite(scratch.text().replacen("success", "failure", 1));
    assert_eq!(faults(&scratch.verify())[0], (Kind::Edited, Some(3)));
}

#[test]
fn an_editors_changes_are_damage_with_their_cause_named() {
    let scratch = Scratch::with_calls(1);
    let clean = scratch.text();
    scratch.overwrite(clean.replace('\n', "\r\n"));
    scratch.callseal(&["verify"]).exits(1).says("CRLF");
    scratch.overwrite(format!("\u{feff}{clean}"));
    scratch.callseal(&["verify"]).exits(1).says("byte-order mark");
}

#[test]
fn a_body_cannot_be_dropped_or_used_to_smuggle_members() {
    let scratch = Scratch::with_calls(1);
    let mut lines = scratch.lines();
    let clean = lines[1].clone();
    let sealed = &clean[..clean.find(",\"body\":").unwrap()];
    for line in [format!("{sealed}}}\n"), clean.replace("}\n", ",\"tool\":\"other\"}\n")] {
        lines[1] = line;
        scratch.overwrite(lines.concat());
        assert_eq!(faults(&scratch.verify()), [(Kind::Edited, Some(2))]);
    }
}

#[test]
fn damage_in_a_closed_segment_names_its_file() {
    let scratch = Scratch::new();
    record(&Recorder::builder().home(scratch.home()).segment_bytes(2000).open(scratch.path("ledger")).unwrap(), 8);
    let second = scratch.path("ledger/ledger.000002.jsonl");
    let clean = fs::read_to_string(&second).unwrap();
    fs::write(&second, clean.replacen("count", "cover", 1)).unwrap();
    scratch.callseal(&["verify"]).exits(1).says("(ledger.000002.jsonl:1)");
    fs::remove_file(&second).unwrap();
    assert_eq!(faults(&scratch.verify())[0].0, Kind::Deleted);
}

#[test]
fn an_intact_ledger_claims_nothing_as_proved() {
    let (code, report) = Scratch::with_calls(1).verdict();
    let verdicts = ["unaltered", "complete", "coverage", "authorship", "time"]
        .map(|name| report["claims"][name]["verdict"].clone());
    assert_eq!(verdicts, ["conditional", "conditional", "conditional", "conditional", "unprovable"]);
    assert_eq!((code, &report["entries"], &report["anchored_through"]), (0, &3.into(), &0.into()));
}
