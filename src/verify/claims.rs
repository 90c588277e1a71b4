//! The five claims, each no stronger than its evidence.

use serde::Serialize;

use super::anchors::{Judged, Support};
use super::findings::{Finding, Kind, Severity};
use crate::anchor::Trust;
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
    pub(super) const NAMES: [&str; 5] = ["unaltered", "complete", "coverage", "authorship", "time"];

    /// Each claim with its name, in the usual order.
    pub fn named(&self) -> [(&'static str, &Claim); 5] {
        let claims = [&self.unaltered, &self.complete, &self.coverage, &self.authorship, &self.time];
        std::array::from_fn(|index| (Self::NAMES[index], claims[index]))
    }

    pub(crate) fn none() -> Self {
        Self::unprovable("there is no entry to judge")
    }

    fn unprovable(why: &str) -> Self {
        let [unaltered, complete, coverage, authorship, time] =
            std::array::from_fn(|_| claim(Verdict::Unprovable, 0, why, ""));
        Self { unaltered, complete, coverage, authorship, time }
    }

    /// Each claim as far as it holds for all of `reports`.
    pub(super) fn weakest(reports: &[super::Report]) -> Self {
        let [unaltered, complete, coverage, authorship, time] = std::array::from_fn(|index| {
            let weakest = reports
                .iter()
                .map(|report| (report.claims.named()[index].1, report))
                .max_by_key(|(claim, _)| claim.verdict);
            let (claim, report) = weakest.expect("a folder has ledgers");
            let rests_on = format!("{}: {}", report.path.file_name().unwrap_or_default().display(), claim.rests_on);
            Claim { range: None, rests_on, ..claim.clone() }
        });
        Self { unaltered, complete, coverage, authorship, time }
    }

    /// A proof shows who signed something, and nothing of the rest of the ledger.
    pub(super) fn of_proof(signed: Verdict, range: Option<[u64; 2]>, what: &str) -> Self {
        let authorship =
            Claim { range, ..claim(signed, 0, what, if signed == Verdict::Conditional { VKEY } else { "" }) };
        let unaltered = match signed {
            Verdict::Proved | Verdict::Conditional => Claim {
                range,
                ..claim(
                    Verdict::Conditional,
                    0,
                    "the key's holder could sign another checkpoint",
                    "compare the root with an outside anchor",
                )
            },
            _ => authorship.clone(),
        };
        Self { unaltered, authorship, ..Self::unprovable("a proof does not show this") }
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
    /// Whether it is a bundle or a mirror, whose reader has neither the writer's key nor its home.
    pub is_copy: bool,
    pub unfinished: u64,
    pub closed_at: Option<u64>,
    pub anchors: &'a Judged,
}

pub(crate) fn claim(verdict: Verdict, through: u64, rests_on: impl Into<String>, raise_by: &str) -> Claim {
    let raise_by = (!raise_by.is_empty()).then(|| raise_by.to_owned());
    Claim { verdict, range: (through > 0).then_some([1, through]), rests_on: rests_on.into(), raise_by }
}

const RESTORE: &str = "compare it with a backup or another copy";
const SUPPLY_KEY: &str = "supply the ledger's key with --key-file";
const ANCHOR: &str = "run `callseal anchor` with a witness or a locked S3 bucket, and name it here with --anchors";
const VKEY: &str = "check a checkpoint from `callseal anchor` against the ledger's public key, with --vkey";

impl From<&Evidence<'_>> for Claims {
    fn from(evidence: &Evidence<'_>) -> Self {
        if evidence.end == 0 && evidence.damage().next().is_none() {
            return Self::none();
        }
        Self {
            unaltered: evidence.unaltered(),
            complete: evidence.complete(),
            coverage: evidence.coverage(),
            authorship: evidence.authorship(),
            time: evidence.time(),
        }
    }
}

