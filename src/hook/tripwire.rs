//! Turns every way that a hook can die into an answer. An agent runs the tool when its hook crashes or is late.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::{Host, Installed, Scope};
use crate::text::{harmless, shell_word};

pub(super) const BEFORE_CAUSE: &str = "could not be recorded: ";
pub(super) const AFTER_CAUSE: &str = ". To go on without recording";

static HOST: OnceLock<Host> = OnceLock::new();
static LAST_WORDS: OnceLock<String> = OnceLock::new();
static TOOL_HAS_RUN: AtomicBool = AtomicBool::new(false);

/// While it is set, a panic, a fatal signal or the deadline denies the call.
#[derive(Debug, Clone, Copy)]
pub struct Tripwire(());

impl Tripwire {
    /// Sets it for the rest of this process.
    pub fn set(host: Host, deadline: std::time::Duration) -> Self {
        HOST.get_or_init(|| host);
        LAST_WORDS.get_or_init(|| format!(
            "callseal: the hook crashed or was stopped, so this is not recorded. Run `callseal doctor`. To go on without recording, run in a terminal: callseal uninstall {host}\n"
        ));
        std::panic::set_hook(Box::new(|panic| {
            Self(()).fail(format_args!(
                "the hook has a bug, at {}",
                panic.location().map(ToString::to_string).unwrap_or_default()
            ))
        }));
        catch_fatal_signals();
        std::thread::spawn(move || {
            std::thread::sleep(deadline);
            Self(()).fail(format_args!(
                "no answer in {} s: another process holds the ledger's lock, or the disk, the key or the agent's input has stalled. Stop that process, or run `callseal doctor`",
                deadline.as_secs_f32()
            ))
        });
        Self(())
    }

    /// From here on a failure is a warning: a denial now would replace the tool's output.
    pub fn tool_has_run(self) {
        TOOL_HAS_RUN.store(true, Relaxed);
    }

    /// Says why nothing was recorded, and how to get out, and ends the process.
    pub fn fail(self, cause: impl std::fmt::Display) -> ! {
        let cause = harmless(&cause.to_string()).into_owned();
        leave(&match TOOL_HAS_RUN.load(Relaxed) {
            true => format!("callseal: the outcome {BEFORE_CAUSE}{cause}\n"),
            false => format!(
                "callseal: this call is blocked, because it {BEFORE_CAUSE}{cause}{AFTER_CAUSE}, run in a terminal: {}\n",
                way_out()
            ),
        })
    }
}

fn way_out() -> String {
    let (host, program) =
        (*HOST.get().expect("the tripwire is set"), std::env::current_exe().unwrap_or("callseal".into()));
    let command =
        |scope: Scope| format!("{} {}", shell_word(&program.to_string_lossy()), scope.command("uninstall", host));
    let for_each = |installed: Installed| match (installed.scope, installed.file.ancestors().nth(2)) {
        (Scope::Project, Some(project)) => {
            format!("cd {} && {}", shell_word(&project.to_string_lossy()), command(Scope::Project))
        }
        _ => command(Scope::User),
    };
    Installed::find(host)
        .into_iter()
        .map(for_each)
        .reduce(|one, other| format!("{one} && {other}"))
        .unwrap_or_else(|| command(Scope::User))
}

/// Exit code 2 with words on standard error is the one denial that every host obeys.
#[expect(unsafe_code, reason = "a signal handler may use only raw system calls")]
fn leave(words: &str) -> ! {
    // SAFETY: `words` is valid for its length, and both calls are async-signal-safe.
    unsafe {
        libc::write(libc::STDERR_FILENO, words.as_ptr().cast(), words.len());
        libc::_exit(if TOOL_HAS_RUN.load(Relaxed) { 1 } else { 2 })
    }
}

#[expect(unsafe_code, reason = "the safe wrappers cannot print, and a silent hook lets the tool run")]
fn catch_fatal_signals() {
    use Signal::*;
    extern "C" fn on_signal(_: libc::c_int) {
        leave(LAST_WORDS.get().map_or("callseal failed\n", String::as_str));
    }
    let action = |handler| SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
    let fatal = [SIGABRT, SIGBUS, SIGHUP, SIGILL, SIGINT, SIGQUIT, SIGSEGV, SIGTERM, SIGXCPU]
        .map(|signal| (signal, SigHandler::Handler(on_signal)));
    // A file size limit then reads as an error from the write, with its cause.
    for (signal, handler) in fatal.into_iter().chain([(SIGXFSZ, SigHandler::SigIgn)]) {
        // SAFETY: the handler reads two statics, and makes only async-signal-safe calls.
        unsafe { sigaction(signal, &action(handler)) }.expect("these signals can be caught");
    }
}
