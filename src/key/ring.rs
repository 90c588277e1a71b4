//! Finds the key that a ledger names, and makes keys for new ledgers and rotations.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use uuid::Uuid;

use super::tpm::{Tpm, TpmKey};
use super::{KeyError, KeyProvider, LedgerKey, NewKey, Provider, SoftwareKey, gpg};
use crate::disk;
use crate::entry::KeyId;
use crate::error::Error;
use crate::key::KeySettings;

type Found = Result<Arc<LedgerKey>, KeyError>;
type Answers = Arc<Mutex<Vec<((Uuid, KeyId), Found)>>>;

/// The keys that a process can reach: those supplied to it, and those stored in a folder.
#[derive(Clone, Default)]
pub(crate) struct Keyring {
    pub settings: KeySettings,
    /// For how many seconds after its last use the kernel keeps what a TPM or gpg has unlocked.
    pub kept_unlocked: u32,
    supplied: Vec<Arc<dyn KeyProvider>>,
    folder: Option<PathBuf>,
    tpm: Tpm,
    answers: Answers,
    remembers_failures: bool,
    is_trial: bool,
}

impl Keyring {
    pub fn new(folder: Option<PathBuf>, settings: KeySettings, tpm: Tpm) -> Self {
        Self { settings, folder, tpm, ..Self::default() }
    }

