//! A server and its children, in a process group that cannot outlive the proxy.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// The group's leader is a shell that waits on a pipe from us. However we end, SIGKILL included, the pipe
/// closes and it kills the group. While it lives, the group's id cannot pass to a stranger.
pub(super) struct Group(Child);

impl Group {
    pub fn start(server: &mut Command) -> std::io::Result<(Self, Child)> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "trap '' HUP INT TERM; read _; kill -KILL 0"]).env_clear().process_group(0);
        let group = Self(leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let server = server.process_group(group.id().as_raw()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok((group, server))
    }

    pub fn signal(&self, signal: Signal) {
        let _ = killpg(self.id(), signal);
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.0.id().cast_signed())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        let _ = self.0.wait();
    }
}
