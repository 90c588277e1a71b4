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

mod absent;
mod describe;
mod evidence;
mod filter;
mod keys;
pub(crate) mod manifest;
pub(crate) mod mirror;
mod replay;
mod row;
mod secret;
mod walk;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use absent::Absence;

pub use filter::{Filter, Text};
pub use keys::KeyRecord;
pub use replay::{Change, Replayed};
pub use row::{Entry, Integrity, Row};
use uuid::Uuid;

use self::manifest::is_bundle;
use crate::entry::{EventType, Flaw, Line, Ranges};
use crate::key::{KeyError, Keyring, LedgerKey};
use crate::ledger::{Backward, Declaration, Heads, Position, Snapshot, Tip, holds_segments, is_set_aside};
use crate::{Case, Error, Home, Json};

/// A ledger as it stood when it was opened. It writes nothing and holds up no writer, but an erasure waits until it is dropped.
pub struct Reader {
    pub(crate) snapshot: Snapshot,
    keys: Keyring,
    case: Option<Case>,
    ledger_id: Option<Uuid>,
    known_head: Option<Tip>,
    erased: OnceLock<Ranges>,
    withholds: OnceLock<bool>,
}

/// The ledgers in `folder`, if it holds those and is not one itself. One that has vanished from it is among them.
pub fn ledgers_in(folder: &Path, home: &Home) -> Vec<PathBuf> {
    let Some(folder) =
        folder.canonicalize().ok().filter(|folder| folder.is_dir() && !holds_segments(folder) && !is_bundle(folder))
    else {
        return Vec::new();
    };
    let (heads, inside) = (Heads::new(home, &folder), std::fs::read_dir(&folder).into_iter().flatten().flatten());
    let known = heads.all().map(|stored| PathBuf::from(stored.head.path)).filter(|path| path.parent() == Some(&folder));
    let found = inside
        .map(|item| item.path())
        .filter(|path| holds_segments(path) || path.join(Declaration::OF_MIRROR).exists())
        .chain(known)
        .chain(mirror::Pin::mirrors_in(home, &folder));
    let ledgers: std::collections::BTreeSet<_> =
        found.filter(|path| !is_set_aside(path) && heads.at_path().is_none()).collect();
    ledgers.into_iter().collect()
}

impl Reader {
    /// Opens the ledger at `path`, with the keys in `home` to check its entries by.
    pub fn open(path: impl AsRef<Path>, home: &Home) -> Result<Self, Error> {
        let home = &home.for_reading();
        let (snapshot, head) = Snapshot::with_head(path.as_ref(), home)?;
        let first = snapshot.first_line()?.ok_or_else(|| match ledgers_in(&snapshot.dir, home).first() {
            Some(one) => Error::Usage(format!(
                "this takes one ledger, and {} is a folder of them; name one, such as {}",
                snapshot.dir.display(),
                one.display()
            )),
            None => Error::NoLedger(snapshot.dir.clone()),
        })?;
        let case = first.ok().and_then(|line| Case::of(&line.prefix));
        let ledger_id = case.as_ref().map(|case| case.ledger_id).or(head.known().map(|head| head.ledger_id));
        Ok(Self {
            snapshot,
            keys: home.keys.clone(),
            case,
            ledger_id,
            erased: OnceLock::new(),
            withholds: OnceLock::new(),
            known_head: head.known().map(|head| head.tip()),
        })
    }

    /// The ledger's folder.
    pub fn dir(&self) -> &Path {
        &self.snapshot.dir
    }

    /// The `seq` of its last readable entry.
    pub fn end(&self) -> Result<u64, Error> {
        Ok(self.snapshot.last_line()?.map_or(0, |line| line.prefix.seq))
    }

    /// What the first entry says of the case.
    pub fn case(&self) -> Result<&Case, Error> {
        self.case.as_ref().ok_or_else(|| self.snapshot.damaged())
    }

    /// Whether the entry that the known head names is absent or changed.
    pub fn contradicts_known_head(&self) -> Result<bool, Error> {
        let Some(head) = self.known_head else { return Ok(false) };
        match self.snapshot.line(head.seq) {
            Err(Error::Damaged(_)) => Ok(true),
            found => Ok(found?.1.hash != head.hash),
        }
    }

    /// The newest `limit` rows that `keep` accepts, oldest first. It reads back only as far as it must.
    ///
    /// Damage that it passes is always listed, since a damaged line could have been any call.
    pub fn last(
        &self,
        limit: usize,
        keep: impl FnMut(&Row) -> bool,
    ) -> Result<impl Iterator<Item = Result<Row, Error>>, Error> {
        self.last_before(None, limit, keep)
    }

