//! `callseal install` and `callseal uninstall`

use std::path::PathBuf;
use std::process::ExitCode;

use callseal::hook::{
    Host, Installed, Scope, SettingsFile, add_hooks, remove_hooks, try_out, unwrap_servers, wrap_servers,
};
use callseal::text::{harmless, shell_word};
use callseal::{BoxError, Error, Policy};

use crate::options::path_text;
use crate::terminal::{print, say};
use crate::{Options, Outcome};

#[derive(clap::Args)]
pub struct Target {
    /// claude, codex, gemini or cursor
    #[arg(required_unless_present = "mcp_config")]
    agent: Option<Host>,
    /// user, or project for the current folder
    #[arg(long, default_value = "user")]
    scope: Scope,
    /// An MCP client's JSON settings, whose servers go through `callseal mcp`; may be repeated
    #[arg(long, value_name = "FILE")]
    mcp_config: Vec<PathBuf>,
    /// Print each file as it would become, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Target {
    /// The files to edit, each once, with whether it holds the hooks and whether it lists servers.
    fn files(&self) -> Result<Vec<(SettingsFile, Option<Host>, bool)>, BoxError> {
        let hooks = self
            .agent
            .map(|host| Ok::<_, BoxError>(host.settings_path(self.scope, &std::env::current_dir()?)?))
            .transpose()?;
        let same = |one: &PathBuf, other: &PathBuf| {
            one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
        };
        let mut files = Vec::<(SettingsFile, _, _)>::new();
        for path in hooks.iter().chain(&self.mcp_config) {
            if files.iter().all(|(file, ..)| !same(&file.path().to_owned(), path)) {
                let host = self.agent.filter(|_| hooks.as_ref() == Some(path));
                files.push((SettingsFile::open(path)?, host, self.mcp_config.iter().any(|named| same(named, path))));
            }
        }
        Ok(files)
    }

    fn save(&self, file: &SettingsFile, done: &str, unchanged: &str) -> Result<(), BoxError> {
        let path = harmless(&file.path().to_string_lossy()).into_owned();
        if !self.dry_run {
            file.save()?;
        }
        print(|out| {
            Ok(match (file.is_changed(), self.dry_run) {
                (false, _) => writeln!(out, "{unchanged} {path}; nothing was changed."),
                (true, false) => writeln!(out, "{done} {path}."),
                (true, true) => {
                    writeln!(out, "{path} would become:")?;
                    file.text().replace('\t', "    ").lines().try_for_each(|line| writeln!(out, "{}", harmless(line)))
                }
            }?)
        })
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "The home, ledger, policy and key file that a flag or a variable names now are written into the hooks."
)]
pub struct Install {
    #[command(flatten)]
    target: Target,
}

impl Install {
    pub fn execute(self, options: &Options) -> Outcome {
        let (target, home) = (&self.target, options.home()?);
        let (program, flags) = (path_text(own_path()?)?, options.as_flags()?);
        let command = |words: &[&str]| {
            [&*program].iter().chain(words).map(|word| (*word).to_owned()).chain(flags.clone()).collect::<Vec<_>>()
        };
        options.policy(&home)?;
        let files = target.files()?;
        for (file, host, lists_servers) in &files {
            host.map(|host| add_hooks(file, host, &command(&["hook", host.as_str()]))).transpose()?;
            for server in if *lists_servers { wrap_servers(file, &command(&["mcp"]))? } else { Vec::new() } {
                say(format_args!(
                    "`{server}` is not started by a `command` with `args` that are all text, so it is not recorded; for a URL, see `callseal mcp --upstream`"
                ));
            }
        }

        let starter = home.usual_policy().filter(|_| options.policy_file(&home).is_none());
        if !target.dry_run {
            // Opened here first: starting a ledger may need the terminal that a hook lacks.
            let (recorder, host) = (options.recorder(home.clone())?, target.agent.unwrap_or(Host::Claude));
            let seq = try_out(host, &command(&["hook", host.as_str()]), recorder.dir(), &home)?;
            let ledger = recorder.dir().to_string_lossy();
            print(|out| Ok(writeln!(out, "A trial call is entry {seq} in {}.", harmless(&ledger))?))?;
            starter.iter().try_for_each(|path| Policy::start(path))?;
        }
        if let Some(path) = starter {
            let verb = if target.dry_run { "would start" } else { "starts" };
            print(|out| Ok(writeln!(out, "{} {verb} you on the `coding` rules.", harmless(&path.to_string_lossy()))?))?;
        }
        files.iter().try_for_each(|(file, ..)| target.save(file, "Added callseal to", "callseal is already in"))?;
        if !target.dry_run {
            let installed = target.agent.map(Installed::find).unwrap_or_default();
            if let Some(problem) = installed.iter().find_map(|found| found.problem.as_ref()) {
                return Err(format!("the agent will not run the hooks here: {problem}").into());
            }
            if let [of_user, _] = &installed[..] {
                say(format_args!(
                    "the user's and this project's settings both have hooks, so calls here may be recorded twice; `callseal uninstall {}` leaves the project's",
                    of_user.host
                ));
            }
            let log = flags
                .iter()
                .skip_while(|flag| *flag != "--ledger")
                .take(2)
                .fold("log".to_owned(), |log, word| format!("{log} {}", shell_word(word)));
            let step = target.agent.map_or("Restart the MCP client", Host::next_step);
            print(|out| Ok(writeln!(out, "{step}. Then `callseal {}` lists its calls.", harmless(&log))?))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The path on `PATH` if that leads here: a package manager keeps the link, and moves what is behind it.
fn own_path() -> std::io::Result<PathBuf> {
    let (this, search) = (std::env::current_exe()?.canonicalize()?, std::env::var_os("PATH").unwrap_or_default());
    let mut links = std::env::split_paths(&search).map(|dir| dir.join("callseal"));
    Ok(links.find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == this)).unwrap_or(this))
}

#[derive(clap::Args)]
pub struct Uninstall {
    #[command(flatten)]
    target: Target,
}

impl Uninstall {
    /// Reads nothing of callseal's own, so that it works whatever is broken.
    pub fn execute(self) -> Outcome {
        let files = self.target.files()?;
        files.iter().try_for_each(|(file, host, lists_servers)| {
            host.inspect(|_| remove_hooks(file));
            if *lists_servers { unwrap_servers(file) } else { Ok::<_, Error>(()) }
        })?;
        files.iter().try_for_each(|(file, ..)| self.target.save(file, "Took callseal out of", "callseal is not in"))?;
        for left in
            self.target.agent.into_iter().flat_map(Installed::find).filter(|left| left.scope != self.target.scope)
        {
            say(format_args!(
                "it is still in {}; `callseal {}` takes it out there",
                left.file.display(),
                left.scope.command("uninstall", left.host)
            ));
        }
        Ok(ExitCode::SUCCESS)
    }
}
