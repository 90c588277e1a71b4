//! Finds an entry by its `seq` without reading the ledger through.

use super::{Backward, Latest, Position, Snapshot};
use crate::Error;
use crate::entry::{Hash, Line, Prefix};

/// How many of the last entries are looked at before a search begins.
const NEAR: u64 = 8;

impl Snapshot {
    /// Where entry `seq` starts. It assumes rising order, so it may miss an entry among damage.
    pub fn seek(&self, seq: u64) -> Result<Option<Position>, Error> {
        if let Some(position) = self.seek_near_end(seq)? {
            return Ok(Some(position));
        }
        let is_not_past = |from: Position, mid_line: bool| {
            Ok::<_, Error>(self.next_seq(from, mid_line)?.is_some_and(|(_, found)| found <= seq))
        };
        let segment = last_where(self.segments() as u64, 1, |segment| {
            is_not_past(Position { segment: segment as usize, offset: 0 }, false)
        })? as usize;
        if segment >= self.segments() {
            return Ok(None);
        }
        let offset =
            last_where(self.open(segment)?.length, 8 << 10, |offset| is_not_past(Position { segment, offset }, true))?;
        let (mut from, mut mid_line) = (Position { segment, offset }, offset > 0);
        while let Some((position, found)) = self.next_seq(from, mid_line)?.filter(|(_, found)| *found <= seq) {
            if found == seq {
                return Ok(Some(position));
            }
            (from, mid_line) = (position, true);
        }
        Ok(None)
    }

    /// Most lookups are for one of the last few entries.
    fn seek_near_end(&self, seq: u64) -> Result<Option<Position>, Error> {
        let mut lines = Backward::new(self);
        for _ in 0..NEAR {
            match lines.next()?.map(|(position, bytes)| (position, Line::read(bytes))) {
                Some((position, Ok(line))) if line.prefix.seq == seq => return Ok(Some(position)),
                Some((_, Ok(line))) if (seq..seq.saturating_add(NEAR)).contains(&line.prefix.seq) => {}
                _ => break,
            }
        }
        Ok(None)
    }

    /// Whether a `policy` entry, at `newest` or before, has this digest.
    pub(super) fn has_policy(&self, digest: Hash, newest: Option<u64>) -> Result<bool, Error> {
        let names_it = |line: Line| line.prefix.policy_digest == Some(digest);
        // A call comes only after its policy, and a hook mostly follows another.
        let mut lines = Backward::new(self);
        for _ in 0..NEAR {
            if lines.next()?.is_some_and(|(_, bytes)| Line::read(bytes).is_ok_and(names_it)) {
                return Ok(true);
            }
        }
        Ok(self.standing(newest, |prefix| prefix.last_policy).flatten().any(|(_, line)| names_it(line)))
    }

    /// Entry `seq`, which must be there.
    pub fn line(&self, seq: u64) -> Result<(Position, Line), Error> {
        let position = self.seek(seq)?.ok_or_else(|| self.damaged())?;
        let line = self.lines(position).next()?.and_then(|(_, bytes)| Line::read(bytes).ok());
        Ok((position, line.ok_or_else(|| self.damaged())?))
    }

    /// Where the standing entries lie, by the last readable entry's word.
    pub fn latest(&self) -> Result<Latest, Error> {
        Ok(self.last_line()?.map(|line| Latest::after(&line.prefix, line.prefix.seq)).unwrap_or_default())
    }

    /// The last line that can be read.
    pub fn last_line(&self) -> Result<Option<Line>, Error> {
        let mut lines = Backward::new(self);
        while let Some((_, bytes)) = lines.next()? {
            if let Ok(line) = Line::read(bytes) {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// Entry `newest`, and each one that `earlier` leads to from there.
    pub fn standing(
        &self,
        mut newest: Option<u64>,
        earlier: fn(&Prefix) -> Option<u64>,
    ) -> impl Iterator<Item = Result<(Position, Line), Error>> {
        std::iter::from_fn(move || {
            let seq = newest.take()?;
            let found = self.line(seq);
            newest = found.as_ref().ok().and_then(|(_, line)| earlier(&line.prefix)).filter(|&earlier| earlier < seq);
            Some(found)
        })
    }

    pub fn damaged(&self) -> Error {
        Error::Damaged(self.dir.clone())
    }

    /// The first readable entry from `from` on, or after the line that `from` lies in.
    fn next_seq(&self, from: Position, mid_line: bool) -> Result<Option<(Position, u64)>, Error> {
        let mut lines = self.lines(from);
        if mid_line {
            lines.next()?;
        }
        while let Some((position, bytes)) = lines.next()? {
            if let Ok(line) = Line::read(bytes) {
                return Ok(Some((position, line.prefix.seq)));
            }
        }
        Ok(None)
    }
}

/// Bisects `0..end` to within `precision` of the last point where `holds`, taking it to hold at 0.
fn last_where(end: u64, precision: u64, holds: impl Fn(u64) -> Result<bool, Error>) -> Result<u64, Error> {
    let (mut low, mut high) = (0, end);
    while high - low > precision {
        let middle = low.midpoint(high);
        if holds(middle)? { low = middle } else { high = middle }
    }
    Ok(low)
}
