//! The result of `verify`.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::anchors::{Growth, Judged, PlaceReport};
use super::claims::{Claims, Evidence};
use super::findings::{Finding, Findings, Kind, Severity};
use super::tally::Tally;
use crate::entry::{Hash, Timestamp};
use crate::ledger::{Case, Head, Snapshot, Tip};
use crate::read::Entry;
use crate::words::words;

words! {
    /// The verdict in one word.
    Status {
        /// No damage was found. The claims say how much that proves.
        Intact = "intact",
        /// The ledger is not as it was written.
        Damaged = "damaged",
        /// No damage was found in a foreign log, but it breaks rules of its format.
        Nonconforming = "nonconforming",
        /// No damage was found, but a demand of the reader is not met.
        Unmet = "unmet",
        /// It could not be checked, or there was nothing to check.
        Unchecked = "unchecked",
    }
}

/// What a ledger proves. `callseal verify --json` prints this.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Whether the status is `intact`.
    pub ok: bool,
    /// The verdict in one word.
    pub status: Status,
    /// What was checked: `callseal`, `callseal-bundle`, `callseal-folder`, `callseal-proof`, or a foreign format.
    pub format: &'static str,
    /// Where it lies.
    pub path: PathBuf,
    /// Its first entry's facts, if that entry is sound.
    pub case: Option<Case>,
    /// How many entries are sound.
    pub entries: u64,
    /// The last sound entry.
    pub head: Option<Tip>,
    /// The last entry that an outside anchor covers; 0 if none does.
    pub anchored_through: u64,
    /// When the first entry after that was written, if there is one.
    pub unanchored_since: Option<Timestamp>,
    /// What each place that could be read showed.
    pub anchors: Vec<PlaceReport>,
    /// The Merkle tree over all entries, unless some are damaged.
    pub tree: Option<Tree>,
    /// The last entry whose MAC was checked.
    pub mac_through: u64,
    /// The `case_close` entry.
    pub closed_at: Option<u64>,
    /// How many items of evidence are registered.
    pub evidence_items: u64,
    /// How many items of evidence and other files match the disk, if they were hashed again.
    pub files_matching: Option<u64>,
    /// The entry that a proof is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
    /// How many calls it holds, denied ones included.
    pub calls: u64,
    /// How many calls were denied.
    pub denied_calls: u64,
    /// How many calls have no outcome: still running, or cut off by a crash.
    pub unfinished_calls: u64,
    /// How many results were kept only in part.
    pub partial_bodies: u64,
    /// How many bodies were erased.
    pub erased_bodies: u64,
    /// How many bodies were left out of this copy.
    pub withheld_bodies: u64,
    /// For an Agent Audit Trail, the answers that the draft asks of a checker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aat: Option<AatResult>,
    /// In a folder of ledgers, the report on each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ledgers: Vec<Report>,
    /// What was found, the worst first.
    pub findings: Vec<Finding>,
    /// What all this proves.
    pub claims: Claims,
}

/// An Agent Audit Trail by the draft's own measures, which claim less than their words suggest.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct AatResult {
    /// The revision whose rules were applied.
    pub revision: u8,
    /// Where those rules come from.
    pub rules: String,
    /// `accept`, `reject`, or `unchecked` for want of keys.
    pub verdict: &'static str,
    /// `complete`, `inconclusive`, `gaps` or `n/a`.
    pub completeness: &'static str,
    /// `pass`, `fail` or `absent`.
    pub merkle: &'static str,
}

/// A Merkle tree, as a checkpoint names it.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Tree {
    /// How many entries it covers.
    pub size: u64,
    /// Its root.
    pub root: Hash,
}

impl Report {
    /// A report that has checked nothing.
    pub(crate) fn blank(format: &'static str, path: &Path) -> Self {
        Self {
            ok: false,
            status: Status::Unchecked,
            format,
            path: path.to_owned(),
            case: None,
            entries: 0,
            head: None,
            anchored_through: 0,
            unanchored_since: None,
            anchors: Vec::new(),
            tree: None,
            mac_through: 0,
            entry: None,
            closed_at: None,
            evidence_items: 0,
            files_matching: None,
            calls: 0,
            denied_calls: 0,
            unfinished_calls: 0,
            partial_bodies: 0,
            erased_bodies: 0,
            withheld_bodies: 0,
            aat: None,
            ledgers: Vec::new(),
            findings: Vec::new(),
            claims: Claims::none(),
        }
    }

    pub(super) fn new(
        snapshot: &Snapshot,
        tally: Tally,
        end: Tip,
        head: Option<&Head>,
        mut findings: Findings<'_>,
        (growth, judged): (&Growth, Judged),
    ) -> Self {
        let worst = findings.listed.iter().map(|finding| finding.severity).max();
        tally.casework.report(&mut findings);
        let unfinished = tally.unfinished();
        let running = if worst == Some(Severity::Damage) {
            "no sound outcome"
        } else {
            "no outcome: still running, or cut off by a crash"
        };
        unfinished.report(
            &mut findings,
            Kind::Unfinished,
            &format!("call has {running}"),
            &format!("calls have {running}"),
        );
        tally.partial.report(
            &mut findings,
            Kind::Partial,
            "result is kept only in part",
            "results are kept only in part",
        );
        tally.late.report(
            &mut findings,
            Kind::Late,
            "call was recorded only after it ran, with no ruling",
            "calls were recorded only after they ran, with no ruling",
        );
        let blind = "could not read or keep the known head, so a cut just before it would not show";
        tally.head_missing.report(
            &mut findings,
            Kind::HeadMissing,
            &format!("writer {blind}"),
            &format!("writers {blind}"),
        );

        let status = match findings.listed.iter().map(|finding| finding.severity).max() {
            Some(Severity::Damage) => Status::Damaged,
            Some(Severity::Unchecked) => Status::Unchecked,
            _ if tally.mac_through < end.seq && !judged.vouches() => Status::Unchecked,
            _ => Status::Intact,
        };
        if tally.calls == 0 && status == Status::Intact {
            findings.add(Kind::NoCalls, None, "the ledger was started, and holds no call".into());
        }
        let findings = findings.into_sorted();
        let evidence = Evidence {
            is_copy: snapshot.declared.is_some(),
            findings: &findings,
            end: end.seq,
            entries: tally.entries,
            mac_through: tally.mac_through,
            known_head: head.map(|head| head.seq),
            written_blind: tally.head_missing.count > 0,
            unfinished: unfinished.count,
            closed_at: tally.casework.closed_at,
            anchors: &judged,
        };
        let anchored_through = judged.supports.iter().map(|support| support.size).max().unwrap_or(0);
        Self {
            ok: status == Status::Intact,
            status,

            claims: Claims::from(&evidence),
            evidence_items: tally.casework.items,
            case: tally.case,
            entries: tally.entries,
            head: Some(end).filter(|end| end.seq > 0),
            anchored_through,
            unanchored_since: growth.time_after(anchored_through),
            tree: Some(Tree { size: end.seq, root: growth.frontier.root() })
                .filter(|_| end.seq > 0 && tally.entries == end.seq),
            closed_at: tally.casework.closed_at,
            mac_through: tally.mac_through,
            calls: tally.calls,
            denied_calls: tally.denied,
            unfinished_calls: unfinished.count,
            partial_bodies: tally.partial.count,
            findings,
            anchors: judged.places,
            ..Self::blank("callseal", &snapshot.dir)
        }
    }
}
