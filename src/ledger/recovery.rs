//! Tells a torn write from damage, for the writer and `verify` alike, and keeps torn bytes.

use std::io::{self, Read, Seek};
use std::path::Path;

use super::segments::Segment;
use super::{Position, Snapshot};
use crate::disk;
use crate::entry::{Draft, EventType, Flaw, Hex, Line, MacKey};
use crate::error::{During, Error};
use crate::json::push_json;

/// Lines that follow the last sound entry and do not continue the chain.
pub(crate) struct BadRun {
    pub start: Position,
    last_sound_seq: u64,
    /// Whether a known head shows that nothing here was acknowledged long ago.
    past_known_head: bool,
    lines: u64,
    crash_explains: bool,
    /// What a newer release wrote, if the run starts with that.
    pub unsupported: Option<String>,
}

impl BadRun {
    /// `past_known_head` is `None` if there is no head.
    pub fn new(snapshot: &Snapshot, start: Position, last_sound_seq: u64, past_known_head: Option<bool>) -> Self {
        // The first entry arrives by rename, and only a clean segment is closed: neither can be torn.
        let crash_explains = snapshot.is_active(start) && last_sound_seq > 0 && past_known_head != Some(false);
        let past_known_head = past_known_head.is_some();
        Self { start, last_sound_seq, past_known_head, lines: 0, crash_explains, unsupported: None }
    }

    /// Whether one interrupted commit could have left every line so far.
    pub fn is_torn(&self) -> bool {
        self.crash_explains
    }

    pub fn add(&mut self, bytes: &[u8], read: Result<&Line, &Flaw>, key: Option<&MacKey>) {
        if self.lines == 0 {
            self.unsupported = read.err().and_then(|flaw| unsupported(bytes, flaw, key));
        }
        self.crash_explains &= self.unsupported.is_none() && self.could_be_torn(bytes, read, key);
        self.lines += 1;
    }

    fn could_be_torn(&self, bytes: &[u8], read: Result<&Line, &Flaw>, key: Option<&MacKey>) -> bool {
        // A lost block reads as zeros. Other noise passes for torn only where a head bounds the loss,
        // and never as a line that is blank or that `jq` could take for an entry.
        let looks_written = bytes.ends_with(b"\n") && matches!(bytes.trim_ascii_end(), [] | [.., b'}']);
        let noise = || bytes.contains(&0) || (self.past_known_head && !looks_written);
        match read {
            Ok(line) => {
                let next = self.last_sound_seq + 1;
                let same_commit = line.prefix.seq >= next && line.prefix.batch <= next;
                // A whole line survives a crash only behind a hole.
                let intact_or_noise = if line.body(bytes).is_ok() { self.lines > 0 } else { noise() };
                key.is_none_or(|key| line.is_sealed_by(key)) && same_commit && intact_or_noise
            }
            Err(Flaw::Unterminated) => Line::is_cut_short(bytes) || noise(),
            Err(Flaw::CarriageReturn | Flaw::ByteOrderMark) => false,
            Err(_) => noise(),
        }
    }
}

/// Says what is new about a line that a later release wrote.
pub(super) fn unsupported(bytes: &[u8], flaw: &Flaw, key: Option<&MacKey>) -> Option<String> {
    match flaw {
        Flaw::Version(version) => Some(format!("format {version}")),
        Flaw::Members(cause) if cause.starts_with("unknown ") && Line::has_mac_of(bytes, key?) => Some(cause.clone()),
        _ => None,
    }
}

pub(crate) fn torn_name(seq: u64) -> String {
    format!("torn.{seq}.bin")
}

pub(crate) fn torn_seq(name: &str) -> Option<u64> {
    name.strip_prefix("torn.")?.strip_suffix(".bin")?.parse().ok()
}

/// Copies the torn bytes from `offset` on to a file of their own, and drafts entry `seq` to say so.
///
/// An earlier attempt that crashed may have begun that file, so it is only ever added to.
pub(super) fn keep_torn_bytes(dir: &Path, active: &Segment, offset: u64, seq: u64) -> Result<Draft, Error> {
    let name = torn_name(seq);
    let path = dir.join(&name);
    let copy = || -> io::Result<(u64, blake3::Hash)> {
        let (mut torn, mut kept) = (&*active.file, disk::private().append(true).open(&path)?);
        let earlier = kept.metadata()?.len();
        torn.seek(io::SeekFrom::Start(offset))?;
        if let Err(cause) = io::copy(&mut torn.take(active.length - offset), &mut kept) {
            kept.set_len(earlier)?;
            return Err(cause);
        }
        kept.sync_data()?;
        kept.rewind()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(kept)?;
        Ok((hasher.count(), hasher.finalize()))
    };
    let (size, digest) = copy().during("write", &path)?;
    disk::sync_dir(dir)?;
    let mut draft = Draft::new(EventType::Recovery, 0, |body| {
        body.extend_from_slice(b",\"kept_in\":");
        push_json(body, &name);
        body.extend_from_slice(b",\"blake3\":");
        push_json(body, &Hex(digest.into()));
    });
    draft.prefix.torn_bytes = Some(size);
    Ok(draft)
}
