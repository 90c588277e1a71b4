//! A flight recorder for AI agents.
//!
//! callseal decides whether a tool call may run, records it durably before it runs, records what
//! came of it, and later says exactly what that record proves.
//!
//! - [`layer`] wraps tools in a tower stack, whose work completes in the order `DenyRule → ToolExecutor → LedgerEmitter`.
//! - [`Recorder`] is the two steps under it, begin and finish, and needs no async runtime.
//! - [`anchor`] publishes checkpoints where the host cannot take them back.
//! - [`verify`] checks a ledger, and [`read`] lists its calls.
//!
//! Four promises hold at every front end:
//!
//! 1. A tool starts only after its entry is written, synced and read back.
//! 2. Success, failure, denial, timeout, panic and cancellation each leave an entry.
//! 3. Content is redacted before it is hashed, signed or written. The tool sees the original.
//! 4. A verdict claims no more than its evidence shows.

pub mod anchor;
mod call;
pub mod case;
mod disk;
#[cfg(feature = "cli")]
pub mod doctor;
pub mod entry;
mod environment;
pub mod erase;
mod error;
#[cfg(feature = "cli")]
pub mod export;
#[cfg(feature = "fleet")]
pub mod fleet;
#[cfg(feature = "foreign")]
#[cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "only the page and exports rehash and sign")
)]
mod foreign;
mod home;
#[cfg(feature = "cli")]
pub mod hook;
#[cfg(any(feature = "otel", feature = "sinks"))]
mod http;
mod json;
pub mod key;
#[cfg(feature = "layer")]
pub mod layer;
mod ledger;
pub mod limits;
mod machine;
#[cfg(feature = "mcp")]
pub mod mcp;
mod output;
mod paths;
pub mod policy;
mod program;
pub mod read;
mod recorder;
mod redact;
#[cfg(feature = "cli")]
pub mod run;
#[cfg(feature = "mcp")]
mod serve;
mod settings;
#[cfg(feature = "fleet")]
mod stream;
pub mod text;
mod toml_file;
pub mod trace;
pub mod verify;
#[cfg(feature = "cli")]
pub mod view;
mod words;

pub use call::{BoxError, CallError, Denial, Receipt, ToolCall};
pub use entry::{Mode, Outcome};
pub use error::{Breach, Error};
pub use home::Home;
pub use json::Json;
pub use ledger::{Case, Started, Tip};
pub use output::{Captured, Output, ProcessOutput};
pub use policy::Policy;
pub use recorder::{Ending, Health, OpenCall, Recorder, RecorderBuilder};
pub use redact::Redactor;

#[cfg(all(doctest, feature = "layer"))]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;
