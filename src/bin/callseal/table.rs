//! Lists rows, for each command that does.

use std::io::Write;
use std::path::Path;

use anstyle::Style;
use callseal::BoxError;
use callseal::entry::EventType;
use callseal::read::{Integrity, Row};
use callseal::text::duration;

use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, clipped, json_line, say};

/// Rows for a terminal, or as lines of JSON.
pub struct Table<'a> {
    pub out: &'a mut (dyn Write + Send),
    json: bool,
    is_empty: bool,
    unchecked: Option<String>,
}

#[derive(serde::Serialize)]
struct InLedger<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    ledger: Option<&'a str>,
    #[serde(flatten)]
    row: &'a Row,
}

impl<'a> Table<'a> {
    pub fn new(out: &'a mut (dyn Write + Send), json: bool) -> Self {
        Self { out, json, is_empty: true, unchecked: None }
    }

    pub fn add(&mut self, row: &Row, ledger: Option<&Path>) -> Result<(), BoxError> {
        let (is_first, ledger) =
            (std::mem::take(&mut self.is_empty), ledger.and_then(Path::file_name).map(|name| name.to_string_lossy()));
        if let Integrity::Unchecked(why) = &row.entry.integrity {
            self.unchecked = Some(why.clone());
        }
        if self.json {
            return json_line(self.out, &InLedger { ledger: ledger.as_deref(), row });
        }
        let column = |text: &str| if ledger.is_some() { format!("{:20} ", clipped(text, 20)) } else { String::new() };
        if is_first {
            let first = column("LEDGER");
            writeln!(
                self.out,
                "{FAINT}{first}{:>6}  {:19}  {:16}  {:10}  {:>8}  ARGUMENTS{FAINT:#}",
                "SEQ", "TIME (UTC)", "TOOL", "OUTCOME", "TOOK"
            )?;
        }
        write!(self.out, "{}", column(ledger.as_deref().unwrap_or_default()))?;
        Ok(write_row(self.out, row)?)
    }

    pub fn end(self) -> Result<(), BoxError> {
        self.out.flush()?;
        self.is_empty.then(|| say("no calls to list"));
        self.unchecked.inspect(|why| say(format_args!("rows marked ? could not be checked: {why}")));
        Ok(())
    }
}

fn write_row(out: &mut dyn Write, row: &Row) -> std::io::Result<()> {
    let prefix = &row.entry.prefix;
    if let Integrity::Damaged(how) = &row.entry.integrity {
        let seq = if prefix.seq == 0 { "?".to_owned() } else { prefix.seq.to_string() };
        return writeln!(out, "{BAD}{seq:>6}  DAMAGED: {}; run `callseal verify`{BAD:#}", clipped(how, 120));
    }
    let doubt = if row.entries().all(|entry| entry.integrity == Integrity::Sound) { ' ' } else { '?' };
    write!(out, "{:>6}{doubt} {}  ", prefix.seq, prefix.timestamp_utc.0.format("%F %T"))?;
    if prefix.event_type != EventType::ToolCall {
        let later = if prefix.closed_at.is_some() { ", after the close" } else { "" };
        return writeln!(out, "{FAINT}({}{later}){FAINT:#} {}", prefix.event_type, clipped(&row.gist(), 110));
    }
    let (tool, style) = (clipped(prefix.tool.as_deref().unwrap_or_default(), 32), style_of(row));
    let took = row.took().map(duration).unwrap_or_default();
    writeln!(out, "{tool:16}  {style}{:10}{style:#}  {took:>8}  {}", row.state(), clipped(&row.gist(), 80))
}

pub fn style_of(row: &Row) -> Style {
    match row.state() {
        "success" => GOOD,
        "denied" | "damaged" => BAD,
        _ => DOUBTFUL,
    }
}
