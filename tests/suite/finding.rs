//! `log` with filters, in pages, live, and over a folder of ledgers.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use callseal::read::{Filter, Reader, Row};
use callseal::{Ending, Policy, ToolCall};
use serde_json::{Value, json};

use crate::common::{Run, Scratch, record};

fn seqs(scratch: &Scratch, arguments: &[&str]) -> Vec<u64> {
    let listed = scratch.callseal(&[&["log", "--json"], arguments].concat()).exits(0).out;
    listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["seq"].as_u64().unwrap()).collect()
}

#[test]
fn each_filter_finds_its_calls() {
    let scratch = Scratch::new();
    let (recorder, policy) = (scratch.recorder(), Policy::load("coding").unwrap());
    let begin = |call: ToolCall| recorder.begin(&call, &policy);
    let read = begin(ToolCall::new("Read", json!({"path": "a"})).session("s1").cwd(scratch.path("sub"))).unwrap();
    begin(ToolCall::new("Bash", json!({"command": "git push -f"})).agent("codex")).unwrap_err();
    let _open = begin(ToolCall::new("Reader", json!({})).cwd(format!("{}-sibling", scratch.root.display()))).unwrap();
    let trace = read.receipt().trace_id.to_string();
    read.finish(Ending::failure("no such Café\nhere")).unwrap();
    let today = &scratch.last()["timestamp_utc"].as_str().unwrap()[..10].to_owned();
    for (arguments, expected) in [
        (&["--since", "2h"][..], &[3, 4, 5][..]),
        (&["--until", "2h ago"], &[]),
        (&["--since", "2020-01-01 10:00", "--until", today], &[3, 4, 5]),
        (&["--since", "2999-01-01T10:00+02:00"], &[]),
        (&["--session", "s1"], &[3]),
        (&["--here"], &[3]),
        (&["--tool", "read"], &[3]),
        (&["--tool", "read*", "-n", "1"], &[5]),
        (&["--agent", "codex"], &[4]),
        (&["--outcome", "Failure,unfinished"], &[3, 5]),
        (&["--rule", "coding-force-push"], &[4]),
        (&["--trace", &trace], &[3]),
        (&["--text", "CAFÉ\nhere"], &[3]),
        (&["--text", "-f", "--outcome", "success"], &[]),
    ] {
        assert_eq!(seqs(&scratch, arguments), expected, "{arguments:?}");
    }
    scratch.callseal(&["log", "--since", "01/02/2027"]).exits(2).says("2027-01-31");
}

#[test]
fn a_project_is_found_wherever_a_call_names_it() {
    let scratch = Scratch::new();
    let (recorder, folder) = (scratch.recorder(), scratch.path("app").display().to_string());
    let call = |arguments| ToolCall::new("look", arguments);
    for call in [
        call(json!({})).cwd(&folder),
        call(json!({})).label("project", &folder),
        call(json!({"cwd": folder})),
        call(json!({"project": folder})),
    ] {
        recorder.begin(&call, &Policy::default()).unwrap().finish(Ending::unknown()).unwrap();
    }
    assert_eq!(seqs(&scratch, &["--project", &folder]), [2, 4, 6]);
}

#[test]
fn a_secret_is_found_in_any_name_of_a_call() {
    let (scratch, secret) = (Scratch::new(), "plainword");
    let (recorder, call) = (scratch.recorder(), || ToolCall::new("look", json!({})));
    for (call, error_type) in [
        (call().session(secret), "other"),
        (call().agent(secret), "other"),
        (call().id(secret), "other"),
        (call().tool_version(secret), "other"),
        (call(), secret),
        (call(), "other"),
    ] {
        let open = recorder.begin(&call, &Policy::default()).unwrap();
        open.finish(Ending::failure("no").error_type(error_type)).unwrap();
    }
    scratch.write("secret", secret);
    let typed = std::fs::File::open(scratch.path("secret")).unwrap();
    let listed = scratch.command(&["log", "--secret", "--json"]).stdin(typed).ran().exits(0).out;
    assert_eq!(listed.lines().count(), 5, "{listed}");
}

