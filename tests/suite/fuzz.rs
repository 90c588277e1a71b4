//! Mutates valid input for each parser of ours. Nothing may panic or hang, and nothing changed may pass.
//!
//! Each runs a few hundred seeded cases, or for `CALLSEAL_FUZZ_SECONDS`.

use std::time::{Duration, Instant};

use callseal::anchor::Checkpoint;
use callseal::read::{Filter, Reader};
use callseal::verify::verify;
use callseal::{Policy, ToolCall};
use serde_json::json;

use crate::common::{Scratch, files};
use crate::corpus;

const PIECES: &[&str] = &[
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\n",
    "\r\n",
    "\0",
    "null",
    "-1",
    "1e999",
    "18446744073709551615",
    "\\ud800",
    "\\u0000",
    "é",
    "\u{feff}",
    "'",
    "`",
    "$(",
    ")",
    "${",
    "$((",
    "<<",
    "<(",
    "|",
    "&",
    ";",
    "*",
    "..",
    "/",
    "~",
    "=",
    " ",
    "#",
    "[[",
    "{a,b}",
    "$'\\x",
];

fn mutate(dice: &mut fastrand::Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = dice.choice(seeds).unwrap().clone();
    for _ in 0..1 << dice.u8(..4) {
        let start = dice.usize(..=bytes.len());
        let longest = 1 << dice.u8(..9);
        let (span, other) = (start..(start + dice.usize(..longest)).min(bytes.len()), dice.choice(seeds).unwrap());
        let digits = bytes[start..].iter().position(u8::is_ascii_digit).map_or(start, |at| start + at);
        let number = digits..digits + bytes[digits..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (span, new) = match dice.u8(..8) {
            0 => (span, vec![dice.u8(..)]),
            1 => (span, Vec::new()),
            2 => (span.clone(), bytes[span].repeat(dice.usize(2..5))),
            3 => (span, other.iter().skip(dice.usize(..=other.len())).take(longest).copied().collect()),
            4 => (
                number,
                dice.choice([0, 1, 2, 255, u64::from(u32::MAX), u64::MAX - 1, u64::MAX]).unwrap().to_string().into(),
            ),
            5 => (start..start, dice.choice(PIECES).unwrap().repeat(longest).into()),
            _ => (start..start, (*dice.choice(PIECES).unwrap()).into()),
        };
        bytes.splice(span, new);
    }
    bytes
}

fn fuzz(name: &str, cases: u64, seeds: &[Vec<u8>], mut check: impl FnMut(&[u8])) {
    let limit =
        std::env::var("CALLSEAL_FUZZ_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let start = Instant::now();
    let seeded = (0..).take_while(|case| limit.map_or(*case < cases, |limit| start.elapsed() < limit));
    let mut failures = Vec::new();
    let ran = seeded
        .inspect(|case| {
            let input = mutate(&mut fastrand::Rng::with_seed(*case), seeds);
            if failures.len() < 5 && std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&input))).is_err() {
                failures.push(format!("case {case}: {:.3000}", input.escape_ascii().to_string()));
            }
        })
        .count();
    println!("FUZZED {name}: {ran} cases");
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn ledger_lines() {
    let scratch = Scratch::with_calls(2);
    scratch.callseal(&["erase", "--seq", "2", "--reason", "asked", "--yes"]).exits(0);
    scratch.callseal(&["key", "rotate"]).exits(0);
    let (sound, home) = (scratch.bytes(), scratch.home());
    fuzz("ledger lines", 300, std::slice::from_ref(&sound), |input| {
        let path = scratch.write("copy/ledger.jsonl", input);
        assert!(!verify(&path, &home).is_ok_and(|report| report.ok) || input.starts_with(&sound));
        if let Ok(reader) = Reader::open(&path, &home) {
            reader.last(20, |_| true).into_iter().flatten().flatten().for_each(|row| _ = row.gist());
            let _ = (reader.each(&Filter::default(), |_| Ok::<_, callseal::Error>(())), reader.keys(), reader.row(3));
        }
    });
}

#[test]
fn the_largest_number_in_any_place_is_damage_with_or_without_a_key() {
    let (scratch, stranger) = (Scratch::with_calls(2), Scratch::new());
    let sound = scratch.text();
    for number in regex::Regex::new(r#""(seq|batch|call_seq|duration_us)":(\d+)"#).unwrap().captures_iter(&sound) {
        let mut changed = sound.clone() + "junk\n";
        changed.replace_range(number.get(2).unwrap().range(), &u64::MAX.to_string());
        // Cut after that line too, so that it is the last that can be read.
        let line_end = changed[number.get(0).unwrap().start()..].find('\n').unwrap() + number.get(0).unwrap().start();
        for text in [
            changed.clone(),
            format!("{}\n{}", &changed[..line_end], changed.lines().next().unwrap().replace("salt", "x") + "\n"),
        ] {
            let path = scratch.write("copy/ledger.jsonl", text);
            assert!([&scratch, &stranger].iter().all(|reader| !verify(&path, &reader.home()).unwrap().ok));
        }
    }
}

