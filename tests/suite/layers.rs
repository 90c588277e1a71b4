//! The tower stack, with tower's own layers around and inside it.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use callseal::layer::{DenyRuleLayer, LedgerEmitterLayer, Panicked, RecordedCall, Response, ToolExecutor, output_only};
use callseal::{BoxError, CallError, Outcome, Policy, ProcessOutput, ToolCall};
use serde_json::{Value, json};
use tower::{Service, ServiceBuilder, ServiceExt};

use crate::common::{Scratch, wait_until};

fn executor() -> ToolExecutor {
    ToolExecutor::new()
        .function("echo", "1.2", |value: Value| async { Ok::<_, BoxError>(value) })
        .function("fail", "1", |(): ()| async { Err::<(), _>("out of stock") })
        .function("panic", "1", |(): ()| async {
            std::hint::black_box(Err::<(), _>("oops")).unwrap();
            Ok::<_, BoxError>(())
        })
        .function("hang", "1", |(): ()| std::future::pending::<Result<(), BoxError>>())
        .process("sh", "1", |script: String| {
            let mut sh = Command::new("sh");
            sh.args(["-c", &script]);
            sh
        })
}

fn stack(
    scratch: &Scratch,
    limit: Duration,
) -> impl Service<ToolCall, Response = Response, Error = CallError, Future: Send> + Clone + use<> {
    let policy =
        Policy::parse("[[rule]]\nid = 'no-drops'\neffect = 'deny'\ntool = 'drop_*'\nreason = 'tables stay'").unwrap();
    ServiceBuilder::new()
        .layer(DenyRuleLayer::new(policy))
        .layer(LedgerEmitterLayer::new(scratch.recorder()))
        .timeout(limit)
        .service(executor())
}

const LONG: Duration = Duration::from_secs(600);

fn bare(tool: &str) -> ToolCall {
    ToolCall::new(tool, Value::Null)
}

