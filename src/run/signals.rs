//! Passes signals on to the child, and outlives them so that the outcome gets recorded.

use std::io;
use std::process::{Child, ExitStatus};

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

const RELAYED: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

pub(super) struct Relay(SignalsInfo<WithOrigin>);

impl Relay {
    pub fn install() -> io::Result<Self> {
        // Catching an ignored signal would undo `nohup` for the child.
        let caught = RELAYED.into_iter().filter(|&signal| !is_ignored(signal)).chain([Signal::SIGCHLD]);
        SignalsInfo::new(caught.map(|signal| signal as i32)).map(Self)
    }

    /// Relays and waits on one thread, so that no signal goes to a process id that has been reused.
    pub fn until_exit(mut self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for origin in self.0.wait() {
                let signal = Signal::try_from(origin.signal)?;
                // The terminal sends Ctrl-C and Ctrl-\ to the child itself, and twice would mean more.
                let from_terminal = origin.process.is_none() && matches!(signal, Signal::SIGINT | Signal::SIGQUIT);
                if signal != Signal::SIGCHLD && !from_terminal {
                    let _ = kill(Pid::from_raw(child.id().cast_signed()), signal);
                }
            }
        }
    }
}

#[expect(unsafe_code, reason = "no safe call reads a signal's disposition")]
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
