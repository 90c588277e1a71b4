//! The entries of a forensic case, and the look at its evidence that goes with each call.

use std::sync::{Arc, PoisonError};

use super::{Core, Recorder};
use crate::case::{Evidence, Item, Note, Observation, Registration, digest, fingerprint};
use crate::entry::{Draft, EventType, EvidenceCheck, EvidenceState};
use crate::error::During;
use crate::ledger::{Context, Job, REGISTRATIONS, Tip};
use crate::limits::MAX_DETAIL;
use crate::read::Reader;
use crate::redact::Redaction;
use crate::{Error, Json, ToolCall, disk, machine, paths};

/// The items, and what they were read at.
pub(super) type Exhibits = ((Option<u64>, u64), Arc<[Item]>);

impl Recorder {
    /// Hashes `evidence` and registers it. `progress` is told the bytes done and the bytes in all.
    pub fn add_evidence(&self, evidence: Evidence, progress: impl FnMut(u64, u64)) -> Result<Item, Error> {
        let (path, core) = (paths::locate(&evidence.path)?, &self.core);
        let refuse = |why: &str| Err(Error::Usage(format!("{} was not registered: {why}", path.display())));
        if core.dir.starts_with(&path) || path.starts_with(&core.dir) {
            return refuse("the ledger and the evidence must not lie inside each other");
        }
        if path.to_str().is_none_or(|path| !core.redactor.secrets_in(path.as_bytes()).is_empty()) {
            return refuse("its path is not UTF-8 or looks like a secret, so it could not be found again; rename it");
        }
        let (metadata, registered) = (fingerprint(&path)?, digest(&path, progress)?);
        if fingerprint(&path)? != metadata {
            return refuse("it changed while it was being hashed; stop whatever writes to it");
        }
        if let Some(acquired) = evidence.acquisition_sha256.filter(|acquired| *acquired != registered.sha256) {
            let mismatch = format!("its SHA-256 is {}, and the acquisition hash is {acquired}", registered.sha256);
            self.note(&Note::text(format!("{} was refused as evidence: {mismatch}", path.display())))?;
            return refuse(&format!("{mismatch}. Check the hash, or copy the evidence again"));
        }

        let counter_path = core.dir.join(REGISTRATIONS);
        let mut counter = disk::private()
            .append(true)
            .open(&counter_path)
            .and_then(|file| file.lock().map(|()| file))
            .during("open", &counter_path)?;
        let items = core.read_evidence()?;
        let is_taken = |id: &str| items.iter().any(|item| item.id == id);
        let id = evidence.id.unwrap_or_else(|| {
            (1..).map(|number| format!("E{number}")).find(|id| !is_taken(id)).expect("the numbers do not end")
        });
        if let Some(item) = items.iter().find(|item| item.id == id || item.registered.path == registered.path) {
            return refuse(&format!(
                "item {} is {} already; see `callseal evidence list`",
                item.id, item.registered.path
            ));
        }
        if id.trim().is_empty() || Redaction::new(&core.redactor, &core.queue.context().key).name(&id) != id {
            return refuse("its id is empty, too long, or looks like a secret; choose another");
        }
        let item = Item {
            id,
            registered,
            source: evidence.source,
            state: EvidenceState::Registered,
            metadata: Some(metadata),
        };
        let seen = Observation { metadata: item.metadata, ..Observation::default() };
        self.commit(core.draft_evidence(&item, item.state, seen, evidence.acquisition_sha256))?;
        std::io::Write::write_all(&mut counter, b".").during("write", &counter_path)?;
        Ok(item)
    }

    /// The items as this recorder last recorded or read them. It hashes nothing.
    pub fn evidence_seen(&self) -> Arc<[Item]> {
        self.core.exhibits(&self.core.queue.context()).unwrap_or_default()
    }

    /// Hashes every item again, records what was found, and returns the items as they now stand.
    pub fn check_evidence(&self, mut progress: impl FnMut(u64, u64)) -> Result<Vec<Item>, Error> {
        for item in self.core.read_evidence()? {
            let (state, seen) = item.examine(&mut progress);
            self.commit(self.core.draft_evidence(&item, state, seen, None))?;
        }
        self.core.read_evidence()
    }

