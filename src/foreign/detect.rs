//! Tells a log's format from its records, and finds its files.

use std::path::{Path, PathBuf};

use super::record::Record;
use crate::ledger::{Heads, Position, Snapshot, holds_segments};
use crate::words::words;
use crate::{Error, Home};

words! {
    /// A format that callseal reads and does not keep its own ledger in.
    Style {
        /// The Agent Audit Trail draft.
        Aat = "aat",
        /// Agentmetry.
        Agentmetry = "agentmetry",
        /// Verdict's first ledger.
        VerdictBlake3 = "verdict-blake3",
        /// Verdict's later one.
        VerdictSha256 = "verdict-sha256",
    }
}

pub(crate) struct Log {
    pub style: Style,
    pub path: PathBuf,
    pub snapshot: Snapshot,
    /// Whether to believe that whoever rewrote it mended the files beside it too.
    pub ignores_sidecar: bool,
}

impl Style {
    /// The member that says what happened.
    #[cfg(feature = "cli")]
    pub(crate) fn content(self) -> &'static str {
        match self {
            Self::Aat => "action_detail",
            Self::Agentmetry => "event",
            Self::VerdictBlake3 | Self::VerdictSha256 => "payload",
        }
    }
}

/// The foreign logs that `path` is or holds. A path where callseal has written a ledger never has one.
pub(crate) fn logs_in(path: &Path, home: &Home) -> Result<Vec<Log>, Error> {
    let path = crate::paths::locate(path)?;
    let is_archive = path.extension().is_some_and(|kind| kind == "archive") && path.is_dir() && !holds_segments(&path);
    let path = if is_archive { path.with_extension("jsonl") } else { path };

    let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
    let is_segment = path.file_name().is_some_and(|name| name == crate::ledger::ACTIVE);
    if (path.is_dir() || is_segment) && Heads::new(home, folder).at_path().is_some() {
        return Ok(Vec::new());
    }
    if !path.is_dir() {
        return Ok(Vec::from_iter(Log::at(path)?));
    }
    if holds_segments(&path) {
        // Verdict names its file as we do. It cannot pass without a key, so it cannot stand in for one of ours.
        let is_verdict = |log: &Log| matches!(log.style, Style::VerdictBlake3 | Style::VerdictSha256);
        return Ok(Vec::from_iter(Log::at(path.join(crate::ledger::ACTIVE))?.filter(is_verdict)));
    }
    candidates(&path).into_iter().filter_map(|file| Log::at(file).transpose()).collect()
}

/// What should be a log in `folder`, by its own name or by what lies beside it.
fn candidates(folder: &Path) -> std::collections::BTreeSet<PathBuf> {
    let log_of = |file: PathBuf| {
        let name = file.file_name()?.to_str()?;
        let trail =
            name.strip_suffix(".anchors.jsonl").or(name.strip_suffix(".chain")).map(|name| file.with_file_name(name));
        let is_log = name.to_lowercase().ends_with(".jsonl");
        trail.or_else(|| name.ends_with(".archive").then(|| file.with_extension("jsonl"))).or(is_log.then_some(file))
    };
    list(folder).filter_map(log_of).collect()
}

/// The files in `folder` that are named as logs and are not among `logs`.
pub(crate) fn unknown_in(folder: &Path, logs: &[Log]) -> Vec<PathBuf> {
    let mut found = crate::paths::locate(folder).map(|folder| candidates(&folder)).unwrap_or_default();
    logs.iter().for_each(|log| _ = found.remove(&log.path));
    found.into_iter().collect()
}

/// The stem of the trail that `name` is a rotated part of: `STEM.FIRST-LAST.jsonl`.
pub(crate) fn trail_of_part(name: &str) -> Option<&str> {
    let (stem, range) = name.strip_suffix(".jsonl")?.rsplit_once('.')?;
    range.split_once('-').filter(|(first, last)| first.parse::<u64>().and(last.parse::<u64>()).is_ok()).map(|_| stem)
}

/// A lone file in which no line is a record of any format is the wrong file, rather than a damaged log.
pub(crate) fn refuse_unknown(snapshot: &Snapshot) -> Result<(), Error> {
    if snapshot.dir.is_file() && snapshot.first_line()?.is_some() && style_of(snapshot)?.is_none() {
        return Err(Error::Usage(format!(
            "{} is no log that callseal knows: it reads its own, Agent Audit Trail, Agentmetry and Verdict, as UTF-8 with a JSON object on each line",
            snapshot.dir.file_name().unwrap_or_default().display()
        )));
    }
    Ok(())
}

fn list(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|item| item.path())
}

impl Log {
    fn at(path: PathBuf) -> Result<Option<Self>, Error> {
        let is_part = |file: &PathBuf| {
            file.file_name()
                .and_then(|name| trail_of_part(name.to_str()?))
                .is_some_and(|stem| path.file_stem() == Some(stem.as_ref()))
        };
        let mut files: Vec<_> = list(&path.with_extension("archive")).filter(is_part).collect();
        files.sort();
        files.extend(path.is_file().then(|| path.clone()));
        let snapshot = Snapshot::of_files(&path, files);
        // An emptied trail is known by what lies beside it.
        let has_sidecar = || ["chain", "anchors.jsonl"].iter().any(|kind| path.with_added_extension(kind).is_file());
        let style = style_of(&snapshot)?.unwrap_or_else(|| has_sidecar().then_some(Style::Agentmetry));
        Ok(style.map(|style| Self { style, path, snapshot, ignores_sidecar: false }))
    }
}

/// Goes by the first record that tells, as lines before it may be damaged or unchained. `Some(None)` is our own format.
fn style_of(snapshot: &Snapshot) -> Result<Option<Option<Style>>, Error> {
    const MOST_BYTES: u64 = 256 << 20;
    let mut lines = snapshot.lines(Position::default());
    while let Some((_, bytes)) = lines.next()?.filter(|(position, _)| position.offset < MOST_BYTES) {
        let text = String::from_utf8_lossy(bytes);
        let Some(Record { node, .. }) = Record::parse(bytes, &text) else { continue };
        let has = |name: &str| node.at(name).is_some();
        return Ok(Some(match () {
            () if has("body_hash") && has("hmac_sig") => None,
            () if node.is_object_at("trail") && node.is_object_at("event") => Some(Style::Agentmetry),
            () if has("hmac_sig") && has("entry_hash") => Some(Style::VerdictSha256),
            () if has("hmac_sig") && has("payload") => Some(Style::VerdictBlake3),
            () if ["record_id", "action_type", "prev_hash", "trust_level"]
                .into_iter()
                .filter(|name| has(name))
                .count()
                > 1 =>
            {
                Some(Style::Aat)
            }
            () if has("v") && has("seq") => None,
            () => continue,
        }));
    }
    Ok(None)
}
