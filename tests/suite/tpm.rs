//! Keys in a TPM, against swtpm on loopback.

use std::process::Command;

use crate::common::{Ran, Run, Scratch};

fn with_tcti(scratch: &Scratch, tcti: &str, mut command: Command) -> Ran {
    command.current_dir(&scratch.root).env("TPM2TOOLS_TCTI", tcti).env_remove("CALLSEAL_KEY_PROVIDER").ran()
}

#[test]
fn a_build_without_tpm_support_says_so() {
    let scratch = Scratch::new();
    // A link to the command alone, with no `callseal-tpm` beside it or on PATH.
    let alone = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let binary = alone.path().join("callseal");
    std::fs::hard_link(crate::common::BINARY, &binary).unwrap();
    let mut init = scratch.program(binary.to_str().unwrap());
    init.arg("init").env("PATH", "");
    with_tcti(&scratch, "swtpm:host=127.0.0.1,port=1", init)
        .exits(0)
        .says("a software key")
        .says("this build has no TPM support");
}

#[cfg(feature = "tpm")]
mod with_swtpm {
    use std::fs;

    use super::*;
    use crate::common::{BINARY, files};
    use crate::swtpm::Swtpm;

    fn callseal(scratch: &Scratch, tpm: &Swtpm, arguments: &[&str]) -> Ran {
        with_tcti(scratch, &tpm.tcti(), scratch.command(arguments))
    }

    fn tool(scratch: &Scratch, tpm: &Swtpm, script: &str) -> Ran {
        let mut shell = scratch.program("sh");
        shell.args(["-ec", script, BINARY]);
        with_tcti(scratch, &tpm.tcti(), shell)
    }

    #[test]
    fn the_key_survives_a_restart_and_exists_in_no_other_tpm() {
        let scratch = Scratch::new();
        let tpm = Swtpm::start(&scratch.path("tpm"));
        callseal(&scratch, &tpm, &["run", "--", "true"]).exits(0).says("a tpm key");
        drop(tpm);

        let (gone, before) = ("swtpm:host=127.0.0.1,port=1", scratch.bytes());
        with_tcti(&scratch, gone, scratch.command(&["run", "--", "touch", "ran"])).exits(125).says("cannot be used");
        with_tcti(&scratch, gone, scratch.command(&["verify"])).exits(2).says("missing_key");
        with_tcti(&scratch, gone, scratch.command(&["doctor"])).exits(1).says("fail  key");
        with_tcti(&scratch, gone, scratch.command(&["init", "--ledger", "new"])).exits(2).says("cannot be used");
        with_tcti(&scratch, gone, scratch.command(&["doctor", "--ledger", "absent"]))
            .exits(1)
            .says("no ledger can be started");
        let other = Swtpm::start(&scratch.path("other"));
        callseal(&scratch, &other, &["run", "--", "touch", "ran"]).exits(125).says("another TPM");
        callseal(&scratch, &other, &["verify"]).exits(2).says("wrong_key");
        assert!(!scratch.path("ran").exists() && scratch.bytes() == before);

        let tpm = Swtpm::start(&scratch.path("tpm"));
        callseal(&scratch, &tpm, &["run", "--", "true"]).exits(0);
        callseal(&scratch, &tpm, &["verify"]).exits(0).says("5 entries");
    }

    #[test]
    fn tpm2_tools_derive_the_same_key_from_the_documented_template() {
        let scratch = Scratch::new();
        let tpm = Swtpm::start(&scratch.path("tpm"));
        callseal(&scratch, &tpm, &["init"]).exits(0);
        let first = scratch.last();
        let label = fs::read_to_string(&files(&scratch.path("home/keys"))[0]).unwrap();
        scratch.write("unique", [&[32, 0][..], &const_hex::decode(label.trim()).unwrap()].concat());
        scratch.write("message", format!("callseal/1 ledger\n{}", first["ledger_id"].as_str().unwrap()));
        let script = "tpm2_createprimary -Q -C o -G hmac:sha256 -u unique -c key \
                -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|sign'
            printf 'callseal/1 key id' | openssl mac -digest sha256 -macopt hexkey:$(tpm2_hmac -c key --hex message) HMAC";
        tool(&scratch, &tpm, script).exits(0).says(&first["key_id"].as_str().unwrap().to_uppercase());
    }

    #[test]
    fn thirty_two_processes_share_the_tpm_and_leak_no_handle() {
        let scratch = Scratch::new();
        let tpm = Swtpm::start(&scratch.path("tpm"));
        let script = r#"for i in $(seq 32); do (for j in 1 2 3; do "$0" run --ledger ledger$((i % 4)) -- true; done) & done; wait
            for i in 0 1 2 3; do "$0" verify ledger$i | grep -q '49 entries'; done
            tpm2_getcap handles-transient; tpm2_getcap handles-loaded-session; tpm2_getcap handles-persistent"#;
        assert_eq!(tool(&scratch, &tpm, script).exits(0).out, "");
    }

    #[test]
    fn a_setting_requires_the_tpm_and_rotation_moves_a_ledger_into_it() {
        let scratch = Scratch::with_calls(1);
        let tpm = Swtpm::start(&scratch.path("tpm"));
        scratch.write("home/settings.toml", "[key]\nrequire_tpm = true");
        callseal(&scratch, &tpm, &["run", "--", "true"]).exits(125).says("key rotate --key tpm");
        callseal(&scratch, &tpm, &["init", "--ledger", "new", "--key", "software"]).exits(2).says("require");
        callseal(&scratch, &tpm, &["key", "rotate", "--key", "tpm"]).exits(0);
        callseal(&scratch, &tpm, &["key", "rotate"]).exits(0).says("a tpm key");
        callseal(&scratch, &tpm, &["run", "--", "true"]).exits(0);
        callseal(&scratch, &tpm, &["verify"]).exits(0).says("7 entries");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn only_the_helper_loads_the_tpm_libraries() {
        let loads = |program: &str| Command::new("ldd").arg(program).ran().exits(0).out.contains("libtss2");
        assert_eq!((loads(BINARY), loads(env!("CARGO_BIN_EXE_callseal-tpm"))), (false, true));
    }
}
