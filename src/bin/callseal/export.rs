//! `callseal export`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use callseal::BoxError;
use callseal::export::{to_file, write_aat, write_bundle, write_csv};
use callseal::text::{count, harmless, shell_word};

use crate::filters::Filters;
use crate::terminal::{print, say};
use crate::{Options, Outcome};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A signed folder that anyone can check with the public key
    Bundle,
    /// A row for each call, for a spreadsheet
    Csv,
    /// A folder with a signed Agent Audit Trail file for each session
    Aat,
}

#[derive(clap::Args)]
pub struct Export {
    #[arg(long, ignore_case = true, value_name = "NAME")]
    format: Format,
    /// A new folder; for csv a file, or - for standard output
    #[arg(long, short, value_name = "PATH")]
    output: PathBuf,
    /// Leave arguments, results and notes out of a bundle
    #[arg(long, visible_alias = "no-bodies")]
    without_bodies: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Export {
    pub fn execute(self, options: &Options) -> Outcome {
        let (home, filter) = (options.home_with_progress()?, self.filters.build()?);
        let dir = options.ledger(&home)?;
        match self.format {
            Format::Bundle if !filter.is_empty() => {
                Err("a bundle holds the whole chain, so it takes no filter; try --without-bodies, or `callseal report`"
                    .into())
            }
            Format::Aat if !filter.is_empty() => Err(
                "an Agent Audit Trail holds whole sessions, so it takes no filter; hand over the files that you want"
                    .into(),
            ),
            Format::Csv if self.without_bodies => Err("--without-bodies is for a bundle; leave it out".into()),
            Format::Bundle => {
                let (entries, vkey) = write_bundle(&dir, &home, &self.output, self.without_bodies)?;
                let output = harmless(&shell_word(&self.output.to_string_lossy())).into_owned();
                print(|out| {
                    writeln!(out, "Wrote {} to {output}.", count(entries, "entry", "entries"))?;
                    Ok(writeln!(
                        out,
                        "Give the receiver this command by another way than the bundle:\n  callseal verify {output} --bundle --vkey {vkey}"
                    )?)
                })?;
                Ok(ExitCode::SUCCESS)
            }
            Format::Aat => {
                let (sessions, closed) = write_aat(&dir, &home, &self.output)?;
                let (sessions, output) = (count(sessions, "session", "sessions"), self.output.to_string_lossy());
                print(|out| {
                    Ok(writeln!(
                        out,
                        "Wrote {sessions} ({closed} closed) to {}, with the public key in keys.json and public.pem.",
                        harmless(&output)
                    )?)
                })?;
                Ok(ExitCode::SUCCESS)
            }
            Format::Csv => {
                let (reader, mut damaged) = (options.reader(&home)?, 0);
                write_to(&self.output, &dir, &home, |out| write_csv(out, &reader, &filter).map(|rows| damaged = rows))?;
                (damaged > 0).then(|| {
                    say(format_args!(
                        "{} marked as damaged; run `callseal verify`",
                        count(damaged, "row is", "rows are")
                    ))
                });
                Ok(if damaged > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
            }
        }
    }
}

pub fn write_to(
    output: &Path,
    ledger: &Path,
    home: &callseal::Home,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    if output == Path::new("-") {
        return print(write);
    }
    to_file(output, ledger, home, write)?;
    print(|out| Ok(writeln!(out, "Wrote {}.", harmless(&output.to_string_lossy()))?))
}
