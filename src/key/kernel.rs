//! A ledger's secret in the kernel's keyring, so that a hook does not ask the TPM or gpg on every call.
//!
//! The kernel never writes it to disk, and forgets it when it expires. Any failure here only costs time.

use linux_keyutils::{KeyError, KeyPermissionsBuilder, KeyRing, KeyRingIdentifier, Permission};
use uuid::Uuid;
use zeroize::Zeroizing;

use super::{LedgerKey, Provider};
use crate::entry::KeyId;

pub(super) struct Slot {
    name: String,
    key_id: KeyId,
    seconds: usize,
}

impl Slot {
    pub fn new(ledger_id: Uuid, key_id: KeyId, seconds: u32) -> Option<Self> {
        (seconds > 0).then(|| Self {
            name: format!("callseal:{ledger_id}:{key_id}"),
            key_id,
            seconds: seconds as usize,
        })
    }

    /// The key, if it is there and is the right one. Its time starts again.
    pub fn key(&self, provider: Provider) -> Option<LedgerKey> {
        let (kept, mut secret) = (user_ring().ok()?.search(&self.name).ok()?, Zeroizing::new([0; 32]));
        kept.read(&mut *secret).ok()?;
        kept.set_timeout(self.seconds).ok()?;
        Some(LedgerKey::from_secret(&secret, provider.as_str())).filter(|key| key.id == self.key_id)
    }

    pub fn keep(&self, secret: &[u8; 32]) -> Result<(), KeyError> {
        // Made in a ring that ends with this thread, so that it never outlives us without its expiry.
        let kept = KeyRing::from_special_id(KeyRingIdentifier::Thread, true)?.add_key(&self.name, secret)?;
        kept.set_timeout(self.seconds)?;
        // An agent may run in another login session, whose keyring does not reach the user's.
        let for_user = Permission::VIEW | Permission::READ | Permission::SEARCH | Permission::SETATTR;
        kept.set_perms(KeyPermissionsBuilder::builder().posessor(Permission::ALL).user(for_user).build())?;
        user_ring()?.link_key(kept)
    }
}

fn user_ring() -> Result<KeyRing, KeyError> {
    KeyRing::from_special_id(KeyRingIdentifier::User, true)
}
