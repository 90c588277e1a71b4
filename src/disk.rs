//! Every change to a file that must survive a crash goes through here.

use std::borrow::Cow;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;

use crate::error::{During, Error};

/// Options that create a file for its owner alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

/// Opens a file that is read back after each write, without the inode update that each read would cost.
pub(crate) fn open_busy(path: &Path) -> std::io::Result<File> {
    let file = private().open(path)?;
    // Only the file's owner may ask for this.
    #[cfg(target_os = "linux")]
    let _ = nix::fcntl::fcntl(&file, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NOATIME));
    Ok(file)
}

/// Creates `dir` and its missing parents, private and durable.
pub(crate) fn create_dirs(dir: &Path) -> Result<(), Error> {
    if dir.is_dir() {
        return Ok(());
    }
    let parent = parent(dir);
    create_dirs(parent)?;
    match DirBuilder::new().mode(0o700).create(dir) {
        // Another process won the race, and may not have synced yet.
        Err(_) if dir.is_dir() => {}
        created => created.during("create", dir)?,
    }
    sync_dir(parent)
}

pub(crate) fn sync_dir(dir: &Path) -> Result<(), Error> {
    File::open(dir).and_then(|dir| dir.sync_all()).during("sync", dir)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<(), Error> {
    fs::rename(from, to).during("rename", from)?;
    sync_dir(parent(to))
}

/// Removes `path`, if it is there.
pub(crate) fn remove(path: &Path) -> Result<(), Error> {
    crate::error::if_present(fs::remove_file(path)).during("remove", path)?.map_or(Ok(()), |()| sync_dir(parent(path)))
}

/// Makes `bytes` the whole of `path`. A crash leaves the old content or the new, never a mix.
///
/// The temporary name is fixed, so callers hold a lock or own the name.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let mut name = std::ffi::OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".tmp");
    let temporary = path.with_file_name(name);
    let file = private().truncate(true).open(&temporary).during("create", path)?;
    let written = write_durably(&file, path, 0, bytes).and_then(|()| rename(&temporary, path));
    if written.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    written
}

/// Adds `text` to a file that other processes may add to as well, on lines of its own.
pub(crate) fn append(path: &Path, text: &str) -> Result<(), Error> {
    let file = private().open(path).and_then(|file| file.lock().map(|()| file)).during("open", path)?;
    append_exactly(&file, path, |length| format!("{}{text}\n", if length > 0 { "\n" } else { "" }).into_bytes().into())
}

/// Adds what `bytes` gives for the file's length, whole or not at all.
pub(crate) fn append_exactly<'a>(
    file: &File,
    path: &Path,
    bytes: impl FnOnce(u64) -> Cow<'a, [u8]>,
) -> Result<(), Error> {
    let length = file.metadata().during("open", path)?.len();
    let written = write_durably(file, path, length, &bytes(length));
    if written.is_err() {
        let _ = cut(file, path, length);
    }
    written.and_then(|()| if length == 0 { sync_dir(parent(path)) } else { Ok(()) })
}

/// Writes, syncs, and reads back.
///
/// The read comes from the page cache: it catches a short write or a foreign writer, not a disk
/// that lies about syncing.
pub(crate) fn write_durably(file: &File, path: &Path, offset: u64, bytes: &[u8]) -> Result<(), Error> {
    const CHUNK: usize = 128 << 10;
    file.write_all_at(bytes, offset).during("write", path)?;
    file.sync_data().during("sync", path)?;
    let mut stored = vec![0; bytes.len().min(CHUNK)];
    for (written, at) in bytes.chunks(CHUNK).zip((offset..).step_by(CHUNK)) {
        let stored = &mut stored[..written.len()];
        file.read_exact_at(stored, at).during("read back", path)?;
        if stored != written {
            return Err(std::io::Error::other("it holds other bytes than were written")).during("read back", path);
        }
    }
    Ok(())
}

pub(crate) fn cut(file: &File, path: &Path, length: u64) -> Result<(), Error> {
    file.set_len(length).and_then(|()| file.sync_data()).during("cut", path)
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
