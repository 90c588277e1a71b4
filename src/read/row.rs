//! Entries as a reader gets them.

use serde::Serialize;

use super::Absence;
use crate::entry::{EventType, Hash, Outcome, Prefix};
use crate::{Json, Tip};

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

    /// Its place in the chain, if its word for that counts.
    pub(super) fn tip(&self) -> Option<Tip> {
        (!self.is_damaged()).then_some(Tip { seq: self.prefix.seq, hash: self.hash })
    }

    /// Stands for the break between `before` and this entry, if there is one.
    pub(super) fn gap_after(&self, before: Option<Tip>) -> Option<Self> {
        let before = before.filter(|before| before.hash != self.prefix.prev_entry_hash && !self.is_damaged())?;
        Some(Self::damage(super::gap(before.seq, self.prefix.seq.saturating_sub(1))))
    }

    /// The names in its prefix.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let prefix = &self.prefix;
        let of_call =
            [&prefix.tool, &prefix.agent, &prefix.call_id, &prefix.rule_id, &prefix.tool_version, &prefix.error_type];
        let others = [&prefix.item_id, &prefix.examiner, &prefix.actor, &prefix.host, &prefix.sandbox_version];
        of_call
            .into_iter()
            .chain(others)
            .flatten()
            .chain([&prefix.session_id, &prefix.case_id])
            .map(|name| name.as_str())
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
        self.last().prefix.outcome
    }

    pub(crate) fn last(&self) -> &Entry {
        self.result.as_ref().unwrap_or(&self.entry)
    }

    /// What is wrong with the first of its entries that is not sound.
    #[cfg(feature = "otel")]
    pub(crate) fn doubt(&self) -> Option<&Integrity> {
        self.entries().map(|entry| &entry.integrity).find(|integrity| **integrity != Integrity::Sound)
    }

    /// About how much memory it takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + self.entries().flat_map(|entry| &entry.body).map(|body| body.as_str().len()).sum::<usize>()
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
