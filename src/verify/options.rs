//! What a reader brings to `verify`, and asks of it.

use std::str::FromStr;
use std::time::Duration;

use super::findings::{Finding, Kind};
use super::{Report, Status, Verdict};
use crate::entry::Timestamp;
use crate::key::VerifierKey;

/// The reader's key and demands. Places come with the [`Home`](crate::Home).
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The ledger's public key, got from somewhere other than the ledger.
    pub vkey: Option<VerifierKey>,
    /// Claims that must hold.
    pub require: Vec<Requirement>,
    /// How old the oldest entry that no anchor covers may be.
    pub max_unanchored: Option<Duration>,
    /// Whether to hash the evidence and each call's files again.
    pub files: bool,
    /// Whether it must be a bundle, so that one whose manifest was taken away does not pass as a plain ledger.
    pub bundle: bool,
    /// For an Agent Audit Trail: the signers' public keys, as JWK or PEM.
    pub keys_file: Option<std::path::PathBuf>,
    /// For an Agent Audit Trail: the revision of the draft to hold it to. The default is 9.
    pub aat_revision: Option<u8>,
    /// For a Verdict ledger: its key, in hex.
    pub hmac_key_file: Option<std::path::PathBuf>,
}

/// A claim and the least verdict that will do: `complete` for proved, or `complete=conditional`.
#[derive(Debug, Clone)]
pub struct Requirement {
    claim: String,
    least: Verdict,
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (claim, least) = typed.split_once('=').unwrap_or((typed, "proved"));
        let (claim, names) = (claim.trim().to_lowercase(), super::Claims::NAMES);
        match least.parse()? {
            least @ (Verdict::Proved | Verdict::Conditional) if names.contains(&&*claim) => Ok(Self { claim, least }),
            _ => Err(format!("expected one of {}, alone or with =conditional", names.join(", "))),
        }
    }
}

impl Options {
    /// Otherwise a signed log that was swapped for an unsigned one of another format would pass.
    pub(crate) fn refuse_unused_keys(&self, format: &str) -> Result<(), crate::Error> {
        let given =
            [("--keys", self.keys_file.is_some(), "aat"), ("--hmac-key-file", self.hmac_key_file.is_some(), "verdict")];
        match given.into_iter().find(|(_, is_given, meant_for)| *is_given && !format.starts_with(meant_for)) {
            Some((flag, _, meant_for)) => Err(crate::Error::Usage(format!(
                "{flag} is for {meant_for} logs, and no line of this reads as one; check the path"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn hold(&self, report: &mut Report) {
        let mut unmet = Vec::new();
        for (name, claim) in report.claims.named() {
            let asked = self.require.iter().find(|asked| asked.claim == name && claim.verdict > asked.least);
            unmet.extend(asked.map(|asked| format!("`{name}` must be {}, and is {}", asked.least, claim.verdict)));
            // A foreign log has no MAC to guard what lies past a claim's range.
            let short =
                claim.range.filter(|[_, last]| *last < report.entries && !report.format.starts_with("callseal"));
            let is_asked = asked.is_none() && self.require.iter().any(|asked| asked.claim == name);
            unmet.extend(
                short.filter(|_| is_asked).map(|[_, last]| format!("`{name}` holds only through record {last}")),
            );
        }
        if self.bundle && report.format != "callseal-bundle" {
            unmet.push("this is no bundle: it has no manifest, so only its entries were checked".to_owned());
        }
        // A date in the future counts by its distance too, or one such entry would end this check for good.
        let age = report.unanchored_since.and_then(|since| (Timestamp::now().0 - since.0).abs().to_std().ok());
        if let Some((age, most)) = age.zip(self.max_unanchored).filter(|(age, most)| age > most) {
            unmet.push(format!(
                "entry {} has no anchor, and {} s lie between its time and now; the most allowed is {} s",
                report.anchored_through + 1,
                age.as_secs(),
                most.as_secs()
            ));
        }
        if !unmet.is_empty() && report.status == Status::Intact {
            (report.ok, report.status) = (false, Status::Unmet);
        }
        let after_worse = report.findings.partition_point(|finding| finding.severity > super::Severity::Notice);
        report
            .findings
            .splice(after_worse..after_worse, unmet.into_iter().map(|message| Finding::new(Kind::Unmet, message)));
    }
}
