//! Everything that one ledger derives from one answer of its provider.

use ed25519_dalek::{Signer, SigningKey};
use smol_str::SmolStr;
use uuid::Uuid;
use zeroize::Zeroizing;

use super::{KeyError, KeyProvider};
use crate::entry::{Hex, KeyId, MacKey};

pub(crate) struct LedgerKey {
    pub id: KeyId,
    pub provider: SmolStr,
    pub mac: MacKey,
    fingerprint: MacKey,
    secret: MacKey,
}

impl LedgerKey {
    pub fn derive(provider: &dyn KeyProvider, ledger_id: Uuid) -> Result<Self, KeyError> {
        Ok(Self::from_secret(&*Self::secret(provider, ledger_id)?, provider.kind()))
    }

    pub(super) fn secret(provider: &dyn KeyProvider, ledger_id: Uuid) -> Result<Zeroizing<[u8; 32]>, KeyError> {
        provider.hmac(format!("callseal/1 ledger\n{ledger_id}").as_bytes())
    }

    pub(super) fn from_secret(secret: &[u8; 32], provider: &str) -> Self {
        let secret = MacKey::new(secret);
        Self {
            id: Hex(*subkey(&secret, "key id")).part(0),
            provider: provider.into(),
            mac: MacKey::new(&*subkey(&secret, "mac key")),
            fingerprint: MacKey::new(&*subkey(&secret, "fingerprint key")),
            secret,
        }
    }

    /// Lets a key holder recognise a secret, and nobody else test a guess.
    pub fn fingerprint(&self, secret: &[u8]) -> Hex<8> {
        self.fingerprint.sign(b"", secret).part(0)
    }

    pub fn public_key(&self) -> Hex<32> {
        Hex(self.signing_key().verifying_key().to_bytes())
    }

    pub fn sign(&self, message: &[u8]) -> Hex<64> {
        Hex(self.signing_key().sign(message).to_bytes())
    }

    #[cfg(feature = "cli")]
    pub fn export_seed(&self) -> Zeroizing<[u8; 32]> {
        subkey(&self.secret, "export key")
    }

    /// Derived on demand: most processes never sign.
    fn signing_key(&self) -> SigningKey {
        SigningKey::from_bytes(&subkey(&self.secret, "checkpoint key"))
    }
}

fn subkey(secret: &MacKey, label: &str) -> Zeroizing<[u8; 32]> {
    Zeroizing::new(secret.sign(b"callseal/1 ", label.as_bytes()).0)
}
