//! The software key: its own file, a mounted secret, or bytes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use callseal::key::SoftwareKey;
use callseal::{Home, Recorder};

use crate::common::{Run, Scratch, files, record};

#[test]
fn a_key_file_works_however_it_was_saved() {
    let scratch = Scratch::new();
    let home = Home::default().with_key(SoftwareKey::from_bytes(&[0xab; 32]).unwrap());
    record(&Recorder::builder().home(home).open(scratch.path("ledger")).unwrap(), 1);
    let hex = "ab".repeat(32);
    for saved in [
        format!("{hex}\n").into_bytes(),
        format!("\u{feff}\r\n{}\r\n\r\n", hex.to_uppercase()).into_bytes(),
        vec![0xab; 32],
    ] {
        scratch.write("secret", saved);
        scratch.callseal(&["verify", "--key-file", "secret"]).exits(0);
    }
    scratch.write("secret", "short");
    scratch.callseal(&["verify", "--key-file", "secret"]).exits(2).says("a key needs 32");
    scratch
        .callseal(&["run", "--key-file", "absent", "--", "true"])
        .exits(125)
        .says("could not read the key file absent");
}

#[test]
fn first_use_makes_private_files_in_the_usual_folders() {
    let scratch = Scratch::new();
    let mut run = scratch.command(&["run", "--", "true"]);
    run.env_remove("CALLSEAL_HOME").env_remove("CALLSEAL_LEDGER").ran().exits(0).says("started a ledger");
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    for folder in ["keys", "heads", "ledger"].map(|name| scratch.path(&format!("user/{usual}/callseal/{name}"))) {
        let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(
            (mode(&folder), files(&folder).iter().map(|file| mode(file)).collect::<Vec<_>>()),
            (0o700, vec![0o600])
        );
    }
}

#[test]
fn a_ledger_never_holds_its_own_key() {
    Scratch::new().callseal(&["init", "--ledger", "."]).exits(2).says("folder of its own");
}

#[test]
fn a_flag_beats_the_environment_which_beats_settings() {
    let scratch = Scratch::new();
    scratch.write("home/settings.toml", "\u{feff}ledger = \"from-settings\"\r\n");
    scratch.command(&["init"]).env_remove("CALLSEAL_LEDGER").ran().says("home/from-settings");
    scratch.callseal(&["init"]).says(&format!("{} ", scratch.path("ledger").display()));
    scratch.callseal(&["init", "--ledger", "from-flag"]).says("from-flag");
    scratch.write("home/settings.toml", "\nledgr = \"x\"");
    scratch.callseal(&["init"]).exits(2).says("settings.toml:2").says("did you mean `ledger`");
}
