//! One host's ledger at the collector. Lines past its checkpoint are provisional, and may yet give way to others.

use std::path::{Path, PathBuf};

use super::chain::Chain;
use super::status::MirrorState;
use crate::anchor::{Checkpoint, Store};
use crate::entry::Line;
use crate::key::{VerifierKey, ledger_id_in};
use crate::ledger::{Snapshot, copy};
use crate::read::mirror::{self, Fault, Pin};
use crate::stream::parcel::{Sender, lines};
use crate::{Error, Home, disk};

/// The stream still has the rest.
const MOST_SET_ASIDE: usize = 100;

pub(super) struct Mirror {
    pub dir: PathBuf,
    pub sender: Sender,
    home: Home,
    pin: Option<Pin>,
    /// Whether the ledger has been seen to be under `pin`, and the home has that.
    is_pinned: bool,
    /// The active segment's size as it was left.
    length: u64,

    /// As far as a checkpoint covers, and as far as there are lines.
    pub covered: Chain,
    end: Chain,
    unwritten: Vec<u8>,
    unkept: Option<Checkpoint>,
}

pub(super) struct Parcel {
    /// Its last message's number.
    pub number: u64,
    pub sealed: bytes::Bytes,
    pub whole: Option<bytes::Bytes>,
    pub checkpoint: Option<Result<Checkpoint, String>>,
}

type Refusal = (Fault, String);

impl Mirror {
    /// Opens what is in `folder` for `sender`, and drops what a crash left of a line.
    pub fn open(folder: &Path, sender: Sender, home: &Home, given: &[VerifierKey]) -> Result<Self, Error> {
        let dir = folder.join(sender.to_string());
        let given = given.iter().find(|vkey| ledger_id_in(&vkey.name) == Some(sender.ledger_id));
        let given = given.map(|vkey| Pin { vkey: vkey.clone(), was_given: true, mirror: dir.clone() });
        mirror::declare(&dir)?;
        let snapshot = Snapshot::at(&dir)?;
        let checkpoint = Store::of(&dir).checkpoint().transpose().map_err(|_| snapshot.damaged())?;
        let covered = checkpoint.map(|checkpoint| Chain::at(&snapshot, &checkpoint)).transpose()?.unwrap_or_default();
        let mut end = covered.clone();
        let mut stored = snapshot.lines_after(end.size())?;
        while let Some((_, bytes)) = stored.next()? {
            let line = Line::read(bytes).ok().filter(|line| !line.has_body() || line.body(bytes).is_ok());
            if line.is_none_or(|line| end.add(&line, sender.ledger_id).is_err()) {
                break;
            }
        }
        drop(snapshot);
        copy::cut_after(&dir, end.size())?;
        let (pin, home, length) = (given, home.clone(), copy::length(&dir));
        let mut mirror = Self {
            dir,
            sender,
            home,
            pin,
            is_pinned: false,
            length,
            covered,
            end,
            unwritten: Vec::new(),
            unkept: None,
        };
        if mirror.covered.size() > 0
            && let Err((fault, why)) = mirror.hold_to_pin(&mirror.covered.clone())?
        {
            mirror.set_aside(0, fault, &why, b"")?;
        }
        Ok(mirror)
    }

    /// Takes the parcel in, or sets it aside and says why. Nothing is durable before [`Mirror::flush`].
    pub fn take(&mut self, parcel: &Parcel) -> Result<Option<String>, Error> {
        let Err((fault, why)) = self.extend(parcel)? else { return Ok(None) };
        self.set_aside(parcel.number, fault, &why, &parcel.sealed)
    }

    pub fn set_aside(&self, number: u64, fault: Fault, why: &str, bytes: &[u8]) -> Result<Option<String>, Error> {
        let earlier = mirror::faults(&self.dir);
        let is_first = !earlier.contains_key(&fault);
        if is_first || earlier.values().sum::<usize>() < MOST_SET_ASIDE {
            let folder = self.dir.join(mirror::SET_ASIDE);
            disk::create_dirs(&folder)?;
            disk::replace(&folder.join(format!("{number}.{fault}")), &[why.as_bytes(), b"\n", bytes].concat())?;
        }
        Ok(is_first.then(|| format!("{}: message {number} is set aside as {fault}: {why}", self.sender)))
    }

