//! Holds a ledger against the checkpoints that other places keep of it, in the same pass as the rest.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::fetched::Fetched;
use super::findings::{Findings, Kind};
use crate::anchor::merkle::{Frontier, leaf};
use crate::anchor::{Checkpoint, Held, Trust};
use crate::entry::{Hash, Hex, Line, Timestamp};
use crate::key::VerifierKey;

/// What one place showed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PlaceReport {
    /// The place's name.
    pub place: String,
    /// How many of its checkpoints match the ledger.
    pub checkpoints: u64,
    /// The last entry that they cover.
    pub through: u64,
    /// Whether whoever holds the host can change it too.
    pub weak: bool,
}

/// A checkpoint that matches the ledger, and what stands behind it.
pub(super) struct Support {
    pub size: u64,
    pub place: String,
    /// `Witness` has become `Independent` or `Conditional`, by the quorum.
    pub trust: Trust,
    pub time: Option<DateTime<Utc>>,
    pub is_live: bool,
}

/// The ledger's Merkle tree as it grows, noted at each size that a checkpoint names.
pub(super) struct Growth {
    pub frontier: Frontier,
    /// Still to come, largest first.
    sizes: Vec<u64>,
    roots: BTreeMap<u64, Hash>,
    /// For each noted size, and 0: when the entry after it was written.
    next_times: BTreeMap<u64, Timestamp>,
    is_noted: bool,
    /// Each public key, after the first size that it could sign.
    pub keys: Vec<(u64, Hex<32>)>,
}

impl Growth {
    pub fn new(fetched: &Fetched) -> Self {
        let sizes = fetched
            .checkpoints()
            .map(|checkpoint| checkpoint.size)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .rev()
            .collect();
        Self {
            frontier: Frontier::default(),
            sizes,
            roots: BTreeMap::new(),
            next_times: BTreeMap::new(),
            is_noted: true,
            keys: Vec::new(),
        }
    }

    pub fn add(&mut self, line: &Line) {
        if self.is_noted {
            self.next_times.insert(self.frontier.size, line.prefix.timestamp_utc);
        }
        self.frontier.push(leaf(&line.hash.0));
        self.is_noted = self.sizes.pop_if(|size| *size == self.frontier.size).is_some();
        if self.is_noted {
            self.roots.insert(self.frontier.size, self.frontier.root());
        }
        self.keys.extend(line.prefix.public_key.map(|key| (self.frontier.size, key)));
    }

    pub fn time_after(&self, size: u64) -> Option<Timestamp> {
        self.next_times.get(&size).copied()
    }

    /// Which of the ledger's keys signed `checkpoint`. A key cannot sign past its retirement.
    fn signer(&self, checkpoint: &Checkpoint) -> Option<usize> {
        let in_force = self.keys.partition_point(|(from, _)| *from <= checkpoint.size).saturating_sub(1);
        let key = |index: usize| VerifierKey::named(&checkpoint.origin, self.keys[index].1);
        (in_force..self.keys.len()).find(|&index| checkpoint.is_signed_by(&key(index)) == Some(true))
    }
}

#[derive(Default)]
pub(super) struct Judged {
    pub places: Vec<PlaceReport>,
    pub supports: Vec<Support>,
    /// The last entry under a checkpoint that the reader's key vouches for.
    pub signed_through: u64,
}

impl Judged {
    /// Whether anything but a MAC vouches for the ledger.
    pub fn vouches(&self) -> bool {
        self.signed_through > 0 || !self.supports.is_empty()
    }
}

