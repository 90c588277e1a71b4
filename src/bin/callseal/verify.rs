//! `callseal verify`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use callseal::key::VerifierKey;
use callseal::text::{count, harmless};
use callseal::verify::{Report, Requirement, Severity, Status, Verdict, verify_with};

use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, json_line, print, progress};
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if no damage was found, 1 if there is damage, a rule of its format is broken or a demand is unmet, and 2 if it could not check or there was nothing to check."
)]
pub struct Verify {
    /// A ledger, a folder of ledgers, a bundle, a proof, or another tool's log [default: the ledger in use]
    path: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also hash the evidence and the calls' files again, as they lie on disk now
    #[arg(long)]
    files: bool,
    /// Fail unless it is a bundle, with a signed manifest of every file
    #[arg(long)]
    bundle: bool,
    #[command(flatten)]
    keys: Keys,
    /// Fail unless this claim is proved; or, as CLAIM=conditional, at least that; may be repeated
    #[arg(long, value_name = "CLAIM")]
    require: Vec<Requirement>,
    /// Fail if an entry has gone without an anchor for longer than this, such as 1h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    max_unanchored: Option<std::time::Duration>,
}

// What the reader brings to check a log with. As a doc comment this would head the help of each command that takes it.
#[derive(clap::Args)]
#[group(id = "reader")]
pub struct Keys {
    /// The ledger's public key, from `callseal key show` by way of someone you trust
    #[arg(long, value_name = "KEY")]
    vkey: Option<VerifierKey>,
    /// For an Agent Audit Trail: the signers' public keys, as JWK or PEM
    #[arg(long, value_name = "FILE", conflicts_with = "vkey")]
    keys: Option<PathBuf>,
    /// For an Agent Audit Trail: the revision of the draft to hold it to, 00 to 11 [default: 09]
    #[arg(long, value_name = "NN", allow_hyphen_values = true, value_parser = |typed: &str| typed.trim_start_matches('-').parse::<u8>())]
    aat_revision: Option<u8>,
    /// For a Verdict ledger: its HMAC key, in hex
    #[arg(long, value_name = "FILE", conflicts_with = "vkey")]
    hmac_key_file: Option<PathBuf>,
}

impl Keys {
    pub fn options(self) -> callseal::verify::Options {
        let Self { vkey, keys: keys_file, aat_revision, hmac_key_file } = self;
        callseal::verify::Options { vkey, keys_file, aat_revision, hmac_key_file, ..Default::default() }
    }
}

