//! Starts a ledger: its first entry, and the setting aside of one that it replaces.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;
use smol_str::{SmolStr, format_smolstr};
use uuid::Uuid;

use super::segments::{ACTIVE, is_segment};
use super::{HeadStatus, Heads, Snapshot, Tip};
use crate::entry::{Draft, EventType, Hash, Mode, Predecessor, Prefix, Timestamp};
use crate::error::{During, Error};
use crate::{Home, disk, machine, paths};

const SET_ASIDE: &str = "replaced-";

/// What a ledger's first entry fixes for good.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// The ledger's id.
    pub ledger_id: Uuid,
    /// The case's id.
    pub case_id: SmolStr,
    /// Where the case is worked on.
    pub mode: Mode,
    /// The ledger that this one replaced.
    pub predecessor: Option<Box<Predecessor>>,
}

impl Case {
    pub(crate) fn of(first: &Prefix) -> Option<Self> {
        (first.event_type == EventType::CaseInit && first.seq == 1).then_some(())?;
        let (case_id, predecessor) = (first.case_id.clone(), first.predecessor.clone());
        Some(Self { ledger_id: first.ledger_id?, case_id, mode: first.mode?, predecessor })
    }
}

/// What the caller expects of the ledger that it opens.
#[derive(Debug, Clone, Default)]
pub(crate) struct Opening {
    pub case_id: Option<SmolStr>,
    pub mode: Option<Mode>,
    pub replace: bool,
}

impl Opening {
    pub(super) fn check(&self, case: &Case, dir: &Path) -> Result<(), Error> {
        let mismatch = |what: &str, is: &str, asked: &str| {
            Err(Error::Usage(format!(
                "the ledger at {} has {what} `{is}`, not `{asked}`, and that never changes. Choose another folder",
                dir.display()
            )))
        };
        match (&self.case_id, self.mode) {
            (Some(asked), _) if *asked != case.case_id => mismatch("case id", &case.case_id, asked),
            (_, Some(asked)) if asked != case.mode => mismatch("mode", case.mode.as_str(), asked.as_str()),
            _ => Ok(()),
        }
    }
}

/// Whether nothing shows that a ledger is, or ever was, in this folder.
pub(super) fn is_unused(snapshot: &Snapshot, heads: &Heads) -> Result<bool, Error> {
    Ok(snapshot.segments() == 0
        && heads.find(None).is_none()
        && !names(&snapshot.dir)?.iter().any(|name| name.starts_with(SET_ASIDE)))
}

fn names(dir: &Path) -> Result<Vec<String>, Error> {
    let items = fs::read_dir(dir).during("list", dir)?;
    items.map(|item| Ok(item.during("list", dir)?.file_name().to_string_lossy().into_owned())).collect()
}

/// A ledger whose key is durable and whose first entry is still to be written.
pub(super) struct Newborn {
    ledger_id: Uuid,
    first: Draft,
    key: std::sync::Arc<crate::key::LedgerKey>,
}

impl Newborn {
    pub fn new(dir: &Path, home: &Home, opening: &Opening) -> Result<Self, Error> {
        if home.keys.folder().is_some_and(|keys| paths::resolve(keys).starts_with(dir)) {
            return Err(Error::Usage(format!(
                "{} holds callseal's keys, and a ledger must not travel with its key. Give the ledger a folder of its own",
                dir.display()
            )));
        }
        if names(dir)?.is_empty() {
            // A volume may belong to another user; the files are private either way.
            let _ = fs::set_permissions(dir, fs::Permissions::from_mode(0o700));
        }
        let mut first = Draft::new(EventType::CaseInit, 0, |_| {});
        let prefix = &mut first.prefix;
        let ledger_id = prefix.entry_id;
        let key = home.keys.create(ledger_id)?;
        let made_up =
            || format_smolstr!("case-{}-{}", prefix.timestamp_utc.0.format("%Y%m%d"), &ledger_id.to_string()[30..]);
        prefix.case_id = opening.case_id.clone().unwrap_or_else(made_up);
        prefix.session_id = prefix.case_id.clone();
        prefix.key_id = key.id;
        (prefix.ledger_id, prefix.mode) = (Some(ledger_id), Some(opening.mode.unwrap_or_default()));
        (prefix.key_provider, prefix.public_key) = (Some(key.provider.clone()), Some(key.public_key()));
        (prefix.actor, prefix.host) = (Some(machine::actor()), Some(machine::host()));
        Ok(Self { ledger_id, first, key })
    }

    /// Writes the first entry by rename, so that no crash leaves an empty or torn ledger.
    pub fn write(mut self, dir: &Path, heads: &mut Heads, predecessor: Option<Predecessor>) -> Result<(), Error> {
        self.first.prefix.predecessor = predecessor.map(Box::new);
        let mut line = Vec::new();
        self.first.freeze();
        let hash = self.first.seal(1, 1, &Hash::default(), &self.key.mac, &mut line);
        disk::replace(&dir.join(ACTIVE), &line)?;
        heads.note(self.ledger_id, Tip { seq: 1, hash }, &self.key);
        Ok(())
    }
}

/// Moves a ledger's files to a subfolder. The folder itself stays: it is the lock, and may be a mount.
pub(super) fn set_aside(
    dir: &Path,
    home: &Home,
    head: &HeadStatus,
    ledger_id: Option<Uuid>,
    found: String,
) -> Result<Predecessor, Error> {
    let files: Vec<_> = names(dir)?.into_iter().filter(|name| is_segment(name) || name.starts_with("torn.")).collect();
    let name = format!("{SET_ASIDE}{}", Timestamp::now().0.format("%Y%m%dT%H%M%S%.6fZ"));
    let aside = dir.join(&name);
    if !files.is_empty() {
        disk::create_dirs(&aside)?;
        for file in &files {
            disk::rename(&dir.join(file), &aside.join(file))?;
        }
        disk::sync_dir(dir)?;
    }
    if let HeadStatus::Known(stored) | HeadStatus::Unchecked(stored, _) = head {
        // So that the old ledger, or a copy of it, is still judged against its head.
        Heads::new(home, &aside).write(stored.bytes.clone());
    }
    let head = head.claimed();
    Ok(Predecessor {
        ledger_id: head.map(|head| head.ledger_id).or(ledger_id),
        head_seq: head.map(|head| head.seq),
        head_hash: head.map(|head| head.entry_hash),
        found,
        set_aside_in: (!files.is_empty()).then_some(name),
    })
}
