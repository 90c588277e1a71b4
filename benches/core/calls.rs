//! Calls per second at each size, beside the raw disk and witness-log.

use std::io::Write;
use std::path::Path;

use crate::support::{
    BINARY, beside, command, content, on_tasks_with, on_threads_with, peer, rate, raw_syncs, recorder, scratch,
};

const WITNESS_LOG: &str = "
import sys, time, witness_log
from concurrent.futures import ThreadPoolExecutor
callers, each, sync = map(int, sys.argv[1:])
text = open('content').read()
tool = witness_log.step(witness_log.open(f'{time.time_ns()}.log'), sync=bool(sync))(lambda path, content: {'ok': True, 'text': text[:175]})
start = time.perf_counter()
with ThreadPoolExecutor(callers) as pool:
    list(pool.map(lambda _: [tool('notes.txt', text) for _ in range(each)], range(callers)))
print(callers * each / (time.perf_counter() - start))
";

fn witness_log(dir: &Path, python: &str, settings: [usize; 3]) -> f64 {
    let ran = command(dir, python).args(["-c", WITNESS_LOG]).args(settings.map(|number| number.to_string())).output();
    serde_json::from_slice(&ran.unwrap().stdout).unwrap()
}

pub fn run() {
    let python = peer("python");
    for (interface, measure) in [("threads", on_threads_with as fn(&_, &str, _, _) -> _), ("tower", on_tasks_with)] {
        for (bytes, callers, each) in [(100, 1, 500), (100, 64, 150), (1000, 1, 500), (1000, 64, 150), (1000, 256, 60)]
        {
            let (dir, text) = (scratch(), content(bytes));
            let recorder = recorder(dir.path());
            let ours = || measure(&recorder, &text, callers, each);
            let [calls, syncs, ratio] = beside(7, ours, || raw_syncs(dir.path(), 1000));
            print!(
                "{interface:7} {bytes:4} B, {callers:3} callers: {calls:6.0} calls/s, {:.2} of what two of {syncs:.0} raw syncs/s allow",
                2.0 * ratio
            );
            if let Some(python) = python.as_ref().filter(|_| bytes == 1000) {
                std::fs::write(dir.path().join("content"), &text).unwrap();
                let sync = usize::from(callers < 256);
                let [_, theirs, ratio] =
                    beside(3, ours, || witness_log(dir.path(), python, [callers, each.min(2000 / callers + 20), sync]));
                print!("; {ratio:.2} times witness-log with sync={sync} ({theirs:.0})");
            }
            println!();
        }
    }
}

/// Calls whose cost is their bytes, beside writing and syncing as many.
pub fn large() {
    for (bytes, callers, each) in [(100_000, 1, 200), (100_000, 8, 50), (10_000_000, 1, 4), (10_000_000, 4, 2)] {
        let (dir, text) = (scratch(), content(bytes));
        let (recorder, mut file) = (recorder(dir.path()), std::fs::File::create(dir.path().join("raw")).unwrap());
        let raw = || {
            rate(callers * each, || {
                (0..callers * each)
                    .for_each(|_| file.write_all(text.as_bytes()).and_then(|()| file.sync_data()).unwrap())
            })
        };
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
