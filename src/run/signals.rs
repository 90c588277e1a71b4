//! Passes signals on to the child, and outlives them so that the outcome gets recorded.

use std::io;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::{SigId, flag, low_level};

const RELAYED: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

const LAST_WORDS: Duration = Duration::from_millis(500);

pub(super) struct Relay {
    signals: SignalsInfo<WithOrigin>,
    /// Until the command starts, a second signal ends us: the ledger's lock may never come.
    impatience: Vec<SigId>,
    /// Whether a signal that asks for an end has been passed on.
    told_to_end: bool,
}

impl Relay {
    pub fn install() -> io::Result<Self> {
        // Catching an ignored signal would undo `nohup` for the child.
        let caught: Vec<_> =
            RELAYED.into_iter().filter(|&signal| !is_ignored(signal)).map(|signal| signal as i32).collect();
        let (seen, mut impatience) = (Arc::new(AtomicBool::new(false)), Vec::new());
        let signals = SignalsInfo::new(caught.iter().chain(&[libc::SIGCHLD]))?;
        for &signal in &caught {
            impatience.push(flag::register_conditional_default(signal, seen.clone())?);
            impatience.push(flag::register(signal, seen.clone())?);
        }
        Ok(Self { signals, impatience, told_to_end: false })
    }

    /// A signal that came while the call was being recorded.
    pub fn arrived_early(&mut self) -> Option<i32> {
        self.impatience.drain(..).for_each(|action| _ = low_level::unregister(action));
        self.signals.pending().map(|origin| origin.signal).find(|&signal| signal != libc::SIGCHLD)
    }

    /// Waits until `is_done`, which is asked again after each [`nudge`], or until a signal comes.
    pub fn until(&mut self, is_done: impl Fn() -> bool) {
        if self.told_to_end {
            // The sender will not ask twice, so last words get a moment and no more.
            let deadline = Instant::now() + LAST_WORDS;
            while !is_done() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
            return;
        }
        while !is_done() && self.signals.wait().all(|origin| origin.signal == libc::SIGCHLD) {}
    }

    /// Relays and waits on one thread, so that no signal goes to a process id that has been reused.
    pub fn until_exit(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for origin in self.signals.wait() {
                let signal = Signal::try_from(origin.signal)?;
                // The terminal sends Ctrl-C and Ctrl-\ to the child itself, and twice would mean more.
                let from_terminal = origin.process.is_none() && matches!(signal, Signal::SIGINT | Signal::SIGQUIT);
                self.told_to_end |= matches!(signal, Signal::SIGHUP | Signal::SIGINT | Signal::SIGTERM);
                if signal != Signal::SIGCHLD && !from_terminal {
                    let _ = kill(Pid::from_raw(child.id().cast_signed()), signal);
                }
            }
        }
    }
}

pub(super) fn nudge() {
    let _ = low_level::raise(libc::SIGCHLD);
}

#[expect(unsafe_code, reason = "no safe call reads a signal's disposition")]
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
