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
mod fetched;
mod findings;
mod folder;
mod mirror;
mod options;
mod proof;
mod report;
mod tally;
mod walk;

use std::path::Path;

pub use anchors::PlaceReport;
pub use claims::{Claim, Claims, Verdict};
pub use findings::{Finding, Kind, Severity};
pub use options::{Options, Requirement};
pub use report::{AatResult, Report, Status, Tree};
#[cfg(feature = "foreign")]
pub(crate) use {
    claims::{claim, refuted},
    findings::{Findings, Spot},
};

use self::anchors::Growth;
use self::fetched::Fetched;
use self::walk::{Examined, Walk};
use crate::key::ledger_id_in;
use crate::ledger::{Case, HeadStatus, Position, Snapshot, scan};
use crate::read::mirror::Pin;
use crate::{Error, Home};

/// Checks every entry of the ledger at `path` against its MAC, its body, the chain, the known head, and
/// the anchors in the home's places.
///
/// `path` is a ledger's folder, a folder of those, a bundle, a foreign log, a file of entries, or a proof. Damage is a finding in the report, not an error.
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
    let path = path.as_ref();
    let ledgers = if options.bundle { Vec::new() } else { crate::read::ledgers_in(path, home) };
    #[cfg(feature = "foreign")]
    if ledgers.is_empty() && options.vkey.is_none() {
        let logs = crate::foreign::logs_in(path, home)?;
        let mut reports = logs.iter().map(|log| log.verify(home, options, None)).collect::<Result<Vec<_>, _>>()?;
        if !logs.is_empty() {
            let unknown = crate::foreign::unknown_in(path, &logs).into_iter();
            reports.extend(unknown.map(|file| {
                folder::unchecked(&file, "this is empty, or no log of another tool; verify it alone".into())
            }));
        }
        match reports.len() {
            0 => {}
            1 => return Ok(reports.remove(0)),
            _ => return Ok(folder::combine(path, reports, None)),
        }
    }
    options.refuse_unused_keys("callseal")?;
    match &ledgers[..] {
        [] => verify_one(path, home, options, &progress),
        ledgers => Ok(folder::verify(path, ledgers, home, options, &progress)),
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
            #[cfg(feature = "foreign")]
            crate::foreign::refuse_unknown(&snapshot)?;
            walk(&snapshot, &head, fetched, home, options)?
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

fn walk(
    snapshot: &Snapshot,
    head: &HeadStatus,
    fetched: Fetched,
    home: &Home,
    options: &Options,
) -> Result<Report, Error> {
    let is_mirror = snapshot.declared.is_some_and(|copy| copy.is_mirror);
    let pin =
        ledger_id_in(&fetched.origin).filter(|_| is_mirror && options.vkey.is_none()).and_then(|id| Pin::of(home, id));
    let mut walk = Walk::new(snapshot, &home.keys, head, Growth::new(&fetched));
    scan(snapshot, Position::default(), Examined::line, |position, bytes, examined| {
        walk.step(position, bytes, examined)
    })?;
    let mut report = walk.report(fetched, options.vkey.as_ref().or(pin.as_ref().map(|pin| &pin.vkey)));
    pin.inspect(|pin| mirror::rest_on(pin, &mut report));
    Ok(report)
}

/// Verifies `copy` in the place of the ledger at `path`. With `forged_end`, what the host keeps of the ledger was forged to match.
#[cfg(feature = "cli")]
pub(crate) fn verify_copy(
    path: &Path,
    copy: &Snapshot,
    forged_end: Option<crate::Tip>,
    home: &Home,
    options: &Options,
) -> Result<Report, Error> {
    let home = &home.for_reading();
    let (mut fetched, (_, mut head)) = (fetch(path, home, options)?, Snapshot::with_head(path, home)?);
    if let (Some(end), HeadStatus::Known(stored)) = (forged_end, &mut head) {
        (stored.head.seq, stored.head.entry_hash, fetched.local) = (end.seq, end.hash, None);
    }
    walk(copy, &head, fetched, home, options)
}

/// Even a ledger that is gone has anchors, if the head or the reader's key tells its id.
fn fetch(path: &Path, home: &Home, options: &Options) -> Result<Fetched, Error> {
    let (snapshot, head) = Snapshot::with_head(path, home)?;
    let of_first =
        snapshot.first_line()?.and_then(|first| Case::of(&first.ok()?.prefix)).map(|case| (case.ledger_id, case.mode));
    let of_key = || Some((ledger_id_in(&options.vkey.as_ref()?.name)?, Default::default()));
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
