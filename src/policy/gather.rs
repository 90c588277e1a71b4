//! Finds the commands, paths and URLs in a call's arguments, by the names that tools commonly use.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::path::PathBuf;

use super::coding_agents::patched_files;
use super::facts::{Facts, Touch};
use super::shell::Shell;
use crate::ToolCall;
use crate::json::{Node, Str};

/// What a member's name says of its value.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Command,
    Commands,
    Folder,
    Source,
    Target,
    Path,
    Address,
    /// Prose whose URLs the tool fetches.
    Addresses,
    /// Prose or a file's content, whatever it looks like.
    Text,
    Other,
}

fn meaning(name: Str<'_>, tool: &str) -> Meaning {
    let name: String = name
        .text()
        .chars()
        .filter(char::is_ascii_alphabetic)
        .take(64)
        .map(|letter| letter.to_ascii_lowercase())
        .collect();
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.trim_end_matches('s').ends_with(ending));
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_path = ends(&["path", "file", "filename", "dir", "directory", "folder"]);
    match name.as_str() {
        // Gemini CLI's tools use these words in a sense of their own.
        "dirpath" | "directory" if tool == "run_shell_command" => Meaning::Folder,
        "include" if tool == "read_many_files" => Meaning::Path,
        "prompt" if tool == "web_fetch" => Meaning::Addresses,
        "argv" | "script" | "commandline" | "cmdline" | "shell" | "bash" => Meaning::Command,
        _ if name.ends_with("commands") || name.ends_with("cmds") => Meaning::Commands,
        _ if ends(&["command", "cmd"]) => Meaning::Command,
        "cwd" | "workdir" | "workingdir" | "workingdirectory" => Meaning::Folder,
        "source" | "src" | "from" | "input" => Meaning::Source,
        "destination" | "dest" | "dst" | "output" | "out" | "to" => Meaning::Target,
        _ if is_path && starts(&["source", "src", "from", "input"]) => Meaning::Source,
        _ if is_path && starts(&["dest", "dst", "out", "save", "new"]) => Meaning::Target,
        _ if is_path || name == "glob" || name == "includepattern" => Meaning::Path,
        _ if ends(&["url", "uri", "host", "hostname", "domain", "endpoint"]) => Meaning::Address,
        _ if ends(&[
            "content",
            "text",
            "string",
            "body",
            "message",
            "pattern",
            "query",
            "description",
            "prompt",
            "title",
        ]) =>
        {
            Meaning::Text
        }
        _ => Meaning::Other,
    }
}

/// What a tool's name says that it does to its paths.
fn verb(tool: &str) -> Touch {
    let mut spaced = String::new();
    for (previous, character) in " ".chars().chain(tool.chars()).zip(tool.chars()) {
        spaced.extend((previous.is_lowercase() && character.is_uppercase()).then_some(' '));
        spaced.extend(character.to_lowercase());
    }
    let touch = |word: &str| match word {
        "delete" | "remove" | "rm" | "rmdir" | "rmtree" | "unlink" | "erase" | "wipe" | "trash" | "purge" => {
            Some(Touch::WIPE)
        }
        "move" | "mv" | "rename" => Some(Touch { reads: true, is_tree: true, ..Touch::WRITE }),
        "write" | "writefile" | "overwrite" | "create" | "save" | "append" | "put" | "mkdir" | "touch" | "truncate"
        | "chmod" | "chown" | "set" | "store" | "download" | "edit" | "editor" | "multiedit" | "replace" | "patch"
        | "update" | "modify" | "insert" => Some(Touch::WRITE),
        "list" | "ls" | "glob" | "stat" | "exists" => Some(Touch::NAME),
        "read" | "get" | "view" | "show" | "search" => Some(Touch::READ),
        _ => None,
    };
    spaced.split(|character: char| !character.is_alphabetic()).find_map(touch).unwrap_or(Touch::READ)
}

fn is_shell(tool: &str) -> bool {
    ["sh", "bash", "shell", "exec", "terminal", "run_command", "run_shell", "run_shell_command"]
        .iter()
        .any(|name| tool.eq_ignore_ascii_case(name))
}

pub(super) fn gather(facts: &mut Facts<'_>, call: &ToolCall, arguments: &Node<'_>) {
    let folder = LazyCell::new(|| call.cwd.clone().or_else(|| std::env::current_dir().ok()).unwrap_or("/".into()));
    call.makes.iter().for_each(|path| facts.add_path(&path.to_string_lossy(), &folder, Touch::WRITE));
    let root =
        if is_shell(&call.tool) && !matches!(arguments, Node::Object(_)) { Meaning::Command } else { Meaning::Other };
    let verb = verb(super::coding_agents::mcp_tool(call).unwrap_or(&call.tool));
    Gather { facts, verb, tool: &call.tool }.value(arguments, root, &|| folder.clone());
}

struct Gather<'a, 's> {
    facts: &'a mut Facts<'s>,
    verb: Touch,
    tool: &'a str,
}

