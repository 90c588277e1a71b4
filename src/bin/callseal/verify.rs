//! `callseal verify`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use callseal::text::{count, harmless};
use callseal::verify::{Report, Severity, Status, Verdict, verify};

use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, json_line, print};
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if no damage was found, 1 if there is damage, and 2 if it could not check or there was nothing to check."
)]
pub struct Verify {
    /// A ledger's folder, or a file of entries [default: the ledger in use]
    path: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let report = verify(self.path.map_or_else(|| options.ledger(&home), Ok)?, &home)?;
        print(|out| if self.json { json_line(out, &report) } else { Ok(write_report(out, &report)?) })?;
        Ok(ExitCode::from(match report.status {
            Status::Intact => 0,
            Status::Damaged => 1,
            Status::Unchecked => 2,
        }))
    }
}

pub fn write_report(out: &mut dyn Write, report: &Report) -> std::io::Result<()> {
    write_verdict(out, report)?;
    if report.entries == 0 && report.status == Status::Unchecked {
        return Ok(());
    }
    writeln!(out)?;
    let case = report.case.as_ref().map(|case| format!(" (case {})", case.case_id)).unwrap_or_default();
    writeln!(out, "{FAINT}ledger{FAINT:#}  {}", harmless(&format!("{}{case}", report.path.display())))?;
    if let Some(head) = report.head {
        writeln!(out, "{FAINT}head{FAINT:#}    entry {}, hash {}", head.seq, head.hash)?;
    }
    writeln!(out)?;
    for (name, claim) in report.claims.named() {
        let style = match claim.verdict {
            Verdict::Proved => GOOD,
            Verdict::Conditional => DOUBTFUL,
            Verdict::Unprovable => FAINT,
            Verdict::Refuted => BAD,
        };
        let range = claim.range.map(|[first, last]| format!("{first}–{last}: ")).unwrap_or_default();
        writeln!(
            out,
            "{STRONG}{name:10}{STRONG:#}  {style}{:11}{style:#}  {range}{}",
            claim.verdict,
            harmless(&claim.rests_on)
        )?;
        if let Some(step) = &claim.raise_by {
            writeln!(out, "{:25}{FAINT}next: {}{FAINT:#}", "", harmless(step))?;
        }
    }
    Ok(())
}

/// The headline and the findings.
pub fn write_verdict(out: &mut dyn Write, report: &Report) -> std::io::Result<()> {
    let entries = count(report.entries, "entry", "entries");
    match report.status {
        Status::Intact => {
            let calls = count(report.calls, "call", "calls");
            writeln!(out, "{GOOD}No damage found{GOOD:#} in {entries} ({calls}, {} denied).", report.denied_calls)?;
        }
        Status::Damaged => writeln!(out, "{BAD}DAMAGED{BAD:#}: this ledger is not as it was written.")?,
        Status::Unchecked if report.entries == 0 => writeln!(out, "{DOUBTFUL}NOTHING TO CHECK{DOUBTFUL:#}")?,
        Status::Unchecked => {
            writeln!(out, "{DOUBTFUL}COULD NOT CHECK{DOUBTFUL:#} {entries}. That is neither damage nor a pass.")?
        }
    }
    for finding in &report.findings {
        let style = if finding.severity == Severity::Damage { BAD } else { DOUBTFUL };
        let place = match (finding.line, &finding.file, finding.file_line) {
            (Some(line), Some(file), Some(within)) if within != line || file != "ledger.jsonl" => {
                format!(" at line {line} ({file}:{within})")
            }
            (Some(line), ..) => format!(" at line {line}"),
            _ => String::new(),
        };
        writeln!(out, "  {style}{}{style:#}{}: {}", finding.kind, harmless(&place), harmless(&finding.message))?;
    }
    Ok(())
}
