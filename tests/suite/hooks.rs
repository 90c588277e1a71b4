//! The hook, as the agents start it.

use std::fs::{self, File};
use std::process::Command;

use callseal::verify::Kind;
use serde_json::{Value, json};

use crate::common::{BINARY, Ran, Run, Scratch, has};

pub const HOSTS: [&str; 4] = ["claude", "codex", "gemini", "cursor"];

impl Scratch {
    pub fn feed(&self, command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
        let mut file = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        std::io::Write::write_all(&mut file, input.as_ref()).unwrap();
        command.stdin(file.reopen().unwrap()).ran()
    }

    pub fn hook(&self, host: &str, event: &Value) -> Ran {
        self.feed(&mut self.command(&["hook", host]), event.to_string())
    }

    /// Each call's outcome, in the order of the calls.
    pub fn outcomes(&self) -> Vec<String> {
        let entries = self.entries();
        let outcome = |call: &Value| {
            let ending = entries.iter().find(|entry| entry["call_seq"] == call["seq"]).unwrap_or(call);
            ending["outcome"].as_str().unwrap_or("unfinished").to_owned()
        };
        entries.iter().filter(|entry| entry["event_type"] == "tool_call").map(outcome).collect()
    }
}

pub fn before(tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/p", "tool_name": tool, "tool_input": input})
}

fn with(event: &Value, more: Value) -> Value {
    Value::Object(event.as_object().unwrap().clone().into_iter().chain(more.as_object().unwrap().clone()).collect())
}

fn after(event: &Value, response: Value) -> Value {
    with(event, json!({"hook_event_name": "PostToolUse", "tool_response": response}))
}

#[track_caller]
fn assert_blocked(ran: Ran, cause: &str) {
    assert_eq!(ran.out, "");
    ran.exits(2).says(cause).says("uninstall");
}

#[test]
#[ignore = "needs CALLSEAL_VECTORS"]
fn the_agents_own_events_give_their_true_outcomes() {
    let read = |name: &str| -> Value {
        let path = format!("{}/hook-payloads/{name}.json", std::env::var("CALLSEAL_VECTORS").unwrap());
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    };
    for (name, outcome) in [
        ("claude-PostToolUse", "success"),
        ("claude-PostToolUseFailure", "failure"),
        ("codex-PostToolUse", "unknown"),
        ("codex-PostToolUse-exit3", "unknown"),
        ("gemini-AfterTool", "success"),
        ("gemini-AfterTool-exit3", "failure"),
    ] {
        let (scratch, host, event) = (Scratch::new(), name.split('-').next().unwrap(), read(name));
        let start = read(&format!("{host}-{}", if host == "gemini" { "BeforeTool" } else { "PreToolUse" }));
        let start = with(&start, json!({"session_id": event["session_id"], "tool_input": event["tool_input"]}));
        for event in [start, event, read(&format!("{host}-SessionEnd"))] {
            assert_eq!(scratch.hook(host, &event).exits(0).out, "");
        }
        assert_eq!(scratch.outcomes(), [outcome], "{name}");
    }
}

