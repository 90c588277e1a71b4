//! Pairs an after-event with its call, across processes and at any ledger size.
//!
//! Each open call has an empty file, `SESSION/CALL.SEQ`. Whoever removes it records the outcome. The files
//! are hints and are not synced: a lost one leaves an unfinished call, which `verify` shows.

use std::fs;
use std::path::PathBuf;

use super::Event;
use crate::entry::Hash;
use crate::error::{During, Error};
use crate::ledger::AWAITED;
use crate::{Recorder, disk};

pub(super) struct Awaited {
    folder: PathBuf,
    call: String,
}

impl Awaited {
    pub fn of(recorder: &Recorder, event: &Event<'_>) -> Self {
        let digest = |text: String| format!("{:.32}", Hash::blake3(text.as_bytes()));
        let by_content = || {
            // Through `Value`, so that the order of members makes no difference.
            let arguments = event.arguments();
            let sorted =
                arguments.to::<serde_json::Value>().map_or_else(|_| arguments.to_string(), |value| value.to_string());
            recorder.fingerprint(format!("{}\n{sorted}", event.tool).as_bytes()).to_string()
        };
        let session = digest(format!("{}\n{}", event.host, event.session().unwrap_or_default()));
        Self { folder: recorder.dir().join(AWAITED).join(session), call: event.id().map_or_else(by_content, digest) }
    }

    pub fn add(&self, seq: u64) -> Result<(), Error> {
        let create = || disk::private().open(self.folder.join(format!("{}.{seq}", self.call)));
        let folders = || {
            std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700).create(&self.folder)
        };
        create().or_else(|_| folders().and_then(|()| create())).map(drop).during("write to", &self.folder)
    }

    /// The newest of the calls that fit: an older twin is one that the user refused.
    pub fn take(&self) -> Option<u64> {
        self.list().into_iter().rev().filter(|(_, call, _)| *call == self.call).find_map(claim)
    }

    pub fn take_all(&self) -> Vec<u64> {
        let all = self.list().into_iter().filter_map(claim).collect();
        let _ = fs::remove_dir(&self.folder);
        all
    }

    fn list(&self) -> Vec<(u64, String, PathBuf)> {
        let read = |item: fs::DirEntry| {
            let name = item.file_name();
            let (call, seq) = name.to_str()?.split_once('.')?;
            Some((seq.parse().ok()?, call.to_owned(), item.path()))
        };
        let mut open: Vec<_> = fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(read).collect();
        open.sort();
        open
    }
}

fn claim((seq, _, path): (u64, String, PathBuf)) -> Option<u64> {
    fs::remove_file(path).ok().map(|()| seq)
}
