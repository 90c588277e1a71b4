//! Root keys, the providers that guard them, and the keys that each ledger derives from one.

mod ledger_key;
mod ring;
mod software;

use std::path::PathBuf;

pub(crate) use ledger_key::LedgerKey;
pub(crate) use ring::Keyring;
pub use software::SoftwareKey;
pub use zeroize::Zeroizing;

use crate::entry::KeyId;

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
