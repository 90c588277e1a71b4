//! Finds the file that a path leads to, as the kernel would, even if it is not there yet.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// Linux gives up after this many symbolic links.
const MAX_LINKS: u32 = 40;

/// The absolute path `path` without `.`, `..` or symbolic links. The part that does not exist is
/// taken as written.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::from("/");
    follow(&mut resolved, path, &mut 0);
    resolved
}

fn follow(resolved: &mut PathBuf, path: &Path, links: &mut u32) {
    for component in path.components() {
        match component {
            Component::RootDir => *resolved = PathBuf::from("/"),
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir | Component::Prefix(_) => {}
            Component::Normal(name) => {
                resolved.push(name);
                if let Some(target) = fs::read_link(&resolved).ok().filter(|_| *links < MAX_LINKS) {
                    *links += 1;
                    resolved.pop();
                    follow(resolved, &target, links);
                }
            }
        }
    }
}

/// [`resolve`] for a path that may count from the working folder.
pub(crate) fn locate(path: &Path) -> Result<PathBuf, crate::Error> {
    use crate::error::During;
    Ok(resolve(&std::path::absolute(path).during("find", path)?))
}
