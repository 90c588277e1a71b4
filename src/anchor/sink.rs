//! What a place must do to hold anchors.

use std::cell::RefCell;

use chrono::{DateTime, Utc};

use super::Checkpoint;
use super::tree::Tree;
use crate::entry::Hash;
use crate::{BoxError, Error};

/// A place that keeps checkpoints.
///
/// `verify` checks each checkpoint's signature and root itself. A sink answers only for what the
/// place adds: that it holds this checkpoint, since when, and how hard it is to take back.
pub trait AnchorSink: Send + Sync {
    /// Names the place in messages and in the ledger's receipts. It holds no secret, and stays the same.
    fn name(&self) -> String;

    /// Puts the checkpoint there. What it returns, unless empty, is kept and comes back to [`AnchorSink::fetch`].
    fn publish(&self, publication: &Publication<'_>) -> Result<Vec<u8>, BoxError>;

    /// Every checkpoint that the place holds, or ever held, for the ledger `origin`. It writes nothing.
    ///
    /// Something that is there and is not a valid anchor is an `Err` in the list, never left out.
    fn fetch(&self, origin: &str, receipts: Vec<Stored>) -> Result<Vec<Result<Held, String>>, BoxError>;

    /// Whether it counts toward the quorum of witnesses, and may be down while that is met.
    fn is_witness(&self) -> bool {
        false
    }

    /// Whether it needs a network, which an `airgap` case forbids.
    fn is_remote(&self) -> bool {
        true
    }
}

/// A checkpoint on its way to a place.
pub struct Publication<'a> {
    /// The checkpoint.
    pub checkpoint: &'a Checkpoint,
    /// The size that this place was last given, or 0.
    pub last_size: u64,
    pub(super) tree: &'a RefCell<Tree<'a>>,
}

impl Publication<'_> {
    /// The proof that the checkpoint extends the ledger's first `old_size` entries.
    pub fn consistency_from(&self, old_size: u64) -> Result<Vec<Hash>, Error> {
        self.tree.borrow_mut().consistency(old_size.min(self.checkpoint.size), self.checkpoint.size)
    }
}

/// What [`AnchorSink::publish`] returned for a checkpoint. It lay on the ledger's host, so check it.
#[derive(Debug, Clone)]
pub struct Stored {
    /// The checkpoint.
    pub checkpoint: Checkpoint,
    /// The place's answer.
    pub receipt: Vec<u8>,
}

/// A checkpoint that a place vouches for.
#[derive(Debug, Clone)]
pub struct Held {
    /// The checkpoint.
    pub checkpoint: Checkpoint,
    /// How hard it is to take back.
    pub trust: Trust,
    /// When the place attests that it existed.
    pub time: Option<DateTime<Utc>>,
    /// Whether the place itself showed it just now. A stored receipt cannot show that no later anchor exists.
    pub is_live: bool,
}

/// How far a place is out of the host's reach.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// Whoever holds the host can change it too.
    Weak,
    /// It holds if this does, such as "the remote's branch protection".
    Conditional(String),
    /// It proves, once a quorum of witnesses, told apart by this key, agree.
    Witness(crate::entry::Hex<32>),
    /// It proves.
    Independent,
}
