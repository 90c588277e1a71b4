//! Goes through a whole ledger on every core, and pairs calls with their results in bounded memory.

use std::collections::{BTreeMap, HashMap};

use super::{Entry, Filter, Reader, Row};
use crate::Error;
use crate::entry::Line;
use crate::ledger::{Position, Tip, scan};

/// How much may wait behind a call that has no result yet, before the rows behind it go first.
const MOST_HELD: usize = 16 << 20;

struct Held {
    row: Row,
    /// A bit for each of the filter's texts that has been found.
    texts: u32,
}

impl Held {
    fn is_open(&self) -> bool {
        self.row.result.is_none() && self.row.entry.awaits_result()
    }
}

impl Reader {
    /// Hands `visit` each entry in order, with what `examine` made of it on another thread. A torn write is left out.
    pub(crate) fn each_entry<T>(
        &self,
        examine: impl Fn(&Entry) -> T + Sync,
        mut visit: impl FnMut(Position, Entry, T) + Send,
    ) -> Result<(), Error> {
        let torn_at = self.torn_tail()?.map(|(position, _)| position);
        let examine = |bytes: &[u8]| {
            let entry = self.entry(bytes);
            Some((examine(&entry), entry))
        };
        scan(&self.snapshot, Position::default(), examine, |position, _, examined| {
            if let Some((found, entry)) = examined.take().filter(|_| Some(position) != torn_at) {
                visit(position, entry, found);
            }
        })
    }

    pub(crate) fn torn_tail(&self) -> Result<Option<(Position, Vec<u8>)>, Error> {
        Ok(crate::ledger::Backward::new(&self.snapshot)
            .next()?
            .filter(|(_, bytes)| Line::is_cut_short(bytes))
            .map(|(position, bytes)| (position, bytes.to_vec())))
    }

    /// Hands `visit` each row that `filter` keeps, and all damage, until it fails.
    ///
    /// Rows come in the ledger's order, except that a call that stays open for many thousands of entries comes later.
    pub fn each<E: From<Error> + Send>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Row) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let all_texts = (1 << filter.text.len().min(31)) - 1;
        let examine = |entry: &Entry| {
            let fits = entry.prefix.call_seq.is_some() || filter.fits_start(entry);
            let found = filter.text.iter().take(31).enumerate().filter(|(_, text)| fits && text.is_in(entry));
            (fits, found.fold(0, |bits, (index, _)| bits | 1 << index))
        };
        let mut outcome = Ok(());
        let mut emit = |held: Held| {
            if outcome.is_ok()
                && (held.row.entry.is_damaged() || (held.texts == all_texts && filter.fits_end(&held.row)))
            {
                outcome = visit(held.row);
            }
        };
        // Rows by their turn; the turn of each open call; and the open calls that were passed over, by position alone.
        let (mut queue, mut turns, mut passed_over) =
            (BTreeMap::<u64, Box<Held>>::new(), HashMap::new(), BTreeMap::new());
        let (mut turn, mut bytes, mut last) = (0, 0, Some(Tip::default()));
        let fetch = |(position, texts), result| Held {
            row: Row {
                entry: self.entry_at(position).unwrap_or_else(|error| Entry::damage(error.to_string())),
                result,
            },
            texts,
        };
        self.each_entry(examine, |position, entry, (fits, texts)| {
            let (seq, is_damaged) = (entry.prefix.seq, entry.is_damaged());
            let mut arrived = [entry.gap_after(last).map(|gap| Held { row: gap.into(), texts: 0 }), None];
            last = entry.tip();
            match entry.prefix.call_seq.filter(|_| !is_damaged) {
                Some(call) if let Some(held) = turns.remove(&call).and_then(|(turn, _)| queue.get_mut(&turn)) => {
                    bytes -= held.row.size();
                    (held.row.result, held.texts) = (Some(entry), held.texts | texts);
                    bytes += held.row.size();
                }
                Some(call) => {
                    arrived[1] =
                        passed_over.remove(&call).map(|(at, earlier)| fetch((at, earlier | texts), Some(entry)))
                }
                None => arrived[1] = (fits || is_damaged).then(|| Held { row: entry.into(), texts }),
            }
            for held in arrived.into_iter().flatten() {
                turn += 1;
                bytes += held.row.size();
                turns.extend(held.is_open().then_some((seq, (turn, position))));
                queue.insert(turn, Box::new(held));
            }
            while let Some(first) = queue.first_entry().filter(|first| !first.get().is_open() || bytes > MOST_HELD) {
                let held = first.remove();
                bytes -= held.row.size();
                let seq = held.row.entry.prefix.seq;
                match held.is_open().then(|| turns.remove(&seq)).flatten() {
                    Some((_, position)) => drop(passed_over.insert(seq, (position, held.texts))),
                    None => emit(*held),
                }
            }
        })?;
        queue
            .into_values()
            .map(|held| *held)
            .chain(passed_over.into_values().map(|open| fetch(open, None)))
            .for_each(emit);
        outcome
    }
}
