//! The known head: the last entry written, noted outside the ledger so that a cut tail shows.
//!
//! It is written after the commit's sync and is never synced itself, so it can lag the ledger and
//! never lead it.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use uuid::Uuid;

use super::{Case, Snapshot, Tip};
use crate::entry::{FORMAT_VERSION, Hash, KeyId, Line, Mode, Prefix};
use crate::json::push_json;
use crate::key::{KeyError, Keyring, LedgerKey};
use crate::{Home, disk};

const MAC_TAG: &[u8] = b"callseal/1 head\n";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Head {
    v: u32,
    pub ledger_id: Uuid,
    pub case_id: SmolStr,
    pub mode: Mode,
    pub seq: u64,
    pub entry_hash: Hash,
    pub key_id: KeyId,
    /// The ledger's folder when the head was written.
    pub path: String,
}

impl Head {
    pub fn tip(&self) -> Tip {
        Tip { seq: self.seq, hash: self.entry_hash }
    }
}

/// A head file's content, before its MAC is checked.
pub(crate) struct Stored {
    pub head: Head,
    pub file: PathBuf,
    pub bytes: Vec<u8>,
}

impl Stored {
    fn read(file: PathBuf) -> Option<Self> {
        let bytes = fs::read(&file).ok()?;
        let head: Head = serde_json::from_slice(split(&bytes)?.0).ok()?;
        (head.v == FORMAT_VERSION).then_some(Self { head, file, bytes })
    }
}

fn split(bytes: &[u8]) -> Option<(&[u8], Hash)> {
    let (record, mac) = bytes.strip_suffix(b"\n")?.split_last_chunk::<64>()?;
    Some((record, Hash::from_lowercase(mac)?))
}

pub(crate) enum HeadStatus {
    /// Absent, unreadable or not authentic.
    Missing,
    /// There is one, but not the key to check it with.
    Unchecked(Stored, KeyError),
    Known(Stored),
}

impl HeadStatus {
    pub fn of(stored: Option<Stored>, first: Option<&Line>, keys: &Keyring) -> Self {
        let Some(stored) = stored else { return Self::Missing };
        match keys.find(stored.head.ledger_id, stored.head.key_id) {
            Ok(key) if split(&stored.bytes).is_some_and(|(record, mac)| key.mac.check(MAC_TAG, record, &mac)) => {
                Self::Known(stored)
            }
            Ok(_) => Self::Missing,
            // Its key is that of the ledger here, so the head's own ledger id is what is corrupt.
            Err(KeyError::Wrong { .. })
                if first
                    .and_then(|line| line.prefix.ledger_id)
                    .is_some_and(|id| keys.find(id, stored.head.key_id).is_ok()) =>
            {
                Self::Missing
            }
            Err(error) => Self::Unchecked(stored, error),
        }
    }

    pub fn known(&self) -> Option<&Head> {
        match self {
            Self::Known(stored) => Some(&stored.head),
            _ => None,
        }
    }

    /// The head, authentic or not. Enough to refuse on, never to vouch on.
    pub fn claimed(&self) -> Option<&Head> {
        match self {
            Self::Known(stored) | Self::Unchecked(stored, _) => Some(&stored.head),
            Self::Missing => None,
        }
    }
}

/// The place of one ledger's head.
pub(crate) struct Heads {
    file: Option<PathBuf>,
    dir: String,
    /// The open head file, and what this process last saw in it.
    left: Option<(File, Vec<u8>)>,
}

impl Heads {
    pub fn new(home: &Home, dir: &Path) -> Self {
        let name = format!("{:.32}.head", Hash::blake3(dir.as_os_str().as_bytes()));
        Self {
            file: home.folder("heads").map(|heads| heads.join(name)),
            dir: dir.to_string_lossy().into_owned(),
            left: None,
        }
    }

    /// The head kept for this path.
    pub fn at_path(&self) -> Option<Stored> {
        Stored::read(self.file.clone()?)
    }

