//! Output that is safe for a terminal, and quiet about a closed pipe.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read, Write};

use anstyle::{AnsiColor, Style};
use callseal::text::{harmless, is_active, unmarked};
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use serde::Serialize;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();

/// Writes a message to standard error.
pub fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("callseal: {}\n", harmless(&message.to_string())).as_bytes());
}

/// Runs `write` on standard output. A reader that leaves early, such as `head`, is no error.
pub fn print(
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), callseal::BoxError>,
) -> Result<(), callseal::BoxError> {
    let mut out = io::BufWriter::with_capacity(64 << 10, anstream::stdout());
    match write(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        other => other,
    }
}

/// Writes one line of JSON, with the control characters that JSON lets through escaped as well.
pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> Result<(), callseal::BoxError> {
    for piece in serde_json::to_string(value)?.split_inclusive(is_active) {
        match piece.chars().next_back().filter(|&last| is_active(last)) {
            Some(last) => write!(out, "{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], u32::from(last))?,
            None => out.write_all(piece.as_bytes())?,
        }
    }
    Ok(writeln!(out)?)
}

/// `text` made harmless, and cut to `width` characters.
pub fn clipped(text: &str, width: usize) -> String {
    let start: String = text.chars().take(width + 1).collect();
    let safe = harmless(&start);
    if safe.chars().count() <= width {
        safe.into_owned()
    } else {
        safe.chars().take(width - 1).chain(['…']).collect()
    }
}

/// Reads a secret from standard input, unseen if that is a terminal.
pub fn read_secret() -> Result<String, callseal::BoxError> {
    let (input, mut typed) = (io::stdin(), String::new());
    if input.is_terminal() {
        let usual = tcgetattr(&input)?;
        let mut unseen = usual.clone();
        unseen.local_flags = (usual.local_flags - LocalFlags::ECHO) | LocalFlags::ECHONL;
        tcsetattr(&input, SetArg::TCSANOW, &unseen)?;
        eprint!("Text (not shown): ");
        let read = input.read_line(&mut typed);
        tcsetattr(&input, SetArg::TCSANOW, &usual)?;
        read?;
    } else {
        input.take(1 << 20).read_to_string(&mut typed)?;
    }
    let secret = unmarked(&typed).trim();
    if secret.is_empty() {
        Err("no text was given; pipe it in, as in `printenv TOKEN | callseal …`".into())
    } else {
        Ok(secret.to_owned())
    }
}

/// Waits for this many milliseconds, unless whoever reads standard output leaves first.
pub fn reader_leaves_within(millis: u16) -> bool {
    use nix::poll::{PollFd, PollFlags, poll};
    poll(&mut [PollFd::new(std::os::fd::AsFd::as_fd(&io::stdout()), PollFlags::empty())], millis)
        .is_ok_and(|ready| ready > 0)
}

/// A bar for long work, drawn only on a terminal and gone afterwards.
pub fn progress() -> impl Fn(u64, u64) + Send + Sync {
    let style =
        indicatif::ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left").expect("the template is valid");
    let current = std::sync::Mutex::new(None);
    move |done, total| {
        let mut current = current.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if done < total {
            current
                .get_or_insert_with(|| indicatif::ProgressBar::new(total).with_style(style.clone()))
                .set_position(done);
        } else {
            *current = None;
        }
    }
}