    /// Records a note or a transfer of custody. A closed case still takes these, and shows them as later.
    pub fn note(&self, note: &Note) -> Result<Tip, Error> {
        if let Some(id) = &note.item
            && self.core.read_evidence()?.iter().all(|item| item.id != *id)
        {
            return Err(Error::Usage(format!("no evidence has the id `{id}`; see `callseal evidence list`")));
        }
        if Json::of(note)?.as_str().len() > MAX_DETAIL {
            return Err(Error::Usage(format!(
                "a note holds at most {} KiB; register a longer text as a file",
                MAX_DETAIL >> 10
            )));
        }
        let mut draft = self.core.draft_plain(EventType::Note, note, &[]);
        draft.prefix.item_id = note.item.as_deref().map(Into::into);
        self.commit(draft)
    }

    /// Hashes the evidence again and ends the case, so that no new call starts. Returns the items and the entry.
    ///
    /// Follow it with [`anchor`](crate::anchor::anchor), which signs and publishes the closing checkpoint.
    pub fn close(&self, progress: impl FnMut(u64, u64)) -> Result<(Vec<Item>, Tip), Error> {
        self.core.queue.context().refuse_if_closed()?;
        let items = self.check_evidence(progress)?;
        Ok((
            items,
            self.commit(self.core.draft_plain(
                EventType::CaseClose,
                &serde_json::json!({"clock": machine::clock()}),
                &[],
            ))?,
        ))
    }
}

impl Core {
    /// A call that names a case or a phase belongs in a ledger that was started for one, and nowhere else.
    pub(super) fn check_case(&self, call: &ToolCall, context: &Context) -> Result<(), Error> {
        context.refuse_if_closed()?;
        let (case, dir) = (&context.case, self.dir.display());
        match &call.case {
            Some(named) if *named != case.case_id => Err(Error::Usage(format!(
                "the call is for case `{named}`, and {dir} holds case `{}`; check the path",
                case.case_id
            ))),
            None if call.phase.is_some() && !case.is_named() => Err(Error::Usage(format!(
                "the call has a phase, and {dir} was not started for a case; check the path, or run `callseal init --case ID`"
            ))),
            _ => Ok(()),
        }
    }

    fn read_evidence(&self) -> Result<Vec<Item>, Error> {
        Reader::open(&self.dir, &self.home)?.evidence()
    }

    /// The registered items, read again only when an entry about evidence has been added.
    fn exhibits(&self, context: &Context) -> Result<Arc<[Item]>, Error> {
        if context.latest.evidence.is_none() && !context.case.is_named() {
            return Ok(Arc::default());
        }
        let stamp =
            (context.latest.evidence, self.dir.join(REGISTRATIONS).metadata().map_or(0, |counter| counter.len()));
        let mut exhibits = self.exhibits.lock().unwrap_or_else(PoisonError::into_inner);
        if exhibits.0 != stamp {
            *exhibits = (stamp, self.read_evidence()?.into());
            self.scene.set_evidence(&exhibits.1);
        }
        Ok(exhibits.1.clone())
    }

    /// Compares the evidence's metadata with what was last seen, and queues an entry for any difference.
    /// Returns what was seen, if there is any evidence.
    pub(super) fn glance_at_evidence(&self, context: &Context) -> Result<Option<EvidenceCheck>, Error> {
        let items = self.exhibits(context)?;
        let mut is_sound = items.iter().all(|item| item.state.is_sound());
        for (item, (state, seen)) in items.iter().filter_map(|item| Some((item, item.glance()?))) {
            is_sound = false;
            // Queued ahead of the caller's own entry. Should it fail, the next glance finds the same.
            self.queue.submit(
                Job { draft: self.draft_evidence(item, state, seen, None), done: Box::new(|_, _, _| {}) },
                false,
            );
        }
        Ok((!items.is_empty()).then_some(if is_sound { EvidenceCheck::Metadata } else { EvidenceCheck::InDoubt }))
    }

    fn draft_evidence(
        &self,
        item: &Item,
        state: EvidenceState,
        seen: Observation,
        acquisition_sha256: Option<crate::entry::Hash>,
    ) -> Draft {
        let body =
            Registration { registered: item.registered.clone(), source: item.source.clone(), acquisition_sha256, seen };
        let mut draft = self.draft_plain(EventType::Evidence, &body, &[]);
        (draft.prefix.item_id, draft.prefix.evidence) = (Some(item.id.as_str().into()), Some(state));
        draft
    }
}
