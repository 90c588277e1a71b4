//! A call that waits for its approver. However the wait ends, the answer is recorded.

use super::Recorder;
use super::drafts::Ruled;
use crate::ToolCall;
use crate::policy::{Answer, Approver, Question};
use crate::redact::{Places, Redaction};

pub(super) struct Asking {
    recorder: Recorder,
    waiting: Option<(ToolCall, Ruled)>,
    may_block: bool,
}

impl Asking {
    pub fn new(recorder: &Recorder, call: &ToolCall, ruled: Ruled, may_block: bool) -> Self {
        Self { recorder: recorder.clone(), waiting: Some((call.clone(), ruled)), may_block }
    }

    /// Waits for `approver`, and then queues the call with its answer.
    pub async fn ask(mut self, approver: Approver) -> super::Begun {
        let answer = approver(self.question()).await;
        self.submit(answer).expect("a call is asked about once")
    }

    fn question(&self) -> Question {
        let (call, ruled) = self.waiting.as_ref().expect("the call is still waiting");
        let (core, mut places, mut shown) = (&self.recorder.core, Places::default(), Vec::new());
        let context = core.queue.context();
        let redaction = Redaction::new(&core.redactor, &context.key);
        redaction.json(&call.readable_arguments(), "", &mut shown, usize::MAX, &mut places);
        Question {
            call: call.clone(),
            shown_arguments: crate::Json::written(&shown),
            rule_id: ruled.ruling.rule_id.clone().unwrap_or_default(),
            reason: redaction
                .knowing(&std::mem::take(&mut places.secrets))
                .text(&ruled.ruling.reason, usize::MAX, "", &mut places)
                .into_owned(),
        }
    }

    fn submit(&mut self, answer: Answer) -> Option<super::Begun> {
        let (call, ruled) = self.waiting.take()?;
        Some(self.recorder.submit(
            &call,
            &call.readable_arguments(),
            Ruled { answer, ..ruled },
            &self.recorder.core.queue.context(),
            self.may_block,
        ))
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        self.submit(Answer::unanswered());
    }
}
