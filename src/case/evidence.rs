//! Items of evidence, and what the ledger last saw of each.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{FileDigest, digest, fingerprint};
use crate::Error;
use crate::entry::{EvidenceState, Hash};

/// A file, folder or disk to register.
#[derive(Debug, Clone)]
pub struct Evidence {
    pub(crate) path: PathBuf,
    pub(crate) id: Option<String>,
    pub(crate) source: Option<String>,
    pub(crate) acquisition_sha256: Option<Hash>,
}

impl Evidence {
    /// The evidence at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), id: None, source: None, acquisition_sha256: None }
    }

    /// Sets its item id. The default is the next of `E1`, `E2` and so on.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Says where it came from.
    pub fn source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// Gives the SHA-256 that was taken at acquisition. Registering fails if it differs.
    pub fn acquisition_sha256(self, sha256: Hash) -> Self {
        Self { acquisition_sha256: Some(sha256), ..self }
    }
}

/// A registered item, as of the newest entry about it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// Its item id.
    pub id: String,
    /// Its path, and its digest at registration.
    #[serde(flatten)]
    pub registered: FileDigest,
    /// Where it came from.
    pub source: Option<String>,
    /// What was last found.
    pub state: EvidenceState,
    /// Its metadata when it was last hashed.
    #[serde(skip)]
    pub(crate) metadata: Option<Hash>,
}

/// The body of an `evidence` entry.
#[derive(Serialize, Deserialize)]
pub(crate) struct Registration {
    #[serde(flatten)]
    pub registered: FileDigest,
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acquisition_sha256: Option<Hash>,
    #[serde(flatten)]
    pub seen: Observation,
}

/// What one look at an item found, beyond its state.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Observation {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Hash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_sha256: Option<Hash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Item {
    fn path(&self) -> &Path {
        self.registered.path.as_ref()
    }

    /// Looks at its metadata alone. `None` if that holds no news.
    pub(crate) fn glance(&self) -> Option<(EvidenceState, Observation)> {
        match self.state.is_sound().then(|| fingerprint(self.path()))? {
            Ok(metadata) if Some(metadata) == self.metadata => None,
            Ok(_) => Some((EvidenceState::MetadataChanged, Observation::default())),
            Err(error) => Some(missing(&error)),
        }
    }

    /// Hashes it again.
    pub(crate) fn examine(&self, progress: impl FnMut(u64, u64)) -> (EvidenceState, Observation) {
        // Metadata first: a write during the hashing then shows at the next glance.
        match fingerprint(self.path()).and_then(|metadata| Ok((metadata, digest(self.path(), progress)?.sha256))) {
            Ok((metadata, sha256)) if sha256 == self.registered.sha256 => {
                (EvidenceState::Matches, Observation { metadata: Some(metadata), ..Observation::default() })
            }
            Ok((_, sha256)) => {
                (EvidenceState::Changed, Observation { found_sha256: Some(sha256), ..Observation::default() })
            }
            Err(error) => missing(&error),
        }
    }
}

fn missing(error: &Error) -> (EvidenceState, Observation) {
    (EvidenceState::Missing, Observation { error: Some(error.to_string()), ..Observation::default() })
}