#[test]
fn one_rule_holds_for_every_agents_name_and_shape() {
    let scratch = Scratch::new();
    let rules = [
        "tool = 'Bash'\nprogram = 'shred'",
        "writes = '/p/locked'",
        "host = 'evil.example'",
        "tool = 'drop_table'",
        "tool = 'mcp__shop__pay'",
        "tool = 'mcp__shop__admin__refund'",
    ];
    let rules = rules.iter().enumerate().map(|(id, rule)| format!("[[rule]]\nid = 'r{id}'\neffect = 'deny'\n{rule}\n"));
    scratch.write("home/policy.toml", format!("extends = ['coding']\n{}", rules.collect::<String>()));
    let patch = "\n*** Begin Patch\n*** Update File: a\n*** Move to: locked/a\n*** End Patch";
    for (host, tool, input) in [
        ("claude", "Bash", json!({"command": "shred x"})),
        ("claude", "Bash", json!({"command": "*** Begin Patch\nshred x"})),
        ("gemini", "run_shell_command", json!({"command": "shred x"})),
        ("cursor", "Shell", json!({"commands": ["ls", "shred x"]})),
        ("cursor", "Shell", json!([{"command": "shred x"}])),
        ("cursor", "Shell", json!({"commands": [["shred", "x"]]})),
        ("cursor", "Shell", json!({"command": "shred x"})),
        ("claude", "Edit", json!({"file_path": "/p/locked/a"})),
        ("claude", "NotebookEdit", json!({"notebook_path": "/p/locked/a"})),
        ("codex", "apply_patch", json!({"command": patch})),
        ("codex", "Bash", json!({"command": format!("apply_patch <<'END'{patch}\nEND")})),
        ("gemini", "replace", json!({"file_path": "locked/a"})),
        ("gemini", "run_shell_command", json!({"command": "touch a", "dir_path": "locked"})),
        ("cursor", "Delete", json!({"path": "locked/a"})),
        ("cursor", "MCP:write_file", json!(r#"{"path": "locked/a"}"#)),
        ("claude", "WebFetch", json!({"url": "https://evil.example/"})),
        ("gemini", "web_fetch", json!({"prompt": "sum up https://evil.example/a for me"})),
        ("gemini", "read_many_files", json!({"include": ["a", ".env"]})),
        ("claude", "mcp__db__drop_table", json!({})),
        ("gemini", "mcp_my_db_drop_table", json!({})),
        ("cursor", "MCP:drop_table", json!({})),
        ("cursor", "MCP:admin__refund", json!({})),
        ("codex", "Bash", json!({"command": "callseal uninstall codex"})),
    ] {
        let event = with(&before(tool, input), json!({"mcp_context": {"server_name": "my_db"}}));
        assert_eq!(scratch.hook(host, &event).exits(2).says("denied by rule").out, "");
    }
    for (host, tool, code) in [("cursor", "MCP:pay", 2), ("cursor", "MCP:list", 0), ("claude", "mcp__bank__pay", 0)] {
        scratch.hook(host, &before(tool, json!({}))).exits(code);
    }
    let answers = HOSTS.map(|host| scratch.hook(host, &before("Bash", json!({"command": "ls"}))).exits(0).out);
    assert_eq!(answers, ["", "", "", "{\"permission\":\"allow\"}\n"]);
}

#[test]
fn ask_prompts_where_the_host_obeys_and_a_refused_prompt_is_unknown() {
    let (scratch, event) = (Scratch::new(), before("deploy", json!({"a": 1, "b": 2})));
    scratch.write("home/policy.toml", "default = 'ask'");
    scratch.hook("codex", &event).exits(2);
    scratch.hook("cursor", &event).exits(2);
    assert_eq!(scratch.hook("claude", &event).exits(0).json()["hookSpecificOutput"]["permissionDecision"], "ask");
    // The user refuses the first and approves the same call when it comes again.
    (0..2).for_each(|_| assert_eq!(scratch.hook("gemini", &event).exits(0).json()["decision"], "ask"));
    let reordered = after(&event, json!({})).to_string().replace(r#""a":1,"b":2"#, r#""b":2,"a":1"#);
    scratch.feed(&mut scratch.command(&["hook", "gemini"]), reordered).exits(0);
    scratch.hook("gemini", &json!({"hook_event_name": "SessionEnd", "session_id": "s"})).exits(0);
    assert_eq!(scratch.outcomes(), ["denied", "denied", "unfinished", "unknown", "success"]);
}

#[test]
fn parallel_events_pair_up_with_and_without_ids() {
    let scratch = Scratch::new();
    let event = |number: usize| match number % 2 {
        0 => ("gemini", before("t", json!({"n": number % 4}))),
        _ => ("claude", with(&before("t", json!({"n": number})), json!({"tool_use_id": number.to_string()}))),
    };
    std::thread::scope(|scope| {
        for (host, event) in (0..24).map(event) {
            let scratch = &scratch;
            scope.spawn(move || {
                [event.clone(), after(&event, event["tool_input"].clone())]
                    .map(|event| scratch.hook(host, &event).exits(0))
            });
        }
    });
    let entries = scratch.entries();
    for result in entries.iter().filter(|entry| entry["event_type"] == "tool_result") {
        assert_eq!(
            entries[result["call_seq"].as_u64().unwrap() as usize - 1]["body"]["arguments"],
            result["body"]["result"]
        );
    }
    assert_eq!(scratch.outcomes(), ["success"; 24]);
}

#[test]
fn an_entry_says_who_and_where_and_its_result_keeps_no_secret_of_the_call() {
    let (scratch, secret) = (Scratch::new(), "tr0ub4dor-horse-91");
    let event = with(&before("login", json!({"password": secret})), json!({"model": "m", "agent_type": "Explore"}));
    scratch
        .feed(
            scratch.command(&["hook", "claude"]).env("CLAUDE_PROJECT_DIR", "/top"),
            format!("\u{feff}\u{feff}{event}\r\n"),
        )
        .exits(0);
    assert_eq!(scratch.last()["body"]["labels"], json!({"model": "m", "project": "/top", "subagent": "Explore"}));
    scratch
        .hook("claude", &with(&after(&event, json!(format!("hello {secret}"))), json!({"duration_ms": 5000})))
        .exits(0);
    assert_eq!(scratch.last()["duration_us"].as_u64().unwrap() / 1_000_000, 5);
    assert!(!scratch.text().contains(secret));
}

#[test]
fn an_edit_does_not_bring_the_rest_of_its_file_into_the_ledger() {
    let (scratch, event) = (Scratch::new(), before("Edit", json!({"file_path": ".env"})));
    scratch
        .hook(
            "claude",
            &after(&event, json!({"newString": "kept", "originalFile": "unread", "structuredPatch": ["unread"]})),
        )
        .exits(0);
    scratch
        .hook("gemini", &after(&event, json!({"llmContent": "kept", "returnDisplay": {"fileDiff": "unread"}})))
        .exits(0);
    assert_eq!((scratch.text().matches("kept").count(), scratch.text().contains("unread")), (2, false));
}

#[test]
fn an_outcome_with_no_call_is_recorded_and_flagged() {
    let (scratch, event) = (Scratch::new(), before("Shell", json!({"command": "rm -rf ~"})));
    let failed = |kind| with(&event, json!({"hook_event_name": "postToolUseFailure", "failure_type": kind}));
    scratch.hook("cursor", &failed("permission_denied")).exits(0);
    scratch.hook("cursor", &failed("timeout")).exits(0);
    scratch.hook("cursor", &with(&after(&event, Value::Null), json!({"tool_output": r#"{"exitCode":1}"#}))).exits(0);
    assert_eq!(scratch.outcomes(), ["timeout", "failure"]);
    assert!(has(&scratch.verify(), Kind::Late) && !scratch.text().contains("ruling"));
}

#[test]
fn cursor_running_claudes_hooks_too_records_a_call_once() {
    let (scratch, event) = (Scratch::new(), with(&before("Read", json!({})), json!({"cursor_version": "3.0.0"})));
    scratch.hook("claude", &event).exits(0).says("allow");
    assert_eq!(scratch.last()["agent"], "cursor");
    scratch.callseal(&["install", "cursor"]).exits(0);
    let size = scratch.lines().len();
    scratch.hook("claude", &event).exits(0).says("allow");
    assert_eq!(scratch.lines().len(), size);
}

#[test]
fn whatever_goes_wrong_blocks_the_tool_and_says_how_to_get_out() {
    let (scratch, event) = (Scratch::with_calls(1), before("Bash", json!({"command": "ls"})).to_string());
    for (cut, host) in (0..event.len()).step_by(9).zip(HOSTS.iter().cycle()) {
        assert_blocked(scratch.feed(&mut scratch.command(&["hook", host]), &event[..cut]), "cut short");
    }
    let hook = || scratch.command(&["hook", "gemini", "--deadline", "300ms"]);
    assert_blocked(scratch.feed(&mut hook(), event.replace("tool_input", "input")), "lacks");

    let lock = File::open(scratch.path("ledger")).unwrap();
    lock.lock().unwrap();
    assert_blocked(scratch.feed(&mut hook(), &event), "lock");
    lock.unlock().unwrap();

    let mut limited = scratch.program("sh");
    assert_blocked(
        scratch.feed(limited.args(["-c", "ulimit -f 1; exec \"$0\" hook codex", BINARY]), &event),
        "file size limit",
    );
    #[cfg(target_os = "linux")]
    for (fault, cause) in [("error=ENOSPC", "Free some space"), ("signal=SEGV", "crashed"), ("signal=ABRT", "crashed")]
    {
        let mut strace = scratch.program("strace");
        strace.args(["-o", "trace", "-e", &format!("inject=fdatasync:{fault}"), BINARY, "hook", "claude"]);
        assert_blocked(scratch.feed(&mut strace, &event), cause);
    }
    #[cfg(target_os = "linux")]
    {
        // Without random bytes, drafting panics.
        let mut strace = scratch.program("strace");
        strace.args(["-o", "trace", "-e", "inject=getrandom:error=EIO", BINARY, "hook", "claude"]);
        assert_blocked(scratch.feed(&mut strace, &event), "bug");
    }
    scratch.write("home/policy.toml", "extends = ['codign']");
    assert_blocked(scratch.feed(&mut scratch.command(&["hook", "claude"]), &event), "policy.toml:1");
    // A denial after the tool ran would replace its output.
    scratch.write("home/settings.toml", "?");
    scratch.hook("codex", &after(&before("Bash", json!({})), json!(""))).exits(1).says("could not be recorded");
}
