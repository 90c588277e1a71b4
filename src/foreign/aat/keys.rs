//! The reader's public keys, and a record's signatures under them.

use std::collections::HashMap;
use std::path::Path;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED, ML_DSA_65, UnparsedPublicKey};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::entry::Hex;
use crate::foreign::sha256;
use crate::{Error, toml_file};

pub(super) enum Key {
    /// An uncompressed point.
    Es256(Vec<u8>),
    Ed25519(Hex<32>),
    MlDsa65(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Keys {
    /// By their thumbprints, which are computed here and never taken from the file.
    pub by_id: HashMap<String, Key>,
    /// Each agent's own key.
    pub of_agents: HashMap<String, String>,
}

/// RFC 7638, over a JWK that has its required members and no others.
pub(crate) fn thumbprint(jwk: &Value) -> String {
    URL_SAFE_NO_PAD.encode(sha256(&[jwk.to_string().as_bytes()]).0)
}

impl Keys {
    /// Reads a JWK, a set or list of those, or PEM public keys.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = toml_file::read(path)?;
        let file: Value = if text.trim_start().starts_with(['{', '[']) {
            serde_json::from_str(&text)
                .map_err(|cause| Error::Usage(format!("{} is not valid JSON: {cause}", path.display())))?
        } else {
            text.split("BEGIN PUBLIC KEY-----").skip(1).map(from_pem).collect()
        };
        let listed = file.get("keys").unwrap_or(&file);
        let by_id: HashMap<_, _> =
            listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice).iter().filter_map(from_jwk).collect();
        if by_id.is_empty() {
            return Err(Error::Usage(format!(
                "{} holds no P-256, Ed25519 or ML-DSA-65 public key; give PEM, or a JWK or a set of those in unpadded base64url",
                path.display()
            )));
        }
        Ok(Self { by_id, of_agents: serde_json::from_value(file["agent_kids"].clone()).unwrap_or_default() })
    }
}

fn from_jwk(jwk: &Value) -> Option<(String, Key)> {
    let bytes = |name: &str| URL_SAFE_NO_PAD.decode(jwk[name].as_str()?).ok();
    let (members, key): (&[&str], _) = match (jwk["kty"].as_str()?, jwk["crv"].as_str().or(jwk["alg"].as_str())?) {
        ("EC", "P-256") => (&["crv", "kty", "x", "y"], Key::Es256([vec![4], bytes("x")?, bytes("y")?].concat())),
        ("OKP", "Ed25519") => (&["crv", "kty", "x"], Key::Ed25519(Hex(bytes("x")?.try_into().ok()?))),
        ("AKP", "ML-DSA-65") => (&["alg", "kty", "pub"], Key::MlDsa65(bytes("pub")?)),
        _ => return None,
    };
    Some((thumbprint(&members.iter().map(|name| (*name, jwk[name].clone())).collect()), key))
}

/// Each kind of key has one length in DER, and ends with the key itself.
fn from_pem(rest: &str) -> Value {
    let der = STANDARD
        .decode(rest.split('-').next().unwrap_or_default().split_whitespace().collect::<String>())
        .unwrap_or_default();
    let part = |from: usize, length: usize| URL_SAFE_NO_PAD.encode(&der[from..from + length]);
    match der.len() {
        91 => json!({"kty": "EC", "crv": "P-256", "x": part(27, 32), "y": part(59, 32)}),
        44 => json!({"kty": "OKP", "crv": "Ed25519", "x": part(12, 32)}),
        1974 => json!({"kty": "AKP", "alg": "ML-DSA-65", "pub": part(22, 1952)}),
        _ => Value::Null,
    }
}

impl Key {
    /// ES256 signs the canonical bytes as usual. The other two sign their SHA-256.
    pub fn has_signed(&self, algorithm: &str, canonical: &[u8], signature: &str) -> bool {
        let Ok(signature) = URL_SAFE_NO_PAD.decode(signature) else { return false };
        match (self, algorithm) {
            (Self::Es256(point), "ES256") => {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point).verify(canonical, &signature).is_ok()
            }
            (Self::Ed25519(key), "Ed25519") => signature
                .try_into()
                .is_ok_and(|signature| crate::key::is_signed(key, &sha256(&[canonical]).0, &signature)),
            (Self::MlDsa65(key), "ML-DSA-65") => {
                UnparsedPublicKey::new(&ML_DSA_65, key).verify(&sha256(&[canonical]).0, &signature).is_ok()
            }
            _ => false,
        }
    }
}
