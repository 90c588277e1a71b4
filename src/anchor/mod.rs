//! Publishes a ledger's Merkle root where its host cannot take it back.
//!
//! A chain proves nothing against whoever holds the host and its key, and says nothing of its own
//! end. A signed [`Checkpoint`] in an outside place does both.
//!
//! ```no_run
//! use callseal::anchor::{Places, anchor};
//!
//! let places = Places::parse(["git+ssh://git@example.org/anchors.git"])?;
//! let home = callseal::Home::from_env()?.with_anchors(places);
//! for published in anchor("/data/ledger", &home)?.places {
//!     println!("{}: {:?}", published.place, published.error);
//! }
//! # Ok::<(), callseal::Error>(())
//! ```

mod checkpoint;
pub(crate) mod merkle;
mod note;
mod places;
mod proof;
mod publish;
mod sink;
mod sinks;
mod store;
mod timer;
mod tree;

pub use checkpoint::Checkpoint;
pub use places::Places;
pub(crate) use proof::{Proof, Statement};
pub use proof::{prove_consistency, prove_entry};
pub use publish::{Anchored, Published, anchor, checkpoint};
pub use sink::{AnchorSink, Held, Publication, Stored, Trust};
use sinks::*;
pub(crate) use store::Store;
pub use timer::Timer;
#[cfg(feature = "fleet")]
pub(crate) use tree::frontier_at;
