//! `callseal run`

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};

use callseal::case::Phase;
use callseal::run::{CommandLine, Ran, ask_at_terminal};
use callseal::{CallError, ToolCall};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::terminal::say;
use crate::{Options, Outcome};

pub const FAILED: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
#[command(
    after_help = "Exits as the command does; 126 if it was denied or cannot be executed, 127 if it was not found, \
    and 125 if callseal failed."
)]
pub struct Run {
    /// The session that the call belongs to
    #[arg(long, env = "CALLSEAL_SESSION", value_name = "ID", hide_env_values = true)]
    session: Option<String>,
    /// The agent that makes the call
    #[arg(long, env = "CALLSEAL_AGENT", value_name = "NAME", hide_env_values = true)]
    agent: Option<String>,
    /// A label to record with the call; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// collection, examination, analysis or reporting; needs a ledger that was started for a case
    #[arg(long)]
    phase: Option<Phase>,
    /// The tool's version, as you declare it [default: its file's SHA-256]
    #[arg(long, value_name = "TEXT")]
    tool_version: Option<String>,
    /// A file or folder that the command makes, to record its SHA-256; may be repeated
    #[arg(long, value_name = "PATH")]
    output: Vec<PathBuf>,
    /// Keep both streams whole and unredacted in this folder, and record their SHA-256
    #[arg(long, value_name = "DIR")]
    save_output: Option<PathBuf>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

fn label(typed: &str) -> Result<(String, String), &'static str> {
    typed.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

impl Run {
    pub fn execute(self, options: &Options) -> Outcome {
        if let Some((name, _)) =
            self.label.iter().find(|(name, _)| self.label.iter().filter(|(other, _)| other == name).count() > 1)
        {
            return Err(format!("the label `{name}` is given twice; give each a name of its own").into());
        }
        let home = options.home()?;
        let policy = options.policy(&home)?.with_approver(ask_at_terminal);
        let recorder = if self.phase.is_some() { options.case_recorder(home) } else { options.recorder(home) }
            .map_err(CallError::NotRecorded)?;
        let command =
            self.output.into_iter().fold(CommandLine::new(&self.command[0], &self.command[1..]), CommandLine::output);
        let command = self.save_output.into_iter().fold(command, CommandLine::save_output);
        let call = self.label.into_iter().fold(command.call(), |call, (name, value)| call.label(name, value));
        let call = self.session.into_iter().fold(call, ToolCall::session);
        let call = self.agent.into_iter().fold(call, ToolCall::agent);
        let call = self.phase.into_iter().fold(call, ToolCall::phase);
        let call = self.tool_version.into_iter().fold(call, ToolCall::tool_version);

        let result = command.run(&recorder, &policy, &call);
        for item in recorder.evidence_seen().iter().filter(|item| !item.state.is_sound()) {
            say(format_args!("evidence {} is recorded as {}; run `callseal evidence check`", item.id, item.state));
        }
        if let Some(receipt) = result.as_ref().map_or_else(CallError::receipt, |ran| Some(ran.receipt)) {
            crate::trace::send_in_background(options, &recorder, &receipt);
        }
        match result {
            Ok(Ran { unwritten: Some(cause), .. }) => {
                Err(format!("the command ran and is recorded, but its output could not be passed on: {cause}").into())
            }
            Ok(ran) => {
                ran.not_made.iter().for_each(|why| say(format_args!("an output has no digest: {why}")));
                Ok(exit_as(ran.status))
            }
            Err(CallError::Denied(denial)) => {
                say(format_args!("{denial} (entry {})", denial.receipt.seq));
                Ok(CANNOT_RUN.into())
            }
            Err(CallError::Failed { error, .. }) => {
                say(format_args!("could not run {}: {error}", call.tool()));
                Ok(error.downcast_ref().map_or(CANNOT_RUN.into(), not_started))
            }
            Err(error) => Err(error.into()),
        }
    }
}

pub fn not_started(cause: &io::Error) -> ExitCode {
    if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }.into()
}

pub fn exit_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().map_or(FAILED, |code| code as u8));
    };
    // A shell leaves its loop only if we die of the signal too. Others could dump our keys in a core file.
    if [SIGHUP, SIGINT, SIGKILL, SIGTERM].contains(&signal) {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(128 + signal as u8)
}
