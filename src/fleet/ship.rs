//! Follows a ledger and publishes it. The stream is the only record of how far that has got.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::stream::DirectGetErrorKind;

use super::source::{Shipped, Source};
use super::status::Pulse;
use super::{Trouble, blocking};
use crate::anchor::Store;
use crate::stream::broker::{Broker, ENTRIES, Link, PATIENCE, PERSISTENCE, Streams, token};
use crate::stream::parcel::{Label, Sender};
use crate::{BoxError, Error, Home};

const POLL: Duration = Duration::from_millis(50);
const PULSE: Duration = Duration::from_secs(10);

/// One connection, over which any number of ledgers are shipped.
#[derive(Clone)]
pub struct Shipper {
    link: Link,
    broker: Broker,
    home: Home,
    with_bodies: bool,
}

struct Voyage {
    source: Arc<Source>,
    sender: Sender,
    /// The subject's newest message and what that reaches, while both are known.
    at: Option<(u64, Shipped)>,
    pulse: Pulse,
    /// The size that the ledger's folder has on record as published.
    noted: u64,
}

impl Shipper {
    /// Connects, with the keys in `home`.
    pub async fn new(broker: &Broker, home: Home) -> Result<Self, BoxError> {
        Ok(Self { link: broker.connect().await?, broker: broker.clone(), home: home.for_reading(), with_bodies: false })
    }

    /// Sends arguments and results too, on the stream that keeps them for a short time.
    pub fn with_bodies(self, with_bodies: bool) -> Self {
        Self { with_bodies, ..self }
    }

    /// Publishes what the ledger in `dir` holds now, and returns its size. It waits out an election.
    ///
    /// A ledger that contradicts the stream gives [`Error::Breached`].
    pub async fn once(&self, dir: &Path) -> Result<u64, BoxError> {
        self.finish_replaced(dir).await?;
        let (mut voyage, mut progress) = (self.set_out(dir).await?, (Instant::now(), 0));
        loop {
            match self.round(&mut voyage, true).await {
                Err(error) if !error.is::<Error>() && progress.0.elapsed() < PERSISTENCE => {
                    tokio::time::sleep(10 * POLL).await
                }
                outcome => return outcome.map(|()| voyage.pulse.shipped),
            }
            if voyage.pulse.shipped > progress.1 {
                progress = (Instant::now(), voyage.pulse.shipped);
            }
        }
    }

