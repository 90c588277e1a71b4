//! The flags that every subcommand takes, and what they open.

use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use callseal::anchor::Places;
use callseal::read::Reader;
use callseal::{Error, Home, Policy, Recorder, RecorderBuilder};

use crate::terminal::say;

#[derive(clap::Args)]
#[command(next_help_heading = "Where things are")]
pub struct Options {
    /// The folder of keys, known heads and settings [env: CALLSEAL_HOME]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The ledger's folder [env: CALLSEAL_LEDGER]
    #[arg(long, global = true, value_name = "DIR")]
    ledger: Option<PathBuf>,
    /// The case that the ledger must hold; with `init`, the id of the new one
    #[arg(long, global = true, env = "CALLSEAL_CASE", hide_env_values = true, value_name = "ID")]
    pub case: Option<String>,
    /// The policy: a file, or a preset (coding, forensic) [env: CALLSEAL_POLICY]
    #[arg(long, global = true, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// A file that holds the key, such as a mounted secret; may be repeated [env: CALLSEAL_KEY_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    key_file: Vec<PathBuf>,
    /// A path or URL that holds anchors; may be repeated [env: CALLSEAL_ANCHORS]
    #[arg(long, global = true, value_name = "PLACE")]
    anchors: Vec<String>,
    /// How many of the named witnesses must agree [default: all]
    #[arg(long, global = true, value_name = "N")]
    quorum: Option<NonZeroUsize>,
}

impl Options {
    pub fn home(&self) -> Result<Home, Error> {
        let mut home = Home::for_flags(self.home.as_deref(), &self.key_file)?;
        if !self.anchors.is_empty() {
            home = home.with_anchors(Places::parse(&self.anchors)?);
        }
        match self.quorum {
            Some(quorum) => Ok(home.clone().with_anchors(home.places()?.quorum(quorum.get()))),
            None => Ok(home),
        }
    }

    pub fn home_with_progress(&self) -> Result<Home, Error> {
        Ok(self.home()?.with_progress(crate::terminal::progress()))
    }

    pub fn named_or_ledger(&self, path: Option<PathBuf>, home: &Home) -> Result<PathBuf, Error> {
        path.map_or_else(|| self.ledger(home), |path| self.of_case(path, home))
    }

    pub fn ledger(&self, home: &Home) -> Result<PathBuf, Error> {
        self.of_case(self.ledger_of_any_case(home)?, home)
    }

    /// `path`, unless it holds another case than the one that is named.
    fn of_case(&self, path: PathBuf, home: &Home) -> Result<PathBuf, Error> {
        let held = |_| Some(Reader::open(&path, home).ok()?.case().ok()?.case_id.clone());
        match self.case.as_ref().zip(self.case.as_ref().and_then(held)) {
            Some((named, held)) if held != named => Err(Error::Usage(format!(
                "{} holds case `{held}`, not `{named}`, and that never changes; check the path",
                path.display()
            ))),
            _ => Ok(path),
        }
    }

    /// For `init`, which checks the case itself and may replace it.
    pub fn ledger_of_any_case(&self, home: &Home) -> Result<PathBuf, Error> {
        self.ledger.clone().map_or_else(|| home.default_ledger(), Ok)
    }

    pub fn policy_file(&self, home: &Home) -> Option<PathBuf> {
        self.policy.clone().or_else(|| home.default_policy())
    }

    pub fn policy(&self, home: &Home) -> Result<Policy, Error> {
        self.policy_file(home).map_or_else(|| Ok(Policy::default()), Policy::load)
    }

    /// Opens the ledger for writing, and says so if that started it.
    pub fn recorder(&self, home: Home) -> Result<Recorder, Error> {
        let recorder = self.open(&home, home.clone().recorder().no_live_spans().no_retention())?;
        crate::erase::retain_in_background(self, &recorder, &home);
        Ok(recorder)
    }

    /// [`Options::recorder`] for a command that stays: it sends spans as it goes, and anchors if places are named.
    pub fn lasting_recorder(&self, home: Home) -> Result<Recorder, Error> {
        let builder = home.clone().recorder();
        let anchors = !home.places().is_ok_and(|places| places.is_empty());
        self.open(&home, if anchors { builder.anchor_every(std::time::Duration::from_secs(300)) } else { builder })
    }

    fn open(&self, home: &Home, builder: RecorderBuilder) -> Result<Recorder, Error> {
        let builder = self.case.iter().fold(builder, |builder, case| builder.existing().case_id(case));
        let recorder = builder.open(self.ledger(home)?)?;
        crate::init::started(&recorder).into_iter().for_each(say);
        Ok(recorder)
    }

    /// The places that a flag or a variable names, as flags for a program that an agent will start without them.
    pub fn as_flags(&self) -> Result<Vec<String>, callseal::BoxError> {
        let mut flags = Vec::new();
        for (flag, variable, given) in [
            ("--home", "CALLSEAL_HOME", self.home.as_slice()),
            ("--ledger", "CALLSEAL_LEDGER", self.ledger.as_slice()),
            ("--policy", "CALLSEAL_POLICY", self.policy.as_slice()),
            ("--key-file", "CALLSEAL_KEY_FILE", &self.key_file),
        ] {
            let named = std::env::var_os(variable).filter(|value| !value.is_empty() && given.is_empty());
            let named = named.map(|value| {
                if flag == "--key-file" { std::env::split_paths(&value).collect() } else { vec![value.into()] }
            });
            for path in named.as_deref().unwrap_or(given) {
                let is_preset = flag == "--policy" && callseal::policy::preset(path).is_some();
                flags.extend([
                    flag.to_owned(),
                    path_text(if is_preset { path.clone() } else { std::path::absolute(path)? })?,
                ]);
            }
        }
        flags.extend(self.case.iter().flat_map(|case| ["--case".to_owned(), case.clone()]));
        Ok(flags)
    }

    /// Opens the ledger for casework, which never starts one: a mistyped path must not become a new case.
    pub fn case_recorder(&self, home: Home) -> Result<Recorder, Error> {
        self.open(&home, home.clone().recorder().no_live_spans().no_retention().existing())
    }

    pub fn reader(&self, home: &Home) -> Result<Reader, Error> {
        open_reader(&self.ledger(home)?, home)
    }

    /// Starts callseal again on the same ledger, for work that must not hold up our exit.
    pub fn in_background(&self, recorder: &Recorder, arguments: &[&str]) {
        let mut again = Command::new(std::env::current_exe().unwrap_or_default());
        again.args(arguments).arg("--ledger").arg(recorder.dir());
        for (flag, path) in
            self.home.iter().map(|home| ("--home", home)).chain(self.key_file.iter().map(|file| ("--key-file", file)))
        {
            again.arg(flag).arg(path);
        }
        let _ = again.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
    }
}

pub fn open_reader(ledger: &Path, home: &Home) -> Result<Reader, Error> {
    let reader = Reader::open(ledger, home)?;
    if reader.contradicts_known_head()? {
        say(format_args!(
            "{} does not end as it was written, so calls may be missing; run `callseal verify`",
            ledger.display()
        ));
    }
    Ok(reader)
}

pub fn path_text(path: PathBuf) -> Result<String, String> {
    path.into_os_string()
        .into_string()
        .map_err(|path| format!("{} is not UTF-8, so no settings file can name it; rename it", path.display()))
}
