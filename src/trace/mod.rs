//! Links between ledger and trace, both ways.
//!
//! Every call has a trace id and a span id in its entries, whether or not spans are exported. With
//! the `otel` feature and an endpoint in the environment, each finished call is also sent as a span
//! that names its entries.

#[cfg(feature = "otel")]
mod endpoint;
#[cfg(feature = "otel")]
mod exporter;
mod link;
#[cfg(feature = "otel")]
mod metrics;
mod parent;
#[cfg(feature = "otel")]
mod push;
#[cfg(feature = "otel")]
mod span;

#[cfg(feature = "otel")]
pub use endpoint::Endpoint;
#[cfg(feature = "otel")]
pub(crate) use exporter::Exporter;
pub(crate) use link::TraceSettings;
#[cfg(feature = "otel")]
pub(crate) use metrics::Metrics;
pub use parent::TraceParent;
#[cfg(feature = "otel")]
pub use push::{Pushed, push, push_one};
