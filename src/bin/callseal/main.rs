//! The `callseal` command. Each subcommand has a file, and the work is the library's.

mod anchor;
mod broker;
mod close;
mod collect;
mod demo;
mod doctor;
mod erase;
mod evidence;
mod export;
mod filters;
mod fleet;
mod hook;
mod init;
mod install;
mod key;
mod log;
mod mcp;
mod note;
mod options;
mod policy;
mod prove;
mod report;
mod run;
mod ship;
mod show;
mod table;
mod terminal;
mod trace;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::options::Options;

type Outcome = Result<ExitCode, callseal::BoxError>;

/// A flight recorder for AI agents: it records each tool call before it runs, and says what the record proves.
#[derive(Parser)]
#[command(
    name = "callseal",
    version,
    after_help = "Start with `callseal run -- ls`, then `callseal log` and `callseal verify`."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

/// `callseal hook`, parsed apart: setting up every other subcommand would take a tenth of its time.
#[derive(Parser)]
struct HookCli {
    #[command(flatten)]
    hook: hook::Hook,
    #[command(flatten)]
    options: Options,
}

fn parse() -> Result<Cli, clap::Error> {
    let mut words = std::env::args_os().skip(1).peekable();
    let alone = words.peek().is_some_and(|word| word == "hook").then(|| HookCli::try_parse_from(words));
    match alone {
        Some(Ok(HookCli { hook, options })) => Ok(Cli { command: Command::Hook(hook), options }),
        _ => Cli::try_parse(),
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run a command, and record it and its output
    Run(run::Run),
    /// Record a coding agent's tool calls, by adding hooks to its settings
    Install(install::Install),
    /// Take callseal out of an agent's settings again
    Uninstall(install::Uninstall),
    /// Stand between an MCP client and its server, and record each tool call
    Mcp(mcp::Mcp),
    /// Rule on and record one event from a coding agent; `install` sets this up
    Hook(hook::Hook),
    /// List the newest calls, or search for some
    Log(log::Log),
    /// Print one call in full
    Show(show::Show),
    /// Check a ledger, and say what it proves
    Verify(verify::Verify),
    /// Write a web page of the calls and what the ledger proves, as one file
    Report(report::Report),
    /// Serve that page live, on this machine only
    View(report::View),
    /// Pack the ledger for someone else, or for a spreadsheet
    Export(export::Export),
    /// Remove calls' arguments and results for good, and keep the chain
    Erase(erase::Erase),
    /// Start a ledger with a chosen case id or mode, or replace a damaged one
    Init(init::Init),
    /// Register evidence, or check it
    #[command(subcommand)]
    Evidence(evidence::Evidence),
    /// Add an examiner's note, or a transfer of custody
    Note(note::Note),
    /// End the case: check the evidence, and sign and anchor a last checkpoint
    Close(close::Close),
    /// Sign a checkpoint, and publish it where this host cannot take it back
    Anchor(anchor::Anchor),
    /// Write a proof of one entry, or of one checkpoint extending another
    Prove(prove::Prove),
    /// Follow the ledger, and publish its entries to NATS JetStream
    Ship(ship::Ship),
    /// Take what hosts have shipped into a folder of mirrors
    Collect(collect::Collect),
    /// See how all shipped ledgers stand
    Fleet(fleet::FleetCommand),
    /// Check a policy, explain a ruling, or try a policy on recorded calls
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Show or rotate the ledger's key
    #[command(subcommand)]
    Key(key::Key),
    /// Send spans to a tracing collector
    #[command(subcommand)]
    Trace(trace::Trace),
    /// Check the set-up, and say how to mend it
    Doctor(doctor::Doctor),
    /// Record a few calls in a scratch folder, tamper with copies, and show what `verify` says
    Demo(demo::Demo),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let Cli { command, options } = match parse() {
        Ok(cli) => cli,
        // Under `run`, clap's usual 2 could be taken for the command's own status.
        Err(error) if error.use_stderr() && names_run() => {
            let _ = error.print();
            return run::FAILED.into();
        }
        Err(error) => error.exit(),
    };
    let on_error = if matches!(command, Command::Run(_) | Command::Mcp(_)) { run::FAILED } else { 2 };
    let outcome = match command {
        Command::Run(run) => run.execute(&options),
        Command::Install(install) => install.execute(&options),
        Command::Uninstall(uninstall) => uninstall.execute(),
        Command::Mcp(mcp) => mcp.execute(&options),
        Command::Hook(hook) => hook.execute(&options),
        Command::Log(log) => log.execute(&options),
        Command::Show(show) => show.execute(&options),
        Command::Verify(verify) => verify.execute(&options),
        Command::Init(init) => init.execute(&options),
        Command::Ship(ship) => ship.execute(&options),
        Command::Collect(collect) => collect.execute(&options),
        Command::Fleet(fleet) => fleet.execute(),
        Command::Policy(policy) => policy.execute(&options),
        Command::Anchor(anchor) => anchor.execute(&options),
        Command::Prove(prove) => prove.execute(&options),
        Command::Evidence(evidence) => evidence.execute(&options),
        Command::Note(note) => note.execute(&options),
        Command::Close(close) => close.execute(&options),
        Command::Key(key) => key.execute(&options),
        Command::Trace(trace) => trace.execute(&options),
        Command::Doctor(doctor) => doctor.execute(&options),
        Command::Demo(demo) => demo.execute(),
        Command::Report(report) => report.execute(&options),
        Command::View(view) => view.execute(&options),
        Command::Export(export) => export.execute(&options),
        Command::Erase(erase) => erase.execute(&options),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        terminal::say(error);
        on_error.into()
    })
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "callseal", &mut script);
    terminal::print(|out| Ok(out.write_all(&script)?)).map(|()| ExitCode::SUCCESS)
}

fn names_run() -> bool {
    Cli::command().ignore_errors(true).try_get_matches().is_ok_and(|matches| matches.subcommand_name() == Some("run"))
}
