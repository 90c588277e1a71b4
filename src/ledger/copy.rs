//! Writes lines that were sealed elsewhere, so that readers see whole commits. A copy has one writer.

use std::path::Path;

use super::Snapshot;
use super::lock::Lock;
use super::segments::{ACTIVE, closed_name};
use crate::disk;
use crate::error::{During, Error};

pub(crate) fn append(dir: &Path, lines: &[u8]) -> Result<(), Error> {
    let (_lock, path) = (Lock::exclusive(dir).during("lock", dir)?, dir.join(ACTIVE));
    disk::append_exactly(&disk::private().open(&path).during("open", &path)?, &path, |_| lines.into())
}

/// Drops what follows entry `seq`, which is in the active segment or ends the one before.
pub(crate) fn cut_after(dir: &Path, seq: u64) -> Result<(), Error> {
    let (_lock, path) = (Lock::exclusive(dir).during("lock", dir)?, dir.join(ACTIVE));
    let snapshot = Snapshot::under_lock(dir)?;
    let mut lines = snapshot.lines_after(seq)?;
    match lines.next()? {
        Some((next, _)) if snapshot.is_active(next) => {
            disk::cut(&disk::private().open(&path).during("open", &path)?, &path, next.offset)
        }
        Some(_) => Err(snapshot.damaged()),
        // What a killed writer left is now built on.
        None => snapshot.sync(),
    }
}

/// The active segment's size.
pub(crate) fn length(dir: &Path) -> u64 {
    super::stamp(dir).map_or(0, |(length, _)| length)
}

pub(crate) fn close(dir: &Path) -> Result<(), Error> {
    let _lock = Lock::exclusive(dir).during("lock", dir)?;
    disk::rename(&dir.join(ACTIVE), &dir.join(closed_name(Snapshot::under_lock(dir)?.next_number())))
}
