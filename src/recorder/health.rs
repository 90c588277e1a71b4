//! For services: is the recorder able to work, and has it finished?

use std::sync::PoisonError;
use std::time::Duration;

use serde::Serialize;

use super::Recorder;
use crate::ledger;

/// How long a failed commit counts against health. A service that is taken out of rotation gets no
/// call that could clear it.
const FAILURE_COUNTS_FOR: Duration = Duration::from_secs(30);

/// Whether a recorder can take calls.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// Whether a call would be recorded now. The collector has no part in this.
    pub ok: bool,
    /// Why not, with the next step.
    pub problem: Option<String>,
    /// The free space on the ledger's disk.
    pub free_bytes: Option<u64>,
    /// Why spans are not arriving, if they are not.
    pub exporter_problem: Option<String>,
    /// How many spans were given up on. `trace push` can send them later.
    pub dropped_spans: u64,
    /// Why the last round of anchoring did not reach every place.
    pub anchor_problem: Option<String>,
    /// Why bodies past the `retention_days` setting could not be erased.
    pub retention_problem: Option<String>,
}

impl Recorder {
    /// Checks the ledger's end, its key and its disk. It writes nothing, and blocks for about one commit.
    pub fn health(&self) -> Health {
        let last_failure = self.core.watch.last_failure.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let recent = last_failure.filter(|(when, _)| when.elapsed() < FAILURE_COUNTS_FOR).map(|(_, error)| error);
        let problem = ledger::probe(self.dir(), &self.core.home)
            .and_then(|probe| probe.end.context.refuse_if_closed())
            .err()
            .or(recent)
            .map(|error| error.to_string());
        let (dropped_spans, exporter_problem) = self.core.watch.telemetry.trouble();
        let anchor_problem = self.core.watch.anchor_problem.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Health {
            ok: problem.is_none(),
            problem,
            free_bytes: ledger::free_bytes(self.dir()),
            exporter_problem,
            dropped_spans,
            anchor_problem,
            retention_problem: self.core.watch.retention_problem.lock().unwrap_or_else(PoisonError::into_inner).clone(),
        }
    }

    /// Waits until every queued entry is durable, and then up to `limit` for a last anchor and the spans.
    ///
    /// Returns whether all of that arrived. It blocks; call it last, or inside `spawn_blocking`.
    pub fn shutdown(&self, limit: Duration) -> bool {
        self.drain();
        let started = std::time::Instant::now();
        let is_anchored = self.timer.as_ref().is_none_or(|timer| timer.flush(limit));
        self.core.watch.telemetry.flush(limit.saturating_sub(started.elapsed())) && is_anchored
    }
}
