//! What a collector can check of a ledger with no secret: links, rotations and checkpoints.

use uuid::Uuid;

use crate::Error;
use crate::anchor::merkle::{Frontier, leaf};
use crate::anchor::{Checkpoint, frontier_at};
use crate::entry::{EventType, Hash, Hex, Line};
use crate::key::{VerifierKey, rotated_key};
use crate::ledger::{Latest, Snapshot};

#[derive(Clone, Default)]
pub(super) struct Chain {
    frontier: Frontier,
    hash: Hash,
    pub first_key: Hex<32>,
    pub key: Hex<32>,
    pub last_erasure: u64,
}

impl Chain {
    /// The state of a mirror at its own checkpoint.
    pub fn at(snapshot: &Snapshot, checkpoint: &Checkpoint) -> Result<Self, Error> {
        let frontier = frontier_at(snapshot, checkpoint.size, checkpoint.root)?.ok_or_else(|| snapshot.damaged())?;
        let last = snapshot.line(checkpoint.size)?.1;
        let latest = Latest::after(&last.prefix, checkpoint.size);
        let key_of = |seq| snapshot.line(seq)?.1.prefix.public_key.ok_or_else(|| snapshot.damaged());
        let (first_key, key) = (key_of(1)?, key_of(latest.rotation.unwrap_or(1))?);
        Ok(Self { frontier, hash: last.hash, first_key, key, last_erasure: latest.erasure.unwrap_or(0) })
    }

    pub fn size(&self) -> u64 {
        self.frontier.size
    }

    pub fn is_followed_by(&self, line: &Line) -> bool {
        crate::Tip { seq: self.size(), hash: self.hash }.is_followed_by(line)
    }

    pub fn add(&mut self, line: &Line, ledger_id: Uuid) -> Result<(), String> {
        let (prefix, seq) = (&line.prefix, self.size() + 1);
        if !self.is_followed_by(line) {
            return Err(format!("its entry {} does not follow entry {}", prefix.seq, self.size()));
        } else if seq == 1 {
            let key = prefix.public_key.filter(|_| prefix.ledger_id == Some(ledger_id));
            self.first_key = key.ok_or("its first entry does not start this ledger")?;
            self.key = self.first_key;
        } else if prefix.public_key.is_some() || prefix.next_key_id.is_some() {
            self.key = rotated_key(ledger_id, &self.key, prefix)
                .ok_or(format!("the key in force did not sign rotation {seq}"))?;
        }
        if prefix.event_type == EventType::Erasure {
            self.last_erasure = seq;
        }
        self.frontier.push(leaf(&line.hash.0));
        self.hash = line.hash;
        Ok(())
    }

    pub fn has_signed(&self, checkpoint: &Checkpoint, ledger_id: Uuid) -> bool {
        let key = VerifierKey::of_ledger(ledger_id, self.key);
        checkpoint.origin == key.name && checkpoint.is_signed_by(&key) == Some(true)
    }

    pub fn is_that_of(&self, checkpoint: &Checkpoint) -> bool {
        (checkpoint.size, checkpoint.root) == (self.size(), self.frontier.root())
    }
}
