//! The ledger's `anchors` folder. Whoever holds the host can change all of it, so nothing here is
//! believed without a signature or an outside place behind it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Stored};
use crate::disk;
use crate::entry::{Hash, Hex};
use crate::error::{During, Error, if_present};

pub(crate) struct Store(PathBuf);

/// How publishing to one place has gone.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub size: u64,
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ReceiptLine {
    checkpoint: String,
    receipt: String,
}

impl Store {
    pub fn of(ledger: &Path) -> Self {
        Self(ledger.join(crate::ledger::ANCHORS))
    }

    /// Keeps other anchoring processes out, and no writer.
    pub(super) fn lock(&self) -> Result<File, Error> {
        disk::create_dirs(&self.0)?;
        File::open(&self.0).and_then(|folder| folder.lock().map(|()| folder)).during("lock", &self.0)
    }

    /// The newest checkpoint that was made here.
    pub fn checkpoint(&self) -> Option<Result<Checkpoint, String>> {
        self.read_checkpoint().unwrap_or_else(|error| Some(Err(error.to_string())))
    }

    /// [`Store::checkpoint`], for a caller that must not go on if the disk does not answer.
    pub(super) fn read_checkpoint(&self) -> Result<Option<Result<Checkpoint, String>>, Error> {
        let path = self.0.join("checkpoint");
        match fs::read(&path) {
            // A single file of entries has nothing beside it.
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            read => Ok(Some(String::from_utf8_lossy(&read.during("read", &path)?).parse())),
        }
    }

    pub(crate) fn keep(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        disk::replace(&self.0.join("checkpoint"), checkpoint.to_string().as_bytes())
    }

    pub(super) fn nodes(&self) -> Vec<Hash> {
        fs::read(self.0.join("tree")).unwrap_or_default().as_chunks().0.iter().copied().map(Hex).collect()
    }

    /// Writes the nodes from `from` on, with no sync: a cache that fails its checkpoint is built again.
    pub(super) fn keep_nodes(&self, nodes: &[Hash], from: usize) -> Result<(), Error> {
        let (path, bytes) = (self.0.join("tree"), nodes[from..].iter().flat_map(|node| node.0).collect::<Vec<_>>());
        disk::private().open(&path).and_then(|file| file.write_all_at(&bytes, 32 * from as u64)).during("write", &path)
    }

    fn of_place(&self, place: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{:.16}.{extension}", Hash::blake3(place.as_bytes())))
    }

    pub fn progress(&self, place: &str) -> Progress {
        fs::read(self.of_place(place, "json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    pub(super) fn keep_progress(&self, place: &str, progress: &Progress) -> Result<(), Error> {
        disk::replace(&self.of_place(place, "json"), &serde_json::to_vec(progress).expect("it is plain data"))
    }

    /// For a place that is given checkpoints by other means than `anchor`.
    #[cfg(feature = "fleet")]
    pub fn note_published(&self, place: &str, size: u64) -> Result<(), Error> {
        let _lock = self.lock()?;
        self.keep_progress(place, &Progress { size: size.max(self.progress(place).size), error: None })
    }

    pub(super) fn keep_receipt(&self, place: &str, checkpoint: &Checkpoint, receipt: &[u8]) -> Result<(), Error> {
        let line =
            serde_json::to_string(&ReceiptLine { checkpoint: checkpoint.to_string(), receipt: BASE64.encode(receipt) });
        disk::append(&self.of_place(place, "receipts"), &line.expect("it is plain data"))
    }

    pub fn receipts(&self, place: &str) -> Result<Vec<Result<Stored, String>>, Error> {
        let path = self.of_place(place, "receipts");
        let bytes = if_present(fs::read(&path)).during("read", &path)?.unwrap_or_default();
        let read = |line: &str| {
            let line: ReceiptLine = serde_json::from_str(line).ok()?;
            Some(Stored { checkpoint: line.checkpoint.parse().ok()?, receipt: BASE64.decode(line.receipt).ok()? })
        };
        let unreadable = || format!("a receipt in {} cannot be read", path.display());
        Ok(String::from_utf8_lossy(&bytes)
            .lines()
            .filter(|line| !line.is_empty())
            .map(|line| read(line).ok_or_else(unreadable))
            .collect())
    }
}
