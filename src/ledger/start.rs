//! Starts a ledger: its first entry, and the setting aside of one that it replaces.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use smol_str::{SmolStr, format_smolstr};
use uuid::Uuid;

use super::segments::{ACTIVE, ANCHORS, REGISTRATIONS, is_segment};
use super::{Context, HeadStatus, Heads, Snapshot, Tip};
use crate::entry::{Draft, EventType, Hash, Mode, Predecessor, Prefix, Timestamp};
use crate::error::{During, Error};
use crate::key::{KeyError, LedgerKey, NewKey};
use crate::{Home, disk, machine, paths};

const SET_ASIDE: &str = "replaced-";

pub(crate) fn is_set_aside(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(SET_ASIDE.as_bytes()))
}

/// What a ledger's first entry fixes for good.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// The ledger's id.
    pub ledger_id: Uuid,
    /// The case's id.
    pub case_id: SmolStr,
    /// Who examines it.
    pub examiner: Option<SmolStr>,
    /// Where the case is worked on.
    pub mode: Mode,
    /// The ledger that this one replaced.
    pub predecessor: Option<Box<Predecessor>>,
}

impl Case {
    /// Whether someone started it as a case, with an id or an examiner, and not just by first use.
    pub fn is_named(&self) -> bool {
        let is_made_up = self.case_id.len() == 20
            && self.case_id.starts_with("case-")
            && self.case_id.ends_with(&self.ledger_id.hyphenated().encode_lower(&mut Uuid::encode_buffer())[30..]);
        self.examiner.is_some() || !is_made_up
    }

    pub(crate) fn of(first: &Prefix) -> Option<Self> {
        (first.event_type == EventType::CaseInit && first.seq == 1).then_some(())?;
        let (case_id, predecessor) = (first.case_id.clone(), first.predecessor.clone());
        Some(Self {
            ledger_id: first.ledger_id?,
            case_id,
            examiner: first.examiner.clone(),
            mode: first.mode?,
            predecessor,
        })
    }
}

/// Says that opening a ledger started it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Started {
    /// Why its key is not in the TPM, if the machine has one.
    pub tpm_passed_over: Option<KeyError>,
}

/// What the caller expects of the ledger that it opens.
#[derive(Debug, Clone, Default)]
pub(crate) struct Opening {
    pub case_id: Option<SmolStr>,
    pub mode: Option<Mode>,
    pub examiner: Option<SmolStr>,
    pub key: NewKey,
    pub must_exist: bool,
    pub replace: bool,
}

impl Opening {
    /// A successor goes on with the same case unless told otherwise: an air gap must not lapse unasked.
    pub(super) fn succeeding(&self, first: Option<&Prefix>, head: &HeadStatus) -> Self {
        let from_head = head.claimed().map(|head| (head.case_id.clone(), head.mode));
        let (case_id, mode) = from_head.or_else(|| Case::of(first?).map(|case| (case.case_id, case.mode))).unzip();
        Self {
            case_id: self.case_id.clone().or(case_id),
            mode: self.mode.or(mode),
            examiner: self.examiner.clone().or_else(|| first?.examiner.clone()),
            ..self.clone()
        }
    }

    pub(super) fn check(&self, context: &Context, dir: &Path) -> Result<(), Error> {
        let Context { case, key, .. } = context;
        if let NewKey::Of(asked) = self.key
            && asked.as_str() != key.provider
        {
            let step = format!("Move it with `callseal key rotate --key {asked}`");
            return Err(Error::Usage(format!("the ledger at {} has a {} key. {step}", dir.display(), key.provider)));
        }
        let mismatch = |what: &str, is: &str, asked: &str| {
            Err(Error::Usage(format!(
                "the ledger at {} has {what} `{is}`, not `{asked}`, and that never changes. Choose another folder",
                dir.display()
            )))
        };
        match (&self.case_id, self.mode) {
            (Some(asked), _) if *asked != case.case_id => mismatch("case id", &case.case_id, asked),
            (_, Some(asked)) if asked != case.mode => mismatch("mode", case.mode.as_str(), asked.as_str()),
            _ => match &self.examiner {
                Some(asked) if case.examiner.as_ref() != Some(asked) => {
                    mismatch("examiner", case.examiner.as_deref().unwrap_or("(none)"), asked)
                }
                _ => Ok(()),
            },
        }
    }
}

/// Whether nothing shows that a ledger is, or ever was, in this folder.
pub(super) fn is_unused(snapshot: &Snapshot, heads: &Heads) -> Result<bool, Error> {
    Ok(snapshot.segments() == 0
        && heads.at_path().is_none()
        && !names(&snapshot.dir)?.iter().any(|name| name.starts_with(SET_ASIDE)))
}

fn names(dir: &Path) -> Result<Vec<String>, Error> {
    let items = fs::read_dir(dir).during("list", dir)?;
    items.map(|item| Ok(item.during("list", dir)?.file_name().to_string_lossy().into_owned())).collect()
}

/// A ledger whose key is durable and whose first entry is still to be written.
pub(super) struct Newborn {
    first: Draft,
    key: Arc<LedgerKey>,
    /// Why a TPM that is there was not used.
    pub passed_over: Option<KeyError>,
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
        let mut first =
            Draft::new(EventType::CaseInit, 0, |body| body.extend(format!(",\"clock\":{}", machine::clock()).bytes()));
        let prefix = &mut first.prefix;
        let ledger_id = prefix.entry_id;
        let (key, passed_over) = home.keys.create(ledger_id, &opening.key)?;
        let made_up =
            || format_smolstr!("case-{}-{}", prefix.timestamp_utc.0.format("%Y%m%d"), &ledger_id.to_string()[30..]);
        prefix.case_id = opening.case_id.clone().unwrap_or_else(made_up);
        prefix.session_id = prefix.case_id.clone();
        (prefix.key_id, prefix.examiner) = (key.id, opening.examiner.clone());
        (prefix.ledger_id, prefix.mode) = (Some(ledger_id), Some(opening.mode.unwrap_or_default()));
        (prefix.key_provider, prefix.public_key) = (Some(key.provider.clone()), Some(key.public_key()));
        (prefix.actor, prefix.host) = (Some(machine::actor()), Some(machine::host()));
        Ok(Self { first, key, passed_over })
    }

    /// Writes the first entry by rename, so that no crash leaves an empty or torn ledger.
    pub fn write(mut self, dir: &Path, heads: &mut Heads, predecessor: Option<Predecessor>) -> Result<(), Error> {
        self.first.prefix.predecessor = predecessor.map(Box::new);
        let mut line = Vec::new();
        self.first.freeze();
        let hash = self.first.seal(1, 1, &Hash::default(), &self.key.mac, &mut line);
        disk::replace(&dir.join(ACTIVE), &line)?;
        let case = Case::of(&Prefix { seq: 1, ..self.first.prefix }).expect("it is a first entry");
        heads.note(&case, Tip { seq: 1, hash }, &self.key);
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
    let files: Vec<_> = names(dir)?
        .into_iter()
        .filter(|name| {
            is_segment(name)
                || name.starts_with("torn.")
                || [ANCHORS, super::segments::AWAITED, REGISTRATIONS].contains(&name.as_str())
        })
        .collect();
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
