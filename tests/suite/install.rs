//! Editing other programs' settings.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::common::{BINARY, Scratch};
use crate::hooks::{HOSTS, before};

fn settings(host: &str) -> String {
    format!("user/.{host}/{}.json", if matches!(host, "claude" | "gemini") { "settings" } else { "hooks" })
}

fn read(scratch: &Scratch, name: &str) -> String {
    fs::read_to_string(scratch.path(name)).unwrap()
}

#[test]
fn installing_twice_and_uninstalling_gives_back_every_byte() {
    let own = "{\n\t// mine\n\t\"z\": 1.50,\n\t\"version\": 1,\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t{ \"hooks\": [{ \"command\": \"lint\" }] }\n\t\t]\n\t}\n}\n";
    for (host, own) in HOSTS
        .into_iter()
        .flat_map(|host| [(host, own.to_owned()), (host, format!("\u{feff}{}", own.replace('\n', "\r\n")))])
    {
        let (scratch, name) = (Scratch::new(), settings(host));
        let own = if host == "gemini" { own } else { own.replace("// mine", "\"mine\": 1,") };
        let real = scratch.write("dotfiles/real.json", &own);
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        fs::remove_file(scratch.write(&name, "")).and_then(|()| symlink(&real, scratch.path(&name))).unwrap();
        scratch.callseal(&["install", host, "--dry-run"]).exits(0).says("mine").says(BINARY);
        assert!(read(&scratch, &name) == own && !scratch.path("ledger").exists() && !scratch.path("home").exists());

        scratch.callseal(&["install", host]).exits(0).says("`coding`");
        let installed = read(&scratch, &name);
        scratch.callseal(&["install", host]).exits(0).says("already");
        assert!(read(&scratch, &name) == installed && installed.contains("lint") && scratch.path(&name).is_symlink());
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);

        scratch.write("home/settings.toml", "broken");
        (0..2).for_each(|_| drop(scratch.callseal(&["uninstall", host]).exits(0)));
        assert_eq!(read(&scratch, &name), own);
    }
}

#[test]
fn the_installed_command_needs_no_environment_and_doctor_sees_it_work() {
    let scratch = Scratch::new();
    scratch.callseal(&["install", "gemini", "--ledger", "it's a $ledger"]).exits(0);
    scratch.callseal(&["doctor"]).says("nothing recorded yet");
    let installed: Value = serde_json::from_str(&read(&scratch, &settings("gemini"))).unwrap();
    let line = installed["hooks"]["BeforeTool"][0]["hooks"][0]["command"].as_str().unwrap();
    let run = |line: &str, command| {
        let event = before("run_shell_command", json!({"command": command}));
        scratch.feed(scratch.program("/bin/sh").env_clear().args(["-c", line]), event.to_string())
    };
    run(line, "ls").exits(0);
    run(line, "git push -f").exits(2).says("coding-force-push");
    run(&line.replacen(BINARY, "/gone/callseal", 1), "ls").exits(2).says("uninstall gemini");
    scratch.callseal(&["doctor"]).says("gemini in").says("last recorded 20");
}

#[test]
fn a_lockout_names_the_command_that_ends_it() {
    let scratch = Scratch::new();
    scratch.callseal(&["install", "codex", "--scope", "project"]).exits(0).says("/hooks");
    scratch.write("home/policy.toml", "?");
    let said = scratch.hook("codex", &before("Bash", json!({}))).exits(2).err;
    let way_out = said.split("run in a terminal: ").nth(1).unwrap();
    scratch.feed(scratch.program("sh").current_dir("/"), way_out).exits(0);
    assert!(!read(&scratch, ".codex/hooks.json").contains("callseal"));
}

#[test]
fn nothing_is_written_if_the_trial_fails_or_the_file_is_unclear() {
    let (scratch, name) = (Scratch::with_calls(1), settings("claude"));
    for (text, cause) in [
        ("{\n\"a\": 1\n\"b\": 2}", "settings.json:2"),
        ("[]", "object"),
        ("{\"a\": 1,}", "plain JSON"),
        ("// mine\n{}", "plain JSON"),
        ("{\"hooks\": 1}", "`hooks`"),
        ("{\"disableAllHooks\": true}", "off"),
    ] {
        scratch.write(&name, text);
        scratch.callseal(&["install", "claude"]).exits(2).says(cause);
        assert_eq!(read(&scratch, &name), text);
    }
    scratch.callseal(&["close"]).exits(0);
    scratch.callseal(&["install", "codex"]).exits(2).says("trial call").says("closed");
    assert!(!scratch.path("user/.codex").exists() && !scratch.path("home/policy.toml").exists());
}

#[test]
fn an_mcp_clients_servers_are_wrapped_once_and_unwrapped() {
    let scratch = Scratch::new();
    let own = json!({"mcpServers": {"a": {"command": "cat", "args": ["--", "-"], "env": {"A": "1"}}, "b": {"url": "https://b.example"}}});
    scratch.write("client.json", own.to_string());
    (0..2).for_each(|_| {
        drop(scratch.callseal(&["install", "--mcp-config", "client.json"]).exits(0).says("`b` is not started"))
    });
    let wrapped: Value = serde_json::from_str(&read(&scratch, "client.json")).unwrap();
    let arguments: Vec<String> = serde_json::from_value(wrapped["mcpServers"]["a"]["args"].clone()).unwrap();
    let call = json!({"id": 1, "method": "tools/call", "params": {"name": "t"}});
    scratch
        .feed(
            scratch.program(wrapped["mcpServers"]["a"]["command"].as_str().unwrap()).args(arguments),
            format!("{call}\n"),
        )
        .exits(0)
        .says("tools/call");
    assert_eq!(scratch.text().matches(r#""event_type":"tool_call""#).count(), 3);
    scratch.callseal(&["uninstall", "--mcp-config", "client.json"]).exits(0);
    assert_eq!(serde_json::from_str::<Value>(&read(&scratch, "client.json")).unwrap(), own);
}

#[test]
fn doctor_fails_on_hooks_that_the_agent_would_not_run() {
    let scratch = Scratch::new();
    ["claude", "gemini"].iter().for_each(|host| drop(scratch.callseal(&["install", host]).exits(0)));
    for (name, edit, cause) in [
        (settings("claude"), "{,", "mend its JSON"),
        (settings("claude"), "{/**/", "plain JSON"),
        (settings("gemini"), r#"{"hooksConfig": {"disabled": ["callseal"]},"#, "hooksConfig"),
    ] {
        let sound = read(&scratch, &name);
        scratch.write(&name, sound.replacen('{', edit, 1));
        scratch.callseal(&["doctor"]).exits(1).says(cause);
        scratch.write(&name, sound);
    }
    scratch.callseal(&["doctor"]).exits(0);
    scratch.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    scratch.callseal(&["doctor"]).exits(1).says("settings.local.json");
    scratch.callseal(&["install", "claude"]).exits(2).says("will not run");
}
