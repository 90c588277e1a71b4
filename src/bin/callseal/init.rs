//! `callseal init`

use std::process::ExitCode;

use callseal::text::harmless;
use callseal::{Mode, Recorder};

use crate::terminal::print;
use crate::{Options, Outcome};

#[derive(clap::Args)]
pub struct Init {
    /// The case's id, fixed for good [default: made from the date]
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// cloud, airgap or dual, fixed for good [default: cloud]
    #[arg(long)]
    mode: Option<Mode>,
    /// Move the ledger that is there to a subfolder, and start a successor that says what was found
    #[arg(long)]
    replace: bool,
}

impl Init {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let dir = options.ledger(&home)?;
        let mut builder = Recorder::builder().home(home);
        if let Some(case) = self.case {
            builder = builder.case_id(case);
        }
        if let Some(mode) = self.mode {
            builder = builder.mode(mode);
        }
        let recorder = if self.replace { builder.replace() } else { builder }.open(dir)?;
        let case = recorder.case();
        let mut lines = match recorder.is_new() {
            true => vec![started(&recorder)],
            false => {
                vec![format!("{} already holds case {}; nothing was changed", recorder.dir().display(), case.case_id)]
            }
        };
        if let Some(old) = case.predecessor.as_ref().filter(|_| recorder.is_new()) {
            lines.push(format!("of the ledger that was there, it records: {}", old.found));
            lines.extend(
                old.set_aside_in
                    .iter()
                    .map(|folder| format!("the old files are in {}", recorder.dir().join(folder).display())),
            );
        }
        print(|out| Ok(lines.iter().try_for_each(|line| writeln!(out, "{}", harmless(line)))?))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn started(recorder: &Recorder) -> String {
    let case = recorder.case();
    format!(
        "started a ledger at {} (case {}, mode {}), with a {} key: whoever can read its file can seal entries",
        recorder.dir().display(),
        case.case_id,
        case.mode,
        recorder.key_provider(),
    )
}
