//! Where keys, known heads and settings live, outside every ledger.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::anchor::Places;
use crate::entry::Prefix;
use crate::environment::{path_variable, variable};
use crate::error::{During, Error};
use crate::key::{KeyFile, KeyProvider, Keyring, Provider, Tpm};
use crate::redact::Redactor;
use crate::settings::Settings;
#[cfg(feature = "otel")]
use crate::trace::Endpoint;
use crate::trace::TraceParent;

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
    key_files: Vec<PathBuf>,
    /// Places that the reader named, which beat those in the settings.
    places: Option<Result<Places, Error>>,
    /// The span that this process was started under.
    pub(crate) parent: Option<TraceParent>,
    pub(crate) progress: Option<Progress>,
    #[cfg(feature = "otel")]
    endpoint: Option<Result<Endpoint, String>>,
}

#[derive(Clone)]
pub(crate) struct Progress(pub Arc<dyn Fn(u64, u64) + Send + Sync>);

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Progress")
    }
}

impl Home {
    /// The home that the environment names: `CALLSEAL_HOME`, or else the platform's usual folders.
    ///
    /// The other `CALLSEAL_*` variables beat its settings, and `OTEL_*` or Langfuse's keys name a
    /// collector. With no `HOME` either, there are no stored keys and no known heads.
    pub fn from_env() -> Result<Self, Error> {
        Self::from_env_in(None)
    }

    /// [`Home::from_env`], with `dir` in the place of `CALLSEAL_HOME`.
    pub fn from_env_in(dir: Option<&Path>) -> Result<Self, Error> {
        Self::load(dir, true, &[], Tpm::best())
    }

    /// The home in `dir`, whatever the environment says.
    pub fn at(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load(Some(dir.as_ref()), false, &[], Tpm::best())
    }

    /// [`Home::at`] `dir` or else [`Home::from_env`], for a short-lived program.
    ///
    /// It reaches the TPM through `callseal-tpm`, so the program need not load the TPM libraries.
    /// Any `key_files` take the place of those that the environment or settings name.
    pub fn for_command(dir: Option<&Path>, key_files: &[PathBuf]) -> Result<Self, Error> {
        Self::load(dir, dir.is_none(), key_files, Tpm::default())
    }

    /// [`Home::for_command`] that obeys the environment, with `dir` in the place of `CALLSEAL_HOME`.
    pub fn for_flags(dir: Option<&Path>, key_files: &[PathBuf]) -> Result<Self, Error> {
        Self::load(dir, true, key_files, Tpm::default())
    }

    /// Lets the kernel keep what a TPM or gpg unlocks, for a program that starts once per call. Linux only.
    pub fn with_key_cache(mut self) -> Self {
        self.keys.kept_unlocked = self.settings.key.hook_cache_seconds.unwrap_or(3600);
        self
    }

