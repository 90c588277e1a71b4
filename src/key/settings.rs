//! The `[key]` table of the settings.

use std::path::PathBuf;

use serde::Deserialize;

use super::Provider;
use crate::toml_file;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct KeySettings {
    pub file: Option<PathBuf>,
    #[serde(deserialize_with = "toml_file::word")]
    pub provider: Option<Provider>,
    pub require_tpm: bool,
    pub hook_cache_seconds: Option<u32>,
    pub gpg_recipient: Option<String>,
    pub gpg_passphrase_file: Option<PathBuf>,
}

impl KeySettings {
    pub fn preferred(&self) -> Option<Provider> {
        self.provider.or(self.require_tpm.then_some(Provider::Tpm))
    }
}
