//! One caller through each interface at each size, on a short ledger and a long one.

use std::path::Path;
use std::process::Stdio;

use crate::agents::{Client, PeerHook, our_hook, time_hook};
use crate::support::{
    BINARY, beside, command, content, from_python, median, on_tasks, on_tasks_with, on_threads_with, peer, rate,
    raw_appends, recorder, scratch,
};

/// Each size, with the calls in a round.
const SIZES: [(usize, usize); 4] = [(100, 200), (1000, 200), (100_000, 40), (10_000_000, 2)];
const ROUNDS: usize = 5;

/// Gives the milliseconds that recording adds to each of so many calls, with the ledger and `content` in a folder.
type Interface = fn(&Path, &str, usize) -> f64;

const OURS: [(&str, Interface); 7] = [
    ("Recorder", |dir, text, calls| 1e3 / on_threads_with(&recorder(dir), text, 1, calls)),
    ("tower", |dir, text, calls| 1e3 / on_tasks_with(&recorder(dir), text, 1, calls)),
    ("Python", |dir, _, calls| 1e3 / from_python(dir, "callseal", "threads", 1, calls)),
    ("Python, async", |dir, _, calls| 1e3 / from_python(dir, "callseal", "tasks", 1, calls)),
    ("MCP proxy", |dir, text, calls| proxied(dir, &[BINARY, "mcp", "--policy", "coding", "--"], text, calls)),
    ("two hooks", |dir, text, calls| hooked(&mut our_hook(dir), text, calls.min(40))),
    ("run", |dir, _, calls| printed(dir, &[BINARY, "run", "--"], calls.min(40)) - printed(dir, &[], calls.min(40))),
];

const THEIRS: [(&str, Interface); 3] = [
    ("witness-log, sync", |dir, _, calls| 1e3 / from_python(dir, "synced", "threads", 1, calls)),
    ("its proxy, no sync", |dir, text, calls| {
        proxied(dir, &[&peer("witness-log-mcp-proxy"), "--name", "m", "--journal", "proxied", "--"], text, calls)
    }),
    // It refuses an event of over 4 MB.
    (
        "its two hooks",
        |dir, text, _| if text.len() < 4_000_000 { hooked(&mut PeerHook::start(dir).hook, text, 2) } else { f64::NAN },
    ),
];

fn proxied(dir: &Path, proxy: &[&str], text: &str, calls: usize) -> f64 {
    let [through, direct] = [proxy, &[]].map(|proxy| {
        let mut client = Client::through(dir, proxy);
        client.rate(text, 1, 1);
        1e3 / client.rate(text, calls, 1)
    });
    through - direct
}

fn hooked(hook: &mut std::process::Command, text: &str, calls: usize) -> f64 {
    let input = serde_json::json!({"file_path": "src/ledger/writer.rs", "content": text});
    let both = |id| ["PreToolUse", "PostToolUse"].map(|event| time_hook(hook, event, id, "Write", &input));
    median((0..calls).map(both).map(|[before, after]| before + after))
}

fn printed(dir: &Path, wrapper: &[&str], calls: usize) -> f64 {
    let words = [wrapper, &["/bin/cat", "content"]].concat();
    let mut cat = command(dir, words[0]);
    cat.args(&words[1..]).stdout(Stdio::null());
    1e3 / rate(calls, || (0..calls).for_each(|_| assert!(cat.status().unwrap().success())))
}

/// `long` holds the long ledger.
pub fn run(long: &Path) {
    println!(
        "Milliseconds a call, at 100 B, 1 KB, 100 KB and 10 MB; in brackets, the long ledger's over the short one's"
    );
    let row = |name: &str, cell: &dyn Fn(&Path, &str, usize) -> String| {
        let cells = SIZES.map(|(bytes, calls)| {
            let (short, text) = (scratch(), content(bytes));
            on_tasks(&recorder(short.path()), 10, 50);
            [short.path(), long].iter().for_each(|dir| std::fs::write(dir.join("content"), &text).unwrap());
            format!("{:16}", cell(short.path(), &text, calls))
        });
        println!("{name:20}{}", cells.concat());
    };
    row("two raw syncs", &|dir, text, calls| {
        let both = |_| 1e3 / raw_appends(dir, text.len(), calls) + 1e3 / raw_appends(dir, 200, calls);
        format!("{:.2}", median((0..ROUNDS).map(both)))
    });
    for (name, time) in OURS {
        row(name, &|short, text, calls| {
            let [_, at_short, ratio] = beside(ROUNDS, || time(long, text, calls), || time(short, text, calls));
            format!("{at_short:.2} ({ratio:.2})")
        });
    }
    for (name, time) in THEIRS {
        row(name, &|dir, text, calls| format!("{:.2}", median((0..3).map(|_| time(dir, text, calls)))));
    }
}