#[test]
fn checkpoints_and_proofs() {
    let scratch = Scratch::with_calls(5);
    let (key, home) = (crate::erasure::vkey(&scratch).parse().unwrap(), scratch.home());
    let seeds =
        [&["anchor", "--print"][..], &["prove", "--seq", "4"]].map(|command| scratch.callseal(command).exits(0).out);
    fuzz("checkpoints and proofs", 1000, &seeds.clone().map(Into::into), |input| {
        for checkpoint in Checkpoint::all_in(&String::from_utf8_lossy(input)).into_iter().flatten() {
            assert!(checkpoint.is_signed_by(&key) != Some(true) || seeds[0].starts_with(checkpoint.text()));
        }
        let _ = verify(scratch.write("proof", input), &home);
    });
}

#[test]
fn policies_and_shell_lines() {
    let (scratch, preset) = (Scratch::new(), include_str!("../../src/policy/presets/coding.toml"));
    let (recorder, coding) = (scratch.recorder(), Policy::load("coding").unwrap());
    let (rules, mut turn) = (Vec::from_iter(preset.split("\n\n").map(Into::into)), fastrand::Rng::with_seed(1));
    let commands = ["dangerous", "everyday"].into_iter().flat_map(|file| corpus::lines("main", file));
    // Only ruled on: none of these is ever run.
    fuzz("policies and shell lines", 3000, &Vec::from_iter(commands.map(Into::into)), |input| {
        let call = ToolCall::new("Bash", json!({"command": String::from_utf8_lossy(input)}));
        let mutated = Policy::parse(&String::from_utf8_lossy(&mutate(&mut turn, &rules)));
        [&coding].into_iter().chain(&mutated).for_each(|policy| _ = recorder.question(&call, policy));
    });
}

#[test]
fn mcp_framing() {
    let scratch = Scratch::new();
    scratch.write("home/policy.toml", "[[rule]]\nid = \"no\"\neffect = \"deny\"\ntool = \"wipe\"");
    let call = |id, name| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": {"a": [1, "b"]}}});
    let answer =
        json!({"jsonrpc": "2.0", "id": 2, "result": {"content": [{"type": "text", "text": "x"}], "isError": false}});
    let messages = [call(1, "wipe"), call(2, "read"), json!([call(3, "wipe"), call(4, "read")]), answer];
    let seeds = messages.map(|message| format!("{message}\n").repeat(3).into());
    fuzz("MCP framing", 60, &seeds, |input| {
        // The server echoes, so that the other direction gets such lines too.
        let ran = scratch.feed(&mut scratch.command(&["mcp", "--", "tee", "received"]), input);
        assert!(!ran.err.contains("panicked"), "{}", ran.err);
        let received = std::fs::read(scratch.path("received")).unwrap();
        for message in received
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<serde_json::Value>(line).ok())
        {
            let mut each = message.as_array().map_or(std::slice::from_ref(&message), Vec::as_slice).iter();
            assert!(!each.any(|one| one["method"] == "tools/call" && one["params"]["name"] == "wipe"));
        }
    });
}

#[test]
fn hook_input() {
    let (scratch, mut turn) = (Scratch::new(), ["claude", "codex", "gemini", "cursor"].into_iter().cycle());
    let patch = "*** Begin Patch\n*** Update File: a.txt\n*** Move to: b.txt\n*** End Patch";
    let event = |name, tool, input| json!({"hook_event_name": name, "session_id": "s", "cwd": "/", "tool_name": tool, "tool_input": input, "tool_response": "x"});
    let seeds = ["PreToolUse", "PostToolUse", "BeforeTool", "AfterTool", "preToolUse", "SessionEnd"].map(|name| {
        [event(name, "Bash", json!({"command": "ls"})), event(name, "apply_patch", json!({"command": patch}))]
    });
    fuzz("hook input", 150, &Vec::from_iter(seeds.iter().flatten().map(|event| event.to_string().into())), |input| {
        let ran = scratch.feed(&mut scratch.command(&["hook", turn.next().unwrap(), "--policy", "coding"]), input);
        assert!(matches!(ran.code, 0 | 2) && !format!("{}{}", ran.out, ran.err).contains("panic"), "{ran:?}");
    });
    assert_eq!(scratch.verdict().0, 0);
}

#[test]
fn foreign_logs() {
    let scratch = Scratch::with_calls(1);
    scratch.callseal(&["close"]).exits(0);
    scratch.callseal(&["export", "--format", "aat", "--output", "aat"]).exits(0);
    let aat = files(&scratch.path("aat")).into_iter().find(|file| file.extension().unwrap() == "jsonl").unwrap();
    let (hash, payload) = ("0".repeat(64), json!({"n": [1.5e-7, -3, "é"], "tool": {"name": "x"}}));
    let others = [
        json!({"trail": {"v": 1, "seq": 1, "prev_sha256": hash, "record_sha256": hash}, "event": payload}),
        json!({"entry_id": "a", "payload": payload, "prev_entry_hash": hash, "hmac_sig": hash}),
        json!({"payload": payload, "prev_entry_hash": null, "entry_hash": hash, "hmac_sig": hash}),
        json!({"record_id": "a", "prev_hash": hash, "batch": {"epoch_id": "e", "merkle_root": hash, "leaf_index": 1, "inclusion_proof": [{"hash": hash, "side": "left"}]}}),
    ];
    let mut seeds = Vec::from_iter(others.map(|record| format!("{record}\n").repeat(2).into_bytes()));
    seeds.push(std::fs::read(aat).unwrap());
    let home = scratch.home();
    fuzz("foreign logs", 1000, &seeds, |input| _ = verify(scratch.write("log.jsonl", input), &home));
}
