//! What anchors cost at a million entries: verifying them, making one, and proving an entry.

use std::path::Path;

use callseal::anchor::{Places, anchor, prove_entry};
use callseal::verify::verify;

use crate::support::{beside, home, on_tasks, rate, recorder, scratch};

fn milliseconds(work: impl FnOnce()) -> f64 {
    1e3 / rate(1, work)
}

pub fn run() {
    let (large, small) = (scratch(), scratch());
    let anchored =
        |dir: &Path| home(dir).with_anchors(Places::parse([dir.join("anchors.txt").to_str().unwrap()]).unwrap());
    let add_and_anchor = |dir: &Path, calls: usize| {
        on_tasks(&recorder(dir), calls, 1);
        milliseconds(|| drop(anchor(dir.join("ledger"), &anchored(dir)).unwrap()))
    };
    (0..1000).for_each(|_| _ = add_and_anchor(large.path(), 500));
    add_and_anchor(small.path(), 500);

    let ledger = large.path().join("ledger");
    let check = |home, anchors| {
        milliseconds(|| {
            assert_eq!(
                verify(&ledger, &home).unwrap().anchors.iter().map(|place| place.checkpoints).sum::<u64>(),
                anchors
            )
        })
    };
    let [with, without, ratio] = beside(5, || check(anchored(large.path()), 1000), || check(home(large.path()), 0));
    println!("verify: {with:.0} ms with 1,000 anchors in a file, {without:.0} ms with none; ratio {ratio:.2}");

    let [at_large, at_small, ratio] =
        beside(21, || add_and_anchor(large.path(), 50), || add_and_anchor(small.path(), 50));
    println!(
        "anchoring 100 new entries: {at_large:.1} ms at a million, {at_small:.1} ms from a thousand on; ratio {ratio:.2}"
    );

    let prove =
        || milliseconds(|| drop(prove_entry(&ledger, &home(large.path()), fastrand::u64(1..1_000_000)).unwrap()));
    let proof = beside(21, prove, || 1.0)[0];
    println!("a proof: {proof:.1} ms, which is {:.4} of a verify", proof / without);
}
