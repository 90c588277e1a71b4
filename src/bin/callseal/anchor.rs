//! `callseal anchor`

use std::process::ExitCode;
use std::time::Duration;

use callseal::anchor::{Anchored, Timer, anchor, checkpoint};
use callseal::text::{count, harmless};
use callseal::{BoxError, Error};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::terminal::{print, say};
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if every place has the checkpoint, 1 if the ledger no longer extends its last one, and 2 if a place failed."
)]
pub struct Anchor {
    /// Print the checkpoint and publish nothing, to carry it out of an air gap
    #[arg(long)]
    print: bool,
    /// Keep going, with this long between rounds, such as 5m; anchors once more when it is stopped
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, conflicts_with = "print")]
    every: Option<Duration>,
}

impl Anchor {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let dir = options.ledger(&home)?;
        if let Some(interval) = self.every {
            home.places()?;
            let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
            let timer = Timer::start(dir, home, interval.max(Duration::from_millis(100)), |round| match round {
                Ok(anchored) if anchored.places.iter().all(|place| place.was_current) => {}
                round => drop(report(round).map_err(say)),
            });
            signals.forever().next();
            return Ok(if timer.flush(Duration::from_secs(60)) { ExitCode::SUCCESS } else { 2.into() });
        }
        if !self.print {
            return report(anchor(dir, &home));
        }
        match checkpoint(dir, &home) {
            Ok(checkpoint) => print(|out| Ok(write!(out, "{checkpoint}")?)).map(|()| ExitCode::SUCCESS),
            Err(error) => report(Err(error)),
        }
    }
}

pub fn report(round: Result<Anchored, Error>) -> Result<ExitCode, BoxError> {
    let Anchored { checkpoint, places, .. } = match round {
        Err(Error::Breached { breach, .. }) => {
            say(format_args!("nothing was anchored: {breach}. Run `callseal verify`"));
            return Ok(ExitCode::FAILURE);
        }
        round => round?,
    };
    print(|out| {
        writeln!(out, "Checkpoint of {}, root {}", count(checkpoint.size, "entry", "entries"), checkpoint.root)?;
        for place in places.iter().filter(|place| place.error.is_none()) {
            writeln!(
                out,
                "  {}: {}",
                harmless(&place.place),
                if place.was_current { "nothing new" } else { "published" }
            )?;
        }
        Ok(())
    })?;
    if places.is_empty() {
        say("no place is named, so it lies only beside the ledger; name one with --anchors");
    }
    let failures: Vec<_> = places
        .iter()
        .filter_map(|place| Some(format!("{} did not take it: {}", place.place, place.error.as_ref()?)))
        .collect();
    failures.iter().for_each(say);
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { 2.into() })
}
