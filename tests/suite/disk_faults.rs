//! The real binary on a disk that fails. These need Linux, for strace and mount namespaces.
#![cfg(target_os = "linux")]

use std::fs;

use callseal::verify::Kind;

use crate::common::{BINARY, Ran, Run, Scratch, files, has};

/// Runs `callseal run -- touch ran` with one fault, and says whether the fault was reached.
fn run_with(scratch: &Scratch, syscall: &str, fault: &str, nth: u32) -> Option<Ran> {
    let mut strace = scratch.program("strace");
    strace.args([
        "-o",
        "trace",
        "-e",
        &format!("trace={syscall}"),
        "-e",
        &format!("inject={syscall}:{fault}:when={nth}"),
    ]);
    let ran = strace.args([BINARY, "run", "--", "touch", "ran"]).ran();
    let trace = fs::read_to_string(scratch.path("trace")).unwrap();
    (trace.contains("INJECTED") || trace.contains("killed by SIGKILL")).then_some(ran)
}

#[test]
fn each_step_failing_or_crashing_in_turn_keeps_the_promises() {
    let new = Scratch::new;
    let rotating = || {
        let scratch = Scratch::with_calls(1);
        scratch.write("home/settings.toml", "segment_bytes = 1");
        scratch
    };
    let torn = || {
        let scratch = Scratch::with_calls(1);
        scratch.overwrite(scratch.text() + "{\"v\":1,\"seq\":4,\"ba");
        scratch
    };
    let mut refusals = 0;
    for (scene, prepare) in [("new", new as fn() -> Scratch), ("rotating", rotating), ("torn", torn)] {
        for syscall in
            ["pwrite64", "fdatasync", "fsync", "/^rename", "/^mkdir", "ftruncate", "flock", "copy_file_range"]
        {
            for fault in ["error=EIO", "signal=KILL"] {
                for nth in 1.. {
                    let scratch = prepare();
                    let Some(ran) = run_with(&scratch, syscall, fault, nth) else { break };
                    let context = format!("{scene}, {syscall} {nth}, {fault}: {ran:#?}");
                    let count = |event_type: &str| {
                        scratch
                            .text()
                            .lines()
                            .filter(|line| line.contains(event_type) && line.contains("touch"))
                            .count()
                    };
                    match (ran.code, scratch.path("ran").exists()) {
                        (0, true) => assert_eq!((count("tool_call"), count("tool_result")), (1, 1), "{context}"),
                        (125, true) => {
                            assert!(
                                ran.err.contains("the tool ran, but") && ran.err.contains("Input/output error"),
                                "{context}"
                            );
                            assert_eq!((count("tool_call"), count("tool_result")), (1, 0), "{context}");
                        }
                        (125, false) => {
                            assert!(
                                ran.err.contains("did not run") && ran.err.contains("Input/output error"),
                                "{context}"
                            );
                            assert!(!scratch.path("ledger").exists() || count("tool_call") == 0, "{context}");
                            refusals += 1;
                        }
                        (-1, tool_ran) => assert!(!tool_ran || count("tool_call") == 1, "{context}"),
                        _ => panic!("{context}"),
                    }
                    scratch.callseal(&["run", "--", "true"]).exits(0);
                    let report = scratch.verify();
                    assert!(report.ok && has(&report, Kind::Recovered) == (scene == "torn"), "{context}: {report:#?}");
                }
            }
        }
    }
    assert!(refusals >= 20, "only {refusals} faults were reached");
}

#[test]
fn the_call_is_written_synced_and_read_back_before_the_tool_starts() {
    let scratch = Scratch::with_calls(1);
    scratch.program("strace").args(["-fy", "-o", "trace", BINARY, "run", "--", "/bin/true"]).ran().exits(0);
    let trace = fs::read_to_string(scratch.path("trace")).unwrap();
    let steps = trace.lines().filter(|line| line.contains("ledger.jsonl>") || line.contains("execve(\"/bin/true"));
    let names = steps.filter_map(|line| line.split_whitespace().nth(1)?.split('(').next());
    let names: Vec<_> = names.skip_while(|&name| name != "pwrite64").take(7).collect();
    assert_eq!(names, ["pwrite64", "fdatasync", "pread64", "execve", "pwrite64", "fdatasync", "pread64"]);
}

fn in_namespace(scratch: &Scratch, script: &str) -> Ran {
    scratch.program("unshare").args(["-rm", "sh", "-ec", script, BINARY]).ran()
}

#[test]
fn a_full_disk_stops_the_tool_and_clears_with_space() {
    let script = r#"mkdir ledger; mount -t tmpfs -o size=256k none ledger
        "$0" run -- true; cat /dev/zero >ledger/filler 2>/dev/null || true
        "$0" run -- touch ran "$(printf %9000s)" || echo "exit $?"
        rm ledger/filler; "$0" run -- true; "$0" verify"#;
    let scratch = Scratch::new();
    in_namespace(&scratch, script).exits(0).says("exit 125").says("No space left").says("No damage found in 5 entries");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn read_only_media_stops_the_tool_and_still_verifies() {
    let script = r#"for dir in ledger home; do mount --bind $dir $dir; mount -o remount,ro,bind $dir; done
        "$0" run -- touch ran || echo "exit $?"; "$0" verify; "$0" log"#;
    let scratch = Scratch::with_calls(1);
    in_namespace(&scratch, script).exits(0).says("exit 125").says("Read-only file system").says("No damage found");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn verify_opens_nothing_for_writing() {
    let scratch = Scratch::with_calls(1);
    scratch.overwrite(scratch.text() + "torn");
    let before = files(&scratch.path("ledger"));
    scratch.program("strace").args(["-f", "-o", "trace", "-e", "trace=%file", BINARY, "verify"]).ran().exits(0);
    let trace = fs::read_to_string(scratch.path("trace")).unwrap();
    assert!(trace.contains("ledger.jsonl"));
    assert!(
        !["O_WRONLY", "O_RDWR", "mkdir", "rename", "unlink", "chmod"].iter().any(|word| trace.contains(word)),
        "{trace}"
    );
    assert_eq!(files(&scratch.path("ledger")), before);
}
