//! `callseal init`

use std::process::ExitCode;

use callseal::key::{NewKey, Provider, protection};
use callseal::text::harmless;
use callseal::{Mode, Recorder, RecorderBuilder};

use crate::terminal::print;
use crate::{Options, Outcome};

#[derive(clap::Args)]
pub struct Init {
    /// Who examines the case, fixed for good
    #[arg(long, value_name = "NAME")]
    examiner: Option<String>,
    /// cloud, airgap or dual, fixed for good [default: cloud]
    #[arg(long)]
    mode: Option<Mode>,
    /// tpm, gpg or software [default: the best available]
    #[arg(long, value_name = "PROVIDER")]
    key: Option<Provider>,
    /// Move the ledger that is there to a subfolder, and start a successor that says what was found
    #[arg(long)]
    replace: bool,
}

impl Init {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let dir = options.ledger_of_any_case(&home)?;
        let mut builder = home.recorder().key(self.key.map_or(NewKey::Best, NewKey::Of));
        builder = options.case.iter().fold(builder, RecorderBuilder::case_id);
        builder = self.examiner.iter().fold(builder, RecorderBuilder::examiner);
        if let Some(mode) = self.mode {
            builder = builder.mode(mode);
        }
        let recorder = if self.replace { builder.replace() } else { builder }.open(dir)?;
        let case = recorder.case();
        let mut lines = match recorder.started().is_some() {
            true => started(&recorder),
            false => {
                vec![format!("{} already holds case {}; nothing was changed", recorder.dir().display(), case.case_id)]
            }
        };
        if let Some(old) = case.predecessor.as_ref().filter(|_| recorder.started().is_some()) {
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

/// What to tell the user if opening `recorder` started its ledger.
pub fn started(recorder: &Recorder) -> Vec<String> {
    let Some(started) = recorder.started() else { return Vec::new() };
    let (dir, case, key) = (recorder.dir().display(), recorder.case(), protection(&recorder.key_provider()));
    let passed_over = started
        .tpm_passed_over
        .iter()
        .map(|why| format!("this machine has a TPM, but {why}. Then run `callseal key rotate --key tpm`"));
    [format!("started a ledger at {dir} (case {}, mode {}), with {key}", case.case_id, case.mode)]
        .into_iter()
        .chain(passed_over)
        .collect()
}
