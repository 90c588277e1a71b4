//! A root key in memory, from bytes or a file.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use super::{KeyError, KeyProvider};
use crate::entry::{Hex, MacKey};
use crate::text::unmarked;

const MIN_BYTES: usize = 32;
const MAX_FILE: usize = 4096;

/// A root key that only file permissions guard.
pub struct SoftwareKey {
    root: MacKey,
    kind: &'static str,
}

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
        let path = path.as_ref();
        Self::from_saved(&read_key_file(path)?, &format!("the key file {}", path.display()))
    }

    /// Names what guarded the key before it came into memory.
    pub(super) fn guarded_by(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    pub(super) fn from_saved(content: &[u8], name: &str) -> Result<Self, KeyError> {
        let Ok(text) = str::from_utf8(content) else {
            return Self::named(content, name);
        };
        let text = unmarked(text).trim();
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
        (Self { root: MacKey::new(&*root), kind: "software" }, saved)
    }

    fn named(bytes: &[u8], name: &str) -> Result<Self, KeyError> {
        if bytes.len() < MIN_BYTES {
            return Err(KeyError::Unavailable(format!(
                "{name} holds {} bytes, and a key needs {MIN_BYTES}. Make one with `openssl rand -hex 32`",
                bytes.len()
            )));
        }
        Ok(Self { root: MacKey::new(bytes), kind: "software" })
    }
}

impl KeyProvider for SoftwareKey {
    fn kind(&self) -> &str {
        self.kind
    }

    fn hmac(&self, message: &[u8]) -> Result<Zeroizing<[u8; 32]>, KeyError> {
        Ok(Zeroizing::new(self.root.sign(b"", message).0))
    }
}

impl fmt::Debug for SoftwareKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SoftwareKey(..)")
    }
}

/// A [`SoftwareKey`] that is read from its file at each use, so that a running writer follows a
/// rotation to a secret that was remounted in place.
#[derive(Debug)]
pub struct KeyFile(PathBuf);

impl KeyFile {
    /// Checks that `path` holds a key now.
    pub fn new(path: impl Into<PathBuf>) -> Result<Self, KeyError> {
        let path = path.into();
        SoftwareKey::from_file(&path)?;
        Ok(Self(std::path::absolute(&path).unwrap_or(path)))
    }
}

impl KeyProvider for KeyFile {
    fn kind(&self) -> &str {
        "software"
    }

    fn hmac(&self, message: &[u8]) -> Result<Zeroizing<[u8; 32]>, KeyError> {
        SoftwareKey::from_file(&self.0)?.hmac(message)
    }
}

pub(super) fn read_key_file(path: &Path) -> Result<Zeroizing<Vec<u8>>, KeyError> {
    // Reserved in full, so that growing leaves no unzeroed copy behind.
    let mut content = Zeroizing::new(Vec::with_capacity(MAX_FILE + 64));
    let problem = match File::open(path).and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut content)) {
        Ok(..=MAX_FILE) => return Ok(content),
        Ok(_) => format!("it is over {MAX_FILE} bytes, so it is no key"),
        Err(cause) => cause.to_string(),
    };
    Err(KeyError::Unavailable(format!(
        "could not read the key file {}: {problem}. Check its path and mode",
        path.display()
    )))
}
