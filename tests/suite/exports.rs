//! Bundles and spreadsheets.

use std::fs;

use callseal::{Ending, Policy, ToolCall};
use serde_json::json;

use crate::common::{Ran, Run, Scratch, record};
use crate::erasure::{vkey, without_body};

fn as_stranger(scratch: &Scratch, more: &[&str]) -> Ran {
    scratch.callseal(&[&["verify", "bundle", "--home", "stranger"], more].concat())
}

#[test]
fn a_bundle_verifies_under_the_first_public_key_alone() {
    for withhold in [false, true] {
        let scratch = Scratch::with_calls(2);
        scratch.callseal(&["run", "--", "echo", "private words"]).exits(0);
        scratch.callseal(&["erase", "--seq", "2", "--reason", "r", "--yes"]).exits(0);
        scratch.callseal(&["key", "rotate"]).exits(0);
        let (vkey, flags) =
            (vkey(&scratch), ["export", "--format", "bundle", "--output", "bundle", "--without-bodies"]);
        scratch.callseal(&flags[..5 + usize::from(withhold)]).exits(0).says(&vkey);
        scratch.callseal(&flags).exits(2).says("there already");
        record(&scratch.recorder(), 1);

        let report = as_stranger(&scratch, &["--vkey", &vkey, "--json"]).exits(0).json();
        assert_eq!(
            (&report["format"], &report["claims"]["authorship"]["verdict"]),
            (&json!("callseal-bundle"), &json!("proved"))
        );
        assert_eq!(
            (&report["erased_bodies"], &report["withheld_bodies"]),
            (&json!(2), &json!(if withhold { 7 } else { 0 }))
        );
        as_stranger(&scratch, &[]).exits(2);
        scratch.callseal(&["verify", "bundle"]).exits(0);
        scratch.callseal(&["run", "--ledger", "bundle", "--", "true"]).exits(125).says("copy");
        let holding = scratch.program("grep").args(["-rl", "private words", "bundle"]).ran().out;
        assert_eq!(holding.lines().count(), if withhold { 0 } else { 2 });
        assert!(!scratch.callseal(&["log", "bundle"]).exits(0).out.contains("DAMAGED"));
    }
}

#[test]
fn any_change_to_any_file_of_a_bundle_is_damage() {
    let scratch = Scratch::with_calls(2);
    scratch.callseal(&["export", "--format", "bundle", "--output", "bundle"]).exits(0);
    let key = ["--vkey", &vkey(&scratch)];
    let names = scratch.program("find").args(["bundle", "-type", "f"]).ran().out;
    assert_eq!(names.lines().count(), 7);
    for name in names.lines() {
        let sound = fs::read(scratch.path(name)).unwrap();
        scratch.write(name, [&sound[..10], &[if sound[10] == b'0' { b'1' } else { b'0' }], &sound[11..]].concat());
        as_stranger(&scratch, &key).exits(1);
        fs::remove_file(scratch.path(name)).unwrap();
        as_stranger(&scratch, &key).exits(1);
        scratch.write(name, sound);
    }
    scratch.write("bundle/anchors/extra", "");
    as_stranger(&scratch, &key).exits(1).says("extra");
    fs::remove_file(scratch.path("bundle/anchors/extra")).unwrap();
    as_stranger(&scratch, &key).exits(0);

    let manifest = fs::read_to_string(scratch.path("bundle/manifest.json")).unwrap();
    scratch.write("bundle/manifest.json", manifest.replace("false", "true"));
    scratch.write("bundle/ledger.jsonl", scratch.lines().iter().map(|line| without_body(line)).collect::<String>());
    as_stranger(&scratch, &key).exits(1);
    assert_eq!(scratch.callseal(&["log", "bundle"]).out.matches("DAMAGED").count(), scratch.lines().len());
}

#[test]
fn a_bundle_cannot_shed_its_manifest_by_posing_as_a_ledger_or_a_folder_of_them() {
    let nest = "mv bundle data && mkdir bundle && cp data/manifest.* bundle && mv data bundle";
    let strip = "rm bundle/manifest.* bundle/FORMAT.md";
    for (change, needs_demand) in [
        (nest.to_owned(), false),
        (strip.to_owned(), false),
        (format!("{nest} && rm bundle/manifest.*"), true),
        (format!("{strip} && mv bundle/report.html bundle/index.html"), true),
    ] {
        let scratch = Scratch::with_calls(1);
        scratch.callseal(&["export", "--format", "bundle", "--output", "bundle"]).exits(0).says("--bundle --vkey");
        let flags = ["--vkey", &vkey(&scratch), "--bundle"];
        as_stranger(&scratch, &flags).exits(0);
        scratch.program("sh").args(["-c", &change]).ran().exits(0);
        assert_ne!(as_stranger(&scratch, &flags[..2 + usize::from(needs_demand)]).code, 0, "{change}");
    }
}

#[test]
fn a_bundle_under_another_key_does_not_pass_and_damage_is_not_bundled() {
    let (scratch, other) = (Scratch::with_calls(1), Scratch::with_calls(1));
    scratch.callseal(&["export", "--format", "bundle", "--output", "bundle"]).exits(0);
    as_stranger(&scratch, &["--vkey", &vkey(&other)]).exits(2).says("wrong_vkey");
    other.overwrite(other.text().replace("\"number\":0", "\"number\":1"));
    other.callseal(&["export", "--format", "bundle", "--output", "bundle"]).exits(2).says("does not verify");
    other.callseal(&["export", "--format", "csv", "--output", "ledger/calls.csv"]).exits(2).says("inside the ledger");
    other.callseal(&["export", "--format", "csv", "--output", "-"]).exits(1).says("damaged: ");
    assert_eq!(fs::read_dir(&other.root).unwrap().count(), 2);
}

#[test]
fn no_cell_of_a_spreadsheet_is_a_formula_or_too_long() {
    let scratch = Scratch::new();
    let recorder = scratch.recorder();
    let long = "é".repeat(40_000);
    let texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\n=1", "a\",=1", "＝1", &long];
    for text in texts {
        let call = ToolCall::new(text, json!(-1)).session(text).agent(text);
        recorder.begin(&call, &Policy::default()).unwrap().finish(Ending::failure(text)).unwrap();
    }
    let listed = scratch.callseal(&["export", "--format", "CSV", "--output", "-"]).exits(0).out;
    let rows: Vec<_> = csv::Reader::from_reader(listed.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][3], &rows[8][11]), (texts.len(), "'=1+1", texts[8]));
    for cell in rows.iter().flatten() {
        assert!(
            !cell.trim_start().starts_with(['=', '+', '-', '@', '＝'])
                && !cell.contains(char::is_control)
                && cell.len() < 32_767
        );
    }
}
