//! Finds where a ledger really ends, and whether it may be continued. Reads only its end.

use std::sync::Arc;

use super::recovery::{self, BadRun};

use super::{Backward, Case, Context, HeadStatus, Latest, Position, Snapshot, Tip};
use crate::entry::{KeyId, Line};
use crate::error::{Breach, Error};
use crate::key::{KeyError, Keyring, LedgerKey};

/// A ledger's checked end.
pub(crate) struct End {
    pub context: Context,
    pub tip: Tip,
    /// Where torn bytes start in the active segment.
    pub torn_at: Option<u64>,
    /// Whether it holds entries that nobody is known to have synced.
    pub adopted: bool,
}

pub(super) struct CatchUp<'a> {
    pub snapshot: &'a Snapshot,
    pub keys: &'a Keyring,
    pub head: &'a HeadStatus,
    /// What this process last wrote or checked, which counts even without a head.
    pub remembered: Option<(&'a Context, Tip)>,
}

impl CatchUp<'_> {
    pub fn run(&self, first: Option<&Line>) -> Result<End, Error> {
        let case = self.case(first)?;
        if let HeadStatus::Unchecked(_, error @ KeyError::Unavailable(_)) = self.head {
            // Going on without the head would let a provider's hiccup hide a cut.
            return Err(error.clone().into());
        }
        let remembered = self.remembered.filter(|(context, _)| context.case.ledger_id == case.ledger_id);
        let known = [
            self.head.known().map(|head| (head.tip(), head.key_id)),
            remembered.map(|(context, tip)| (tip, context.key.id)),
        ];
        let known = known.into_iter().flatten().max_by_key(|(tip, _)| tip.seq);
        let (position, line) = match known {
            Some((tip, key_id)) => self.find_known(tip, &*self.key(&case, key_id)?)?,
            None => self.find_before_last_commit(&case)?,
        };
        let key = self.key(&case, line.prefix.key_after())?;
        if first.is_some_and(|first| first.prefix.key_id == key.id && !first.is_sealed_by(&key.mac)) {
            return Err(self.breach(Breach::NoStart));
        }
        let context = Context { case: Arc::new(case), key, latest: Latest::after(&line.prefix, line.prefix.seq) };
        self.adopt_from(
            position,
            End { context, tip: Tip::of(&line), torn_at: None, adopted: known.is_none() },
            known.is_some(),
        )
    }

    fn case(&self, first: Option<&Line>) -> Result<Case, Error> {
        let Some(case) = first.and_then(|line| Case::of(&line.prefix)) else {
            let known = self.head.claimed().map(|head| head.seq).max(self.remembered.map(|(_, tip)| tip.seq));
            let is_empty = self.snapshot.first_line()?.is_none();
            return Err(self.breach(known.filter(|_| is_empty).map_or(Breach::NoStart, Breach::Vanished)));
        };
        let replaced = first.and_then(|line| line.prefix.predecessor.as_ref()?.ledger_id);
        let remembered = self.remembered.map(|(context, _)| context.case.ledger_id).filter(|&id| Some(id) != replaced);
        let expected = self.head.claimed().map(|head| head.ledger_id).into_iter().chain(remembered);
        match expected.into_iter().find(|&id| id != case.ledger_id) {
            Some(other) => Err(self.breach(Breach::Swapped(other))),
            None => Ok(case),
        }
    }

    /// The entry that `known` names, and the position after it.
    fn find_known(&self, known: Tip, key: &LedgerKey) -> Result<(Position, Line), Error> {
        let mut lines = Backward::new(self.snapshot);
        let mut passed_whole_lines = false;
        while let Some((position, bytes)) = lines.next()? {
            match Line::read(bytes) {
                Ok(line) if Tip::of(&line) == known => return Ok((position.after(bytes.len()), line)),
                Ok(line) if line.prefix.seq < known.seq && !passed_whole_lines => {
                    return Err(self.breach(Breach::Shorter { found: line.prefix.seq, known: known.seq }));
                }
                Ok(line) if line.prefix.seq <= known.seq => break,
                Ok(_) => {}
                Err(flaw) => self.refuse_newer(recovery::unsupported(bytes, &flaw, Some(&key.mac)))?,
            }
            passed_whole_lines |= bytes.ends_with(b"\n");
        }
        Err(self.breach(Breach::Contradicted(known.seq)))
    }

    /// With no head: the authentic entry before the last commit. A later commit shows that it was synced.
    fn find_before_last_commit(&self, case: &Case) -> Result<(Position, Line), Error> {
        let mut lines = Backward::new(self.snapshot);
        let mut last_batch = None;
        while let Some((position, bytes)) = lines.next()? {
            let Ok(line) = Line::read(bytes) else { continue };
            match self.key(case, line.prefix.key_id) {
                Ok(key) if !line.is_sealed_by(&key.mac) => continue,
                // A retired key need not be at hand: the entry after it vouches for the rotation.
                Err(error) if last_batch.is_none() || line.prefix.next_key_id.is_none() => return Err(error),
                _ => {}
            }
            if line.prefix.seq < *last_batch.get_or_insert(line.prefix.batch) || position == Position::default() {
                return Ok((position.after(bytes.len()), line));
            }
        }
        Err(self.breach(Breach::NoStart))
    }

    /// Checks every line from `position` on, and moves `end` past the sound ones.
    fn adopt_from(&self, position: Position, mut end: End, past_known_head: bool) -> Result<End, Error> {
        let mut lines = self.snapshot.lines(position);
        let mut bad: Option<BadRun> = None;
        while let Some((position, bytes)) = lines.next()? {
            let (read, mac) = (Line::read(bytes), &end.context.key.mac);
            // A head that lags may lie before erased entries. Whether an erasure names them is for `verify`.
            let has_fit_body =
                |line: &Line| line.body(bytes).is_ok() || (!line.has_body() && !self.snapshot.is_active(position));
            let sound = |line: &&Line| end.tip.is_followed_by(line) && line.is_sealed_by(mac) && has_fit_body(line);
            if let Some(line) = read.as_ref().ok().filter(|_| bad.is_none()).filter(sound) {
                (end.tip, end.adopted) = (Tip::of(line), true);
                end.context.latest = Latest::after(&line.prefix, line.prefix.seq);
                if let Some(key_id) = line.prefix.next_key_id {
                    end.context.key = self.key(&end.context.case, key_id)?;
                }
                continue;
            }
            let run = bad.get_or_insert_with(|| {
                BadRun::new(self.snapshot, position, end.tip.seq, past_known_head.then_some(true))
            });
            run.add(bytes, read.as_ref(), Some(mac));
            self.refuse_newer(run.unsupported.clone())?;
            if !run.is_torn() {
                return Err(self.breach(Breach::Damaged(end.tip.seq)));
            }
        }
        end.torn_at = bad.map(|run| run.start.offset);
        Ok(end)
    }

    fn key(&self, case: &Case, key_id: KeyId) -> Result<Arc<LedgerKey>, Error> {
        self.keys.find(case.ledger_id, key_id).map_err(|error| match error {
            KeyError::Unavailable(_) => error.into(),
            lost => self.breach(Breach::KeyLost(lost)),
        })
    }

    fn refuse_newer(&self, unknown: Option<String>) -> Result<(), Error> {
        unknown.map_or(Ok(()), |detail| Err(Error::Unsupported { dir: self.snapshot.dir.clone(), detail }))
    }

    fn breach(&self, breach: Breach) -> Error {
        Error::Breached { dir: self.snapshot.dir.clone(), breach }
    }
}
