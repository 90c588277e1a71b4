//! What ten million entries cost: `verify`'s time and memory, opening, and a call through each interface. It needs 20 GB.

use std::path::Path;

use crate::support::{BINARY, beside, command, measure, on_tasks, on_threads, peer, rate, recorder, scratch};

const WITNESS_LOG: &str = "
import time, witness_log
log = witness_log.open('theirs.log')
tool = witness_log.step(log)(lambda number: number)
[tool(number) for number in range(50_000)]
dossier, start = log.to_dossier_json(), time.perf_counter()
witness_log.verify_dossier_json(dossier, 0.66, log.identity_pubkey_hex())
print(100_000 / (time.perf_counter() - start))
";

pub fn run() {
    let (large, small) = (scratch(), scratch());
    on_tasks(&recorder(large.path()), 500, 1000);
    let theirs = || {
        let dir = scratch();
        let ran = command(dir.path(), peer("python")).args(["-c", WITNESS_LOG]).output().unwrap();
        serde_json::from_slice(&ran.stdout).unwrap()
    };
    for (entries, more_calls) in [(1e6, 0), (1e7, 9000)] {
        on_tasks(&recorder(large.path()), 500, more_calls);
        let mut peak = 0.0;
        let ours = || {
            let [seconds, used] = measure(large.path(), BINARY, &["verify"]);
            peak = used.max(peak);
            entries / seconds
        };
        let [ours, theirs, ratio] = beside(3, ours, theirs);
        println!(
            "verify, {entries} entries: {ours:.0} a second, {ratio:.1} times witness-log's {theirs:.0}, in {peak} MiB"
        );
    }

    on_threads(&recorder(small.path()), 10, 50);
    let open_and_call = |dir: &Path| 1e6 / rate(1, || _ = on_threads(&recorder(dir), 1, 1));
    let [at_large, at_small, ratio] = beside(51, || open_and_call(large.path()), || open_and_call(small.path()));
    println!(
        "open and one call: {at_large:.0} µs at ten million entries, {at_small:.0} µs at a thousand; ratio {ratio:.2}"
    );
    println!("log: {:.1} ms", measure(large.path(), BINARY, &["log"])[0] * 1e3);
    crate::sizes::run(large.path());
}
