//! Where spans go: OTLP over HTTP with protobuf, as the standard variables or Langfuse's keys describe it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_proto::tonic::trace::v1::Span;
use percent_encoding::percent_decode_str;
use prost::Message;

use super::span;
use crate::entry::{Hash, TraceId};
use crate::environment::variable;
use crate::http;

/// A collector, and how to talk to it.
#[derive(Clone)]
pub struct Endpoint {
    url: String,
    headers: Vec<(String, String)>,
    resource: Vec<(String, String)>,
    agent: ureq::Agent,
    pub(crate) content: bool,
    sampler: Sampler,
}

#[derive(Clone, Copy)]
struct Sampler {
    follows_parent: bool,
    ratio: f64,
}

/// Why a batch did not arrive.
#[derive(Debug)]
pub(super) struct Refusal {
    pub message: String,
    pub may_retry: bool,
}

impl Endpoint {
    pub(crate) const UNNAMED: &str = "no collector is named (OTEL_EXPORTER_OTLP_ENDPOINT, or LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY), \
        or OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER switches spans off";

    /// The collector whose traces URL is `url`, such as `http://localhost:4318/v1/traces`.
    pub fn new(url: impl Into<String>) -> Result<Self, crate::Error> {
        Self::with_agent(url.into(), http::agent(Duration::from_secs(10), None)).map_err(crate::Error::Usage)
    }

    /// Sends a header, such as `Authorization`, with each batch.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Puts each call's redacted arguments and result on its span.
    pub fn with_content(self) -> Self {
        Self { content: true, ..self }
    }

    /// The URL, without any password.
    pub fn shown(&self) -> String {
        crate::text::shown_url(&self.url)
    }

    /// Tells collectors apart, and one collector's projects, which headers choose.
    pub(super) fn identity(&self) -> Hash {
        Hash::blake3(format!("{}{:?}", self.url, self.headers).as_bytes())
    }

