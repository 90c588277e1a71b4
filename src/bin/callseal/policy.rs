//! `callseal policy`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use callseal::entry::Effect;
use callseal::policy::{Ruling, Scene};
use callseal::read::Reader;
use callseal::run::CommandLine;
use callseal::text::{count, harmless};
use callseal::{BoxError, Home, Json, Mode, ToolCall};

use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, clipped, json_line, print};
use crate::{Options, Outcome};

#[derive(clap::Subcommand)]
pub enum Policy {
    /// Check that a policy loads, and list its rules
    Check {
        /// [default: the policy in use]
        file: Option<PathBuf>,
    },
    /// Say how one call would be ruled on, without running or recording it
    #[command(after_help = "Exits 0 if the call would run, and 1 if it would be denied or asked about.")]
    Explain(Explain),
    /// List the recorded calls that a policy would have ruled on differently
    Replay {
        /// [default: the policy in use]
        file: Option<PathBuf>,
        /// Print a line of JSON for each changed call
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("call").required(true).args(["tool", "shell", "command"]))]
pub struct Explain {
    /// A tool's name
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// That tool's arguments
    #[arg(long, alias = "args", value_name = "JSON", default_value = "{}", requires = "tool")]
    arguments: String,
    /// A line for a shell
    #[arg(long, value_name = "LINE")]
    shell: Option<String>,
    /// The agent that would make the call
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    /// A command, as for `run`
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Policy {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let named = |file: Option<PathBuf>| -> Result<_, BoxError> {
            let file = file
                .or_else(|| options.policy_file(&home))
                .ok_or("no policy is named; give a file, or a preset: coding, forensic")?;
            Ok((callseal::Policy::load(&file)?, file))
        };
        match self {
            Self::Check { file } => check(named(file)?),
            Self::Explain(explain) => {
                if options.policy_file(&home).is_none() {
                    crate::terminal::say(
                        "no policy is named, so only the always-on rules apply; name one with --policy",
                    );
                }
                explain.execute(&options.policy(&home)?, &scene(options, &home)?, &home)
            }
            Self::Replay { file, json } => {
                replay(&named(file)?.0, &options.reader(&home)?, &scene(options, &home)?, json)
            }
        }
    }
}

fn scene(options: &Options, home: &Home) -> Result<Scene, BoxError> {
    let ledger = options.ledger(home)?;
    let reader = Reader::open(&ledger, home).ok();
    let scene = Scene::new(
        &ledger,
        reader.as_ref().and_then(|reader| reader.case().ok()).map_or(Mode::Cloud, |case| case.mode),
        home,
    );
    scene.set_evidence(&reader.map(|reader| reader.evidence()).transpose()?.unwrap_or_default());
    Ok(scene)
}

fn styled(effect: Effect) -> String {
    let style = match effect {
        Effect::Allow => GOOD,
        Effect::Ask => DOUBTFUL,
        Effect::Deny => BAD,
    };
    format!("{style}{effect:5}{style:#}")
}

fn check((policy, file): (callseal::Policy, PathBuf)) -> Outcome {
    // A rule with several spellings has one id.
    let mut listed: Vec<_> = policy.rules().collect();
    listed.dedup();
    print(|out| {
        let (rules, shadow) = (
            count(listed.len() as u64, "rule", "rules"),
            if policy.is_shadow() { ", as a shadow that stops nothing" } else { "" },
        );
        writeln!(out, "{} loads, with {rules}{shadow}.", harmless(&file.to_string_lossy()))?;
        listed.iter().try_for_each(|&(id, effect)| writeln!(out, "  {}  {}", styled(effect), harmless(id)))?;
        Ok(writeln!(out, "  {}  {FAINT}anything else{FAINT:#}", styled(policy.default_effect()))?)
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Explain {
    fn execute(self, policy: &callseal::Policy, scene: &Scene, home: &Home) -> Outcome {
        let call = match (self.tool, self.shell) {
            (Some(tool), _) => ToolCall::new(tool, Json::parse(self.arguments)?),
            (_, Some(line)) => CommandLine::new("sh", ["-c", &line]).call(),
            _ => CommandLine::new(&self.command[0], &self.command[1..]).call(),
        };
        let explanation = policy.explain(&self.agent.into_iter().fold(call, ToolCall::agent), scene, &home.redactor()?);
        let Ruling { effect, rule_id, reason, shadow, unread, .. } = &explanation.ruling;
        print(|out| {
            if self.json {
                return json_line(out, &explanation);
            }
            let by = rule_id.as_ref().map_or("by default".to_owned(), |id| format!("by rule `{id}`"));
            writeln!(out, "{} {}", styled(*effect), harmless([by.as_str(), reason].join(": ").trim_end_matches(": ")))?;
            let notes = [
                shadow.then(|| "the policy is a shadow, so the call would run".to_owned()),
                unread.map(|unread| format!("flagged as {unread}")),
            ];
            Ok(notes
                .iter()
                .flatten()
                .chain(&explanation.findings)
                .try_for_each(|line| writeln!(out, "  {}", harmless(line)))?)
        })?;
        Ok(if *effect == Effect::Allow || *shadow { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn replay(policy: &callseal::Policy, reader: &Reader, scene: &Scene, json: bool) -> Outcome {
    print(|out| {
        let totals = reader.replay(policy, scene, |change| {
            if json {
                return json_line(out, &change);
            }
            let (before, rule) = (
                change.call.prefix.ruling.unwrap_or(Effect::Allow),
                clipped(change.now.rule_id.as_deref().unwrap_or("(default)"), 32),
            );
            let call = clipped(
                &format!(
                    "{}: {}",
                    change.call.prefix.tool.as_deref().unwrap_or_default(),
                    change.call.arguments_in_short()
                ),
                90,
            );
            Ok(writeln!(
                out,
                "{:>6}  {} → {}  {rule:20}  {call}",
                change.call.prefix.seq,
                styled(before),
                styled(change.now.effect)
            )?)
        })?;
        let skipped = if totals.skipped > 0 {
            format!(" {} could not be replayed.", count(totals.skipped, "entry", "entries"))
        } else {
            String::new()
        };
        let summary = format!(
            "{} of {} would be ruled on differently.{skipped}",
            totals.changed,
            count(totals.calls, "call", "calls")
        );
        if json {
            crate::terminal::say(summary)
        } else {
            writeln!(out, "{summary}")?
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}
