//! `callseal ship`

use std::path::PathBuf;
use std::time::Duration;

use callseal::fleet::{Broker, Shipper};
use callseal::read::ledgers_in;
use callseal::text::count;
use callseal::{Error, Home};
use futures_util::StreamExt;

use crate::broker::{CREDENTIALS, patiently, run};
use crate::terminal::{print, say};
use crate::{Options, Outcome};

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
