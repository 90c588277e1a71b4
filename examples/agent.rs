//! Wraps real tools in the tower stack, calls them as an agent would, and verifies the ledger.
//!
//! Run it with `cargo run --example agent`. Everything goes to a scratch folder.

use std::process::Command;
use std::time::Duration;

use callseal::layer::{DenyRuleLayer, LedgerEmitterLayer, ToolExecutor};
use callseal::verify::{Report, verify};
use callseal::{BoxError, Home, Output, Policy, Recorder, ToolCall};
use serde::Deserialize;
use serde_json::json;
use tower::{ServiceBuilder, ServiceExt};

const POLICY: &str = r#"
[[rule]]
id = "no-deletes"
effect = "deny"
tool = "delete_*"
reason = "this agent may read and write files, but not delete them"
"#;

#[derive(Deserialize)]
struct File {
    path: String,
    #[serde(default)]
    text: String,
}

fn tools() -> ToolExecutor {
    ToolExecutor::new()
        .function("write_file", "1.0", |file: File| tokio::fs::write(file.path, file.text))
        .function("delete_file", "1.0", |file: File| tokio::fs::remove_file(file.path))
        .process("count_words", "1.0", |file: File| {
            let mut wc = Command::new("wc");
            wc.args(["-w", "--", &file.path]);
            wc
        })
        .process("wait", "1.0", |seconds: u32| {
            let mut sleep = Command::new("sleep");
            sleep.arg(seconds.to_string());
            sleep
        })
}

async fn work() -> Result<Report, BoxError> {
    let scratch = tempfile::tempdir()?;
    let home = Home::at(scratch.path().join("home"))?;
    let recorder = Recorder::builder().home(home.clone()).open(scratch.path().join("ledger"))?;

    let executor = tools();
    let stack = ServiceBuilder::new()
        .layer(DenyRuleLayer::new(Policy::parse(POLICY)?))
        .layer(LedgerEmitterLayer::new(recorder.clone()).versions_of(&executor))
        .timeout(Duration::from_secs(1))
        .service(executor);

    let path = scratch.path().join("plan.txt");
    for call in [
        ToolCall::new("write_file", json!({"path": path, "text": "look before you leap", "api_key": "not kept"})),
        ToolCall::new("count_words", json!({"path": path})),
        ToolCall::new("delete_file", json!({"path": path})),
        ToolCall::new("wait", json!(60)),
    ] {
        print!("{}: ", call.tool());
        match stack.clone().oneshot(call.session("chat-1").agent("example")).await {
            Ok(response) => match &response.output {
                Output::Json(value) => println!("{value} (entry {})", response.receipt.seq),
                Output::Process(process) => print!("{}", String::from_utf8_lossy(process.stdout.bytes())),
            },
            Err(error) => println!("{error}"),
        }
    }
    Ok(verify(recorder.dir(), &home)?)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let report = work().await?;
    println!("\n{} entries, {}", report.entries, report.status);
    for (name, claim) in report.claims.named() {
        println!("{name}: {}", claim.verdict);
    }
    Ok(())
}

#[tokio::test]
async fn the_example_records_what_it_says() {
    let report = work().await.unwrap();
    assert_eq!((report.ok, report.calls, report.denied_calls, report.unfinished_calls), (true, 4, 1, 0));
}
