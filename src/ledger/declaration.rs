//! What a bundle or a mirror says of itself.

use std::path::Path;

/// Makes a folder a copy of a ledger, which the known head says nothing about.
#[derive(Debug, Clone, Copy, Default, serde::Deserialize)]
pub(crate) struct Declaration {
    pub bodies_withheld: bool,
    #[serde(skip)]
    pub is_mirror: bool,
}

impl Declaration {
    pub const OF_BUNDLE: &str = "manifest.json";
    pub const OF_MIRROR: &str = "mirror.json";

    pub fn in_folder(dir: &Path) -> Option<Self> {
        let read = |name| serde_json::from_slice::<Self>(&std::fs::read(dir.join(name)).ok()?).ok();
        read(Self::OF_BUNDLE).or_else(|| Some(Self { is_mirror: true, ..read(Self::OF_MIRROR)? }))
    }
}
