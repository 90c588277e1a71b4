//! `callseal ship`, `collect` and `fleet`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use callseal::fleet::{Broker, Collector, Fleet, Share, Shipper, Streams, status};
use callseal::key::VerifierKey;
use callseal::read::ledgers_in;
use callseal::text::{count, harmless};
use callseal::{BoxError, Error, Home};
use futures_util::StreamExt;

use crate::terminal::{BAD, FAINT, GOOD, clipped, json_line, print, say};
use crate::{Options, Outcome};

const CREDENTIALS: &str = "Credentials come from NATS_CREDS, NATS_NKEY, or NATS_USER and NATS_PASSWORD; TLS files from NATS_CA, NATS_CERT and NATS_KEY.";

fn run(work: impl Future<Output = Outcome>) -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// A service waits for a broker that is down when it starts.
async fn patiently<T>(connect: impl AsyncFn() -> Result<T, BoxError>) -> Result<T, BoxError> {
    let mut is_told = false;
    loop {
        match connect().await {
            Err(error) if error.is::<callseal::fleet::Unreachable>() => {
                (!std::mem::replace(&mut is_told, true)).then(|| say(format_args!("{error}; trying on")));
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            outcome => return outcome,
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = format!("With --once it exits 1 if a ledger contradicts the stream, and 2 if it could not ship. {CREDENTIALS}"))]
pub struct Ship {
    /// A ledger, or a folder of ledgers [default: the ledger in use]
    path: Option<PathBuf>,
    /// The broker, as nats://HOST:PORT or tls://HOST:PORT, with commas between servers
    #[arg(long, value_name = "URL", env = "NATS_URL", hide_env_values = true)]
    to: String,
    /// Publish what is there now, and stop
    #[arg(long)]
    once: bool,
    /// Send arguments and results too
    #[arg(long)]
    bodies: bool,
    /// This host's name in subjects [env: CALLSEAL_FLEET_HOST] [default: the host that started the ledger]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
}

impl Ship {
    pub fn execute(self, options: &Options) -> Outcome {
        let (home, broker) =
            (options.home()?, self.host.iter().fold(Broker::parse(&self.to)?, |broker, host| broker.as_host(host)));
        let path = options.named_or_ledger(self.path, &home)?;
        let connect = async || Ok(Shipper::new(&broker, home.clone()).await?.with_bodies(self.bodies));
        run(async {
            if self.once {
                ship_once(connect().await?, path, &home).await
            } else {
                ship_on(patiently(connect).await?, path, &home).await
            }
        })
    }
}

async fn ship_once(shipper: Shipper, path: PathBuf, home: &Home) -> Outcome {
    let ledgers = Some(ledgers_in(&path, home)).filter(|found| !found.is_empty()).unwrap_or_else(|| vec![path]);
    let mut outcomes = futures_util::stream::iter(&ledgers).map(|ledger| shipper.once(ledger)).buffer_unordered(16);
    let (mut entries, mut shipped, mut code) = (0, 0, 0);
    while let Some(outcome) = outcomes.next().await {
        match outcome.as_ref().map_err(|error| (error, error.downcast_ref())) {
            Ok(size) => (entries, shipped) = (entries + size, shipped + 1),
            Err((_, Some(Error::Breached { dir, breach }))) => {
                say(format_args!(
                    "{} is not shipped: {breach}. Run `callseal verify` with the broker for --anchors",
                    dir.display()
                ));
                code = 1;
            }
            Err((error, _)) => {
                say(error);
                code = if code == 0 { 2 } else { code };
            }
        }
    }
    if shipped > 0 {
        print(|out| {
            Ok(writeln!(
                out,
                "The stream holds {} of {}.",
                count(entries, "entry", "entries"),
                count(shipped, "ledger", "ledgers")
            )?)
        })?;
    }
    Ok(code.into())
}

/// A ledger that turns up in the folder later is shipped too.
async fn ship_on(shipper: Shipper, path: PathBuf, home: &Home) -> Outcome {
    let (mut followed, tasks) = (std::collections::BTreeSet::new(), tokio::task::LocalSet::new());
    (!path.exists()).then(|| say(format_args!("waiting for a ledger at {}", path.display())));
    loop {
        let is_one = followed.is_empty()
            && !matches!(callseal::read::Reader::open(&path, home), Err(Error::NoLedger(_) | Error::Usage(_)));
        for ledger in ledgers_in(&path, home).into_iter().chain(is_one.then(|| path.clone())) {
            if followed.insert(ledger.clone()) {
                let shipper = shipper.clone();
                tasks.spawn_local(async move {
                    shipper.follow(&ledger, |news| say(format_args!("{}: {news}", ledger.display()))).await
                });
            }
        }
        tasks.run_until(tokio::time::sleep(Duration::from_millis(500))).await;
    }
}

#[derive(clap::Args)]
struct From {
    /// The broker, as nats://HOST:PORT or tls://HOST:PORT, with commas between servers
    #[arg(long, value_name = "URL", env = "NATS_URL", hide_env_values = true)]
    from: String,
}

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
