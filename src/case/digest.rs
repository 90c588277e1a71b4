//! SHA-256 of a file, a device or a folder, and the metadata that stands in for it between hashings.

use std::fs::{self, File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::entry::{Hash, Hex};
use crate::error::{During, Error};

/// The plain SHA-256 of something on disk, as `sha256sum` would give it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileDigest {
    /// Where it lies.
    pub path: String,
    /// For a folder, the digest of its listing: see `docs/forensics.md`.
    pub sha256: Hash,
    /// Its size; for a folder, that of all its files.
    pub bytes: u64,
}

/// Hashes `path` in constant memory. `progress` is told the bytes done and the bytes in all.
pub fn digest(path: impl AsRef<Path>, progress: impl FnMut(u64, u64)) -> Result<FileDigest, Error> {
    digest_without(path.as_ref(), &[], progress)
}

/// [`digest`] of a folder as if `left_out` were not in it.
pub(crate) fn digest_without(
    path: &Path,
    left_out: &[&Path],
    mut progress: impl FnMut(u64, u64),
) -> Result<FileDigest, Error> {
    let root = crate::paths::locate(path)?;
    let mut parts = listing(&root)?;
    parts.retain(|(path, _)| !left_out.iter().any(|other| path.starts_with(other)));
    let total = parts.iter().map(|(path, metadata)| size(path, metadata)).sum::<Result<u64, Error>>()?;
    let (mut bytes, mut lines, mut sha256) = (0, Sha256::new(), None);
    for (path, metadata) in &parts {
        let mut advance = |more| {
            bytes += more;
            progress(bytes, total);
        };
        let (own, mark) = match fs::read_link(path) {
            Ok(target) => (Hex(Sha256::digest(target.as_os_str().as_bytes()).into()), " @"),
            // Reading a pipe could wait for ever, and a device inside a folder is not its content.
            Err(_) if !metadata.is_file() && *path != root => (Hex(Sha256::digest([]).into()), " ?"),
            Err(_) => (hash_file(path, metadata.len(), &mut advance)?, "  "),
        };
        let name = path.strip_prefix(&root).unwrap_or(path).as_os_str().as_bytes();
        lines.update([own.digits().as_bytes(), mark.as_bytes(), b"./", name, b"\0"].concat());
        sha256 = (*path == root).then_some(own);
    }
    Ok(FileDigest {
        path: root.to_string_lossy().into_owned(),
        sha256: sha256.unwrap_or_else(|| Hex(lines.finalize().into())),
        bytes,
    })
}

/// Reads on one thread while another hashes, so that neither the disk nor the hash waits.
fn hash_file(path: &Path, size_hint: u64, advance: &mut dyn FnMut(u64)) -> Result<Hash, Error> {
    const CHUNK: u64 = 1 << 20;
    let (file, mut hasher) = (File::open(path).during("open", path)?, Sha256::new());
    let read = |mut chunk: Vec<u8>| {
        chunk.clear();
        (&file).take(CHUNK).read_to_end(&mut chunk).during("read", path).map(|_| chunk)
    };
    let mut hash = |chunk: &[u8]| {
        hasher.update(chunk);
        advance(chunk.len() as u64);
        chunk.len() as u64 == CHUNK
    };
    if hash(&read(Vec::with_capacity(size_hint.min(CHUNK) as usize))?) {
        std::thread::scope(|scope| {
            let ((filled, chunks), (emptied, spares)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
            (0..4).for_each(|_| drop(emptied.send(Vec::with_capacity(CHUNK as usize))));
            scope.spawn(move || spares.iter().try_for_each(|spare| filled.send(read(spare))));
            for chunk in chunks {
                let chunk: Vec<u8> = chunk?;
                if !hash(&chunk) || emptied.send(chunk).is_err() {
                    break;
                }
            }
            Ok::<_, Error>(())
        })?;
    }
    Ok(Hex(hasher.finalize().into()))
}

fn size(path: &Path, metadata: &Metadata) -> Result<u64, Error> {
    if metadata.file_type().is_block_device() {
        return File::open(path).and_then(|mut device| device.seek(SeekFrom::End(0))).during("open", path);
    }
    Ok(if metadata.is_file() { metadata.len() } else { 0 })
}

/// `root` itself, or all but the folders under it, in the byte order of their paths. Links are not followed.
fn listing(root: &Path) -> Result<Vec<(PathBuf, Metadata)>, Error> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let metadata = fs::symlink_metadata(&path).during("read", &path)?;
        let kind = metadata.file_type();
        let is_disk = kind.is_block_device()
            || (cfg!(target_os = "macos") && path.starts_with("/dev") && path.to_string_lossy().contains("disk"));
        if kind.is_dir() {
            for item in fs::read_dir(&path).during("list", &path)? {
                pending.push(item.during("list", &path)?.path());
            }
        } else if path == root && !kind.is_file() && !is_disk {
            return Err(Error::Usage(format!(
                "{} is a stream with no fixed content; name a file, a folder or a disk",
                path.display()
            )));
        } else {
            found.push((path, metadata));
        }
    }
    found.sort_by(|(left, _), (right, _)| left.as_os_str().cmp(right.as_os_str()));
    Ok(found)
}

/// A digest of names, sizes, inodes and times, which any write through the file system changes.
///
/// A device's times say nothing of its content, so only its number and size count.
pub(crate) fn fingerprint(root: &Path) -> Result<Hash, Error> {
    let mut hasher = blake3::Hasher::new();
    for (path, found) in listing(root)? {
        let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
        let identity = if found.is_file() || found.is_symlink() {
            format!("{} {times:?}", found.ino())
        } else {
            found.rdev().to_string()
        };
        hasher
            .update(path.as_os_str().as_bytes())
            .update(format!("\0{} {identity}\n", size(&path, &found)?).as_bytes());
    }
    Ok(Hex(hasher.finalize().into()))
}
