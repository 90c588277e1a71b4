//! `callseal collect`

use std::path::PathBuf;
use std::process::ExitCode;

use callseal::fleet::{Broker, Collector, Share};
use callseal::key::VerifierKey;
use callseal::text::count;

use crate::broker::{CREDENTIALS, From, patiently, run};
use crate::terminal::{print, say};
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(after_help = format!("With --once it exits 1 if something is set aside or the stream was cut, and 2 if it is empty or could not be read. {CREDENTIALS}"))]
pub struct Collect {
    #[command(flatten)]
    broker: From,
    /// The folder of mirrors
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
    /// A ledger's public key; may be repeated. Others are pinned at first sight
    #[arg(long, value_name = "KEY")]
    vkey: Vec<VerifierKey>,
    /// Collect only this part of the fleet, such as 2/3
    #[arg(long, value_name = "PART", default_value = "1/1", hide_default_value = true)]
    share: Share,
    /// Take in what is there now, and stop
    #[arg(long)]
    once: bool,
}

impl Collect {
    pub fn execute(self, options: &Options) -> Outcome {
        let (home, broker) = (options.home()?, Broker::parse(&self.broker.from)?);
        let connect = async || Collector::new(&broker, &self.into, home.clone(), self.vkey.clone(), self.share).await;
        run(async {
            if !self.once {
                patiently(connect).await?.follow(|news| say(news)).await;
            }
            let collected = connect().await?.once(|news| say(news)).await?;
            collected.faults.iter().for_each(say);
            if collected.faults.is_empty() && collected.ledgers == 0 && self.share == Share::ALL {
                return Err("the stream is empty, so nothing was collected; run `callseal ship` on a host".into());
            }
            let pinned = if collected.pinned > 0 {
                format!(", {} under a key that was pinned at first sight", collected.pinned)
            } else {
                String::new()
            };
            print(|out| {
                Ok(writeln!(
                    out,
                    "The mirrors hold {} of {}{pinned}.",
                    count(collected.entries, "entry", "entries"),
                    count(collected.ledgers, "ledger", "ledgers")
                )?)
            })?;
            Ok(if collected.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        })
    }
}