    pub fn supply(&mut self, provider: Arc<dyn KeyProvider>) {
        self.supplied.push(provider);
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// A ring for one reading, which does not ask a failing provider again at every entry.
    pub fn for_reading(&self) -> Self {
        let answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Self { answers: Arc::new(Mutex::new(answers)), remembers_failures: true, ..self.clone() }
    }

    /// The key `key_id` of a ledger. Its provider is asked once per process.
    pub fn find(&self, ledger_id: Uuid, key_id: KeyId) -> Found {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, found)) = answers.iter().find(|(asked, _)| *asked == (ledger_id, key_id)) {
            return found.clone();
        }
        let found = self.unlock(ledger_id, key_id).map(Arc::new);
        if found.is_ok() || (self.remembers_failures && answers.len() < 100) {
            answers.push(((ledger_id, key_id), found.clone()));
        }
        found
    }

    /// The file that holds `key_id`, or its label, and whose it is.
    pub fn stored(&self, key_id: KeyId) -> Option<(Provider, PathBuf)> {
        let files = [Provider::Software, Provider::Tpm, Provider::Gpg]
            .map(|provider| Some((provider, self.file(provider, key_id)?)));
        files.into_iter().flatten().find(|(_, path)| path.try_exists().unwrap_or(true))
    }

    fn file(&self, provider: Provider, key_id: KeyId) -> Option<PathBuf> {
        let extension = if provider == Provider::Software { "key" } else { provider.as_str() };
        Some(self.folder.as_ref()?.join(format!("{key_id}.{extension}")))
    }

    fn unlock(&self, ledger_id: Uuid, key_id: KeyId) -> Result<LedgerKey, KeyError> {
        let mut failure = KeyError::Missing { key_id, folder: self.folder.clone() };
        for provider in &self.supplied {
            match LedgerKey::derive(&**provider, ledger_id) {
                Ok(key) if key.id == key_id => return Ok(key),
                Ok(_) => failure = KeyError::Wrong { key_id, tried: "the supplied key".to_owned() },
                Err(error) => failure = error,
            }
        }
        let (provider, path) = self.stored(key_id).ok_or(failure)?;
        #[cfg(target_os = "linux")]
        let cache =
            super::kernel::Slot::new(ledger_id, key_id, self.kept_unlocked).filter(|_| provider != Provider::Software);
        #[cfg(target_os = "linux")]
        if let Some(key) = cache.as_ref().and_then(|cache| cache.key(provider)) {
            return Ok(key);
        }
        let secret = match provider {
            Provider::Software => LedgerKey::secret(&SoftwareKey::from_file(&path)?, ledger_id)?,
            Provider::Gpg => LedgerKey::secret(&gpg::open(&self.settings, &path)?, ledger_id)?,
            Provider::Tpm => LedgerKey::secret(&TpmKey::open(self.tpm, &path)?, ledger_id)?,
        };
        let key = LedgerKey::from_secret(&secret, provider.as_str());
        #[cfg(target_os = "linux")]
        cache.filter(|_| key.id == key_id).inspect(|cache| _ = cache.keep(&secret));
        match provider {
            _ if key.id == key_id => Ok(key),
            Provider::Tpm => Err(KeyError::Wrong {
                key_id,
                tried: "the key in this TPM (another TPM, or one that was cleared)".into(),
            }),
            _ => Err(KeyError::Wrong { key_id, tried: format!("the key in {}", path.display()) }),
        }
    }

    /// A key for a ledger, durable on return. Also says why a TPM that is there was passed over.
    pub fn create(&self, ledger_id: Uuid, choice: &NewKey) -> Result<(Arc<LedgerKey>, Option<KeyError>), Error> {
        let (key, passed_over) = match (choice, self.supplied.first(), self.settings.preferred()) {
            (NewKey::Supplied(provider), ..) | (NewKey::Best, Some(provider), _) => {
                (LedgerKey::derive(&**provider, ledger_id)?, None)
            }
            (&NewKey::Of(provider), ..) | (NewKey::Best, None, Some(provider)) => {
                (self.generate(provider, ledger_id)?, None)
            }
            (NewKey::Best, None, None) => self.generate_best(ledger_id)?,
        };
        self.check_allowed(&key.provider)?;
        if let (NewKey::Best, Some(asked @ (Provider::Tpm | Provider::Gpg))) = (choice, self.settings.provider)
            && key.provider == Provider::Software.as_str()
        {
            return Err(Error::Usage(format!(
                "a {asked} key is asked for, and a key file is named as well; drop one of the two"
            )));
        }
        let key = Arc::new(key);
        self.answers.lock().unwrap_or_else(PoisonError::into_inner).push(((ledger_id, key.id), Ok(key.clone())));
        Ok((key, passed_over))
    }

    /// Makes the key that a new ledger would get, keeps nothing, and gives its provider.
    #[cfg(feature = "cli")]
    pub fn try_out(&self) -> Result<(String, Option<KeyError>), Error> {
        let (key, passed_over) = Self { is_trial: true, ..self.for_reading() }.create(Uuid::nil(), &NewKey::Best)?;
        Ok((key.provider.to_string(), passed_over))
    }

    pub fn check_allowed(&self, provider: &str) -> Result<(), Error> {
        if self.settings.require_tpm && provider != Provider::Tpm.as_str() {
            let step = "An existing ledger moves to it with `callseal key rotate --key tpm`";
            return Err(Error::Usage(format!(
                "the settings require a key in the TPM, and this is a {provider} key. {step}"
            )));
        }
        Ok(())
    }

    fn generate_best(&self, ledger_id: Uuid) -> Result<(LedgerKey, Option<KeyError>), Error> {
        let passed_over = match Tpm::is_present().then(|| self.generate(Provider::Tpm, ledger_id)) {
            Some(Err(Error::Key(error))) if !Tpm::was_asked_for(&error) => Some(error),
            Some(key) => return Ok((key?, None)),
            None => None,
        };
        let gpg_is_set_up = self.settings.gpg_recipient.is_some() || self.settings.gpg_passphrase_file.is_some();
        Ok((self.generate(if gpg_is_set_up { Provider::Gpg } else { Provider::Software }, ledger_id)?, passed_over))
    }

    fn generate(&self, provider: Provider, ledger_id: Uuid) -> Result<LedgerKey, Error> {
        fn boxed<K: KeyProvider + 'static, Saved>((key, saved): (K, Saved)) -> (Box<dyn KeyProvider>, Saved) {
            (Box::new(key), saved)
        }
        self.check_allowed(provider.as_str())?;
        let folder = self.folder.as_ref().ok_or_else(|| {
            Error::Usage(
                "there is nowhere to keep a key: set CALLSEAL_HOME, or name a key file in CALLSEAL_KEY_FILE".into(),
            )
        })?;
        let (root, saved) = match provider {
            Provider::Software => boxed(SoftwareKey::generate()),
            Provider::Gpg => boxed(gpg::generate(&self.settings)?),
            Provider::Tpm => boxed(TpmKey::generate(self.tpm)),
        };
        let key = LedgerKey::derive(&*root, ledger_id)?;
        if !self.is_trial {
            disk::create_dirs(folder)?;
            disk::replace(&self.file(provider, key.id).expect("there is a folder"), &saved)?;
        }
        Ok(key)
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyring").field("folder", &self.folder).finish_non_exhaustive()
    }
}
