//! Makes a checkpoint of the durable entries, and hands it to each place that lacks it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::store::{Progress, Store};
use super::tree::Tree;
use super::{AnchorSink, Checkpoint, Places, Publication};

use crate::error::{Breach, Error};
use crate::ledger::{self, Probe};
use crate::read::Reader;
use crate::{BoxError, Home, paths};

/// What [`anchor`] did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Anchored {
    /// The checkpoint of all durable entries.
    pub checkpoint: Checkpoint,
    /// How it went at each place.
    pub places: Vec<Published>,
}

/// How publishing went at one place.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Published {
    /// The place's name.
    pub place: String,
    /// Whether it already had this checkpoint, so that nothing was sent.
    pub was_current: bool,
    /// Why it did not take it. The next [`anchor`] tries again.
    pub error: Option<String>,
}

/// Signs a checkpoint of the ledger in `dir`, keeps it there, and publishes it to the home's places.
///
/// It refuses a ledger that no longer extends its last checkpoint. A place that is down is reported
/// in the result, and does not stop the others. Writers are never held up.
pub fn anchor(dir: impl AsRef<Path>, home: &Home) -> Result<Anchored, Error> {
    run(dir.as_ref(), home, &home.places()?)
}

/// [`anchor`] with no places: the checkpoint alone, to carry elsewhere by hand.
pub fn checkpoint(dir: impl AsRef<Path>, home: &Home) -> Result<Checkpoint, Error> {
    Ok(run(dir.as_ref(), home, &Places::default())?.checkpoint)
}

fn run(dir: &Path, home: &Home, places: &Places) -> Result<Anchored, Error> {
    // Once before the lock, so that a mistyped path gets no folder; and again under it, for the newest end.
    let dir = ledger::find_end(&paths::locate(dir)?, home)?.snapshot.dir;
    let store = Store::of(&dir);
    let _lock = store.lock()?;
    let probe = ledger::find_end(&dir, home)?;
    if probe.end.adopted {
        probe.snapshot.sync()?;
    }
    let (checkpoint, tree) = extend(&probe, &store, home)?;
    let tree = RefCell::new(tree);
    let publish = |sink: &dyn AnchorSink| {
        let (place, progress) = (sink.name(), store.progress(&sink.name()));
        // A local file is cheap to look at, and easy to lose.
        let is_lost =
            || !sink.is_remote() && sink.fetch(&checkpoint.origin, Vec::new()).map_or(true, |held| held.is_empty());
        let was_current = progress.size == checkpoint.size && progress.error.is_none() && !is_lost();
        if was_current {
            return Ok(Published { place, was_current, error: None });
        }
        let sent = match probe.end.context.case.mode.allow_connection() {
            Err(refusal) if sink.is_remote() => Err(format!("{refusal}; use `anchor --print`").into()),
            _ => keep_off_evidence(sink, &dir, home).and_then(|()| {
                sink.publish(&Publication { checkpoint: &checkpoint, last_size: progress.size, tree: &tree })
            }),
        };
        if let Some(receipt) = sent.as_ref().ok().filter(|receipt| !receipt.is_empty()) {
            store.keep_receipt(&place, &checkpoint, receipt)?;
        }
        let error = sent.err().map(|error| error.to_string());
        store.keep_progress(
            &place,
            &Progress { size: if error.is_none() { checkpoint.size } else { progress.size }, error: error.clone() },
        )?;
        Ok(Published { place, was_current, error })
    };
    let places = places.sinks.iter().map(|sink| publish(&**sink)).collect::<Result<_, Error>>()?;
    Ok(Anchored { checkpoint: checkpoint.clone(), places })
}

/// A local place is named by its path.
fn keep_off_evidence(sink: &dyn AnchorSink, dir: &Path, home: &Home) -> Result<(), BoxError> {
    let place = PathBuf::from(sink.name());
    if !sink.is_remote() && place.is_absolute() {
        Reader::open(dir, home)?.keep_off_evidence(&place)?;
    }
    Ok(())
}

fn extend<'a>(probe: &'a Probe, store: &Store, home: &Home) -> Result<(Checkpoint, Tree<'a>), Error> {
    let (snapshot, context, end) = (&probe.snapshot, &probe.end.context, probe.end.tip);
    let breach = |breach| Error::Breached { dir: snapshot.dir.clone(), breach };
    let last = store.read_checkpoint()?.and_then(Result::ok);
    if let Some(last) = last.as_ref().filter(|last| last.size > end.seq) {
        return Err(breach(Breach::Shorter { found: end.seq, known: last.size }));
    }
    let grown = |cached, size| -> Result<Option<(Tree<'a>, usize)>, Error> {
        let mut tree = Tree::new(snapshot, cached, size);
        let kept = tree.nodes.len();
        // The end's MAC has been checked, so all that links up to it is authentic.
        let fits = tree.grow_to(end.seq)? == end
            && last.as_ref().map_or(Ok(true), |last| Ok::<_, Error>(tree.root(0..last.size)? == last.root))?;
        Ok(fits.then_some((tree, kept)))
    };
    // The cache is believed only as far as our own signature vouches for it.
    let own_keys = || Reader::open(&snapshot.dir, home).and_then(|reader| reader.keys()).unwrap_or_default();
    let vouched =
        last.as_ref().filter(|last| own_keys().iter().rev().any(|key| last.is_signed_by(&key.vkey) == Some(true)));
    let from_cache = vouched.map(|last| grown(store.nodes(), last.size)).transpose()?.flatten();
    let built = if from_cache.is_some() { from_cache } else { grown(Vec::new(), 0)? };
    let (mut tree, kept) =
        built.ok_or_else(|| breach(Breach::Contradicted(last.as_ref().map_or(end.seq, |last| last.size))))?;

    let checkpoint = Checkpoint::sign(context.case.ledger_id, end.seq, tree.root(0..end.seq)?, &context.key);
    if kept < tree.nodes.len() {
        store.keep_nodes(&tree.nodes, kept)?;
    }
    if last.as_ref() != Some(&checkpoint) {
        store.keep(&checkpoint)?;
    }
    Ok((checkpoint, tree))
}