    /// Publishes each entry of the ledger in `dir` as it comes, until it is dropped. `tell` hears of troubles.
    pub async fn follow(&self, dir: &Path, tell: impl Fn(&str)) {
        let (mut trouble, mut voyage, mut pulsed, mut shipped_stamp) =
            (Trouble::default(), None, None::<Instant>, None);
        loop {
            let (stamp, is_due) = (crate::ledger::stamp(dir), pulsed.is_none_or(|time| time.elapsed() > PULSE));
            if is_due || stamp != shipped_stamp {
                let outcome = async {
                    let voyage = match &mut voyage {
                        Some(voyage) => voyage,
                        none => {
                            self.finish_replaced(dir).await?;
                            none.insert(self.set_out(dir).await?)
                        }
                    };
                    self.round(voyage, is_due).await
                };
                let outcome = outcome.await;
                trouble.note(outcome.as_ref().copied(), &tell);
                (shipped_stamp, pulsed) = (stamp, if is_due { Some(Instant::now()) } else { pulsed });
                if let Err(error) = outcome {
                    // Its successor, if it was replaced, has a subject of its own.
                    voyage.take_if(|_| matches!(error.downcast_ref(), Some(Error::Usage(_))));
                    pulsed = None;
                    tokio::time::sleep(POLL * if error.is::<Error>() { 20 } else { 5 }).await;
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Ships the rest of each ledger that `init --replace` set aside. One that is damaged is left, and shows as silent.
    async fn finish_replaced(&self, dir: &Path) -> Result<(), BoxError> {
        let folders = Vec::from_iter(std::fs::read_dir(dir).into_iter().flatten().flatten().map(|item| item.path()));
        for folder in folders.into_iter().filter(|folder| crate::ledger::is_set_aside(folder)) {
            let shipped = async { self.round(&mut self.set_out(&folder).await?, true).await };
            shipped.await.or_else(|error| if error.is::<Error>() { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }

    async fn set_out(&self, dir: &Path) -> Result<Voyage, BoxError> {
        let (dir, home) = (dir.to_owned(), self.home.clone());
        let source = Arc::new(blocking(move || Source::open(&dir, home)).await?);
        let host = self.broker.host.clone().unwrap_or_else(|| token(&source.host));
        let sender = Sender { host, ledger_id: source.case.ledger_id };
        Ok(Voyage { source, sender, at: None, pulse: Pulse::default(), noted: 0 })
    }

    async fn round(&self, voyage: &mut Voyage, with_pulse: bool) -> Result<(), BoxError> {
        let outcome = self.catch_up(voyage, with_pulse).await;
        let fault = outcome.as_ref().err().and_then(|error| match error.downcast_ref() {
            Some(Error::Breached { breach, .. }) => Some(breach.to_string()),
            _ => None,
        });
        if (with_pulse && outcome.is_ok()) || fault.is_some() {
            voyage.pulse.fault = fault;
            let pulsed = self.link.put_state(voyage.sender.subject("pulses"), &voyage.pulse).await;
            self.note_progress(voyage).await;
            return outcome.and(pulsed);
        }
        outcome
    }

    /// So that `verify` knows a stream that has lost it. A ledger on read-only media does without.
    async fn note_progress(&self, voyage: &mut Voyage) {
        let (store, place, size) = (Store::of(&voyage.source.dir), self.broker.to_string(), voyage.pulse.shipped);
        if std::mem::replace(&mut voyage.noted, size) < size {
            let _ = blocking(move || store.note_published(&place, size)).await;
        }
    }

    /// With `looks_again`, it does not take the stream to be as it was left.
    async fn catch_up(&self, voyage: &mut Voyage, looks_again: bool) -> Result<(), BoxError> {
        let (subject, with_bodies) = (voyage.sender.subject("entries"), self.with_bodies);
        let (mut last, mut shipped) = match voyage.at.take() {
            Some(at) if !looks_again => at,
            known => match (self.newest(&subject).await?, known) {
                ((number, _), Some(at)) if number == at.0 => at,
                ((number, label), _) => {
                    let source = voyage.source.clone();
                    (number, blocking(move || source.resume(label.as_ref())).await?)
                }
            },
        };
        let mut goal = None;
        while goal.is_none_or(|goal| shipped.frontier.size < goal) {
            let before = Label { through: shipped.frontier.size, root: shipped.frontier.root(), ..Label::default() };
            let source = voyage.source.clone();
            let mut packed = blocking(move || source.pack(shipped, with_bodies)).await?;
            (voyage.pulse.size, voyage.pulse.closed) = packed.end;
            goal.get_or_insert(packed.end.0);
            if let Some(whole) = packed.whole {
                let label = Label { checkpoint: None, ..packed.label.clone() };
                packed.label.bodies =
                    Some(self.link.put(&voyage.sender.subject("bodies"), whole, [&label; 2], None).await?);
            }
            if !packed.sealed.is_empty() {
                last = self.link.put(&subject, packed.sealed, [&before, &packed.label], Some(last)).await?;
            }
            (voyage.pulse.shipped, shipped) = (packed.label.through, packed.shipped);
        }
        voyage.at = Some((last, shipped));
        Ok(())
    }

    /// By a direct get, which permissions can confine to one host's subjects. A stale answer fails the next publish.
    async fn newest(&self, subject: &str) -> Result<(u64, Option<Label>), BoxError> {
        let stream = self.link.stream(ENTRIES).await;
        let mut prepared = Ok(());
        // A stream that is not there gives no answer at all, and a new one takes a moment.
        for patience in [PATIENCE / 20, PATIENCE / 20, PATIENCE / 5, PATIENCE] {
            match tokio::time::timeout(patience, stream.direct_get_last_for_subject(subject)).await {
                Ok(Ok(message)) => return Ok((message.sequence, Label::of(&message))),
                Ok(Err(error)) if error.kind() == DirectGetErrorKind::NotFound => return Ok((0, None)),
                _ if prepared.is_ok() => prepared = self.link.prepare(&Streams::default()).await,
                _ => {}
            }
        }
        let why = prepared.err().map(|why| format!(". Also, {why}")).unwrap_or_default();
        Err(format!("the broker does not answer about {subject}; check that this user may use that subject{why}")
            .into())
    }
}

impl std::fmt::Debug for Shipper {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Shipper").field("broker", &self.broker).finish_non_exhaustive()
    }
}
