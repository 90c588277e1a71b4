//! Accounts for each missing body: erased, withheld, or damage.

use super::findings::{Findings, Kind, Spot};
use crate::entry::{Prefix, Ranges};
use crate::text::count;

#[derive(Default)]
pub(super) struct Bodies {
    missing: Ranges,
    /// Where a stretch of entries starts that lie on lines in a row, so that any of them can be pointed at.
    stretches: Vec<(u64, Spot)>,
    /// Each erasure's `seq`, with one of the runs that it names.
    erasures: Vec<(u64, [u64; 2])>,
}

impl Bodies {
    pub fn count(&mut self, prefix: &Prefix, spot: Spot, is_missing: bool) {
        self.erasures.extend(prefix.erased_runs().map(|run| (prefix.seq, run)));
        if is_missing {
            self.missing.add(prefix.seq);
            if self
                .spot_of(prefix.seq)
                .is_none_or(|expected| (expected.line, expected.segment) != (spot.line, spot.segment))
            {
                self.stretches.push((prefix.seq, spot));
            }
        }
    }

    fn spot_of(&self, seq: u64) -> Option<Spot> {
        let (first, spot) = self.stretches.iter().rfind(|(first, _)| *first <= seq)?;
        Some(Spot {
            line: spot.line.saturating_add(seq - first),
            segment_line: spot.segment_line.saturating_add(seq - first),
            ..*spot
        })
    }

    /// Erasures count through entry `vouched_through`. Returns the erased bodies and the withheld ones.
    pub fn judge(&self, vouched_through: u64, may_be_withheld: bool, findings: &mut Findings<'_>) -> (u64, u64) {
        let named = |through: u64| {
            Ranges::from(Vec::from_iter(self.erasures.iter().filter(|(seq, _)| *seq <= through).map(|(_, run)| *run)))
        };
        let (believed, claimed) = (named(vouched_through), named(u64::MAX));
        let (not_erased, unexplained) = (self.missing.without(&believed), self.missing.without(&claimed));
        let erased = self.missing.without(&not_erased);
        let mut note = |kind, entries: &Ranges, what: &str| {
            if !entries.is_empty() {
                findings.note(kind, format!("{} {what} ({entries})", count(entries.count(), "body is", "bodies are")));
            }
        };
        note(Kind::Erased, &erased, "erased");
        note(
            Kind::ErasurePending,
            &believed.without(&self.missing),
            "named by an erasure and still there; `callseal erase --finish` removes them",
        );
        if may_be_withheld {
            note(Kind::Withheld, &not_erased, "withheld from this copy");
            return (erased.count(), not_erased.count());
        }
        note(
            Kind::ErasureUnchecked,
            &not_erased.without(&unexplained),
            "missing under an erasure that no MAC or trusted checkpoint covers",
        );
        for &[first, last] in unexplained.runs() {
            let more = if last > first { format!("; so are those through entry {last}") } else { String::new() };
            findings.add(
                Kind::Edited,
                self.spot_of(first),
                format!("this line was changed: its body is missing, and no erasure names it{more}"),
            );
        }
        (erased.count(), 0)
    }
}
