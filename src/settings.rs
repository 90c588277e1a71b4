//! The contents of `settings.toml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::environment::{path_variable, variable};
use crate::key::KeySettings;
use crate::redact::RedactSettings;
use crate::trace::TraceSettings;
use crate::{Error, toml_file};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub ledger: Option<PathBuf>,
    pub policy: Option<PathBuf>,
    pub segment_bytes: Option<u64>,
    pub retention_days: Option<f64>,
    pub anchors: Vec<String>,
    pub witness_quorum: Option<usize>,
    pub key: KeySettings,
    pub trace: TraceSettings,
    pub redact: RedactSettings,
}

impl Settings {
    /// Reads `path`, if it is there. Paths in it count from its folder, and `~` is the user's home.
    pub fn load(path: &Path) -> Result<Self, Error> {
        if !path.try_exists().unwrap_or(true) {
            return Ok(Self::default());
        }
        let mut settings: Self = toml_file::parse(&toml_file::read(path)?, path)?;
        if settings.retention_days.is_some_and(|days| !(f64::MIN_POSITIVE..1e6).contains(&days)) {
            let problem = "`retention_days` must be above 0; leave it out to keep bodies for good".into();
            return Err(Error::File { path: path.to_owned(), line: None, problem });
        }
        for named in
            [&mut settings.ledger, &mut settings.policy, &mut settings.key.file, &mut settings.key.gpg_passphrase_file]
                .into_iter()
                .flatten()
        {
            *named = resolve(path, named);
        }
        for place in settings.anchors.iter_mut().filter(|place| !place.contains(':') && !place.starts_with("git+")) {
            *place = resolve(path, place.as_ref()).to_string_lossy().into_owned();
        }
        Ok(settings)
    }

    /// Lets the environment have the last word.
    pub fn apply_env(&mut self) -> Result<(), Error> {
        for (name, setting) in [
            ("CALLSEAL_LEDGER", &mut self.ledger),
            ("CALLSEAL_POLICY", &mut self.policy),
            ("CALLSEAL_GPG_PASSPHRASE_FILE", &mut self.key.gpg_passphrase_file),
        ] {
            *setting = path_variable(name).or(setting.take());
        }
        let provider = variable("CALLSEAL_KEY_PROVIDER").map(|name| name.parse()).transpose();
        self.key.provider = provider
            .map_err(|problem| Error::Usage(format!("CALLSEAL_KEY_PROVIDER: {problem}")))?
            .or(self.key.provider);
        self.key.gpg_recipient = variable("CALLSEAL_GPG_RECIPIENT").or(self.key.gpg_recipient.take());
        self.trace.apply_env();
        Ok(())
    }
}

fn resolve(settings: &Path, named: &Path) -> PathBuf {
    let untilded = named.to_str().and_then(|named| crate::paths::without_tilde(named, std::env::home_dir().as_deref()));
    // A preset's name is no file.
    if crate::policy::preset(named).is_some() {
        named.to_owned()
    } else {
        untilded.map_or_else(|| settings.with_file_name("").join(named), Into::into)
    }
}