    fn extend(&mut self, parcel: &Parcel) -> Result<Result<(), Refusal>, Error> {
        let read = lines(&parcel.sealed).map(|bytes| Line::read(bytes).map(|line| (line, bytes)));
        let (read, checkpoint) = match (read.collect::<Result<Vec<_>, _>>(), parcel.checkpoint.clone().transpose()) {
            (Ok(read), Ok(checkpoint)) if !read.is_empty() && read.iter().all(|(line, _)| !line.has_body()) => {
                (read, checkpoint)
            }
            (Err(flaw), _) => return Ok(Err((Fault::Invalid, format!("a line cannot be read: {flaw}")))),
            (_, Err(problem)) => return Ok(Err((Fault::Invalid, problem))),
            _ => return Ok(Err((Fault::Invalid, "it holds no sealed lines".into()))),
        };
        let (from, ledger_id) = (read[0].0.prefix.seq, self.sender.ledger_id);
        if from > self.end.size() + 1 {
            return Ok(Err((
                Fault::Gap,
                format!("it starts at entry {from}, and the mirror ends at {}", self.end.size()),
            )));
        }
        // Lines come twice after a crash. The last that the mirror has too speaks for all before it.
        let new_at = |chain: &Chain| read.partition_point(|(line, _)| line.prefix.seq <= chain.size());
        let meets_end = match (read.get(new_at(&self.end)), read.last()) {
            (Some((next, _)), _) => self.end.is_followed_by(next),
            (None, last) => self.holds(&last.expect("there are lines").0)?,
        };
        let mut chain = if meets_end { &self.end } else { &self.covered }.clone();
        let start = new_at(&chain);
        if !meets_end && read.get(start).is_none_or(|(next, _)| !chain.is_followed_by(next)) {
            let is_signed = checkpoint.is_some_and(|checkpoint| self.covered.has_signed(&checkpoint, ledger_id));
            let why = format!("its entries from {from} on are of another history than the mirror's");
            return Ok(Err((if is_signed { Fault::Fork } else { Fault::Invalid }, why)));
        }
        if let Err(why) = read[start..].iter().try_for_each(|(line, _)| chain.add(line, ledger_id)) {
            return Ok(Err((Fault::Invalid, why)));
        }
        let is_news = |checkpoint: &Checkpoint| {
            start < read.len() || (checkpoint.size == chain.size() && chain.size() > self.covered.size())
        };
        let checkpoint = checkpoint.filter(is_news);
        if let Some(checkpoint) = &checkpoint {
            if !(chain.is_that_of(checkpoint) && chain.has_signed(checkpoint, ledger_id)) {
                return Ok(Err((
                    Fault::Invalid,
                    "its checkpoint is not of these lines, or not under the ledger's key".into(),
                )));
            } else if let refused @ Err(_) = self.hold_to_pin(&chain)? {
                return Ok(refused);
            }
        }

        if !meets_end {
            self.flush()?;
            copy::cut_after(&self.dir, self.covered.size())?;
            self.length = copy::length(&self.dir);
        }
        let mut with_bodies = lines(parcel.whole.as_deref().unwrap_or_default()).skip(start);
        for (line, sealed) in &read[start..] {
            let is_same = |bytes: &&[u8]| {
                Line::read(bytes).is_ok_and(|whole| whole.hash == line.hash && whole.body(bytes).is_ok())
            };
            self.unwritten.extend_from_slice(with_bodies.next().filter(is_same).unwrap_or(sealed));
        }
        if checkpoint.is_some() {
            (self.covered, self.unkept) = (chain.clone(), checkpoint);
        }
        self.end = chain;
        Ok(Ok(()))
    }

    fn holds(&mut self, line: &Line) -> Result<bool, Error> {
        self.flush()?;
        Ok(line.prefix.seq > 0 && Snapshot::at(&self.dir)?.line(line.prefix.seq)?.1.hash == line.hash)
    }

    /// The first key that signs for a ledger is its key from then on.
    fn hold_to_pin(&mut self, chain: &Chain) -> Result<Result<(), Refusal>, Error> {
        let (ledger_id, mirror) = (self.sender.ledger_id, self.dir.clone());
        let first = Pin { vkey: VerifierKey::of_ledger(ledger_id, chain.first_key), was_given: false, mirror };
        let pin = self.pin.get_or_insert_with(|| Pin::of(&self.home, ledger_id).unwrap_or_else(|| first.clone()));
        // A later key speaks for the history that leads to it.
        if pin.vkey.key != chain.first_key && (self.is_pinned || pin.vkey.key != chain.key) {
            let why =
                format!("the ledger did not start under the key that was {}; --vkey takes its first key", pin.origin());
            return Ok(Err((Fault::WrongKey, why)));
        } else if !std::mem::replace(&mut self.is_pinned, true) {
            *pin = Pin { was_given: pin.was_given, ..first };
            (Pin::of(&self.home, ledger_id).as_ref() != Some(pin))
                .then(|| pin.keep(&self.home, ledger_id))
                .transpose()?;
        }
        Ok(Ok(()))
    }

    /// Lines first, so that a checkpoint never leads them.
    pub fn flush(&mut self) -> Result<(), Error> {
        if copy::length(&self.dir) != self.length {
            return Err(Error::Damaged(self.dir.clone()));
        } else if !self.unwritten.is_empty() {
            self.length += self.unwritten.len() as u64;
            copy::append(&self.dir, &std::mem::take(&mut self.unwritten))?;
        }
        if let Some(checkpoint) = self.unkept.take() {
            Store::of(&self.dir).keep(&checkpoint)?;
            self.is_settled().then(|| self.close_if_past(self.home.segment_bytes())).transpose()?;
        }
        Ok(())
    }

    pub fn close_if_past(&mut self, bytes: u64) -> Result<(), Error> {
        if self.length >= bytes {
            copy::close(&self.dir)?;
            self.length = 0;
        }
        Ok(())
    }

    /// Whether no line is provisional. Only then is a segment closed, so that no closed one is ever cut.
    pub fn is_settled(&self) -> bool {
        self.covered.size() == self.end.size()
    }

    pub fn state(&self) -> MirrorState {
        MirrorState {
            covered: self.covered.size(),
            provisional: self.end.size() - self.covered.size(),
            key: self.pin.as_ref().map(|pin| if pin.was_given { "given" } else { "pinned" }.into()),
            faults: mirror::faults(&self.dir).into_keys().collect(),
            error: None,
        }
    }
}