    /// The row of the newest entry that `keep` accepts. Other damage is passed over.
    pub fn find(&self, mut keep: impl FnMut(&Entry) -> bool) -> Result<Option<Row>, Error> {
        let mut lines = Backward::new(&self.snapshot);
        while let Some((position, bytes)) = lines.next()? {
            let entry = self.entry(bytes);
            if entry.prefix.seq > 0 && keep(&entry) {
                return self.row_at(position).map(Some);
            }
        }
        Ok(None)
    }

    /// [`Reader::last`] among the rows that begin before entry `before`, for going through a ledger in pages.
    pub fn last_before(
        &self,
        before: Option<u64>,
        limit: usize,
        mut keep: impl FnMut(&Row) -> bool,
    ) -> Result<impl Iterator<Item = Result<Row, Error>>, Error> {
        // Starting a little later finds most of the results that lie past the page.
        let start = before.map(|seq| self.snapshot.seek(seq.saturating_add(256))).transpose()?.flatten();
        let mut lines =
            start.map_or_else(|| Ok(Backward::new(&self.snapshot)), |start| Backward::before(&self.snapshot, start))?;
        let (mut results, mut kept, mut skipped_from) = (HashMap::new(), Vec::new(), before);
        let (mut expected, mut is_newest) = (None::<Tip>, true);
        while kept.len() < limit {
            let Some((position, bytes)) = lines.next()? else {
                kept.extend(expected.filter(|expected| expected.seq > 0).map(|expected| Err(gap(0, expected.seq))));
                break;
            };
            // A torn write is no damage, and a cut shows against the known head.
            if std::mem::take(&mut is_newest) && Line::is_cut_short(bytes) {
                continue;
            }
            let entry = self.entry(bytes);
            let broken = expected.filter(|expected| expected.hash != entry.hash && !entry.is_damaged());
            let seq = entry.prefix.seq;
            skipped_from.take_if(|before| (1..*before).contains(&seq));
            let is_skipped = skipped_from.is_some();
            skipped_from.take_if(|before| *before == seq);
            kept.extend(broken.filter(|_| !is_skipped).map(|expected| Err(gap(seq, expected.seq))));
            expected = (!entry.is_damaged())
                .then(|| Tip { seq: entry.prefix.seq.saturating_sub(1), hash: entry.prefix.prev_entry_hash });
            if let Some(call_seq) = entry.prefix.call_seq.filter(|_| !entry.is_damaged()) {
                results.insert(call_seq, (position, entry));
                continue;
            }
            let mut found = results.remove(&seq);
            if is_skipped {
                continue;
            } else if let Some(start) = start.filter(|_| found.is_none() && entry.awaits_result()) {
                found = self.result_of(seq, start)?;
            }
            let (result_at, result) = found.unzip();
            let row = Row { entry, result };
            if row.entry.is_damaged() || keep(&row) {
                kept.push(Ok((position, result_at)));
            }
        }
        // Only positions were kept, so that a long listing does not hold every body in memory.
        Ok(kept.into_iter().rev().map(|kept| match kept {
            Ok((position, result_at)) => Ok(Row {
                entry: self.entry_at(position)?,
                result: result_at.map(|position| self.entry_at(position)).transpose()?,
            }),
            Err(gap) => Ok(Row { entry: Entry::damage(gap), result: None }),
        }))
    }

