//! Sends spans from a thread of its own. When the collector cannot keep up, spans are dropped and
//! counted: the ledger has them all, and `trace push` can send them later.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use uuid::Uuid;

use super::Endpoint;
use super::span::Batch;
use crate::read::Row;

const GATHER: Duration = Duration::from_millis(200);
const WAKE_AT: usize = 512;
const MOST_QUEUED_BYTES: usize = 64 << 20;
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

pub(crate) struct Exporter {
    pub endpoint: Endpoint,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queued: Vec<(Uuid, Box<Row>)>,
    /// Of the rows that are queued or being sent.
    bytes: usize,
    is_running: bool,
    hurry: bool,
    dropped: u64,
    last_error: Option<String>,
}

impl Exporter {
    pub fn new(endpoint: Endpoint) -> Arc<Self> {
        Arc::new(Self { endpoint, state: Mutex::default(), changed: Condvar::new() })
    }

    /// Queues a finished call. Never waits for the network.
    pub fn export(self: &Arc<Self>, ledger_id: Uuid, row: Box<Row>) {
        let (size, mut state) = (row.size(), self.lock());
        if state.bytes > MOST_QUEUED_BYTES {
            state.dropped += 1;
            return;
        }
        state.bytes += size;
        state.queued.push((ledger_id, row));
        if !state.is_running {
            let exporter = self.clone();
            state.is_running =
                std::thread::Builder::new().name("callseal-spans".into()).spawn(move || exporter.run()).is_ok();
        } else if state.queued.len() == WAKE_AT {
            self.changed.notify_all();
        }
    }

    /// Waits until nothing is left to send, and says whether all of it arrived in time.
    pub fn flush(&self, limit: Duration) -> bool {
        let mut state = self.lock();
        let dropped = state.dropped;
        state.hurry = state.is_running;
        self.changed.notify_all();
        let (state, _) = self
            .changed
            .wait_timeout_while(state, limit, |state| state.is_running)
            .unwrap_or_else(PoisonError::into_inner);
        state.bytes == 0 && state.dropped == dropped
    }

    /// How many spans were dropped so far, and why the last batch failed, if it did.
    pub fn trouble(&self) -> (u64, Option<String>) {
        let state = self.lock();
        (state.dropped, state.last_error.clone())
    }

    /// Ends when it finds nothing to send, so an idle recorder has no thread.
    fn run(&self) {
        let mut state = self.lock();
        while !state.queued.is_empty() {
            let gathering = |state: &mut State| !state.hurry && state.queued.len() < WAKE_AT;
            state = self.changed.wait_timeout_while(state, GATHER, gathering).unwrap_or_else(PoisonError::into_inner).0;
            let mut rows = std::mem::take(&mut state.queued).into_iter();
            drop(state);
            while rows.len() > 0 {
                self.send_batch(&mut rows);
            }
            state = self.lock();
        }
        (state.is_running, state.hurry) = (false, false);
        self.changed.notify_all();
    }

    fn send_batch(&self, rows: &mut impl Iterator<Item = (Uuid, Box<Row>)>) {
        let (mut batch, mut bytes) = (Batch::default(), 0);
        while !batch.is_full()
            && let Some((ledger_id, row)) = rows.next()
        {
            batch.add(ledger_id, &row, self.endpoint.content);
            bytes += row.size();
        }
        let count = batch.len() as u64;
        let sent = self.endpoint.send(&self.endpoint.encode(batch.take()), &PAUSES);
        let mut state = self.lock();
        state.bytes -= bytes;
        state.dropped += *sent.as_ref().unwrap_or(&count);
        state.last_error = sent.err().map(|refusal| refusal.message);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