#[tokio::test]
async fn the_caller_gets_the_original_and_a_receipt_for_the_durable_entry() {
    let scratch = Scratch::new();
    let trace_id = "4bf92f3577b34da6a3ce929d0e0e4736".parse().unwrap();
    let call = ToolCall::new("echo", json!({"password": "hunter2"}))
        .id("c1")
        .session("s")
        .agent("a")
        .end_user("u")
        .label("k", "v")
        .trace_id(trace_id);
    let response = stack(&scratch, LONG).oneshot(call).await.unwrap();
    assert_eq!(response.output.json().unwrap().as_str(), r#"{"password":"hunter2"}"#);

    let [_, _, call, result] = &scratch.entries()[..] else { panic!() };
    assert_eq!(
        [
            &call["call_id"],
            &call["session_id"],
            &call["agent"],
            &call["body"]["end_user"],
            &call["body"]["labels"]["k"]
        ],
        ["c1", "s", "a", "u", "v"]
    );
    assert_eq!(
        [&result["outcome"], &result["tool_version"], &result["trace_id"]],
        ["success", "1.2", &trace_id.to_string()]
    );
    assert_eq!(result["entry_id"], response.receipt.entry_id.to_string());
    assert_eq!(scratch.verify().head.unwrap().hash, response.receipt.hash);
    assert!(!scratch.text().contains("hunter2"));
}

#[tokio::test]
async fn each_ending_is_recorded_as_what_it_was() {
    let scratch = Scratch::new();
    for (call, limit, outcome, error_type) in [
        (bare("drop_table"), LONG, "denied", Value::Null),
        (bare("fail"), LONG, "failure", json!("tool_error")),
        (bare("panic"), LONG, "failure", json!("panic")),
        (bare("absent"), LONG, "failure", json!("not_found")),
        (bare("sh"), LONG, "failure", json!("invalid_arguments")),
        (ToolCall::new("sh", json!("echo out; exit 3")), LONG, "failure", json!("exit_status")),
        (bare("hang"), Duration::from_millis(5), "timeout", Value::Null),
    ] {
        let tool = call.tool().to_owned();
        let error = stack(&scratch, limit).oneshot(call).await.unwrap_err();
        let last = scratch.last();
        assert_eq!((&last["outcome"], &last["error_type"]), (&json!(outcome), &error_type), "{tool}");
        match error {
            CallError::Denied(denial) => assert_eq!(denial.to_string(), "denied by rule `no-drops`: tables stay"),
            CallError::Failed { outcome: Outcome::Failure, error, .. } => {
                assert_eq!(
                    (error.is::<Panicked>(), error.is::<ProcessOutput>()),
                    (error_type == "panic", error_type == "exit_status")
                );
            }
            other => assert!(matches!(other, CallError::Failed { outcome: Outcome::Timeout, .. })),
        }
    }
    assert_eq!((scratch.verify().entries, scratch.verify().unfinished_calls), (15, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_future_dropped_at_any_moment_is_cancelled() {
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(6);
    let mut tools = stack(&scratch, LONG);
    for _ in 0..100 {
        let mut future = Box::pin(tools.ready().await.unwrap().call(bare("hang")));
        for _ in 0..random.u8(..3) {
            assert!(futures_util::FutureExt::now_or_never(&mut future).is_none());
            std::thread::sleep(Duration::from_micros(random.u64(..400)));
        }
    }
    drop(tools);
    assert_eq!(scratch.entries().iter().filter(|entry| entry["outcome"] == "cancelled").count(), 100);
    assert_eq!(scratch.verify().findings.len(), 0);
}

#[tokio::test]
async fn a_cancelled_process_dies_with_its_children() {
    let scratch = Scratch::new();
    let pid_file = scratch.path("pid");
    let call = ToolCall::new("sh", json!(format!("sleep 600 & echo $! >{}; wait", pid_file.display())));
    let task = tokio::spawn(stack(&scratch, LONG).oneshot(call));
    let pid = || std::fs::read_to_string(&pid_file).ok().filter(|pid| pid.ends_with('\n'));
    while pid().is_none() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    task.abort();
    assert!(task.await.unwrap_err().is_cancelled());
    let state = || Command::new("ps").args(["-o", "stat=", "-p", pid().unwrap().trim()]).output().unwrap().stdout;
    wait_until(|| matches!(state().first(), None | Some(b'Z')));
    assert_eq!(scratch.last()["outcome"], "cancelled");
}

#[derive(Clone)]
struct Attempts(u8);

impl tower::retry::Policy<ToolCall, Response, CallError> for Attempts {
    type Future = std::future::Ready<()>;

    fn retry(&mut self, _: &mut ToolCall, result: &mut Result<Response, CallError>) -> Option<Self::Future> {
        self.0 -= 1;
        (self.0 > 0 && matches!(result, Err(CallError::Failed { .. }))).then(|| std::future::ready(()))
    }

    fn clone_request(&mut self, call: &ToolCall) -> Option<ToolCall> {
        Some(call.clone())
    }
}

#[tokio::test]
async fn each_retry_gets_its_own_entries() {
    let scratch = Scratch::new();
    ServiceBuilder::new().retry(Attempts(3)).service(stack(&scratch, LONG)).oneshot(bare("fail")).await.unwrap_err();
    let pairs: Vec<_> = scratch.entries().iter().filter_map(|entry| entry["call_seq"].as_u64()).collect();
    assert_eq!(pairs, [3, 5, 7]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_emitter_works_alone_over_a_users_service_and_a_concurrency_limit() {
    let scratch = Arc::new(Scratch::new());
    let (running, seen) = (Arc::new(AtomicUsize::new(0)), scratch.clone());
    let tools = ServiceBuilder::new()
        .layer(output_only())
        .layer(LedgerEmitterLayer::new(scratch.recorder()))
        .concurrency_limit(2)
        .service_fn(move |call: RecordedCall| {
            let (running, text) = (running.clone(), seen.text());
            async move {
                assert!(text.contains(&call.receipt().entry_id.to_string()), "recorded before it runs");
                let beside = running.fetch_add(1, SeqCst);
                tokio::time::sleep(Duration::from_millis(2)).await;
                running.fetch_sub(1, SeqCst);
                Ok::<_, BoxError>(json!(beside))
            }
        });
    for task in (0..20).map(|_| tokio::spawn(tools.clone().oneshot(bare("any")))).collect::<Vec<_>>() {
        assert!(task.await.unwrap().unwrap().json().unwrap().to::<u8>().unwrap() < 2);
    }
    assert_eq!(scratch.verify().entries, 41);
}

#[tokio::test]
async fn an_unrecorded_outcome_carries_the_output_and_stops_the_next_call() {
    let scratch = Scratch::new();
    let tools = stack(&scratch, LONG);
    let script = format!(
        "echo done; sh {}",
        scratch.write("unseen.sh", format!("rm {}", scratch.path("ledger/ledger.jsonl").display())).display()
    );
    let Err(CallError::OutcomeNotRecorded { result, .. }) =
        tools.clone().oneshot(ToolCall::new("sh", json!(script))).await
    else {
        panic!()
    };
    assert_eq!(result.unwrap().process().unwrap().stdout.bytes(), b"done\n");

    let touch = ToolCall::new("sh", json!(format!("touch {}", scratch.path("ran").display())));
    assert!(matches!(tools.oneshot(touch).await, Err(CallError::NotRecorded(_))));
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_panic_with_no_runtime_is_recorded_too() {
    let scratch = Scratch::new();
    let recorder = scratch.recorder();
    let tool = move || {
        let _open = recorder.begin(&bare("plain"), &Policy::default()).unwrap();
        panic!("oops");
    };
    assert!(std::thread::spawn(tool).join().is_err());
    assert_eq!(scratch.last()["error_type"], "panic");
}
