//! Asks the person at the terminal whether a call may run.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{FlushArg, tcflush};

use crate::policy::{Answer, Question};
use crate::text::harmless;

/// An approver for [`Policy::with_approver`](crate::Policy::with_approver). With no terminal, nobody answers.
///
/// It reads the terminal itself, never standard input, which belongs to the command.
pub async fn ask_at_terminal(question: Question) -> Answer {
    let by = format!("{} at the terminal", crate::machine::actor());
    match io::stderr().is_terminal().then(|| prompt(&question)) {
        Some(Ok(line)) if matches!(line.trim().to_lowercase().as_str(), "y" | "yes") => Answer::approved(by),
        Some(Ok(line)) if !line.is_empty() => Answer::refused(by),
        _ => Answer::unanswered(),
    }
}

fn prompt(question: &Question) -> io::Result<String> {
    let mut terminal = File::options().read(true).write(true).open("/dev/tty")?;
    // What was typed before the question is no answer to it.
    tcflush(&terminal, FlushArg::TCIFLUSH)?;
    let (rule, reason, call) = (
        harmless(&question.rule_id),
        harmless(&question.reason),
        question.shown_arguments.outline(question.call.tool()),
    );
    write!(terminal, "callseal: rule `{rule}` asks: {reason}\n{call}Run it? [y/N] ")?;
    // Unlike a read, this ends at Ctrl-C. macOS cannot poll a terminal, and goes straight on to the read.
    poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE)?;
    let mut line = String::new();
    BufReader::new(terminal).read_line(&mut line)?;
    Ok(line)
}
