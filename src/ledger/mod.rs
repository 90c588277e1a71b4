//! A ledger on disk: its segments, its lock, its known head, and the writer that extends it.

mod backward;
mod catch_up;
mod context;
#[cfg(feature = "fleet")]
pub(crate) mod copy;
mod declaration;
mod forward;
mod head;
mod lock;
mod probe;
mod queue;
mod recovery;
mod rewrite;
mod seek;
mod segments;
mod start;
mod writer;

pub(crate) use backward::Backward;
pub(crate) use context::{Context, Latest};
pub(crate) use declaration::Declaration;
pub(crate) use forward::scan;
pub(crate) use head::{Head, HeadStatus, Heads};
pub(crate) use probe::*;
pub(crate) use queue::{Job, Queue};
pub(crate) use recovery::{BadRun, torn_name, torn_seq};
pub(crate) use rewrite::{strip_segment, take_erasers_turn};
#[cfg(feature = "foreign")]
pub(crate) use segments::ACTIVE;
#[cfg(feature = "cli")]
pub(crate) use segments::AWAITED;
#[cfg(feature = "cli")]
pub(crate) use segments::is_segment;
pub(crate) use segments::{ANCHORS, Position, REGISTRATIONS, Snapshot, holds_segments};
pub use start::{Case, Started};
pub(crate) use start::{Opening, is_set_aside};
pub(crate) use writer::Writer;
#[cfg(feature = "fleet")]
pub(crate) use {forward::line_length, segments::stamp};

use crate::entry::{Hash, Line};

/// The end of a chain: the last entry's `seq` and hash. Zero before the first entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tip {
    /// The entry's place in the ledger.
    pub seq: u64,
    /// Its entry hash.
    pub hash: Hash,
}

impl Tip {
    pub(crate) fn of(line: &Line) -> Self {
        Self { seq: line.prefix.seq, hash: line.hash }
    }

    pub(crate) fn is_followed_by(&self, line: &Line) -> bool {
        line.prefix.seq.wrapping_sub(1) == self.seq && line.prefix.prev_entry_hash == self.hash
    }
}
