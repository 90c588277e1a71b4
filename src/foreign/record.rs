//! One line of a foreign log, and the little that the page shows of it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::Json;
use crate::entry::{EventType, Hash, Outcome, Prefix, Timestamp};
use crate::json::Node;
use crate::read::{Entry, Integrity};
use crate::text::unmarked;

pub(super) struct Record<'a> {
    /// The line as it is stored.
    pub bytes: &'a [u8],
    /// Its JSON alone.
    pub text: &'a str,
    pub node: Node<'a>,
    /// Whether it is JSON without Python's `NaN` and `Infinity`.
    pub is_strict: bool,
}

pub(super) fn trimmed(line: &str) -> &str {
    unmarked(line).trim_ascii()
}

impl<'a> Record<'a> {
    /// `None` unless it is one object.
    pub fn parse(bytes: &'a [u8], line: &'a str) -> Option<Self> {
        static NOT_FINITE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"([:,\[]\s*)(?:NaN|-?Infinity)").expect("it is valid"));
        let text = Some(trimmed(line)).filter(|text| text.starts_with('{'))?;
        let is_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        let is_strict = is_json(text);
        (is_strict || is_json(&NOT_FINITE.replace_all(text, "${1}null"))).then(|| Self {
            bytes,
            text,
            node: Node::of(text),
            is_strict,
        })
    }

    /// In `line`, a copy of this record, puts `new` where this record has the hash at `path`.
    pub fn set_hash(&self, line: &mut String, path: &str, new: Option<Hash>) {
        if let Some((old, new)) = self.node.hash_at(path).zip(new) {
            *line = line.replace(&old.to_string(), &new.to_string());
        }
    }
}

impl<'a> Node<'a> {
    /// The value at `path`, whose steps are apart by dots.
    pub(super) fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |node, step| match node {
            Self::Object(members) => members
                .iter()
                .rfind(|(name, _)| name.0 == step || (name.0.contains('\\') && name.text() == step))
                .map(|(_, value)| value),
            _ => None,
        })
    }

    pub(super) fn string_at(&self, path: &str) -> Option<Cow<'a, str>> {
        self.at(path).filter(|node| matches!(node, Self::String(_)))?.text()
    }

    pub(super) fn number_at<T: std::str::FromStr>(&self, path: &str) -> Option<T> {
        self.at(path).filter(|node| matches!(node, Self::Scalar(_)))?.text()?.parse().ok()
    }

    pub(super) fn hash_at(&self, path: &str) -> Option<Hash> {
        Hash::from_lowercase(self.string_at(path)?.as_bytes())
    }

    pub(super) fn is_null_at(&self, path: &str) -> bool {
        matches!(self.at(path), Some(Self::Scalar("null")))
    }

    pub(super) fn is_object_at(&self, path: &str) -> bool {
        matches!(self.at(path), Some(Self::Object(_)))
    }
}

/// Where a format keeps what the page shows of a record.
pub(super) struct Gist {
    /// The tool's name, if the record is a call.
    pub tool: Option<String>,
    pub outcome: Option<Outcome>,
    /// The paths of its time, its session, and the object that says what happened.
    pub paths: [&'static str; 3],
    /// The path of its kind.
    pub kind: &'static str,
}

impl Gist {
    pub fn is_denial(&self) -> bool {
        self.tool.is_some() && self.outcome == Some(Outcome::Denied)
    }

    pub fn entry(self, record: &Record<'_>) -> Entry {
        let (node, [time, session, detail]) = (&record.node, self.paths);
        let whole =
            if record.is_strict { Json::known(record.text) } else { serde_json::Value::from(record.text).into() };
        let detail = detail.split('.').try_fold(whole.clone(), |json, step| json.member(step)).unwrap_or(whole.clone());
        let summary = serde_json::Value::from(format!("{} {detail}", node.string_at(self.kind).unwrap_or_default()));
        let first = if self.tool.is_some() { format!("\"arguments\":{detail}") } else { format!("\"text\":{summary}") };
        let prefix = Prefix {
            timestamp_utc: Timestamp(node.string_at(time).and_then(|time| time.parse().ok()).unwrap_or_default()),
            event_type: if self.tool.is_some() { EventType::ToolCall } else { EventType::Note },
            session_id: node.string_at(session).unwrap_or_default().into(),
            outcome: if self.tool.is_some() {
                self.outcome.or(Some(Outcome::Unknown))
            } else {
                self.outcome.filter(|outcome| *outcome != Outcome::Success)
            },
            tool: self.tool.map(Into::into),
            ..Prefix::default()
        };
        let body = Some(Json::known(format!("{{{first},\"record\":{whole}}}")));
        Entry { prefix, hash: Hash::default(), integrity: Integrity::Sound, body, body_absent: None }
    }
}
