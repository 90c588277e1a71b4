//! What a million entries cost: opening and appending, and `verify`'s time and memory.

use std::path::Path;

use crate::support::{BINARY, beside, measure, on_tasks, on_threads, rate, recorder, scratch};

pub fn run() {
    let (large, small) = (scratch(), scratch());
    on_tasks(&recorder(large.path()), 500, 1000);
    let [seconds, peak] = measure(large.path(), BINARY, &["verify"]);
    println!("verify: {:.0} entries/s, in at most {peak} MiB", 1e6 / seconds);

    on_threads(&recorder(small.path()), 1, 5);
    let open_and_call = |dir: &Path| 1e6 / rate(1, || _ = on_threads(&recorder(dir), 1, 1));
    let [at_large, at_small, ratio] = beside(51, || open_and_call(large.path()), || open_and_call(small.path()));
    println!(
        "open and one call: {at_large:.0} µs at a million entries, {at_small:.0} µs from ten on; ratio {ratio:.2}"
    );
}
