//! The sealed line: its members, how it is written and how it is read. No I/O happens here.
//!
//! `docs/format.md` specifies the bytes.

mod hex;
mod kinds;
mod line;
mod prefix;
mod ranges;

pub use hex::{Hash, Hex, KeyId, SpanId, TraceId};
pub use kinds::*;
pub(crate) use line::{Draft, Flaw, Line, MacKey};
pub use prefix::{Predecessor, Prefix, Sources, Timestamp};
pub use ranges::Ranges;

/// The format that this release writes.
pub const FORMAT_VERSION: u32 = 1;
