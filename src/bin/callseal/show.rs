//! `callseal show`

use std::io::Write;
use std::process::ExitCode;

use callseal::entry::EventType;
use callseal::read::{Entry, Integrity, Reader, Row};
use callseal::text::harmless;

use crate::terminal::{BAD, DOUBTFUL, FAINT, STRONG, json_line, print};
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
        let row = match &self.entry {
            Some(id) => named(&reader, id)?,
            // Damage after the newest call that can be read is shown instead: it may be a newer one.
            None => reader.last(1, |row| row.entry.prefix.event_type == EventType::ToolCall)?.next().transpose()?,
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

fn named(reader: &Reader, id: &str) -> Result<Option<Row>, callseal::Error> {
    if let Some(row) = id.parse().ok().map(|seq| reader.row(seq)).transpose()?.flatten() {
        return Ok(Some(row));
    }
    reader.find(|Entry { prefix, .. }| {
        prefix.entry_id.to_string().eq_ignore_ascii_case(id) || prefix.call_id.as_deref() == Some(id)
    })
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
        let (outcome, style) = (row.state(), crate::table::style_of(row));
        write!(out, "  {style}{outcome}{style:#}")?;
    }
    writeln!(out)?;
    for (name, value) in row.facts().into_iter().chain(trace_link.map(|link| ("trace link", link))) {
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
