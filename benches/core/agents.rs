//! The hook as a whole process, and the MCP proxy, each beside the same work done without callseal and by the peers.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{
    BINARY, beside, call_with, command, content, median, on_tasks, peer, rate, raw_syncs, recorder, scratch,
};

pub const SERVER_IN_CHILD: &str = "server-in-child";

/// Milliseconds from start to exit.
pub fn time_hook(hook: &mut Command, event: &str, id: usize, tool: &str, input: &Value) -> f64 {
    let input = json!({
        "hook_event_name": event, "session_id": "s", "cwd": env!("CARGO_MANIFEST_DIR"), "tool_use_id": format!("toolu_{id}"),
        "tool_name": tool, "tool_input": input, "tool_response": (event == "PostToolUse").then(|| content(1000)),
    })
    .to_string();
    let start = Instant::now();
    let mut child = hook.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    assert!(child.wait().unwrap().success());
    start.elapsed().as_secs_f64() * 1e3
}

pub fn our_hook(dir: &Path) -> Command {
    let mut hook = command(dir, BINARY);
    hook.args(["hook", "claude", "--policy", "coding"]);
    hook
}

/// witness-log's hook, and the daemon that it needs.
pub struct PeerHook {
    pub hook: Command,
    daemon: Child,
    _socket: tempfile::TempDir,
}

impl PeerHook {
    pub fn start(dir: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("socket");
        let [mut daemon, mut hook] = ["witness-log-hookd", "witness-log-hook"].map(|name| command(dir, peer(name)));
        let mut daemon =
            daemon.args(["--journal", "journal", "--socket"]).arg(&socket).stderr(Stdio::null()).spawn().unwrap();
        while !socket.exists() {
            assert!(daemon.try_wait().unwrap().is_none());
        }
        hook.args(["--strict", "--socket"]).arg(&socket);
        Self { hook, daemon, _socket: folder }
    }
}

impl Drop for PeerHook {
    fn drop(&mut self) {
        self.daemon.kill().and_then(|()| self.daemon.wait()).unwrap();
    }
}

pub fn hook() {
    let dir = scratch();
    on_tasks(&recorder(dir.path()), 500, 1000);
    let mut ours = our_hook(dir.path());
    let input = json!({"command": "cargo test --workspace 2>&1 | tail -20 && git status --short"});
    let time_hook = |hook: &mut Command, event, id| time_hook(hook, event, id, "Bash", &input);
    let rounds: Vec<_> =
        (0..500).map(|id| ["PreToolUse", "PostToolUse"].map(|event| time_hook(&mut ours, event, id))).collect();
    let [before, after] = [0, 1].map(|event| median(rounds.iter().map(|round| round[event])));
    let floor = median((0..200).map(|id| time_hook(&mut command(dir.path(), "/bin/true"), "", id)));
    println!(
        "hook at a million entries, p50: {before:.2} ms before a tool, {after:.2} ms after; `true` takes {floor:.2} ms"
    );

    let mut theirs = PeerHook::start(dir.path());
    let [_, peer, ratio] =
        beside(31, || time_hook(&mut ours, "PreToolUse", 0), || time_hook(&mut theirs.hook, "PreToolUse", 0));
    println!("witness-log's hook: {peer:.0} ms, {:.0} times ours", 1.0 / ratio);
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

pub struct Client(Child);

impl Client {
    pub fn through(dir: &Path, proxy: &[&str]) -> Self {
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
    pub fn rate(&mut self, text: &str, calls: usize, in_flight: usize) -> f64 {
        let call = call_with(text);
        let (input, mut output) = (self.0.stdin.as_mut().unwrap(), BufReader::new(self.0.stdout.as_mut().unwrap()));
        let (params, mut line) =
            (json!({"name": call.tool(), "arguments": call.arguments()}).to_string(), String::new());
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
    let (dir, text) = (scratch(), &content(1000));
    let (mut direct, mut ours) =
        (Client::through(dir.path(), &[]), Client::through(dir.path(), &[BINARY, "mcp", "--policy", "coding", "--"]));
    let mut added = |client: &mut Client| 1e3 / client.rate(text, 500, 1) - 1e3 / direct.rate(text, 500, 1);
    let [adds, syncs, _] = beside(11, || added(&mut ours), || 2e3 / raw_syncs(dir.path(), 1000));
    println!("the proxy adds {adds:.2} ms to one call; two raw syncs take {syncs:.2} ms");
    let proxy = peer("witness-log-mcp-proxy");
    let mut theirs = Client::through(dir.path(), &[&proxy, "--name", "m", "--journal", "journal", "--"]);
    let adds = median((0..5).map(|_| added(&mut theirs)));
    println!(
        "witness-log's, which does not sync, adds {adds:.2} ms, and carries {:.0} calls/s with 64 in flight",
        theirs.rate(text, 10_000, 64)
    );
    let calls = ours.rate(text, 1_000_000, 64);
    let status = std::fs::read_to_string(format!("/proc/{}/status", ours.0.id())).unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    println!("a million calls with 64 in flight: {calls:.0} calls/s, in at most {peak}");
}
