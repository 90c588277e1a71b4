//! What a million entries cost: opening and appending, and `verify`'s time and memory.

use std::path::Path;
use std::process::Command;

use callseal::Home;
use callseal::verify::verify;
use nix::sys::resource::{UsageWho, getrusage};

use crate::support::{beside, on_tasks, on_threads, rate, recorder, scratch};

pub const VERIFY_IN_CHILD: &str = "verify-in-child";

pub fn run() {
    let (large, small) = (scratch(), scratch());
    on_tasks(&recorder(large.path()), 500, 1000);
    // A process of its own, so that the peak memory is that of `verify` alone.
    assert!(
        Command::new(std::env::current_exe().unwrap())
            .arg(VERIFY_IN_CHILD)
            .arg(large.path())
            .status()
            .unwrap()
            .success()
    );

    on_threads(&recorder(small.path()), 1, 5);
    let open_and_call = |dir: &Path| 1e6 / rate(1, || _ = on_threads(&recorder(dir), 1, 1));
    let [at_large, at_small, ratio] = beside(51, || open_and_call(large.path()), || open_and_call(small.path()));
    println!(
        "open and one call: {at_large:.0} µs at a million entries, {at_small:.0} µs from ten on; ratio {ratio:.2}"
    );
}

pub fn verify_in_child(dir: &Path) {
    let mut entries = 0;
    let runs = rate(1, || {
        let report = verify(dir.join("ledger"), &Home::at(dir.join("home")).unwrap()).unwrap();
        assert!(report.ok);
        entries = report.entries;
    });
    let per_mebibyte = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    let peak = getrusage(UsageWho::RUSAGE_SELF).unwrap().max_rss() / per_mebibyte;
    println!("verify: {entries} entries at {:.0} entries/s, in at most {peak} MiB", entries as f64 * runs);
}
