//! Finds callseal's hooks in the agents' settings.

use std::path::{Path, PathBuf};

use super::install::{ours_in, switched_off_around, why_ignored};
use super::trial::TRIAL;
use super::{Host, Scope, SettingsFile};
use crate::entry::Timestamp;
use crate::read::{Entry, Reader};
use crate::{Error, Home};

/// callseal's hooks in one settings file.
#[derive(Debug)]
pub struct Installed {
    /// The agent.
    pub host: Host,
    /// Whose settings they are.
    pub scope: Scope,
    /// The file.
    pub file: PathBuf,
    /// Why the agent does not run all of them, with the next step.
    pub problem: Option<String>,
    words: Vec<String>,
}

impl Installed {
    /// Those in the user's settings, and in those of the project around the current folder.
    pub fn find(host: Host) -> Vec<Self> {
        Self::find_from(host, &host.project().or_else(|| std::env::current_dir().ok()).unwrap_or_default())
    }

    pub(super) fn find_from(host: Host, folder: &Path) -> Vec<Self> {
        let read = |scope, project: &Path| {
            let path = host.settings_path(scope, project).ok()?;
            let file = match SettingsFile::open(&path) {
                Ok(file) => file,
                Err(error) => {
                    std::fs::read_to_string(&path).ok().filter(|text| text.contains("callseal"))?;
                    return Some(Self {
                        host,
                        scope,
                        file: path,
                        problem: Some(error.to_string()),
                        words: vec!["callseal".into()],
                    });
                }
            };
            let hooks = file.root()?.object_value("hooks")?;
            let found: Vec<_> =
                host.events().iter().filter_map(|event| ours_in(&hooks.array_value(event)?).pop()).collect();
            let lacking = || format!("some events have no hook; run `callseal {}`", scope.command("install", host));
            let problem = why_ignored(&file, host).map(Into::into).or_else(|| switched_off_around(host, folder));
            let problem = problem.or_else(|| (found.len() < host.events().len()).then(lacking));
            Some(Self { host, scope, file: path, problem, words: found.into_iter().next()?.1 })
        };
        let of_user = read(Scope::User, folder);
        let is_another = |found: &Self| of_user.as_ref().is_none_or(|of_user| of_user.file != found.file);
        let of_project = folder.ancestors().find_map(|project| read(Scope::Project, project).filter(is_another));
        of_user.into_iter().chain(of_project).collect()
    }

    pub(crate) fn program(&self) -> PathBuf {
        let on_path = || {
            std::env::split_paths(&std::env::var_os("PATH")?)
                .map(|dir| dir.join(&self.words[0]))
                .find(|path| path.is_file())
        };
        on_path().unwrap_or_else(|| self.words[0].clone().into())
    }

    /// When the agent last made a call, in the ledger that these hooks write to.
    pub(crate) fn last_recorded(&self, home: &Home) -> Result<Option<Timestamp>, Error> {
        let flag = |name: &str| self.words.iter().skip_while(|word| *word != name).nth(1).map(PathBuf::from);
        let home = &flag("--home").map_or_else(|| Ok(home.clone()), |dir| Home::for_command(Some(&dir), &[]))?;
        let reader = Reader::open(flag("--ledger").map_or_else(|| home.default_ledger(), Ok)?, home)?;
        let is_agents = |Entry { prefix, .. }: &Entry| {
            prefix.agent.as_deref() == Some(self.host.as_str()) && prefix.session_id != TRIAL
        };
        Ok(reader.find(is_agents)?.filter(|row| !row.entry.is_damaged()).map(|row| row.entry.prefix.timestamp_utc))
    }
}
