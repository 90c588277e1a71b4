//! Calls per second by the number of callers, beside the raw disk and witness-log.

use std::path::Path;

use crate::support::{
    BINARY, beside, content, from_python, on_tasks_with, on_threads_with, raw_appends, raw_syncs, recorder, scratch,
};

/// Callers, and the calls that each makes in a round.
const CROWDS: [(usize, usize); 3] = [(1, 500), (64, 150), (256, 60)];

fn report(dir: &Path, interface: &str, (callers, each): (usize, usize), ours: impl Fn() -> f64) {
    let [calls, syncs, of_syncs] = beside(7, &ours, || raw_syncs(dir, 1000));
    let peer = if callers < 256 { "synced" } else { "unsynced" };
    let [_, theirs, ratio] =
        beside(7, &ours, || from_python(dir, peer, "threads", callers, each.min(2000 / callers + 20)));
    println!(
        "{interface:14} {callers:3} callers: {calls:6.0} calls/s, {:.2} of what two of {syncs:.0} raw syncs/s allow; \
         {ratio:.2} times witness-log {peer} ({theirs:.0})",
        2.0 * of_syncs
    );
}

fn each_crowd(measure: impl Fn(&Path, &str, (usize, usize))) {
    for crowd in CROWDS {
        let (dir, text) = (scratch(), content(1000));
        std::fs::write(dir.path().join("content"), &text).unwrap();
        measure(dir.path(), &text, crowd);
    }
}

pub fn run() {
    for (interface, measure) in [("Recorder", on_threads_with as fn(&_, &str, _, _) -> _), ("tower", on_tasks_with)] {
        each_crowd(|dir, text, crowd| {
            let recorder = recorder(dir);
            report(dir, interface, crowd, || measure(&recorder, text, crowd.0, crowd.1));
        });
    }
}

pub fn python() {
    for on in ["threads", "tasks"] {
        each_crowd(|dir, _, crowd| {
            report(dir, &format!("Python {on}"), crowd, || from_python(dir, "callseal", on, crowd.0, crowd.1));
        });
    }
}

/// Calls whose cost is their bytes, beside writing and syncing as many.
pub fn large() {
    for (bytes, callers, each) in [(100_000, 1, 200), (100_000, 8, 50), (10_000_000, 1, 4), (10_000_000, 4, 2)] {
        let (dir, text) = (scratch(), content(bytes));
        let (recorder, raw) = (recorder(dir.path()), || raw_appends(dir.path(), bytes, callers * each));
        let [calls, raw, ratio] = beside(5, || on_threads_with(&recorder, &text, callers, each), raw);
        let megabytes = bytes as f64 / 1e6;
        println!(
            "{bytes:8} B, {callers} callers: {:4.0} MB/s, {ratio:.2} of the disk's {:.0}",
            calls * megabytes,
            raw * megabytes
        );
    }
    let dir = scratch();
    std::fs::write(dir.path().join("content"), content(10_000_000)).unwrap();
    let [seconds, peak] = crate::support::measure(dir.path(), BINARY, &["run", "--", "/bin/cat", "content"]);
    println!("run, with 10 MB of output: {:.0} ms, in {peak} MiB", seconds * 1e3);
}
