//! A root key in a file that the system's gpg encrypts, for a recipient or with a passphrase.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use zeroize::Zeroizing;

use super::software::read_key_file;
use super::{KeyError, SoftwareKey};
use crate::key::KeySettings;
use crate::program;

/// A new key, as it comes back from its encrypted form, and that form.
pub(super) fn generate(settings: &KeySettings) -> Result<(SoftwareKey, Zeroizing<Vec<u8>>), KeyError> {
    let (_, plain) = SoftwareKey::generate();
    let sealed = match &settings.gpg_recipient {
        // The user named the recipient, which is trust enough; and no key is ever fetched.
        Some(recipient) => gpg(
            settings,
            &["--trust-model", "always", "--auto-key-locate", "clear,local", "--recipient", recipient, "--encrypt"],
            &plain,
        ),
        None if settings.gpg_passphrase_file.is_none() && !has_terminal() => {
            return Err(KeyError::Unavailable(
                "gpg has no terminal to ask for a passphrase on: set CALLSEAL_GPG_RECIPIENT or CALLSEAL_GPG_PASSPHRASE_FILE".into(),
            ));
        }
        None => gpg(settings, &["--no-symkey-cache", "--cipher-algo", "AES256", "--symmetric"], &plain),
    };
    let sealed = sealed?.map_err(|cause| {
        KeyError::Unavailable(format!("gpg could not encrypt the new key: {cause}. Check `gpg --list-keys`"))
    })?;
    // A key that this user cannot open again would strand the ledger at its second use.
    Ok((decrypt(settings, &sealed, "the new key")?, sealed))
}

pub(super) fn open(settings: &KeySettings, path: &Path) -> Result<SoftwareKey, KeyError> {
    decrypt(settings, &read_key_file(path)?, &path.to_string_lossy())
}

fn decrypt(settings: &KeySettings, sealed: &[u8], name: &str) -> Result<SoftwareKey, KeyError> {
    let plain = gpg(settings, &["--decrypt"], sealed)?.map_err(|cause| {
        KeyError::Unavailable(format!(
            "gpg could not decrypt {name}: {cause}. Unlock it from a terminal with `callseal doctor`, or set CALLSEAL_GPG_PASSPHRASE_FILE"
        ))
    })?;
    Ok(SoftwareKey::from_saved(&plain, name)?.guarded_by("gpg"))
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

fn gpg(settings: &KeySettings, action: &[&str], data: &[u8]) -> Result<io::Result<Zeroizing<Vec<u8>>>, KeyError> {
    let mut command = Command::new("gpg");
    let (mut input, mut limit) = (Zeroizing::new(Vec::with_capacity(16 << 10)), Duration::from_secs(30));
    if let Some(path) = &settings.gpg_passphrase_file {
        // gpg takes the first line of its input as the passphrase, which keeps it out of `ps`.
        let saved = read_key_file(path)?;
        let mut lines =
            saved.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&saved).split(|byte| b"\r\n".contains(byte));
        let passphrase = lines.find(|line| !line.is_empty());
        input.extend(
            passphrase.ok_or_else(|| {
                KeyError::Unavailable(format!("{} is empty; put the passphrase in it", path.display()))
            })?,
        );
        input.push(b'\n');
        command.args(["--batch", "--no-tty", "--pinentry-mode", "loopback", "--passphrase-fd", "0"]);
    } else if has_terminal() {
        command.args(["--pinentry-mode", "loopback"]);
        limit = Duration::from_secs(600);
    } else {
        // gpg-agent may still know the passphrase, but must not ask for it.
        command.args(["--batch", "--no-tty", "--pinentry-mode", "error"]);
    }
    input.extend(data);
    match program::run(command.args(["--quiet", "--no-auto-key-retrieve"]).args(action), &input, limit) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Err(KeyError::Unavailable("gpg is not on PATH; install GnuPG".into()))
        }
        result => Ok(result),
    }
}
