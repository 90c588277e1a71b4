//! `callseal log`

use std::io::Write;
use std::process::ExitCode;

use anstyle::Style;
use callseal::entry::EventType;
use callseal::read::{Integrity, Reader, Row};
use callseal::text::shell_word;
use callseal::{BoxError, Outcome};

use crate::Options;
use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, clipped, duration, json_line, print, say};

#[derive(clap::Args)]
pub struct Log {
    /// How many rows to list, counting back from the newest
    #[arg(short = 'n', long, default_value_t = 20, value_name = "N")]
    limit: usize,
    /// List every row
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print a line of JSON for each row
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn execute(self, options: &Options) -> crate::Outcome {
        let reader = options.reader(&options.home()?)?;
        print(|out| list(out, &reader, if self.all { usize::MAX } else { self.limit }, self.json))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn list(out: &mut dyn Write, reader: &Reader, limit: usize, json: bool) -> Result<(), BoxError> {
    let (mut listed, mut unchecked) = (0, None);
    for row in reader.last(limit, |row| row.entry.prefix.event_type != EventType::CaseInit)? {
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
        return writeln!(out, "{:>6}{doubt} {time}  {FAINT}({}){FAINT:#}", prefix.seq, prefix.event_type);
    }
    let (outcome, style) = outcome(row);
    let took = row.result.as_ref().and_then(|result| result.prefix.duration_us).map(duration).unwrap_or_default();
    let tool = clipped(prefix.tool.as_deref().unwrap_or_default(), 32);
    writeln!(
        out,
        "{:>6}{doubt} {time}  {tool:16}  {style}{outcome:10}{style:#}  {took:>8}  {}",
        prefix.seq,
        clipped(&gist(row), 80)
    )
}

pub fn outcome(row: &Row) -> (&'static str, Style) {
    match row.outcome() {
        Some(Outcome::Success) => ("success", GOOD),
        Some(denied @ Outcome::Denied) => (denied.as_str(), BAD),
        Some(other) => (other.as_str(), DOUBTFUL),
        None => ("unfinished", DOUBTFUL),
    }
}

/// A command line as it would be typed, and any other arguments as JSON.
fn gist(row: &Row) -> String {
    let Some(arguments) = row.entry.content("arguments") else { return "(not kept)".into() };
    match arguments.member("argv").and_then(|argv| argv.to::<Vec<String>>().ok()) {
        Some(argv) => argv.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
        None => arguments.to_string(),
    }
}
