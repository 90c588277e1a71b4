//! Entries that are no part of a call.

use serde::Serialize;

use super::body::Body;
use super::{Core, Recorder};
use crate::entry::{Draft, EventType};
use crate::redact::{Known, Redaction};
use crate::{Error, Json, Tip};

impl Recorder {
    /// Records that `session` has ended, which lets an export close it. A later call opens it again.
    pub fn end_session(&self, session: &str) -> Result<Tip, Error> {
        let mut draft = self.core.draft_plain(EventType::Note, &serde_json::json!({"text": "the session ended"}), &[]);
        draft.prefix.session_id = Redaction::new(&self.core.redactor, &self.core.queue.context().key).name(session);
        draft.prefix.ends_session = true;
        self.commit(draft)
    }

    pub(super) fn commit(&self, draft: Draft) -> Result<Tip, Error> {
        self.drain.submit(draft, true, |_, committed, _| committed).wait()
    }
}

impl Core {
    /// An entry whose body has the members of `content`.
    pub(super) fn draft_plain(&self, event_type: EventType, content: &impl Serialize, known: &[Known]) -> Draft {
        let context = self.queue.context();
        let mut draft = Draft::new(event_type, 0, |out| {
            let mut body = Body::new(out, Redaction::new(&self.redactor, &context.key).knowing(known));
            Json::of(content)
                .expect("it is plain data")
                .members()
                .iter()
                .for_each(|(name, value)| body.value(name, value));
            body.end();
        });
        (draft.prefix.actor, draft.prefix.host) = self.origin.who();
        draft
    }
}
