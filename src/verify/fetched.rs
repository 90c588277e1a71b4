//! Asks each place for the checkpoints that it keeps of a ledger.

use uuid::Uuid;

use super::findings::Kind;
use crate::anchor::{AnchorSink, Checkpoint, Held, Places, Store};
use crate::entry::{Hex, Mode};
use crate::key::VerifierKey;
use crate::ledger::Snapshot;

/// What the places, and the checkpoint beside the ledger, had to show. Fetched before the ledger is
/// looked at, so that no anchor can be ahead of it by mere timing.
#[derive(Default)]
pub(super) struct Fetched {
    pub origin: String,
    pub by_place: Vec<(String, Vec<Held>)>,
    pub local: Option<Checkpoint>,
    pub problems: Vec<(Kind, String)>,
    pub witnesses_needed: usize,
    pub from_settings: bool,
    pub is_of_mirror: bool,
}

impl Fetched {
    /// `case` is `None` if nothing tells which ledger to ask about.
    pub fn new(snapshot: &Snapshot, case: Option<(Uuid, Mode)>, places: &Places) -> Self {
        let mut fetched = Self {
            witnesses_needed: places.witnesses_needed(),
            from_settings: places.from_settings,
            is_of_mirror: snapshot.declared.is_some_and(|copy| copy.is_mirror),
            ..Self::default()
        };
        let Some((ledger_id, mode)) = case else {
            fetched.problems.extend(places.sinks.iter().map(|sink| {
                (
                    Kind::AnchorMissing,
                    format!("{}: nothing tells which ledger to ask it about; pass --vkey", sink.name()),
                )
            }));
            return fetched;
        };
        let store = Store::of(&snapshot.dir);
        fetched.origin = VerifierKey::of_ledger(ledger_id, Hex::default()).name;
        match store.checkpoint() {
            Some(Err(problem)) => fetched.problems.push((Kind::BadAnchor, format!("anchors/checkpoint: {problem}"))),
            local => fetched.local = local.and_then(Result::ok),
        }
        for sink in &places.sinks {
            let (place, mut shown) = (sink.name(), Vec::new());
            let mut fetch = || {
                let receipts = store
                    .receipts(&place)?
                    .into_iter()
                    .filter_map(|stored| stored.map_err(|problem| shown.push(Err(problem))).ok())
                    .collect();
                sink.fetch(&fetched.origin, receipts)
            };
            match mode
                .allow_connection()
                .err()
                .filter(|_| sink.is_remote())
                .map_or_else(&mut fetch, |refusal| Err(refusal.into()))
            {
                Ok(found) => shown.extend(found),
                Err(cause) => {
                    let kind = if sink.is_witness() { Kind::WitnessDown } else { Kind::AnchorMissing };
                    fetched.problems.push((kind, format!("{place} could not be read: {cause}")));
                    continue;
                }
            }
            fetched.take_in(&**sink, shown, store.progress(&place).size);
        }
        fetched
    }

    fn take_in(&mut self, sink: &dyn AnchorSink, shown: Vec<Result<Held, String>>, published: u64) {
        let (place, mut held) = (sink.name(), Vec::new());
        for anchor in shown {
            match anchor {
                Ok(anchor) if anchor.checkpoint.origin == self.origin && anchor.checkpoint.size > 0 => {
                    held.push(anchor)
                }
                Ok(anchor) => self.problems.push((
                    Kind::BadAnchor,
                    format!("{place}: a checkpoint of {} stands among this ledger's", anchor.checkpoint.origin),
                )),
                Err(problem) => self.problems.push((Kind::BadAnchor, format!("{place}: {problem}"))),
            }
        }
        match held.iter().map(|anchor| anchor.checkpoint.size).max() {
            _ if sink.is_witness()
                && !held.iter().any(|anchor| anchor.is_live)
                && !(self.from_settings && published == 0) =>
            {
                self.problems.push((
                    Kind::WitnessDown,
                    format!("{place} serves no checkpoint of this ledger, so it cannot show a cut"),
                ));
            }
            None if self.from_settings && published == 0 => self.problems.push((
                Kind::NotAnchored,
                format!("{place} holds no anchor of this ledger yet; run `callseal anchor`"),
            )),
            None => self.problems.push((
                Kind::AnchorMissing,
                format!(
                    "{place} holds no anchor of this ledger; if it should, the ledger may have been swapped for another"
                ),
            )),
            Some(size) if size < published => self.problems.push((
                Kind::AnchorMissing,
                format!("{place} was given entries 1–{published}, and now holds only 1–{size}"),
            )),
            Some(_) => {}
        }
        self.by_place.push((place, held));
    }

    pub fn checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        self.by_place.iter().flat_map(|(_, held)| held).map(|held| &held.checkpoint).chain(&self.local)
    }
}
