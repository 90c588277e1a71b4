//! What a ledger says of its evidence, and whether the disk still agrees.

use std::collections::BTreeMap;
use std::path::Path;

use smol_str::SmolStr;

use super::findings::{Finding, Findings, Kind, Spot};
use super::{Report, Status};
use crate::case::{digest, digest_without};
use crate::entry::{EventType, EvidenceState, Prefix};
use crate::read::Reader;
use crate::text::count;
use crate::{Error, Home};

/// Follows each item from entry to entry, by their prefixes alone.
#[derive(Default)]
pub(super) struct CaseTally {
    /// The first trouble with each item that no later hash has cleared.
    troubles: BTreeMap<SmolStr, (EvidenceState, Spot)>,
    pub closed_at: Option<u64>,
    pub items: u64,
    later_notes: u64,
}

impl CaseTally {
    pub fn count(&mut self, prefix: &Prefix, spot: Spot, findings: &mut Findings<'_>) {
        self.later_notes += u64::from(self.closed_at.is_some() && prefix.event_type == EventType::Note);
        self.closed_at = self.closed_at.or((prefix.event_type == EventType::CaseClose).then_some(prefix.seq));
        let Some((id, state)) = prefix.item_id.clone().zip(prefix.evidence) else { return };
        self.items += u64::from(state == EvidenceState::Registered);
        match self.troubles.get(&id).copied() {
            Some((EvidenceState::Changed, _)) => {}
            Some((earlier, since)) if state.is_sound() => {
                self.troubles.remove(&id);
                findings.add(
                    Kind::EvidenceDisturbed,
                    Some(since),
                    format!("item {id} {}; its hash matched again at entry {}", words(earlier), prefix.seq),
                );
            }
            _ if state.is_sound() => {}
            Some(_) if state != EvidenceState::Changed => {}
            _ => drop(self.troubles.insert(id, (state, spot))),
        }
    }

    pub fn report(&self, findings: &mut Findings<'_>) {
        for (id, (state, spot)) in &self.troubles {
            let step = if *state == EvidenceState::Changed {
                ""
            } else {
                ". `callseal evidence check` hashes it, and clears this if it matches"
            };
            findings.add(Kind::EvidenceChanged, Some(*spot), format!("item {id} {}{step}", words(*state)));
        }
        if let Some(closed_at) = self.closed_at.filter(|_| self.later_notes > 0) {
            findings.note(
                Kind::AfterClose,
                format!(
                    "{} added after the case was closed at entry {closed_at}",
                    count(self.later_notes, "note was", "notes were")
                ),
            );
        }
    }
}

fn words(state: EvidenceState) -> &'static str {
    match state {
        EvidenceState::Changed => "no longer had its registered SHA-256",
        EvidenceState::Missing => "could not be read",
        _ => "had other metadata than when it was last hashed",
    }
}

/// Hashes the evidence and each call's files as they lie on disk now.
pub(super) fn check_files(
    path: &Path,
    home: &Home,
    report: &mut Report,
    progress: &dyn Fn(u64, u64),
) -> Result<(), Error> {
    let reader = Reader::open(path, home)?;
    let files = reader.files()?;
    let evidence = reader
        .evidence()?
        .into_iter()
        .map(|item| (Kind::EvidenceChanged, format!("item {}", item.id), u64::MAX, item.registered));
    let made =
        files.iter().map(|(seq, file)| (Kind::FileChanged, format!("the file of entry {seq}"), *seq, file.clone()));
    let mut matching = 0;
    for (kind, what, seq, recorded) in evidence.chain(made) {
        if recorded.path.contains("[REDACTED:") || recorded.path.contains(char::REPLACEMENT_CHARACTER) {
            let message = format!(
                "{what} cannot be found again: its name was redacted or is not UTF-8. Compare it by hand with SHA-256 {}",
                recorded.sha256
            );
            report.findings.push(Finding::new(Kind::FileUnchecked, message));
            (report.ok, report.status) = (false, if report.ok { Status::Unchecked } else { report.status });
            continue;
        }
        // Later calls may have added their own files to a folder, and those are checked apart.
        let inside = files[files.partition_point(|(_, file)| file.path < format!("{}/", recorded.path))..].iter();
        let later: Vec<_> = inside
            .take_while(|(_, file)| Path::new(&file.path).starts_with(&recorded.path))
            .filter(|(at, _)| *at > seq)
            .map(|(_, file)| Path::new(&file.path))
            .collect();
        let found = match digest(&recorded.path, progress) {
            Ok(found) if found.sha256 != recorded.sha256 && !later.is_empty() => {
                digest_without(recorded.path.as_ref(), &later, progress)
            }
            found => found,
        };
        let problem = match found {
            Ok(found) if found.sha256 == recorded.sha256 => {
                matching += 1;
                continue;
            }
            Ok(found) => format!("{} now has SHA-256 {}, not {}", recorded.path, found.sha256, recorded.sha256),
            Err(error) => error.to_string(),
        };
        report.findings.insert(0, Finding::new(kind, format!("{what}: {problem}")));
        (report.ok, report.status) = (false, Status::Damaged);
    }
    report.files_matching = Some(matching);
    Ok(())
}
