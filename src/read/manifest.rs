//! The list of a bundle's files, which the ledger's key signs.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::entry::{Hash, Hex};
use crate::error::{During, Error};
use crate::key::is_signed;

pub(crate) const NAME: &str = crate::ledger::Declaration::OF_BUNDLE;
pub(crate) const SIGNATURE: &str = "manifest.sig";
pub(crate) const REPORT: &str = "report.html";
pub(crate) const FORMAT_PAGE: &str = "FORMAT.md";

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub ledger_id: uuid::Uuid,
    pub entries: u64,
    pub bodies_withheld: bool,
    /// Each other file's SHA-256, by its path.
    pub files: BTreeMap<String, Hash>,
}

impl Manifest {
    /// The manifest in `dir`, if `key` signed it.
    pub fn signed_by(dir: &Path, key: &Hex<32>) -> Option<Self> {
        let bytes = std::fs::read(dir.join(NAME)).ok()?;
        let signature: Hex<64> = std::fs::read_to_string(dir.join(SIGNATURE)).ok()?.parse().ok()?;
        serde_json::from_slice(&bytes).ok().filter(|_| is_signed(key, &message(&bytes), &signature.0))
    }
}

/// Any one of these marks a bundle, so that taking the manifest away is damage.
pub(crate) fn is_bundle(dir: &Path) -> bool {
    [NAME, SIGNATURE, FORMAT_PAGE].iter().any(|name| dir.join(name).exists())
        || (dir.join(REPORT).exists() && crate::ledger::holds_segments(dir))
}

pub(crate) fn message(manifest: &[u8]) -> Vec<u8> {
    [b"callseal/1 bundle\n", manifest].concat()
}

/// Every file under `dir` but the manifest, its signature, and what a file browser drops there.
pub(crate) fn digests(dir: &Path) -> Result<BTreeMap<String, Hash>, Error> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(folder) = folders.pop() {
        for item in std::fs::read_dir(&folder).during("list", &folder)? {
            let item = item.during("list", &folder)?;
            let (path, kind) = (item.path(), item.file_type().during("list", &folder)?);
            let name = path.strip_prefix(dir).unwrap_or(&path).to_string_lossy().into_owned();
            if kind.is_dir() {
                folders.push(path);
            } else if name != NAME && name != SIGNATURE && item.file_name() != ".DS_Store" {
                // A link or a device is not read: it could lead anywhere, or never end.
                found.insert(
                    name,
                    if kind.is_file() { crate::case::digest(&path, |_, _| {})?.sha256 } else { Hash::default() },
                );
            }
        }
    }
    Ok(found)
}
