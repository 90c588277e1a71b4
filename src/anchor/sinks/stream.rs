//! The stream as a place for anchors: every checkpoint that was shipped is one.

use crate::BoxError;
use crate::anchor::merkle::{Frontier, leaf};
use crate::anchor::{AnchorSink, Checkpoint, Held, Publication, Stored, Trust};
use crate::entry::Hash;
use crate::stream::broker::{Broker, ENTRIES, Streams, flaw_of};
use crate::stream::feed::Feed;
use crate::stream::parcel::{Label, Sender, lines};

pub(crate) struct StreamSink(pub Broker);

/// On a thread of its own, as the caller's may belong to a runtime.
fn run<T: Send>(work: impl AsyncFnOnce() -> Result<T, BoxError> + Send) -> Result<T, BoxError> {
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work());
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn id_in(origin: &str) -> Result<uuid::Uuid, BoxError> {
    Ok(crate::key::ledger_id_in(origin).ok_or("that is no callseal ledger's name")?)
}

impl AnchorSink for StreamSink {
    fn name(&self) -> String {
        self.0.to_string()
    }

    fn publish(&self, publication: &Publication<'_>) -> Result<Vec<u8>, BoxError> {
        let checkpoint = publication.checkpoint;
        let subject = Sender { host: self.0.own_name(), ledger_id: id_in(&checkpoint.origin)? }.subject("anchors");
        let label = Label { checkpoint: Some(checkpoint.to_string()), ..Label::default() };
        run(async || {
            let link = self.0.connect().await?;
            let put = async || link.put(&subject, Default::default(), [&label; 2], None).await;
            if put().await.is_err() {
                link.prepare(&Streams::default()).await?;
                put().await?;
            }
            Ok(Vec::new())
        })
    }

    fn fetch(&self, origin: &str, _: Vec<Stored>) -> Result<Vec<Result<Held, String>>, BoxError> {
        let mut shown = Shown::default();
        let flaw = run(async || {
            let link = self.0.connect().await?;
            let flaw = flaw_of(&link.info(ENTRIES).await?);
            for kind in ["entries", "anchors"] {
                let feed = Feed::new(&link, ENTRIES, format!("callseal.{kind}.*.{}", id_in(origin)?)).await;
                feed.each(|message| shown.add(Label::of(&message), &message.payload)).await?;
            }
            Ok(flaw)
        })?;
        let trust = Trust::Conditional("whoever administers the broker".into());
        let held = |checkpoint| Held { checkpoint, trust: trust.clone(), time: None, is_live: true };
        let checkpoints = shown.others.into_iter().chain(shown.newest.map(Ok)).chain(flaw.map(Err));
        Ok(checkpoints.map(|checkpoint| checkpoint.map(held)).collect())
    }
}

/// There may be millions of checkpoints. One stands for all earlier ones that the stream's own lines show it to extend.
#[derive(Default)]
struct Shown {
    frontier: Frontier,
    parts: Vec<u8>,
    newest: Option<Checkpoint>,
    others: Vec<Result<Checkpoint, String>>,
}

impl Shown {
    fn add(&mut self, label: Option<Label>, payload: &[u8]) {
        let Some(label) = label else {
            return self.others.push(Err("it holds a message that callseal did not send".into()));
        };
        if label.after.is_none() || self.parts.len() > 2 * crate::limits::MAX_LINE {
            self.parts.clear();
        }
        self.parts.extend_from_slice(payload);
        if !label.more && label.from == self.frontier.size + 1 {
            lines(&self.parts).for_each(|line| self.frontier.push(leaf(&Hash::blake3(line).0)));
        }
        match label.checkpoint::<Checkpoint>() {
            Some(Ok(found)) if (found.size, found.root) == (self.frontier.size, self.frontier.root()) => {
                self.newest = Some(found)
            }
            other => self.others.extend(other),
        }
    }
}
