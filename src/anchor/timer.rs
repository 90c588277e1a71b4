//! Anchors in the background, on a timer and once more at the end.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use super::{Anchored, anchor};
use crate::{Error, Home};

/// Anchors a ledger at intervals until it is dropped. A place that was down is tried again each time.
#[derive(Debug)]
pub struct Timer {
    /// Asks for a round now, and for word of whether every place has it.
    requests: Sender<Sender<bool>>,
}

impl Timer {
    /// Anchors now and then after each `interval`, and tells `report` how each round went.
    pub fn start(
        dir: PathBuf,
        home: Home,
        interval: Duration,
        mut report: impl FnMut(Result<Anchored, Error>) + Send + 'static,
    ) -> Self {
        let (requests, asked) = mpsc::channel::<Sender<bool>>();
        std::thread::spawn(move || {
            let mut waiting = None::<Sender<bool>>;
            loop {
                let round = anchor(&dir, &home);
                let is_everywhere =
                    round.as_ref().is_ok_and(|anchored| anchored.places.iter().all(|place| place.error.is_none()));
                report(round);
                waiting.map(|waiting| waiting.send(is_everywhere));
                waiting = match asked.recv_timeout(interval) {
                    Err(RecvTimeoutError::Disconnected) => return,
                    request => request.ok(),
                };
            }
        });
        Self { requests }
    }

    /// Anchors now, and says whether every place took it within `limit`.
    pub fn flush(&self, limit: Duration) -> bool {
        let (done, answer) = mpsc::channel();
        self.requests.send(done).is_ok() && answer.recv_timeout(limit) == Ok(true)
    }
}
