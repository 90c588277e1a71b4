//! `callseal fleet`

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use callseal::fleet::{Broker, Fleet, Streams, status};
use callseal::text::harmless;

use crate::Outcome;
use crate::broker::{From, run};
use crate::terminal::{BAD, FAINT, GOOD, clipped, json_line, print};

#[derive(clap::Args)]
pub struct FleetCommand {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List each ledger's size, lag and last contact, and flag silence, gaps and forks
    #[command(
        after_help = "Exits 0 if nothing is flagged, 1 if something is, and 2 if the stream is empty or could not be read."
    )]
    Status {
        #[command(flatten)]
        broker: From,
        /// How long a host may go unheard
        #[arg(long, value_name = "TIME", default_value = "1m", value_parser = humantime::parse_duration)]
        silent_after: Duration,
        /// Leave out hosts that are only silent, and have been for this long
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        forget_after: Option<Duration>,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Make the streams, as a user who may; ship and collect do so by themselves where they may
    Init {
        /// The broker
        #[arg(long, value_name = "URL", env = "NATS_URL", hide_env_values = true)]
        on: String,
        /// How many servers keep each message [default: 3 in a cluster, else 1]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=5))]
        replicas: Option<u8>,
        /// How long the broker keeps bodies [default: 24h]
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        keep_bodies: Option<Duration>,
    },
}

impl FleetCommand {
    pub fn execute(self) -> Outcome {
        run(async {
            match self.command {
                Command::Init { on, replicas, keep_bodies } => {
                    Broker::parse(&on)?
                        .prepare(&Streams { replicas: replicas.map(Into::into), body_retention: keep_bodies })
                        .await?;
                    print(|out| Ok(writeln!(out, "The streams are there.")?))?;
                    Ok(ExitCode::SUCCESS)
                }
                Command::Status { broker, silent_after, forget_after, json } => {
                    let fleet = status(&Broker::parse(&broker.from)?, silent_after, forget_after).await?;
                    print(|out| if json { json_line(out, &fleet) } else { Ok(write_fleet(out, &fleet)?) })?;
                    if fleet.ledgers.is_empty() && fleet.stream.is_none() {
                        return Err("the stream holds no ledger; run `callseal ship` on a host".into());
                    }
                    Ok(if fleet.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
                }
            }
        })
    }
}

fn write_fleet(out: &mut dyn Write, fleet: &Fleet) -> std::io::Result<()> {
    fleet.stream.iter().try_for_each(|flaw| writeln!(out, "{BAD}{flaw}{BAD:#}"))?;
    if !fleet.ledgers.is_empty() {
        writeln!(
            out,
            "{FAINT}{:20}  {:36}  {:>9}  {:>7}  {:19}  {:6}  STATE{FAINT:#}",
            "HOST", "LEDGER", "ENTRIES", "LAG", "LAST CONTACT (UTC)", "KEY"
        )?;
    }
    for member in &fleet.ledgers {
        let contact = member.last_contact.map_or("never".into(), |time| time.format("%F %T").to_string());
        let flags = member.flags.iter().map(|flag| flag.as_str()).collect::<Vec<_>>().join(", ");
        let (style, state) =
            if !flags.is_empty() { (BAD, &*flags) } else { (GOOD, if member.closed { "closed" } else { "ok" }) };
        let (host, key) = (clipped(&member.host, 20), clipped(member.key.as_deref().unwrap_or("-"), 6));
        writeln!(
            out,
            "{host:20}  {}  {:>9}  {:>7}  {contact:19}  {key:6}  {style}{state}{style:#}",
            member.ledger_id, member.size, member.lag
        )?;
        member.details.iter().try_for_each(|detail| writeln!(out, "    {}", harmless(detail)))?;
    }
    Ok(())
}