#[test]
fn a_filter_never_hides_damage_or_shows_it_as_sound() {
    let scratch = Scratch::with_calls(4);
    let mut lines = scratch.lines();
    lines[2] = lines[2].replace("success", "failure");
    lines.remove(5);
    scratch.overwrite(lines.concat());
    let listed = scratch.callseal(&["log", "--outcome", "failure"]).says("3  DAMAGED").says("entry 6 is missing").out;
    assert_eq!(listed.lines().count(), 3);
}

#[test]
fn going_forward_and_going_back_in_pages_give_the_same_rows() {
    let (scratch, mut random, mut open) = (Scratch::new(), fastrand::Rng::with_seed(4), Vec::new());
    let recorder = scratch.recorder();
    // Calls stay open behind more than the forward reader holds back, and further than a page looks ahead.
    for _ in 0..700 {
        open.push(
            recorder.begin(&ToolCall::new("t", json!(".".repeat(random.usize(..80_000)))), &Policy::default()).unwrap(),
        );
        if open.len() > 6 {
            drop(open.swap_remove(if random.u8(..100) == 0 { random.usize(..5) } else { random.usize(5..7) }));
        }
    }
    let reader = Reader::open(scratch.path("ledger"), &scratch.home()).unwrap();
    let pair = |row: Row| (row.entry.prefix.seq, row.result.map(|result| result.prefix.seq));
    let (mut forward, mut paged) = (Vec::new(), Vec::<(u64, _)>::new());
    reader.each(&Filter::default(), |row| (forward.push(pair(row)), Ok::<_, callseal::Error>(())).1).unwrap();
    loop {
        let page: Vec<_> = reader
            .last_before(paged.first().map(|row| row.0), 97, Row::is_listed)
            .unwrap()
            .map(|row| pair(row.unwrap()))
            .collect();
        if page.is_empty() {
            break;
        }
        paged.splice(..0, page);
    }
    forward.sort();
    assert_eq!((forward.len(), forward), (700, paged));
}

#[test]
fn follow_lists_calls_as_they_end_and_stops_with_its_reader() {
    let scratch = Scratch::with_calls(1);
    let mut log = scratch.command(&["log", "--follow", "--tool", "count"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(log.stdout.take().unwrap()).lines();
    assert!(lines.nth(1).unwrap().unwrap().contains("success"));
    scratch.callseal(&["run", "--", "true"]).exits(0);
    record(&scratch.recorder(), 1);
    assert!(lines.next().unwrap().unwrap().trim().starts_with("6 "));
    drop(lines);
    assert!(log.wait().unwrap().success());
}

#[test]
fn a_folder_of_ledgers_is_listed_by_time_and_is_as_sound_as_its_worst() {
    let scratch = Scratch::new();
    for (replica, word) in [("b", "one"), ("a", "two"), ("b", "three"), ("c", "four")] {
        scratch.callseal(&["run", "--ledger", &format!("fleet/{replica}"), "--", "echo", word]).exits(0);
    }
    let listed = scratch.callseal(&["log", "fleet", "-n", "3"]).exits(0).out;
    assert_eq!(listed.lines().map(|line| &line[..1]).collect::<String>(), "Labc");
    assert_eq!(scratch.callseal(&["verify", "fleet", "--json"]).exits(0).json()["calls"], 4);
    std::fs::remove_dir_all(scratch.path("fleet/a")).unwrap();
    let report = scratch.callseal(&["verify", "fleet", "--json"]).exits(1).json();
    assert_eq!(
        (&report["ledgers"][1]["ok"], &report["claims"]["complete"]["verdict"]),
        (&json!(true), &json!("refuted"))
    );
}

#[test]
fn bash_completes_a_filter() {
    let scratch = Scratch::new();
    let script = scratch.callseal(&["completions", "bash"]).exits(0).out;
    let ask = "COMP_WORDS=(callseal log --si) COMP_CWORD=2; _callseal callseal --si log; echo $COMPREPLY";
    assert_eq!(scratch.feed(&mut scratch.program("bash"), format!("{script}\n{ask}")).out, "--since\n");
}
