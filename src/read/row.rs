//! Entries as a reader gets them.

use serde::Serialize;

use super::Absence;
use crate::Json;
use crate::entry::{EventType, Hash, Outcome, Prefix};

/// Whether an entry is as it was written. Only `verify` judges the ledger as a whole.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "integrity", content = "integrity_detail")]
pub enum Integrity {
    /// Its MAC and body match.
    Sound,
    /// Its MAC could not be checked, for this reason.
    Unchecked(String),
    /// It was changed, in this way. None of its members can be relied on.
    Damaged(String),
}

/// One line of a ledger.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// What happened. All zeros, with `seq` 0, for a line that cannot be read.
    #[serde(flatten)]
    pub prefix: Prefix,
    /// Its entry hash.
    #[serde(rename = "entry_hash")]
    pub hash: Hash,
    /// Whether it is as it was written.
    #[serde(flatten)]
    pub integrity: Integrity,
    /// Its content, redacted, unless that is damaged.
    pub body: Option<Json>,
    /// Why it has no body, if that is no damage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_absent: Option<Absence>,
}

impl Entry {
    /// Whether it was found to be changed.
    pub fn is_damaged(&self) -> bool {
        matches!(self.integrity, Integrity::Damaged(_))
    }

    /// The first entry, policies' texts and the ends of sessions are bookkeeping.
    pub(super) fn is_listed(&self) -> bool {
        !matches!(self.prefix.event_type, EventType::CaseInit | EventType::Policy) && !self.prefix.ends_session
    }

    pub(crate) fn awaits_result(&self) -> bool {
        self.prefix.event_type == EventType::ToolCall && self.prefix.outcome.is_none() && !self.is_damaged()
    }

    /// A member of its body, such as `arguments` or `result`.
    pub fn content(&self, name: &str) -> Option<Json> {
        self.body.as_ref()?.member(name)
    }

    /// Stands for a line that cannot be read, or for a break between two lines.
    pub(crate) fn damage(how: String) -> Self {
        Self {
            prefix: Prefix::default(),
            hash: Hash::default(),
            body: None,
            body_absent: None,
            integrity: Integrity::Damaged(how),
        }
    }
}

/// A call with its result, or any other entry alone.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The `tool_call`, or the other entry.
    #[serde(flatten)]
    pub entry: Entry,
    /// The call's `tool_result`.
    pub result: Option<Entry>,
}

impl Row {
    /// How the call ended; `None` if it is unfinished, or if this is no call.
    pub fn outcome(&self) -> Option<Outcome> {
        self.result.as_ref().unwrap_or(&self.entry).prefix.outcome
    }

    /// Whether `log` lists it.
    pub fn is_listed(&self) -> bool {
        self.entry.is_listed()
    }

    /// Its entries, in order.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        [&self.entry].into_iter().chain(&self.result)
    }
}

impl From<Entry> for Row {
    fn from(entry: Entry) -> Self {
        Self { entry, result: None }
    }
}
