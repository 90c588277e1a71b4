//! A call that waits for its approver. However the wait ends, the answer is recorded.

use super::Recorder;
use super::drafts::Ruled;
use crate::entry::Effect;
use crate::policy::{Answer, Approver, Question, Ruling};
use crate::redact::{Places, Redaction};
use crate::{Policy, ToolCall};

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
        self.recorder.question_of(call, &ruled.ruling)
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

impl Recorder {
    /// What the approver would be asked about `call`, if anything. Nothing is recorded.
    pub fn question(&self, call: &ToolCall, policy: &Policy) -> Option<Question> {
        let ruling = policy.rule_parsed(call, &call.readable_arguments(), &self.core.scene);
        (ruling.effect == Effect::Ask && !ruling.shadow).then(|| self.question_of(call, &ruling))
    }

    fn question_of(&self, call: &ToolCall, ruling: &Ruling) -> Question {
        let (core, mut places, mut shown) = (&self.core, Places::default(), Vec::new());
        let context = core.queue.context();
        let redaction = Redaction::new(&core.redactor, &context.key);
        redaction.json(&call.readable_arguments(), "", &mut shown, usize::MAX, &mut places);
        Question {
            call: call.clone(),
            shown_arguments: crate::Json::known(String::from_utf8_lossy(&shown)),
            rule_id: ruling.rule_id.clone().unwrap_or_default(),
            reason: redaction
                .knowing(&std::mem::take(&mut places.secrets))
                .text(&ruling.reason, usize::MAX, "", &mut places)
                .into_owned(),
        }
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        self.submit(Answer::unanswered());
    }
}
