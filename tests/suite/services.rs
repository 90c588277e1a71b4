//! What a long-running service needs: its own context as the parent, metrics, health, shutdown and `doctor`.

use std::time::Duration;

use callseal::layer::{LedgerEmitterLayer, RecordedCall};
use callseal::trace::Endpoint;
use callseal::{Policy, ToolCall};
use opentelemetry::Context;
use opentelemetry::context::FutureExt;
use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::{TraceContextExt, Tracer, TracerProvider};
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData};
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use serde_json::json;
use tower::{ServiceBuilder, ServiceExt};

use crate::collector::Collector;
use crate::common::{Run, Scratch, files, record};

#[tokio::test]
async fn a_call_nests_between_the_callers_span_and_the_tools_and_shutdown_drains_it() {
    let (scratch, collector) = (Scratch::new(), Collector::start());
    let home = scratch.home().with_endpoint(Endpoint::new(&collector.url).unwrap());
    let recorder = home.recorder().open(scratch.path("ledger")).unwrap();
    let tools =
        ServiceBuilder::new().layer(LedgerEmitterLayer::new(recorder.clone())).service_fn(|_: RecordedCall| async {
            Ok::<_, std::io::Error>(Context::current().span().span_context().span_id().to_string())
        });
    let turn = Context::current_with_span(
        opentelemetry_sdk::trace::SdkTracerProvider::default().tracer("agent").start("turn"),
    );
    let response = tools.oneshot(ToolCall::new("look", json!({}))).with_context(turn.clone()).await.unwrap();
    assert_eq!(response.output.json().unwrap().to::<String>().unwrap(), response.receipt.span_id.to_string());

    drop(recorder.begin_async(&ToolCall::new("dropped", json!({})), &Policy::default()));
    assert!(recorder.shutdown(Duration::from_secs(60)));
    let [look, dropped] = &collector.take(0)[..] else { panic!() };
    let parent = turn.span().span_context().clone();
    assert_eq!(
        (&look.trace_id[..], &look.parent_span_id[..]),
        (&parent.trace_id().to_bytes()[..], &parent.span_id().to_bytes()[..])
    );
    assert_eq!(dropped.status.as_ref().unwrap().message, "cancelled");
}

#[test]
fn a_dead_collector_fails_no_call_and_shows_in_health() {
    let (scratch, collector) = (Scratch::new(), Collector::start());
    collector.received.lock().unwrap().script = vec![500; 9];
    let recorder = scratch
        .home()
        .with_endpoint(Endpoint::new(&collector.url).unwrap())
        .recorder()
        .open(scratch.path("ledger"))
        .unwrap();
    record(&recorder, 3);
    recorder.shutdown(Duration::from_secs(60));
    let health = recorder.health();
    assert_eq!((health.ok, health.dropped_spans, health.exporter_problem.unwrap().contains("500")), (true, 3, true));

    scratch.overwrite(scratch.lines()[..3].concat());
    assert!(recorder.health().problem.unwrap().contains("was cut"));
}

#[test]
fn metrics_count_outcomes_denials_and_commits() {
    let (scratch, exporter) = (Scratch::new(), InMemoryMetricExporter::default());
    let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter.clone()).build();
    let recorder = scratch.home().recorder().meter(provider.meter("test")).open(scratch.path("ledger")).unwrap();
    record(&recorder, 2);
    let policy = Policy::parse("[[rule]]\nid = 'never'\neffect = 'deny'\ntool = '*'").unwrap();
    recorder.begin(&ToolCall::new("any", json!({})), &policy).unwrap_err();
    provider.force_flush().unwrap();

    let mut seen = Vec::new();
    for metric in exporter.get_finished_metrics().unwrap()[0].scope_metrics().flat_map(|scope| scope.metrics()) {
        match metric.data() {
            AggregatedMetrics::U64(MetricData::Sum(sum)) => {
                seen.extend(sum.data_points().map(|point| {
                    format!("{} {} {}", metric.name(), point.attributes().next().unwrap().value, point.value())
                }));
            }
            AggregatedMetrics::F64(MetricData::Histogram(times)) => {
                seen.extend(times.data_points().map(|point| format!("{} {}", metric.name(), point.count())))
            }
            other => panic!("{other:?}"),
        }
    }
    seen.sort();
    assert_eq!(
        seen,
        [
            "callseal.calls denied 1",
            "callseal.calls success 2",
            "callseal.commit.duration 5",
            "callseal.denials never 1"
        ]
    );
}

#[test]
fn doctor_finds_each_fault_and_names_its_mend() {
    let collector = Collector::start();
    let doctor = |harm: &dyn Fn(&Scratch)| {
        let scratch = Scratch::with_calls(1);
        harm(&scratch);
        let before = scratch.bytes();
        let ran = scratch.command(&["doctor"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).ran();
        assert_eq!(scratch.bytes(), before);
        ran
    };
    assert_eq!(
        doctor(&|_| {}).exits(0).says("takes spans").out.lines().filter(|line| line.starts_with("ok")).count(),
        6
    );
    doctor(&|s| std::fs::remove_dir_all(s.path("home/keys")).unwrap())
        .exits(1)
        .says("fail  key")
        .says("restore its file");
    doctor(&|s| drop(s.program("chmod").arg("644").args(files(&s.path("home/keys"))).ran())).exits(0).says("chmod 600");
    doctor(&|s| s.overwrite(&s.lines()[0])).exits(1).says("fail  ledger").says("init --replace");
    doctor(&|s| s.overwrite(s.text() + "{")).exits(0).says("torn write");
    doctor(&|s| s.forget_heads()).exits(0).says("warn  known head");
    doctor(&|s| drop(s.write("home/policy.toml", "[[rules]]")))
        .exits(1)
        .says("policy.toml:1")
        .says("did you mean `rule`");

    let script =
        r#"mkdir ledger; mount -t tmpfs -o size=4m none ledger; "$0" run -- seq 100000 >/dev/null; "$0" doctor"#;
    Scratch::new()
        .program("unshare")
        .args(["-rm", "sh", "-ec", script, crate::common::BINARY])
        .ran()
        .says("warn  disk")
        .says("lasts 5 days");
}
