//! A root key that a TPM 2.0 derives inside itself, and that never leaves it.
//!
//! The key is a primary object: the TPM makes it again on demand from its own seed and a random
//! label. Nothing is stored in the TPM, and the label is useless without it.

#[cfg(feature = "tpm")]
mod device;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

#[cfg(feature = "tpm")]
pub use device::tpm_hmac;
use zeroize::Zeroizing;

use super::{KeyError, KeyProvider};
use crate::entry::Hex;
use crate::text::unmarked;

const DEVICE: &str = "/dev/tpmrm0";
const TCTI_VARIABLE: &str = "TPM2TOOLS_TCTI";
const HELPER: &str = "callseal-tpm";
const NO_SUPPORT: &str = "this build has no TPM support; install libtss2-dev and build with `--features tpm`";

/// Computes the HMAC of a message under the key with a label, or says why it cannot.
type Hmac = fn(&[u8; 32], &[u8]) -> Result<Zeroizing<[u8; 32]>, String>;

/// The way to the TPM.
///
/// Merely linking the TPM libraries doubles a program's start-up time. So the command goes through
/// a second program, and must never name [`Tpm::best`].
#[derive(Clone, Copy)]
pub(crate) struct Tpm(Hmac);

impl Default for Tpm {
    fn default() -> Self {
        Self(through_helper)
    }
}

impl Tpm {
    /// In this process, if the libraries are built in.
    pub fn best() -> Self {
        #[cfg(feature = "tpm")]
        return Self(tpm_hmac);
        #[cfg(not(feature = "tpm"))]
        Self::default()
    }

    pub(super) fn is_present() -> bool {
        named_tcti().is_some() || Path::new(DEVICE).exists()
    }

    /// Whether falling back from `error` would go against what the user asked for.
    pub(super) fn was_asked_for(error: &KeyError) -> bool {
        named_tcti().is_some() && !error.to_string().contains(NO_SUPPORT)
    }
}

fn named_tcti() -> Option<String> {
    crate::environment::variable(TCTI_VARIABLE)
}

fn through_helper(label: &[u8; 32], message: &[u8]) -> Result<Zeroizing<[u8; 32]>, String> {
    let beside = std::env::current_exe().map(|exe| exe.with_file_name(HELPER)).ok().filter(|path| path.exists());
    let mut helper = Command::new(beside.unwrap_or_else(|| PathBuf::from(HELPER)));
    let input = Zeroizing::new([label, message].concat());
    match crate::program::run(helper.env("TSS2_LOG", "all+none"), &input, Duration::from_secs(30)) {
        Ok(mac) => mac[..].try_into().map(Zeroizing::new).map_err(|_| format!("{HELPER} gave no MAC")),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Err(NO_SUPPORT.into()),
        Err(cause) => Err(cause.to_string()),
    }
}

pub(super) struct TpmKey {
    tpm: Tpm,
    label: Zeroizing<[u8; 32]>,
    /// Locked while the key is in use: a TPM with no resource manager holds only three objects.
    _turn: Option<File>,
}

impl TpmKey {
    /// A new key, and the text to save its label as.
    pub fn generate(tpm: Tpm) -> (Self, Zeroizing<Vec<u8>>) {
        let label = Hex::<32>::random();
        (Self { tpm, label: Zeroizing::new(label.0), _turn: None }, Zeroizing::new(format!("{label}\n").into_bytes()))
    }

    pub fn open(tpm: Tpm, path: &Path) -> Result<Self, KeyError> {
        let saved = super::software::read_key_file(path)?;
        let label: Hex<32> = unmarked(&String::from_utf8_lossy(&saved)).parse().map_err(|expected| {
            KeyError::Unavailable(format!(
                "{} is no TPM key's label: {expected}. Restore it from a backup",
                path.display()
            ))
        })?;
        // The turn only spares the TPM some retries, so a holder that hangs is not waited for.
        let deadline = Instant::now() + Duration::from_secs(5);
        let _turn = File::open(path).ok();
        while _turn.as_ref().is_some_and(|file| file.try_lock().is_err()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(Self { tpm, label: Zeroizing::new(label.0), _turn })
    }
}

impl KeyProvider for TpmKey {
    fn kind(&self) -> &str {
        "tpm"
    }

    fn hmac(&self, message: &[u8]) -> Result<Zeroizing<[u8; 32]>, KeyError> {
        (self.tpm.0)(&self.label, message).map_err(|cause| {
            let place = named_tcti().unwrap_or_else(|| DEVICE.into());
            let advice = if cause == NO_SUPPORT {
                ""
            } else if !place.contains("/dev/") {
                ". Check that it is running"
            } else {
                ". Check that it is there, and that this user may open it (the `tss` group)"
            };
            KeyError::Unavailable(format!("the TPM at {place} cannot be used: {cause}{advice}"))
        })
    }
}
