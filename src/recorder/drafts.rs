//! Turns calls and endings into redacted, hashed drafts, on the caller's thread.

use std::sync::Arc;
use std::time::Duration;

use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::body::{Body, Excess};
use super::ending::Content;
use super::{Core, Ending};
use crate::entry::{Approval, Draft, Effect, EventType, EvidenceCheck, Outcome, Prefix, Source, Sources};
use crate::environment::variable;
use crate::json::Node;
use crate::ledger::Context;
use crate::limits::{MAX_CONTENT, MAX_DETAIL, MAX_NESTING};
use crate::machine::{self, UNKNOWN};
use crate::policy::{self, Answer, Ruling};
use crate::redact::{Known, Redaction, Redactor};
use crate::trace::TraceParent;
use crate::{Json, Receipt, ToolCall};

/// Who records, and where: the same on every call of a process.
pub(super) struct Origin {
    actor: SmolStr,
    host: SmolStr,
    kernel_version: SmolStr,
    sandbox_version: (SmolStr, Source),
    rootfs_sha256: (SmolStr, Source),
}

impl Origin {
    pub fn here(redactor: &Redactor, context: &Context) -> Self {
        let redaction = Redaction::new(redactor, &context.key);
        let declared = |name| Some((redaction.name(&variable(name)?), Source::Declared));
        let sandbox = declared("CALLSEAL_SANDBOX_VERSION")
            .or_else(|| Some((redaction.name(&machine::sandbox()?), Source::Measured)));
        Self {
            actor: machine::actor(),
            host: machine::host(),
            kernel_version: machine::kernel_version(),
            sandbox_version: sandbox.unwrap_or((UNKNOWN, Source::Unknown)),
            rootfs_sha256: declared("CALLSEAL_ROOTFS_SHA256").unwrap_or((UNKNOWN, Source::Unknown)),
        }
    }

    pub fn who(&self) -> (Option<SmolStr>, Option<SmolStr>) {
        (Some(self.actor.clone()), Some(self.host.clone()))
    }

    /// Fills in who runs the call, and on what.
    fn describe(&self, prefix: &mut Prefix, tool_version: (SmolStr, Source)) {
        let Self { sandbox_version: sandbox, rootfs_sha256: rootfs, .. } = self;
        (prefix.actor, prefix.host) = self.who();
        (prefix.tool_version, prefix.kernel_version) = (Some(tool_version.0), Some(self.kernel_version.clone()));
        (prefix.sandbox_version, prefix.rootfs_sha256) = (Some(sandbox.0.clone()), Some(rootfs.0.clone()));
        prefix.sources = Some(Sources {
            tool_version: tool_version.1,
            kernel_version: Source::Measured,
            sandbox_version: sandbox.1,
            rootfs_sha256: rootfs.1,
        });
    }
}

/// What has been decided about a call before it is drafted.
pub(super) struct Ruled {
    pub ruling: Ruling,
    pub answer: Answer,
    pub policy: Option<Arc<policy::Text>>,
    pub parent: Option<TraceParent>,
    pub evidence: Option<EvidenceCheck>,
    pub late: bool,
}

pub(super) struct DraftedCall {
    pub draft: Draft,
    /// Why it is denied, redacted.
    pub reason: String,
    /// The secrets in its arguments, which its result may repeat.
    pub secrets: Vec<Known>,
}

