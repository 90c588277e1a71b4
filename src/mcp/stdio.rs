//! The stdio transport: a thread for each direction, which takes all the lines that have arrived as one commit.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::conversation::Conversation;
use super::from_client::ForServer;
use super::message::{INVALID_REQUEST, PARSE_ERROR, ReplyTo};
use super::server_process::Group;
use super::{Proxy, lock, warn};
use crate::Ending;
use crate::json::Members;
use crate::limits::MAX_MESSAGE;

/// How long a server has to leave after its input ends, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
const GRACE_WITH_CALLS: Duration = Duration::from_secs(5);

#[derive(PartialEq)]
enum Happening {
    ClientGone,
    Stopped,
    ServerExited(ExitStatus),
    OutputEnded,
}

impl Proxy {
    /// Starts `server`, and relays between it and this process's standard streams until either side leaves.
    ///
    /// It takes over SIGHUP, SIGINT and SIGTERM. On return the server and its children are gone.
    pub fn serve_stdio(self, server: &mut Command) -> io::Result<ExitStatus> {
        let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        let (from_client, to_client) = (
            File::from(io::stdin().as_fd().try_clone_to_owned()?),
            File::from(io::stdout().as_fd().try_clone_to_owned()?),
        );
        let (group, mut child) = Group::start(server)?;
        let (to_server, from_server) = (child.stdin.take().expect("piped"), child.stdout.take().expect("piped"));
        let relay =
            Arc::new(Relay { conversation: Conversation::new(&Arc::new(self)), to_client: Mutex::new(to_client) });

        let (happenings, happened) = mpsc::channel();
        let (inward, outward) = (relay.clone(), relay.clone());
        watch(&happenings, move || inward.carry_requests(from_client, to_server));
        watch(&happenings, move || outward.carry_replies(from_server));
        watch(&happenings, move || Happening::ServerExited(child.wait().unwrap_or_default()));
        watch(&happenings, move || signals.forever().next().map_or(Happening::ClientGone, |_| Happening::Stopped));
        // The first thread cannot see the client leave while a stuck server blocks its write.
        watch(&happenings, || {
            while poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::empty())], PollTimeout::NONE).is_err() {}
            Happening::ClientGone
        });

        let (status, client_left_first) = supervise(&relay.conversation, group, &happened);
        let ending = match client_left_first {
            true => Ending::cancelled(),
            false => Ending::failure(format!("the server ended with {status} before it answered"))
                .error_type("server_exited"),
        };
        pollster::block_on(relay.conversation.end(None, &ending));
        let proxy = &relay.conversation.proxy;
        proxy.abandon_tasks();
        // A session that the user names may go on elsewhere.
        if proxy.session.is_none() && lock(&relay.conversation.state).has_called {
            let _ = proxy.recorder.end_session(&proxy.own_session);
        }
        proxy.recorder.drain();
        Ok(status)
    }
}

fn watch(happenings: &Sender<Happening>, work: impl FnOnce() -> Happening + Send + 'static) {
    let happenings = happenings.clone();
    std::thread::spawn(move || happenings.send(work()));
}

/// Waits for the server to exit, and once either side has left helps it to. Also says whether the client left first.
fn supervise(conversation: &Conversation, group: Group, happened: &Receiver<Happening>) -> (ExitStatus, bool) {
    let (mut since, mut signals_sent, mut client_left, mut output_ended) = (None::<Instant>, 0, false, false);
    let status = loop {
        let happening = happened.recv_timeout(if since.is_some() { GRACE / 20 } else { Duration::MAX }).ok();
        match happening {
            Some(Happening::ServerExited(status)) => break status,
            Some(Happening::OutputEnded) => output_ended = true,
            Some(_) => client_left |= !output_ended,
            None => {}
        }
        let may_answer = signals_sent == 0 && !output_ended && conversation.has_open_calls();
        let is_overdue =
            since.get_or_insert_with(Instant::now).elapsed() > if may_answer { GRACE_WITH_CALLS } else { GRACE };
        if is_overdue || happening == Some(Happening::Stopped) {
            group.signal(if signals_sent == 0 { Signal::SIGTERM } else { Signal::SIGKILL });
            (since, signals_sent) = (Some(Instant::now()), signals_sent + 1);
        }
    };
    drop(group);
    // Its last replies may still be in the pipe, or on their way to a slow client.
    while !output_ended && let Ok(happening) = happened.recv_timeout(GRACE_WITH_CALLS) {
        output_ended = matches!(happening, Happening::OutputEnded | Happening::Stopped);
    }
    // A server that fails of its own accord has failed, even if its input had ended.
    (status, client_left && (signals_sent > 0 || status.success()))
}