impl Verify {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home_with_progress()?;
        let demands = callseal::verify::Options {
            require: self.require,
            max_unanchored: self.max_unanchored,
            files: self.files,
            bundle: self.bundle,
            ..self.keys.options()
        };
        let report = verify_with(options.named_or_ledger(self.path, &home)?, &home, &demands, progress())?;
        print(|out| if self.json { json_line(out, &report) } else { Ok(write_report(out, &report)?) })?;
        Ok(ExitCode::from(match report.status {
            Status::Intact => 0,
            Status::Damaged | Status::Nonconforming | Status::Unmet => 1,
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
    if !report.format.starts_with("callseal") {
        writeln!(out, "{FAINT}format{FAINT:#}  {}", report.format)?;
    }
    if let Some(aat) = &report.aat {
        writeln!(out, "{FAINT}rules{FAINT:#}   {}", aat.rules)?;
        writeln!(
            out,
            "{FAINT}draft{FAINT:#}   verdict {}, completeness {}, merkle {}",
            aat.verdict, aat.completeness, aat.merkle
        )?;
    }
    for part in &report.ledgers {
        let (name, style) =
            (part.path.file_name().unwrap_or_default().to_string_lossy(), if part.ok { GOOD } else { BAD });
        writeln!(
            out,
            "        {style}{:9}{style:#}  {}: {}",
            part.status,
            harmless(&name),
            count(part.entries, "entry", "entries")
        )?;
    }
    if report.format == "callseal-bundle" && report.ok {
        writeln!(out, "{FAINT}bundle{FAINT:#}  every file matches the signed manifest")?;
    }
    if let Some(head) = report.head {
        writeln!(out, "{FAINT}head{FAINT:#}    entry {}, hash {}", head.seq, head.hash)?;
    }
    if let Some(tree) = report.tree {
        writeln!(out, "{FAINT}tree{FAINT:#}    size {}, root {}", tree.size, tree.root)?;
    }
    write_anchors(out, report)?;
    report.closed_at.iter().try_for_each(|seq| writeln!(out, "{FAINT}closed{FAINT:#}  at entry {seq}"))?;
    report
        .files_matching
        .iter()
        .try_for_each(|files| writeln!(out, "{FAINT}files{FAINT:#}   {files} hashed again and matching"))?;
    if report.evidence_items > 0 && report.files_matching.is_none() {
        let items = count(report.evidence_items, "item", "items");
        writeln!(out, "{FAINT}files{FAINT:#}   {items} of evidence not hashed now; add --files for that")?;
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
    report.entry.iter().try_for_each(|entry| {
        writeln!(out).and_then(|()| crate::show::write_row(out, &entry.clone().into(), None, true))
    })
}

fn write_anchors(out: &mut dyn Write, report: &Report) -> std::io::Result<()> {
    for place in &report.anchors {
        let weak = if place.weak { "; weak, since whoever holds this host can change it too" } else { "" };
        let matching = count(place.checkpoints, "matching checkpoint", "matching checkpoints");
        writeln!(
            out,
            "{FAINT}anchor{FAINT:#}  {}: {matching}, through entry {}{weak}",
            harmless(&place.place),
            place.through
        )?;
    }
    let (anchored, end) = (report.anchored_through, report.head.map_or(0, |head| head.seq));
    let tail = if report.mac_through >= end {
        if report.aat.is_some() { "chain and signatures only" } else { "chain and MAC only" }
    } else {
        "chain only"
    };
    let ranges = [
        (anchored > 0).then(|| format!("1–{anchored} anchored")),
        (end > anchored).then(|| format!("{}–{end} {tail}", anchored + 1)),
    ];
    if report.status == Status::Damaged || end == 0 {
        return Ok(());
    }
    writeln!(out, "{FAINT}ranges{FAINT:#}  {}", ranges.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The headline and the findings.
pub fn write_verdict(out: &mut dyn Write, report: &Report) -> std::io::Result<()> {
    let entries = count(report.entries, "entry", "entries");
    match report.status {
        Status::Unmet => {
            writeln!(out, "{BAD}NOT MET{BAD:#}: no damage was found, but this does not show what you asked for.")?
        }
        Status::Intact if report.format == "callseal-proof" => writeln!(out, "{GOOD}The proof holds.{GOOD:#}")?,
        Status::Intact => {
            let calls = count(report.calls, "call", "calls");
            writeln!(out, "{GOOD}No damage found{GOOD:#} in {entries} ({calls}, {} denied).", report.denied_calls)?;
        }
        Status::Damaged
            if report
                .findings
                .iter()
                .all(|finding| finding.severity != Severity::Damage || finding.kind.is_about_files()) =>
        {
            writeln!(
                out,
                "{BAD}CHANGED{BAD:#}: no damage was found in the ledger, but files that it names have changed."
            )?;
        }
        Status::Nonconforming => {
            writeln!(out, "{BAD}NOT CONFORMING{BAD:#}: no damage was found, but it breaks rules of its format.")?
        }
        Status::Damaged => writeln!(out, "{BAD}DAMAGED{BAD:#}: this is not as it was written.")?,
        Status::Unchecked if report.format == "callseal-proof" => {
            writeln!(out, "{DOUBTFUL}COULD NOT CHECK{DOUBTFUL:#} the proof.")?
        }
        Status::Unchecked if report.entries == 0 => writeln!(out, "{DOUBTFUL}NOTHING TO CHECK{DOUBTFUL:#}")?,
        Status::Unchecked => writeln!(
            out,
            "{DOUBTFUL}COULD NOT CHECK{DOUBTFUL:#} all that bears on these {entries}. That is neither damage nor a pass."
        )?,
    }
    let mut is_apart = report.status == Status::Nonconforming;
    for finding in &report.findings {
        if finding.severity == Severity::Nonconforming && !std::mem::replace(&mut is_apart, true) {
            writeln!(out, "Apart from that, it breaks rules of its format:")?;
        }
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
