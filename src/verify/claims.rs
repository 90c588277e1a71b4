//! The five claims, each no stronger than its evidence.

use serde::Serialize;

use super::findings::{Finding, Kind, Severity};
use crate::text::count;
use crate::words::words;

words! {
    /// How far a claim holds.
    Verdict {
        /// Shown by a key or a place that the reader supplied.
        Proved = "proved",
        /// True if what it rests on is.
        Conditional = "conditional",
        /// Nothing at hand shows it either way.
        Unprovable = "unprovable",
        /// Shown to be false.
        Refuted = "refuted",
    }
}

/// One claim about a ledger.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Claim {
    /// How far it holds.
    pub verdict: Verdict,
    /// The first and last entry that the verdict is about.
    pub range: Option<[u64; 2]>,
    /// What the verdict rests on.
    pub rests_on: String,
    /// The one step that would raise it.
    pub raise_by: Option<String>,
}

/// The five questions that a reader asks of a log.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Claims {
    /// Was an entry changed afterwards?
    pub unaltered: Claim,
    /// Was the end cut off?
    pub complete: Claim,
    /// Is every action in here?
    pub coverage: Claim,
    /// Who wrote it?
    pub authorship: Claim,
    /// Did it happen when it says?
    pub time: Claim,
}

impl Claims {
    /// Each claim with its name, in the usual order.
    pub fn named(&self) -> [(&'static str, &Claim); 5] {
        [
            ("unaltered", &self.unaltered),
            ("complete", &self.complete),
            ("coverage", &self.coverage),
            ("authorship", &self.authorship),
            ("time", &self.time),
        ]
    }
}

/// What the walk established.
pub(super) struct Evidence<'a> {
    pub findings: &'a [Finding],
    pub end: u64,
    pub entries: u64,
    pub mac_through: u64,
    pub known_head: Option<u64>,
    pub written_blind: bool,
    pub unfinished: u64,
}

fn claim(verdict: Verdict, through: u64, rests_on: impl Into<String>, raise_by: &str) -> Claim {
    let raise_by = (!raise_by.is_empty()).then(|| raise_by.to_owned());
    Claim { verdict, range: (through > 0).then_some([1, through]), rests_on: rests_on.into(), raise_by }
}

const RESTORE: &str = "compare it with a backup or another copy";
const SUPPLY_KEY: &str = "supply the ledger's key with --key-file";
const COPY_HEAD: &str = "keep the head hash where this host cannot change it, and compare it later";

impl From<&Evidence<'_>> for Claims {
    fn from(evidence: &Evidence<'_>) -> Self {
        if evidence.end == 0 && evidence.damage().next().is_none() {
            let nothing = claim(Verdict::Unprovable, 0, "there is no entry to judge", "");
            let [unaltered, complete, coverage, authorship, time] = std::array::from_fn(|_| nothing.clone());
            return Self { unaltered, complete, coverage, authorship, time };
        }
        Self {
            unaltered: evidence.unaltered(),
            complete: evidence.complete(),
            coverage: evidence.coverage(),
            authorship: evidence.authorship(),
            time: claim(
                Verdict::Unprovable,
                evidence.end,
                "the times come from the writer's own clock",
                "have the head hash timestamped by a third party",
            ),
        }
    }
}

impl Evidence<'_> {
    fn damage(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Damage)
    }

    fn alteration(&self) -> Option<&Finding> {
        self.damage().find(|finding| finding.kind != Kind::Truncated)
    }

    fn unaltered(&self) -> Claim {
        match self.alteration() {
            Some(finding) => refuted(finding, self.end),
            None if self.end == 0 => claim(Verdict::Unprovable, 0, "no entry is left", RESTORE),
            None if self.mac_through == 0 => claim(
                Verdict::Unprovable,
                self.end,
                "the chain links, but anyone can recompute a chain, and no MAC was checked",
                SUPPLY_KEY,
            ),
            None => claim(
                Verdict::Conditional,
                self.mac_through,
                "MACs and chain; whoever can use the key could have rewritten it",
                COPY_HEAD,
            ),
        }
    }

    fn complete(&self) -> Claim {
        if let Some(finding) = self.damage().find(|finding| matches!(finding.kind, Kind::Truncated | Kind::Deleted)) {
            return refuted(finding, self.known_head.unwrap_or(self.end));
        }
        match self.known_head {
            Some(head) if head > self.end || self.damage().any(|finding| finding.kind == Kind::Rewritten) => claim(
                Verdict::Unprovable,
                self.end,
                "the entry that the known head names is not here as it was written",
                RESTORE,
            ),
            Some(_) if self.entries < self.end => {
                claim(Verdict::Unprovable, self.end, "entries are lost in the damage", RESTORE)
            }
            Some(_) if self.written_blind => claim(
                Verdict::Unprovable,
                self.end,
                "it reaches the known head, but a writer once could not read or keep it",
                COPY_HEAD,
            ),
            Some(head) => claim(
                Verdict::Conditional,
                head,
                "the known head on this host, which the same user could roll back",
                COPY_HEAD,
            ),
            None => claim(
                Verdict::Unprovable,
                self.end,
                "there is no usable known head here, and a chain says nothing of its own end",
                "verify with the key and the home (CALLSEAL_HOME) of its writer",
            ),
        }
    }

    fn coverage(&self) -> Claim {
        if self.damage().next().is_some() {
            return claim(Verdict::Unprovable, self.end, "the ledger is damaged", RESTORE);
        }
        let open = match self.unfinished {
            0 => String::new(),
            open => format!("; {} no outcome", count(open, "call has", "calls have")),
        };
        claim(Verdict::Conditional, self.end, format!("only calls that went through callseal are seen{open}"), "")
    }

    fn authorship(&self) -> Claim {
        if self.alteration().is_some() || self.end == 0 {
            return claim(Verdict::Unprovable, self.end, "the ledger is damaged", RESTORE);
        }
        match self.mac_through {
            0 => claim(Verdict::Unprovable, self.end, "no MAC was checked", SUPPLY_KEY),
            through => {
                claim(Verdict::Conditional, through, "someone who could use the ledger's key, as this reader can", "")
            }
        }
    }
}

fn refuted(finding: &Finding, through: u64) -> Claim {
    let at = finding.line.map(|line| format!(" at line {line}")).unwrap_or_default();
    claim(Verdict::Refuted, through, format!("{}{at}", finding.kind), RESTORE)
}
