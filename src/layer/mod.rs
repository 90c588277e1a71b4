//! The tower pieces: [`DenyRuleLayer`], [`LedgerEmitterLayer`] and [`ToolExecutor`].
//!
//! ```
//! use std::time::Duration;
//!
//! use callseal::layer::{DenyRuleLayer, LedgerEmitterLayer, ToolExecutor};
//! use callseal::{BoxError, Home, Policy, Recorder, ToolCall};
//! use serde_json::json;
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), BoxError> {
//! # let scratch = tempfile::tempdir()?;
//! # let recorder = Recorder::builder().home(Home::at(scratch.path().join("home"))?).open(scratch.path().join("ledger"))?;
//! let executor = ToolExecutor::new().function("add", "1.0", |(a, b): (i64, i64)| async move { Ok::<_, BoxError>(a + b) });
//! let tools = ServiceBuilder::new()
//!     .layer(DenyRuleLayer::new(Policy::default()))
//!     .layer(LedgerEmitterLayer::new(recorder))
//!     .timeout(Duration::from_secs(30)) // what a layer does here gets recorded
//!     .service(executor);
//!
//! let response = tools.oneshot(ToolCall::new("add", json!([2, 3]))).await?;
//! assert_eq!(response.output.json().unwrap().as_str(), "5");
//! # Ok(()) }
//! ```
//!
//! # Orders that do not compile
//!
//! The right order builds, with retries outside, so that each attempt gets its own entries:
//!
//! ```
#![doc = include_str!("order_prelude.txt")]
//! accepts_calls(ServiceBuilder::new().retry(Again).layer(deny).layer(emit).service(executor));
//! # }
//! ```
//!
//! With no emitter, a denied call would run:
//!
//! ```compile_fail,E0277
#![doc = include_str!("order_prelude.txt")]
//! accepts_calls(ServiceBuilder::new().layer(deny).service(executor));
//! # }
//! ```
//!
//! With the rules under the emitter, a denial would be recorded as a call that ran:
//!
//! ```compile_fail,E0277
#![doc = include_str!("order_prelude.txt")]
//! accepts_calls(ServiceBuilder::new().layer(emit).layer(deny).service(executor));
//! # }
//! ```
//!
//! A retry under the emitter would run a tool twice on one entry:
//!
//! ```compile_fail,E0277
#![doc = include_str!("order_prelude.txt")]
//! accepts_calls(ServiceBuilder::new().layer(deny).layer(emit).retry(Again).service(executor));
//! # }
//! ```
//!
//! The executor takes no call that was not recorded:
//!
//! ```compile_fail,E0277
#![doc = include_str!("order_prelude.txt")]
//! accepts_calls(executor);
//! # }
//! ```

mod deny_rule;
mod executor;
mod ledger_emitter;
mod process;

pub use deny_rule::{DenyRule, DenyRuleLayer, RuledCall};
pub use executor::{ToolError, ToolExecutor};
pub use ledger_emitter::{LedgerEmitter, LedgerEmitterLayer, Panicked, RecordedCall};
use tower::util::MapResponseLayer;

use crate::{Output, Receipt};

/// A tool's output, and the entry that records it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Response {
    /// What the tool gave, unredacted.
    pub output: Output,
    /// The `tool_result` entry.
    pub receipt: Receipt,
}

/// A layer for the top of the stack that drops the receipt and gives the output alone.
pub fn output_only() -> MapResponseLayer<fn(Response) -> Output> {
    MapResponseLayer::new(|response| response.output)
}
