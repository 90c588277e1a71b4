//! The lock that processes share a ledger by.
//!
//! It is on the folder, which callseal never renames and which needs no write access to lock. Each
//! use opens the folder anew, so a forked child never shares its parent's lock.

use std::fs::File;
use std::io;
use std::path::Path;

pub(super) struct Lock(File);

impl Lock {
    pub fn exclusive(dir: &Path) -> io::Result<Self> {
        Self::take(dir, File::lock)
    }

    pub fn shared(dir: &Path) -> io::Result<Self> {
        Self::take(dir, File::lock_shared)
    }

    pub fn folder(&self) -> &File {
        &self.0
    }

    fn take(dir: &Path, lock: fn(&File) -> io::Result<()>) -> io::Result<Self> {
        let folder = File::open(dir)?;
        loop {
            match lock(&folder) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                locked => return locked.map(|()| Self(folder)),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}