    /// The rows that ended after entry `seq`, in the order in which they ended, and any damage among them.
    pub fn ended_after(&self, seq: u64) -> Result<impl Iterator<Item = Result<Row, Error>>, Error> {
        let from = if seq == 0 {
            Position::default()
        } else {
            self.snapshot.seek(seq)?.ok_or_else(|| self.snapshot.damaged())?
        };
        let (mut lines, mut open, mut last) = (self.snapshot.lines(from), HashMap::new(), None::<Tip>);
        let mut after_gap = None;
        let mut next = move || {
            loop {
                let entry = match after_gap.take() {
                    Some(entry) => entry,
                    None => match lines.next()?.filter(|(_, bytes)| !Line::is_cut_short(bytes)) {
                        Some((_, bytes)) => self.entry(bytes),
                        None => return Ok(None),
                    },
                };
                if let Some(gap) = entry.gap_after(last.take()) {
                    after_gap = Some(entry);
                    return Ok(Some(gap.into()));
                }
                last = entry.tip();
                match (entry.prefix.call_seq, entry.prefix.event_type) {
                    _ if entry.is_damaged() => return Ok(Some(Row { entry, result: None })),
                    _ if entry.prefix.seq <= seq => {}
                    (Some(call_seq), _) => match open.remove(&call_seq) {
                        Some(call) => return Ok(Some(Row { entry: call, result: Some(entry) })),
                        None => return self.row(entry.prefix.seq),
                    },
                    _ if entry.is_listed() && !entry.awaits_result() => {
                        return Ok(Some(Row { entry, result: None }));
                    }
                    // Past this many, a call is looked up again when its result comes.
                    (_, EventType::ToolCall) if open.len() < 4096 => drop(open.insert(entry.prefix.seq, entry)),
                    _ => {}
                }
            }
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }

    /// The row that holds entry `seq`, as its call or as its result.
    pub fn row(&self, seq: u64) -> Result<Option<Row>, Error> {
        self.snapshot.seek(seq)?.map(|position| self.row_at(position)).transpose()
    }

    fn row_at(&self, position: Position) -> Result<Row, Error> {
        let entry = self.entry_at(position)?;
        if let Some(call_at) = entry.prefix.call_seq.map(|call_seq| self.snapshot.seek(call_seq)).transpose()?.flatten()
        {
            return Ok(Row { entry: self.entry_at(call_at)?, result: Some(entry) });
        }
        let result = if entry.awaits_result() { self.result_of(entry.prefix.seq, position)? } else { None };
        Ok(Row { entry, result: result.map(|(_, result)| result) })
    }

    fn result_of(&self, call: u64, from: Position) -> Result<Option<(Position, Entry)>, Error> {
        let (mut lines, mark) = (self.snapshot.lines(from), format!("\"call_seq\":{call},"));
        let mark = memchr::memmem::Finder::new(&mark);
        while let Some((position, bytes)) = lines.next()? {
            if mark.find(bytes).is_some() && Line::read(bytes).is_ok_and(|line| line.prefix.call_seq == Some(call)) {
                return Ok(Some((position, self.entry(bytes))));
            }
        }
        Ok(None)
    }

    /// Entry `seq` alone.
    pub fn entry_numbered(&self, seq: u64) -> Result<Option<Entry>, Error> {
        self.snapshot.seek(seq)?.map(|position| self.entry_at(position)).transpose()
    }

    fn entry_at(&self, position: Position) -> Result<Entry, Error> {
        Ok(self.entry(self.snapshot.lines(position).next()?.map_or(&[], |(_, bytes)| bytes)))
    }

    fn entry(&self, bytes: &[u8]) -> Entry {
        let line = match Line::read(bytes) {
            Ok(line) => line,
            Err(flaw) => return Entry::damage(format!("a line cannot be read: {flaw}")),
        };
        let body = line.body(bytes);
        let body_absent =
            (body.as_ref().err() == Some(&Flaw::BodyMissing)).then(|| self.absence(line.prefix.seq)).flatten();
        let integrity = match (&body, self.key_of(&line)) {
            (Err(flaw), _) if body_absent.is_none() => Integrity::Damaged(flaw.to_string()),
            (_, Some(Ok(key))) if line.is_sealed_by(&key.mac) => Integrity::Sound,
            (_, Some(Ok(_))) => Integrity::Damaged("its MAC does not match".into()),
            (_, Some(Err(_))) if self.snapshot.declared.is_some() => Integrity::Unchecked(
                "this is a copy, without its writer's key; `callseal verify` checks it by its checkpoint".into(),
            ),
            (_, Some(Err(error))) => Integrity::Unchecked(error.to_string()),
            (_, None) => Integrity::Unchecked("the ledger's first entry cannot be read".into()),
        };
        Entry { body: body.ok().map(Json::known), body_absent, prefix: line.prefix, hash: line.hash, integrity }
    }

    pub(crate) fn key_of(&self, line: &Line) -> Option<Result<Arc<LedgerKey>, KeyError>> {
        self.ledger_id.map(|ledger_id| self.keys.find(ledger_id, line.prefix.key_id))
    }
}

/// What is wrong where entry `found` stands in place of entry `expected`.
fn gap(found: u64, expected: u64) -> String {
    match expected.checked_sub(found) {
        Some(1) => format!("entry {expected} is missing"),
        Some(2..) => format!("entries {}–{expected} are missing", found + 1),
        _ => format!("entry {} does not follow from the line before it", expected + 1),
    }
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader").field("dir", &self.snapshot.dir).finish_non_exhaustive()
    }
}