    /// The head kept for this path, or else one kept for the ledger in `snapshot` under another.
    pub fn find(&self, snapshot: &Snapshot, first: Option<&Prefix>) -> Option<Stored> {
        let replaced = first.and_then(|first| first.predecessor.as_ref()?.ledger_id);
        // A crash right after `init --replace` leaves the predecessor's head in place.
        if let Some(stored) = self.at_path().filter(|stored| Some(stored.head.ledger_id) != replaced) {
            return Some(stored);
        }
        let ledger_id = first?.ledger_id?;
        let all = self.all();
        // Copies that were each written to have a head each. One's head must not condemn another.
        let is_reached = |head: &Head| snapshot.line(head.seq).is_ok_and(|(_, line)| line.hash == head.entry_hash);
        all.filter(|stored| stored.head.ledger_id == ledger_id)
            .max_by_key(|stored| (is_reached(&stored.head), stored.head.seq))
    }

    /// Every head in the home.
    pub fn all(&self) -> impl Iterator<Item = Stored> {
        let files = self.file.as_ref().and_then(|file| fs::read_dir(file.parent()?).ok());
        files.into_iter().flatten().flatten().filter_map(|item| Stored::read(item.path()))
    }

    /// Whether the head is as this process left it, so that no other has committed since.
    pub(super) fn is_as_left(&self) -> bool {
        let Some((file, bytes)) = &self.left else { return true };
        let mut stored = vec![0; bytes.len()];
        file.read_exact_at(&mut stored, 0).is_ok()
            && stored == *bytes
            && file.metadata().is_ok_and(|now| now.nlink() > 0)
    }

    /// Notes `tip`, and says whether the head is as current as it can be. A failure blocks nothing.
    pub(super) fn note(&mut self, case: &Case, tip: Tip, key: &LedgerKey) -> bool {
        let (ledger_id, case_id, mode, path) = (case.ledger_id, case.case_id.clone(), case.mode, self.dir.clone());
        let head = Head {
            v: FORMAT_VERSION,
            ledger_id,
            case_id,
            mode,
            seq: tip.seq,
            entry_hash: tip.hash,
            key_id: key.id,
            path,
        };
        let mut bytes = Vec::with_capacity(512);
        push_json(&mut bytes, &head);
        bytes.push(b'\n');
        let mac = key.mac.sign(MAC_TAG, &bytes);
        bytes.extend_from_slice(mac.digits().as_bytes());
        bytes.push(b'\n');
        self.write(bytes).is_some() || self.file.is_none()
    }

    pub(super) fn write(&mut self, bytes: Vec<u8>) -> Option<()> {
        let (file, before) = self.left.take().or_else(|| Some((self.open()?, Vec::new())))?;
        file.write_all_at(&bytes, 0).ok()?;
        if bytes.len() != before.len() {
            file.set_len(bytes.len() as u64).ok()?;
        }
        self.left = Some((file, bytes));
        Some(())
    }

    fn open(&self) -> Option<File> {
        let path = self.file.as_ref()?;
        disk::open_busy(path).ok().or_else(|| {
            disk::create_dirs(path.parent()?).ok()?;
            disk::open_busy(path).ok()
        })
    }

    /// Goes on from `head`. If that was found by ledger id and the ledger has left its old path, the
    /// old path's head goes: it would vouch for a copy cut back to the moment of the move.
    pub(super) fn adopt(&mut self, head: HeadStatus) {
        self.left = None;
        let HeadStatus::Known(stored) = head else { return };
        if self.file.as_ref() == Some(&stored.file) {
            self.left = self.open().map(|file| (file, stored.bytes));
            return;
        }
        let first = Snapshot::under_lock(Path::new(&stored.head.path)).and_then(|old| old.first_line());
        if !matches!(first, Ok(Some(Ok(line))) if line.prefix.ledger_id == Some(stored.head.ledger_id))
            && self.write(stored.bytes).is_some()
        {
            let _ = fs::remove_file(&stored.file);
        }
    }
}
