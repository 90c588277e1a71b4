//! The files that make up a ledger, and a view of them that later writes do not disturb.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Declaration;
use super::lock::Lock;
use super::{HeadStatus, Heads};
use crate::entry::{Flaw, Line};
use crate::error::{During, Error, if_present};
use crate::home::Progress;
use crate::{Home, paths};

pub(crate) const ACTIVE: &str = "ledger.jsonl";
/// The subfolder of checkpoints and receipts.
pub(crate) const ANCHORS: &str = "anchors";
/// Grows with each registration, so that a running recorder learns of it before its next call.
/// It is also the lock that keeps two registrations from taking one id.
pub(crate) const REGISTRATIONS: &str = ".evidence";

/// The subfolder where a hook leaves word of the calls that a later process will finish.
pub(crate) const AWAITED: &str = ".awaited";

pub(super) fn closed_name(number: u32) -> String {
    format!("ledger.{number:06}.jsonl")
}

fn closed_number(name: &str) -> Option<u32> {
    let number = name.strip_prefix("ledger.")?.strip_suffix(".jsonl")?.parse().ok()?;
    (closed_name(number) == name).then_some(number)
}

pub(crate) fn is_segment(name: &str) -> bool {
    name == ACTIVE || closed_number(name).is_some()
}

pub(crate) fn holds_segments(dir: &Path) -> bool {
    fs::read_dir(dir).into_iter().flatten().flatten().any(|item| item.file_name().to_str().is_some_and(is_segment))
}

/// Differs after each commit, and costs one system call.
#[cfg(feature = "fleet")]
pub(crate) fn stamp(dir: &Path) -> Option<(u64, std::time::SystemTime)> {
    dir.join(ACTIVE).metadata().and_then(|found| Ok((found.len(), found.modified()?))).ok()
}

/// Where a line starts: the segment's index in a [`Snapshot`], and the byte within it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub segment: usize,
    pub offset: u64,
}

impl Position {
    pub fn after(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u64, ..self }
    }
}

/// An open segment, and how much of it belongs to the snapshot.
#[derive(Clone)]
pub(super) struct Segment {
    pub path: PathBuf,
    pub file: Arc<File>,
    pub length: u64,
}

impl Segment {
    fn open(path: PathBuf) -> std::io::Result<Self> {
        let file = File::open(&path)?;
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(file), path })
    }
}

/// A ledger's segments as they stood under the lock.
///
/// Closed segments no longer grow, so they are opened only when they are read.
pub(crate) struct Snapshot {
    pub dir: PathBuf,
    closed: Vec<PathBuf>,
    last_number: u32,
    active: Option<Segment>,
    /// What a bundle or a mirror says of itself.
    pub declared: Option<Declaration>,
    pub(super) progress: Option<Progress>,
    /// A reader's hold on the first segment, which keeps an erasure from changing any under it.
    reading: Option<Lock>,
}

impl Snapshot {
    /// The ledger at `path` and its known head, both from between two commits. Writes nothing.
    ///
    /// `path` is a ledger's folder, one of its segments, or a lone file of entries.
    pub fn with_head(path: &Path, home: &Home) -> Result<(Self, HeadStatus), Error> {
        let (mut snapshot, lock) = Self::locked(path)?;
        snapshot.progress = home.progress.clone();
        let first = snapshot.first_line()?.and_then(Result::ok);
        let heads = Heads::new(home, &snapshot.dir);
        // A ledger that was written at this path cannot excuse itself as a copy.
        snapshot.declared = Declaration::in_folder(&snapshot.dir).filter(|_| heads.at_path().is_none());
        let found = snapshot
            .declared
            .is_none()
            .then(|| heads.find(&snapshot, first.as_ref().map(|line| &line.prefix)))
            .flatten();
        drop(lock);
        let head = HeadStatus::of(found, first.as_ref(), &home.keys);
        Ok((snapshot, head))
    }

    /// The ledger alone.
    pub fn at(path: &Path) -> Result<Self, Error> {
        Ok(Self::locked(path)?.0)
    }

    /// Makes what a crashed writer left durable, before anything vouches for it.
    pub fn sync(&self) -> Result<(), Error> {
        self.active.iter().try_for_each(|active| active.file.sync_data().during("sync", &active.path))?;
        crate::disk::sync_dir(&self.dir)
    }

