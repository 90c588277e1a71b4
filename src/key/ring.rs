//! Finds the key that a ledger names, and makes keys for new ledgers.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use uuid::Uuid;

use super::{KeyError, KeyProvider, LedgerKey, SoftwareKey};
use crate::disk;
use crate::entry::KeyId;
use crate::error::Error;

type Unlocked = Vec<(Uuid, Arc<LedgerKey>)>;

/// The keys that a process can reach: those supplied to it, and those stored in a folder.
#[derive(Clone, Default)]
pub(crate) struct Keyring {
    supplied: Vec<Arc<dyn KeyProvider>>,
    folder: Option<PathBuf>,
    unlocked: Arc<Mutex<Unlocked>>,
}

impl Keyring {
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, ..Self::default() }
    }

    pub(crate) fn supply(&mut self, provider: Arc<dyn KeyProvider>) {
        self.supplied.push(provider);
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The key `key_id` of a ledger. Its provider is asked once per process.
    pub(crate) fn find(&self, ledger_id: Uuid, key_id: KeyId) -> Result<Arc<LedgerKey>, KeyError> {
        let mut unlocked = self.unlocked.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, key)) = unlocked.iter().find(|(ledger, key)| *ledger == ledger_id && key.id == key_id) {
            return Ok(key.clone());
        }
        let key = Arc::new(self.unlock(ledger_id, key_id)?);
        unlocked.push((ledger_id, key.clone()));
        Ok(key)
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
        let stored = self.folder.as_ref().map(|folder| folder.join(format!("{key_id}.key")));
        let path = stored.filter(|path| path.try_exists().unwrap_or(true)).ok_or(failure)?;
        let key = LedgerKey::derive(&SoftwareKey::from_file(&path)?, ledger_id)?;
        if key.id != key_id {
            return Err(KeyError::Wrong { key_id, tried: format!("the key in {}", path.display()) });
        }
        Ok(key)
    }

    /// A key for a ledger: the first one supplied, or else a new one, durable on return.
    pub(crate) fn create(&self, ledger_id: Uuid) -> Result<Arc<LedgerKey>, Error> {
        let key = Arc::new(match self.supplied.first() {
            Some(provider) => LedgerKey::derive(&**provider, ledger_id)?,
            None => self.generate(ledger_id)?,
        });
        self.unlocked.lock().unwrap_or_else(PoisonError::into_inner).push((ledger_id, key.clone()));
        Ok(key)
    }

    fn generate(&self, ledger_id: Uuid) -> Result<LedgerKey, Error> {
        let folder = self.folder.as_ref().ok_or_else(|| {
            Error::Usage(
                "there is nowhere to keep a key: set CALLSEAL_HOME, or name a key file in CALLSEAL_KEY_FILE".into(),
            )
        })?;
        let (root, saved) = SoftwareKey::generate();
        let key = LedgerKey::derive(&root, ledger_id)?;
        disk::create_dirs(folder)?;
        disk::replace(&folder.join(format!("{}.key", key.id)), &saved)?;
        Ok(key)
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyring").field("folder", &self.folder).finish_non_exhaustive()
    }
}
