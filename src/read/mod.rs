//! Reads calls back from a ledger, each with its result, and each checked as it is read.
//!
//! ```no_run
//! use callseal::{Home, Outcome, read::Reader};
//!
//! let reader = Reader::open("/data/ledger", &Home::from_env()?)?;
//! for row in reader.last(20, |row| row.outcome() == Some(Outcome::Denied))? {
//!     println!("{:?}", row?.entry.prefix.tool);
//! }
//! # Ok::<(), callseal::Error>(())
//! ```

mod row;

use std::collections::HashMap;
use std::path::Path;

pub use row::{Entry, Integrity, Row};
use uuid::Uuid;

use crate::entry::{EventType, Line, Prefix};
use crate::key::Keyring;
use crate::ledger::{Backward, Position, Snapshot, Tip};
use crate::{Error, Home, Json};

/// A ledger as it stood when it was opened. It takes no lasting lock, and writes nothing.
pub struct Reader {
    snapshot: Snapshot,
    keys: Keyring,
    ledger_id: Option<Uuid>,
    known_head: Option<Tip>,
}

impl Reader {
    /// Opens the ledger at `path`, with the keys in `home` to check its entries by.
    pub fn open(path: impl AsRef<Path>, home: &Home) -> Result<Self, Error> {
        let (snapshot, head) = Snapshot::with_head(path.as_ref(), home)?;
        let first = snapshot.first_line()?.ok_or_else(|| Error::NoLedger(snapshot.dir.clone()))?;
        let ledger_id = first.ok().and_then(|line| line.prefix.ledger_id).or(head.known().map(|head| head.ledger_id));
        Ok(Self { snapshot, keys: home.keys.clone(), ledger_id, known_head: head.known().map(|head| head.tip()) })
    }

    /// Whether the entry that the known head names is absent or changed.
    pub fn contradicts_known_head(&self) -> Result<bool, Error> {
        let Some(head) = self.known_head else { return Ok(false) };
        let found = self.snapshot.seek(head.seq)?.map(|position| self.entry_at(position)).transpose()?;
        Ok(found.is_none_or(|entry| entry.hash != head.hash))
    }

    /// The newest `limit` rows that `keep` accepts, oldest first. It reads back only as far as it must.
    ///
    /// Damage that it passes is always listed, since a damaged line could have been any call.
    pub fn last(
        &self,
        limit: usize,
        mut keep: impl FnMut(&Row) -> bool,
    ) -> Result<impl Iterator<Item = Result<Row, Error>>, Error> {
        let (mut lines, mut results, mut kept) = (Backward::new(&self.snapshot), HashMap::new(), Vec::new());
        let mut successor: Option<Tip> = None;
        while kept.len() < limit {
            let Some((position, bytes)) = lines.next()? else { break };
            let mut entry = self.entry(bytes);
            let is_readable = entry.prefix.seq > 0;
            let unlinked = is_readable && successor.is_some_and(|expected| expected.hash != entry.hash);
            successor = is_readable.then(|| Tip { seq: entry.prefix.seq - 1, hash: entry.prefix.prev_entry_hash });
            entry.mark_unlinked(unlinked);
            if entry.is_damaged() {
                successor = None;
            } else if let Some(call_seq) = entry.prefix.call_seq {
                results.insert(call_seq, (position, entry));
                continue;
            }
            let (result_at, result) = results.remove(&entry.prefix.seq).unzip();
            let row = Row { entry, result };
            if row.entry.is_damaged() || keep(&row) {
                kept.push((position, result_at, unlinked));
            }
        }
        // Only positions were kept, so that a long listing does not hold every body in memory.
        Ok(kept.into_iter().rev().map(|(position, result_at, unlinked)| {
            let mut entry = self.entry_at(position)?;
            entry.mark_unlinked(unlinked);
            Ok(Row { entry, result: result_at.map(|position| self.entry_at(position)).transpose()? })
        }))
    }

    /// The row that holds entry `seq`, as its call or as its result.
    pub fn row(&self, seq: u64) -> Result<Option<Row>, Error> {
        let Some(position) = self.snapshot.seek(seq)? else { return Ok(None) };
        let entry = self.entry_at(position)?;
        if let Some(call_at) = entry.prefix.call_seq.map(|call_seq| self.snapshot.seek(call_seq)).transpose()?.flatten()
        {
            return Ok(Some(Row { entry: self.entry_at(call_at)?, result: Some(entry) }));
        }
        let mut row = Row { entry, result: None };
        let mut lines = self.snapshot.lines(position);
        while row.entry.prefix.event_type == EventType::ToolCall && row.outcome().is_none() {
            let Some((_, bytes)) = lines.next()? else { break };
            row.result =
                Line::read(bytes).is_ok_and(|line| line.prefix.call_seq == Some(seq)).then(|| self.entry(bytes));
        }
        Ok(Some(row))
    }

    fn entry_at(&self, position: Position) -> Result<Entry, Error> {
        Ok(self.entry(self.snapshot.lines(position).next()?.map_or(&[], |(_, bytes)| bytes)))
    }

    fn entry(&self, bytes: &[u8]) -> Entry {
        let line = match Line::read(bytes) {
            Ok(line) => line,
            Err(flaw) => {
                return Entry {
                    prefix: Prefix::default(),
                    hash: Default::default(),
                    body: None,
                    integrity: Integrity::Damaged(flaw.to_string()),
                };
            }
        };
        let body = line.body(bytes);
        let key = self.ledger_id.map(|ledger_id| self.keys.find(ledger_id, line.prefix.key_id));
        let integrity = match (&body, key) {
            (Err(flaw), _) => Integrity::Damaged(flaw.to_string()),
            (_, Some(Ok(key))) if line.is_sealed_by(&key.mac) => Integrity::Sound,
            (_, Some(Ok(_))) => Integrity::Damaged("its MAC does not match".into()),
            (_, Some(Err(error))) => Integrity::Unchecked(error.to_string()),
            (_, None) => Integrity::Unchecked("the ledger's first entry cannot be read".into()),
        };
        Entry { body: body.ok().map(Json::from), prefix: line.prefix, hash: line.hash, integrity }
    }
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader").field("dir", &self.snapshot.dir).finish_non_exhaustive()
    }
}
