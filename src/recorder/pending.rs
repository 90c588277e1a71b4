//! A queued entry's answer, which a caller can block on or await.

use std::sync::Arc;

use crate::Error;
use crate::entry::Draft;
use crate::ledger::{Context, Job, Queue, Tip};

const ALWAYS_ANSWERED: &str = "the queue answers every job";

/// Held by callers and never by the queue, so that the last caller to leave waits for its entries.
pub(super) struct DrainOnDrop(pub Arc<Queue>);

impl DrainOnDrop {
    /// Queues `draft`. If nobody waits for the answer any more, the answer is dropped.
    pub fn submit<T: Send + 'static>(
        self: &Arc<Self>,
        draft: Draft,
        may_block: bool,
        answer: impl FnOnce(Draft, Result<Tip, Error>, &Context) -> T + Send + 'static,
    ) -> Pending<T> {
        let (sender, receiver) = oneshot::channel();
        let done =
            Box::new(move |draft, committed, context: &Context| drop(sender.send(answer(draft, committed, context))));
        self.0.submit(Job { draft, done }, may_block);
        Pending { receiver, drain: self.clone() }
    }
}

impl Drop for DrainOnDrop {
    fn drop(&mut self) {
        self.0.drain();
    }
}

pub(super) struct Pending<T> {
    // Dropped first: an answer that nobody took may queue a cancellation, which the drain then covers.
    receiver: oneshot::Receiver<T>,
    drain: Arc<DrainOnDrop>,
}

impl<T> Pending<T> {
    pub fn wait(self) -> T {
        self.receiver.recv().expect(ALWAYS_ANSWERED)
    }

    pub async fn answer(self) -> (T, Arc<DrainOnDrop>) {
        (self.receiver.await.expect(ALWAYS_ANSWERED), self.drain)
    }
}
