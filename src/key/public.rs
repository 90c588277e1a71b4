//! A ledger's public keys: how they are written, and how one vouches for the next.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ed25519_dalek::{Signature, VerifyingKey};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::entry::{Hash, Hex, Prefix};
use crate::text::unmarked;

/// What stands before a ledger's id in the name of its key and its checkpoints.
pub(crate) const ORIGIN: &str = "callseal/";
/// The signed-note type of a plain Ed25519 signature.
const ED25519: u8 = 1;

/// A named public key, written `NAME+ID+KEY` as in C2SP signed notes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VerifierKey {
    pub(crate) name: String,
    pub(crate) kind: u8,
    pub(crate) key: Hex<32>,
}

impl VerifierKey {
    /// One of a ledger's keys, under the name that its checkpoints carry.
    pub(crate) fn of_ledger(ledger_id: Uuid, key: Hex<32>) -> Self {
        Self::named(&format!("{ORIGIN}{ledger_id}"), key)
    }

    pub(crate) fn named(name: &str, key: Hex<32>) -> Self {
        Self { name: name.to_owned(), kind: ED25519, key }
    }

    pub(crate) fn id(&self) -> Hex<4> {
        let digest =
            Sha256::new().chain_update(&self.name).chain_update([b'\n', self.kind]).chain_update(self.key.0).finalize();
        Hex::<32>(digest.into()).part(0)
    }
}

impl fmt::Display for VerifierKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}+{}", self.name, self.id(), BASE64.encode([&[self.kind], &self.key.0[..]].concat()))
    }
}

impl FromStr for VerifierKey {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let read = || {
            let (name, rest) = unmarked(typed).trim().split_once('+')?;
            let (id, encoded) = rest.split_once('+')?;
            let [kind, key @ ..]: [u8; 33] = BASE64.decode(encoded).ok()?.try_into().ok()?;
            let key = Self { name: name.to_owned(), kind, key: Hex(key) };
            (id.parse() == Ok(key.id()) && !name.is_empty() && !name.contains(char::is_whitespace)).then_some(key)
        };
        read().ok_or_else(|| "expected a whole verifier key, NAME+ID+KEY, as `callseal key show` prints it".into())
    }
}

impl serde::Serialize for VerifierKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for VerifierKey {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// From the name that a ledger's keys and checkpoints carry.
pub(crate) fn ledger_id_in(name: &str) -> Option<Uuid> {
    name.strip_prefix(ORIGIN)?.parse().ok()
}

pub(crate) fn is_signed(public_key: &Hex<32>, message: &[u8], signature: &[u8; 64]) -> bool {
    VerifyingKey::from_bytes(&public_key.0)
        .is_ok_and(|key| key.verify_strict(message, &Signature::from_bytes(signature)).is_ok())
}

/// What the old key signs when entry `seq` hands the ledger to `new_key`.
pub(crate) fn rotation_message(ledger_id: Uuid, seq: u64, previous: &Hash, new_key: &Hex<32>) -> String {
    format!("callseal/1 rotation\n{ledger_id}\n{seq}\n{previous}\n{new_key}\n")
}

/// The public key that `rotation` hands the ledger to, if `old_key` signed that.
pub(crate) fn rotated_key(ledger_id: Uuid, old_key: &Hex<32>, rotation: &Prefix) -> Option<Hex<32>> {
    let (new_key, signature) = (rotation.public_key?, rotation.rotation_sig.as_ref()?);
    let message = rotation_message(ledger_id, rotation.seq, &rotation.prev_entry_hash, &new_key);
    is_signed(old_key, message.as_bytes(), &signature.0).then_some(new_key)
}
