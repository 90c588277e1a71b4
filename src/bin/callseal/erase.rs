//! `callseal erase`

use std::io::{BufRead, IsTerminal, Write};
use std::process::ExitCode;

use callseal::entry::Ranges;
use callseal::erase::{Plan, Selection, retention_is_due, retention_plan};
use callseal::read::{Reader, Text};
use callseal::text::{count, harmless, size};
use callseal::{BoxError, Home, Recorder};

use crate::table::Table;
use crate::terminal::{print, read_secret, say};
use crate::{Options, Outcome};

const PREVIEWED: usize = 10;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
#[command(
    after_help = "Shows what would go, and asks. Exits 1 if you decline, or if some of what was asked for remains."
)]
pub struct Erase {
    /// These entries, such as 7 or 7,10-20; a call goes with its result
    #[arg(long, group = "what", value_name = "N", value_delimiter = ',', value_parser = run_of)]
    seq: Vec<[u64; 2]>,
    /// This session's calls, results and notes
    #[arg(long, group = "what", value_name = "ID")]
    session: Option<String>,
    /// The calls and results older than an age or a date, such as 90d or 2027-01-31
    #[arg(long, group = "what", value_name = "TIME", value_parser = crate::filters::time)]
    older_than: Option<chrono::DateTime<chrono::Utc>>,
    /// Every entry that holds a text, in any letter case; the text is read from standard input
    #[arg(long, group = "what")]
    text: bool,
    /// What the `retention_days` setting calls for, without asking
    #[arg(long, group = "what")]
    retention: bool,
    /// Only finish an erasure that was interrupted
    #[arg(long, group = "what")]
    finish: bool,
    /// Why; this is recorded
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["retention", "finish", "dry_run"])]
    reason: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only show what would go
    #[arg(long)]
    dry_run: bool,
}

fn run_of(typed: &str) -> Result<[u64; 2], &'static str> {
    let (first, last) = typed.split_once(['-', '–']).unwrap_or((typed, typed));
    let run =
        first.trim().parse().ok().zip(last.trim().parse().ok()).filter(|(first, last)| (1..=*last).contains(first));
    run.map(Into::into).ok_or("give an entry's number, or a run such as 10-20")
}

impl Erase {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home_with_progress()?;
        let dir = options.ledger(&home)?;
        let end = Reader::open(&dir, &home)?.end()?;
        if let Some([_, past]) = self.seq.iter().find(|[_, last]| *last > end) {
            return Err(format!("the ledger ends at entry {end}, and has no entry {past}; nothing was erased").into());
        }
        let selection = match (self.session, self.older_than) {
            (Some(session), _) => Selection::Session(session),
            (_, Some(time)) => Selection::Before(time),
            _ if self.text => Selection::Holding(Text::new(&read_secret()?)?),
            _ => Selection::Entries(self.seq.into()),
        };
        let (plan, reason) = if self.retention {
            retention_plan(&dir, &home)?
        } else {
            (Plan::new(&dir, &home, &selection)?, "finishing".to_owned())
        };
        print(|out| preview(out, &plan, &Reader::open(&dir, &home)?))?;
        let remains = if plan.out_of_reach.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        if plan.is_empty() || self.dry_run {
            return Ok(remains);
        }
        if !(self.yes || self.retention || (plan.entries.is_empty() && plan.torn_files == 0) || is_confirmed()?) {
            say("nothing was erased; add --yes to do it without being asked");
            return Ok(ExitCode::FAILURE);
        }
        let waiting = || say("waiting for a reader of the ledger, such as `verify` or a pager, to finish");
        let recorded = plan.carry_out(&self.reason.unwrap_or(reason), waiting)?;
        let record = if recorded.is_empty() { String::new() } else { format!(", as {recorded} records") };
        print(|out| {
            Ok(writeln!(
                out,
                "Erased{record}. Backups, exports and spans that were made earlier still hold what they held."
            )?)
        })?;
        Ok(remains)
    }
}

fn preview(out: &mut (dyn Write + Send), plan: &Plan, reader: &Reader) -> Result<(), BoxError> {
    let bodies = |entries: &Ranges| count(entries.count(), "body", "bodies");
    if !plan.entries.is_empty() {
        writeln!(out, "This erases {} ({}) for good: {}.", bodies(&plan.entries), size(plan.bytes), plan.entries)?;
        let (mut table, mut shown) = (Table::new(out, false), Vec::new());
        for seq in plan.entries.runs().iter().flat_map(|[first, last]| *first..=*last).take(2 * PREVIEWED) {
            if let Some(row) =
                reader.row(seq)?.filter(|row| shown.len() < PREVIEWED && !shown.contains(&row.entry.prefix.seq))
            {
                shown.push(row.entry.prefix.seq);
                table.add(&row, None)?;
            }
        }
    }
    if plan.torn_files > 0 {
        writeln!(
            out,
            "It removes {}, which could hold a copy.",
            count(plan.torn_files, "file of torn bytes", "files of torn bytes")
        )?;
    }
    if !plan.open_calls.is_empty() {
        writeln!(
            out,
            "No result has come yet for {}. If one comes, it is recorded whole: erase again then.",
            plan.open_calls
        )?;
    }
    if !plan.pending.is_empty() {
        writeln!(out, "It finishes an earlier erasure of {}: {}.", bodies(&plan.pending), plan.pending)?;
    }
    if plan.is_empty() {
        writeln!(out, "No body matches, or those that did are erased already.")?;
    }
    Ok(plan.out_of_reach.iter().try_for_each(|why| writeln!(out, "NOT ERASED: {}.", harmless(why)))?)
}

/// Asks on the terminal, since standard input may have carried the text.
fn is_confirmed() -> Result<bool, BoxError> {
    let Some(terminal) = std::fs::File::open("/dev/tty").ok().filter(|_| std::io::stderr().is_terminal()) else {
        return Ok(false);
    };
    eprint!("Erase? [y/N] ");
    let answer = std::io::BufReader::new(terminal).lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// A command that ends with its call leaves the retention setting to a process of its own.
pub fn retain_in_background(options: &Options, recorder: &Recorder, home: &Home) {
    if retention_is_due(recorder.dir(), home) {
        options.in_background(recorder, &["erase", "--retention"]);
    }
}
