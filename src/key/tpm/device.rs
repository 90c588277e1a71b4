//! The TPM commands, through tss-esapi.

use std::time::{Duration, Instant};

use tss_esapi::attributes::ObjectAttributesBuilder;
use tss_esapi::constants::response_code::Tss2ResponseCodeKind;
use tss_esapi::interface_types::algorithm::{HashingAlgorithm, PublicAlgorithm};
use tss_esapi::interface_types::resource_handles::Hierarchy;
use tss_esapi::interface_types::session_handles::AuthSession;
use tss_esapi::structures::{Digest, KeyedHashScheme, MaxBuffer, Public, PublicBuilder, PublicKeyedHashParameters};
use tss_esapi::{Context, Error, TctiNameConf};
use zeroize::Zeroizing;

/// How long to wait for another program to free one of the TPM's few object slots.
const BUSY_LIMIT: Duration = Duration::from_secs(20);

/// HMAC-SHA256 of `message`, by the TPM, under the key that it derives for `label`.
///
/// This is all that `callseal-tpm` does. A [`Home`](crate::Home) calls it for you.
pub fn tpm_hmac(label: &[u8; 32], message: &[u8]) -> Result<Zeroizing<[u8; 32]>, String> {
    let name = super::named_tcti().unwrap_or_else(|| format!("device:{}", super::DEVICE));
    let tcti: TctiNameConf =
        name.parse().map_err(|_| format!("{} must start with device, swtpm, mssim or tabrmd", super::TCTI_VARIABLE))?;
    let mut context = Context::new(tcti).map_err(|_| "it could not be opened".to_owned())?;
    let started = Instant::now();
    loop {
        match compute(&mut context, label, message) {
            Ok(mac) => return mac.value().try_into().map(Zeroizing::new).map_err(|_| "it gave no SHA-256 MAC".into()),
            Err(Error::Tss2Error(code))
                if code.kind() == Some(Tss2ResponseCodeKind::ObjectMemory) && started.elapsed() < BUSY_LIMIT =>
            {
                std::thread::sleep(Duration::from_millis(20));
            }
            Err(Error::Tss2Error(code)) if code.kind() == Some(Tss2ResponseCodeKind::BadAuth) => {
                return Err("its owner hierarchy has a password, which callseal cannot give".into());
            }
            Err(error) => return Err(error.to_string()),
        }
    }
}

fn compute(context: &mut Context, label: &[u8; 32], message: &[u8]) -> Result<Digest, Error> {
    let (template, message) = (template(label)?, MaxBuffer::try_from(message)?);
    let password = Some(AuthSession::Password);
    let key = context
        .execute_with_session(password, |tpm| tpm.create_primary(Hierarchy::Owner, template, None, None, None, None))?;
    let mac = context
        .execute_with_session(password, |tpm| tpm.hmac(key.key_handle.into(), message, HashingAlgorithm::Sha256));
    context.flush_context(key.key_handle.into())?;
    mac
}

/// Every field goes into the key's derivation, so a change here would lose every stored key.
fn template(label: &[u8; 32]) -> Result<Public, Error> {
    let attributes = ObjectAttributesBuilder::new()
        .with_fixed_tpm(true)
        .with_fixed_parent(true)
        .with_sensitive_data_origin(true)
        .with_user_with_auth(true)
        .with_no_da(true)
        .with_sign_encrypt(true)
        .build()?;
    PublicBuilder::new()
        .with_public_algorithm(PublicAlgorithm::KeyedHash)
        .with_name_hashing_algorithm(HashingAlgorithm::Sha256)
        .with_object_attributes(attributes)
        .with_keyed_hash_parameters(PublicKeyedHashParameters::new(KeyedHashScheme::HMAC_SHA_256))
        .with_keyed_hash_unique_identifier(Digest::try_from(&label[..])?)
        .build()
}
