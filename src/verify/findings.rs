//! What `verify` found, and where.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::ledger::Snapshot;
use crate::words::words;

words! {
    /// What was found.
    #[non_exhaustive]
    Kind {
        /// A line's bytes were changed.
        Edited = "edited",
        /// A line was added, or repeated.
        Inserted = "inserted",
        /// Entries are missing from the middle.
        Deleted = "deleted",
        /// Entries are out of order.
        Reordered = "reordered",
        /// The end is missing.
        Truncated = "truncated",
        /// The entries are authentic, but are not the ones that were written here.
        Rewritten = "rewritten",
        /// A foreign record's signature does not hold under the reader's keys.
        BadSignature = "bad_signature",
        /// A foreign record breaks a rule of its format.
        Nonconforming = "nonconforming",
        /// Its format advises against something in a foreign record.
        Warning = "warning",
        /// Nothing but a chain protects some of a foreign log.
        Unsigned = "unsigned",
        /// Not even a chain protects some of it.
        Unchained = "unchained",
        /// Registered evidence changed, or could not be read.
        EvidenceChanged = "evidence_changed",
        /// A file that a call made is no longer as it was.
        FileChanged = "file_changed",
        /// A file that a call made cannot be found by its recorded name.
        FileUnchecked = "file_unchecked",
                /// A collector set messages aside.
        SetAside = "set_aside",
        /// No checkpoint covers the end of a mirror yet.
        Provisional = "provisional",
        /// There are no entries.
        Empty = "empty",
        /// The key is not at hand.
        MissingKey = "missing_key",
        /// The key at hand is another one.
        WrongKey = "wrong_key",
        /// An entry comes from a newer release.
        Unsupported = "unsupported",
        /// The reader's public key is another ledger's.
        WrongVkey = "wrong_vkey",
        /// A place is unreachable, or no longer holds what it should.
        AnchorMissing = "anchor_missing",
        /// A place holds something that is no valid anchor.
        BadAnchor = "bad_anchor",
        /// A witness is unreachable, and the quorum stands without it.
        WitnessDown = "witness_down",
        /// A place in the settings has not been given an anchor yet.
        NotAnchored = "not_anchored",
        /// The reader asked for more than the ledger shows.
        Unmet = "unmet",
        /// Evidence looked different for a while, and then matched its hash again.
        EvidenceDisturbed = "evidence_disturbed",
        /// Notes were added after the case was closed.
        AfterClose = "after_close",
        /// A crash cut the last commit short.
        Torn = "torn",
        /// A writer set a torn write aside.
        Recovered = "recovered",
        /// This ledger replaced another.
        Replaced = "replaced",
        /// A writer found no known head.
        HeadMissing = "head_missing",
        /// Calls have no outcome.
        Unfinished = "unfinished",
        /// Results were kept in part.
        Partial = "partial",
        /// Bodies were erased.
        Erased = "erased",
        /// An erasure was interrupted, and some of its bodies remain.
        ErasurePending = "erasure_pending",
        /// Bodies are missing under an erasure that nothing vouches for.
        ErasureUnchecked = "erasure_unchecked",
        /// Bodies were left out of this copy.
        Withheld = "withheld",
        /// Calls were recorded only after they ran, so no rule saw them.
        Late = "late",
        /// The ledger was started, and holds no call.
        NoCalls = "no_calls",
    }
}

words! {
    /// What a finding means for the verdict.
    Severity {
        /// Worth knowing, and no fault.
        Notice = "notice",
        /// Something could not be checked.
        Unchecked = "unchecked",
        /// A foreign log breaks a rule of its format, which is no sign of tampering.
        Nonconforming = "nonconforming",
        /// The ledger is not as it was written.
        Damage = "damage",
    }
}

impl Kind {
    /// Whether it is about other files, and says nothing against the ledger itself.
    pub fn is_about_files(self) -> bool {
        matches!(self, Self::EvidenceChanged | Self::FileChanged | Self::SetAside)
    }

    pub(crate) fn severity(self) -> Severity {
        use Kind::*;
        match self {
            Edited | Inserted | Deleted | Reordered | Truncated | Rewritten | BadSignature | EvidenceChanged
            | FileChanged | SetAside => Severity::Damage,
            Nonconforming => Severity::Nonconforming,
            Empty | MissingKey | WrongKey | Unsupported | WrongVkey | AnchorMissing | BadAnchor | FileUnchecked
            | ErasureUnchecked => Severity::Unchecked,
            Torn | Recovered | Replaced | HeadMissing | Unfinished | Partial | NoCalls | WitnessDown | NotAnchored
            | Late | Erased | ErasurePending | Withheld | Warning | Unsigned | Unchained | Unmet
            | EvidenceDisturbed | AfterClose | Provisional => Severity::Notice,
        }
    }
}

/// One thing that `verify` found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is.
    pub kind: Kind,
    /// What it means for the verdict.
    pub severity: Severity,
    /// The line, counted from 1 across all segments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// The segment that holds that line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line's number within that segment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_line: Option<u64>,
    /// What was found, in words.
    pub message: String,
}

impl Finding {
    pub(super) fn new(kind: Kind, message: String) -> Self {
        Self { kind, severity: kind.severity(), line: None, file: None, file_line: None, message }
    }
}

/// A line's place.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spot {
    pub line: u64,
    pub segment: usize,
    pub segment_line: u64,
}

impl Spot {
    pub fn next_in(self, segment: usize) -> Self {
        let segment_line = if segment == self.segment { self.segment_line + 1 } else { 1 };
        Self { line: self.line + 1, segment, segment_line }
    }
}

pub(crate) struct Findings<'a> {
    snapshot: &'a Snapshot,
    pub listed: Vec<Finding>,
    counts: BTreeMap<Kind, u64>,
}

impl<'a> Findings<'a> {
    /// Per kind, so that a flood of one cannot hide another.
    const MOST_LISTED: u64 = 20;

    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, listed: Vec::new(), counts: BTreeMap::new() }
    }

    /// Returns the finding's index in `listed`, unless too many of its kind came before.
    pub fn add(&mut self, kind: Kind, spot: Option<Spot>, message: String) -> Option<usize> {
        let count = self.counts.entry(kind).or_default();
        *count += 1;
        (*count <= Self::MOST_LISTED).then(|| {
            let file = spot
                .and_then(|spot| Some(self.snapshot.path(spot.segment).file_name()?.to_string_lossy().into_owned()));
            let (line, file_line) = spot.map(|spot| (spot.line, spot.segment_line)).unzip();
            self.listed.push(Finding { line, file, file_line, ..Finding::new(kind, message) });
            self.listed.len() - 1
        })
    }

    /// Adds a finding that is about no one line.
    pub fn note(&mut self, kind: Kind, message: String) {
        self.add(kind, None, message);
    }

    /// The worst first, and within that in the ledger's order.
    pub fn into_sorted(mut self) -> Vec<Finding> {
        for (&kind, &count) in self.counts.iter().filter(|(_, count)| **count > Self::MOST_LISTED) {
            let message = format!("{} more of this kind are not listed", count - Self::MOST_LISTED);
            self.listed.push(Finding::new(kind, message));
        }
        self.listed.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.line.unwrap_or(u64::MAX)));
        self.listed
    }
}
