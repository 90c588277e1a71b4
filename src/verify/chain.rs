//! Follows the links between sound entries, and names each break once.

use std::ops::RangeInclusive;

use super::findings::{Findings, Kind, Spot};
use crate::entry::Line;
use crate::ledger::Tip;

#[derive(Default)]
pub(super) struct Chain {
    /// The last sound entry read.
    pub last: Tip,
    last_spot: Spot,
    /// The sound entry with the highest `seq`, where the chain resumes after a stray line.
    pub furthest: Tip,
    /// Runs of entries that were skipped, each with its finding. They may yet turn up.
    gaps: Vec<(RangeInclusive<u64>, usize)>,
}

impl Chain {
    pub fn continues_with(&self, line: &Line) -> bool {
        self.last.is_followed_by(line) || self.furthest.is_followed_by(line)
    }

    pub fn move_to(&mut self, line: &Line, spot: Spot) {
        (self.last, self.last_spot) = (Tip::of(line), spot);
        if self.last.seq > self.furthest.seq {
            self.furthest = self.last;
        }
    }

    /// Says why `line`, which is sound in itself, does not follow the line before it.
    pub fn report_break(&mut self, line: &Line, spot: Spot, mac_checked: bool, findings: &mut Findings<'_>) {
        let (seq, expected) = (line.prefix.seq, self.furthest.seq.saturating_add(1));
        if seq > expected {
            let missing = if seq - 1 == expected {
                format!("entry {expected} is")
            } else {
                format!("entries {expected}–{} are", seq - 1)
            };
            let finding =
                findings.add(Kind::Deleted, Some(spot), format!("{missing} missing: entry {seq} stands here"));
            self.gaps.extend(finding.map(|finding| (expected..=seq - 1, finding)));
        } else if let Some(&(_, gap)) = self.gaps.iter().find(|(gap, _)| gap.contains(&seq)) {
            let finding = &mut findings.listed[gap];
            finding.kind = Kind::Reordered;
            finding.message = format!("entries are out of order from here: entry {seq} comes at line {}", spot.line);
        } else if seq < expected {
            findings.add(
                Kind::Inserted,
                Some(spot),
                format!("entry {seq} comes again here, after entry {}", self.last.seq),
            );
        } else if mac_checked {
            let message = format!(
                "entry {seq} is authentic but follows another entry {}: one of the two was swapped in",
                seq - 1
            );
            findings.add(Kind::Rewritten, Some(spot), message);
        } else {
            let spot = if spot.line > 1 { self.last_spot } else { spot };
            findings.add(Kind::Edited, Some(spot), "this line or the next was changed: they no longer link".into());
        }
    }
}
