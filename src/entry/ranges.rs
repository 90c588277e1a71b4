//! A set of entries, as runs of `seq`s.

use serde::{Deserialize, Serialize};

/// Runs of entries, each `[first, last]`, in order and apart from each other.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<[u64; 2]>")]
pub struct Ranges(Vec<[u64; 2]>);

impl From<Vec<[u64; 2]>> for Ranges {
    fn from(mut runs: Vec<[u64; 2]>) -> Self {
        runs.retain(|[first, last]| first <= last);
        runs.sort_unstable();
        runs.dedup_by(|later, earlier| {
            let touches = later[0] <= earlier[1].saturating_add(1);
            earlier[1] = earlier[1].max(if touches { later[1] } else { 0 });
            touches
        });
        Self(runs)
    }
}

impl Ranges {
    /// The runs.
    pub fn runs(&self) -> &[[u64; 2]] {
        &self.0
    }

    /// How many entries it holds.
    pub fn count(&self) -> u64 {
        self.0.iter().fold(0, |count, [first, last]| count.saturating_add(last - first).saturating_add(1))
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it holds entry `seq`.
    pub fn contains(&self, seq: u64) -> bool {
        self.overlaps([seq, seq])
    }

    pub(crate) fn overlaps(&self, [first, last]: [u64; 2]) -> bool {
        self.0.get(self.0.partition_point(|run| run[1] < first)).is_some_and(|run| run[0] <= last)
    }

    /// Quick for a `seq` past all others.
    pub(crate) fn add(&mut self, seq: u64) {
        match self.0.last_mut() {
            Some([_, last]) if seq.checked_sub(1) == Some(*last) => *last = seq,
            Some([_, last]) if seq <= *last => {
                if !self.contains(seq) {
                    self.0.insert(self.0.partition_point(|run| run[1] < seq), [seq, seq]);
                }
            }
            _ => self.0.push([seq, seq]),
        }
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for &[first, last] in &self.0 {
            let mut from = Some(first);
            for hole in other.0[other.0.partition_point(|run| run[1] < first)..].iter().take_while(|run| run[0] <= last)
            {
                left.extend(from.filter(|from| *from < hole[0]).map(|from| [from, hole[0] - 1]));
                from = hole[1].checked_add(1);
            }
            left.extend(from.map(|from| [from, last]));
        }
        left.into()
    }
}

/// The first few runs, as in "entries 3–4, 9".
impl std::fmt::Display for Ranges {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let run =
            |[first, last]: &[u64; 2]| if first == last { first.to_string() } else { format!("{first}–{last}") };
        let listed: Vec<_> = self.0.iter().take(8).map(run).chain((self.0.len() > 8).then(|| "…".into())).collect();
        write!(f, "{} {}", if self.count() == 1 { "entry" } else { "entries" }, listed.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let [(one, all), (other, holes)] = [(); 2].map(|()| {
                let (mut ranges, seqs) = (Ranges::default(), Vec::from_iter((0..20).map(|_| random.u64(..30))));
                seqs.iter().for_each(|seq| ranges.add(*seq));
                (ranges, BTreeSet::from_iter(seqs))
            });
            let left = one.without(&other);
            assert_eq!(left.count(), all.difference(&holes).count() as u64);
            (0..31).for_each(|seq| assert_eq!(left.contains(seq), all.contains(&seq) && !holes.contains(&seq)));
        }
    }
}
