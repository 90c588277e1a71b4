//! What can go wrong, sorted by cause. Each message ends with the next step.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::key::KeyError;

/// Why callseal could not record or read.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a step.
    #[error("could not {action} {}: {cause}{}", path.display(), io_advice(cause))]
    Io {
        /// The step, such as "sync".
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: Arc<io::Error>,
    },
    /// The ledger's key is missing, wrong or out of reach.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The ledger can no longer be trusted to continue, and is never written again.
    #[error(
        "the ledger at {dir} is not written to: {breach}. If that cannot be put right, \
         `callseal init --replace --ledger {quoted}` sets it aside and starts a successor",
        dir = dir.display(),
        quoted = crate::text::shell_word(&dir.to_string_lossy()),
    )]
    Breached {
        /// The ledger's folder.
        dir: PathBuf,
        /// What was found.
        breach: Breach,
    },
    /// The ledger holds an entry that this release cannot read.
    #[error("{} holds an entry from a newer callseal ({detail}); upgrade callseal to go on", dir.display())]
    Unsupported {
        /// The ledger's folder.
        dir: PathBuf,
        /// What is unknown.
        detail: String,
    },
    /// The case was closed at this entry.
    #[error("the case was closed at entry {0}, so no new call starts; open another ledger for further work")]
    Closed(u64),
    /// There is nothing at the path to read.
    #[error("there is no ledger at {}; check the path, or start one with `callseal init`", .0.display())]
    NoLedger(PathBuf),
    /// A call is past one of the [`limits`](crate::limits), and was not run.
    #[error("{0}")]
    Limit(String),
    /// Text is not JSON, or not of the type asked for.
    #[error("unusable JSON: {0}")]
    Json(String),
    /// A settings or policy file cannot be used.
    #[error("{}{}: {problem}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
    File {
        /// The file.
        path: PathBuf,
        /// The line at fault, where known.
        line: Option<usize>,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// A collector or another outside service did not do its part.
    #[error("{0}")]
    Remote(String),
    /// Damage stands in the way of reading.
    #[error("the ledger at {} is damaged; run `callseal verify`", .0.display())]
    Damaged(PathBuf),
    /// The request does not fit this ledger or this machine.
    #[error("{0}")]
    Usage(String),
}

/// Why a ledger is never written again.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Breach {
    /// It ends before its known head.
    #[error("it ends at entry {found}, but entry {known} was written: it was cut, or is an older copy")]
    Shorter {
        /// The last entry present.
        found: u64,
        /// The last entry known to have been written.
        known: u64,
    },
    /// The entry at its known head is not the one that was written.
    #[error("entry {0} is not the one that was written: it was edited or rewritten")]
    Contradicted(u64),
    /// Another ledger was at this path.
    #[error("ledger {0} was at this path, and another has taken its place")]
    Swapped(uuid::Uuid),
    /// A ledger was at this path, and its files are gone.
    #[error("it held {0} entries, and they are gone (if you moved it, name its new place with --ledger)")]
    Vanished(u64),
    /// It has bad bytes that no crash explains.
    #[error("it is damaged after entry {0}, in a way that no crash explains")]
    Damaged(u64),
    /// Its first entry is missing or unreadable.
    #[error("its first entry is missing or damaged")]
    NoStart,
    /// Its key is missing, or another is in its place.
    #[error(transparent)]
    KeyLost(KeyError),
}

fn io_advice(cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        StorageFull | QuotaExceeded => ". Free some space and try again",
        ReadOnlyFilesystem => ". Mount it writable, or choose another place",
        PermissionDenied => ". Check its owner and mode, or choose another place",
        NotFound | NotADirectory | IsADirectory => ". Check the path",
        FileTooLarge => ". Raise the file size limit (`ulimit -f`)",
        _ => ". Check the disk and try again",
    }
}

/// Names the step and the path in an I/O error.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause: Arc::new(cause.into()) })
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
