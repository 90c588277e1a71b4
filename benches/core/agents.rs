//! The hook as a whole process, and the MCP proxy, each beside the same work done without callseal and by the peers.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use serde_json::json;

use crate::support::{BINARY, beside, call, command, median, on_tasks, peer, rate, raw_syncs, recorder, scratch};

pub const SERVER_IN_CHILD: &str = "server-in-child";

/// Milliseconds from start to exit.
fn time_hook(hook: &mut Command, event: &str, id: usize) -> f64 {
    let input = json!({
        "hook_event_name": event, "session_id": "s", "cwd": env!("CARGO_MANIFEST_DIR"), "tool_use_id": format!("toolu_{id}"),
        "tool_name": "Bash", "tool_input": {"command": "cargo test --workspace 2>&1 | tail -20 && git status --short"},
        "tool_response": (event == "PostToolUse").then(|| call().arguments().to_string()),
    })
    .to_string();
    let start = Instant::now();
    let mut child = hook.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    assert!(child.wait().unwrap().success());
    start.elapsed().as_secs_f64() * 1e3
}

pub fn hook() {
    let dir = scratch();
    on_tasks(&recorder(dir.path()), 500, 1000);
    let mut ours = command(dir.path(), BINARY);
    ours.args(["hook", "claude", "--policy", "coding"]);
    let rounds: Vec<_> =
        (0..500).map(|id| ["PreToolUse", "PostToolUse"].map(|event| time_hook(&mut ours, event, id))).collect();
    let [before, after] = [0, 1].map(|event| median(rounds.iter().map(|round| round[event])));
    let floor = median((0..200).map(|id| time_hook(&mut command(dir.path(), "/bin/true"), "", id)));
    println!(
        "hook at a million entries, p50: {before:.2} ms before a tool, {after:.2} ms after; `true` takes {floor:.2} ms"
    );

    let Some((daemon, hook)) = peer("witness-log-hookd").zip(peer("witness-log-hook")) else { return };
    let socket = tempfile::tempdir().unwrap();
    let socket = socket.path().join("socket");
    let mut daemon = command(dir.path(), daemon)
        .args(["--journal", "journal", "--socket"])
        .arg(&socket)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !socket.exists() {
        assert!(daemon.try_wait().unwrap().is_none());
    }
    let mut theirs = command(dir.path(), hook);
    theirs.args(["--strict", "--socket"]).arg(&socket);
    let [_, peer, ratio] =
        beside(31, || time_hook(&mut ours, "PreToolUse", 0), || time_hook(&mut theirs, "PreToolUse", 0));
    println!("witness-log's hook: {peer:.0} ms, {:.0} times ours", 1.0 / ratio);
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
}

/// An MCP server that answers at once.
pub fn server_in_child() {
    let (mut input, mut output, mut line) =
        (BufReader::new(std::io::stdin()), BufWriter::new(std::io::stdout()), String::new());
    let result =
        json!({"content": [{"type": "text", "text": crate::support::result().json().unwrap().as_str()}]}).to_string();
    while input.read_line(&mut line).unwrap() > 0 {
        let id = line.split("\"id\":").nth(1).and_then(|rest| rest.split([',', '}']).next()).unwrap();
        writeln!(output, r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).unwrap();
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
    }
}

struct Client(Child);

impl Client {
    fn through(dir: &Path, proxy: &[&str]) -> Self {
        let server = std::env::current_exe().unwrap();
        let words = [proxy, &[server.to_str().unwrap(), SERVER_IN_CHILD]].concat();
        Self(
            command(dir, words[0])
                .args(&words[1..])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    /// Calls per second, each sent as soon as a reply makes room for it.
    fn rate(&mut self, calls: usize, in_flight: usize) -> f64 {
        let (input, mut output) = (self.0.stdin.as_mut().unwrap(), BufReader::new(self.0.stdout.as_mut().unwrap()));
        let (params, mut line) =
            (json!({"name": call().tool(), "arguments": call().arguments()}).to_string(), String::new());
        rate(calls, || {
            for id in 0..calls + in_flight {
                if id >= in_flight {
                    line.clear();
                    assert!(
                        output.read_line(&mut line).is_ok() && line.contains("result") && !line.contains("isError"),
                        "{line}"
                    );
                }
                if id < calls {
                    input
                        .write_all(
                            format!(
                                "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{params}}}\n"
                            )
                            .as_bytes(),
                        )
                        .unwrap();
                }
            }
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

pub fn proxy() {
    let dir = scratch();
    let (mut direct, mut ours) =
        (Client::through(dir.path(), &[]), Client::through(dir.path(), &[BINARY, "mcp", "--policy", "coding", "--"]));
    let mut added = |client: &mut Client| 1e3 / client.rate(500, 1) - 1e3 / direct.rate(500, 1);
    let [adds, syncs, _] = beside(11, || added(&mut ours), || 2e3 / raw_syncs(dir.path(), 1000));
    println!("the proxy adds {adds:.2} ms to one call; two raw syncs take {syncs:.2} ms");
    if let Some(proxy) = peer("witness-log-mcp-proxy") {
        let mut theirs = Client::through(dir.path(), &[&proxy, "--name", "m", "--journal", "journal", "--"]);
        let adds = median((0..5).map(|_| added(&mut theirs)));
        println!(
            "witness-log's, which does not sync, adds {adds:.2} ms, and carries {:.0} calls/s with 64 in flight",
            theirs.rate(10_000, 64)
        );
    }
    let calls = ours.rate(1_000_000, 64);
    let status = std::fs::read_to_string(format!("/proc/{}/status", ours.0.id())).unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    println!("a million calls with 64 in flight: {calls:.0} calls/s, in at most {peak}");
}
