//! Asks whether a ledger could be written to, without writing.

use std::path::Path;

use nix::unistd::{AccessFlags, access};

use super::catch_up::{CatchUp, End};
use super::{HeadStatus, Snapshot};
use crate::Home;
use crate::error::{During, Error};

pub(crate) struct Probe {
    pub snapshot: Snapshot,
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `doctor` reads it"))]
    pub head: HeadStatus,
    pub end: End,
}

/// Fails as a writer would.
pub(crate) fn probe(dir: &Path, home: &Home) -> Result<Probe, Error> {
    let probe = find_end(dir, home)?;
    access(dir, AccessFlags::W_OK).during("write to", dir)?;
    if free_bytes(dir) == Some(0) {
        return Err(nix::errno::Errno::ENOSPC).during("write to", dir);
    }
    home.keys.check_allowed(&probe.end.context.key.provider)?;
    Ok(probe)
}

/// The ledger's checked end.
pub(crate) fn find_end(dir: &Path, home: &Home) -> Result<Probe, Error> {
    let (snapshot, head) = Snapshot::with_head(dir, home)?;
    if snapshot.segments() == 0 && head.claimed().is_none() {
        return Err(Error::NoLedger(snapshot.dir));
    }
    let first = snapshot.first_line()?.and_then(Result::ok);
    let end = CatchUp { snapshot: &snapshot, keys: &home.keys, head: &head, remembered: None }.run(first.as_ref())?;
    Ok(Probe { snapshot, head, end })
}

/// The space that this user can still fill on the disk that holds `path`, or would hold it.
pub(crate) fn free_bytes(path: &Path) -> Option<u64> {
    let disk = path.ancestors().find_map(|folder| nix::sys::statvfs::statvfs(folder).ok())?;
    #[allow(clippy::useless_conversion, reason = "the count has 32 bits on macOS")]
    Some(u64::from(disk.blocks_available()) * disk.fragment_size())
}
