//! Links from entry to trace and back, through the command.

use std::net::TcpListener;

use callseal::trace::TraceParent;
use callseal::{Ending, Policy, ToolCall};
use serde_json::json;

use crate::collector::{Collector, strings};
use crate::common::{Ran, Run, Scratch, record};
use crate::forge::entry_hash;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

fn traced(scratch: &Scratch, url: &str, arguments: &[&str]) -> Ran {
    scratch.command(arguments).env("OTEL_EXPORTER_OTLP_ENDPOINT", url).ran()
}

#[test]
fn a_run_is_a_child_span_that_names_its_entry_and_push_sends_the_same() {
    let (scratch, collector) = (Scratch::new(), Collector::start());
    let mut run =
        scratch.command(&["run", "--session", "chat-1", "--", "sh", "-c", "echo $TRACEPARENT private-words; exit 1"]);
    run.env("TRACEPARENT", format!("00-{TRACE}-00f067aa0ba902b7-03"))
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("{}/", collector.url));
    let ran = run.env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b").env("OTEL_SERVICE_NAME", "agent").ran().exits(1);

    let [span] = &collector.take(1)[..] else { panic!() };
    let (entries, attributes) = (scratch.entries(), strings(&span.attributes));
    let span_id = entries[1]["span_id"].as_str().unwrap();
    ran.says(&format!("00-{TRACE}-{span_id}-01"));
    assert_eq!(
        [&span.trace_id, &span.span_id, &span.parent_span_id].map(const_hex::encode),
        [TRACE, span_id, "00f067aa0ba902b7"]
    );
    assert_eq!((span.name.as_str(), span.kind, span.status.as_ref().unwrap().code), ("execute_tool sh", 1, 2));
    assert!(span.start_time_unix_nano < span.end_time_unix_nano && !format!("{span:?}").contains("private-words"));
    for (name, value) in [
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", "sh"),
        ("session.id", "chat-1"),
        ("error.type", "exit_status"),
        ("langfuse.observation.metadata.callseal_ledger_id", entries[0]["ledger_id"].as_str().unwrap()),
        ("langfuse.observation.metadata.callseal_entry_id", entries[1]["entry_id"].as_str().unwrap()),
        ("langfuse.observation.metadata.callseal_entry_hash", &entry_hash(&scratch.lines()[1])),
    ] {
        assert_eq!(attributes[name], value);
    }
    assert_eq!(
        ["path", "content-type", "x-team", "service.name"].map(|name| collector.last(name)),
        ["/v1/traces", "application/x-protobuf", "a b", "agent"]
    );

    traced(&scratch, &collector.url, &["trace", "push"]).exits(0).says("1 span");
    assert_eq!(collector.take(1), std::slice::from_ref(span));
    record(&scratch.recorder(), 30);
    assert_eq!(scratch.callseal(&["log", "--json", "--trace", &TRACE.to_uppercase()]).json()["seq"], 2);
}

#[test]
fn langfuse_keys_are_enough_and_content_is_sent_redacted_only_when_asked() {
    let (scratch, collector) = (Scratch::new(), Collector::start());
    let call = ToolCall::new("login", json!({"user": "ada", "password": "hunter2"}));
    drop(scratch.recorder().begin(&call, &Default::default()).unwrap());
    scratch.write("home/settings.toml", "[trace]\ncontent = true");
    let langfuse = [
        ("LANGFUSE_HOST", &*collector.url),
        ("LANGFUSE_PUBLIC_KEY", "pk"),
        ("LANGFUSE_SECRET_KEY", "sk"),
        ("LANGFUSE_PROJECT_ID", "p1"),
    ];
    scratch.command(&["trace", "push"]).envs(langfuse).ran().exits(0);
    let arguments = &strings(&collector.take(1)[0].attributes)["gen_ai.tool.call.arguments"];
    assert!(arguments.contains("ada") && arguments.contains("[REDACTED:password:"), "{arguments}");
    assert_eq!(
        ["path", "authorization", "x-langfuse-ingestion-version"].map(|name| collector.last(name)),
        ["/api/public/otel/v1/traces", "Basic cGs6c2s=", "4"]
    );
    scratch.command(&["show"]).envs(langfuse).ran().says(&format!(
        "{}/project/p1/traces/{}",
        collector.url,
        scratch.last()["trace_id"].as_str().unwrap()
    ));
}

#[test]
fn push_resumes_where_it_stopped_and_waits_for_open_calls() {
    let (scratch, collector) = (Scratch::new(), Collector::start());
    let recorder = scratch.recorder();
    let open = recorder.begin(&ToolCall::new("slow", json!({})), &Default::default()).unwrap();
    record(&recorder, 600);
    collector.received.lock().unwrap().script = vec![401, 200, 503];
    traced(&scratch, &collector.url, &["trace", "push"]).exits(2).says("401").says("before that: 512");
    traced(&scratch, &collector.url, &["trace", "push"]).exits(0).says("88 spans");
    traced(&scratch, &collector.url, &["trace", "push"]).exits(0).says("0 spans");
    drop(open);
    traced(&scratch, &collector.url, &["trace", "push"]).exits(0).says("1 span");
    let ids: Vec<_> = collector.take(601).into_iter().map(|span| span.span_id).collect();
    assert_eq!((ids.len(), ids.iter().collect::<std::collections::HashSet<_>>().len()), (601, 601));

    scratch.overwrite(scratch.text().replace("\"number\":5}", "\"number\":6}"));
    traced(&scratch, &collector.url, &["trace", "push", "--all"]).exits(2).says("damaged");
    assert_eq!(collector.take(5).len(), 5);
}

