//! The contents of `settings.toml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{Error, toml_file};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub ledger: Option<PathBuf>,
    pub policy: Option<PathBuf>,
    pub segment_bytes: Option<u64>,
    pub key: KeySettings,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct KeySettings {
    pub file: Option<PathBuf>,
}

impl Settings {
    /// Reads `path`, if it is there. Paths in it count from its folder, and `~` is the user's home.
    pub fn load(path: &Path) -> Result<Self, Error> {
        if !path.try_exists().unwrap_or(true) {
            return Ok(Self::default());
        }
        let mut settings: Self = toml_file::parse(&toml_file::read(path)?, path)?;
        for named in [&mut settings.ledger, &mut settings.policy, &mut settings.key.file].into_iter().flatten() {
            *named = resolve(path, named);
        }
        Ok(settings)
    }
}

fn resolve(settings: &Path, named: &Path) -> PathBuf {
    match (named.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => settings.with_file_name("").join(named),
    }
}