impl Core {
    pub(super) fn draft_call(
        self: &Arc<Self>,
        call: &ToolCall,
        arguments: &Node<'_>,
        ruled: Ruled,
        context: &Context,
    ) -> DraftedCall {
        let Ruled { mut ruling, answer, policy, parent, evidence, late } = ruled;
        let redaction = Redaction::new(&self.redactor, &context.key);
        let (mut reason, mut secrets, mut approval) = (String::new(), Vec::new(), None);
        let mut draft = Draft::new(EventType::ToolCall, call.arguments.as_str().len().min(MAX_CONTENT), |out| {
            let mut body = Body::new(out, redaction);
            if let Err(excess) = write_call(&mut body, call, arguments) {
                // The attempt is still recorded, without the part that is too much.
                ruling = Ruling::over_limit(excess);
            }
            approval = (ruling.effect == Effect::Ask && !ruling.shadow).then_some(answer.approval);
            let answered = match approval {
                Some(Approval::Refused) => ". The approver refused",
                Some(Approval::Unanswered) => ". Nobody was there to approve it",
                Some(Approval::Deferred) => ". The run paused to ask",
                _ => "",
            };
            if ruling.effect != Effect::Allow {
                reason = body.text("reason", &format!("{}{answered}", ruling.reason)).0;
            }
            if let Some(approver) = answer.by.filter(|_| approval.is_some()) {
                body.text("approver", &approver);
            }
            if let Some(program) = &call.executable {
                body.value("executable", &Json::of(program).expect("it is plain data"));
            }
            if call.phase.is_some() || context.case.is_named() {
                body.value("clock", &machine::clock());
            }
            secrets = body.end();
        });

        let name = |text: &Option<String>| text.as_deref().map(|text| redaction.name(text));
        let (prefix, origin) = (&mut draft.prefix, &self.origin);
        prefix.session_id = name(&call.session).unwrap_or_default();
        prefix.call_id = name(&call.id).or_else(|| Some(prefix.entry_id.to_smolstr()));
        (prefix.tool, prefix.agent) = (Some(redaction.name(&call.tool)), name(&call.agent));
        (prefix.ruling, prefix.rule_id, prefix.policy_digest) =
            ((!late).then_some(ruling.effect), name(&ruling.rule_id), policy.as_ref().map(|text| text.digest));
        (prefix.approval, prefix.shadow, prefix.unread) = (approval, ruling.shadow, ruling.unread);
        let is_approved = matches!(approval, Some(Approval::Approved | Approval::LeftToHost));
        let may_run = ruling.effect == Effect::Allow || ruling.shadow || is_approved || late;
        prefix.outcome = (!may_run).then_some(Outcome::Denied);
        prefix.trace_id = parent.map(|parent| parent.trace_id).or(call.trace_id).or(prefix.trace_id);
        prefix.parent_span_id = parent.map(|parent| parent.span_id);
        let declared = name(&call.tool_version).map(|version| (version, Source::Declared));
        let measured =
            || call.executable.as_ref().map(|program| (format_smolstr!("sha256:{}", program.sha256), Source::Measured));
        origin.describe(prefix, declared.or_else(measured).unwrap_or((UNKNOWN, Source::Unknown)));
        (prefix.phase, prefix.evidence_checked, prefix.late) = (call.phase, evidence, late);
        context.bind(&mut draft, false);
        draft.policy_entry = policy.map(|text| {
            let (core, context) = (self.clone(), context.clone());
            Box::new(move || core.draft_policy(&text, &context)) as _
        });
        DraftedCall { draft, reason, secrets }
    }

    fn draft_policy(&self, policy: &policy::Text, context: &Context) -> Draft {
        let mut draft = Draft::new(EventType::Policy, policy.own.len(), |out| {
            let mut body = Body::new(out, Redaction::new(&self.redactor, &context.key));
            let texts = Json::from(serde_json::json!([policy.own, policy.presets]));
            if let Node::Array(texts) = texts.node() {
                ["text", "presets"]
                    .into_iter()
                    .zip(&texts)
                    .for_each(|(name, text)| drop(body.whole(name, text, MAX_CONTENT)));
            }
            body.end();
        });
        draft.prefix.policy_digest = Some(policy.digest);
        draft
    }

