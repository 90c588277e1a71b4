//! Holds a bundle's files against its signed manifest.

use std::path::Path;

use super::findings::{Findings, Kind};
use crate::entry::Hex;
use crate::read::manifest::{self, Manifest};

use crate::ledger::Tip;

/// `last_key` is the public key in force at the ledger's end. The reader's key vouches for it through the checkpoint.
pub(super) fn check(
    dir: &Path,
    last_key: Option<&Hex<32>>,
    end: Tip,
    signed_through: Option<u64>,
    findings: &mut Findings<'_>,
) {
    let Some(manifest) = last_key.and_then(|key| Manifest::signed_by(dir, key)) else {
        return findings.note(
            Kind::Edited,
            format!(
                "the bundle's {} or {} is missing, or is not signed by the ledger's key",
                manifest::NAME,
                manifest::SIGNATURE
            ),
        );
    };
    if end.seq < manifest.entries {
        findings.note(
            Kind::Truncated,
            format!("the bundle was made with {} entries, and has {}", manifest.entries, end.seq),
        );
    }
    if signed_through.is_some_and(|through| through < end.seq) {
        findings.note(Kind::BadAnchor, "no checkpoint under your key covers the whole bundle".into());
    }
    let found = match manifest::digests(dir) {
        Ok(found) => found,
        Err(error) => return findings.note(Kind::FileUnchecked, error.to_string()),
    };
    for (name, digest) in &manifest.files {
        match found.get(name) {
            None => findings.note(Kind::Deleted, format!("the bundle's {name} is missing")),
            Some(found) if found != digest => findings.note(Kind::Edited, format!("the bundle's {name} was changed")),
            Some(_) => {}
        }
    }
    for name in found.keys().filter(|name| !manifest.files.contains_key(*name)) {
        findings.note(Kind::Inserted, format!("{name} is not part of the bundle; move it out"));
    }
}
