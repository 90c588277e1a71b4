//! Erasing bodies: they are gone, all else still verifies, and nothing else may go missing.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use callseal::erase::{Plan, Selection};
use callseal::read::{Filter, Reader, Text};
use callseal::verify::Kind;
use callseal::{Ending, Policy, Recorder, ToolCall};
use serde_json::json;

use crate::common::{BINARY, Ran, Run, Scratch, faults, has, record, wait_until};

const NAME: &str = "Zoë \"Z\" Quist";

fn call(recorder: &Recorder, session: &str, text: &str) {
    let open =
        recorder.begin(&ToolCall::new("mail", json!({"to": text})).session(session), &Policy::default()).unwrap();
    open.finish(Ending::success(&json!({"sent": text}).into())).unwrap();
}

/// Entries 2–3 and 6–7 hold the name, over several segments.
fn with_name() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("home/settings.toml", "segment_bytes = 2500");
    let recorder = scratch.recorder();
    [("a", NAME), ("b", "other"), ("a", NAME), ("b", "other")]
        .iter()
        .for_each(|(session, text)| call(&recorder, session, text));
    scratch
}

fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(mut items) => items.any(|item| holds(&item.unwrap().path(), text)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).to_lowercase().contains(text),
    }
}

fn erase_text(scratch: &Scratch, text: &str) -> Ran {
    scratch.feed(&mut scratch.command(&["erase", "--text", "--reason", "asked", "--yes"]), text)
}

pub fn vkey(scratch: &Scratch) -> String {
    scratch.callseal(&["key", "show", "--json"]).json()["vkey"].as_str().unwrap().to_owned()
}

pub fn without_body(line: &str) -> String {
    format!("{}}}\n", line.split(",\"body\":").next().unwrap())
}

#[test]
fn each_way_of_choosing_removes_the_bytes_and_keeps_anchors_and_proofs() {
    for (choice, erased) in
        [(&["--seq", "2,6"][..], 4), (&["--session", "a"], 4), (&["--older-than", "0s"], 8), (&["--text"], 4)]
    {
        let scratch = with_name();
        scratch.callseal(&["anchor", "--anchors", "anchors"]).exits(0);
        scratch.callseal(&["prove", "--seq", "4", "-o", "proof"]).exits(0);
        let erase = |more: &[&str]| {
            scratch.feed(
                &mut scratch.command(&[&["erase", "--reason", "asked"], choice, more].concat()),
                "ZOË \"z\" quist\r\n",
            )
        };
        let before = scratch.text();
        erase(&["--dry-run"]).exits(0).says(&format!("{erased} bodies")).says("mail");
        erase(&[]).exits(1).says("--yes");
        assert_eq!(scratch.text(), before);

        erase(&["--yes"]).exits(0);
        assert!(
            !holds(&scratch.root.join("ledger"), "quist")
                && holds(&scratch.root.join("ledger"), "other") == (erased == 4)
        );
        let vkey = vkey(&scratch);
        for home in ["home", "stranger"] {
            let report = scratch
                .callseal(&["verify", "--json", "--home", home, "--vkey", &vkey, "--anchors", "anchors"])
                .exits(0)
                .json();
            assert_eq!((&report["erased_bodies"], &report["anchored_through"]), (&json!(erased), &json!(9)));
        }
        scratch.callseal(&["prove", "--seq", "2", "-o", "later"]).exits(0);
        ["proof", "later"]
            .iter()
            .for_each(|proof| drop(scratch.callseal(&["verify", proof, "--vkey", &vkey]).exits(0)));
        assert!(!scratch.callseal(&["log"]).says("(erased)").says("asked").out.contains("DAMAGED"));
        scratch.callseal(&["run", "--", "true"]).exits(0);
    }
}

