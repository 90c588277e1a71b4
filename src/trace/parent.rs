//! The W3C `traceparent`.

use std::fmt;
use std::str::FromStr;

use crate::entry::{Hex, SpanId, TraceId};

/// A span that others can be children of, written `00-TRACE-SPAN-FLAGS`.
///
/// ```
/// let parent: callseal::trace::TraceParent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-03".parse()?;
/// assert!(parent.is_sampled());
/// # Ok::<(), String>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TraceParent {
    /// The trace.
    pub trace_id: TraceId,
    /// The span.
    pub span_id: SpanId,
    /// The trace flags; bit 0 means sampled.
    pub flags: u8,
}

impl TraceParent {
    const VARIABLE: &str = "TRACEPARENT";

    /// Whether its trace is being kept. Entries are written either way.
    pub fn is_sampled(&self) -> bool {
        self.flags & 1 == 1
    }

    /// Makes this the parent of whatever `command` traces.
    pub fn pass_to(&self, command: &mut std::process::Command) {
        command.env(Self::VARIABLE, self.to_string());
        if Self::from_env().is_none_or(|inherited| inherited.trace_id != self.trace_id) {
            command.env_remove("TRACESTATE");
        }
    }

    pub(crate) fn from_env() -> Option<Self> {
        std::env::var(Self::VARIABLE).ok()?.parse().ok()
    }

    /// The span that is current in this process.
    pub(crate) fn current() -> Option<Self> {
        #[cfg(feature = "otel")]
        return opentelemetry::Context::map_current(|context| {
            let span = opentelemetry::trace::TraceContextExt::span(context);
            let span = Some(span.span_context()).filter(|span| span.is_valid())?;
            Some(Self {
                trace_id: Hex(span.trace_id().to_bytes()),
                span_id: Hex(span.span_id().to_bytes()),
                flags: span.trace_flags().to_u8(),
            })
        });
        #[cfg(not(feature = "otel"))]
        None
    }

    /// The current context with this as its span, so that a tool's own spans nest under it.
    #[cfg(all(feature = "otel", feature = "layer"))]
    pub(crate) fn as_context(&self) -> opentelemetry::Context {
        use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId};
        opentelemetry::Context::map_current(|context| {
            let state = context.span().span_context().trace_state().clone();
            let (trace_id, span_id) = (TraceId::from_bytes(self.trace_id.0), SpanId::from_bytes(self.span_id.0));
            context.with_remote_span_context(SpanContext::new(
                trace_id,
                span_id,
                TraceFlags::new(self.flags),
                false,
                state,
            ))
        })
    }
}

impl FromStr for TraceParent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let mut fields = text.trim().split('-').map(str::as_bytes);
            let Hex([version]) = Hex::from_lowercase(fields.next()?)?;
            let (trace_id, span_id) = (Hex::from_lowercase(fields.next()?)?, Hex::from_lowercase(fields.next()?)?);
            let Hex([flags]) = Hex::from_lowercase(fields.next()?)?;
            // Only a later version may have more fields.
            let fits = version != 0xff && (version > 0 || fields.next().is_none());
            (fits && trace_id != Hex::default() && span_id != Hex::default()).then_some(Self {
                trace_id,
                span_id,
                flags,
            })
        };
        read().ok_or_else(|| {
            "expected a traceparent: 00, then 32, 16 and 2 lowercase hex digits, joined by dashes".into()
        })
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{}-{}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}
