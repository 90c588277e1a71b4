//! Packs a ledger's checked, durable entries into parcels. It holds the ledger only while it reads.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::anchor::merkle::{Frontier, leaf};
use crate::anchor::{Checkpoint, frontier_at};
use crate::entry::{Hash, Line};
use crate::error::{Breach, Error};
use crate::ledger::{Probe, find_end};
use crate::read::Reader;
use crate::stream::parcel::{FULL, Label};
use crate::{Case, Home};

pub(super) struct Source {
    pub dir: PathBuf,
    home: Home,
    pub case: Case,
    /// The host that started the ledger, which stays the same when a container's name does not.
    pub host: String,
}

/// How far the stream has got.
#[derive(Clone, Default)]
pub(super) struct Shipped {
    pub frontier: Frontier,
    hash: Hash,
}

pub(super) struct Packed {
    pub sealed: Bytes,
    /// The same lines as they are stored, if bodies were asked for.
    pub whole: Option<Bytes>,
    pub label: Label,
    pub shipped: Shipped,
    /// The ledger's last entry, and whether its case is closed.
    pub end: (u64, bool),
}

impl Source {
    pub fn open(dir: &Path, home: Home) -> Result<Self, Error> {
        let Probe { snapshot, end, .. } = find_end(dir, &home)?;
        end.context.case.mode.allow_connection().map_err(|refusal| Error::Usage(refusal.into()))?;
        let host = snapshot.line(1)?.1.prefix.host.unwrap_or(crate::machine::UNKNOWN).into();
        Ok(Self { dir: snapshot.dir, home, case: Case::clone(&end.context.case), host })
    }

    fn breach(&self, breach: Breach) -> Error {
        Error::Breached { dir: self.dir.clone(), breach }
    }

    fn probe(&self) -> Result<Probe, Error> {
        let probe = find_end(&self.dir, &self.home)?;
        if probe.end.context.case.ledger_id != self.case.ledger_id {
            return Err(Error::Usage("the ledger was replaced".into()));
        }
        probe.end.adopted.then(|| probe.snapshot.sync()).transpose()?;
        Ok(probe)
    }

    /// Where to go on after `last`. What we did not sign and cannot confirm is passed over by starting again.
    pub fn resume(&self, last: Option<&Label>) -> Result<Shipped, Error> {
        let Some(last) = last.filter(|last| last.through > 0) else { return Ok(Shipped::default()) };
        let (probe, signed) = (self.probe()?, last.checkpoint::<crate::anchor::Checkpoint>().and_then(Result::ok));
        let (size, root) = signed.as_ref().map_or((last.through, last.root), |signed| (signed.size, signed.root));
        let is_within = (1..=probe.end.tip.seq).contains(&size);
        if let Some(frontier) = is_within.then(|| frontier_at(&probe.snapshot, size, root)).transpose()?.flatten() {
            return Ok(Shipped { frontier, hash: probe.snapshot.line(size)?.1.hash });
        }
        let keys = Reader::open(&self.dir, &self.home)?.keys()?;
        match signed.filter(|signed| keys.iter().any(|key| signed.is_signed_by(&key.vkey) == Some(true))) {
            Some(_) if is_within => Err(self.breach(Breach::Contradicted(size))),
            Some(_) => Err(self.breach(Breach::Shorter { found: probe.end.tip.seq, known: size })),
            None => Ok(Shipped::default()),
        }
    }

    /// The entries after `shipped`, as many as fill a parcel.
    pub fn pack(&self, mut shipped: Shipped, with_bodies: bool) -> Result<Packed, Error> {
        let Probe { snapshot, end, .. } = self.probe()?;
        let (from, last) = (shipped.frontier.size + 1, end.tip.seq);
        if last + 1 < from {
            return Err(self.breach(Breach::Shorter { found: last, known: from - 1 }));
        }
        let reader = with_bodies.then(|| Reader::open(&self.dir, &self.home)).transpose()?;
        let (mut sealed, mut whole, mut signer) = (Vec::new(), Vec::new(), Some(end.context.key.clone()));
        let mut lines = snapshot.lines(if from <= last { snapshot.line(from)?.0 } else { Default::default() });
        let mut key_id = end.context.key.id;
        while shipped.frontier.size < last && sealed.len().max(whole.len()) < FULL {
            let (seq, bytes) = (shipped.frontier.size + 1, lines.next()?.map_or(&[][..], |(_, bytes)| bytes));
            let damaged = || self.breach(Breach::Damaged(seq - 1));
            let line = Line::read(bytes).map_err(|_| damaged())?;
            // An old key may be lost. What it sealed then travels unsigned, until the chain reaches one that is not.
            if key_id != line.prefix.key_id {
                (key_id, signer) =
                    (line.prefix.key_id, self.home.keys.find(self.case.ledger_id, line.prefix.key_id).ok());
            }
            let is_linked = (line.prefix.seq, line.prefix.prev_entry_hash) == (seq, shipped.hash);
            if !is_linked || signer.as_ref().is_some_and(|key| !line.is_sealed_by(&key.mac)) {
                return Err(damaged());
            }
            if let Some(next) = line.prefix.next_key_id {
                (key_id, signer) = (next, self.home.keys.find(self.case.ledger_id, next).ok());
            }
            let parts = line.sealed_form(bytes);
            parts.iter().for_each(|part| sealed.extend_from_slice(part));
            if let Some(reader) = &reader {
                let is_kept = line.body(bytes).is_ok() && !reader.erased().contains(seq);
                if is_kept { [bytes, b""] } else { parts }.iter().for_each(|part| whole.extend_from_slice(part));
            }
            shipped.frontier.push(leaf(&line.hash.0));
            shipped.hash = line.hash;
        }
        let (through, root) = (shipped.frontier.size, shipped.frontier.root());
        if through == last && shipped.hash != end.tip.hash {
            return Err(self.breach(Breach::Contradicted(last)));
        }
        let checkpoint = signer.map(|key| Checkpoint::sign(self.case.ledger_id, through, root, &key).to_string());
        Ok(Packed {
            whole: (whole.len() > sealed.len()).then(|| whole.into()),
            sealed: sealed.into(),
            label: Label { from, through, root, checkpoint, ..Label::default() },
            shipped,
            end: (last, end.context.latest.close.is_some() || crate::ledger::is_set_aside(&self.dir)),
        })
    }
}
