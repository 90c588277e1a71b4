//! Checks a proof file, which needs no ledger.

use std::io::Read;
use std::path::Path;

use super::claims::{Claims, Verdict};
use super::findings::{Finding, Kind};
use super::{Report, Status};
use crate::anchor::{Checkpoint, Proof, Statement};
use crate::entry::Line;
use crate::error::During;
use crate::key::{VerifierKey, rotated_key};
use crate::read::{Entry, Integrity};
use crate::{Error, Home};

/// The proof's text, if that is what `path` holds.
pub(super) fn read(path: &Path) -> Result<Option<String>, Error> {
    if !path.is_file() {
        return Ok(None);
    }
    let (mut file, mut bytes) = (std::fs::File::open(path).during("open", path)?, Vec::new());
    file.by_ref().take(64).read_to_end(&mut bytes).during("read", path)?;
    if !Proof::is_start(&bytes) {
        return Ok(None);
    }
    file.take(Proof::MAX_BYTES).read_to_end(&mut bytes).during("read", path)?;
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}

pub(super) fn verify(path: &Path, text: &str, vkey: Option<&VerifierKey>, home: &Home) -> Report {
    let mut report = Report::blank("callseal-proof", path);
    let proof = Proof::parse(text)
        .ok_or("it is not laid out as a proof".to_owned())
        .and_then(|proof| proof.check().map(|()| proof));
    let checked =
        proof.map_err(|why| (Kind::Edited, why)).and_then(|proof| check_signatures(&proof, vkey, home).map(|()| proof));
    match checked {
        Err((kind, why)) => {
            report.findings.push(Finding::new(kind, why.clone()));
            report.status = if kind == Kind::Edited { Status::Damaged } else { Status::Unchecked };
            report.claims =
                Claims::of_proof(if kind == Kind::Edited { Verdict::Refuted } else { Verdict::Unprovable }, None, &why);
        }
        Ok(Proof { statement, checkpoint, .. }) => {
            let (range, what) = match statement {
                Statement::Holds(index, bytes) => {
                    report.entry = Line::read(&bytes).ok().map(|line| Entry {
                        body: line.body(&bytes).ok().map(crate::Json::known),
                        body_absent: (!line.has_body()).then_some(crate::read::Absence::Withheld),
                        hash: line.hash,
                        prefix: line.prefix,
                        integrity: Integrity::Sound,
                    });
                    (
                        [index + 1; 2],
                        format!("entry {} is in the signed checkpoint of {} entries", index + 1, checkpoint.size),
                    )
                }
                Statement::Extends(older) => (
                    [1, older.size],
                    format!("the checkpoint of {} entries extends that of {}", checkpoint.size, older.size),
                ),
            };
            (report.ok, report.status, report.entries) = (true, Status::Intact, u64::from(report.entry.is_some()));
            report.claims = Claims::of_proof(
                if vkey.is_some() { Verdict::Proved } else { Verdict::Conditional },
                Some(range),
                &what,
            );
            report.tree = Some(super::Tree { size: checkpoint.size, root: checkpoint.root });
        }
    }
    report
}

/// Follows the rotations from the reader's key, or else from a key in this home, to the checkpoints' signers.
fn check_signatures(proof: &Proof, vkey: Option<&VerifierKey>, home: &Home) -> Result<(), (Kind, String)> {
    let origin = &proof.checkpoint.origin;
    let ledger_id =
        crate::key::ledger_id_in(origin).ok_or_else(|| (Kind::Edited, format!("{origin} is no callseal ledger")))?;
    let own_key = || match &proof.statement {
        Statement::Holds(_, bytes) => {
            Some(home.keys.find(ledger_id, Line::read(bytes).ok()?.prefix.key_id).ok()?.public_key())
        }
        Statement::Extends(_) => None,
    };
    if let Some(other) = vkey.filter(|vkey| vkey.name != *origin) {
        return Err((Kind::WrongVkey, format!("your key is that of {}, and this proof is from {origin}", other.name)));
    }
    let first = vkey
        .map(|vkey| vkey.key)
        .or_else(own_key)
        .ok_or((Kind::MissingKey, "nothing shows who signed it; pass the ledger's public key with --vkey".into()))?;
    let mut keys = vec![(0, first)];
    for rotation in proof.rotations.iter().filter_map(|bytes| Line::read(bytes).ok()) {
        keys.extend(
            rotated_key(ledger_id, &keys[keys.len() - 1].1, &rotation.prefix).map(|key| (rotation.prefix.seq, key)),
        );
    }
    let is_signed = |checkpoint: &Checkpoint| {
        let in_force =
            keys.iter().rfind(|(from, _)| *from <= checkpoint.size).map(|(_, key)| VerifierKey::named(origin, *key));
        in_force.and_then(|key| checkpoint.is_signed_by(&key))
    };
    let older = if let Statement::Extends(older) = &proof.statement { Some(older) } else { None };
    match older.into_iter().chain([&proof.checkpoint]).map(is_signed).find(|signed| *signed != Some(true)) {
        None => Ok(()),
        Some(Some(_)) => Err((Kind::Edited, "a checkpoint's signature does not match".into())),
        Some(None) => Err((
            Kind::WrongVkey,
            "that key did not sign it, nor lead to the one that did; use the ledger's first vkey".into(),
        )),
    }
}
