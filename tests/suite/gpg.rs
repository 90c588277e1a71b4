//! Keys under the system's gpg, with a scratch keyring.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::common::{BINARY, Ran, Run, Scratch, files};

struct Keyring(Scratch);

impl Keyring {
    fn new() -> Self {
        let scratch = Scratch::new();
        // A quick passphrase hash, and a prompt that would show as a hang.
        let pinentry = scratch.write("pinentry", "#!/bin/sh\ntouch \"$0.ran\"; sleep 600");
        fs::set_permissions(&pinentry, fs::Permissions::from_mode(0o700)).unwrap();
        scratch
            .write("user/.gnupg/gpg-agent.conf", format!("s2k-count 65536\npinentry-program {}\n", pinentry.display()));
        fs::set_permissions(scratch.path("user/.gnupg"), fs::Permissions::from_mode(0o700)).unwrap();
        Self(scratch)
    }

    fn generate(&self, passphrase: &str) {
        let mut gpg = self.0.program("gpg");
        gpg.args([
            "--batch",
            "--pinentry-mode",
            "loopback",
            "--passphrase",
            passphrase,
            "--quick-generate-key",
            "ledger@example.org",
            "future-default",
        ]);
        gpg.ran().exits(0);
        self.forget();
    }

    fn forget(&self) {
        self.0.program("gpgconf").args(["--kill", "all"]).ran();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.command(arguments);
        command.env_remove("CALLSEAL_KEY_PROVIDER");
        if std::path::Path::new("/dev/tpmrm0").exists() {
            command.env("CALLSEAL_KEY_PROVIDER", "gpg");
        }
        command
    }

    fn callseal(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).ran()
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        self.forget();
    }
}

#[test]
fn a_recipient_in_the_settings_makes_new_ledgers_use_gpg() {
    let keyring = Keyring::new();
    keyring.generate("");
    keyring.0.write("home/settings.toml", "[key]\ngpg_recipient = 'nobody@example.org'");
    keyring.callseal(&["run", "--", "true"]).exits(125).says("gpg could not encrypt");
    keyring.0.write("home/settings.toml", "[key]\ngpg_recipient = 'ledger@example.org'");
    keyring.callseal(&["run", "--", "true"]).exits(0).says("a gpg key");
    keyring.callseal(&["verify"]).exits(0);

    let [stored] = &files(&keyring.0.path("home/keys"))[..] else { panic!() };
    let root = keyring.0.program("gpg").arg("--decrypt").arg(stored).ran().exits(0).out;
    keyring.0.write("root", &root);
    keyring.command(&["verify", "--key-file", "root"]).env("CALLSEAL_HOME", "elsewhere").ran().exits(0);

    keyring
        .0
        .program("strace")
        .args(["-fv", "-s999", "-e", "trace=execve", "-o", "trace", BINARY, "run", "--", "env"])
        .ran()
        .exits(0);
    let started = fs::read_to_string(keyring.0.path("trace")).unwrap();
    assert!(started.contains("--decrypt") && !started.contains(root.trim()), "no argument or variable holds the key");

    keyring.forget();
    fs::remove_dir_all(keyring.0.path("user/.gnupg/private-keys-v1.d")).unwrap();
    keyring.callseal(&["run", "--", "touch", "ran"]).exits(125).says("gpg could not decrypt");
    assert!(!keyring.0.path("ran").exists());
}

#[test]
fn a_passphrase_file_works_however_it_was_saved() {
    let keyring = Keyring::new();
    let with = |saved: &str, arguments: &[&str]| {
        keyring.command(arguments).env("CALLSEAL_GPG_PASSPHRASE_FILE", keyring.0.write("passphrase", saved)).ran()
    };
    with("open sesame\n", &["run", "--", "true"]).exits(0).says("a gpg key");
    with("\u{feff}\r\nopen sesame\r\n", &["verify"]).exits(0);
    with("close sesame", &["run", "--", "true"]).exits(125).says("could not decrypt");
    with("open sesame", &["key", "rotate", "--key", "software"]).exits(0);
    keyring.forget();
    keyring.callseal(&["run", "--", "true"]).exits(0);
}

#[test]
fn it_never_prompts_without_a_terminal() {
    let keyring = Keyring::new();
    keyring.callseal(&["init", "--key", "gpg"]).exits(2).says("no terminal");
    keyring.generate("locked");
    keyring
        .command(&["init"])
        .env("CALLSEAL_GPG_RECIPIENT", "ledger@example.org")
        .ran()
        .exits(2)
        .says("could not decrypt");
    assert!(!keyring.0.path("pinentry.ran").exists() && !keyring.0.path("ledger/ledger.jsonl").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn it_asks_for_a_passphrase_on_a_terminal() {
    let keyring = Keyring::new();
    let mut script = keyring.0.program("script");
    script.args(["-qefc", &format!("{BINARY} init --key gpg"), "screen"]).stdin(Stdio::piped()).stdout(Stdio::null());
    let mut script = script.spawn().unwrap();
    for prompts in 1..=2 {
        crate::common::wait_until(|| {
            fs::read_to_string(keyring.0.path("screen")).unwrap_or_default().matches("passphrase:").count() == prompts
        });
        script.stdin.as_ref().unwrap().write_all(b"typed in\n").unwrap();
    }
    assert!(script.wait().unwrap().success());
    keyring.forget();
    keyring.callseal(&["verify"]).exits(2).says("could not decrypt");
    keyring
        .command(&["verify"])
        .env("CALLSEAL_GPG_PASSPHRASE_FILE", keyring.0.write("passphrase", "typed in"))
        .ran()
        .exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_hook_never_prompts_and_unlocks_once() {
    let keyring = Keyring::new();
    let (scratch, event) = (&keyring.0, crate::hooks::before("t", serde_json::json!({})).to_string());
    let passphrase = scratch.write("passphrase", "open sesame");
    scratch.write("home/settings.toml", "key.hook_cache_seconds = 60");
    keyring.command(&["init"]).env("CALLSEAL_GPG_PASSPHRASE_FILE", &passphrase).ran().exits(0);
    keyring.forget();
    let hook = || keyring.command(&["hook", "claude"]);
    scratch.feed(&mut hook(), &event).exits(2).says("gpg could not decrypt");
    scratch.feed(hook().env("CALLSEAL_GPG_PASSPHRASE_FILE", &passphrase), &event).exits(0);
    // With no gpg to be found, and in another login session.
    let mut elsewhere = scratch.program("keyctl");
    scratch.feed(elsewhere.args(["session", "-", "env", "PATH=/nowhere", BINARY, "hook", "claude"]), &event).exits(0);
    let kept = fs::read_to_string("/proc/keys").unwrap();
    let key_id = scratch.last()["key_id"].as_str().unwrap().to_owned();
    assert!(!kept.lines().find(|line| line.contains(&key_id)).unwrap().contains("perm"));
    scratch.write("home/settings.toml", "key.hook_cache_seconds = 0");
    scratch.feed(hook().env("PATH", "/nowhere"), &event).exits(2);
    assert!(!scratch.path("pinentry.ran").exists());
}
