//! Commits a batch of drafts: lock, chain, sign, write, sync, read back, note the head.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::AtFlags;
use nix::sys::stat::fstatat;
use uuid::Uuid;

use super::catch_up::{CatchUp, End};
use super::lock::Lock;
use super::segments::{ACTIVE, closed_name};
use super::start::{self, Newborn};
use super::{Context, HeadStatus, Heads, Latest, Opening, Snapshot, Started, Tip, recovery};
use crate::entry::{Draft, EventType, EvidenceState, Flaw, Hash, Line, Predecessor};
use crate::error::{Breach, During, Error, if_present};
use crate::key::{KeyError, NewKey, rotation_message};
use crate::{Home, disk, machine, paths};

/// A buffer that one large commit has swollen is given back.
const KEPT_BUFFER: usize = 1 << 20;

type Placed = Result<Tip, Error>;

pub(crate) struct Writer {
    dir: PathBuf,
    active_path: PathBuf,
    home: Home,
    heads: Heads,
    context: Context,
    tip: Tip,
    /// `None` whenever the disk must be looked at afresh.
    active: Option<Active>,
    head_missing: bool,
    buffer: Vec<u8>,
    /// Policies that are known to be in a ledger.
    policies: HashSet<(Uuid, Hash)>,
}

struct Active {
    file: File,
    inode: u64,
    length: u64,
    number: u32,
}

impl Writer {
    /// Opens the ledger in `dir`, and says whether it had to be started.
    pub fn open(dir: &Path, home: Home, opening: &Opening) -> Result<(Self, Option<Started>), Error> {
        let dir = paths::locate(dir)?;
        if dir.is_file() {
            return Err(Error::Usage(format!(
                "{} is a file, and a ledger is a folder. Name the folder",
                dir.display()
            )));
        }
        let never_started = || {
            Snapshot::at(&dir).is_ok_and(|snapshot| snapshot.segments() == 0)
                && Heads::new(&home, &dir).at_path().is_none()
        };
        if opening.must_exist && never_started() {
            return Err(Error::NoLedger(dir));
        }
        if super::Declaration::in_folder(&dir).is_some() {
            return Err(Error::Usage(format!(
                "{} is a copy of a ledger, and is not written to; name the ledger itself",
                dir.display()
            )));
        }
        disk::create_dirs(&dir)?;
        let mut heads = Heads::new(&home, &dir);
        // Unlocking a key may wait for a person, which must not hold up other writers.
        if let HeadStatus::Unchecked(_, error @ KeyError::Unavailable(_)) =
            HeadStatus::of(heads.at_path(), None, &home.keys)
            && !opening.replace
        {
            return Err(error.into());
        }

        let _lock = Lock::exclusive(&dir).during("lock", &dir)?;
        let mut snapshot = Snapshot::under_lock(&dir)?;
        let is_unused = start::is_unused(&snapshot, &heads)?;
        let mut started = None;
        if is_unused || opening.replace {
            let (first, head) = look(&snapshot, &home, &heads)?;
            let newborn =
                Newborn::new(&dir, &home, &opening.succeeding(first.as_ref().map(|line| &line.prefix), &head))?;
            started = Some(Started { tpm_passed_over: newborn.passed_over.clone() });
            let predecessor = (!is_unused).then(|| Self::set_aside(&snapshot, &home, first, &head)).transpose()?;
            newborn.write(&dir, &mut heads, predecessor)?;
            snapshot = Snapshot::under_lock(&dir)?;
        }
        let (first, head) = look(&snapshot, &home, &heads)?;
        let end =
            CatchUp { snapshot: &snapshot, keys: &home.keys, head: &head, remembered: None }.run(first.as_ref())?;
        opening.check(&end.context, &dir)?;
        let (active_path, context, tip) = (dir.join(ACTIVE), end.context.clone(), end.tip);
        let mut writer = Self {
            dir,
            active_path,
            home,
            heads,
            context,
            tip,
            active: None,
            head_missing: false,
            buffer: Vec::new(),
            policies: HashSet::new(),
        };
        writer.active = Some(writer.resume(&snapshot, head, end)?);
        Ok((writer, started))
    }

