//! A long-lived runtime on the usual ledger: each line of input is a call to `shout`, answered with its entry's `seq`.
//!
//! Try `echo hello | cargo run --example from_stdin`, and then `callseal show`.

use callseal::layer::{DenyRuleLayer, LedgerEmitterLayer, ToolExecutor};
use callseal::{BoxError, Home, Policy, Recorder, ToolCall};
use serde_json::json;
use tower::{ServiceBuilder, ServiceExt};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let recorder = Recorder::open(Home::from_env()?.default_ledger()?)?;
    let shout = |text: String| async move { Ok::<_, BoxError>(text.to_uppercase()) };
    let tools = ServiceBuilder::new()
        .layer(DenyRuleLayer::new(Policy::load("coding")?))
        .layer(LedgerEmitterLayer::new(recorder))
        .service(ToolExecutor::new().function("shout", "1.0", shout));
    for line in std::io::stdin().lines() {
        println!("{}", tools.clone().oneshot(ToolCall::new("shout", json!(line?))).await?.receipt.seq);
    }
    Ok(())
}
