//! Root keys, the providers that guard them, and the keys that each ledger derives from one.

mod gpg;
#[cfg(target_os = "linux")]
mod kernel;
mod ledger_key;
mod public;
mod ring;
mod settings;
mod software;
mod tpm;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use ledger_key::LedgerKey;
pub use public::VerifierKey;
pub(crate) use public::{ORIGIN, is_signed, ledger_id_in, rotated_key, rotation_message};
pub(crate) use ring::Keyring;
pub(crate) use settings::KeySettings;
pub use software::{KeyFile, SoftwareKey};
pub(crate) use tpm::Tpm;
#[cfg(feature = "tpm")]
pub use tpm::tpm_hmac;
pub use zeroize::Zeroizing;

use crate::entry::KeyId;
use crate::words::words;

/// Computes HMAC-SHA256 under a root key that it guards.
///
/// callseal calls it once per ledger and process, and derives all else from the answer, so it may be
/// slow: a hardware module or a remote key service fits.
pub trait KeyProvider: Send + Sync {
    /// A short name for what guards the key, such as `software`. The ledger records it.
    fn kind(&self) -> &str;

    /// HMAC-SHA256 of `message`, which is under 100 bytes long.
    fn hmac(&self, message: &[u8]) -> Result<Zeroizing<[u8; 32]>, KeyError>;
}

words! {
    /// The providers that can make and keep a key themselves.
    Provider {
        /// A TPM 2.0.
        Tpm = "tpm",
        /// A file that gpg encrypts.
        Gpg = "gpg",
        /// A file that only its mode guards.
        Software = "software",
    }
}

/// Where a new ledger, or a rotation, gets its key.
#[derive(Clone, Default)]
pub enum NewKey {
    /// A key supplied to the [`Home`](crate::Home); else the TPM; else gpg, if it is set up; else software.
    #[default]
    Best,
    /// A new key of this provider, or an error.
    Of(Provider),
    /// This key. Whoever opens the ledger later must be given it too.
    Supplied(Arc<dyn KeyProvider>),
}

impl std::fmt::Debug for NewKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Best => f.write_str("Best"),
            Self::Of(provider) => write!(f, "Of({provider})"),
            Self::Supplied(provider) => write!(f, "Supplied({})", provider.kind()),
        }
    }
}

/// What a key of `provider` is, and what that protects against, as a phrase.
pub fn protection(provider: &str) -> String {
    match provider.parse() {
        Ok(Provider::Tpm) => "a tpm key: no copy of the disk holds it, but this user can use it on this host".into(),
        Ok(Provider::Gpg) => "a gpg key: it is encrypted on disk, and whoever can unlock it can seal entries".into(),
        Ok(Provider::Software) => "a software key: whoever can read its file can seal entries".into(),
        Err(_) => format!("a {provider} key: whoever can use that provider can seal entries"),
    }
}

/// Why a ledger's key cannot be used. None of these says anything about the ledger's content.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// No key was supplied, and none is stored under that id.
    #[error("key {key_id} is missing; {}", match folder {
        Some(folder) => format!("restore its file to {}, or name it with --key-file", folder.display()),
        None => "name its file with --key-file, or set CALLSEAL_HOME".to_owned(),
    })]
    Missing {
        /// The key that the ledger names.
        key_id: KeyId,
        /// Where stored keys were looked for.
        folder: Option<PathBuf>,
    },
    /// The key at hand is another one.
    #[error(
        "wrong key: the ledger was sealed with key {key_id}, and {tried} is another; use the key it was written with"
    )]
    Wrong {
        /// The key that the ledger names.
        key_id: KeyId,
        /// The key that was tried, in words.
        tried: String,
    },
    /// The provider cannot answer now, or its file cannot be used.
    #[error("{0}")]
    Unavailable(String),
}
