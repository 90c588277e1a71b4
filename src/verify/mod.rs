//! Checks a ledger, and says what it proves. Nothing here writes.
//!
//! ```no_run
//! use callseal::verify::{Status, verify};
//!
//! let report = verify("/data/ledger", &callseal::Home::from_env()?)?;
//! if report.status != Status::Intact {
//!     report.findings.iter().for_each(|finding| eprintln!("{}", finding.message));
//! }
//! # Ok::<(), callseal::Error>(())
//! ```

mod chain;
mod claims;
mod findings;
mod report;
mod walk;

use std::path::Path;

pub use claims::{Claim, Claims, Verdict};
pub use findings::{Finding, Kind, Severity};
pub use report::{Report, Status};

use self::walk::{Examined, Walk};
use crate::ledger::{Snapshot, scan};
use crate::{Error, Home};

/// Checks every entry of the ledger at `path` against its MAC, its body, the chain and the known head.
///
/// `path` is a ledger's folder or a file of entries. Damage is a finding in the report, not an error.
pub fn verify(path: impl AsRef<Path>, home: &Home) -> Result<Report, Error> {
    let home = &home.for_reading();
    let (snapshot, head) = Snapshot::with_head(path.as_ref(), home)?;
    let mut walk = Walk::new(&snapshot, &home.keys, &head);
    scan(&snapshot, Examined::line, |position, bytes, examined| walk.step(position, bytes, examined))?;
    Ok(walk.report())
}
