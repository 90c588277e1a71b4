//! Finds the file that a path leads to, as the kernel would, even if it is not there yet.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// Linux gives up after this many symbolic links.
const MAX_LINKS: u32 = 40;

/// The absolute path `path` without `.`, `..` or symbolic links. The part that does not exist is
/// taken as written.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    if is_free_of_links(path) {
        return tidy(path);
    }
    let mut resolved = PathBuf::with_capacity(path.as_os_str().len());
    resolved.push("/");
    follow(&mut resolved, path, &mut 0);
    resolved
}

/// Asks the kernel once, in place of once for each name in the path.
#[cfg(target_os = "linux")]
fn is_free_of_links(path: &Path) -> bool {
    use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    match openat2(AT_FDCWD, path, how) {
        Ok(_) => true,
        // Only `..` could lead from a missing name back to a link.
        Err(cause) => cause == nix::errno::Errno::ENOENT && path.components().all(|part| part != Component::ParentDir),
    }
}

#[cfg(not(target_os = "linux"))]
fn is_free_of_links(_: &Path) -> bool {
    false
}

/// The absolute path `path` without `.` and `..`, by its text alone.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::with_capacity(path.as_os_str().len());
    tidied.push("/");
    follow(&mut tidied, path, &mut { MAX_LINKS });
    tidied
}

fn follow(resolved: &mut PathBuf, path: &Path, links: &mut u32) {
    // How many of the last names are known not to exist, so that nothing under them is asked for.
    let mut missing = 0usize;
    for component in path.components() {
        match component {
            Component::RootDir => resolved.push("/"),
            Component::ParentDir => {
                resolved.pop();
                missing = missing.saturating_sub(1);
            }
            Component::CurDir | Component::Prefix(_) => {}
            Component::Normal(name) => {
                resolved.push(name);
                // These lead somewhere else for each process.
                let is_personal = || {
                    ["/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"]
                        .iter()
                        .any(|link| resolved.as_os_str() == *link)
                };
                match (missing == 0 && *links < MAX_LINKS && !is_personal()).then(|| fs::read_link(&resolved)) {
                    Some(Ok(target)) => {
                        *links += 1;
                        resolved.pop();
                        follow(resolved, &target, links);
                    }
                    Some(Err(cause)) if cause.kind() == std::io::ErrorKind::InvalidInput => {}
                    _ => missing += 1,
                }
            }
        }
    }
}

/// Whether the disk takes `path` in any letter case, going by the nearest part of it that exists.
pub(crate) fn ignores_case(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    let identity = |path: &Path| fs::symlink_metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let swapped = |name: &str| {
        if name.contains(|letter: char| letter.is_ascii_lowercase()) {
            name.to_ascii_uppercase()
        } else {
            name.to_ascii_lowercase()
        }
    };
    let mut named = path
        .ancestors()
        .filter_map(|part| Some((part, part.file_name()?.to_str().filter(|name| swapped(name) != *name)?)));
    named
        .find_map(|(part, name)| Some(Some(identity(part)?) == identity(&part.with_file_name(swapped(name)))))
        .unwrap_or(false)
}

/// `path` with a leading `~` or `~user` replaced, if it has one that is known.
pub(crate) fn without_tilde(path: &str, home: Option<&Path>) -> Option<String> {
    let (user, rest) = path.strip_prefix('~').map(|path| path.split_at(path.find('/').unwrap_or(path.len())))?;
    let home = if user.is_empty() { home?.to_owned() } else { nix::unistd::User::from_name(user).ok()??.dir };
    Some(format!("{}{rest}", home.display()))
}

/// [`resolve`] for a path that may count from the working folder.
pub(crate) fn locate(path: &Path) -> Result<PathBuf, crate::Error> {
    use crate::error::During;
    Ok(resolve(&std::path::absolute(path).during("find", path)?))
}
