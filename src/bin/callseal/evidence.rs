//! `callseal evidence`

use std::path::PathBuf;
use std::process::ExitCode;

use callseal::case::{Evidence as NewEvidence, Item};
use callseal::entry::Hash;
use callseal::text::{harmless, size};

use crate::terminal::{BAD, FAINT, GOOD, json_line, print, progress, say};
use crate::{Options, Outcome};

#[derive(clap::Subcommand)]
pub enum Evidence {
    /// Hash a file, folder or disk, and register it
    Add {
        path: PathBuf,
        /// Its item id [default: E1, E2, …]
        #[arg(long)]
        id: Option<String>,
        /// Where it came from
        #[arg(long, value_name = "TEXT")]
        source: Option<String>,
        /// The SHA-256 that was taken at acquisition; it is refused if that differs
        #[arg(long, value_name = "HEX")]
        sha256: Option<Hash>,
    },
    /// Hash every item again and record the result; exits 1 if one has changed
    Check,
    /// List the items as the ledger last saw them
    List {
        /// Print a line of JSON for each
        #[arg(long)]
        json: bool,
    },
}

impl Evidence {
    pub fn execute(self, options: &Options) -> Outcome {
        match self {
            Self::Add { path, id, source, sha256 } => {
                let evidence = id.into_iter().fold(NewEvidence::new(path), NewEvidence::id);
                let evidence = source.into_iter().fold(evidence, NewEvidence::source);
                let evidence = sha256.into_iter().fold(evidence, NewEvidence::acquisition_sha256);
                report(&[options.case_recorder(options.home()?)?.add_evidence(evidence, progress())?])
            }
            Self::Check => report(&options.case_recorder(options.home()?)?.check_evidence(progress())?),
            Self::List { json: false } => {
                report(&options.reader(&options.home()?)?.evidence()?).map(|_| ExitCode::SUCCESS)
            }
            Self::List { json: true } => {
                let items = options.reader(&options.home()?)?.evidence()?;
                print(|out| items.iter().try_for_each(|item| json_line(out, item))).map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

/// Prints the items, and fails if any is not as it was registered.
pub fn report(items: &[Item]) -> Outcome {
    if items.is_empty() {
        say("no evidence is registered");
    }
    print(|out| {
        for Item { id, registered, state, source, .. } in items {
            let style = if state.is_sound() { GOOD } else { BAD };
            writeln!(
                out,
                "{}  {style}{state}{style:#}  {} ({})",
                harmless(id),
                harmless(&registered.path),
                size(registered.bytes)
            )?;
            writeln!(out, "    {FAINT}SHA-256{FAINT:#} {}", registered.sha256)?;
            source.iter().try_for_each(|source| writeln!(out, "    {FAINT}source{FAINT:#}  {}", harmless(source)))?;
        }
        Ok(())
    })?;
    Ok(if items.iter().all(|item| item.state.is_sound()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
