//! The workload, and a way of timing that a drifting disk does not fool.

use std::convert::Infallible;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use callseal::layer::{DenyRuleLayer, LedgerEmitterLayer, RecordedCall};
use callseal::{Ending, Home, Json, Output, Policy, Recorder, ToolCall};
use serde_json::json;
use tempfile::TempDir;
use tower::{ServiceBuilder, ServiceExt};

pub const BINARY: &str = env!("CARGO_BIN_EXE_callseal");
const SOURCE: &str = include_str!("../../src/ledger/writer.rs");

/// Under `target`, because `/tmp` may be memory, where a sync costs nothing.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub fn recorder(dir: &Path) -> Recorder {
    home(dir).recorder().open(dir.join("ledger")).unwrap()
}

pub fn home(dir: &Path) -> Home {
    Home::at(dir.join("home")).unwrap().with_provider(callseal::key::Provider::Software)
}

fn source(from: usize, bytes: usize) -> &'static str {
    &SOURCE[SOURCE.floor_char_boundary(from)..SOURCE.floor_char_boundary(from + bytes)]
}

/// Source code, shell output, JSON and text in other scripts, in equal turns.
pub fn content(bytes: usize) -> String {
    let turn = |number: usize| {
        let listing = format!(
            "-rw-r--r-- 1 build build {:6} Mar  3 14:{:02} src/module_{number}.rs\n   Compiling part-{number} v0.{number}.1\n",
            number * 37,
            number % 60
        );
        let record = json!({"id": number, "status": "shipped", "url": format!("https://example.org/orders/{number}"), "total": 19.5});
        format!(
            "{}{listing}{record}\nGrüße aus Köln. 注文は明日届きます。Заказ №{number} отправлен.\n",
            source(number * 131 % 9000, 130)
        )
    };
    let mut text: String = (0..=bytes / 300).map(turn).collect();
    text.truncate(text.floor_char_boundary(bytes));
    text
}

pub fn call_with(content: &str) -> ToolCall {
    ToolCall::new("write_file", json!({"path": "src/ledger/writer.rs", "content": content}))
}

/// 1 KB of arguments.
pub fn call() -> ToolCall {
    call_with(&content(1000))
}

/// 200 bytes of result.
pub fn result() -> Output {
    Json::from(json!({"ok": true, "text": source(4000, 175)})).into()
}

pub fn rate(count: usize, work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    count as f64 / start.elapsed().as_secs_f64()
}

/// Appends of 1.5 KB with an fdatasync each, per second.
pub fn raw_syncs(dir: &Path, count: usize) -> f64 {
    raw_appends(dir, 1500, count)
}

pub fn raw_appends(dir: &Path, bytes: usize, count: usize) -> f64 {
    let mut file = std::fs::File::options().create(true).append(true).open(dir.join("raw")).unwrap();
    let text = content(bytes);
    rate(count, || (0..count).for_each(|_| file.write_all(text.as_bytes()).and_then(|()| file.sync_data()).unwrap()))
}

/// Calls per second through the blocking `Recorder`.
pub fn on_threads(recorder: &Recorder, callers: usize, each: usize) -> f64 {
    on_threads_with(recorder, &content(1000), callers, each)
}

pub fn on_threads_with(recorder: &Recorder, content: &str, callers: usize, each: usize) -> f64 {
    let (call, result, policy) = (call_with(content), result(), Policy::default());
    let work = || {
        (0..each).for_each(|_| _ = recorder.begin(&call, &policy).unwrap().finish(Ending::success(&result)).unwrap())
    };
    rate(callers * each, || std::thread::scope(|scope| (0..callers).for_each(|_| drop(scope.spawn(work)))))
}

/// Calls per second through the tower stack.
pub fn on_tasks(recorder: &Recorder, callers: usize, each: usize) -> f64 {
    on_tasks_with(recorder, &content(1000), callers, each)
}

pub fn on_tasks_with(recorder: &Recorder, content: &str, callers: usize, each: usize) -> f64 {
    let (call, result) = (call_with(content), std::sync::Arc::new(result()));
    let tools = ServiceBuilder::new()
        .layer(DenyRuleLayer::new(Policy::default()))
        .layer(LedgerEmitterLayer::new(recorder.clone()))
        .service_fn(move |_: RecordedCall| std::future::ready(Ok::<_, Infallible>(Output::clone(&result))));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let caller = |_| {
        let (tools, call) = (tools.clone(), call.clone());
        runtime.spawn(async move {
            for _ in 0..each {
                tools.clone().oneshot(call.clone()).await.unwrap();
            }
        })
    };
    rate(callers * each, || {
        (0..callers).map(caller).collect::<Vec<_>>().into_iter().for_each(|task| runtime.block_on(task).unwrap())
    })
}

/// Takes turns measuring both, and returns the medians of the first, the second, and their ratio.
pub fn beside(rounds: usize, mut ours: impl FnMut() -> f64, mut reference: impl FnMut() -> f64) -> [f64; 3] {
    let pairs: Vec<_> = (0..rounds).map(|_| (ours(), reference())).collect();
    [
        median(pairs.iter().map(|pair| pair.0)),
        median(pairs.iter().map(|pair| pair.1)),
        median(pairs.iter().map(|pair| pair.0 / pair.1)),
    ]
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// `program`, with its home and ledger in `dir`.
pub fn command(dir: &Path, program: impl AsRef<std::ffi::OsStr>) -> std::process::Command {
    let mut command = std::process::Command::new(program);
    command
        .env_clear()
        .env("HOME", dir)
        .env("CALLSEAL_HOME", dir.join("home"))
        .env("CALLSEAL_LEDGER", dir.join("ledger"));
    command.env("CALLSEAL_KEY_PROVIDER", "software").current_dir(dir);
    command
}

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/interop/peers");

/// One of the programs that `scripts/bench` installs.
pub fn peer(name: &str) -> String {
    let path = format!("{PEERS}/bin/{name}");
    assert!(Path::new(&path).exists(), "{name} is not installed; run scripts/bench");
    path
}

/// Calls per second of `decorator` (callseal, or witness-log `synced` or `unsynced`), on the file `content` in `dir`.
pub fn from_python(dir: &Path, decorator: &str, on: &str, callers: usize, each: usize) -> f64 {
    let mut python = command(dir, peer("python"));
    python.env("PYTHONPATH", format!("{PEERS}/package"));
    python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/benches/from_python.py"), decorator, on]);
    let ran = python.args([callers, each].map(|number| number.to_string())).output().unwrap();
    serde_json::from_slice(&ran.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&ran.stderr)))
}

pub const MEASURE_IN_CHILD: &str = "measure-in-child";

/// The seconds and the peak MiB that `program` takes. A process in between keeps its peak apart from other children's.
pub fn measure(dir: &Path, program: &str, arguments: &[&str]) -> [f64; 2] {
    let ran = command(dir, std::env::current_exe().unwrap())
        .args([MEASURE_IN_CHILD, program])
        .args(arguments)
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    serde_json::from_slice(&ran.stdout).unwrap()
}

pub fn measure_in_child(program: &str, arguments: &[String]) {
    let start = Instant::now();
    assert!(
        std::process::Command::new(program)
            .args(arguments)
            .stdout(std::process::Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    let peak = nix::sys::resource::getrusage(nix::sys::resource::UsageWho::RUSAGE_CHILDREN).unwrap().max_rss();
    let per_mebibyte = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    println!("[{}, {}]", start.elapsed().as_secs_f64(), peak / per_mebibyte);
}
