//! Copies a child's stream to ours as it comes, and keeps it for the record.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd;

use crate::Captured;

/// The largest pipe that Linux gives by default, so that one read empties it.
const CHUNK: usize = 1 << 20;

/// A copy in progress on a thread of its own.
#[derive(Clone, Default)]
pub(super) struct Tee(Arc<Mutex<Progress>>);

#[derive(Default)]
struct Progress {
    captured: Captured,
    unwritten: Option<Errno>,
    is_done: bool,
}

impl Tee {
    pub fn start(
        source: OwnedFd,
        sink: impl AsFd + Send + 'static,
        exited: Arc<PipeReader>,
        saved: Option<File>,
    ) -> Self {
        let tee = Self::default();
        let shared = tee.clone();
        std::thread::spawn(move || {
            copy(source, sink, &exited, saved.as_ref(), &shared);
            if let Some(Err(cause)) = saved.map(|file| file.sync_data()) {
                shared.progress().unwritten = Errno::try_from(cause).ok();
            }
            shared.progress().is_done = true;
            super::signals::nudge();
        });
        tee
    }

    pub fn is_done(&self) -> bool {
        self.progress().is_done
    }

    /// What has been read so far. A failure to pass it on goes in `unwritten`.
    pub fn finish(self, unwritten: &mut Option<io::Error>) -> Captured {
        let mut progress = std::mem::take(&mut *self.progress());
        if !progress.is_done {
            progress.captured.leave_open();
        }
        *unwritten = unwritten.take().or(progress.unwritten.map(Into::into));
        progress.captured
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Copies until `source` ends, or until a moment after `exited` closes.
fn copy(source: OwnedFd, sink: impl AsFd, exited: &PipeReader, saved: Option<&File>, tee: &Tee) {
    let (mut chunk, mut deadline) = (vec![0; CHUNK], None::<Instant>);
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
                Ok(0) | Err(_) => return,
                Ok(length) => {
                    tee.progress().captured.push(&chunk[..length]);
                    // Returning closes the pipe, so the child learns that its reader has gone.
                    if let Err(cause) = saved
                        .map(File::as_fd)
                        .into_iter()
                        .chain([sink.as_fd()])
                        .try_for_each(|to| write_all(to, &chunk[..length]))
                    {
                        let mut progress = tee.progress();
                        progress.captured.leave_open();
                        progress.unwritten = Some(cause).filter(|&cause| cause != Errno::EPIPE);
                        return;
                    }
                }
            }
        }
        if left.is_some_and(|left| left.is_zero()) {
            tee.progress().captured.leave_open();
            return hand_over(source, sink.as_fd());
        }
    }
}

fn write_all(sink: BorrowedFd<'_>, mut bytes: &[u8]) -> nix::Result<()> {
    while !bytes.is_empty() {
        match unistd::write(sink, bytes) {
            Ok(written) => bytes = &bytes[written..],
            // Node leaves the pipes that it shares non-blocking.
            Err(Errno::EAGAIN | Errno::EINTR) => {
                _ = poll(&mut [PollFd::new(sink, PollFlags::POLLOUT)], PollTimeout::NONE)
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
