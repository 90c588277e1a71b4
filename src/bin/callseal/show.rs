//! `callseal show`

use std::io::Write;
use std::process::ExitCode;

use callseal::entry::{EventType, EvidenceCheck, Source, Sources};
use callseal::read::{Entry, Integrity, Row};
use callseal::text::harmless;

use crate::terminal::{BAD, DOUBTFUL, FAINT, STRONG, duration, json_line, print};
use crate::{Options, Outcome};

#[derive(clap::Args)]
pub struct Show {
    /// An entry's seq or id, or a call id [default: the newest call]
    entry: Option<String>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let reader = options.reader(&home)?;
        let is_wanted = |row: &Row| match &self.entry {
            Some(id) => row.entries().any(|entry| {
                entry.prefix.entry_id.to_string().eq_ignore_ascii_case(id)
                    || entry.prefix.call_id.as_deref() == Some(id)
            }),
            None => row.entry.prefix.event_type == EventType::ToolCall,
        };
        let by_seq =
            self.entry.as_ref().and_then(|seq| seq.parse().ok()).map(|seq| reader.row(seq)).transpose()?.flatten();
        let row = match by_seq {
            Some(row) => Some(row),
            None => reader.last(1, is_wanted)?.next().transpose()?,
        };
        let row = row.ok_or_else(|| {
            let wanted = self.entry.as_ref().map_or("call".to_owned(), |entry| format!("entry `{entry}`"));
            format!("this ledger has no {wanted}; `callseal log` lists what it has")
        })?;
        let trace_link = home.trace_link(&row.entry.prefix).map_err(crate::terminal::say).unwrap_or_default();
        print(|out| {
            if self.json {
                json_line(out, &Linked { row: &row, trace_link })
            } else {
                Ok(write_row(out, &row, trace_link, false)?)
            }
        })?;
        Ok(if row.entries().any(Entry::is_damaged) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

#[derive(serde::Serialize)]
struct Linked<'a> {
    #[serde(flatten)]
    row: &'a Row,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_link: Option<String>,
}

/// If the entry `is_alone`, as in a proof, the lack of a result says nothing.
pub fn write_row(out: &mut dyn Write, row: &Row, trace_link: Option<String>, is_alone: bool) -> std::io::Result<()> {
    for entry in row.entries() {
        match &entry.integrity {
            Integrity::Sound => {}
            Integrity::Unchecked(why) => {
                writeln!(out, "{DOUBTFUL}Entry {} is not checked: {}{DOUBTFUL:#}", entry.prefix.seq, harmless(why))?
            }
            Integrity::Damaged(how) if entry.prefix.seq == 0 => {
                return writeln!(out, "{BAD}DAMAGED: {}{BAD:#}", harmless(how));
            }
            Integrity::Damaged(how) => {
                writeln!(out, "{BAD}DAMAGED: do not rely on entry {}: {}{BAD:#}", entry.prefix.seq, harmless(how))?
            }
        }
    }
    let prefix = &row.entry.prefix;
    let title = harmless(prefix.tool.as_deref().unwrap_or(prefix.event_type.as_str()));
    write!(out, "{STRONG}{title}{STRONG:#}")?;
    if prefix.event_type == EventType::ToolCall && (row.outcome().is_some() || !is_alone) {
        let (outcome, style) = crate::log::outcome(row);
        write!(out, "  {style}{outcome}{style:#}")?;
    }
    writeln!(out)?;
    for (name, value) in facts(row).into_iter().chain(trace_link.map(|link| ("trace link", link))) {
        writeln!(out, "  {FAINT}{name:15}{FAINT:#} {}", harmless(&value))?;
    }
    for entry in row.entries() {
        let members = entry.body.as_ref().map(|body| body.members()).unwrap_or_default();
        for (name, value) in members.iter().filter(|(name, _)| name != "salt") {
            write!(out, "\n{}", value.outline(name))?;
        }
    }
    Ok(())
}

fn facts(row: &Row) -> Vec<(&'static str, String)> {
    fn text(value: &Option<impl ToString>) -> Option<String> {
        value.as_ref().map(ToString::to_string)
    }
    let (call, last) = (&row.entry.prefix, &row.result.as_ref().unwrap_or(&row.entry).prefix);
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
        ("ruling", call.ruling.map(|ruling| format!("{ruling}{rule}"))),
        ("approval", text(&call.approval)),
        ("late", call.late.then(|| "recorded only after it ran, so no rule saw it".to_owned())),
        ("shadow", call.shadow.then(|| "the ruling was recorded, and not enforced".to_owned())),
        ("command", call.unread.map(|unread| format!("{unread}: the rules could not see all that it does"))),
        ("policy digest", text(&call.policy_digest)),
        ("case", Some(call.case_id.to_string())),
        ("ledger id", text(&call.ledger_id)),
        ("mode", text(&call.mode)),
        ("replaces", call.predecessor.as_ref().map(|old| old.found.clone())),
        ("key provider", text(&call.key_provider)),
        ("session", Some(call.session_id.to_string()).filter(|_| call.session_id != call.case_id)),
        ("agent", text(&call.agent)),
        ("call id", text(&call.call_id)),
        ("recorded by", call.actor.as_ref().zip(call.host.as_ref()).map(|(actor, host)| format!("{actor} on {host}"))),
        ("examiner", text(&call.examiner)),
        ("phase", text(&call.phase)),
        ("item", call.item_id.as_ref().map(|id| format!("{id} {}", text(&call.evidence).unwrap_or_default()))),
        ("evidence", call.evidence_checked.max(last.evidence_checked).map(|seen| words_for(seen).to_owned())),
        ("later", call.closed_at.map(|close| format!("added after the case was closed at entry {close}"))),
        (
            "tool version",
            row.result
                .as_ref()
                .and_then(|result| text(&result.prefix.tool_version))
                .or(sourced(&call.tool_version, |all| all.tool_version)),
        ),
        ("kernel", sourced(&call.kernel_version, |all| all.kernel_version)),
        ("sandbox", sourced(&call.sandbox_version, |all| all.sandbox_version)),
        ("root fs SHA-256", sourced(&call.rootfs_sha256, |all| all.rootfs_sha256)),
        ("trace", call.trace_id.zip(call.span_id).map(|(trace, span)| format!("{trace}, span {span}"))),
    ];
    let entries = row
        .entries()
        .map(|entry| ("entry", Some(format!("{} {}, hash {}", entry.prefix.seq, entry.prefix.event_type, entry.hash))));
    facts.into_iter().chain(entries).filter_map(|(name, value)| Some((name, value?))).collect()
}

fn words_for(seen: EvidenceCheck) -> &'static str {
    match seen {
        EvidenceCheck::Metadata => "its metadata was as expected; its content was not checked",
        EvidenceCheck::InDoubt => "IN DOUBT: an item had changed or was missing; see `callseal evidence list`",
    }
}
