//! Runs a helper program, such as gpg, so that it can neither hang us nor leave secrets in memory.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use zeroize::Zeroizing;

/// Feeds `input` to `command` and returns its output. A failure's text is the program's own.
pub(crate) fn run(command: &mut Command, input: &[u8], limit: Duration) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().expect("piped");
    let input = Zeroizing::new(input.to_vec());
    // Not scoped: a daemon that the program starts may hold a pipe open for good.
    std::thread::spawn(move || stdin.write_all(&input));
    let (output, errors) = (read_in_background(child.stdout.take()), read_in_background(child.stderr.take()));
    let Ok(output) = output.recv_timeout(limit) else {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("it gave no answer in {} s", limit.as_secs())));
    };
    let status = child.wait()?;
    if status.success() {
        return Ok(output);
    }
    let errors = errors.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
    let lines: Vec<_> = String::from_utf8_lossy(&errors)
        .lines()
        .map(|line| line.trim().to_owned())
        .filter(|line| !line.is_empty())
        .collect();
    Err(io::Error::other(if lines.is_empty() {
        format!("it ended with {status}")
    } else {
        lines[lines.len().saturating_sub(3)..].join("; ")
    }))
}

fn read_in_background(stream: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Zeroizing<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        // A key fits without the buffer moving, so no unzeroed copy of it is left.
        let mut bytes = Zeroizing::new(Vec::with_capacity(8 << 10));
        let _ = stream.expect("piped").read_to_end(&mut bytes);
        sender.send(bytes)
    });
    receiver
}
