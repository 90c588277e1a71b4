//! Runs a child process as a tool.

use std::io;
use std::pin::pin;
use std::process::Stdio;

use futures_util::future::{Either, select, try_join};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::ToolError;
use crate::trace::TraceParent;
use crate::{BoxError, Captured, Output, ProcessOutput};

/// Kills the child and all that it started, unless it has been waited for.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id() {
            let _ = killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL);
        }
    }
}

pub(super) async fn run(mut command: std::process::Command, parent: TraceParent) -> Result<Output, BoxError> {
    parent.pass_to(&mut command);
    let program = command.get_program().to_string_lossy().into_owned();
    let output = capture(command.into()).await.map_err(|cause| ToolError::Process { program, cause })?;
    if output.status.success() { Ok(output.into()) } else { Err(output.into()) }
}

async fn capture(mut command: Command) -> io::Result<ProcessOutput> {
    let mut group =
        Group(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?);
    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
    let (status, streams_ended) = {
        let reading =
            pin!(try_join(read(group.0.stdout.take(), &mut stdout), read(group.0.stderr.take(), &mut stderr)));
        match select(reading, pin!(group.0.wait())).await {
            Either::Left((read, exiting)) => (read.and(exiting.await)?, true),
            Either::Right((status, reading)) => {
                (status?, tokio::time::timeout(Captured::LINGER, reading).await.ok().transpose()?.is_some())
            }
        }
    };
    if !streams_ended {
        stdout.leave_open();
    }
    Ok(ProcessOutput { status, stdout, stderr })
}

async fn read(stream: Option<impl AsyncRead + Unpin>, captured: &mut Captured) -> io::Result<()> {
    let Some(mut stream) = stream else { return Ok(()) };
    let mut chunk = Vec::with_capacity(64 << 10);
    while stream.read_buf(&mut chunk).await? > 0 {
        captured.push(&chunk);
        chunk.clear();
    }
    Ok(())
}
