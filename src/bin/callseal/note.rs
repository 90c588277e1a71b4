//! `callseal note`

use std::process::ExitCode;

use callseal::case::Note as NewNote;

use crate::terminal::print;
use crate::{Options, Outcome};

#[derive(clap::Args)]
pub struct Note {
    /// The note's words
    #[arg(required_unless_present = "from")]
    text: Vec<String>,
    /// For a transfer of custody: who had it
    #[arg(long, value_name = "WHO", requires_all = ["to", "purpose"])]
    from: Option<String>,
    /// Who has it now
    #[arg(long, value_name = "WHO", requires = "from")]
    to: Option<String>,
    /// Why it was handed over
    #[arg(long, value_name = "TEXT", requires = "from")]
    purpose: Option<String>,
    /// The item of evidence that it is about
    #[arg(long, value_name = "ID")]
    item: Option<String>,
}

impl Note {
    pub fn execute(self, options: &Options) -> Outcome {
        let text = Some(self.text.join(" ")).filter(|text| !text.trim().is_empty());
        let note = match (self.from, self.to, self.purpose) {
            (Some(from), Some(to), Some(purpose)) => {
                text.into_iter().fold(NewNote::custody(from, to, purpose), NewNote::with_text)
            }
            _ => NewNote::text(text.ok_or("the note is empty; give its words")?),
        };
        let entry = options.case_recorder(options.home()?)?.note(&self.item.into_iter().fold(note, NewNote::about))?;
        print(|out| Ok(writeln!(out, "Noted as entry {}.", entry.seq)?))?;
        Ok(ExitCode::SUCCESS)
    }
}
