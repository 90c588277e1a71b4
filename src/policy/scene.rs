//! Where a call is made: the case, the user's home, and the files that no call may harm.

use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

use super::pattern::{Place, Wildcard};
use super::rule::{CommandTest, Conditions, PathTest, Rule};
use crate::entry::{Effect, Mode};
use crate::{Home, paths};

pub(super) const GUARDS: [&str; 4] = ["protect-ledger", "protect-keys", "protect-policy", "protect-hooks"];

const HOOK_SETTINGS: [&str; 7] = [
    ".claude/settings{,.local}.json",
    ".codex/{hooks.json,config.toml}",
    ".gemini/settings.json",
    ".cursor/hooks.json",
    "/etc/claude-code",
    "/etc/gemini-cli",
    "/etc/cursor",
];

const MOVED_HOOK_SETTINGS: [(&str, &str); 3] =
    [("CLAUDE_CONFIG_DIR", "settings.json"), ("CODEX_HOME", "hooks.json"), ("CODEX_HOME", "config.toml")];

/// What a ruling depends on besides the call and the policy.
#[derive(Debug)]
pub struct Scene {
    pub(super) mode: Mode,
    pub(super) guards: Vec<Rule>,
    user_home: Option<PathBuf>,
    pub(super) evidence: RwLock<PathTest>,
}

impl Scene {
    /// The scene of calls that are recorded in `ledger`, a case in `mode`.
    pub fn new(ledger: &Path, mode: Mode, home: &Home) -> Self {
        let exactly = |paths: Vec<PathBuf>| {
            paths.iter().filter_map(|path| std::path::absolute(path).ok()).map(|path| Place::exactly(&path)).collect()
        };
        let command = |program: &str, subcommand: &[&str], operand: &[&str], flag: &[&str]| {
            let globs = |words: &[&str]| words.iter().map(|word| Wildcard::new(word)).collect();
            let flags = flag.iter().map(|flag| vec![(*flag).to_owned()]).collect();
            let test = CommandTest {
                program: globs(&[program]),
                subcommand: globs(subcommand),
                operands: globs(operand),
                flags,
                ..CommandTest::default()
            };
            Conditions { command: Some(test), ..Conditions::default() }
        };
        let [ledger_guard, keys, policy, hooks] = GUARDS;
        let moved_settings = MOVED_HOOK_SETTINGS
            .iter()
            .filter_map(|(variable, file)| Some(crate::environment::path_variable(variable)?.join(file)));
        let hook_settings = PathTest {
            writes: HOOK_SETTINGS.map(Place::new).into_iter().chain(exactly(moved_settings.collect())).collect(),
            wipes: vec![Place::new(".{claude,codex,gemini,cursor}")],
            ..PathTest::default()
        };
        let guards = vec![
            guard(
                ledger_guard,
                on(PathTest {
                    writes: exactly([ledger.to_owned()].into_iter().chain(home.folder("heads")).collect()),
                    ..PathTest::default()
                }),
            ),
            guard(ledger_guard, command("callseal", &[], &["init"], &["--replace"])),
            guard(ledger_guard, command("callseal", &[], &["erase"], &[])),
            guard(ledger_guard, command("callseal", &["close"], &[], &[])),
            guard(
                keys,
                on(PathTest {
                    paths: exactly(home.key_places()),
                    copies: exactly(home.key_places()),
                    ..PathTest::default()
                }),
            ),
            guard(keys, command("callseal", &[], &["rotate"], &[])),
            guard(policy, on(PathTest { writes: exactly(home.setting_places()), ..PathTest::default() })),
            guard(hooks, on(hook_settings)),
            guard(hooks, command("callseal", &[], &["install", "uninstall"], &[])),
            guard(keys, command("keyctl", &["print", "pipe", "read"], &[], &[])),
        ];
        Self { mode, guards, user_home: std::env::home_dir(), evidence: RwLock::default() }
    }

    /// Tells rules with `writes_evidence` what the case's evidence is.
    pub fn set_evidence(&self, items: &[crate::case::Item]) {
        let writes = items.iter().map(|item| Place::exactly(item.registered.path.as_ref())).collect();
        *self.evidence.write().unwrap_or_else(PoisonError::into_inner) = PathTest { writes, ..PathTest::default() };
    }

    /// A variable as the tool is likely to see it: as this process does.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        match name {
            "HOME" => Some(self.user_home.as_ref()?.to_string_lossy().into_owned()),
            "IFS" => Some(" ".into()),
            "SHELL" | "BASH" | "0" => Some("/bin/sh".into()),
            "" => None,
            _ => std::env::var(name).ok(),
        }
    }

    pub(super) fn without_tilde(&self, path: &str) -> Option<String> {
        paths::without_tilde(path, self.user_home.as_deref())
    }
}

pub(super) fn on(test: PathTest) -> Conditions {
    Conditions { paths: Some(test), ..Conditions::default() }
}

pub(super) fn guard(id: &str, when: Conditions) -> Rule {
    let what = match id.trim_start_matches("protect-") {
        "ledger" => "alter the ledger",
        "keys" => "touch the ledger's keys",
        "policy" => "alter the policy or callseal's settings",
        _ => "alter an agent's hook settings",
    };
    Rule { id: id.to_owned(), effect: Effect::Deny, reason: Some(format!("no call may {what}")), when }
}
