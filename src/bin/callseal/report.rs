//! `callseal report` and `callseal view`

use std::path::PathBuf;
use std::process::ExitCode;

use callseal::read::Filter;
use callseal::verify::Status;
use callseal::view::{Subject, Viewer, write_report};
use callseal::{BoxError, Home};

use crate::filters::Filters;
use crate::terminal::{print, say};
use crate::verify::Keys;
use crate::{Options, Outcome};

#[derive(clap::Args)]
pub struct Page {
    /// A ledger, a bundle, or another tool's log [default: the ledger in use]
    path: Option<PathBuf>,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    filters: Filters,
}

impl Page {
    fn open(self, options: &Options, home: Home) -> Result<(PathBuf, Subject, Filter), BoxError> {
        let path = options.named_or_ledger(self.path, &home)?;
        Ok((path.clone(), Subject::at(&path, home, self.keys.options()), self.filters.build()?))
    }
}

#[derive(clap::Args)]
#[command(after_help = "The report is written whatever it shows. Exits 1 if that is damage.")]
pub struct Report {
    /// The HTML file to write, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    page: Page,
}

impl Report {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home_with_progress()?;
        let ((path, subject, filter), mut status) = (self.page.open(options, home.clone())?, Status::Intact);
        crate::export::write_to(&self.output, &path, &home, |out| {
            write_report(out, &subject, &filter).map(|found| status = found)
        })?;
        if status != Status::Intact {
            say(format_args!("the report shows the ledger as {status}; `callseal verify` says why"));
        }
        Ok(if status == Status::Damaged { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

#[derive(clap::Args)]
pub struct View {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    page: Page,
}

impl View {
    pub fn execute(self, options: &Options) -> Outcome {
        let is_named = self.page.path.is_some();
        let (path, subject, filter) = self.page.open(options, options.home()?)?;
        if is_named && !path.exists() {
            return Err(callseal::Error::NoLedger(path).into());
        }
        let viewer = Viewer::bind(subject, filter, self.port)?;
        print(|out| Ok(writeln!(out, "{}", viewer.url())?))?;
        say("open that address in a browser; Ctrl-C stops it");
        viewer.serve()?;
        Ok(ExitCode::SUCCESS)
    }
}
