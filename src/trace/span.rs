//! The one mapping from a call's entries to a span, for live and replayed calls alike.
//!
//! The `gen_ai.*` names follow OpenTelemetry's GenAI conventions, which are still in development.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};
use uuid::Uuid;

use crate::entry::{Outcome, Timestamp};
use crate::read::{Entry, Row};

/// Collectors refuse large requests, and the ledger has the whole.
const MAX_CONTENT: usize = 16 << 10;

/// The span of a finished or denied call.
fn of(ledger_id: Uuid, row: &Row, with_content: bool) -> Span {
    let (call, last) = (&row.entry, row.last());
    let (tool, outcome) = (call.prefix.tool.as_deref().unwrap_or_default(), row.outcome().unwrap_or(Outcome::Unknown));
    let error_type = match outcome {
        Outcome::Success | Outcome::Unknown => None,
        Outcome::Denied if row.result.is_none() => Some("policy_denied"),
        other => last.prefix.error_type.as_deref().or(Some(other.as_str())),
    };
    let mut attributes = Vec::with_capacity(20);
    let mut add = |name: &str, value: Option<&str>| attributes.extend(value.map(|value| attribute(name, value)));
    add("gen_ai.operation.name", Some("execute_tool"));
    add("gen_ai.tool.name", Some(tool));
    add("gen_ai.tool.type", Some("function"));
    add("gen_ai.tool.call.id", call.prefix.call_id.as_deref());
    add("gen_ai.agent.name", call.prefix.agent.as_deref());
    add("session.id", Some(&call.prefix.session_id));
    add("error.type", error_type);
    add("callseal.outcome", Some(outcome.as_str()));
    add("callseal.rule_id", call.prefix.rule_id.as_deref());
    add("callseal.seq", Some(&call.prefix.seq.to_string()));
    add(
        "callseal.result_hash",
        row.result.as_ref().map(|result| result.hash.digits()).as_ref().map(|digits| digits.as_str()),
    );
    add("langfuse.observation.type", Some("tool"));
    // Langfuse can filter only on attributes under its own prefix.
    let mut buffers = [Uuid::encode_buffer(); 2];
    let [for_ledger, for_entry] = &mut buffers;
    for (ours, filterable, value) in [
        (
            "callseal.ledger_id",
            "langfuse.observation.metadata.callseal_ledger_id",
            &*ledger_id.hyphenated().encode_lower(for_ledger),
        ),
        (
            "callseal.entry_id",
            "langfuse.observation.metadata.callseal_entry_id",
            call.prefix.entry_id.hyphenated().encode_lower(for_entry),
        ),
        ("callseal.entry_hash", "langfuse.observation.metadata.callseal_entry_hash", call.hash.digits().as_str()),
    ] {
        add(ours, Some(value));
        add(filterable, Some(value));
    }
    let mut message = None;
    if with_content {
        let (arguments, result) =
            (content(call, "arguments"), content(last, "result").or_else(|| content(last, "result_start")));
        add("gen_ai.tool.call.arguments", arguments.as_deref());
        add("langfuse.observation.input", arguments.as_deref());
        add("gen_ai.tool.call.result", result.as_deref().filter(|_| outcome == Outcome::Success));
        add("langfuse.observation.output", result.as_deref());
        add("user.id", text(call, "end_user").as_deref());
        message = text(last, "error").or_else(|| text(call, "reason"));
    }

    let start = nanos(call.prefix.timestamp_utc);
    Span {
        trace_id: call.prefix.trace_id.unwrap_or_default().0.into(),
        span_id: call.prefix.span_id.unwrap_or_default().0.into(),
        parent_span_id: call.prefix.parent_span_id.map(|parent| parent.0.into()).unwrap_or_default(),
        name: format!("execute_tool {tool}"),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: start,
        end_time_unix_nano: nanos(last.prefix.timestamp_utc).max(start),
        status: error_type.map(|label| Status {
            code: StatusCode::Error.into(),
            message: message.unwrap_or_else(|| label.to_owned()),
        }),
        attributes,
        ..Span::default()
    }
}

pub(super) fn request(resource: &[(String, String)], spans: Vec<Span>) -> ExportTraceServiceRequest {
    let resource = Resource {
        attributes: resource.iter().map(|(name, value)| attribute(name, value)).collect(),
        ..Resource::default()
    };
    let scope = InstrumentationScope {
        name: "callseal".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..InstrumentationScope::default()
    };
    let scope_spans = vec![ScopeSpans { scope: Some(scope), spans, ..ScopeSpans::default() }];
    ExportTraceServiceRequest {
        resource_spans: vec![ResourceSpans { resource: Some(resource), scope_spans, ..ResourceSpans::default() }],
    }
}

fn attribute(name: &str, value: &str) -> KeyValue {
    let value = Some(AnyValue { value: Some(any_value::Value::StringValue(value.to_owned())) });
    KeyValue { key: name.to_owned(), value, ..KeyValue::default() }
}

fn content(entry: &Entry, name: &str) -> Option<String> {
    Some(capped(entry.content(name)?.as_str()))
}

fn text(entry: &Entry, name: &str) -> Option<String> {
    Some(capped(&entry.content(name)?.to::<String>().ok()?))
}

fn capped(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_CONTENT);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

fn nanos(time: Timestamp) -> u64 {
    time.0.timestamp_nanos_opt().and_then(|nanos| nanos.try_into().ok()).unwrap_or_default()
}

/// Spans gathered for one request.
#[derive(Default)]
pub(super) struct Batch {
    spans: Vec<Span>,
    content_bytes: usize,
}

impl Batch {
    pub fn add(&mut self, ledger_id: Uuid, row: &Row, with_content: bool) {
        let span = of(ledger_id, row, with_content);
        if with_content {
            self.content_bytes += prost::Message::encoded_len(&span);
        }
        self.spans.push(span);
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_full(&self) -> bool {
        self.spans.len() >= 512 || self.content_bytes >= 1 << 20
    }

    pub fn take(&mut self) -> Vec<Span> {
        std::mem::take(self).spans
    }
}
