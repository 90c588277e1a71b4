//! A collector's folder: its mirrors, and how far into the stream they are durable.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use async_nats::jetstream::message::StreamMessage;
use serde::{Deserialize, Serialize};

use super::erasure;
use super::mirror::{Mirror, Parcel};
use super::status::MirrorState;
use crate::entry::Hash;
use crate::error::During;
use crate::key::VerifierKey;
use crate::read::mirror::Fault;
use crate::stream::parcel::Sender;
use crate::{Error, Home, disk};

const CURSOR: &str = ".cursor";
const SYNCS_AT_ONCE: usize = 16;

/// One of several equal parts of a fleet, written `2/3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share(u32, u32);

impl Share {
    /// The whole fleet.
    pub const ALL: Self = Self(1, 1);

    pub(super) fn has(self, sender: &Sender) -> bool {
        u32::from_le_bytes(Hash::blake3(sender.ledger_id.as_bytes()).part(0).0) % self.1 + 1 == self.0
    }
}

impl std::str::FromStr for Share {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let read = || {
            typed
                .split_once('/')
                .and_then(|(part, parts)| Some(Self(part.trim().parse().ok()?, parts.trim().parse().ok()?)))
        };
        read()
            .filter(|share| (1..=share.1).contains(&share.0))
            .ok_or("give a part and the number of parts, such as 2/3")
    }
}

/// Any difference but in `seen` means that the stream must be read from its start.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub stream_made: i64,
    pub share: Share,
    pub seen: u64,
}

pub(super) struct Shelf {
    dir: PathBuf,
    home: Home,
    vkeys: Vec<VerifierKey>,
    /// A mirror that is damaged on this disk is left alone, with why.
    pub mirrors: BTreeMap<Sender, Result<Mirror, String>>,
    pub changed: BTreeSet<Sender>,
}

pub(super) enum Arrival {
    Parcel(Parcel),
    Junk(StreamMessage, &'static str),
}

impl Shelf {
    pub fn new(dir: PathBuf, home: Home, vkeys: Vec<VerifierKey>) -> Self {
        Self { dir, home, vkeys, mirrors: BTreeMap::new(), changed: BTreeSet::new() }
    }

    pub fn cursor(&self) -> Option<Cursor> {
        serde_json::from_slice(&std::fs::read(self.dir.join(CURSOR)).ok()?).ok()
    }

    /// The changed mirrors that have an erasure to carry out, each with its folder and that entry, and made ready for it.
    pub fn erasures_due(&mut self, busy: &[Sender]) -> Result<Vec<(Sender, PathBuf, u64)>, Error> {
        let mut due = Vec::new();
        for sender in self.changed.iter().filter(|sender| !busy.contains(sender)) {
            let Some(Ok(mirror)) = self.mirrors.get_mut(sender) else { continue };
            let newest = mirror.covered.last_erasure;
            if mirror.is_settled() && newest > 0 && newest > erasure::done_through(&mirror.dir) {
                mirror.close_if_past(1)?;
                due.push((mirror.sender.clone(), mirror.dir.clone(), newest));
            }
        }
        Ok(due)
    }

    fn open(&mut self, sender: &Sender) -> Result<Option<&mut Mirror>, Error> {
        if !self.mirrors.contains_key(sender) {
            let opened = match Mirror::open(&self.dir, sender.clone(), &self.home, &self.vkeys) {
                Err(Error::Damaged(_) | Error::Breached { .. }) => {
                    Err("its mirror is damaged; move that away, and it is collected again".into())
                }
                opened => Ok(opened?),
            };
            self.mirrors.insert(sender.clone(), opened);
        }
        self.changed.insert(sender.clone());
        Ok(self.mirrors.get_mut(sender).and_then(|mirror| mirror.as_mut().ok()))
    }

    pub fn open_all(&mut self, share: Share) -> Result<(), Error> {
        self.mirrors.clear();
        self.changed.clear();
        let names = std::fs::read_dir(&self.dir).during("list", &self.dir)?.flatten().map(|item| item.file_name());
        let mut senders = names.filter_map(|name| Sender::of(name.to_str()?)).filter(|sender| share.has(sender));
        senders.try_for_each(|sender| self.open(&sender).map(drop))
    }

    /// Returns what there is to tell.
    pub fn store(&mut self, arrivals: Vec<(Sender, Arrival)>, cursor: &Cursor) -> Result<Vec<String>, Error> {
        let mut news = Vec::new();
        for (sender, arrival) in arrivals {
            let Some(mirror) = self.open(&sender)? else { continue };
            news.extend(match arrival {
                Arrival::Parcel(parcel) => mirror.take(&parcel)?,
                Arrival::Junk(message, why) => {
                    mirror.set_aside(message.sequence, Fault::Invalid, why, &message.payload)?
                }
            });
        }
        let mut changed: Vec<_> = self
            .mirrors
            .iter_mut()
            .filter(|(sender, _)| self.changed.contains(sender))
            .flat_map(|(_, mirror)| mirror)
            .collect();
        let each = changed.len().div_ceil(SYNCS_AT_ONCE).max(1);
        // Syncs that wait together share the disk's commits.
        std::thread::scope(|scope| {
            let threads: Vec<_> = changed
                .chunks_mut(each)
                .map(|some| scope.spawn(|| some.iter_mut().try_for_each(|mirror| mirror.flush())))
                .collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        disk::replace(&self.dir.join(CURSOR), &serde_json::to_vec(cursor).expect("it is plain data"))?;
        Ok(news)
    }

    /// Whether entries through `size` are missing with nothing on the disk to say why.
    pub fn lacks(&self, sender: &Sender, size: u64) -> bool {
        match self.mirrors.get(sender) {
            Some(Ok(mirror)) => {
                let state = mirror.state();
                !mirror.dir.exists() || (state.faults.is_empty() && state.covered + state.provisional < size)
            }
            Some(Err(_)) => !self.dir.join(sender.to_string()).exists(),
            None => true,
        }
    }

    pub fn state_of(&self, sender: &Sender) -> MirrorState {
        self.mirrors[sender]
            .as_ref()
            .map_or_else(|why| MirrorState { error: Some(why.clone()), ..MirrorState::default() }, Mirror::state)
    }
}
