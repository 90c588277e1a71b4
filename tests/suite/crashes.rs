//! Torn writes and killed processes.

use std::collections::HashSet;
use std::fs;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use callseal::verify::{Kind, Status};
use callseal::{Error, Policy, ToolCall};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::json;

use crate::common::{BINARY, Scratch, faults, has, record, wait_until};

/// A ledger whose last commit holds several entries, and its bytes and head from before that commit.
fn before_and_after_a_batch() -> (Scratch, Vec<u8>, Vec<u8>) {
    let scratch = Scratch::with_calls(1);
    let recorder = scratch.recorder();
    let begin = || recorder.begin_async(&ToolCall::new("wide", json!("x".repeat(300))), &Policy::default());
    // While the lock is held, the first call waits for it and the others gather behind.
    let lock = fs::File::open(scratch.path("ledger")).unwrap();
    lock.lock().unwrap();
    let (head, mut waiting) = (fs::read(scratch.head_file()).unwrap(), vec![begin()]);
    std::thread::sleep(Duration::from_millis(100));
    waiting.extend((0..4).map(|_| begin()));
    lock.unlock().unwrap();
    recorder.drain();
    std::mem::forget(waiting);
    let (lines, batch) = (scratch.lines(), scratch.last()["batch"].as_u64().unwrap() as usize);
    assert!(lines.len() - batch >= 2);
    (scratch, lines[..batch - 1].concat().into_bytes(), head)
}

#[test]
fn any_mix_of_lost_and_zeroed_blocks_in_the_last_commit_is_recovered() {
    let (scratch, durable, head) = before_and_after_a_batch();
    let (whole, head_file) = (scratch.bytes(), scratch.head_file());
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..150 {
        let mut crashed = whole[..random.usize(durable.len() + 1..=whole.len())].to_vec();
        for block in crashed[durable.len()..].chunks_mut(512).filter(|_| random.u8(..4) == 0) {
            block.fill(0);
        }
        fs::remove_dir_all(scratch.path("ledger")).unwrap();
        scratch.overwrite(&crashed);
        fs::write(&head_file, if round % 2 == 0 { &head[..] } else { b"" }).unwrap();

        let report = scratch.verify();
        let is_torn = !(whole.starts_with(&crashed) && crashed.ends_with(b"\n"));
        assert_eq!((report.status, has(&report, Kind::Torn)), (Status::Intact, is_torn), "round {round}: {report:#?}");
        record(&scratch.recorder(), 1);
        let mended = scratch.verify();
        assert_eq!(
            (mended.ok, has(&mended, Kind::Torn), has(&mended, Kind::Recovered)),
            (true, false, is_torn),
            "round {round}"
        );

        let sound: usize = scratch.lines()[..report.entries as usize].iter().map(String::len).sum();
        let kept = fs::read(scratch.path(&format!("ledger/torn.{}.bin", report.entries + 1))).unwrap_or_default();
        assert_eq!([&scratch.bytes()[..sound], &kept].concat(), crashed, "no byte is lost");
    }
}

#[test]
fn a_hole_with_a_later_commit_behind_it_is_damage() {
    let scratch = Scratch::with_calls(1);
    let (head, durable) = (fs::read(scratch.head_file()).unwrap(), scratch.bytes().len());
    record(&scratch.recorder(), 2);
    fs::write(scratch.head_file(), head).unwrap();
    let mut bytes = scratch.bytes();
    bytes[durable + 50..durable + 100].fill(0);
    scratch.overwrite(&bytes);
    assert_eq!(faults(&scratch.verify()), [(Kind::Edited, Some(4))]);
    assert!(matches!(scratch.open(), Err(Error::Breached { .. })));
    assert_eq!(scratch.bytes(), bytes);
}

#[test]
fn a_forged_or_newer_line_past_the_head_is_refused_and_never_recovered() {
    let scratch = Scratch::with_calls(1);
    let (clean, last) =
        (scratch.text(), scratch.lines().pop().unwrap().replace("\"seq\":3,\"batch\":3", "\"seq\":4,\"batch\":4"));
    for (line, code, message) in
        [(last.clone(), 1, "no crash explains"), (last.replace("\"v\":1", "\"v\":2"), 2, "upgrade callseal")]
    {
        scratch.overwrite(format!("{clean}{line}"));
        scratch.callseal(&["run", "--", "true"]).exits(125).says(message);
        scratch.callseal(&["verify"]).exits(code);
        assert_eq!(scratch.text(), format!("{clean}{line}"));
    }
}

#[test]
fn kill_9_at_random_moments_loses_nothing_acknowledged() {
    // `ran` lists the tools that started, and `acknowledged` the runs that returned.
    const LOOP: &str = r#"i=0; while :; do i=$((i+1))
        "$0" run --session "$1-$i" -- sh -c "echo $1-$i >>ran; head -c 9000 /dev/zero" >/dev/null || { echo "$1-$i" >>failed; exit; }
        echo "$1-$i" >>acknowledged; done"#;
    let scratch = Scratch::new();
    scratch.write("home/settings.toml", "segment_bytes = 500000");
    let mut random = fastrand::Rng::with_seed(4);
    for round in 0..std::env::var("CALLSEAL_KILLS").map_or(200, |rounds| rounds.parse().unwrap()) {
        let mut shell =
            scratch.program("sh").args(["-c", LOOP, BINARY, &round.to_string()]).process_group(0).spawn().unwrap();
        if round % 10 == 9 {
            // However slow the machine, some calls get through.
            wait_until(|| {
                fs::read_to_string(scratch.path("acknowledged")).is_ok_and(|text| text.contains(&format!("\n{round}-")))
            });
        }
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        killpg(Pid::from_raw(shell.id() as i32), Signal::SIGKILL).unwrap();
        shell.wait().unwrap();
    }
    assert!(!scratch.path("failed").exists());
    scratch.callseal(&["run", "--", "true"]).exits(0);
    let report = scratch.verify();
    assert!(report.ok && report.unfinished_calls > 0, "{report:#?}");

    let entries = scratch.entries();
    for (file, event_type) in [("ran", "tool_call"), ("acknowledged", "tool_result")] {
        let of_type = entries.iter().filter(|entry| entry["event_type"] == event_type);
        let recorded: HashSet<_> = of_type.map(|entry| entry["session_id"].as_str().unwrap()).collect();
        for session in fs::read_to_string(scratch.path(file)).unwrap().lines() {
            assert!(recorded.contains(session), "{session} has no {event_type}");
        }
    }
}