/// `is_altered` says that lines are damaged, so that roots cannot match and say nothing new.
pub(super) fn judge(
    fetched: Fetched,
    growth: &Growth,
    end: u64,
    vkey: Option<&VerifierKey>,
    is_altered: bool,
    findings: &mut Findings<'_>,
) -> Judged {
    let mut judged = Judged::default();
    let trusted_from = vkey
        .filter(|vkey| vkey.name == fetched.origin)
        .and_then(|vkey| growth.keys.iter().position(|(_, key)| *key == vkey.key));
    match vkey.filter(|_| trusted_from.is_none() && !growth.keys.is_empty() && !is_altered) {
        Some(vkey) if vkey.name == fetched.origin => {
            findings.note(Kind::Rewritten, "the ledger bears the name in your key, but was never under that key".into())
        }
        Some(vkey) => findings
            .note(Kind::WrongVkey, format!("your key is that of {}, and this ledger is {}", vkey.name, fetched.origin)),
        None => {}
    }
    let local = fetched.local.map(|checkpoint| Held { checkpoint, trust: Trust::Weak, time: None, is_live: false });
    for (is_place, (place, mut held)) in fetched
        .by_place
        .into_iter()
        .map(|place| (true, place))
        .chain([(false, ("the checkpoint beside the ledger".into(), Vec::from_iter(local)))])
    {
        held.sort_by_key(|held| held.checkpoint.size);
        let mut report = PlaceReport {
            place: place.clone(),
            checkpoints: 0,
            through: 0,
            weak: held.iter().any(|held| held.trust == Trust::Weak),
        };
        if let Some(Held { checkpoint, .. }) = held.last().filter(|held| held.checkpoint.size > end) {
            let cause = match fetched.is_of_mirror {
                true => "this mirror lags, or was cut (run `callseal collect`, and verify again)",
                false => "entries were deleted",
            };
            findings.note(
                Kind::Truncated,
                format!("{cause}: {place} covers {} entries, and the ledger ends at {end}", checkpoint.size),
            );
        }
        let mut is_contradicted = false;
        for Held { checkpoint, trust, time, is_live } in
            held.into_iter().filter(|held| held.checkpoint.size <= end && !is_altered)
        {
            let size = checkpoint.size;
            // Whoever signed it: a rewrite may have replaced the ledger's keys as well.
            if growth.roots.get(&size) != Some(&checkpoint.root) {
                if !std::mem::replace(&mut is_contradicted, true) {
                    let first = (report.through + 1).min(size);
                    findings.note(
                        Kind::Rewritten,
                        format!(
                            "history was rewritten within entries {first}–{size}: {place} has another root for them"
                        ),
                    );
                }
            } else if let Some(signer) = growth.signer(&checkpoint) {
                judged.signed_through =
                    judged.signed_through.max(if trusted_from.is_some_and(|from| from <= signer) { size } else { 0 });
                (report.checkpoints, report.through) = (report.checkpoints + 1, size);
                judged.supports.extend(is_place.then(|| Support { size, place: place.clone(), trust, time, is_live }));
            } else {
                findings.note(
                    Kind::BadAnchor,
                    format!("{place}: the checkpoint of {size} entries is not signed by the key then in force"),
                );
            }
        }
        judged.places.extend(is_place.then_some(report));
    }
    let has_quorum = apply_quorum(&mut judged.supports, fetched.witnesses_needed);
    for (kind, message) in fetched.problems {
        findings.note(if kind == Kind::WitnessDown && !has_quorum { Kind::AnchorMissing } else { kind }, message);
    }
    for support in
        judged.supports.iter_mut().filter(|support| fetched.from_settings && support.trust == Trust::Independent)
    {
        support.trust = Trust::Conditional("the settings that name it, which the host could change".into());
    }
    judged
}

/// A witness's word proves a size once enough witnesses have seen that size or a larger one.
fn apply_quorum(supports: &mut [Support], needed: usize) -> bool {
    let mut seen = BTreeMap::<_, Vec<_>>::new();
    for support in supports.iter() {
        if let Trust::Witness(key) = support.trust {
            seen.entry(key).or_default().push((support.size, support.time, support.is_live));
        }
    }
    // Largest first, so that each can take on the best of those that cover it.
    for of_one in seen.values_mut() {
        of_one.sort_by_key(|(size, ..)| std::cmp::Reverse(*size));
        for index in 1..of_one.len() {
            let ((_, larger_time, larger_is_live), (size, time, is_live)) = (of_one[index - 1], of_one[index]);
            of_one[index] = (size, time.min(larger_time), is_live || larger_is_live);
        }
    }
    let mut has_quorum = false;
    for support in supports.iter_mut().filter(|support| matches!(support.trust, Trust::Witness(_))) {
        let covering = seen
            .values()
            .filter_map(|of_one| of_one[..of_one.partition_point(|(size, ..)| *size >= support.size)].last());
        let (mut times, live) = (
            Vec::from_iter(covering.clone().map(|(_, time, _)| *time)),
            covering.filter(|(.., is_live)| *is_live).count(),
        );
        times.sort();
        support.trust = match times.get(needed - 1) {
            Some(&time) => {
                // The quorum stood when its last member signed, and shows the end only if all of it answered now.
                (support.time, has_quorum) = (time, true);
                support.is_live = live >= needed;
                Trust::Independent
            }
            None => Trust::Conditional(format!("{} of the {needed} witnesses that a quorum takes", times.len())),
        };
    }
    has_quorum
}
