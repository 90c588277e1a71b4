//! `log`, `show` and `demo`.

use callseal::Recorder;
use callseal::read::Reader;
use serde_json::Value;

use crate::common::{Scratch, record};

#[test]
fn log_pairs_calls_with_results_across_segments_and_show_finds_any_entry() {
    let scratch = Scratch::new();
    record(&Recorder::builder().home(scratch.home()).segment_bytes(30_000).open(scratch.path("ledger")).unwrap(), 100);
    let out = scratch.callseal(&["log", "--all", "--json"]).exits(0).out;
    let rows: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(rows.len(), 100);
    for (number, row) in rows.iter().enumerate() {
        assert_eq!([&row["body"]["arguments"]["number"], &row["result"]["body"]["result"]], [number, number + 1]);
    }
    assert_eq!(scratch.callseal(&["log"]).out.lines().count(), 21);

    let reader = Reader::open(scratch.path("ledger"), &scratch.home()).unwrap();
    for seq in 2..=201 {
        let row = reader.row(seq).unwrap().unwrap();
        assert_eq!((row.entry.prefix.seq, row.result.unwrap().prefix.seq), (seq & !1, seq | 1));
    }
    assert_eq!(scratch.callseal(&["show", "--json", rows[7]["result"]["entry_id"].as_str().unwrap()]).json(), rows[7]);
    scratch.callseal(&["show", "999"]).exits(2).says("no entry `999`");
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let scratch = Scratch::new();
    let hostile = "a\x1b]0;x\x07\u{9b}2J\u{202e}\r\x7fb";
    scratch
        .callseal(&["run", "--session", hostile, "--label", &format!("{hostile}=1"), "--", "echo", hostile])
        .exits(0);
    scratch.callseal(&["run", "--", hostile]).exits(127);
    for arguments in [&["log"][..], &["log", "--json"], &["show", "2"], &["show", "4"], &["show", "2", "--json"]] {
        let ran = scratch.callseal(arguments).exits(0);
        assert!(!ran.out.contains(|character| callseal::text::is_active(character) && character != '\n'), "{ran:?}");
    }
    assert_eq!(scratch.callseal(&["show", "2", "--json"]).json()["session_id"], hostile);
}

#[test]
fn damage_is_never_listed_as_sound() {
    let scratch = Scratch::with_calls(3);
    let clean = scratch.lines();
    scratch.overwrite(clean.concat().replace("\"number\":1", "\"number\":7"));
    assert!(!scratch.callseal(&["log"]).says("4  DAMAGED").out.contains("\"number\":7"));
    scratch.callseal(&["show", "4"]).exits(1).says("DAMAGED");
    scratch.overwrite([&clean[..3], &clean[5..]].concat().concat());
    assert!(!scratch.callseal(&["log"]).says("DAMAGED: entries 4–5 are missing").out.contains("unfinished"));
    scratch.overwrite(clean[1..].concat());
    scratch.callseal(&["log"]).says("entry 1 is missing");
    scratch.overwrite(clean.concat() + "{\"v\":1,\"se");
    scratch.callseal(&["show"]).exits(0).says("number: 2");
    for newest in 5..7 {
        scratch.overwrite([&clean[..newest].concat(), "noise\n", &clean[newest + 1..].concat()].concat());
        scratch.callseal(&["show"]).exits(1).says("DAMAGED");
    }
    scratch.overwrite(clean[..5].concat());
    scratch.callseal(&["log"]).says("calls may be missing");
}

#[test]
fn the_demo_shows_each_scene_and_touches_no_real_ledger() {
    let scratch = Scratch::new();
    let ran =
        scratch.callseal(&["demo"]).exits(0).says("[REDACTED:password:").says("denied by rule").says("No damage found");
    let ran = ran.says("history was rewritten").says("entries were deleted");
    assert!(!ran.says("edited at line").says("truncated at line").out.contains("correct horse"));
    assert_eq!(std::fs::read_dir(&scratch.root).unwrap().count(), 0);
}

#[test]
fn damage_to_one_line_hides_no_other_row() {
    let scratch = Scratch::with_calls(4);
    let (lines, first_call) = (scratch.lines(), scratch.entries()[1].clone());
    for replacement in ["noise\n", ""] {
        // In the place of the second call's result.
        scratch.overwrite([&lines[..4].concat(), replacement, &lines[5..].concat()].concat());
        let reader = Reader::open(scratch.path("ledger"), &scratch.home()).unwrap();
        let rows: Vec<_> = reader.ended_after(0).unwrap().map(Result::unwrap).collect();
        assert_eq!(rows.iter().filter(|row| row.entry.is_damaged()).count(), 1, "{rows:?}");
        assert_eq!(rows.iter().filter(|row| row.result.is_some()).count(), 3);
        let shown = scratch.callseal(&["show", "--json", first_call["call_id"].as_str().unwrap()]).json();
        assert_eq!(shown["seq"], 2);
    }
}

#[test]
fn each_commands_help_starts_as_the_list_of_commands_has_it() {
    let scratch = Scratch::new();
    let list = scratch.callseal(&["--help"]).out;
    let commands =
        list.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.contains("help "));
    let checked = commands.map(|line| line.trim().split_once(' ').unwrap()).inspect(|(name, about)| {
        assert!(scratch.callseal(&[name, "--help"]).out.starts_with(about.trim()), "{name}");
    });
    assert!(checked.count() > 20);
}