    fn locked(path: &Path) -> Result<(Self, Option<Lock>), Error> {
        if path.metadata().is_ok_and(|found| !found.is_dir() && !found.is_file()) {
            return Err(Error::Usage(format!(
                "{} is a pipe or a device; name the ledger's folder, or save it to a file",
                path.display()
            )));
        }
        let path = paths::locate(path)?;
        let names_segment = path.file_name().and_then(|name| name.to_str()).is_some_and(is_segment) && !path.is_dir();
        let dir = if names_segment { path.with_file_name("").components().collect() } else { path };
        let lock = if_present(Lock::shared(&dir)).during("open", &dir)?;
        let mut snapshot = match &lock {
            None => Self::of(dir, Vec::new(), None),
            Some(_) if dir.is_dir() => Self::under_lock(&dir)?,
            Some(_) => Self::of(dir.clone(), Vec::new(), Some(Segment::open(dir.clone()).during("open", &dir)?)),
        };
        snapshot.reading = Lock::shared(&snapshot.path(0)).ok();
        Ok((snapshot, lock))
    }

    fn of(dir: PathBuf, closed: Vec<PathBuf>, active: Option<Segment>) -> Self {
        Self { dir, closed, last_number: 0, active, declared: None, progress: None, reading: None }
    }

    pub(super) fn under_lock(dir: &Path) -> Result<Self, Error> {
        let mut closed = Vec::new();
        for item in fs::read_dir(dir).during("list", dir)? {
            closed.extend(item.during("list", dir)?.file_name().to_str().and_then(closed_number));
        }
        closed.sort_unstable();
        let path = dir.join(ACTIVE);
        let active = if_present(Segment::open(path.clone())).during("open", &path)?;
        let paths = closed.iter().map(|&number| dir.join(closed_name(number))).collect();
        Ok(Self { last_number: closed.last().copied().unwrap_or(0), ..Self::of(dir.to_owned(), paths, active) })
    }

    /// The lines of any `files`, which make up the log at `path`.
    #[cfg(feature = "foreign")]
    pub fn of_files(path: &Path, files: Vec<PathBuf>) -> Self {
        Self::of(path.to_owned(), files, None)
    }

    #[cfg(feature = "foreign")]
    pub fn reporting_to(&self, home: &Home) -> Self {
        Self { progress: home.progress.clone(), ..Self::of(self.dir.clone(), self.closed.clone(), self.active.clone()) }
    }

    /// The same ledger with `bytes` for its lines, in a file that has no name.
    #[cfg(feature = "cli")]
    pub fn with_content(&self, bytes: &[u8]) -> Result<Self, Error> {
        #[cfg(target_os = "linux")]
        let file = nix::sys::memfd::memfd_create("copy", nix::sys::memfd::MFdFlags::MFD_CLOEXEC).map(File::from);
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile();
        let mut file = file.during("copy", &self.dir)?;
        std::io::Write::write_all(&mut file, bytes).during("copy", &self.dir)?;
        let copy = Segment { path: self.dir.join(ACTIVE), file: Arc::new(file), length: bytes.len() as u64 };
        Ok(Self { declared: self.declared, ..Self::of(self.dir.clone(), Vec::new(), Some(copy)) })
    }

    pub fn segments(&self) -> usize {
        self.closed.len() + usize::from(self.active.is_some())
    }

    /// What the file system says of each segment.
    pub fn metadata(&self) -> impl Iterator<Item = fs::Metadata> {
        (0..self.segments()).filter_map(|segment| self.path(segment).metadata().ok())
    }

    pub fn is_active(&self, position: Position) -> bool {
        position.segment == self.closed.len()
    }

    /// The number that the active segment takes when it is closed.
    pub(super) fn next_number(&self) -> u32 {
        self.last_number.saturating_add(1)
    }

    pub fn path(&self, segment: usize) -> PathBuf {
        match (self.closed.get(segment), &self.active) {
            (Some(closed), _) => closed.clone(),
            (None, Some(active)) => active.path.clone(),
            (None, None) => self.dir.join(ACTIVE),
        }
    }

    pub(super) fn open(&self, segment: usize) -> Result<Segment, Error> {
        match &self.active {
            Some(active) if segment == self.closed.len() => Ok(active.clone()),
            _ => Segment::open(self.path(segment)).during("open", &self.path(segment)),
        }
    }

    /// The first line, or `None` if the segments hold no bytes.
    pub fn first_line(&self) -> Result<Option<Result<Line, Flaw>>, Error> {
        Ok(self.lines(Position::default()).next()?.map(|(_, bytes)| Line::read(bytes)))
    }
}
