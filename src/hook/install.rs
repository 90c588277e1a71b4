//! Puts callseal's hooks into an agent's settings, and takes them out.

use std::path::Path;

use jsonc_parser::cst::{CstArray, CstNode};
use serde_json::{Value, json};

use super::settings_file::{input, is_callseal};
use super::{Host, Scope, SettingsFile};
use crate::Error;
use crate::text::{shell_word, unmarked};

/// Well above the hook's own deadline.
pub(super) const TIMEOUT_SECONDS: u64 = 20;

/// Makes each of `host`'s events run `command`, in the place of any earlier callseal hook.
pub fn add_hooks(file: &SettingsFile, host: Host, command: &[String]) -> Result<(), Error> {
    let root = file.root_or_new();
    if let Some(why) = why_ignored(file, host) {
        return Err(file.fault(why));
    }
    if root.properties().iter().filter(|member| member.decoded_name().as_deref() == Some("hooks")).count() > 1 {
        return Err(file.fault("it has `hooks` twice, and the agent reads only one; merge them"));
    }
    if host == Host::Cursor && root.get("version").is_none() {
        root.insert(0, "version", 1.into());
    }
    let hooks =
        root.object_value_or_create("hooks").ok_or_else(|| file.fault("its `hooks` is not an object; mend that"))?;
    for event in host.events() {
        let list = hooks
            .array_value_or_create(event)
            .ok_or_else(|| file.fault(&format!("its `hooks.{event}` is not a list; mend that")))?;
        let wanted = entry(host, event, command);
        let is_wanted = |node: &CstNode| node.to_serde_value().as_ref() == Some(&wanted);
        if ours_in(&list).len() != 1 || !list.elements().iter().any(is_wanted) {
            remove_from(&list);
            list.append(input(&wanted));
        }
    }
    Ok(())
}

/// Takes out callseal's hooks, and whatever held only them.
pub fn remove_hooks(file: &SettingsFile) {
    let Some(member) = file.root().and_then(|root| root.get("hooks")) else { return };
    let Some(hooks) = member.object_value().filter(|hooks| !hooks.properties().is_empty()) else { return };
    for event in hooks.properties() {
        if event.array_value().is_some_and(|list| remove_from(&list) && list.elements().is_empty()) {
            event.remove();
        }
    }
    if hooks.properties().is_empty() {
        member.remove();
    }
}

fn entry(host: Host, event: &str, command: &[String]) -> Value {
    let (holds_tool, ends_session) = (event == host.events()[0], event.eq_ignore_ascii_case("SessionEnd"));
    let line = command.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    let mut hook = match host {
        Host::Claude => {
            json!({"type": "command", "command": command[0], "args": command[1..], "timeout": TIMEOUT_SECONDS})
        }
        Host::Codex => {
            json!({"type": "command", "command": line, "timeout": if ends_session { 3 } else { TIMEOUT_SECONDS }})
        }
        Host::Gemini => {
            json!({"type": "command", "name": "callseal", "command": line, "timeout": 1000 * TIMEOUT_SECONDS})
        }
        Host::Cursor => json!({"command": line, "timeout": TIMEOUT_SECONDS}),
    };
    match host {
        _ if !holds_tool => {}
        Host::Claude | Host::Codex => hook["onFailure"] = "block".into(),
        Host::Cursor => hook["failClosed"] = true.into(),
        // Gemini CLI has no such switch, and runs the tool if its hook is killed or gone.
        Host::Gemini => {
            let guard = "{ [ $? = 2 ] || echo 'callseal could not run. To go on without it: callseal uninstall gemini' >&2; exit 2; }";
            hook["command"] = format!("{line} || {guard}").into();
        }
    }
    if host == Host::Cursor { hook } else { json!({"hooks": [hook]}) }
}

/// Each hook in an event's list that starts callseal, with its words.
pub(super) fn ours_in(list: &CstArray) -> Vec<(CstNode, Vec<String>)> {
    let read = |node: CstNode| {
        let hook = node.to_serde_value()?;
        let words: Vec<String> = match serde_json::from_value::<Vec<String>>(hook["args"].clone()) {
            Ok(arguments) => [hook["command"].as_str()?.to_owned()].into_iter().chain(arguments).collect(),
            Err(_) => shlex::split(hook["command"].as_str()?)?,
        };
        (is_callseal(words.first()?) && words.iter().any(|word| word == "hook")).then_some((node, words))
    };
    let hooks = |node: CstNode| group_of(&node).map_or_else(|| vec![node.clone()], |group| group.elements());
    list.elements().into_iter().flat_map(hooks).filter_map(read).collect()
}

fn group_of(node: &CstNode) -> Option<CstArray> {
    node.as_object()?.array_value("hooks")
}

/// Returns whether there was anything to remove.
fn remove_from(list: &CstArray) -> bool {
    let is_empty = |node: &CstNode| group_of(node).is_some_and(|group| group.elements().is_empty());
    let in_use: Vec<_> = list.elements().into_iter().filter(|node| !is_empty(node)).collect();
    let ours = ours_in(list);
    let found = !ours.is_empty();
    ours.into_iter().for_each(|(hook, _)| hook.remove());
    in_use.into_iter().filter(is_empty).for_each(CstNode::remove);
    found
}

/// Why `host` would not run the hooks in `file`, with the next step.
pub(super) fn why_ignored(file: &SettingsFile, host: Host) -> Option<&'static str> {
    let settings = file.root()?.to_serde_value().unwrap_or_default();
    let is_named =
        settings["hooksConfig"]["disabled"].as_array().is_some_and(|names| names.contains(&"callseal".into()));
    if settings["disableAllHooks"] == true {
        Some("it switches all hooks off; take out `disableAllHooks`")
    } else if settings["hooksConfig"]["enabled"] == false || is_named {
        Some("it switches the hooks off; mend its `hooksConfig`")
    } else if host != Host::Gemini && crate::Json::parse(unmarked(&file.text())).is_err() {
        Some("the agent ignores a file with comments or trailing commas; make it plain JSON")
    } else {
        None
    }
}

/// A project's settings can switch off the user's hooks too.
pub(super) fn switched_off_around(host: Host, folder: &Path) -> Option<String> {
    let files = folder.ancestors().filter_map(|project| host.settings_path(Scope::Project, project).ok());
    files.flat_map(|path| [path.with_file_name("settings.local.json"), path]).find_map(|path| {
        let why = why_ignored(&SettingsFile::open(&path).ok()?, Host::Gemini)?;
        Some(format!("{}: {why}", path.display()))
    })
}
