//! A root key in memory, from bytes or a file.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use zeroize::Zeroizing;

use super::{KeyError, KeyProvider};
use crate::entry::{Hex, MacKey};

const MIN_BYTES: usize = 32;
const MAX_FILE: usize = 4096;

/// A root key that only file permissions guard.
pub struct SoftwareKey(MacKey);

impl SoftwareKey {
    /// Uses `bytes`, at least 32 of them, as the root key.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, KeyError> {
        Self::named(bytes, "the key")
    }

    /// Reads a key file, such as a mounted secret.
    ///
    /// The file holds 64 or more hex digits, or 32 or more bytes of other text or of binary. White
    /// space and a byte-order mark around text do not count.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, KeyError> {
        let name = format!("the key file {}", path.as_ref().display());
        // Reserved in full, so that growing leaves no unzeroed copy behind.
        let mut content = Zeroizing::new(Vec::with_capacity(MAX_FILE + 64));
        File::open(path).and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut content)).map_err(
            |cause| KeyError::Unavailable(format!("could not read {name}: {cause}. Check its path and mode")),
        )?;
        Self::from_saved(&content, &name)
    }

    pub(super) fn from_saved(content: &[u8], name: &str) -> Result<Self, KeyError> {
        if content.len() > MAX_FILE {
            return Err(KeyError::Unavailable(format!(
                "{name} is over {MAX_FILE} bytes, so it is no key. Check the path"
            )));
        }
        let Ok(text) = str::from_utf8(content) else {
            return Self::named(content, name);
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        match const_hex::decode(text).map(Zeroizing::new) {
            Ok(bytes) if bytes.len() >= MIN_BYTES => Self::named(&bytes, name),
            _ => Self::named(text.as_bytes(), name),
        }
    }

    /// A new key, and the text to save it as.
    pub(super) fn generate() -> (Self, Zeroizing<Vec<u8>>) {
        let root = Zeroizing::new(Hex::<32>::random().0);
        let mut saved = Zeroizing::new(vec![b'\n'; 65]);
        const_hex::encode_to_slice(&root[..], &mut saved[..64]).expect("32 bytes are 64 digits");
        (Self(MacKey::new(&*root)), saved)
    }

    fn named(bytes: &[u8], name: &str) -> Result<Self, KeyError> {
        if bytes.len() < MIN_BYTES {
            return Err(KeyError::Unavailable(format!(
                "{name} holds {} bytes, and a key needs {MIN_BYTES}. Make one with `openssl rand -hex 32`",
                bytes.len()
            )));
        }
        Ok(Self(MacKey::new(bytes)))
    }
}

impl KeyProvider for SoftwareKey {
    fn kind(&self) -> &str {
        "software"
    }

    fn hmac(&self, message: &[u8]) -> Result<Zeroizing<[u8; 32]>, KeyError> {
        Ok(Zeroizing::new(self.0.sign(b"", message).0))
    }
}

impl fmt::Debug for SoftwareKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SoftwareKey(..)")
    }
}
