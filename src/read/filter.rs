//! Which rows a reader wants.

use std::path::{Path, PathBuf};

use base64::Engine;
use chrono::{DateTime, Utc};
use regex::bytes::{Regex, RegexBuilder};

use super::{Entry, Row};
use crate::entry::TraceId;
use crate::json::unescape;
use crate::{Error, Json};

/// Conditions that a row must all meet. The default keeps every row.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// It began at this time or later.
    pub since: Option<DateTime<Utc>>,
    /// It began before this time.
    pub until: Option<DateTime<Utc>>,
    /// Its session.
    pub session: Option<String>,
    /// It was made in this folder or under it.
    pub project: Option<PathBuf>,
    /// A glob for its tool, in any letter case.
    pub tool: Option<String>,
    /// Its agent.
    pub agent: Option<String>,
    /// One of the words that [`Row::state`] gives.
    pub outcomes: Vec<String>,
    /// The rule that decided.
    pub rule: Option<String>,
    /// Its trace.
    pub trace: Option<TraceId>,
    /// Its content or its names hold this.
    pub text: Vec<Text>,
}

impl Filter {
    /// Whether it keeps every row.
    pub fn is_empty(&self) -> bool {
        self.described().is_empty()
    }

    /// Its conditions in words.
    pub fn described(&self) -> Vec<String> {
        let named = [
            ("since", self.since.map(|time| time.format("%F %T UTC").to_string())),
            ("until", self.until.map(|time| time.format("%F %T UTC").to_string())),
            ("session", self.session.clone()),
            ("project", self.project.as_ref().map(|folder| folder.display().to_string())),
            ("tool", self.tool.clone()),
            ("agent", self.agent.clone()),
            ("outcome", Some(self.outcomes.join(" or ")).filter(|words| !words.is_empty())),
            ("rule", self.rule.clone()),
            ("trace", self.trace.map(|trace| trace.to_string())),
            // Not the text itself, which may be a secret that someone is looking for.
            ("holding", (!self.text.is_empty()).then(|| "a given text".to_owned())),
        ];
        named.into_iter().filter_map(|(name, value)| Some(format!("{name} {}", value?))).collect()
    }

    /// Whether `row` meets every condition. Damage always does, as it could have been any call.
    pub fn keeps(&self, row: &Row) -> bool {
        row.entry.is_damaged()
            || (self.fits_start(&row.entry)
                && self.fits_end(row)
                && self.text.iter().all(|text| row.entries().any(|entry| text.is_in(entry))))
    }

    pub(super) fn fits_start(&self, entry: &Entry) -> bool {
        let prefix = &entry.prefix;
        let is =
            |wanted: &Option<String>, found: Option<&str>| wanted.as_deref().is_none_or(|wanted| found == Some(wanted));
        let is_tool = |glob: &String| {
            prefix
                .tool
                .as_ref()
                .is_some_and(|tool| tool == glob || fast_glob::glob_match(glob.to_lowercase(), tool.to_lowercase()))
        };
        entry.is_listed()
            && self.since.is_none_or(|since| prefix.timestamp_utc.0 >= since)
            && self.until.is_none_or(|until| prefix.timestamp_utc.0 < until)
            && is(&self.session, Some(&prefix.session_id))
            && is(&self.agent, prefix.agent.as_deref())
            && is(&self.rule, prefix.rule_id.as_deref())
            && self.trace.is_none_or(|trace| prefix.trace_id == Some(trace))
            && self.tool.as_ref().is_none_or(is_tool)
            && self.project.as_ref().is_none_or(|project| is_within(entry, project))
    }

    pub(super) fn fits_end(&self, row: &Row) -> bool {
        self.outcomes.is_empty() || self.outcomes.iter().any(|word| word == row.state())
    }
}

fn is_within(entry: &Entry, project: &Path) -> bool {
    let inside = |holder: &str, name: &str| entry.content(holder)?.member(name);
    let may_name_one = entry
        .body
        .as_ref()
        .is_some_and(|body| ["\"cwd\":", "\"project\":"].iter().any(|name| body.as_str().contains(name)));
    let folders = || [entry.content("cwd"), inside("labels", "project"), inside("arguments", "cwd")];
    may_name_one
        && folders()
            .into_iter()
            .flatten()
            .any(|folder| folder.to::<PathBuf>().is_ok_and(|folder| folder.starts_with(project)))
}

/// A text to look for in any letter case, however JSON has escaped it.
#[derive(Clone)]
pub struct Text(Regex);

impl Text {
    /// Looks for `text`, which is up to 16 KiB long.
    pub fn new(text: &str) -> Result<Self, Error> {
        let pattern = regex::escape(&text.replace("\r\n", "\n")).replace('\n', "\r?\n");
        let regex =
            (text.len() <= 16 << 10).then(|| RegexBuilder::new(&pattern).case_insensitive(true).build().ok()).flatten();
        regex
            .map(Self)
            .ok_or_else(|| Error::Limit("the text to look for is over 16 KiB; give a telling part of it".into()))
    }

    pub(super) fn is_in(&self, entry: &Entry) -> bool {
        self.is_in_names(entry) || entry.body.as_ref().is_some_and(|body| self.is_in_body(body))
    }

    pub(crate) fn is_in_names(&self, entry: &Entry) -> bool {
        entry.names().any(|name| self.0.is_match(name.as_bytes()))
    }

    pub(crate) fn is_in_body(&self, body: &Json) -> bool {
        let content = body.as_str().as_bytes();
        let decoded = |at: usize| {
            base64::engine::general_purpose::STANDARD
                .decode(content[at + 10..].split(|byte| *byte == b'"').next()?)
                .ok()
        };
        // The members' names are ours, and the salt is random, so neither counts.
        let is_in_values =
            || body.members().iter().any(|(name, value)| name != "salt" && self.is_in_bytes(value.as_str().as_bytes()));
        (self.is_in_bytes(content) && is_in_values())
            || memchr::memmem::find_iter(content, b"_base64\":\"")
                .filter_map(decoded)
                .any(|bytes| self.0.is_match(&bytes))
    }

    /// Also looks inside JSON that is inside a string.
    pub(crate) fn is_in_bytes(&self, escaped: &[u8]) -> bool {
        let within = |text: &[u8], deeper: &dyn Fn(&[u8]) -> bool| {
            self.0.is_match(text) || (memchr::memchr(b'\\', text).is_some() && deeper(&unescape(text)))
        };
        within(escaped, &|once| within(once, &|twice| within(twice, &|thrice| self.0.is_match(thrice))))
    }
}

/// The text may be a secret.
impl std::fmt::Debug for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Text")
    }
}
