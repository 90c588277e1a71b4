//! The five claims for a foreign log, from what its reader found.

use crate::verify::Verdict::{Conditional, Proved, Unprovable};
use crate::verify::{Claims, Finding, Kind, Severity, claim, refuted};

/// What a log's own means show, besides its chain.
#[derive(Default)]
pub(super) struct Shown {
    /// The last record whose signature or MAC holds under the reader's key. Through the chain it vouches for those before.
    pub keyed_through: u64,
    /// Whether that key is a public one, so that the reader could not have made the records.
    pub is_public_key: bool,
    /// What the key does not cover.
    pub uncovered: &'static str,
    /// How to supply a key or get an anchor.
    pub raise_by: &'static str,
    pub anchored_through: u64,
    /// The record that something marks as the end, and what that is.
    pub end_mark: Option<(u64, &'static str)>,
    /// Why nothing shows the end, if nothing does.
    pub no_end: &'static str,
}

impl Shown {
    pub fn is_bare(&self) -> bool {
        self.keyed_through == 0 && self.anchored_through == 0
    }

    pub fn claims(&self, findings: &[Finding], end: u64) -> Claims {
        let damage = || findings.iter().filter(|finding| finding.severity == Severity::Damage);
        if end == 0 && damage().next().is_none() {
            return Claims::none();
        }
        let is_cut = |finding: &&Finding| matches!(finding.kind, Kind::Truncated | Kind::Deleted);
        let (altered, damaged) = (damage().find(|finding| finding.kind != Kind::Truncated), || {
            claim(Unprovable, end, "the log is damaged", "")
        });
        let unaltered = match altered {
            Some(finding) => refuted(finding, end),
            None if self.anchored_through > 0 => claim(
                Conditional,
                self.anchored_through,
                "an unsigned anchor log, which holds if its writer could not have replaced that too",
                self.raise_by,
            ),
            None if self.keyed_through > 0 => claim(
                Conditional,
                self.keyed_through,
                format!("your key; whoever can sign with it could have rewritten the log{}", self.uncovered),
                "",
            ),
            None => claim(Unprovable, end, "the chain links, but anyone can compute a chain again", self.raise_by),
        };
        let complete = match (damage().find(is_cut), self.end_mark) {
            (Some(finding), _) => refuted(finding, end),
            _ if altered.is_some() => damaged(),
            (None, Some((through, mark))) => claim(Conditional, through, mark, ""),
            (None, None) => claim(Unprovable, end, self.no_end, ""),
        };
        let authorship = match self.keyed_through {
            _ if altered.is_some() => damaged(),
            0 => claim(
                Unprovable,
                end,
                "no signature was checked",
                if self.anchored_through > 0 { "" } else { self.raise_by },
            ),
            through if self.is_public_key => claim(Proved, through, "signatures under the keys that you gave", ""),
            through => claim(Conditional, through, "someone who has the HMAC key, as this reader does", ""),
        };
        let coverage = if damage().next().is_some() {
            damaged()
        } else {
            claim(Conditional, end, "only what its writer chose to record is seen", "")
        };
        Claims {
            unaltered,
            complete,
            coverage,
            authorship,
            time: claim(Unprovable, end, "the times come from the writer's own clock", ""),
        }
    }
}
