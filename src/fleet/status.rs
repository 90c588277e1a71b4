//! How each ledger stands, by what hosts and collectors have told the broker.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::BoxError;
use crate::read::mirror::Fault;
use crate::stream::broker::{Broker, ENTRIES, STATE, flaw_of};
use crate::stream::feed::Feed;
use crate::stream::parcel::{Label, Sender};
use crate::words::words;

/// What a shipper says of its ledger.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pulse {
    pub size: u64,
    pub shipped: u64,
    pub closed: bool,
    pub fault: Option<String>,
}

/// What a collector says of its mirror.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct MirrorState {
    pub covered: u64,
    pub provisional: u64,
    pub key: Option<String>,
    pub faults: Vec<Fault>,
    pub error: Option<String>,
}

words! {
    /// What needs a person's attention.
    #[non_exhaustive]
    Flag {
        /// Its host has not been heard from, and its case is not closed.
        Silent = "silent",
        /// Entries that were published are not on the stream.
        Gap = "gap",
        /// Its key signed two histories, or the ledger on its host contradicts what was published.
        Fork = "fork",
        /// Messages failed their checks, or its mirror is damaged.
        Invalid = "invalid",
        /// Entries have waited for a collector for as long as silence takes.
        Uncollected = "uncollected",
    }
}

/// One ledger of a fleet.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Its host's name in subjects.
    pub host: String,
    /// Its id.
    pub ledger_id: uuid::Uuid,
    /// Its entries, as far as anyone knows.
    pub size: u64,
    /// Those on the stream.
    pub shipped: u64,
    /// Those in its mirror that a checkpoint covers.
    pub collected: u64,
    /// Those in its mirror that none covers yet.
    pub provisional: u64,
    /// `size` less `collected`.
    pub lag: u64,
    /// When the broker last heard from its host.
    pub last_contact: Option<DateTime<Utc>>,
    /// Whether its case is closed, or another ledger has replaced it.
    pub closed: bool,
    /// Whether the collector's key for it was `given` or `pinned` at first sight.
    pub key: Option<String>,
    /// What is wrong.
    pub flags: Vec<Flag>,
    /// More about that, in words.
    pub details: Vec<String>,
}

/// A whole fleet.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Fleet {
    /// Whether there are ledgers, none is flagged, and the stream is whole.
    pub ok: bool,
    /// What is wrong with the stream itself.
    pub stream: Option<String>,
    /// By host.
    pub ledgers: Vec<Member>,
}

#[derive(Default)]
struct Heard {
    newest: Option<(DateTime<Utc>, Option<Label>)>,
    pulse: Option<(DateTime<Utc>, Pulse)>,
    mirror: Option<(DateTime<Utc>, MirrorState)>,
}

/// Asks the broker. A ledger that has been silent past `forget_after`, with nothing else wrong, is left out.
pub async fn status(
    broker: &Broker,
    silent_after: Duration,
    forget_after: Option<Duration>,
) -> Result<Fleet, BoxError> {
    let (link, mut heard) = (broker.connect().await?, BTreeMap::<Sender, Heard>::new());
    let stream = flaw_of(&link.info(ENTRIES).await?);
    // In this order, so that no report is ahead of the entries by mere timing.
    for (stream, kind) in [(STATE, "pulses"), (STATE, "mirrors"), (ENTRIES, "entries")] {
        let feed = Feed::new(&link, stream, format!("callseal.{kind}.*.*")).await;
        let feed = if stream == ENTRIES { feed.headers_only().newest_of_each() } else { feed };
        feed.each(|message| {
            let (Some(sender), time) = (Sender::of(&message.subject), message.time) else { return };
            let about = heard.entry(sender).or_default();
            match kind {
                "pulses" => about.pulse = serde_json::from_slice(&message.payload).ok().map(|pulse| (time, pulse)),
                "mirrors" => about.mirror = serde_json::from_slice(&message.payload).ok().map(|mirror| (time, mirror)),
                _ => about.newest = Some((time, Label::of(&message))),
            }
        })
        .await?;
    }
    let members = heard.into_iter().map(|(sender, heard)| heard.judge(sender, silent_after));
    let is_forgotten = |member: &Member| {
        member.flags == [Flag::Silent] && forget_after.is_some_and(|limit| is_older(member.last_contact, limit))
    };
    let mut ledgers: Vec<_> = members.filter(|member| !is_forgotten(member)).collect();
    ledgers.sort_by(|one, other| one.host.cmp(&other.host));
    Ok(Fleet {
        ok: stream.is_none() && !ledgers.is_empty() && ledgers.iter().all(|member| member.flags.is_empty()),
        stream,
        ledgers,
    })
}

fn is_older(time: Option<DateTime<Utc>>, limit: Duration) -> bool {
    time.is_none_or(|time| (Utc::now() - time).to_std().is_ok_and(|age| age > limit))
}

impl Heard {
    fn judge(self, sender: Sender, silent_after: Duration) -> Member {
        let ((published, label), (pulsed, pulse), (reported, mirror)) =
            (self.newest.unzip(), self.pulse.unzip(), self.mirror.unzip());
        let (pulse, mirror, is_junk) =
            (pulse.unwrap_or_default(), mirror.unwrap_or_default(), matches!(label, Some(None)));
        let known = pulse.shipped.max(mirror.covered);
        let shipped = if is_junk { known } else { label.flatten().map_or(0, |label| label.through) };
        let (size, last_contact, has) =
            (pulse.size.max(shipped).max(known), published.max(pulsed), |fault| mirror.faults.contains(&fault));
        let is_waiting = shipped > mirror.covered
            && (is_older(published, silent_after)
                || (reported.is_some() && is_older(reported, 2 * silent_after.max(Duration::from_secs(60)))));
        let flags = [
            (Flag::Silent, is_older(last_contact, silent_after) && !(pulse.closed && shipped == size)),
            (Flag::Gap, has(Fault::Gap) || shipped < known),
            (Flag::Fork, has(Fault::Fork) || pulse.fault.is_some()),
            (Flag::Invalid, is_junk || has(Fault::Invalid) || has(Fault::WrongKey) || mirror.error.is_some()),
            (Flag::Uncollected, is_waiting),
        ];
        let details = [
            pulse.fault.map(|fault| format!("its host says: {fault}")),
            (shipped < known).then(|| format!("the stream had {known} entries, and has {shipped}")),
            (!mirror.faults.is_empty()).then(|| "see set-aside/ in its mirror".to_owned()),
            mirror.error,
        ];
        Member {
            host: sender.host,
            ledger_id: sender.ledger_id,
            size,
            shipped,
            collected: mirror.covered,
            provisional: mirror.provisional,
            lag: size - mirror.covered,
            last_contact,
            closed: pulse.closed,
            key: mirror.key,
            flags: flags.into_iter().filter_map(|(flag, applies)| applies.then_some(flag)).collect(),
            details: details.into_iter().flatten().collect(),
        }
    }
}
