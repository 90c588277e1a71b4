//! A branch in a git remote: one file per ledger, and one commit per checkpoint.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{ledger_name, shown_now};
use crate::anchor::{AnchorSink, Checkpoint, Held, Publication, Stored, Trust};
use crate::text::shown_url;
use crate::{BoxError, program};

/// Each round is won by some host, so this many can push at once.
const ATTEMPTS: u32 = 40;

pub(crate) struct GitSink {
    url: String,
    branch: String,
}

/// An empty repository to fetch into, which is gone afterwards.
struct Scratch<'a>(tempfile::TempDir, &'a GitSink);

impl GitSink {
    pub fn parse(place: &str) -> Result<Self, String> {
        let place = place.strip_prefix("git+").unwrap_or(place);
        let (url, branch) = place.split_once('#').unwrap_or((place, "anchors"));
        if url.starts_with('-')
            || branch.is_empty()
            || !branch.chars().all(|character| character.is_ascii_alphanumeric() || "-_/.".contains(character))
        {
            return Err("needs a remote, and after `#` a plain branch name if it is not `anchors`".into());
        }
        let local = (!url.contains(':')).then(|| std::path::absolute(url).ok()).flatten();
        Ok(Self {
            url: local.map_or(url.to_owned(), |path| path.to_string_lossy().into_owned()),
            branch: format!("refs/heads/{branch}"),
        })
    }

    fn scratch(&self) -> io::Result<Scratch<'_>> {
        let scratch = Scratch(tempfile::tempdir()?, self);
        scratch.git(&["init", "--quiet", "--bare", "--template="], "")?;
        Ok(scratch)
    }
}

impl Scratch<'_> {
    fn git(&self, arguments: &[&str], input: &str) -> io::Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "--no-replace-objects"]).args(arguments);
        git.env("GIT_DIR", self.0.path()).env("GIT_TERMINAL_PROMPT", "0");
        // Set when we run inside one of git's own hooks.
        ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"]
            .iter()
            .for_each(|name| _ = git.env_remove(name));
        let hide_password = |cause: io::Error| {
            io::Error::other(format!(
                "git {}: {}",
                arguments[0],
                cause.to_string().replace(&self.1.url, &shown_url(&self.1.url))
            ))
        };
        program::run(&mut git, input.as_bytes(), Duration::from_secs(120))
            .map(|output| output.to_vec())
            .map_err(hide_password)
    }

    /// The commit that the remote's branch is at, if it has that branch.
    fn remote_tip(&self) -> io::Result<Option<String>> {
        let listed = self.git(&["ls-remote", &self.1.url, &self.1.branch], "")?;
        Ok(String::from_utf8_lossy(&listed)
            .lines()
            .find_map(|line| Some(line.strip_suffix(&self.1.branch)?.strip_suffix('\t')?.to_owned())))
    }

    fn fetch(&self, depth: &[&str]) -> io::Result<()> {
        self.git(
            &[&["fetch", "--quiet", "--no-tags"], depth, &[&self.1.url, &format!("+{}:refs/fetched", self.1.branch)]]
                .concat(),
            "",
        )
        .map(drop)
    }

    fn commit(&self, checkpoint: &Checkpoint, has_parent: bool) -> io::Result<()> {
        let (note, subject) =
            (checkpoint.to_string(), format!("Anchor {} at {} entries\n", checkpoint.origin, checkpoint.size));
        let stream = format!(
            "reset refs/new\ncommit refs/new\ncommitter callseal <callseal@localhost> {} +0000\ndata {}\n{subject}{}M 644 inline {}\ndata {}\n{note}\n",
            chrono::Utc::now().timestamp(),
            subject.len(),
            if has_parent { "from refs/fetched^0\n" } else { "" },
            file_name(&checkpoint.origin),
            note.len(),
        );
        self.git(&["fast-import", "--quiet", "--force"], &stream).map(drop)
    }
}

fn file_name(origin: &str) -> String {
    format!("{}.checkpoint", ledger_name(origin))
}

impl AnchorSink for GitSink {
    fn name(&self) -> String {
        format!("git+{}#{}", shown_url(&self.url), self.branch.trim_start_matches("refs/heads/"))
    }

    fn publish(&self, publication: &Publication<'_>) -> Result<Vec<u8>, BoxError> {
        let scratch = self.scratch()?;
        let mut tip = scratch.remote_tip()?;
        for attempt in 1.. {
            if tip.is_some() {
                scratch.fetch(&["--depth=1"])?;
            }
            scratch.commit(publication.checkpoint, tip.is_some())?;
            let Err(refusal) =
                scratch.git(&["push", "--quiet", "--no-verify", &self.url, &format!("refs/new:{}", self.branch)], "")
            else {
                break;
            };
            std::thread::sleep(Duration::from_millis(20 + u64::from(crate::entry::Hex::<1>::random().0[0])));
            // If the branch has not moved, no other host was first, and trying again would not help.
            let before = std::mem::replace(&mut tip, scratch.remote_tip()?);
            if before == tip || attempt == ATTEMPTS {
                return Err(refusal.into());
            }
        }
        Ok(Vec::new())
    }

    /// Reads the file in every commit, so that one which drops an anchor hides nothing.
    fn fetch(&self, origin: &str, _: Vec<Stored>) -> Result<Vec<Result<Held, String>>, BoxError> {
        let scratch = self.scratch()?;
        scratch.remote_tip()?.ok_or_else(|| format!("the remote has no {}", self.branch))?;
        scratch.fetch(&[])?;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let versions: String = text(scratch.git(&["rev-list", "refs/fetched"], "")?)
            .lines()
            .map(|commit| format!("{commit}:{}\n", file_name(origin)))
            .collect();
        let listed = text(scratch.git(&["cat-file", "--batch-check=%(objectname)"], &versions)?);
        let blobs: HashSet<_> = listed.split_inclusive('\n').filter(|line| !line.contains(' ')).collect();
        let output = scratch.git(&["cat-file", "--batch=%(objectsize)"], &blobs.into_iter().collect::<String>())?;

        let trust = if self.is_remote() {
            Trust::Conditional("the git remote's branch protection".into())
        } else {
            Trust::Weak
        };
        let (mut rest, mut held) = (&output[..], Vec::new());
        while let Some(line_end) = memchr::memchr(b'\n', rest) {
            let size: usize = str::from_utf8(&rest[..line_end])?.parse()?;
            let (blob, after) = rest[line_end + 1..].split_at_checked(size + 1).ok_or("git's answer was cut short")?;
            held.extend(shown_now(blob, &trust));
            rest = after;
        }
        Ok(held)
    }

    fn is_remote(&self) -> bool {
        !Path::new(&self.url).is_absolute() && !self.url.starts_with("file:")
    }
}
