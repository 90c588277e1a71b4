//! The files around a command: its program, the files that it makes, and its saved streams.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::error::{During, Error};
use crate::{Receipt, disk, paths};

/// The file that `program` names, found as a shell would find it.
pub(super) fn executable(program: &OsStr) -> Option<PathBuf> {
    let is_runnable = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into()).filter(is_runnable);
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| Path::new(".").join(folder).join(program))
        .find(is_runnable)
}

/// Unredacted output must not travel with the ledger.
pub(super) fn prepare_saving(folder: &Path, ledger: &Path) -> Result<PathBuf, Error> {
    let folder = paths::locate(folder)?;
    if folder.starts_with(ledger) {
        return Err(Error::Usage(
            "saved output is unredacted, so it must lie outside the ledger; choose another folder".into(),
        ));
    }
    Ok(folder)
}

/// A new file for each stream of the call that `receipt` names.
pub(super) fn stream_files(folder: &Path, receipt: &Receipt) -> Result<[(PathBuf, File); 2], Error> {
    disk::create_dirs(folder)?;
    let create = |stream: &str| {
        let path = folder.join(format!("{:06}-{}.{stream}", receipt.seq, receipt.entry_id));
        disk::private().create_new(true).open(&path).during("create", &path).map(|file| (path, file))
    };
    let files = [create("stdout")?, create("stderr")?];
    disk::sync_dir(folder)?;
    Ok(files)
}
