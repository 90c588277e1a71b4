//! A P-256 key that is derived from the ledger's, for formats that take no Ed25519.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::Error;
use crate::key::LedgerKey;

/// The order of the curve, in halves.
const ORDER: (u128, u128) = (0xffffffff00000000ffffffffffffffff, 0xbce6faada7179e84f3b9cac2fc632551);

pub(super) struct Signer {
    pair: EcdsaKeyPair,
    /// Its RFC 7638 thumbprint.
    pub id: String,
}

fn failed<E>(_: E) -> Error {
    Error::Usage("the ledger's key gives no usable P-256 key; run `callseal key rotate`".into())
}

impl Signer {
    pub fn new(key: &LedgerKey) -> Result<Self, Error> {
        // RFC 5915: a sequence of the version and the scalar.
        let der = Zeroizing::new([&[0x30, 37, 2, 1, 1, 4, 32], &key.export_seed()[..]].concat());
        let pair = EcdsaKeyPair::from_private_key_der(&ECDSA_P256_SHA256_FIXED_SIGNING, &der).map_err(failed)?;
        Ok(Self { id: crate::foreign::thumbprint(&bare_jwk(&pair)), pair })
    }

    pub fn jwk(&self) -> Value {
        let mut jwk = bare_jwk(&self.pair);
        jwk["kid"] = self.id.as_str().into();
        jwk
    }

    pub fn pem(&self) -> Result<String, Error> {
        let encoded = STANDARD.encode(self.pair.public_key().as_der().map_err(failed)?.as_ref());
        Ok(format!("-----BEGIN PUBLIC KEY-----\n{}\n{}\n-----END PUBLIC KEY-----\n", &encoded[..64], &encoded[64..]))
    }

    /// With the lower of the two values of `s`, as some verifiers insist.
    pub fn sign(&self, message: &[u8]) -> Result<String, Error> {
        let signature = self.pair.sign(&aws_lc_rs::rand::SystemRandom::new(), message).map_err(failed)?;
        let (r, s) = signature.as_ref().split_at(32);
        let [high, low] =
            [&s[..16], &s[16..]].map(|half| u128::from_be_bytes(half.try_into().expect("it has 16 bytes")));
        let (other_low, borrows) = ORDER.1.overflowing_sub(low);
        let (high, low) = (high, low).min((ORDER.0 - high - u128::from(borrows), other_low));
        Ok(URL_SAFE_NO_PAD.encode([r, &high.to_be_bytes(), &low.to_be_bytes()].concat()))
    }
}

fn bare_jwk(pair: &EcdsaKeyPair) -> Value {
    let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
    json!({"kty": "EC", "crv": "P-256", "x": URL_SAFE_NO_PAD.encode(x), "y": URL_SAFE_NO_PAD.encode(y)})
}
