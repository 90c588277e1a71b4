//! Takes the stream into mirrors. Its cursor, which is its acknowledgement, moves only past what is durable.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use async_nats::jetstream::message::StreamMessage;
use futures_util::{StreamExt, TryStreamExt};
use tokio::task::JoinHandle;

use super::mirror::Parcel;
use super::shelf::{Arrival, Cursor, Share, Shelf};
use super::{Trouble, blocking, erasure};
use crate::error::During;
use crate::key::VerifierKey;
use crate::stream::broker::{BODIES, Broker, ENTRIES, Link, PERSISTENCE, Streams, flaw_of};
use crate::stream::feed::Feed;
use crate::stream::parcel::{Label, Sender, gather, get};
use crate::{BoxError, Error, Home, disk};

const POLL: Duration = Duration::from_millis(200);
/// How much is taken in between two rounds of syncs.
const ROUND_BYTES: usize = 32 << 20;
const REPORT_ALL: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 16;

/// What the mirrors hold after [`Collector::once`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Collected {
    /// How many mirrors there are.
    pub ledgers: u64,
    /// Their entries that a checkpoint covers.
    pub entries: u64,
    /// How many of them rest on a key that was pinned at first sight.
    pub pinned: u64,
    /// What is wrong with the stream or with a mirror.
    pub faults: Vec<String>,
}

/// Keeps a folder of mirrors up to date. It needs no host's secret.
pub struct Collector {
    link: Link,
    feed: Feed,
    share: Share,
    shelf: Option<Shelf>,
    cursor: Option<Cursor>,
    /// The stream's size when it was last read to its end.
    caught_up_at: Option<u64>,
    erasures: BTreeMap<Sender, JoinHandle<Result<(), BoxError>>>,
    reported_all: Option<Instant>,
    read_again_for: std::collections::BTreeSet<u64>,
    _lock: std::fs::File,
}

impl Collector {
    /// Connects, and takes the folder `dir` for itself. A ledger that `vkeys` does not name has its key pinned in `home`.
    pub async fn new(
        broker: &Broker,
        dir: &Path,
        home: Home,
        vkeys: Vec<VerifierKey>,
        share: Share,
    ) -> Result<Self, BoxError> {
        let dir = crate::paths::locate(dir)?;
        if crate::ledger::holds_segments(&dir) {
            return Err(format!("{} is a ledger; name a folder for the mirrors", dir.display()).into());
        }
        let link = broker.connect().await?;
        disk::create_dirs(&dir)?;
        let lock = disk::private().open(dir.join(".collector")).during("open", &dir)?;
        lock.try_lock()
            .map_err(|_| format!("another collector writes to {}; give each a folder of its own", dir.display()))?;
        Ok(Self {
            feed: Feed::new(&link, ENTRIES, "callseal.entries.*.*".into()).await,
            shelf: Some(Shelf::new(dir, home, vkeys)),
            link,
            share,
            cursor: None,
            caught_up_at: None,
            erasures: BTreeMap::new(),
            reported_all: None,
            read_again_for: Default::default(),
            _lock: lock,
        })
    }

    /// Takes in what the stream holds now, erasures and all. It waits out an election.
    pub async fn once(&mut self, tell: impl Fn(&str)) -> Result<Collected, BoxError> {
        let start = Instant::now();
        let flaw = loop {
            match self.round(&tell).await {
                Err(error) if !error.is::<Error>() && start.elapsed() < PERSISTENCE => tokio::time::sleep(POLL).await,
                outcome => break outcome?,
            }
        };
        for (_, erasure) in std::mem::take(&mut self.erasures) {
            erasure.await??;
        }
        let (shelf, mut collected) = (self.shelf(), Collected { faults: Vec::from_iter(flaw), ..Collected::default() });
        for (sender, state) in shelf.mirrors.keys().map(|sender| (sender, shelf.state_of(sender))) {
            collected.ledgers += 1;
            collected.entries += state.covered;
            collected.pinned += u64::from(state.key.as_deref() == Some("pinned"));
            let set_aside = state.faults.iter().map(|fault| format!("messages are set aside as {fault}"));
            collected.faults.extend(set_aside.chain(state.error).map(|what| format!("{sender}: {what}")));
        }
        if self.feed.seen == 0 && collected.entries > 0 {
            collected.faults.push(format!("stream {ENTRIES} is empty, though these mirrors came from it"));
        }
        Ok(collected)
    }

