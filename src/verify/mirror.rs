//! What holds for a collector's mirror, beyond what holds for any ledger.

use std::path::Path;

use super::findings::{Findings, Kind};
use super::{Report, Verdict};
use crate::read::mirror::{Pin, SET_ASIDE, faults};
use crate::text::count;

/// `covered` is the size of the checkpoint beside it.
pub(super) fn check(dir: &Path, covered: u64, end: u64, findings: &mut Findings<'_>) {
    for (fault, messages) in faults(dir) {
        let messages = count(messages as u64, "message", "messages");
        findings.note(
            Kind::SetAside,
            format!(
                "the collector set {messages} aside as {fault}; see {SET_ASIDE}/, and remove that when it is settled"
            ),
        );
    }
    if end > covered {
        findings.note(
            Kind::Provisional,
            format!("entries {}–{end} are provisional: no checkpoint covers them yet", covered + 1),
        );
    }
}

/// The reader did not bring the key, so nothing is proved by it.
pub(super) fn rest_on(pin: &Pin, report: &mut Report) {
    let (claims, key) = (&mut report.claims, format!("the key that was {}", pin.origin()));
    claims.unaltered.rests_on = claims.unaltered.rests_on.replace("your key", &key);
    if claims.authorship.verdict == Verdict::Proved {
        (claims.authorship.verdict, claims.authorship.rests_on) =
            (Verdict::Conditional, format!("a checkpoint under {key}"));
        claims.authorship.raise_by =
            Some("get the key from the host with `callseal key show`, and pass it as --vkey".into());
    }
}