    fn with_agent(url: String, agent: Result<ureq::Agent, String>) -> Result<Self, String> {
        if !url.parse::<ureq::http::Uri>().is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https"))) {
            return Err(format!("`{}` is not an http or https URL", crate::text::shown_url(&url)));
        }
        let resource = vec![("service.name".into(), "callseal".into())];
        Ok(Self {
            url,
            headers: Vec::new(),
            resource,
            agent: agent?,
            content: false,
            sampler: Sampler { follows_parent: true, ratio: 1.0 },
        })
    }

    /// `None` if the environment names no collector, or switches tracing off.
    pub(crate) fn from_env() -> Option<Result<Self, String>> {
        let lowercase = |name| variable(name).map(|value| value.to_ascii_lowercase());
        if lowercase("OTEL_SDK_DISABLED").as_deref() == Some("true")
            || lowercase("OTEL_TRACES_EXPORTER").is_some_and(|names| !names.contains("otlp"))
        {
            return None;
        }
        let standard = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
            .or_else(|| Some(format!("{}/v1/traces", variable("OTEL_EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/'))));
        let (url, mut headers) = match standard {
            Some(_) if otlp("PROTOCOL").is_some_and(|protocol| protocol.eq_ignore_ascii_case("grpc")) => {
                return Some(Err(
                    "callseal does not speak gRPC: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, and \
                    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP port"
                        .into(),
                ));
            }
            Some(url) => (url, Vec::new()),
            None => langfuse()?,
        };
        if otlp("HEADERS")
            .is_some_and(|list| list.split(',').any(|pair| !pair.contains('=') && !pair.trim().is_empty()))
        {
            return Some(Err(
                "OTEL_EXPORTER_OTLP_HEADERS takes name=value pairs with commas between, not `name: value`".into(),
            ));
        }
        // Beside Langfuse's keys, a credential in the standard variable is meant for someone else.
        let is_ours = headers.is_empty();
        headers.extend(
            pairs(otlp("HEADERS"))
                .into_iter()
                .filter(|(name, _)| is_ours || name.to_lowercase().starts_with("x-langfuse")),
        );
        let limit = Duration::from_millis(
            otlp("TIMEOUT").and_then(|millis| millis.parse().ok()).filter(|&millis| millis > 0).unwrap_or(10_000),
        );
        let agent = http::agent(limit, otlp("CERTIFICATE").as_deref().map(AsRef::as_ref));
        Some(Self::with_agent(url, agent).map(|mut endpoint| {
            let named = variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name));
            for (name, value) in pairs(variable("OTEL_RESOURCE_ATTRIBUTES")).into_iter().chain(named) {
                endpoint.resource.retain(|(other, _)| *other != name);
                endpoint.resource.push((name, value));
            }
            let capture = lowercase("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
            let content = matches!(capture.as_deref(), Some("true" | "span_only" | "span_and_event"));
            Self {
                headers,
                content,
                sampler: Sampler::named(&lowercase("OTEL_TRACES_SAMPLER").unwrap_or_default()),
                ..endpoint
            }
        }))
    }

    /// Whether a call's span is sent live, given its parent's choice if it has a parent.
    pub(crate) fn samples(&self, trace_id: TraceId, parent: Option<bool>) -> bool {
        let draw = (u64::from_be_bytes(trace_id.part(8).0) >> 11) as f64 / (1u64 << 53) as f64;
        parent.filter(|_| self.sampler.follows_parent).unwrap_or(draw < self.sampler.ratio)
    }

    /// Sends an empty batch, to learn whether the collector takes ours.
    pub(crate) fn probe(&self) -> Result<(), String> {
        self.post(&self.encode(Vec::new())).map(drop).map_err(|refusal| refusal.message)
    }

    pub(super) fn encode(&self, spans: Vec<Span>) -> Vec<u8> {
        span::request(&self.resource, spans).encode_to_vec()
    }

    /// Posts `batch`, trying again after each of `pauses` where OTLP allows that. Returns how many spans were rejected.
    pub(super) fn send(&self, batch: &[u8], pauses: &[Duration]) -> Result<u64, Refusal> {
        for pause in pauses {
            match self.post(batch) {
                Err(Refusal { may_retry: true, .. }) => std::thread::sleep(*pause),
                settled => return settled,
            }
        }
        self.post(batch)
    }

    fn post(&self, batch: &[u8]) -> Result<u64, Refusal> {
        let refusal = |what: String, may_retry| Refusal { message: format!("{} {what}", self.shown()), may_retry };
        let request =
            self.headers.iter().fold(self.agent.post(&self.url), |request, (name, value)| request.header(name, value));
        let mut response = request
            .content_type("application/x-protobuf")
            .send(batch)
            .map_err(|cause| refusal(format!("did not answer: {cause}"), true))?;
        let (status, body) = (response.status(), response.body_mut().read_to_vec().unwrap_or_default());
        if !status.is_success() {
            return Err(refusal(format!("answered {status}"), matches!(status.as_u16(), 429 | 502..=504)));
        }
        if response.body().mime_type() == Some("text/html") {
            return Err(refusal("answered with a web page, so it is no OTLP endpoint".into(), false));
        }
        let partial = ExportTraceServiceResponse::decode(&body[..]).ok().and_then(|answer| answer.partial_success);
        Ok(partial.map_or(0, |partial| partial.rejected_spans.unsigned_abs()))
    }
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Endpoint").field("url", &self.shown()).finish_non_exhaustive()
    }
}

impl Sampler {
    fn named(name: &str) -> Self {
        let own = name.trim_start_matches("parentbased_");
        let ratio = match own {
            "always_off" => 0.0,
            "traceidratio" => variable("OTEL_TRACES_SAMPLER_ARG").and_then(|ratio| ratio.parse().ok()).unwrap_or(1.0),
            _ => 1.0,
        };
        Self { follows_parent: !matches!(name, "always_on" | "always_off" | "traceidratio"), ratio }
    }
}

/// The setting for traces, or else the one for all signals.
fn otlp(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

/// Reads `name=value,name=value`, with percent-encoded values.
fn pairs(list: Option<String>) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    list.iter()
        .flat_map(|list| list.split(','))
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (decoded(name), decoded(value)))
        .collect()
}

fn langfuse() -> Option<(String, Vec<(String, String)>)> {
    let keys = format!("{}:{}", variable("LANGFUSE_PUBLIC_KEY")?, variable("LANGFUSE_SECRET_KEY")?);
    if variable("LANGFUSE_TRACING_ENABLED").is_some_and(|enabled| enabled.eq_ignore_ascii_case("false")) {
        return None;
    }
    // Without the ingestion version, spans can take ten minutes to show.
    let headers = vec![
        ("authorization".into(), format!("Basic {}", BASE64.encode(keys))),
        ("x-langfuse-ingestion-version".into(), "4".into()),
    ];
    Some((format!("{}/api/public/otel/v1/traces", super::link::langfuse_url().trim_end_matches('/')), headers))
}
