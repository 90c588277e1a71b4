//! An OTLP collector on loopback that decodes what it is sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value::Value};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

#[derive(Default)]
pub struct Received {
    pub spans: Vec<Span>,
    /// The last request's path, headers and resource attributes.
    pub last: HashMap<String, String>,
    /// Statuses to answer the next requests with, last first.
    pub script: Vec<u16>,
    pub requests: usize,
    /// How many spans each answer says were rejected.
    pub rejects: i64,
}

pub struct Collector {
    pub url: String,
    pub received: Arc<Mutex<Received>>,
    server: Arc<tiny_http::Server>,
}

impl Collector {
    pub fn start() -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let collector =
            Self { url: format!("http://{}", server.server_addr()), received: Arc::default(), server: server.clone() };
        let received = collector.received.clone();
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let mut body = Vec::new();
                request.as_reader().read_to_end(&mut body).unwrap();
                let mut received = received.lock().unwrap();
                received.requests += 1;
                let status = received.script.pop().unwrap_or(200);
                received.last = request
                    .headers()
                    .iter()
                    .map(|header| (header.field.to_string().to_lowercase(), header.value.to_string()))
                    .collect();
                received.last.insert("path".into(), request.url().into());
                for resource in ExportTraceServiceRequest::decode(&body[..])
                    .unwrap()
                    .resource_spans
                    .into_iter()
                    .filter(|_| status == 200)
                {
                    received.last.extend(strings(&resource.resource.unwrap().attributes));
                    received.spans.extend(resource.scope_spans.into_iter().flat_map(|scope| scope.spans));
                }
                let partial_success = (received.rejects > 0)
                    .then(|| ExportTracePartialSuccess { rejected_spans: received.rejects, ..Default::default() });
                let answer = ExportTraceServiceResponse { partial_success }.encode_to_vec();
                let _ = request.respond(tiny_http::Response::from_data(answer).with_status_code(status));
            }
        });
        collector
    }

    /// Waits for `count` spans, and takes all that have come.
    pub fn take(&self, count: usize) -> Vec<Span> {
        crate::common::wait_until(|| self.received.lock().unwrap().spans.len() >= count);
        std::mem::take(&mut self.received.lock().unwrap().spans)
    }

    pub fn last(&self, name: &str) -> String {
        self.received.lock().unwrap().last[name].clone()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

pub fn strings(attributes: &[KeyValue]) -> HashMap<String, String> {
    let string = |attribute: &KeyValue| match attribute.value.clone()?.value? {
        Value::StringValue(value) => Some((attribute.key.clone(), value)),
        _ => None,
    };
    attributes.iter().filter_map(string).collect()
}
