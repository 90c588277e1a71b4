//! `callseal prove`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use callseal::BoxError;
use callseal::anchor::{Checkpoint, prove_consistency, prove_entry};

use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["seq", "from"]))]
#[command(after_help = "Check the proof anywhere, without the ledger: callseal verify FILE --vkey KEY")]
pub struct Prove {
    /// Prove that the ledger holds this entry
    #[arg(long, value_name = "N")]
    seq: Option<u64>,
    /// Prove that the ledger extends the last checkpoint in this file
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The newer checkpoint [default: one made now]
    #[arg(long, value_name = "FILE", requires = "from")]
    to: Option<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
}

impl Prove {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let dir = options.ledger(&home)?;
        let proof = match self.from {
            Some(older) => {
                prove_consistency(&dir, &home, last_in(&older)?, self.to.as_deref().map(last_in).transpose()?)?
            }
            None => prove_entry(&dir, &home, self.seq.unwrap_or_default())?,
        };
        crate::export::write_to(&self.output, &dir, &home, |out| Ok(out.write_all(proof.as_bytes())?))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn last_in(path: &Path) -> Result<Checkpoint, BoxError> {
    let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string());
    let last = text.and_then(|text| Checkpoint::all_in(&text).pop().unwrap_or(Err("it is empty".into())));
    Ok(last.map_err(|problem| format!("{}: {problem}. Make one with `callseal anchor --print`", path.display()))?)
}
