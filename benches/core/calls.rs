//! Calls per second, beside a raw append and fdatasync loop.

use crate::support::{beside, on_tasks, on_threads, raw_syncs, recorder, scratch};

pub fn run() {
    for (interface, measure) in [("Recorder, threads", on_threads as fn(&_, _, _) -> _), ("tower, tasks", on_tasks)] {
        for (callers, each) in [(1, 500), (64, 150), (256, 60)] {
            let dir = scratch();
            let recorder = recorder(dir.path());
            let [calls, syncs, ratio] =
                beside(11, || measure(&recorder, callers, each), || raw_syncs(dir.path(), 1000));
            let against = match callers {
                1 => format!("{:.2} of what two syncs a call allow", 2.0 * ratio),
                _ => format!("{ratio:.1} times the sync rate"),
            };
            println!("{interface:18} {callers:3} callers: {calls:7.0} calls/s; raw {syncs:5.0} syncs/s; {against}");
        }
    }
}