    /// Goes on until it is dropped. `tell` hears of troubles.
    pub async fn follow(&mut self, tell: impl Fn(&str)) {
        let (mut trouble, mut known_flaw) = (Trouble::default(), None);
        loop {
            let outcome = self.round(&tell).await.map(|flaw| {
                flaw.iter().filter(|_| flaw != known_flaw).for_each(|flaw| tell(flaw));
                known_flaw = flaw;
            });
            trouble.note(outcome.as_ref().copied(), &tell);
            tokio::time::sleep(POLL).await;
        }
    }

    fn shelf(&self) -> &Shelf {
        self.shelf.as_ref().expect("a round that was begun has ended")
    }

    async fn on_shelf<T: Send + 'static>(&mut self, work: impl FnOnce(&mut Shelf) -> T + Send + 'static) -> T {
        let mut shelf = self.shelf.take().expect("a round that was begun has ended");
        let (done, shelf) = blocking(move || (work(&mut shelf), shelf)).await;
        self.shelf = Some(shelf);
        done
    }

    /// Returns the stream's flaw, if it has one.
    async fn round(&mut self, tell: &dyn Fn(&str)) -> Result<Option<String>, BoxError> {
        let stream = match self.link.info(ENTRIES).await {
            Ok(stream) => stream,
            Err(_) => {
                self.link.prepare(&Streams::default()).await?;
                self.link.info(ENTRIES).await?
            }
        };
        let (size, share) = (stream.state.last_sequence, self.share);
        let start = Cursor { stream_made: stream.created.timestamp_millis(), share, seen: 0 };
        let fits = |cursor: &Cursor| Cursor { seen: 0, ..*cursor } == start && cursor.seen <= size;
        let is_due = self.cursor.is_none() || self.reported_all.is_none_or(|time| time.elapsed() > REPORT_ALL);
        if self.cursor.filter(fits).is_none() {
            self.reopen_at(self.shelf().cursor().filter(fits).unwrap_or(start)).await?;
        }
        if is_due && self.has_missed_some().await? {
            self.reopen_at(start).await?;
        }
        if self.caught_up_at != Some(size) {
            self.feed.look_ahead().await?;
            while self.feed.has_more() {
                let arrivals =
                    self.fetch().await.inspect_err(|_| self.feed.go_to(self.cursor.map_or(0, |cursor| cursor.seen)))?;
                let cursor = Cursor { seen: self.feed.seen, ..start };
                // After a failure, what is in memory may be ahead of the disk.
                self.cursor = None;
                self.on_shelf(move |shelf| shelf.store(arrivals, &cursor)).await?.iter().for_each(|news| tell(news));
                self.cursor = Some(cursor);
            }
            self.caught_up_at = Some(size);
        }
        self.settle(is_due).await?;
        Ok(flaw_of(&stream))
    }

    /// Takes the mirrors as the disk has them, and reads on from `cursor`.
    async fn reopen_at(&mut self, cursor: Cursor) -> Result<(), Error> {
        self.on_shelf(move |shelf| shelf.open_all(cursor.share)).await?;
        (self.cursor, self.caught_up_at) = (Some(cursor), None);
        self.feed.go_to(cursor.seen);
        Ok(())
    }

    /// A mirror may have been removed, or what was set aside in it settled. Each such find is good for one more reading.
    async fn has_missed_some(&mut self) -> Result<bool, BoxError> {
        let (mut newest, seen, share) = (BTreeMap::new(), self.feed.seen, self.share);
        if seen == 0 {
            return Ok(false);
        }
        let feed = Feed::new(&self.link, ENTRIES, "callseal.entries.*.*".into()).await.headers_only().newest_of_each();
        feed.each(|message| {
            let found = Sender::of(&message.subject).filter(|sender| share.has(sender)).zip(Label::of(&message));
            newest.extend(
                found
                    .filter(|_| message.sequence <= seen)
                    .map(|(sender, label)| (sender, (message.sequence, label.through))),
            );
        })
        .await?;
        let missed = self.on_shelf(move |shelf| {
            Vec::from_iter(newest.into_iter().filter(|(sender, (_, size))| shelf.lacks(sender, *size)))
        });
        let numbers = missed.await.into_iter().map(|(_, (number, _))| number);
        let known = self.read_again_for.len();
        self.read_again_for.extend(numbers);
        Ok(self.read_again_for.len() > known)
    }

    async fn fetch(&mut self) -> Result<Vec<(Sender, Arrival)>, BoxError> {
        let (mut messages, mut bytes) = (Vec::new(), 0);
        while self.feed.has_more() && bytes < ROUND_BYTES {
            for message in self.feed.next_batch().await? {
                let label = Label::of(&message);
                // What a label points to has a size that it does not tell.
                let points_further = label.as_ref().is_some_and(|label| label.after.or(label.bodies).is_some());
                bytes += message.payload.len() + if points_further { 64 << 10 } else { 512 };
                let sender = Sender::of(&message.subject).filter(|sender| self.share.has(sender));
                let ends_parcel = label.as_ref().is_none_or(|label| !label.more);
                messages.extend(sender.filter(|_| ends_parcel).map(|sender| (sender, label, message)));
            }
        }
        let unpacked = futures_util::stream::iter(messages)
            .map(|(sender, label, message)| unpack(&self.link, sender, label, message));
        unpacked.buffered(AT_ONCE).try_collect().await
    }

    /// Sets erasures going, and tells the broker how the mirrors that changed stand.
    async fn settle(&mut self, is_due: bool) -> Result<(), BoxError> {
        if let Some(sender) =
            self.erasures.iter().find(|(_, task)| task.is_finished()).map(|(sender, _)| sender.clone())
        {
            let task = self.erasures.remove(&sender).expect("it was just found");
            self.on_shelf(move |shelf| shelf.changed.insert(sender)).await;
            task.await??;
        }
        let busy = Vec::from_iter(self.erasures.keys().cloned());
        let look = move |shelf: &mut Shelf| {
            shelf.changed.extend(shelf.mirrors.keys().filter(|_| is_due).cloned());
            let states =
                Vec::from_iter(shelf.changed.iter().map(|sender| (sender.subject("mirrors"), shelf.state_of(sender))));
            shelf.erasures_due(&busy).map(|erasing| (erasing, states))
        };
        let (erasing, states) = self.on_shelf(look).await?;
        for (sender, dir, newest) in erasing {
            self.erasures
                .insert(sender.clone(), tokio::spawn(erasure::carry_out(self.link.clone(), sender, dir, newest)));
        }
        let link = &self.link;
        futures_util::stream::iter(states)
            .map(Ok)
            .try_for_each_concurrent(AT_ONCE, |(subject, state)| async move { link.put_state(subject, &state).await })
            .await?;
        self.shelf.iter_mut().for_each(|shelf| shelf.changed.clear());
        self.reported_all = is_due.then(Instant::now).or(self.reported_all);
        Ok(())
    }
}

async fn unpack(
    link: &Link,
    sender: Sender,
    label: Option<Label>,
    message: StreamMessage,
) -> Result<(Sender, Arrival), BoxError> {
    let Some(label) = label else {
        return Ok((sender, Arrival::Junk(message, "callseal did not send it")));
    };
    let Some(sealed) = gather(&link.stream(ENTRIES).await, &message).await? else {
        return Ok((sender, Arrival::Junk(message, "its earlier parts are not on the stream")));
    };
    let (bodies, mut whole) = (link.stream(BODIES).await, None);
    if let Some(number) = label.bodies.filter(|number| *number > 0)
        && let Some(last) = get(&bodies, number, &sender.subject("bodies")).await?
    {
        whole = gather(&bodies, &last).await?;
    }
    Ok((sender, Arrival::Parcel(Parcel { number: message.sequence, sealed, whole, checkpoint: label.checkpoint() })))
}

impl std::fmt::Debug for Collector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Collector").field("share", &self.share).finish_non_exhaustive()
    }
}
