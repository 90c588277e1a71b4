//! Copies a child's stream to ours as it comes, and keeps it for the record.

use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd;

use crate::Captured;

/// The largest pipe that Linux gives by default, so that one read empties it.
const CHUNK: usize = 1 << 20;

/// Copies until `source` ends, or until a moment after `exited` closes.
pub(super) fn copy(source: OwnedFd, sink: impl AsFd, exited: &PipeReader) -> Captured {
    let (mut captured, mut chunk, mut deadline) = (Captured::default(), vec![0; CHUNK], None::<Instant>);
    loop {
        let mut watched = [source.as_fd(), exited.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let _ = match left {
            None => poll(&mut watched, PollTimeout::NONE),
            Some(left) => poll(&mut watched[..1], PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)),
        };
        let [readable, has_exited] = watched.map(|fd| fd.any() == Some(true));
        if has_exited {
            deadline = Some(Instant::now() + Captured::LINGER);
        }
        if readable {
            match unistd::read(&source, &mut chunk) {
                Err(Errno::EINTR) => continue,
                Ok(0) | Err(_) => return captured,
                Ok(length) => {
                    captured.push(&chunk[..length]);
                    // Returning closes the pipe, so the child learns that its reader has gone.
                    if write_all(sink.as_fd(), &chunk[..length]).is_err() {
                        return captured;
                    }
                }
            }
        }
        if left.is_some_and(|left| left.is_zero()) {
            captured.leave_open();
            hand_over(source, sink.as_fd());
            return captured;
        }
    }
}

fn write_all(sink: BorrowedFd<'_>, mut bytes: &[u8]) -> nix::Result<()> {
    while !bytes.is_empty() {
        match unistd::write(sink, bytes) {
            Ok(written) => bytes = &bytes[written..],
            // Node leaves the pipes that it shares non-blocking.
            Err(Errno::EAGAIN | Errno::EINTR) => {
                drop(poll(&mut [PollFd::new(sink, PollFlags::POLLOUT)], PollTimeout::NONE))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A background process still holds the stream. `cat` keeps it flowing once we are gone.
fn hand_over(source: OwnedFd, sink: BorrowedFd<'_>) {
    let _ = sink
        .try_clone_to_owned()
        .and_then(|sink| Command::new("cat").stdin(source).stdout(sink).stderr(Stdio::null()).spawn());
}
