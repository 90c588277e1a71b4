//! What a call would do, as far as its arguments show: commands, paths and hosts.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Scene;
use super::shell::UNKNOWN;
use crate::entry::Unread;
use crate::limits::MAX_RULING_WORK;
use crate::paths;

/// One program that a command starts.
#[derive(Debug, Default)]
pub(super) struct Invocation {
    /// Its file name, in lower case.
    pub program: String,
    pub flags: Vec<String>,
    pub operands: Vec<String>,
    /// The words that could be its subcommand, since it is not known which of its flags take a value.
    pub subcommands: Vec<String>,
    /// The programs whose output it runs as code.
    pub runs_output_of: Vec<String>,
    /// Whether the name leads to the system's program, and not to one in some other folder.
    pub is_usual: bool,
    /// Whether it only arranges for other invocations, as `sh -c` and `cd` do.
    pub is_transparent: bool,
}

/// What is done to a path.
#[derive(Debug, Clone, Copy)]
pub(super) struct Touch {
    pub reads: bool,
    pub writes: bool,
    /// Whether all that lies under it is affected too.
    pub is_tree: bool,
    pub wipes: bool,
}

impl Touch {
    pub const READ: Self = Self { reads: true, writes: false, is_tree: false, wipes: false };
    pub const WRITE: Self = Self { reads: false, writes: true, ..Self::READ };
    pub const WIPE: Self = Self { is_tree: true, wipes: true, ..Self::WRITE };
    /// Only its name is looked at, as by a listing.
    pub const NAME: Self = Self { reads: false, ..Self::READ };
}

#[derive(Debug)]
pub(super) struct Access {
    /// With symbolic links followed.
    pub resolved: String,
    /// As it was named, if that differs.
    pub named: Option<String>,
    pub touch: Touch,
    ignores_case: OnceCell<bool>,
}

impl Access {
    pub fn ignores_case(&self) -> bool {
        *self.ignores_case.get_or_init(|| paths::ignores_case(Path::new(&self.resolved)))
    }
}

pub(super) struct Facts<'s> {
    pub scene: &'s Scene,
    pub commands: Vec<Invocation>,
    pub accesses: Vec<Access>,
    pub hosts: Vec<String>,
    pub unread: Option<Unread>,
    /// The words of commands that could not be parsed.
    pub loose_words: BTreeSet<String>,
    work: usize,
}

/// `path` as seen from `folder`. One that starts with the unknown may be anywhere.
pub(super) fn anchored(path: &str, folder: &Path) -> PathBuf {
    if path.starts_with(UNKNOWN) { Path::new("/").join(path) } else { folder.join(path) }
}

impl<'s> Facts<'s> {
    pub fn new(scene: &'s Scene) -> Self {
        Self {
            scene,
            commands: Vec::new(),
            accesses: Vec::new(),
            hosts: Vec::new(),
            unread: None,
            loose_words: BTreeSet::new(),
            work: 0,
        }
    }

    /// Counts work, in rough bytes, and says whether there is room for it.
    pub fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work);
        !self.is_exhausted()
    }

    pub fn is_exhausted(&self) -> bool {
        self.work > MAX_RULING_WORK
    }

    pub fn add_path(&mut self, path: &str, folder: &Path, touch: Touch) {
        if matches!(path, "" | "-")
            || path.as_bytes().array_windows().any(|three| three == b"://")
            || !self.spend(512 + path.len() + folder.as_os_str().len())
        {
            return;
        }
        // `folder/*` is the folder's whole content, and `name*` includes `name`.
        let path = match path.trim_end_matches('/').rsplit_once('/').unwrap_or((".", path)) {
            (parent, "*" | "**" | ".*" | "?*") if touch.wipes => &format!("{parent}/"),
            (_, name) if name.len() > 2 && name.ends_with('*') && !touch.wipes => path.trim_end_matches('*'),
            _ => path,
        };
        if touch.wipes && path.starts_with(UNKNOWN) && path.ends_with('/') {
            // With the variable unset, this is the root folder.
            self.unread.get_or_insert(Unread::Dynamic);
        }
        let full = anchored(path, folder);
        let text = |path: PathBuf| {
            path.into_os_string().into_string().unwrap_or_else(|path| path.to_string_lossy().into_owned())
        };
        let resolved = paths::resolve(&full);
        let named = (resolved.as_os_str() != full.as_os_str())
            .then(|| paths::tidy(&full))
            .filter(|named| *named != resolved)
            .map(text);
        let resolved = text(resolved);
        self.accesses.push(Access { named, resolved, touch, ignores_case: OnceCell::new() });
    }

    /// Notes the host of the URL that `text` is, or ends in.
    pub fn add_url(&mut self, text: &str) {
        let Some(colon) = text.find("://").filter(|_| self.spend(256)) else { return };
        let start = text[..colon]
            .rfind(|character: char| !character.is_ascii_alphanumeric())
            .map_or(0, |at| text.ceil_char_boundary(at + 1));
        // Read as https, so that every scheme's host is made uniform in the same way.
        let url = format!("https{}", &text[colon..text.floor_char_boundary(colon + 2048)]);
        if text[start..colon].eq_ignore_ascii_case("file") {
            let path = percent_encoding::percent_decode_str(&text[colon + 3..]).decode_utf8_lossy();
            return self.add_path(path.trim_start_matches("localhost"), Path::new("/"), Touch::READ);
        }
        // Browsers end the host at a backslash, and curl does not.
        for reading in [Some(url.replace('\\', "%5C")).filter(|other| *other != url), Some(url)].into_iter().flatten() {
            let host =
                url::Url::parse(&reading).ok().and_then(|url| Some(url.host_str()?.trim_end_matches('.').to_owned()));
            self.hosts.push(host.unwrap_or(UNKNOWN.into()));
        }
    }

    /// Notes a host that may be given without a scheme.
    pub fn add_address(&mut self, text: &str) {
        match text.split_once(':') {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https") => {
                self.add_url(&format!("https://{}", rest.trim_start_matches(['/', '\\'])));
            }
            _ if text.contains("://") => self.add_url(text),
            _ => self.add_url(&format!("https://{text}")),
        }
    }

    /// With no structure to go by, each word may be a program, a flag, a host, or a path that is read and written.
    pub fn add_unparsed(&mut self, command: &str, folder: &Path) {
        self.unread = Some(Unread::Unparsed);
        let home = self.scene.variable("HOME").unwrap_or_default();
        let unquoted = command.replace(['"', '\'', '\\'], "").replace("${HOME}", "~").replace("$HOME", "~");
        for word in unquoted.split(|character: char| character.is_whitespace() || ";&|<>(){}`=,".contains(character)) {
            if word.is_empty() || self.is_exhausted() || !self.loose_words.insert(word.to_owned()) {
                continue;
            }
            let path = if word.starts_with('~') { word.replacen('~', &home, 1) } else { word.to_owned() };
            // A bare `.` would otherwise count as wiping whatever lies in the working folder.
            let touch = if word.contains(['/', '~']) { Touch::WIPE } else { Touch::WRITE };
            self.add_path(&path, folder, Touch { reads: true, ..touch });
            if word.contains('.') {
                self.add_address(word);
            }
        }
    }
}
