//! The recorder's part in an erasure: its entries, and the background work of the retention setting.

use std::sync::{Arc, PoisonError};

use super::Recorder;
use crate::Error;
use crate::entry::{EventType, Ranges};
use crate::erase::{apply_retention, retention_is_due};
use crate::ledger::{Opening, Writer};

/// Keeps an entry's prefix under half a megabyte.
const MOST_RUNS: usize = 10_000;

impl Recorder {
    pub(crate) fn record_erasure(&self, entries: &Ranges, reason: &str) -> Result<Ranges, Error> {
        let mut recorded = Ranges::default();
        for runs in entries.runs().chunks(MOST_RUNS) {
            let mut draft = self.core.draft_plain(EventType::Erasure, &serde_json::json!({"text": reason}), &[]);
            draft.prefix.erased = Some(Box::new(runs.to_vec().into()));
            recorded.add(self.commit(draft)?.seq);
        }
        Ok(recorded)
    }

    /// Closes the ledger's segment with this index, unless it is closed.
    pub(crate) fn close_segment(&self, segment: usize) -> Result<(), Error> {
        Writer::open(&self.core.dir, self.core.home.clone(), &Opening::default())?.0.close_segment(segment)
    }

    /// The thread ends after the recorder does. An exit in mid-work is as safe as any other interruption.
    pub(super) fn start_retention(&self) {
        let Some(interval) = self.core.home.retention_interval() else { return };
        let (watch, dir, home) = (Arc::downgrade(&self.core.watch), self.core.dir.clone(), self.core.home.clone());
        std::thread::spawn(move || {
            while watch.strong_count() > 0 {
                if retention_is_due(&dir, &home) {
                    let problem = apply_retention(&dir, &home).err().map(|error| error.to_string());
                    watch.upgrade().inspect(|watch| {
                        *watch.retention_problem.lock().unwrap_or_else(PoisonError::into_inner) = problem
                    });
                }
                std::thread::sleep(interval.min(std::time::Duration::from_secs(60)));
            }
        });
    }
}
