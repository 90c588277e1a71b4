//! A scratch home and ledger, and the real binary pointed at them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use callseal::key::Provider;
use callseal::verify::{Kind, Report, Severity, verify};
use callseal::{Ending, Home, Policy, Recorder, ToolCall};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_callseal");

pub struct Scratch {
    _guard: tempfile::TempDir,
    pub root: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        Self { root: guard.path().canonicalize().unwrap(), _guard: guard }
    }

    /// A ledger of `1 + 2 * calls` entries.
    pub fn with_calls(calls: usize) -> Self {
        let scratch = Self::new();
        record(&scratch.recorder(), calls);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn home(&self) -> Home {
        Home::at(self.path("home")).unwrap().with_provider(Provider::Software)
    }

    pub fn open(&self) -> Result<Recorder, callseal::Error> {
        Recorder::builder().home(self.home()).open(self.path("ledger"))
    }

    pub fn recorder(&self) -> Recorder {
        self.open().unwrap()
    }

    /// `program` with nothing of this machine's environment but `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path("user"));
        command.env("CALLSEAL_HOME", self.path("home")).env("CALLSEAL_LEDGER", self.path("ledger"));
        // Never this machine's own TPM.
        command.env("CALLSEAL_KEY_PROVIDER", "software");
        command.current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn callseal(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).ran()
    }

    pub fn verify(&self) -> Report {
        verify(self.path("ledger"), &self.home()).unwrap()
    }

    /// The binary's exit code and report.
    pub fn verdict(&self) -> (i32, Value) {
        let ran = self.callseal(&["verify", "--json"]);
        (ran.code, ran.json())
    }

    /// Every segment, in order.
    pub fn bytes(&self) -> Vec<u8> {
        let is_segment = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "jsonl");
        files(&self.path("ledger")).into_iter().filter(is_segment).flat_map(|path| fs::read(path).unwrap()).collect()
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    pub fn lines(&self) -> Vec<String> {
        self.text().split_inclusive('\n').map(str::to_owned).collect()
    }

    pub fn entries(&self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn last(&self) -> Value {
        serde_json::from_str(self.text().lines().last().unwrap()).unwrap()
    }

    pub fn overwrite(&self, bytes: impl AsRef<[u8]>) {
        self.write("ledger/ledger.jsonl", bytes);
    }

    pub fn head_file(&self) -> PathBuf {
        files(&self.path("home/heads")).pop().unwrap()
    }

    pub fn forget_heads(&self) {
        fs::remove_dir_all(self.path("home/heads")).unwrap();
    }
}

/// The files right in `dir`, sorted.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(dir).unwrap().map(|item| item.unwrap().path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

pub fn record(recorder: &Recorder, calls: usize) {
    for number in 0..calls {
        let open = recorder.begin(&ToolCall::new("count", json!({"number": number})), &Policy::default()).unwrap();
        open.finish(Ending::success(&json!(number + 1).into())).unwrap();
    }
}

/// The findings that are more than notices.
pub fn faults(report: &Report) -> Vec<(Kind, Option<u64>)> {
    report
        .findings
        .iter()
        .filter(|finding| finding.severity > Severity::Notice)
        .map(|finding| (finding.kind, finding.line))
        .collect()
}

pub fn has(report: &Report, kind: Kind) -> bool {
    report.findings.iter().any(|finding| finding.kind == kind)
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "waited a minute in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    /// Asserts that `text` is in either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no `{text}` in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

pub trait Run {
    fn ran(&mut self) -> Ran;
}

impl Run for Command {
    fn ran(&mut self) -> Ran {
        let output =
            self.output().unwrap_or_else(|error| panic!("{:?}: {error}; run scripts/setup", self.get_program()));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
    }
}