impl Gather<'_, '_> {
    fn value(&mut self, value: &Node<'_>, meaning: Meaning, folder: &dyn Fn() -> PathBuf) {
        match value {
            Node::Object(members) => self.object(members, folder),
            Node::Array(items) if matches!(meaning, Meaning::Command | Meaning::Commands) => {
                items
                    .iter()
                    .filter(|item| matches!(item, Node::Array(_) | Node::Object(_)))
                    .for_each(|item| self.value(item, Meaning::Command, folder));
                let words = words(items);
                // An argument vector, or a list of command lines: both readings are ruled on.
                if meaning == Meaning::Commands || words.first().is_some_and(|first| first.contains([' ', ';'])) {
                    words.iter().for_each(|line| Shell::new(self.facts, folder()).read_text(line));
                }
                Shell::new(self.facts, folder()).read_argv(&words);
            }
            Node::Array(items) => items.iter().for_each(|item| self.value(item, meaning, folder)),
            Node::String(text) if meaning == Meaning::Commands => self.string(*text, Meaning::Command, folder),
            Node::String(text) if meaning != Meaning::Text => self.string(*text, meaning, folder),
            _ => {}
        }
    }

    fn object(&mut self, members: &[(Str<'_>, Node<'_>)], outer: &dyn Fn() -> PathBuf) {
        let meanings: Vec<_> = members.iter().map(|(name, _)| meaning(*name, self.tool)).collect();
        let named_folders = members
            .iter()
            .zip(&meanings)
            .filter(|(_, meaning)| **meaning == Meaning::Folder)
            .filter_map(|((_, value), _)| value.text());
        let mut folders: Vec<_> = named_folders.map(|folder| Some(outer().join(self.untilded(&folder)))).collect();
        folders.extend(folders.is_empty().then_some(None));
        let member = |wanted: &str| members.iter().rev().find(|(name, _)| name.0 == wanted).map(|(_, value)| value);
        // An editor tool names its action in `command`.
        if member("command").and_then(Node::text).is_some_and(|action| action == "view")
            && members.iter().filter(|(name, _)| name.0 == "command").count() == 1
        {
            self.verb = Touch::READ;
        }
        for own in &folders {
            // A repeated member could be read either way, so each reading costs and counts.
            if folders.len() > 1 && !self.facts.spend(4096 * members.len()) {
                return;
            }
            let folder = || own.clone().unwrap_or_else(outer);
            for ((_, value), &meaning) in members.iter().zip(&meanings) {
                self.value(value, meaning, &folder);
            }
            let program = member("command").or(member("program")).and_then(Node::text);
            if let (Some(program), Some(Node::Array(items))) = (program, member("args").or(member("arguments"))) {
                Shell::new(self.facts, folder()).read_argv(&[vec![program], words(items)].concat());
            }
        }
    }

    fn string(&mut self, raw: Str<'_>, meaning: Meaning, folder: &dyn Fn() -> PathBuf) {
        const LONGEST_PATH: usize = 6 * 4096;
        if raw.0.starts_with("*** Begin Patch") || self.tool == "apply_patch" {
            let (patch, folder) = (raw.text(), folder());
            patched_files(&patch).for_each(|path| self.facts.add_path(path, &folder, Touch::WRITE));
            // A shell would run whatever follows the patch.
            if self.tool == "apply_patch" || meaning != Meaning::Command || !is_shell(self.tool) {
                return;
            }
        }
        if meaning == Meaning::Addresses {
            let prose = raw.text();
            return prose
                .split_whitespace()
                .filter(|word| word.contains("://"))
                .for_each(|url| self.facts.add_address(url));
        }
        if meaning == Meaning::Command {
            return Shell::new(self.facts, folder()).read_text(&raw.text());
        }
        if meaning == Meaning::Folder || (meaning == Meaning::Other && raw.0.len() > LONGEST_PATH) {
            return;
        }
        let text = raw.text();
        let (text, is_one_line) = (text.trim(), !text.trim().contains('\n'));
        let is_url = text.split_once(':').is_some_and(|(scheme, rest)| {
            rest.starts_with("//") && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '+')
        });
        let file_url = text
            .strip_prefix("file://")
            .map(|path| percent_encoding::percent_decode_str(path.trim_start_matches("localhost")).decode_utf8_lossy());
        let looks_like_path = text.starts_with(['/', '~']) || text.starts_with("./") || text.starts_with("../");
        if file_url.is_none() && (is_url || (meaning == Meaning::Address && !looks_like_path)) {
            self.facts.add_address(text);
        } else if is_one_line && (file_url.is_some() || looks_like_path || meaning != Meaning::Other) {
            let touch = match meaning {
                Meaning::Target => Touch::WRITE,
                Meaning::Source if !self.verb.is_tree => Touch::READ,
                _ => self.verb,
            };
            self.facts.add_path(&self.untilded(file_url.as_deref().unwrap_or(text)), &folder(), touch);
        }
    }

    fn untilded(&self, path: &str) -> String {
        self.facts.scene.without_tilde(path).unwrap_or_else(|| path.to_owned())
    }
}

fn words<'a>(items: &[Node<'a>]) -> Vec<Cow<'a, str>> {
    items.iter().filter_map(Node::text).collect()
}
