//! What a forensic case adds to a ledger: evidence, notes, custody and a close.
//!
//! ```no_run
//! use callseal::case::{Evidence, Note};
//!
//! let recorder = callseal::Recorder::builder().case_id("2027-014").examiner("A. Examiner").open("/cases/2027-014")?;
//! recorder.add_evidence(Evidence::new("/evidence/disk.img").id("E1").source("laptop, bay 2"), |_, _| {})?;
//! recorder.note(&Note::text("The image has one FAT partition."))?;
//! recorder.close(|_, _| {})?;
//! # Ok::<(), callseal::Error>(())
//! ```

mod digest;
mod evidence;
mod note;

pub use digest::{FileDigest, digest};
pub(crate) use digest::{digest_without, fingerprint};
pub use evidence::{Evidence, Item};
pub(crate) use evidence::{Observation, Registration};
pub use note::Note;

pub use crate::entry::{EvidenceState, Phase};
