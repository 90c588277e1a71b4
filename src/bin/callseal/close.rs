//! `callseal close`

use std::process::ExitCode;

use crate::terminal::{print, progress};
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 1 if evidence has changed, and 2 if an anchor place failed. The case is closed either way."
)]
pub struct Close {}

impl Close {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        // A mistyped place should show before the step that cannot be undone.
        home.places()?;
        let recorder = options.case_recorder(home.clone())?;
        let (items, closed) = recorder.close(progress())?;
        let evidence = crate::evidence::report(&items)?;
        print(|out| Ok(writeln!(out, "The case is closed at entry {}.", closed.seq)?))?;
        let anchored = crate::anchor::report(callseal::anchor::anchor(recorder.dir(), &home))?;
        Ok(if evidence == ExitCode::SUCCESS { anchored } else { evidence })
    }
}
