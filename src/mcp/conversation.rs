//! The requests of one client that wait for their replies. Ids mean nothing outside it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use super::message::{Id, ReplyTo};
use super::{Proxy, lock};
use crate::recorder::About;
use crate::{Ending, OpenCall};

pub(super) struct Conversation {
    pub proxy: Arc<Proxy>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub session: String,
    pub client: Option<String>,
    pub has_called: bool,
    /// Every request is here, so that the reply to another can never pass for a call's.
    pub waiting: HashMap<Id, Waiting>,
    /// The tool may have run all the same, and its reply may yet come.
    pub cancelled: Recent<Id, About>,
}

pub(super) enum Waiting {
    Call { call: Box<OpenCall>, reply_to: ReplyTo, asked_for_task: bool, may_be_answered: bool },
    ToolList { is_first_page: bool },
    Task { task_id: String, is_for_result: bool },
    Other,
}

pub(super) struct Task {
    pub call: OpenCall,
    pub has_failed: bool,
}

impl Task {
    pub fn abandon(self) {
        let ending = if self.has_failed {
            Ending::failure("its task failed")
        } else {
            Ending::unknown().error_type("task_not_fetched")
        };
        drop(self.call.finish_async(ending));
    }
}

impl Conversation {
    pub fn new(proxy: &Arc<Proxy>) -> Arc<Self> {
        let state = State { session: proxy.own_session.clone(), ..State::default() };
        Arc::new(Self { proxy: proxy.clone(), state: Mutex::new(state) })
    }

    /// The session that entries name.
    pub fn session(&self) -> String {
        self.proxy.session.clone().unwrap_or_else(|| lock(&self.state).session.clone())
    }

    /// The server has sent something that might have been the reply to a call that is open now.
    pub fn saw_unreadable(&self) {
        for waiting in lock(&self.state).waiting.values_mut() {
            if let Waiting::Call { may_be_answered, .. } = waiting {
                *may_be_answered = true;
            }
        }
    }

    pub fn has_open_calls(&self) -> bool {
        lock(&self.state).waiting.values().any(|waiting| matches!(waiting, Waiting::Call { .. }))
    }

    pub fn has_open_calls_among(&self, ids: &[Id]) -> bool {
        let state = lock(&self.state);
        ids.iter().any(|id| matches!(state.waiting.get(id), Some(Waiting::Call { .. } | Waiting::Task { .. })))
    }

    /// Queues `ending` for the calls among `ids`, or for all, and returns once that is durable.
    pub fn end(&self, ids: Option<&[Id]>, ending: &Ending<'_>) -> impl Future<Output = ()> + use<> {
        let mut state = lock(&self.state);
        let ended: Vec<_> = match ids {
            Some(ids) => ids.iter().filter_map(|id| state.waiting.remove(id)).collect(),
            None => state.waiting.drain().map(|(_, waiting)| waiting).collect(),
        };
        drop(state);
        let unreadable = Ending::unknown().error_type("unreadable_reply");
        let finish = |waiting| match waiting {
            Waiting::Call { call, may_be_answered, .. } => {
                Some(call.finish_async(if may_be_answered { &unreadable } else { ending }.clone()))
            }
            _ => None,
        };
        let finishing: Vec<_> = ended.into_iter().filter_map(finish).collect();
        async move {
            for finished in finishing {
                finished
                    .await
                    .err()
                    .inspect(|error| super::warn(format_args!("an outcome could not be recorded: {error}")));
            }
        }
    }
}

/// The last thousand pairs that were put in.
pub(super) struct Recent<K, V>(VecDeque<(K, V)>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<K: PartialEq, V> Recent<K, V> {
    pub fn put(&mut self, key: K, value: V) {
        self.0.truncate(999);
        self.0.push_front((key, value));
    }

    pub fn take(&mut self, key: &K) -> Option<V> {
        Some(self.0.remove(self.0.iter().position(|(kept, _)| kept == key)?)?.1)
    }
}