#[test]
fn a_text_is_found_in_any_escaping_and_in_torn_bytes() {
    let scratch = with_name();
    let recorder = scratch.recorder();
    call(&recorder, "c", &json!({"inner": NAME}).to_string());
    drop(
        recorder.begin(
            &ToolCall::new("t", callseal::Json::parse(r#""Zo\u00eb \"Z\" Quist""#).unwrap()),
            &Policy::default(),
        ),
    );
    scratch
        .callseal(&["run", "--", "sh", "-c", r#"printf '\377%s' "$(echo 'Zoë "Z" Pthrs' | tr Pthrs Quist)""#])
        .exits(0);
    scratch.overwrite(
        [fs::read(scratch.path("ledger/ledger.jsonl")).unwrap(), b"{\"v\":1,\"to\":\"Z\\\" Quis".to_vec()].concat(),
    );
    record(&scratch.recorder(), 1);
    scratch.write("ledger/.erasing.tmp", NAME);
    erase_text(&scratch, NAME).exits(0).says("torn bytes");
    assert!(!holds(&scratch.path("ledger"), "\" quis") && !scratch.text().contains("stdout_base64"));
    assert_eq!(faults(&scratch.verify()), []);
}

#[test]
fn what_cannot_be_erased_is_named_and_the_exit_code_says_so() {
    let scratch = with_name();
    call(&scratch.recorder(), "for Quist", "x");
    scratch
        .feed(&mut scratch.command(&["erase", "--text", "--reason", "remove quist", "--yes"]), "Quist")
        .exits(2)
        .says("reason");
    scratch.callseal(&["erase", "--seq", "99", "--reason", "r", "--yes"]).exits(2).says("no entry 99");
    let first = scratch.path("ledger/ledger.000001.jsonl");
    fs::write(&first, fs::read_to_string(&first).unwrap().replacen("Zo", "Jo", 1)).unwrap();
    scratch.callseal(&["erase", "--seq", "2", "--reason", "hide it", "--yes"]).exits(1).says("damaged");
    assert_eq!(scratch.verdict().0, 1);
    erase_text(&scratch, "Quist").exits(1).says("in a name");
    scratch.callseal(&["init", "--replace"]).exits(0);
    erase_text(&scratch, "Quist").exits(1).says("set aside");
}

#[test]
fn a_body_that_no_authentic_erasure_names_is_never_a_pass() {
    let scratch = Scratch::with_calls(3);
    scratch.callseal(&["anchor"]).exits(0);
    let (vkey, signed_before) = (vkey(&scratch), fs::read(scratch.path("ledger/anchors/checkpoint")).unwrap());
    scratch.callseal(&["erase", "--seq", "3", "--reason", "r", "--yes"]).exits(0);
    let mut lines = scratch.lines();
    fs::remove_file(scratch.path("ledger/ledger.000001.jsonl")).unwrap();
    lines[3] = without_body(&lines[3]);
    scratch.overwrite(lines.concat());
    assert_eq!(faults(&scratch.verify()), [(Kind::Edited, Some(4))]);
    scratch.callseal(&["log"]).says("4  DAMAGED");
    // Nor can a ledger declare itself a copy without bodies.
    scratch.write("ledger/manifest.json", r#"{"bodies_withheld": true}"#);
    assert_eq!(scratch.verdict().0, 1);
    fs::remove_file(scratch.path("ledger/manifest.json")).unwrap();

    lines[7] = lines[7].replace("[[3,3]]", "[[3,4]]");
    scratch.overwrite(lines.concat());
    scratch.write("ledger/anchors/checkpoint", signed_before);
    assert_eq!(scratch.verdict().0, 1);
    scratch.callseal(&["verify", "--home", "stranger", "--vkey", &vkey]).exits(2).says("erasure_unchecked");
}

#[test]
fn a_head_that_lags_behind_an_erasure_stops_no_writer() {
    let scratch = Scratch::with_calls(1);
    let (file, old) = (scratch.head_file(), fs::read(scratch.head_file()).unwrap());
    record(&scratch.recorder(), 2);
    scratch.callseal(&["erase", "--seq", "4-7", "--reason", "r", "--yes"]).exits(0);
    fs::write(file, old).unwrap();
    record(&scratch.recorder(), 1);
    assert_eq!(faults(&scratch.verify()), []);
}

#[test]
fn writers_and_readers_beside_erasures_lose_nothing_and_see_no_damage() {
    let (scratch, is_done) = (with_name(), AtomicBool::new(false));
    let calls = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let recorder = scratch.recorder();
            (1..)
                .find(|_| {
                    (
                        call(&recorder, "w", NAME),
                        std::thread::sleep(std::time::Duration::from_millis(10)),
                        is_done.load(SeqCst),
                    )
                        .2
                })
                .unwrap()
        });
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                assert_eq!(faults(&scratch.verify()), []);
                let reader = Reader::open(scratch.path("ledger"), &scratch.home()).unwrap();
                reader
                    .each(&Filter::default(), |row| {
                        if row.entry.is_damaged() { panic!("{row:?}") } else { Ok::<_, callseal::Error>(()) }
                    })
                    .unwrap();
                drop(reader);
                std::thread::sleep(std::time::Duration::from_millis(30));
            }
        });
        for _ in 0..8 {
            let plan =
                Plan::new(scratch.path("ledger"), &scratch.home(), &Selection::Holding(Text::new(NAME).unwrap()));
            plan.unwrap().carry_out("r", || {}).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        is_done.store(true, SeqCst);
        writer.join().unwrap()
    });
    let report = scratch.verify();
    assert!(report.ok && report.calls == 4 + calls && report.erased_bodies > 4);
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_at_any_step_leaves_no_damage_and_the_next_erasure_finishes() {
    let mut pending = 0;
    for syscall in ["fdatasync", "fsync", "rename", "pwrite64", "write"] {
        for nth in 1.. {
            let scratch = with_name();
            let mut strace = scratch.program("strace");
            strace.args(["-o", "trace", "-e", &format!("inject={syscall}:signal=KILL:when={nth}"), BINARY]);
            if strace.args(["erase", "--session", "a", "--reason", "r", "--yes"]).ran().code == 0 {
                break;
            }
            let report = scratch.verify();
            assert_eq!(faults(&report), [], "{syscall} {nth}");
            record(&scratch.recorder(), 1);
            if has(&report, Kind::ErasurePending) {
                pending += 1;
                let erased = scratch.entries().into_iter().find_map(|entry| entry["erased"][0][0].as_u64()).unwrap();
                let proof = scratch.callseal(&["prove", "--seq", &erased.to_string()]).exits(0);
                scratch.write("proof", proof.out);
                assert!(!scratch.callseal(&["verify", "proof", "--json"]).exits(0).out.contains("salt"));
            }
            scratch.callseal(&["erase", "--finish"]).exits(0);
            assert_eq!(holds(&scratch.path("ledger"), "quist"), !scratch.text().contains("erasure"), "{syscall} {nth}");
        }
    }
    assert!(pending > 3);
}