    pub(super) fn draft_result(
        &self,
        call: &Prefix,
        receipt: &Receipt,
        mut known: Vec<Known>,
        ending: Ending<'_>,
        duration: Option<Duration>,
    ) -> Draft {
        let context = self.queue.context();
        let redaction = Redaction::new(&self.redactor, &context.key);
        let size = match ending.content {
            Some(Content::Json(json)) => json.as_str().len(),
            Some(Content::Process(process)) => process.stdout.bytes().len(),
            None => 0,
        };
        let write = |known: &[Known]| {
            let (mut whole, mut secrets) = (true, Vec::new());
            let draft = Draft::new(EventType::ToolResult, size.min(MAX_CONTENT), |out| {
                let mut body = Body::new(out, redaction.knowing(known));
                whole &= ending.content.is_none_or(|content| body.result(content));
                whole &= ending.error.as_ref().is_none_or(|error| body.text("error", error).1);
                if !ending.files.is_empty() {
                    body.value("files", &Json::of(ending.files).expect("it is plain data"));
                }
                if !ending.not_made.is_empty() {
                    body.value("files_not_made", &Json::of(ending.not_made).expect("it is plain data"));
                }
                secrets = body.end();
            });
            (draft, whole, secrets)
        };
        let (mut draft, mut whole, secrets) = write(&known);
        // A secret that one part gives away may stand bare in another.
        if secrets.iter().any(|(secret, _)| memchr::memmem::find(draft.body(), secret).is_some()) {
            known.extend(secrets);
            (draft, whole, _) = write(&known);
        }

        let prefix = &mut draft.prefix;
        (prefix.session_id, prefix.call_id, prefix.call_seq, prefix.tool) =
            (call.session_id.clone(), call.call_id.clone(), Some(receipt.seq), call.tool.clone());
        (prefix.outcome, prefix.error_type) =
            (Some(ending.outcome), ending.error_type.map(|label| redaction.name(label)));
        (prefix.duration_us, prefix.partial) =
            (duration.map(|took| u64::try_from(took.as_micros()).unwrap_or(u64::MAX)), !whole);
        (prefix.trace_id, prefix.span_id) = (call.trace_id, call.span_id);
        prefix.tool_version = ending
            .tool_version
            .map(|version| redaction.name(version))
            .filter(|run| Some(run) != call.tool_version.as_ref());
        prefix.has_files = !ending.files.is_empty();
        // If the evidence cannot be listed, the result is still recorded, and does not claim a check.
        prefix.evidence_checked = self.glance_at_evidence(&context).ok().flatten();
        draft.call_ledger = Some(receipt.ledger_id);
        context.bind(&mut draft, false);
        draft
    }
}

/// Writes the call's content, or says which limit it is past.
fn write_call(body: &mut Body<'_>, call: &ToolCall, arguments: &Node<'_>) -> Result<(), String> {
    if let Some(end_user) = &call.end_user {
        body.text("end_user", end_user);
    }
    if let Some(cwd) = &call.cwd {
        body.text("cwd", &cwd.to_string_lossy());
    }
    if !call.labels.is_empty() {
        let labels = Json::of(&call.labels).expect("labels are strings");
        body.whole("labels", &labels.node(), MAX_DETAIL)
            .map_err(|_| format!("its labels are over {} KiB; send fewer", MAX_DETAIL >> 10))?;
    }
    let written = if call.is_oversized() { Err(Excess::Size) } else { body.whole("arguments", arguments, MAX_CONTENT) };
    written.map_err(|excess| match excess {
        Excess::Size => format!(
            "its arguments ({} bytes) are over the {} MiB that can be recorded whole; pass large data as a file",
            call.arguments.as_str().len(),
            MAX_CONTENT >> 20
        ),
        Excess::Depth => format!("its arguments nest deeper than {MAX_NESTING} levels; flatten them"),
    })
}

impl ToolCall {
    fn is_oversized(&self) -> bool {
        self.arguments.as_str().len() > MAX_CONTENT
    }

    /// The arguments to rule on and record. Oversized ones are refused without being read.
    pub(super) fn readable_arguments(&self) -> Node<'_> {
        if self.is_oversized() { Node::Scalar("null") } else { self.arguments.node() }
    }
}
