//! Searching and exporting a large ledger beside verifying it, and an Agentmetry trail beside its own verifier.

use crate::support::{BINARY, beside, call, command, measure, on_tasks, peer, recorder, scratch};

pub fn ledger() {
    let dir = scratch();
    on_tasks(&recorder(dir.path()), 500, 1000);
    let verify = || measure(dir.path(), BINARY, &["verify"])[0];
    for line in [
        "log",
        "log --tool other",
        "log --outcome failure",
        "log --text nowhere-to-be-found",
        "report --output report.html",
        "export --format csv --output calls.csv",
        "export --format bundle --output bundle",
        "export --format aat --output aat",
        "erase --seq 500000 --reason timing --yes",
    ] {
        let (words, mut peak) = (line.split(' ').collect::<Vec<_>>(), 0.0);
        let time = || {
            let [seconds, used] = measure(dir.path(), BINARY, &words);
            peak = used;
            seconds
        };
        // The others leave something behind, and so run once.
        let [seconds, _, ratio] = beside(if words[0] == "log" { 5 } else { 1 }, time, verify);
        println!("{line:42} {seconds:7.3} s, {ratio:5.2} of verify's, {peak} MiB");
    }
}

const WRITE_TRAIL: &str = "
import json, sys
from agentmetry.core.audit.trail_chain import GENESIS_SHA256 as previous, wrap_chained_record
with open('trail.jsonl', 'w') as trail:
    for seq in range(1, int(sys.argv[1]) + 1):
        event = {'session_id': 's', 'took': seq / 7, 'tool': {'name': 'write_file', 'arguments': json.loads(sys.argv[2])}}
        record = wrap_chained_record(seq, previous, event)
        previous = record['trail']['record_sha256']
        print(json.dumps(record), file=trail)
";
const VERIFY_TRAIL: &str = "
from pathlib import Path
from agentmetry.core.audit.trail_chain import verify_trail_file
assert verify_trail_file(Path('trail.jsonl')).ok
";

pub fn agentmetry() {
    let (dir, python) = (scratch(), peer("python"));
    for records in ["20000", "200000"] {
        let arguments = call().arguments().to_string();
        assert!(
            command(dir.path(), &python).args(["-c", WRITE_TRAIL, records, &arguments]).status().unwrap().success()
        );
        let (ours, theirs) = (
            || measure(dir.path(), BINARY, &["verify", "trail.jsonl"]),
            || measure(dir.path(), &python, &["-c", VERIFY_TRAIL]),
        );
        let [seconds, _, ratio] = beside(3, || ours()[0], || theirs()[0]);
        println!(
            "{records} records: {seconds:.2} s, {:.1} times Agentmetry's speed; {} MiB beside its {}",
            1.0 / ratio,
            ours()[1],
            theirs()[1]
        );
    }
}
