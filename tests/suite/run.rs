//! `callseal run` behaves as the command would alone.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::common::{BINARY, Run, Scratch};

/// Starts a script, and returns once its first line has come through.
fn started(scratch: &Scratch, script: &str) -> Child {
    let mut child = scratch
        .command(&["run", "--", "sh", "-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

#[test]
fn output_flows_live_and_input_and_status_pass_through() {
    let scratch = Scratch::new();
    let mut child = started(&scratch, "echo ready; read word; echo $word >&2; exit 7");
    assert_eq!(scratch.verify().unfinished_calls, 1);
    child.stdin.take().unwrap().write_all(b"typed\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(7));
    let expected =
        json!({"exit_code": 7, "stdout": "ready\n", "stdout_bytes": 6, "stderr": "typed\n", "stderr_bytes": 6});
    assert_eq!((&scratch.last()["outcome"], &scratch.last()["body"]["result"]), (&json!("failure"), &expected));
}

#[test]
fn signals_reach_the_child_and_the_outcome_is_still_recorded() {
    for signal in [Signal::SIGTERM, Signal::SIGUSR1] {
        let scratch = Scratch::new();
        let mut child = started(&scratch, "echo ready; exec sleep 600");
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        let status = child.wait().unwrap();
        assert_eq!(status.signal().or(status.code().map(|code| code - 128)), Some(signal as i32));
        assert_eq!(scratch.last()["body"]["result"]["signal"], signal as i32);
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let scratch = Scratch::new();
    scratch
        .program("nohup")
        .args([BINARY, "run", "--", "sh", "-c", "kill -HUP $$; echo alive"])
        .ran()
        .exits(0)
        .says("alive");
}

#[test]
fn a_reader_that_leaves_ends_the_command() {
    let scratch = Scratch::new();
    assert_eq!(scratch.program("sh").args(["-c", "\"$0\" run -- yes | head -1", BINARY]).ran().out, "y\n");
    assert_eq!(scratch.last()["body"]["result"]["signal"], Signal::SIGPIPE as i32);
}

#[test]
fn a_background_child_neither_holds_the_run_nor_loses_its_output() {
    let scratch = Scratch::new();
    let mut child = started(&scratch, "exec 3<&0; (read word <&3; echo $word) & echo ready");
    let mut input = child.stdin.take().unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(scratch.last()["partial"], true);
    input.write_all(b"late\n").unwrap();
    assert_eq!(std::io::read_to_string(child.stdout.unwrap()).unwrap(), "late\n");
}

#[test]
fn denied_missing_and_failed_have_their_own_statuses() {
    let scratch = Scratch::new();
    scratch.write("policy.toml", "[[rule]]\nid = 'hands-off'\neffect = 'deny'\ntool = 'touch'");
    scratch.callseal(&["run", "--policy", "policy.toml", "--", "/usr/bin/touch", "ran"]).exits(126).says("hands-off");
    assert_eq!((scratch.entries().len(), &scratch.last()["outcome"]), (3, &json!("denied")));
    scratch.callseal(&["run", "--", "no-such-program"]).exits(127);
    assert_eq!(scratch.last()["error_type"], "not_found");
    scratch.callseal(&["run", "--", "./policy.toml"]).exits(126).says("Permission denied");
    scratch.callseal(&["run", "--policy", "absent.toml", "--", "touch", "ran"]).exits(125).says("absent.toml");
    scratch.callseal(&["run", "--no-such-flag", "--", "touch", "ran"]).exits(125);
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_script_with_no_first_line_runs_as_it_would_from_a_shell() {
    let scratch = Scratch::new();
    scratch.callseal(&["run", "--", "sh", "-c", "echo 'exit $1' > script && chmod +x script"]).exits(0);
    scratch.callseal(&["run", "--", "./script", "7"]).exits(7);
    scratch.write("script", b"\x7fELF\x02\x01\x01\0\0\nexit 7\n");
    scratch.callseal(&["run", "--", "./script"]).exits(126);
}

#[test]
fn arguments_that_are_not_utf8_lose_no_byte() {
    let scratch = Scratch::new();
    let output = scratch.command(&["run", "--", "echo"]).arg(OsStr::from_bytes(b"caf\xe9")).output().unwrap();
    assert_eq!(output.stdout, b"caf\xe9\n");
    assert!(scratch.text().contains(r#"["echo","caf\udce9"]"#) && scratch.verify().ok);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_passed_on_is_an_error() {
    let scratch = Scratch::new();
    let full = std::fs::File::create("/dev/full").unwrap();
    scratch.command(&["run", "--", "echo", "hi"]).stdout(full).ran().exits(125).says("No space left");
    assert_eq!(scratch.last()["body"]["result"]["stdout"], "hi\n");
}

#[test]
fn a_signal_at_any_moment_leaves_no_call_unfinished() {
    let scratch = Scratch::with_calls(0);
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..100 {
        // Nobody reads, so in the slow rounds the command has exited and its output is stuck.
        let mut child = scratch
            .command(&["run", "--", "head", "-c", "100000", "/dev/zero"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_micros(
            random.u64(..if round % 10 == 0 { 200_000 } else { 15_000 }),
        ));
        let pid = Pid::from_raw(child.id() as i32);
        kill(pid, Signal::SIGTERM).unwrap();
        crate::common::wait_until(|| child.try_wait().unwrap().is_some());
        child.wait().unwrap();
    }
    let report = scratch.verify();
    assert!(report.calls > 0 && report.unfinished_calls == 0, "{report:#?}");
}
