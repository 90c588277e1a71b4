//! Notes that a front end adds of its own accord, such as that a server's tools have changed.

use serde::Serialize;
use smol_str::SmolStr;

use super::{OpenCall, Recorder};
use crate::Error;
use crate::entry::{EventType, Hex};
use crate::redact::{Known, Redaction};

/// What a remark is about: a session, and perhaps a call whose secrets it could repeat.
#[derive(Clone, Default)]
pub(crate) struct About {
    session: SmolStr,
    call_id: Option<SmolStr>,
    secrets: Vec<Known>,
}

impl About {
    pub fn session(session: &str) -> Self {
        Self { session: session.into(), ..Self::default() }
    }
}

impl OpenCall {
    pub(crate) fn about(&self) -> About {
        let prefix = &self.call.as_ref().expect("the call is open").entry.prefix;
        About { session: prefix.session_id.clone(), call_id: prefix.call_id.clone(), secrets: self.secrets.clone() }
    }
}

impl Recorder {
    /// Queues a `note` whose body has the members of `content`.
    pub(crate) fn remark<T: Serialize>(
        &self,
        about: &About,
        content: &T,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        let (mut draft, context) =
            (self.core.draft_plain(EventType::Note, content, &about.secrets), self.core.queue.context());
        draft.prefix.session_id = Redaction::new(&self.core.redactor, &context.key).name(&about.session);
        draft.prefix.call_id = about.call_id.clone();
        let pending = self.drain.submit(draft, false, |_, committed, _| committed.map(drop));
        async move { pending.answer().await.0 }
    }

    /// Stands for `content` without letting anyone who lacks the key test a guess at it.
    pub(crate) fn fingerprint(&self, content: &[u8]) -> Hex<8> {
        self.core.queue.context().key.fingerprint(content)
    }
}
