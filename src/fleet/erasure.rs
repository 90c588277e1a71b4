//! Carries a host's erasures to its mirror and to the stream of bodies.

use std::path::{Path, PathBuf};

use super::blocking;
use crate::entry::Ranges;
use crate::ledger::{Snapshot, strip_segment, take_erasers_turn};
use crate::stream::broker::{BODIES, Link};
use crate::stream::feed::Feed;
use crate::stream::parcel::{Label, Sender};
use crate::{BoxError, Error, disk};

/// Holds the `seq` of the last erasure that has been carried out in full.
const DONE: &str = ".erased";

pub(super) fn done_through(mirror: &Path) -> u64 {
    std::fs::read_to_string(mirror.join(DONE)).ok().and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// Carries out the erasures through entry `newest`, which lie in closed segments.
pub(super) async fn carry_out(link: Link, sender: Sender, mirror: PathBuf, newest: u64) -> Result<(), BoxError> {
    let dir = mirror.clone();
    let erased = blocking(move || strip(&dir, newest)).await?;
    let (mut doomed, stream) = (Vec::new(), link.stream(BODIES).await);
    let feed = Feed::new(&link, BODIES, format!("callseal.bodies.*.{}", sender.ledger_id)).await.headers_only();
    feed.each(|message| {
        let is_named = Label::of(&message).is_some_and(|label| erased.overlaps([label.from, label.through]));
        doomed.extend(is_named.then_some(message.sequence));
    })
    .await?;
    for number in doomed {
        stream
            .delete_message(number)
            .await
            .map_err(|cause| format!("erased bodies remain on stream {BODIES}: {cause}"))?;
    }
    Ok(blocking(move || disk::replace(&mirror.join(DONE), newest.to_string().as_bytes())).await?)
}

fn strip(mirror: &Path, newest: u64) -> Result<Ranges, Error> {
    let _turn = take_erasers_turn(mirror)?;
    let (snapshot, done, mut runs) = (Snapshot::at(mirror)?, done_through(mirror), Vec::new());
    for erasure in snapshot.standing(Some(newest), |prefix| prefix.last_erasure) {
        let prefix = erasure?.1.prefix;
        if prefix.seq <= done {
            break;
        }
        runs.extend(prefix.erased_runs());
    }
    let (erased, mut segments) = (Ranges::from(runs), std::collections::BTreeSet::new());
    for [first, last] in erased.runs() {
        segments.extend(snapshot.line(*first)?.0.segment..=snapshot.line(*last)?.0.segment);
    }
    drop(snapshot);
    segments.into_iter().try_for_each(|segment| strip_segment(mirror, segment, &erased, &|| {}))?;
    Ok(erased)
}
