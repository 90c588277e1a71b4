//! Proofs that stand without the ledger: that it holds one entry, or that one checkpoint extends another.
//!
//! The first is a C2SP `tlog-proof` with the entry in its `extra` line; the second has the same layout.

use std::fmt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::checkpoint::{decode, encode};
use super::merkle::{is_consistent, is_included, leaf};
use super::tree::Tree;
use super::{Checkpoint, Store};
use crate::entry::{Hash, Line};
use crate::ledger::Snapshot;
use crate::read::Reader;
use crate::text::unmarked;
use crate::{Error, Home};

const INCLUSION: &str = "c2sp.org/tlog-proof@v1";
const CONSISTENCY: &str = "callseal/consistency-proof@v1";

pub(crate) enum Statement {
    /// This line, newline included, is the leaf at this index.
    Holds(u64, Vec<u8>),
    Extends(Checkpoint),
}

pub(crate) struct Proof {
    pub statement: Statement,
    /// The `key_rotation` lines that lead from the first key to the checkpoint's.
    pub rotations: Vec<Vec<u8>>,
    hashes: Vec<Hash>,
    pub checkpoint: Checkpoint,
}

/// A proof that the ledger in `dir` holds entry `seq`, with that entry in it and no other call.
///
/// It is made against the last checkpoint, or a new one if that does not reach the entry.
pub fn prove_entry(dir: impl AsRef<Path>, home: &Home, seq: u64) -> Result<String, Error> {
    let checkpoint = match Store::of(&Snapshot::at(dir.as_ref())?.dir).checkpoint() {
        Some(Ok(last)) if last.size >= seq => last,
        _ => super::checkpoint(&dir, home)?,
    };
    if !(1..=checkpoint.size).contains(&seq) {
        return Err(Error::Usage(format!("the ledger has entries 1 to {}, and no entry {seq}", checkpoint.size)));
    }
    let reader = Reader::open(dir, home)?;
    let (position, line) = reader.snapshot.line(seq)?;
    let mut lines = reader.snapshot.lines(position);
    let bytes = lines.next()?.map_or(&[][..], |(_, bytes)| bytes);
    // An erasure that is still under way counts already.
    let shown = if reader.erased().contains(seq) { line.sealed_form(bytes).concat() } else { bytes.to_vec() };
    build(&reader.snapshot, Statement::Holds(seq - 1, shown), checkpoint)
}

/// A proof that `newer`, or else a checkpoint made now, extends `older`.
pub fn prove_consistency(
    dir: impl AsRef<Path>,
    home: &Home,
    older: Checkpoint,
    newer: Option<Checkpoint>,
) -> Result<String, Error> {
    let newer = newer.map_or_else(|| super::checkpoint(&dir, home), Ok)?;
    if older.origin != newer.origin || !(1..=newer.size).contains(&older.size) {
        return Err(Error::Usage("the two checkpoints must be of one ledger, and the first must be the older".into()));
    }
    build(&Snapshot::at(dir.as_ref())?, Statement::Extends(older), newer)
}

fn build(snapshot: &Snapshot, statement: Statement, checkpoint: Checkpoint) -> Result<String, Error> {
    let mut rotations = Vec::new();
    for found in snapshot.standing(snapshot.latest()?.rotation, |prefix| prefix.last_rotation) {
        let (position, line) = found?;
        if line.prefix.seq <= checkpoint.size {
            rotations.splice(..0, snapshot.lines(position).next()?.map(|(_, bytes)| bytes.to_vec()));
        }
    }
    let (size, mut proof) = (checkpoint.size, Proof { statement, rotations, hashes: Vec::new(), checkpoint });
    // If the cache gives a proof that does not check, the ledger alone is asked.
    for cached in [Store::of(&snapshot.dir).nodes(), Vec::new()] {
        let mut tree = Tree::new(snapshot, cached, size);
        if tree.nodes.is_empty() {
            tree.grow_to(size)?;
        }
        proof.hashes = match &proof.statement {
            Statement::Holds(index, _) => tree.inclusion(*index, size)?,
            Statement::Extends(older) => tree.consistency(older.size, size)?,
        };
        if proof.check().is_ok() {
            return Ok(proof.to_string());
        }
    }
    Err(Error::Usage("the ledger does not match the checkpoint, so there is no proof; run `callseal verify`".into()))
}

impl Proof {
    /// The longest proof: one entry in base64, and a little more.
    pub const MAX_BYTES: u64 = 2 * crate::limits::MAX_LINE as u64;

    pub fn is_start(bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        [INCLUSION, CONSISTENCY].iter().any(|header| unmarked(&text).trim_start().starts_with(header))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text: String =
            super::checkpoint::saved_lines(unmarked(text).trim_start()).flat_map(|line| [line, "\n"]).collect();
        let (head, notes) = text.split_once("\n\n")?;
        let mut lines = head.lines();
        let (header, extra) = (lines.next()?, BASE64.decode(lines.next()?.strip_prefix("extra")?.trim_start()).ok()?);
        let mut rotations: Vec<_> = extra.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        let mut checkpoints = Checkpoint::all_in(notes).into_iter().collect::<Result<Vec<_>, _>>().ok()?;
        let checkpoint = checkpoints.pop()?;
        let statement = match header {
            INCLUSION => Statement::Holds(lines.next()?.strip_prefix("index ")?.parse().ok()?, rotations.pop()?),
            CONSISTENCY => Statement::Extends(checkpoints.pop()?),
            _ => return None,
        };
        checkpoints.is_empty().then_some(Self {
            statement,
            rotations,
            hashes: lines.map(decode).collect::<Option<_>>()?,
            checkpoint,
        })
    }

    /// Checks the statement against the checkpoint. Signatures are for the caller.
    pub fn check(&self) -> Result<(), String> {
        let Checkpoint { size, root, origin, .. } = &self.checkpoint;
        match &self.statement {
            Statement::Holds(index, bytes) => {
                let line = Line::read(bytes)
                    .and_then(|line| if line.has_body() { line.body(bytes).map(drop) } else { Ok(()) }.map(|()| line))
                    .map_err(|flaw| format!("the entry was changed: {flaw}"))?;
                let fits = line.prefix.seq.wrapping_sub(1) == *index
                    && is_included(leaf(&line.hash.0), *index, *size, &self.hashes, *root);
                fits.then_some(()).ok_or_else(|| "the entry is not in the checkpoint's tree".into())
            }
            Statement::Extends(older) => {
                let fits =
                    older.origin == *origin && is_consistent((older.size, older.root), (*size, *root), &self.hashes);
                fits.then_some(()).ok_or_else(|| "the newer checkpoint does not extend the older".into())
            }
        }
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extra = |last: &[u8]| BASE64.encode([&self.rotations.concat(), last].concat());
        match &self.statement {
            Statement::Holds(index, line) => writeln!(f, "{INCLUSION}\nextra {}\nindex {index}", extra(line))?,
            Statement::Extends(_) => writeln!(f, "{CONSISTENCY}\nextra {}", extra(&[]))?,
        }
        self.hashes.iter().try_for_each(|hash| writeln!(f, "{}", encode(hash)))?;
        if let Statement::Extends(older) = &self.statement {
            write!(f, "\n{older}")?;
        }
        write!(f, "\n{}", self.checkpoint)
    }
}
