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

mod anchors;
mod bodies;
mod bundle;
mod case;
mod chain;
mod claims;
mod findings;
mod folder;
mod options;
mod proof;
mod report;
mod walk;

use std::path::Path;

pub use anchors::PlaceReport;
pub use claims::{Claim, Claims, Verdict};
pub use findings::{Finding, Kind, Severity};
pub use options::{Options, Requirement};
pub use report::{Report, Status, Tree};

use self::anchors::{Fetched, Growth};
use self::walk::{Examined, Walk};
use crate::ledger::{Case, Position, Snapshot, scan};
use crate::{Error, Home};

/// Checks every entry of the ledger at `path` against its MAC, its body, the chain, the known head, and
/// the anchors in the home's places.
///
/// `path` is a ledger's folder, a folder of those, a bundle, a file of entries, or a proof. Damage is a finding in the report, not an error.
pub fn verify(path: impl AsRef<Path>, home: &Home) -> Result<Report, Error> {
    verify_with(path, home, &Options::default(), |_, _| {})
}

/// [`verify`] with the reader's public key and demands. `progress` follows the hashing of files.
pub fn verify_with(
    path: impl AsRef<Path>,
    home: &Home,
    options: &Options,
    progress: impl Fn(u64, u64),
) -> Result<Report, Error> {
    match &crate::read::ledgers_in(path.as_ref(), home)[..] {
        [] => verify_one(path.as_ref(), home, options, &progress),
        ledgers => folder::verify(path.as_ref(), ledgers, home, options, &progress),
    }
}

fn verify_one(path: &Path, home: &Home, options: &Options, progress: &dyn Fn(u64, u64)) -> Result<Report, Error> {
    let (home, vkey) = (&home.for_reading(), options.vkey.as_ref());
    let mut report = match proof::read(path)? {
        Some(_)
            if options.max_unanchored.is_some()
                || home.places().map_or(true, |places| !places.is_empty() && !places.from_settings) =>
        {
            return Err(Error::Usage(
                "a proof is checked against a key alone: leave out the anchors, and compare its root with theirs"
                    .into(),
            ));
        }
        Some(text) => proof::verify(path, &text, vkey, home),
        None => {
            let fetched = fetch(path, home, options)?;
            let (snapshot, head) = Snapshot::with_head(path, home)?;
            let mut walk = Walk::new(&snapshot, &home.keys, &head, Growth::new(&fetched));
            scan(&snapshot, Position::default(), Examined::line, |position, bytes, examined| {
                walk.step(position, bytes, examined)
            })?;
            walk.report(fetched, vkey)
        }
    };
    // The digests in a ledger that is damaged or unchecked are no measure of anything.
    let is_sound = report.head.is_some()
        && report.findings.iter().all(|finding| finding.severity == Severity::Notice || finding.kind.is_about_files());
    if options.files && is_sound {
        case::check_files(path, home, &mut report, progress)?;
    }
    options.hold(&mut report);
    Ok(report)
}

/// Even a ledger that is gone has anchors, if the head or the reader's key tells its id.
fn fetch(path: &Path, home: &Home, options: &Options) -> Result<Fetched, Error> {
    let (snapshot, head) = Snapshot::with_head(path, home)?;
    let of_first =
        snapshot.first_line()?.and_then(|first| Case::of(&first.ok()?.prefix)).map(|case| (case.ledger_id, case.mode));
    let of_key = || Some((options.vkey.as_ref()?.name.strip_prefix("callseal/")?.parse().ok()?, Default::default()));
    let case = of_first.or(head.claimed().map(|head| (head.ledger_id, head.mode))).or_else(of_key);
    let places = home.places()?;
    // A third party is outside the air gap, and the ledger's own word must not keep them from their anchors.
    let is_outside = options.vkey.is_some() && !places.from_settings && head.claimed().is_none();
    Ok(Fetched::new(
        &snapshot,
        case.map(|(id, mode)| (id, if is_outside { Default::default() } else { mode })),
        &places,
    ))
}