#[test]
fn a_collector_that_never_answers_holds_up_no_run() {
    let (scratch, silent) = (Scratch::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut run = scratch.command(&["run", "--", "true"]);
    run.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", silent.local_addr().unwrap()))
        .env("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000");
    run.ran().exits(0);
    silent.accept().expect("the span was still on its way");
    traced(&scratch, "not a url", &["run", "--", "true"]).exits(0);
    traced(&scratch, "not a url", &["doctor"]).exits(0).says("warn  exporter");
}

#[test]
fn an_unsampled_parent_and_an_air_gap_get_entries_and_no_span() {
    let (scratch, collector) = (Scratch::new(), Collector::start());
    let mut run = scratch.command(&["run", "--", "printenv", "TRACEPARENT"]);
    run.env("TRACEPARENT", format!("00-{TRACE}-00f067aa0ba902b7-00"))
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .ran()
        .says("-00\n");
    assert_eq!(scratch.last()["trace_id"], TRACE);
    scratch.callseal(&["init", "--ledger", "gap", "--mode", "airgap"]).exits(0);
    traced(&scratch, &collector.url, &["run", "--ledger", "gap", "--", "true"]).exits(0);
    traced(&scratch, &collector.url, &["doctor", "--ledger", "gap"]).exits(0);
    traced(&scratch, &collector.url, &["trace", "push", "--ledger", "gap"]).exits(2).says("airgap");

    traced(&scratch, &collector.url, &["run", "--", "false"]).exits(1);
    assert_eq!(
        (collector.take(1)[0].name.as_str(), collector.received.lock().unwrap().requests),
        ("execute_tool false", 1)
    );
}

#[test]
fn show_links_to_each_dashboard() {
    let scratch = Scratch::with_calls(1);
    let trace = scratch.last()["trace_id"].as_str().unwrap().to_owned();
    for (settings, link) in [
        ("dashboard = 'Phoenix'\nurl = 'http://p/'", format!("http://p/redirects/traces/{trace}")),
        ("dashboard = 'jaeger'\nurl = 'http://j'", format!("http://j/trace/{trace}")),
        ("dashboard = 'grafana'\nurl = 'http://g'\ndatasource = 'tempo'", format!("%22query%22%3A%22{trace}%22")),
        ("link = 'http://t/?id={trace_id}'", format!("http://t/?id={trace}")),
        ("dashboard = 'langfuse'\nurl = 'http://l'", "needs `project`".into()),
    ] {
        scratch.write("home/settings.toml", format!("[trace]\n{settings}"));
        scratch.callseal(&["show"]).says(&link);
    }
}

#[test]
fn only_valid_traceparents_are_taken() {
    let parses = |text: &str| text.replace('T', TRACE).replace('S', "00f067aa0ba902b7").parse::<TraceParent>().is_ok();
    assert!(parses("00-T-S-01") && parses("cc-T-S-09-later"));
    for invalid in ["ff-T-S-01", "00-T-S-01-more", "00-T-0000000000000000-01", "00-T-00F067AA0BA902B7-01", "00-T-S", ""]
    {
        assert!(!parses(invalid), "{invalid}");
    }
}

#[test]
fn push_sends_only_what_it_can_check_and_keeps_its_place_per_project() {
    let (scratch, collector) = (Scratch::with_calls(3), Collector::start());
    for project in ["project=a", "project=b"] {
        let mut push = scratch.command(&["trace", "push"]);
        push.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
            .env("OTEL_EXPORTER_OTLP_HEADERS", project)
            .ran()
            .says("3 spans");
    }
    let lines = scratch.lines();
    scratch.overwrite([&lines[..3], &lines[5..]].concat().concat());
    traced(&scratch, &collector.url, &["trace", "push"]).exits(2).says("entries 4–5 are missing");
    std::fs::remove_dir_all(scratch.path("home/keys")).unwrap();
    traced(&scratch, &collector.url, &["trace", "push", "--all"]).exits(2).says("could not be checked");
    assert_eq!(collector.take(7).len(), 7);
    assert!(!traced(&scratch, "me:hunter2@localhost", &["doctor"]).says("not an http").out.contains("hunter2"));
}

#[test]
fn push_counts_no_rejected_span_as_sent() {
    let (scratch, collector) = (Scratch::with_calls(3), Collector::start());
    collector.received.lock().unwrap().rejects = 1;
    traced(&scratch, &collector.url, &["trace", "push"]).says("rejected 1 span").says("2 spans");
    traced(&scratch, &collector.url, &["trace", "push", "--seq", "2"]).exits(2).says("rejected the span");
}

#[test]
fn a_span_blames_the_policy_only_for_its_own_denials() {
    let (scratch, collector) = (Scratch::new(), Collector::start());
    let (recorder, policy) = (scratch.recorder(), Policy::load("coding").unwrap());
    let begin = |command| recorder.begin(&ToolCall::new("Bash", json!({"command": command})), &policy);
    begin("git push -f").unwrap_err();
    begin("ls").unwrap().finish(Ending::refused("the user said no")).unwrap();
    traced(&scratch, &collector.url, &["trace", "push"]).exits(0);
    let spans = collector.take(2);
    let causes: Vec<_> = spans.iter().map(|span| strings(&span.attributes)["error.type"].clone()).collect();
    assert_eq!(causes, ["policy_denied", "denied"]);
}