#[test]
fn nothing_is_erased_by_default_and_retention_erases_what_is_old() {
    for by_command in [false, true] {
        let scratch = with_name();
        scratch.callseal(&["erase", "--retention"]).exits(2).says("retention_days");
        scratch.write("home/settings.toml", "retention_days = 1");
        scratch.callseal(&["erase", "--retention"]).exits(0).says("No body matches");
        scratch.write("home/settings.toml", "retention_days = 0.00000001");
        let _recorder = (!by_command).then(|| scratch.recorder());
        by_command.then(|| scratch.callseal(&["run", "--", "true"]).exits(0));
        wait_until(|| scratch.verify().erased_bodies >= 8);
    }
}

#[test]
fn a_torn_write_that_no_writer_has_seen_yet_goes_too() {
    for (choice, torn) in [(&["--text"][..], "Quist"), (&["--seq", "2"], "Quist"), (&["--text"], "only-in-the-tail")] {
        let scratch = with_name();
        let active = scratch.path("ledger/ledger.jsonl");
        let tail = format!("{{\"v\":1,\"seq\":10,\"batch\":10,\"body\":{{\"arguments\":\"torn {torn}");
        fs::write(&active, [fs::read(&active).unwrap(), tail.into_bytes()].concat()).unwrap();
        let mut erase = scratch.command(&[&["erase", "--reason", "asked", "--yes"], choice].concat());
        scratch.feed(&mut erase, torn).exits(0).says("1 file of torn bytes");
        assert!(!holds(&scratch.path("ledger"), &format!("torn {torn}").to_lowercase()), "{choice:?}");
        assert_eq!(scratch.verdict().0, 0);
    }
}

#[test]
fn what_an_erasure_cannot_reach_or_find_is_said_and_our_own_words_match_nothing() {
    let scratch = with_name();
    let call = scratch.entries().into_iter().find(|entry| entry["event_type"] == "tool_call").unwrap();
    for name in ["host", "actor", "case_id"] {
        erase_text(&scratch, call[name].as_str().unwrap()).exits(1).says("can never be erased");
    }
    let scratch = with_name();
    for ours in ["arguments", "result", "salt"] {
        erase_text(&scratch, ours).exits(0).says("No body matches");
    }
    scratch.callseal(&["erase", "--session", "typo", "--reason", "asked", "--yes"]).exits(2).says("no session `typo`");
    let recorder = scratch.recorder();
    let _open = recorder.begin(&ToolCall::new("mail", json!({})).session("a"), &Policy::default()).unwrap();
    scratch.callseal(&["erase", "--session", "a", "--dry-run"]).exits(0).says("No result has come yet for entry 10");
    scratch.callseal(&["init", "--replace"]).exits(0);
    scratch.callseal(&["erase", "--older-than", "0s", "--dry-run"]).exits(1).says("set aside");
}
