//! What a collector leaves in and about a mirror, for those who read it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use uuid::Uuid;

use crate::Home;
use crate::key::VerifierKey;
use crate::words::words;

pub(crate) const SET_ASIDE: &str = "set-aside";

words! {
    /// Why a collector set a message aside.
    Fault {
        /// Entries before it are missing.
        Gap = "gap",
        /// The ledger's key signed another history than the mirror's.
        Fork = "fork",
        /// It is under another key than the one that was given or pinned.
        WrongKey = "wrong_key",
        /// It failed some other check.
        Invalid = "invalid",
    }
}

/// How many messages are set aside in `mirror`, for each reason.
pub(crate) fn faults(mirror: &Path) -> BTreeMap<Fault, usize> {
    let files = std::fs::read_dir(mirror.join(SET_ASIDE)).into_iter().flatten().flatten();
    files.filter_map(|file| file.path().extension()?.to_str()?.parse().ok()).fold(
        BTreeMap::new(),
        |mut counts, fault| {
            *counts.entry(fault).or_default() += 1;
            counts
        },
    )
}

#[cfg(feature = "fleet")]
pub(crate) fn declare(mirror: &Path) -> Result<(), crate::Error> {
    crate::disk::create_dirs(&mirror.join(crate::ledger::ANCHORS))?;
    let marker = mirror.join(crate::ledger::Declaration::OF_MIRROR);
    if marker.exists() { Ok(()) } else { crate::disk::replace(&marker, b"{\"bodies_withheld\":true}\n") }
}

/// The key that a collector holds a ledger to. It is kept in the home, since one beside the mirror would prove nothing.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Pin {
    pub vkey: VerifierKey,
    pub was_given: bool,
    pub mirror: PathBuf,
}

impl Pin {
    pub fn of(home: &Home, ledger_id: Uuid) -> Option<Self> {
        Self::read(&home.folder("pins")?.join(ledger_id.to_string()))
    }

    fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }

    /// The mirrors that were collected into `folder`, whether or not they are still there.
    pub fn mirrors_in(home: &Home, folder: &Path) -> Vec<PathBuf> {
        let files = home.folder("pins").into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        files
            .filter_map(|file| Some(Self::read(&file.path())?.mirror))
            .filter(|mirror| mirror.parent() == Some(folder))
            .collect()
    }

    #[cfg(feature = "fleet")]
    pub fn keep(&self, home: &Home, ledger_id: Uuid) -> Result<(), crate::Error> {
        let Some(folder) = home.folder("pins") else { return Ok(()) };
        crate::disk::create_dirs(&folder)?;
        let json = serde_json::to_vec(self).map_err(|cause| crate::Error::Json(cause.to_string()))?;
        crate::disk::replace(&folder.join(ledger_id.to_string()), &json)
    }

    pub fn origin(&self) -> &'static str {
        if self.was_given { "given to the collector" } else { "pinned at first sight" }
    }
}
