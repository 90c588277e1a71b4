//! A folder of ledgers, one for each replica or host, as one verdict.

use std::path::{Path, PathBuf};

use super::findings::{Finding, Kind};
use super::{Claims, Options, Report, Status};
use crate::Home;
use crate::key::VerifierKey;
use crate::read::Reader;

pub(super) fn verify(
    folder: &Path,
    ledgers: &[PathBuf],
    home: &Home,
    options: &Options,
    progress: &dyn Fn(u64, u64),
) -> Report {
    let is_of = |ledger: &Path, vkey: &VerifierKey| {
        Reader::open(ledger, home)
            .and_then(|reader| Ok(reader.case()?.ledger_id))
            .is_ok_and(|id| Some(id) == crate::key::ledger_id_in(&vkey.name))
    };
    let reports = ledgers.iter().map(|ledger| {
        let vkey = options.vkey.clone().filter(|vkey| is_of(ledger, vkey));
        super::verify_one(ledger, home, &Options { vkey, ..options.clone() }, progress)
            .unwrap_or_else(|error| unchecked(ledger, error.to_string()))
    });
    combine(
        folder,
        reports.collect(),
        options.vkey.as_ref().filter(|vkey| !ledgers.iter().any(|ledger| is_of(ledger, vkey))),
    )
}

pub(super) fn unchecked(path: &Path, why: String) -> Report {
    Report { findings: vec![Finding::new(Kind::FileUnchecked, why)], ..Report::blank("callseal", path) }
}

/// `stray_key` is a key of the reader's that none of them has.
pub(super) fn combine(folder: &Path, reports: Vec<Report>, stray_key: Option<&VerifierKey>) -> Report {
    let mut whole = Report::blank("callseal-folder", folder);
    for report in reports {
        let name = report.path.file_name().unwrap_or_default().to_string_lossy();
        whole.findings.extend(
            report
                .findings
                .iter()
                .map(|finding| Finding { message: format!("{name}: {}", finding.message), ..finding.clone() }),
        );
        whole.entries += report.entries;
        whole.calls += report.calls;
        whole.denied_calls += report.denied_calls;
        whole.unfinished_calls += report.unfinished_calls;
        whole.partial_bodies += report.partial_bodies;
        whole.erased_bodies += report.erased_bodies;
        whole.withheld_bodies += report.withheld_bodies;
        whole.ledgers.push(report);
    }

    whole
        .findings
        .extend(stray_key.map(|vkey| {
            Finding::new(Kind::WrongVkey, format!("your key is that of {}, which is not here", vkey.name))
        }));
    whole.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let is_found = |status: &Status| {
        whole.ledgers.iter().any(|ledger| ledger.status == *status)
            || (*status == Status::Unchecked && stray_key.is_some())
    };
    whole.status = [Status::Damaged, Status::Nonconforming, Status::Unchecked, Status::Unmet]
        .into_iter()
        .find(is_found)
        .unwrap_or(Status::Intact);
    (whole.ok, whole.claims) = (whole.status == Status::Intact, Claims::weakest(&whole.ledgers));
    whole
}
