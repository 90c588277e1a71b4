//! Takes bodies out of closed segments. It is the only change that is ever made to a stored line.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use super::lock::Lock;
use super::{Position, Snapshot};
use crate::disk;
use crate::entry::{Line, Ranges};
use crate::error::{During, Error};

const TEMPORARY: &str = ".erasing.tmp";

/// Keeps other erasures out, and no writer. What an interrupted one left behind goes.
pub(crate) fn take_erasers_turn(dir: &Path) -> Result<std::fs::File, Error> {
    let path = dir.join(".erasing");
    let turn = disk::private().open(&path).and_then(|file| file.lock().map(|()| file)).during("lock", &path)?;
    disk::remove(&dir.join(TEMPORARY))?;
    Ok(turn)
}

/// Rewrites closed segment `segment` with the sound entries in `erased` in sealed form.
///
/// A crash leaves the old segment or the new one. `waiting` is told if a reader holds things up.
pub(crate) fn strip_segment(dir: &Path, segment: usize, erased: &Ranges, waiting: &dyn Fn()) -> Result<(), Error> {
    let (snapshot, temporary) = (Snapshot::at(dir)?, dir.join(TEMPORARY));
    let (path, first) = (snapshot.path(segment), snapshot.path(0));
    let copy = || {
        let file = disk::private().truncate(true).open(&temporary).during("create", &temporary)?;
        let (mut out, mut lines) =
            (BufWriter::with_capacity(1 << 20, &file), snapshot.lines(Position { segment, offset: 0 }));
        while let Some((_, bytes)) = lines.next()?.filter(|(position, _)| position.segment == segment) {
            // A changed body is evidence of damage, and stays.
            let line =
                Line::read(bytes).ok().filter(|line| erased.contains(line.prefix.seq) && line.body(bytes).is_ok());
            line.map_or([bytes, b""], |line| line.sealed_form(bytes))
                .iter()
                .try_for_each(|part| out.write_all(part))
                .during("write", &temporary)?;
        }
        out.flush().and_then(|()| file.sync_data()).during("write", &temporary)
    };
    copy().inspect_err(|_| drop(disk::remove(&temporary)))?;
    let identity =
        |path: &Path| path.metadata().map(|found| std::os::unix::fs::MetadataExt::ino(&found)).during("read", path);
    let copied = identity(&path)?;
    drop(snapshot);

    for attempt in 0.. {
        let lock = Lock::exclusive(dir).during("lock", dir)?;
        if identity(&path).ok() != Some(copied) {
            disk::remove(&temporary)?;
            return Err(Error::Usage("the ledger was replaced meanwhile, so the erasure is not finished".into()));
        }
        // Readers hold the first segment, and none can begin while the folder is locked.
        if std::fs::File::open(&first).during("open", &first)?.try_lock().is_ok() {
            return disk::rename(&temporary, &path);
        }
        drop(lock);
        if attempt == 100 {
            waiting();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    unreachable!("the attempts do not end")
}