impl Evidence<'_> {
    /// The strongest anchor that `fits`, and among those the one that reaches furthest and was there first.
    fn best(&self, fits: impl Fn(&Support) -> bool) -> Option<&Support> {
        let rank = |support: &Support| match support.trust {
            Trust::Weak => 0,
            Trust::Independent => 2,
            _ => 1,
        };
        self.anchors
            .supports
            .iter()
            .filter(|support| fits(support))
            .max_by_key(|support| (rank(support), support.size, support.time.map(std::cmp::Reverse)))
    }

    fn time(&self) -> Claim {
        match self.best(|support| support.time.is_some()).filter(|_| self.alteration().is_none()) {
            Some(support) => anchored(support, &format!("these entries existed by {}", when(support))),
            None => claim(
                Verdict::Unprovable,
                self.end,
                "the times come from the writer's own clock",
                "anchor with a timestamp authority or a witness",
            ),
        }
    }

    fn damage(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Damage && !finding.kind.is_about_files())
    }

    fn alteration(&self) -> Option<&Finding> {
        self.damage().find(|finding| finding.kind != Kind::Truncated)
    }

    fn unaltered(&self) -> Claim {
        match self.alteration() {
            Some(finding) => refuted(finding, self.end),
            None if self.end == 0 => claim(Verdict::Unprovable, 0, "no entry is left", RESTORE),
            None if let Some(support) = self.best(|support| support.trust != Trust::Weak || self.mac_through == 0) => {
                anchored(support, &format!("unchanged since {}", when(support)))
            }
            None if self.mac_through == 0 && self.anchors.signed_through > 0 => claim(
                Verdict::Conditional,
                self.anchors.signed_through,
                "a checkpoint under your key, whose holder could have signed a rewritten ledger",
                ANCHOR,
            ),
            None if self.mac_through == 0 => claim(
                Verdict::Unprovable,
                self.end,
                "the chain links, but anyone can recompute a chain, and no MAC was checked",
                if self.is_copy { "give the public key that its writer told you, with --vkey" } else { SUPPLY_KEY },
            ),
            None => claim(
                Verdict::Conditional,
                self.mac_through,
                "MACs and chain; whoever can use the key could have rewritten it",
                ANCHOR,
            ),
        }
    }

    fn complete(&self) -> Claim {
        if let Some(finding) = self.damage().find(|finding| matches!(finding.kind, Kind::Truncated | Kind::Deleted)) {
            return refuted(finding, self.known_head.unwrap_or(self.end));
        }
        let live = self.best(|support| support.is_live && (support.trust != Trust::Weak || self.known_head.is_none()));
        if let Some(support) = live.filter(|_| self.alteration().is_none()) {
            let has_close = self.closed_at.is_some_and(|close| close <= support.size);
            let what = if has_close {
                "the case's close is anchored, so no call is cut"
            } else {
                "nothing is cut through the newest anchor; entries after it could be"
            };
            return anchored(support, what);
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
                ANCHOR,
            ),
            Some(head) => claim(
                Verdict::Conditional,
                head,
                "the known head on this host, which the same user could roll back",
                ANCHOR,
            ),
            None => claim(
                Verdict::Unprovable,
                self.end,
                "there is no usable known head here, and a chain says nothing of its own end",
                if self.is_copy {
                    "name a place that holds its anchors, with --anchors"
                } else {
                    "verify with the key and the home (CALLSEAL_HOME) of its writer"
                },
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
            _ if self.anchors.signed_through > 0 => claim(
                Verdict::Proved,
                self.anchors.signed_through,
                "a checkpoint signed under the key that you gave",
                "",
            ),
            0 => claim(Verdict::Unprovable, self.end, "no MAC or trusted signature was checked", VKEY),
            through => {
                claim(Verdict::Conditional, through, "someone who could use the ledger's key, as this reader can", VKEY)
            }
        }
    }
}

pub(crate) fn refuted(finding: &Finding, through: u64) -> Claim {
    let at = finding.line.map(|line| format!(" at line {line}")).unwrap_or_default();
    claim(Verdict::Refuted, through, format!("{}{at}", finding.kind), RESTORE)
}

fn when(support: &Support) -> String {
    support.time.map_or("it was anchored".to_owned(), |time| time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
}

/// `what`, as far as the place behind `support` can be believed.
fn anchored(support: &Support, what: &str) -> Claim {
    let Support { size, place, .. } = support;
    match &support.trust {
        Trust::Independent => claim(Verdict::Proved, *size, format!("{what}, by {place}"), ""),
        Trust::Conditional(condition) => {
            claim(Verdict::Conditional, *size, format!("{what}, by {place}; this rests on {condition}"), ANCHOR)
        }
        _ => claim(
            Verdict::Conditional,
            *size,
            format!("{what}, by {place}, which is weak: whoever holds this host can change it too"),
            ANCHOR,
        ),
    }
}