struct Relay {
    conversation: Arc<Conversation>,
    to_client: Mutex<File>,
}

impl Relay {
    fn carry_requests(&self, from_client: File, mut to_server: impl Write) -> Happening {
        each_burst(from_client, |lines| {
            let mut admissions = Vec::new();
            for (index, line) in lines.iter().enumerate() {
                // Python's text streams end a line there too, and would see another message.
                let has_return = line.is_some_and(|line| line.trim_ascii().contains(&b'\r'));
                let objection = |_: Option<&str>, _: &Members<'_>| {
                    has_return.then(|| (PARSE_ERROR, "a message must not hold a carriage return".into()))
                };
                admissions.push(line.map(|line| self.conversation.admit(line, &objection, index + 1 == lines.len())));
            }
            let (mut passed, mut replies) = (Vec::new(), Vec::new());
            for (line, admission) in lines.iter().zip(admissions) {
                let Some((line, admitted)) = line.zip(admission.map(pollster::block_on)) else {
                    let why = format!("a message is over {} MiB; pass large data as a file", MAX_MESSAGE >> 20);
                    let _ = writeln!(replies, "{}", ReplyTo::new(None, false).error(INVALID_REQUEST, &why));
                    continue;
                };
                match admitted.for_server {
                    ForServer::Unchanged => passed.extend_from_slice(line),
                    ForServer::Part(batch) => _ = writeln!(passed, "{batch}"),
                    ForServer::Nothing => {}
                }
                admitted.for_client.inspect(|reply| _ = writeln!(replies, "{reply}"));
            }
            self.tell_client(&replies);
            // If the server has gone, its exit ends the calls.
            let _ = to_server.write_all(&passed);
        });
        Happening::ClientGone
    }

    fn carry_replies(&self, from_server: impl Read) -> Happening {
        each_burst(from_server, |lines| {
            let observe = |(index, line): (usize, &Option<&[u8]>)| {
                Some(self.conversation.observe((*line)?, index + 1 == lines.len()))
            };
            let (observations, mut passed) = (lines.iter().enumerate().map(observe).collect::<Vec<_>>(), Vec::new());
            for (line, observation) in lines.iter().zip(observations) {
                match line.zip(observation.map(pollster::block_on)) {
                    Some((line, None)) => passed.extend_from_slice(line),
                    Some((_, Some(replacement))) => _ = writeln!(passed, "{replacement}"),
                    None => {
                        self.conversation.saw_unreadable();
                        warn(format_args!(
                            "the server sent a message of over {} MiB, which was dropped",
                            MAX_MESSAGE >> 20
                        ));
                    }
                }
            }
            self.tell_client(&passed);
        });
        Happening::OutputEnded
    }

    /// Outcomes are still recorded after the client has stopped listening.
    fn tell_client(&self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let _ = lock(&self.to_client).write_all(bytes);
        }
    }
}

/// Hands over the whole lines of each read, with their line ends. `None` stands for one past the limit.
fn each_burst(mut stream: impl Read, mut take: impl FnMut(&[Option<&[u8]>])) {
    const READ: usize = 64 << 10;
    let (mut held, mut chunk, mut is_overlong) = (Vec::new(), vec![0; READ], false);
    loop {
        let read = match stream.read(&mut chunk) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            read => read.unwrap_or(0),
        };
        let end = if read == 0 { Some(0) } else { memchr::memrchr(b'\n', &chunk[..read]).map(|end| end + 1) };
        held.extend_from_slice(&chunk[..end.unwrap_or(read)]);
        if let Some(end) = end {
            let (mut lines, mut start) = (Vec::new(), 0);
            for end in memchr::memchr_iter(b'\n', &held).map(|at| at + 1).chain([held.len()]) {
                lines.extend((start < end).then(|| (!std::mem::take(&mut is_overlong)).then_some(&held[start..end])));
                start = end;
            }
            take(&lines);
            held.clear();
            held.shrink_to(2 * READ);
            held.extend_from_slice(&chunk[end..read]);
        } else if held.len() > MAX_MESSAGE {
            (held, is_overlong) = (Vec::new(), true);
        }
        if read == 0 {
            return;
        }
    }
}