    fn set_aside(
        snapshot: &Snapshot,
        home: &Home,
        first: Option<Line>,
        head: &HeadStatus,
    ) -> Result<Predecessor, Error> {
        let found = match (CatchUp { snapshot, keys: &home.keys, head, remembered: None }).run(first.as_ref()) {
            Ok(end) => format!("it ended at entry {}, and could have been continued", end.tip.seq),
            Err(Error::Breached { breach: Breach::KeyLost(_), .. }) => "its key was missing or wrong".to_owned(),
            Err(Error::Breached { breach, .. }) => breach.to_string(),
            Err(Error::Key(_)) => "its key's provider did not answer".to_owned(),
            Err(error) => return Err(error),
        };
        start::set_aside(&snapshot.dir, home, head, first.and_then(|line| line.prefix.ledger_id), found)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Makes `drafts` durable, and returns each one's place in the chain. Only a closed case refuses one alone.
    pub fn commit(&mut self, drafts: &mut [Draft]) -> Result<Vec<Placed>, Error> {
        let (_lock, mut active) = self.take_turn()?;
        self.home.keys.check_allowed(&self.context.key.provider)?;
        drafts.iter_mut().try_for_each(|draft| self.record_policy(&mut active, draft))?;
        let tips = self.append(&mut active, drafts, 0)?;
        self.active = Some(active);
        Ok(tips)
    }

    /// Writes the text of the policy that `call` was ruled by, unless the ledger has it.
    fn record_policy(&mut self, active: &mut Active, call: &mut Draft) -> Result<(), Error> {
        let Some(digest) = call.prefix.policy_digest else { return Ok(()) };
        let known = (self.context.case.ledger_id, digest);
        if self.policies.contains(&known) || self.context.latest.close.is_some() {
            return Ok(());
        }
        if !Snapshot::under_lock(&self.dir)?.has_policy(digest, self.context.latest.policy)?
            && let Some(draft) = call.policy_entry.take()
        {
            self.append(active, &mut [draft()], 0)?;
        }
        self.policies.insert(known);
        Ok(())
    }

    /// Hands the ledger to a new key, by an entry that the old key seals and signs.
    pub fn rotate(&mut self, choice: &NewKey) -> Result<Tip, Error> {
        let ledger_id = self.context.case.ledger_id;
        let (new, _) = self.home.keys.create(ledger_id, choice)?;
        let (_lock, mut active) = self.take_turn()?;
        if ledger_id != self.context.case.ledger_id {
            return Err(Error::Usage("the ledger was replaced meanwhile; try again".into()));
        }
        let snapshot = Snapshot::under_lock(&self.dir)?;
        let earlier = snapshot.standing(self.context.latest.rotation, |prefix| prefix.last_rotation);
        if new.id == self.context.key.id || earlier.flatten().any(|(_, rotation)| rotation.prefix.key_id == new.id) {
            return Err(Error::Usage("the ledger has had that key already; rotate to a new one".into()));
        }
        let mut draft = Draft::new(EventType::KeyRotation, 0, |_| {});
        let (prefix, public_key) = (&mut draft.prefix, new.public_key());
        let message = rotation_message(ledger_id, self.tip.seq + 1, &self.tip.hash, &public_key);
        (prefix.key_provider, prefix.public_key, prefix.next_key_id) =
            (Some(new.provider.clone()), Some(public_key), Some(new.id));
        (prefix.actor, prefix.host) = (Some(machine::actor()), Some(machine::host()));
        prefix.rotation_sig = Some(Box::new(self.context.key.sign(message.as_bytes())));
        self.append(&mut active, &mut [draft], 0)?;
        self.context.key = new;
        self.heads.note(&self.context.case, self.tip, &self.context.key);
        Ok(self.tip)
    }

    /// Locks the ledger, and gives the segment to append to.
    fn take_turn(&mut self) -> Result<(Lock, Active), Error> {
        let lock = if_present(Lock::exclusive(&self.dir))
            .during("lock", &self.dir)?
            .ok_or_else(|| Error::Breached { dir: self.dir.clone(), breach: Breach::Vanished(self.tip.seq) })?;
        let mut active = match self.active.take() {
            Some(active) if self.is_as_left(&lock, &active) => active,
            _ => self.catch_up()?,
        };
        if active.length >= self.home.segment_bytes() {
            active = self.close(&active)?;
        }
        Ok((lock, active))
    }

    /// A crash after the rename leaves no active segment, and the next writer makes one.
    fn close(&self, active: &Active) -> Result<Active, Error> {
        disk::rename(&self.active_path, &self.dir.join(closed_name(active.number)))?;
        self.open_active(active.number + 1)
    }

    /// Closes the active segment, if it is the one with this index.
    pub fn close_segment(&mut self, segment: usize) -> Result<(), Error> {
        let (_lock, active) = self.take_turn()?;
        let is_active = Snapshot::under_lock(&self.dir)?.is_active(super::Position { segment, offset: 0 });
        self.active = Some(if is_active { self.close(&active)? } else { active });
        Ok(())
    }

    /// The head is compared too: another process's entries may have been written and cut off again.
    fn is_as_left(&self, lock: &Lock, active: &Active) -> bool {
        fstatat(lock.folder(), ACTIVE, AtFlags::empty())
            .is_ok_and(|now| (now.st_ino, now.st_size.cast_unsigned()) == (active.inode, active.length))
            && self.heads.is_as_left()
    }

    fn catch_up(&mut self) -> Result<Active, Error> {
        let snapshot = Snapshot::under_lock(&self.dir)?;
        let (first, head) = look(&snapshot, &self.home, &self.heads)?;
        let remembered = Some((&self.context, self.tip));
        let end =
            CatchUp { snapshot: &snapshot, keys: &self.home.keys, head: &head, remembered }.run(first.as_ref())?;
        self.resume(&snapshot, head, end)
    }

    /// Takes up writing at `end`, mending a torn write first.
    fn resume(&mut self, snapshot: &Snapshot, head: HeadStatus, end: End) -> Result<Active, Error> {
        let mut active = self.open_active(snapshot.next_number())?;
        if end.adopted {
            // Their writer may have died before its sync, and the next commit vouches for them.
            snapshot.sync()?;
        }
        (self.context, self.tip, self.head_missing) = (end.context, end.tip, head.known().is_none());
        self.heads.adopt(head);
        if let Some(offset) = end.torn_at {
            let torn = snapshot.open(snapshot.segments() - 1)?;
            let draft = recovery::keep_torn_bytes(&self.dir, &torn, offset, self.tip.seq + 1)?;
            // One torn byte stays until the entry overwrites it, so no crash can hide the recovery.
            disk::cut(&active.file, &self.active_path, offset + 1)?;
            active.length = offset;
            self.append(&mut active, &mut [draft], 1)?;
        }
        Ok(active)
    }

    fn open_active(&self, number: u32) -> Result<Active, Error> {
        let file = disk::open_busy(&self.active_path).during("open", &self.active_path)?;
        let metadata = file.metadata().during("open", &self.active_path)?;
        if metadata.len() == 0 {
            disk::sync_dir(&self.dir)?;
        }
        Ok(Active { file, inode: metadata.ino(), length: metadata.len(), number })
    }

    fn append(&mut self, active: &mut Active, drafts: &mut [Draft], torn_bytes: u64) -> Result<Vec<Placed>, Error> {
        let mut context = self.context.clone();
        let (mut tip, mut buffer) = (self.tip, std::mem::take(&mut self.buffer));
        buffer.clear();
        let seal = |draft: &mut Draft| {
            let is_new_work = matches!(draft.prefix.event_type, EventType::ToolCall | EventType::CaseClose);
            if is_new_work || draft.prefix.evidence == Some(EvidenceState::Registered) {
                context.refuse_if_closed()?;
            }
            let (seq, batch) = (tip.seq + 1, self.tip.seq + 1);
            context.bind(draft, self.head_missing && seq == batch);
            context.latest = Latest::after(&draft.prefix, seq);
            tip = Tip { seq, hash: draft.seal(seq, batch, &tip.hash, &context.key.mac, &mut buffer) };
            Ok(tip)
        };
        let tips = drafts.iter_mut().map(seal).collect();

        if let Err(error) = disk::write_durably(&active.file, &self.active_path, active.length, &buffer) {
            // Should the cut fail too, the next writer finds whole entries or a torn write.
            let _ = disk::cut(&active.file, &self.active_path, active.length + torn_bytes);
            return Err(error);
        }
        // The commit point has passed. A crash from here on leaves a head that lags.
        active.length += buffer.len() as u64;
        self.tip = tip;
        self.head_missing = !self.heads.note(&context.case, tip, &context.key);
        self.context = context;
        if buffer.capacity() <= KEPT_BUFFER {
            self.buffer = buffer;
        }
        Ok(tips)
    }
}

/// The ledger's first line, if it can be read, and its head.
fn look(snapshot: &Snapshot, home: &Home, heads: &Heads) -> Result<(Option<Line>, HeadStatus), Error> {
    let first = snapshot.first_line()?;
    if let Some(Err(Flaw::Version(version))) = first {
        return Err(Error::Unsupported { dir: snapshot.dir.clone(), detail: format!("format {version}") });
    }
    let first = first.and_then(Result::ok);
    let head =
        HeadStatus::of(heads.find(snapshot, first.as_ref().map(|line| &line.prefix)), first.as_ref(), &home.keys);
    Ok((first, head))
}