    /// Tells `report` how much of each long pass over a ledger is done, and how much there is.
    pub fn with_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Progress(Arc::new(report))), ..self }
    }

    pub(crate) fn report_progress(&self, done: u64, total: u64) {
        self.progress.iter().for_each(|progress| (progress.0)(done, total));
    }

    /// Gives new ledgers a key of `provider`, not the best available.
    pub fn with_provider(mut self, provider: Provider) -> Self {
        self.keys.settings.provider = Some(provider);
        self
    }

    /// Anchors in `places`, and verifies against them, in place of those in the settings.
    pub fn with_anchors(self, places: Places) -> Self {
        Self { places: Some(Ok(places)), ..self }
    }

    /// The places that are named here. Only anchoring and verifying read them, so a bad one stops no call.
    pub fn places(&self) -> Result<Places, Error> {
        let from_settings = || {
            Ok(Places {
                from_settings: true,
                quorum: self.settings.witness_quorum,
                ..Places::parse(&self.settings.anchors)?
            })
        };
        self.places.clone().unwrap_or_else(from_settings)
    }

    /// Sends spans to `endpoint`.
    #[cfg(feature = "otel")]
    pub fn with_endpoint(self, endpoint: Endpoint) -> Self {
        Self { endpoint: Some(Ok(endpoint)), ..self }
    }

    /// The page of `entry`'s trace, if the settings name a dashboard.
    pub fn trace_link(&self, entry: &Prefix) -> Result<Option<String>, Error> {
        self.settings.trace.link_to(entry)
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
        let beside = || self.usual_policy().filter(|path| path.symlink_metadata().is_ok());
        self.settings.policy.clone().or_else(beside)
    }

    /// Where a policy is found with no setting, whether or not one is there.
    pub fn usual_policy(&self) -> Option<PathBuf> {
        Some(self.config.as_ref()?.join("policy.toml"))
    }

    /// What counts as a secret here: the built-in shapes, the settings' additions, and this process's variables.
    pub fn redactor(&self) -> Result<Redactor, Error> {
        Redactor::new(&self.settings.redact)
    }

    pub(crate) fn key_places(&self) -> Vec<PathBuf> {
        self.folder("keys")
            .into_iter()
            .chain(self.key_files.clone())
            .chain(self.settings.key.gpg_passphrase_file.clone())
            .collect()
    }

    /// The settings and the policy that the next call would be ruled by, whether or not they exist yet.
    pub(crate) fn setting_places(&self) -> Vec<PathBuf> {
        let beside = self.config.iter().flat_map(|dir| [dir.join("settings.toml"), dir.join("policy.toml")]);
        beside.chain(self.settings.policy.clone().filter(|named| crate::policy::preset(named).is_none())).collect()
    }

    pub(crate) fn for_reading(&self) -> Self {
        Self { keys: self.keys.for_reading(), ..self.clone() }
    }

    pub(crate) fn segment_bytes(&self) -> u64 {
        self.settings.segment_bytes.unwrap_or(64 << 20).max(1)
    }

    /// One of the folders that callseal keeps for itself, such as `heads`.
    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        Some(self.data.as_ref()?.join(name))
    }

    #[cfg(feature = "otel")]
    pub(crate) fn endpoint(&self) -> Option<Result<Endpoint, String>> {
        let with_settings =
            |endpoint: Endpoint| if self.settings.trace.content { endpoint.with_content() } else { endpoint };
        Some(self.endpoint.clone()?.map(with_settings))
    }

    fn load(dir: Option<&Path>, obeys_env: bool, key_files: &[PathBuf], tpm: Tpm) -> Result<Self, Error> {
        let folders = match dir.map(Path::to_owned).or_else(|| path_variable("CALLSEAL_HOME")) {
            Some(dir) => [Some(dir.clone()), Some(dir)],
            None => [usual_folder("XDG_DATA_HOME", ".local/share"), usual_folder("XDG_CONFIG_HOME", ".config")],
        };
        let [data, config] =
            folders.map(|dir| dir.map(|dir| std::path::absolute(&dir).during("find", &dir)).transpose());
        let mut home = Self { data: data?, config: config?, ..Self::default() };
        if let Some(config) = &home.config {
            home.settings = Settings::load(&config.join("settings.toml"))?;
        }
        let mut named_keys = Vec::from_iter(home.settings.key.file.clone());
        if obeys_env {
            home.settings.apply_env()?;
            home.parent = TraceParent::from_env();
            home.places = variable("CALLSEAL_ANCHORS").map(|list| Places::parse(list.split([',', '\n'])));
            named_keys =
                path_variable("CALLSEAL_KEY_FILE").map_or(named_keys, |list| env::split_paths(&list).collect());
            #[cfg(feature = "otel")]
            {
                home.endpoint = Endpoint::from_env();
            }
        }
        home.keys = Keyring::new(home.folder("keys"), home.settings.key.clone(), tpm);
        let key_files = if key_files.is_empty() { &named_keys } else { key_files };
        home.key_files = key_files.to_vec();
        key_files.iter().try_fold(home, |home, file| Ok(home.with_key(KeyFile::new(file)?)))
    }
}

fn usual_folder(xdg_variable: &str, under_home: &str) -> Option<PathBuf> {
    let under_home = if cfg!(target_os = "macos") { "Library/Application Support" } else { under_home };
    let base = path_variable(xdg_variable)
        .filter(|dir| dir.is_absolute())
        .or_else(|| Some(path_variable("HOME")?.join(under_home)));
    Some(base?.join("callseal"))
}
