//! Builds the `callseal` command for the wheel, since maturin packs either a module or programs and not both.

use std::env::{var, var_os};
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=CALLSEAL_BUNDLE_COMMAND");
    if var_os("CALLSEAL_BUNDLE_COMMAND").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-changed=../src");
    let (out, target, profile) = (PathBuf::from(var("OUT_DIR")?), var("TARGET")?, var("PROFILE")?);
    let has_tpm = var_os("CARGO_FEATURE_TPM").is_some();
    let mut cargo = Command::new(var("CARGO")?);
    // A folder of its own: the build that runs this script holds the lock on the usual one.
    cargo
        .args(["build", "--bins", "--manifest-path", "../Cargo.toml", "--target", &target, "--target-dir"])
        .arg(out.join("target"));
    cargo.args((profile == "release").then_some("--release")).args(has_tpm.then_some("--features=tpm"));
    if !cargo.status()?.success() {
        return Err("the callseal command did not build".into());
    }
    std::fs::create_dir_all(out.join("scripts"))?;
    for program in ["callseal"].into_iter().chain(has_tpm.then_some("callseal-tpm")) {
        std::fs::copy(
            out.join("target").join(&target).join(&profile).join(program),
            out.join("scripts").join(program),
        )?;
    }
    Ok(())
}
