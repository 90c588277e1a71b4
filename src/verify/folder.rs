//! A folder of ledgers, one for each replica or host, as one verdict.

use std::path::{Path, PathBuf};

use super::findings::{Finding, Kind};
use super::{Claims, Options, Report, Status};
use crate::read::Reader;
use crate::{Error, Home};

pub(super) fn verify(
    folder: &Path,
    ledgers: &[PathBuf],
    home: &Home,
    options: &Options,
    progress: &dyn Fn(u64, u64),
) -> Result<Report, Error> {
    let (mut whole, mut key_was_used) = (Report::blank("callseal-folder", folder), false);
    for ledger in ledgers {
        let name = Reader::open(ledger, home).and_then(|reader| Ok(format!("callseal/{}", reader.case()?.ledger_id)));
        let vkey = options.vkey.clone().filter(|vkey| name.is_ok_and(|name| name == vkey.name));
        key_was_used |= vkey.is_some();
        let report =
            super::verify_one(ledger, home, &Options { vkey, ..options.clone() }, progress).unwrap_or_else(|error| {
                Report {
                    findings: vec![Finding::new(Kind::FileUnchecked, error.to_string())],
                    ..Report::blank("callseal", ledger)
                }
            });
        let name = ledger.file_name().unwrap_or_default().to_string_lossy();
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
    let stray_key = options.vkey.as_ref().filter(|_| !key_was_used);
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
    whole.status =
        [Status::Damaged, Status::Unchecked, Status::Unmet].into_iter().find(is_found).unwrap_or(Status::Intact);
    (whole.ok, whole.claims) = (whole.status == Status::Intact, Claims::weakest(&whole.ledgers));
    Ok(whole)
}
