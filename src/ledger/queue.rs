//! Group commit. Whoever finds the writer free commits all that is waiting; there is no timer.
//!
//! A caller that may block does so itself. One that may not, and any work left over, goes to a
//! helper thread, which starts on demand and ends when it has been idle for a while.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::{Context, Tip, Writer};
use crate::Error;
use crate::entry::Draft;

/// A quick tool's result comes sooner than a sleeping thread wakes.
const HELPER_WATCH: Duration = Duration::from_micros(60);
const HELPER_IDLE: Duration = Duration::from_secs(5);

/// Runs once the draft is durable, or has failed to become so. It may queue more work.
type Done = Box<dyn FnOnce(Draft, Result<Tip, Error>, &Context) + Send>;

/// Is told how long each commit took, and of its failure.
type OnCommit = Box<dyn Fn(Duration, Option<&Error>) + Send + Sync>;

pub(crate) struct Job {
    pub draft: Draft,
    pub done: Done,
}

pub(crate) struct Queue {
    state: Mutex<State>,
    work_arrived: Condvar,
    drained: Condvar,
    /// Changes with each job, so that the helper can watch for one without the lock.
    submitted: AtomicU64,
    on_commit: OnCommit,
}

struct State {
    /// Taken out by whoever is committing.
    writer: Option<Box<Writer>>,
    context: Context,
    drafts: Vec<Draft>,
    waiting: Vec<Done>,
    /// Set once the jobs now waiting are done.
    answered: Arc<Answered>,
    /// Jobs whose `done` has not yet returned.
    unsettled: usize,
    draining: bool,
    helper: Helper,
}

/// The committer wakes one blocked caller, which wakes the rest: waking them all would keep the disk waiting.
#[derive(Default)]
struct Answered {
    has_herald: AtomicBool,
    for_herald: OnceLock<()>,
    for_all: OnceLock<()>,
}

impl Answered {
    fn announce(&self, jobs: usize) {
        // With a crowd the cores are the limit, and a disk that waits gets fuller commits.
        const CROWD: usize = 64;
        self.for_herald.get_or_init(|| ());
        if jobs > CROWD {
            self.for_all.get_or_init(|| ());
        }
    }

    fn wait(&self) {
        if self.for_herald.get().is_some() || !self.has_herald.swap(true, Relaxed) {
            self.for_herald.wait();
            self.for_all.get_or_init(|| ());
        }
        self.for_all.wait();
    }
}

#[derive(PartialEq)]
enum Helper {
    Absent,
    Asleep,
    Awake,
}

impl Queue {
    pub fn new(writer: Writer, on_commit: OnCommit) -> Arc<Self> {
        let (context, writer) = (writer.context().clone(), Some(Box::new(writer)));
        let state = State {
            writer,
            context,
            drafts: Vec::new(),
            waiting: Vec::new(),
            answered: Arc::default(),
            unsettled: 0,
            draining: false,
            helper: Helper::Absent,
        };
        Arc::new(Self {
            state: Mutex::new(state),
            work_arrived: Condvar::new(),
            drained: Condvar::new(),
            submitted: AtomicU64::new(0),
            on_commit,
        })
    }

    /// The case and key as of the last commit.
    pub fn context(&self) -> Context {
        self.lock().context.clone()
    }

    /// Queues `job`. If `may_block`, returns once it is done, having committed it unless another was first.
    pub fn submit(self: &Arc<Self>, job: Job, may_block: bool) {
        let mut state = self.lock();
        state.drafts.push(job.draft);
        state.waiting.push(job.done);
        state.unsettled += 1;
        self.submitted.fetch_add(1, Relaxed);
        if !may_block {
            return self.leave_to_helper(state);
        }
        let answered = state.answered.clone();
        self.leave_to_helper(self.commit_waiting(state));
        answered.wait();
    }

    /// Returns once nothing is queued or being committed.
    pub fn drain(&self) {
        let mut state = self.lock();
        while state.unsettled > 0 {
            state.draining = true;
            state = self.drained.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn commit_waiting<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let Some(mut writer) = state.writer.take() else { return state };
        let (mut drafts, waiting) = (std::mem::take(&mut state.drafts), std::mem::take(&mut state.waiting));
        let answered = std::mem::take(&mut state.answered);
        drop(state);

        let started = Instant::now();
        // A key provider is the user's code. Its panic must fail this batch, not strand all later ones.
        let committed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| writer.commit(&mut drafts)))
            .unwrap_or_else(|_| Err(Error::Usage("the commit panicked; see the message above".into())));
        (self.on_commit)(started.elapsed(), committed.as_ref().err());
        let (count, context) = (drafts.len(), writer.context().clone());
        for (index, (draft, done)) in drafts.into_iter().zip(waiting).enumerate() {
            done(draft, committed.as_ref().map_err(Error::clone).and_then(|placed| placed[index].clone()), &context);
        }

        answered.announce(count);

        let mut state = self.lock();
        (state.writer, state.context) = (Some(writer), context);
        state.unsettled -= count;
        if state.unsettled == 0 && std::mem::take(&mut state.draining) {
            self.drained.notify_all();
        }
        state
    }

    fn leave_to_helper<'a>(self: &'a Arc<Self>, mut state: MutexGuard<'a, State>) {
        while state.has_work() {
            match std::mem::replace(&mut state.helper, Helper::Awake) {
                Helper::Awake => return,
                Helper::Asleep => {
                    drop(state);
                    return self.work_arrived.notify_one();
                }
                Helper::Absent => {
                    let queue = self.clone();
                    if std::thread::Builder::new().name("callseal-commit".into()).spawn(move || queue.help()).is_ok() {
                        return;
                    }
                    // With no thread to be had, blocking beats losing the entry.
                    state.helper = Helper::Absent;
                    state = self.commit_waiting(state);
                }
            }
        }
    }

    fn help(&self) {
        let mut state = self.lock();
        loop {
            while state.has_work() {
                state = self.commit_waiting(state);
            }
            let seen = self.submitted.load(Relaxed);
            drop(state);
            let until = Instant::now() + HELPER_WATCH;
            while self.submitted.load(Relaxed) == seen && Instant::now() < until {
                std::thread::yield_now();
            }
            state = self.lock();
            if state.has_work() {
                continue;
            }
            state.helper = Helper::Asleep;
            let asleep = |state: &mut State| state.helper == Helper::Asleep;
            state = self
                .work_arrived
                .wait_timeout_while(state, HELPER_IDLE, asleep)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
            if state.helper == Helper::Asleep {
                state.helper = Helper::Absent;
                return;
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn has_work(&self) -> bool {
        self.writer.is_some() && !self.drafts.is_empty()
    }
}
