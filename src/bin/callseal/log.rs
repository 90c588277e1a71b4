//! `callseal log`

use std::io::Write;
use std::process::ExitCode;

use anstyle::Style;
use callseal::entry::{Approval, EventType, TraceId};
use callseal::read::{Entry, Integrity, Reader, Row};
use callseal::text::shell_word;
use callseal::trace::TraceParent;
use callseal::{BoxError, Outcome};

use crate::Options;
use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, clipped, duration, json_line, print, read_secret, say};

#[derive(clap::Args)]
pub struct Log {
    /// How many rows to list, counting back from the newest [default: 20, or all that a filter finds]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// List every row
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Only the calls in this trace, given by its id or a traceparent
    #[arg(long, value_name = "ID", value_parser = trace_id)]
    trace: Option<TraceId>,
    /// Only the calls that a secret passed through; the secret is read from standard input
    #[arg(long)]
    secret: bool,
    /// Print a line of JSON for each row
    #[arg(long)]
    json: bool,
}

fn trace_id(typed: &str) -> Result<TraceId, String> {
    typed.parse().map(|parent: TraceParent| parent.trace_id).or_else(|_| typed.replace('-', "").parse())
}

impl Log {
    pub fn execute(self, options: &Options) -> crate::Outcome {
        let reader = options.reader(&options.home()?)?;
        let limit = self.limit.unwrap_or(if self.all || self.trace.is_some() || self.secret { usize::MAX } else { 20 });
        let passed_through = if self.secret { Some(reader.passed_through(&read_secret()?)?) } else { None };
        let keep = |row: &Row| {
            self.trace.is_none_or(|trace| row.entry.prefix.trace_id == Some(trace))
                && passed_through.as_ref().is_none_or(|test| test(row))
        };
        print(|out| list(out, &reader, limit, keep, self.json))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn list(
    out: &mut dyn Write,
    reader: &Reader,
    limit: usize,
    keep: impl Fn(&Row) -> bool,
    json: bool,
) -> Result<(), BoxError> {
    let (mut listed, mut unchecked) = (0, None);
    for row in reader.last(limit, |row| row.is_listed() && keep(row))? {
        let row = row?;
        if let Integrity::Unchecked(why) = &row.entry.integrity {
            unchecked = Some(why.clone());
        }
        if json {
            json_line(out, &row)?;
        } else {
            if listed == 0 {
                writeln!(
                    out,
                    "{FAINT}{:>6}  {:19}  {:16}  {:10}  {:>8}  ARGUMENTS{FAINT:#}",
                    "SEQ", "TIME (UTC)", "TOOL", "OUTCOME", "TOOK"
                )?;
            }
            write_row(out, &row)?;
        }
        listed += 1;
    }
    out.flush()?;
    if listed == 0 {
        say("no calls to list");
    }
    if let Some(why) = unchecked {
        say(format_args!("rows marked ? could not be checked: {why}"));
    }
    Ok(())
}

fn write_row(out: &mut dyn Write, row: &Row) -> std::io::Result<()> {
    let prefix = &row.entry.prefix;
    if let Integrity::Damaged(how) = &row.entry.integrity {
        let seq = if prefix.seq == 0 { "?".to_owned() } else { prefix.seq.to_string() };
        return writeln!(out, "{BAD}{seq:>6}  DAMAGED: {}; run `callseal verify`{BAD:#}", clipped(how, 120));
    }
    let doubt = if row.entries().all(|entry| entry.integrity == Integrity::Sound) { ' ' } else { '?' };
    let time = prefix.timestamp_utc.0.format("%F %T");
    if prefix.event_type != EventType::ToolCall {
        let later = if prefix.closed_at.is_some() { ", after the close" } else { "" };
        let text = |name| row.entry.content(name).map(|value| value.to().unwrap_or_else(|_| value.to_string()));
        let about = [
            prefix.item_id.as_deref().map(Into::into),
            prefix.evidence.map(|state| state.to_string()),
            text("custody"),
            text("text"),
            text("path"),
        ];
        let about = clipped(&about.into_iter().flatten().collect::<Vec<String>>().join(" "), 110);
        return writeln!(
            out,
            "{:>6}{doubt} {time}  {FAINT}({}{later}){FAINT:#} {about}",
            prefix.seq, prefix.event_type
        );
    }
    let (outcome, style) = outcome(row);
    let flags = [
        prefix.ruling.filter(|_| prefix.shadow).map(|ruling| format!("(would {ruling}) ")),
        prefix.unread.map(|unread| format!("({unread}) ")),
        prefix.late.then(|| "(recorded late) ".to_owned()),
    ];
    let flags: String = flags.into_iter().flatten().collect();
    let took = row.result.as_ref().and_then(|result| result.prefix.duration_us).map(duration).unwrap_or_default();
    let tool = clipped(prefix.tool.as_deref().unwrap_or_default(), 32);
    writeln!(
        out,
        "{:>6}{doubt} {time}  {tool:16}  {style}{outcome:10}{style:#}  {took:>8}  {}",
        prefix.seq,
        clipped(&format!("{flags}{}", gist(&row.entry)), 80)
    )
}

pub fn outcome(row: &Row) -> (&'static str, Style) {
    match row.outcome() {
        Some(Outcome::Success) => ("success", GOOD),
        Some(Outcome::Denied) if row.entry.prefix.approval == Some(Approval::Deferred) => ("paused", DOUBTFUL),
        Some(denied @ Outcome::Denied) => (denied.as_str(), BAD),
        Some(other) => (other.as_str(), DOUBTFUL),
        None => ("unfinished", DOUBTFUL),
    }
}

/// A command line as it would be typed, and any other arguments as JSON.
pub fn gist(call: &Entry) -> String {
    let Some(arguments) = call.content("arguments") else { return "(not kept)".into() };
    match arguments.member("argv").and_then(|argv| argv.to::<Vec<String>>().ok()) {
        Some(argv) => argv.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
        None => {
            arguments.member("command").and_then(|command| command.to().ok()).unwrap_or_else(|| arguments.to_string())
        }
    }
}
