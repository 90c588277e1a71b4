//! A row in words, the same in the terminal, on the page and in a spreadsheet.

use super::{Absence, Entry, Row};
use crate::entry::{Approval, EventType, EvidenceCheck, Outcome, Source, Sources};
use crate::text::{duration, shell_word};

impl Row {
    /// The words that [`Row::state`] gives for calls.
    pub const STATES: [&str; 9] =
        ["success", "failure", "denied", "timeout", "cancelled", "unknown", "unfinished", "paused", "damaged"];

    /// A call's outcome, or `unfinished`, `paused` or `damaged`. For another entry, its type.
    pub fn state(&self) -> &'static str {
        let prefix = &self.entry.prefix;
        match self.outcome() {
            _ if self.entries().any(Entry::is_damaged) => "damaged",
            Some(Outcome::Denied) if prefix.approval == Some(Approval::Deferred) => "paused",
            Some(outcome) => outcome.as_str(),
            None if prefix.event_type == EventType::ToolCall => "unfinished",
            None => prefix.event_type.as_str(),
        }
    }

    /// How long the tool ran, in microseconds.
    pub fn took(&self) -> Option<u64> {
        self.last().prefix.duration_us
    }

    /// One line's worth: a call's flags and arguments, or what another entry is about.
    pub fn gist(&self) -> String {
        let prefix = &self.entry.prefix;
        let text = |name| self.entry.content(name).map(|value| value.to().unwrap_or_else(|_| value.to_string()));
        let parts = match prefix.event_type {
            EventType::ToolCall => vec![
                prefix.ruling.filter(|_| prefix.shadow).map(|ruling| format!("(would {ruling})")),
                prefix.unread.map(|unread| format!("({unread})")),
                prefix.late.then(|| "(recorded late)".into()),
                Some(self.entry.arguments_in_short()),
            ],
            _ => vec![
                prefix.item_id.as_deref().map(Into::into),
                prefix.evidence.map(|state| state.to_string()),
                prefix.erased.as_ref().map(|erased| format!("{erased}:")),
                self.entry.body_absent.map(|absence| format!("({absence})")),
                text("custody"),
                text("text"),
                text("path"),
            ],
        };
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// What its prefixes say, each fact with a name.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        fn text(value: &Option<impl ToString>) -> Option<String> {
            value.as_ref().map(ToString::to_string)
        }
        let (call, last) = (&self.entry.prefix, &self.last().prefix);
        let sourced = |value: &Option<_>, pick: fn(Sources) -> Source| {
            let source = call.sources.map(pick).filter(|source| *source != Source::Unknown);
            text(value).map(|value| source.map_or(value.clone(), |source| format!("{value} ({source})")))
        };
        let rule = call.rule_id.as_ref().map(|rule| format!(" by rule {rule}")).unwrap_or_default();
        let facts = [
            ("time", Some(call.timestamp_utc.to_string())),
            ("took", last.duration_us.map(duration)),
            ("error type", text(&last.error_type)),
            ("result", last.partial.then(|| "kept only in part".to_owned())),
            ("body", self.entries().find_map(|entry| entry.body_absent).map(|absence| absence.to_string())),
            ("erases", text(&call.erased)),
            ("ruling", call.ruling.map(|ruling| format!("{ruling}{rule}"))),
            ("approval", text(&call.approval)),
            ("late", call.late.then(|| "recorded only after it ran, so no rule saw it".to_owned())),
            ("shadow", call.shadow.then(|| "the ruling was recorded, and not enforced".to_owned())),
            ("command", call.unread.map(|unread| format!("{unread}: the rules could not see all that it does"))),
            ("policy digest", text(&call.policy_digest)),
            ("case", Some(call.case_id.to_string()).filter(|id| !id.is_empty())),
            ("ledger id", text(&call.ledger_id)),
            ("mode", text(&call.mode)),
            ("replaces", call.predecessor.as_ref().map(|old| old.found.clone())),
            ("key provider", text(&call.key_provider)),
            ("session", Some(call.session_id.to_string()).filter(|_| call.session_id != call.case_id)),
            ("agent", text(&call.agent)),
            ("call id", text(&call.call_id)),
            (
                "recorded by",
                call.actor.as_ref().zip(call.host.as_ref()).map(|(actor, host)| format!("{actor} on {host}")),
            ),
            ("examiner", text(&call.examiner)),
            ("phase", text(&call.phase)),
            ("item", call.item_id.as_ref().map(|id| format!("{id} {}", text(&call.evidence).unwrap_or_default()))),
            ("evidence", call.evidence_checked.max(last.evidence_checked).map(|seen| words_for(seen).to_owned())),
            ("later", call.closed_at.map(|close| format!("added after the case was closed at entry {close}"))),
            (
                "tool version",
                self.result
                    .as_ref()
                    .and_then(|result| text(&result.prefix.tool_version))
                    .or(sourced(&call.tool_version, |all| all.tool_version)),
            ),
            ("kernel", sourced(&call.kernel_version, |all| all.kernel_version)),
            ("sandbox", sourced(&call.sandbox_version, |all| all.sandbox_version)),
            ("root fs SHA-256", sourced(&call.rootfs_sha256, |all| all.rootfs_sha256)),
            ("trace", call.trace_id.zip(call.span_id).map(|(trace, span)| format!("{trace}, span {span}"))),
        ];
        let entries = self.entries().map(|entry| {
            ("entry", Some(format!("{} {}, hash {}", entry.prefix.seq, entry.prefix.event_type, entry.hash)))
        });
        facts.into_iter().chain(entries).filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl Entry {
    /// A command line as it would be typed, and any other arguments as JSON.
    pub fn arguments_in_short(&self) -> String {
        let Some(arguments) = self.content("arguments") else {
            return format!("({})", self.body_absent.map_or("not kept", Absence::as_str));
        };
        match arguments.member("argv").and_then(|argv| argv.to::<Vec<String>>().ok()) {
            Some(argv) => argv.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
            None => arguments
                .member("command")
                .and_then(|command| command.to().ok())
                .unwrap_or_else(|| arguments.to_string()),
        }
    }
}

fn words_for(seen: EvidenceCheck) -> &'static str {
    match seen {
        EvidenceCheck::Metadata => "its metadata was as expected; its content was not checked",
        EvidenceCheck::InDoubt => "IN DOUBT: an item had changed or was missing; see `callseal evidence list`",
    }
}
