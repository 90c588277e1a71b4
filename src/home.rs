//! Where keys, known heads and settings live, outside every ledger.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{During, Error};
use crate::key::{KeyProvider, Keyring, SoftwareKey};
use crate::settings::Settings;

/// The keys, known heads and settings that writers and readers of a ledger share.
///
/// ```no_run
/// use callseal::{Home, Recorder, key::SoftwareKey};
///
/// // A container: the key is a mounted secret, and the ledger is on a volume.
/// let home = Home::from_env()?.with_key(SoftwareKey::from_file("/run/secrets/callseal")?);
/// let recorder = Recorder::builder().home(home).open("/data/ledger")?;
/// # Ok::<(), callseal::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Home {
    data: Option<PathBuf>,
    config: Option<PathBuf>,
    pub(crate) settings: Settings,
    pub(crate) keys: Keyring,
}

impl Home {
    /// The home that the environment names: `CALLSEAL_HOME`, or else the platform's usual folders.
    ///
    /// `CALLSEAL_LEDGER`, `CALLSEAL_POLICY` and `CALLSEAL_KEY_FILE` beat its settings. With no `HOME`
    /// either, there are no stored keys and no known heads.
    pub fn from_env() -> Result<Self, Error> {
        Self::from_env_with_key_files(&[])
    }

    /// [`Home::from_env`], with `key_files` in place of those that the environment or settings name.
    pub fn from_env_with_key_files(key_files: &[PathBuf]) -> Result<Self, Error> {
        let mut home = match variable("CALLSEAL_HOME") {
            Some(dir) => Self::in_folders(Some(&dir), Some(&dir))?,
            None => Self::in_folders(
                usual_folder("XDG_DATA_HOME", ".local/share").as_deref(),
                usual_folder("XDG_CONFIG_HOME", ".config").as_deref(),
            )?,
        };
        home.settings.ledger = variable("CALLSEAL_LEDGER").or(home.settings.ledger);
        home.settings.policy = variable("CALLSEAL_POLICY").or(home.settings.policy);
        match variable("CALLSEAL_KEY_FILE") {
            Some(list) if key_files.is_empty() => home.with_key_files(env::split_paths(&list).collect()),
            _ => home.with_key_files(key_files.to_vec()),
        }
    }

    /// The home in `dir`, whatever the environment says.
    pub fn at(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::in_folders(Some(dir.as_ref()), Some(dir.as_ref()))?.with_key_files(Vec::new())
    }

    /// Adds a key. New ledgers take the first one added; an existing ledger takes the one it names.
    pub fn with_key(mut self, provider: impl KeyProvider + 'static) -> Self {
        self.keys.supply(Arc::new(provider));
        self
    }

    /// The ledger to use when none is named.
    pub fn default_ledger(&self) -> Result<PathBuf, Error> {
        let named = self.settings.ledger.clone().or_else(|| Some(self.data.as_ref()?.join("ledger")));
        named.ok_or_else(|| {
            Error::Usage("no ledger is named and HOME is not set: pass --ledger, or set CALLSEAL_LEDGER".into())
        })
    }

    /// The policy file to use when none is named: the one in the settings, or `policy.toml` beside them.
    pub fn default_policy(&self) -> Option<PathBuf> {
        let beside = || Some(self.config.as_ref()?.join("policy.toml")).filter(|path| path.symlink_metadata().is_ok());
        self.settings.policy.clone().or_else(beside)
    }

    pub(crate) fn heads(&self) -> Option<PathBuf> {
        Some(self.data.as_ref()?.join("heads"))
    }

    fn in_folders(data: Option<&Path>, config: Option<&Path>) -> Result<Self, Error> {
        let absolute = |dir: Option<&Path>| dir.map(|dir| std::path::absolute(dir).during("find", dir)).transpose();
        let (data, config) = (absolute(data)?, absolute(config)?);
        let settings = config.as_ref().map(|dir| Settings::load(&dir.join("settings.toml"))).transpose()?;
        let keys = Keyring::new(data.as_ref().map(|dir| dir.join("keys")));
        Ok(Self { data, config, settings: settings.unwrap_or_default(), keys })
    }

    fn with_key_files(self, mut files: Vec<PathBuf>) -> Result<Self, Error> {
        if files.is_empty() {
            files.extend(self.settings.key.file.clone());
        }
        files.iter().try_fold(self, |home, file| Ok(home.with_key(SoftwareKey::from_file(file)?)))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn usual_folder(xdg_variable: &str, under_home: &str) -> Option<PathBuf> {
    let under_home = if cfg!(target_os = "macos") { "Library/Application Support" } else { under_home };
    let base =
        variable(xdg_variable).filter(|dir| dir.is_absolute()).or_else(|| Some(variable("HOME")?.join(under_home)));
    Some(base?.join("callseal"))
}
