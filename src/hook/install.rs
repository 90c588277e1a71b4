//! Puts callseal's hooks into an agent's settings, finds them there, and takes them out.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jsonc_parser::cst::{CstArray, CstNode};
use serde_json::{Value, json};

use super::settings_file::{input, is_callseal};
use super::{Host, Scope, SettingsFile};
use crate::entry::{EventType, Hex, Timestamp};
use crate::read::Reader;
use crate::text::{shell_word, unmarked};
use crate::{Error, Home, program};

/// The session of the call that [`prove`] makes.
const TRIAL: &str = "callseal-install";
/// Well above the hook's own deadline.
const TIMEOUT_SECONDS: u64 = 20;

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
fn ours_in(list: &CstArray) -> Vec<(CstNode, Vec<String>)> {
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
fn why_ignored(file: &SettingsFile, host: Host) -> Option<&'static str> {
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
fn switched_off_around(host: Host, folder: &Path) -> Option<String> {
    let files = folder.ancestors().filter_map(|project| host.settings_path(Scope::Project, project).ok());
    files.flat_map(|path| [path.with_file_name("settings.local.json"), path]).find_map(|path| {
        let why = why_ignored(&SettingsFile::open(&path).ok()?, Host::Gemini)?;
        Some(format!("{}: {why}", path.display()))
    })
}

/// callseal's hooks in one settings file.
#[derive(Debug)]
pub struct Installed {
    /// The agent.
    pub host: Host,
    /// Whose settings they are.
    pub scope: Scope,
    /// The file.
    pub file: PathBuf,
    /// Why the agent does not run all of them, with the next step.
    pub problem: Option<String>,
    words: Vec<String>,
}

impl Installed {
    /// Those in the user's settings, and in those of the project around the current folder.
    pub fn find(host: Host) -> Vec<Self> {
        Self::find_from(host, &host.project().or_else(|| std::env::current_dir().ok()).unwrap_or_default())
    }

    pub(super) fn find_from(host: Host, folder: &Path) -> Vec<Self> {
        let read = |scope, project: &Path| {
            let path = host.settings_path(scope, project).ok()?;
            let file = match SettingsFile::open(&path) {
                Ok(file) => file,
                Err(error) => {
                    std::fs::read_to_string(&path).ok().filter(|text| text.contains("callseal"))?;
                    return Some(Self {
                        host,
                        scope,
                        file: path,
                        problem: Some(error.to_string()),
                        words: vec!["callseal".into()],
                    });
                }
            };
            let hooks = file.root()?.object_value("hooks")?;
            let found: Vec<_> =
                host.events().iter().filter_map(|event| ours_in(&hooks.array_value(event)?).pop()).collect();
            let lacking = || format!("some events have no hook; run `callseal {}`", scope.command("install", host));
            let problem = why_ignored(&file, host).map(Into::into).or_else(|| switched_off_around(host, folder));
            let problem = problem.or_else(|| (found.len() < host.events().len()).then(lacking));
            Some(Self { host, scope, file: path, problem, words: found.into_iter().next()?.1 })
        };
        let of_user = read(Scope::User, folder);
        let is_another = |found: &Self| of_user.as_ref().is_none_or(|of_user| of_user.file != found.file);
        let of_project = folder.ancestors().find_map(|project| read(Scope::Project, project).filter(is_another));
        of_user.into_iter().chain(of_project).collect()
    }

    pub(crate) fn program(&self) -> PathBuf {
        let on_path = || {
            std::env::split_paths(&std::env::var_os("PATH")?)
                .map(|dir| dir.join(&self.words[0]))
                .find(|path| path.is_file())
        };
        on_path().unwrap_or_else(|| self.words[0].clone().into())
    }

    /// When the agent last made a call, in the ledger that these hooks write to.
    pub(crate) fn last_recorded(&self, home: &Home) -> Result<Option<Timestamp>, Error> {
        let flag = |name: &str| self.words.iter().skip_while(|word| *word != name).nth(1).map(PathBuf::from);
        let home = &flag("--home").map_or_else(|| Ok(home.clone()), |dir| Home::for_command(Some(&dir), &[]))?;
        let reader = Reader::open(flag("--ledger").map_or_else(|| home.default_ledger(), Ok)?, home)?;
        let newest = reader
            .last(1, |row| {
                let call = &row.entry.prefix;
                call.agent.as_deref() == Some(self.host.as_str()) && call.session_id != TRIAL
            })?
            .next()
            .transpose()?;
        Ok(newest.filter(|row| !row.entry.is_damaged()).map(|row| row.entry.prefix.timestamp_utc))
    }
}

/// Runs `command` as the agent would, with no terminal, and checks that the call reaches `ledger`. Returns its `seq`.
pub fn prove(host: Host, command: &[String], ledger: &Path, home: &Home) -> Result<u64, Error> {
    let id = Hex::<8>::random().to_string();
    let send = |event: &str| {
        let event = json!({
            "hook_event_name": event, "session_id": TRIAL, "tool_use_id": id, "tool_name": "callseal_install", "tool_input": {},
            "tool_response": {"content": []},
        });
        program::run(
            Command::new(&command[0]).args(&command[1..]),
            event.to_string().as_bytes(),
            Duration::from_secs(TIMEOUT_SECONDS),
        )
    };
    let answered = send(host.events()[0]).and_then(|_| send(host.events()[1]));
    let is_trial = |row: &crate::read::Row| {
        row.entry.prefix.event_type == EventType::ToolCall && row.entry.prefix.call_id.as_deref() == Some(&id)
    };
    // A denial on the record proves the hook as well as a result does.
    let recorded = || {
        Reader::open(ledger, home)
            .ok()?
            .last(1000, |_| true)
            .ok()?
            .flatten()
            .find(|row| is_trial(row) && row.outcome().is_some())
    };
    recorded().map(|row| row.entry.prefix.seq).ok_or_else(|| {
        let said = answered.err().map_or("it left no entry".to_owned(), |cause| cause.to_string());
        let cause = said
            .rsplit("could not be recorded: ")
            .next()
            .and_then(|rest| rest.split(". To go on").next())
            .unwrap_or_default();
        Error::Usage(format!("nothing was installed, because a trial call with no terminal failed: {cause}"))
    })
}
