//! Turns calls and endings into redacted, hashed drafts, on the caller's thread.

use std::time::Duration;

use smol_str::{SmolStr, ToSmolStr};

use super::body::{Body, Excess};
use super::ending::Content;
use super::{Core, Ending};
use crate::entry::{Draft, Effect, EventType, Outcome, Prefix};
use crate::ledger::Context;
use crate::limits::{MAX_CONTENT, MAX_DETAIL, MAX_NESTING};
use crate::machine::{self, UNKNOWN};
use crate::policy::{Policy, Ruling};
use crate::redact::{Redaction, Redactor};
use crate::trace::TraceParent;
use crate::{Receipt, ToolCall};

/// Who records, and where: the same on every call of a process.
pub(super) struct Origin {
    actor: SmolStr,
    host: SmolStr,
    kernel_version: SmolStr,
    sandbox_version: SmolStr,
    rootfs_sha256: SmolStr,
}

impl Origin {
    pub fn here(redactor: &Redactor, context: &Context) -> Self {
        let redaction = Redaction::new(redactor, &context.key);
        let declared = |name| {
            std::env::var(name).ok().filter(|value| !value.is_empty()).map_or(UNKNOWN, |value| redaction.name(&value))
        };
        Self {
            actor: machine::actor(),
            host: machine::host(),
            kernel_version: machine::kernel_version(),
            sandbox_version: declared("CALLSEAL_SANDBOX_VERSION"),
            rootfs_sha256: declared("CALLSEAL_ROOTFS_SHA256"),
        }
    }
}

impl Core {
    /// The `tool_call` entry, and the redacted reason for its ruling.
    pub(super) fn draft_call(
        &self,
        call: &ToolCall,
        policy: &Policy,
        parent: Option<TraceParent>,
        context: &Context,
    ) -> (Draft, String) {
        let redaction = Redaction::new(&self.redactor, &context.key);
        let mut ruling = policy.rule(call);
        let mut reason = String::new();
        let mut draft = Draft::new(EventType::ToolCall, call.arguments.as_str().len().min(MAX_CONTENT), |out| {
            let mut body = Body::new(out, redaction);
            if let Err(excess) = write_call(&mut body, call) {
                // The attempt is still recorded, without the part that is too much.
                ruling = Ruling::over_limit(excess);
            }
            if ruling.effect == Effect::Deny {
                reason = body.text("reason", &ruling.reason).0;
            }
            body.end();
        });

        let name = |text: &Option<String>| text.as_deref().map(|text| redaction.name(text));
        let (prefix, origin) = (&mut draft.prefix, &self.origin);
        prefix.session_id = name(&call.session).unwrap_or_default();
        prefix.call_id = name(&call.id).or_else(|| Some(prefix.entry_id.to_smolstr()));
        (prefix.tool, prefix.agent) = (Some(redaction.name(&call.tool)), name(&call.agent));
        (prefix.ruling, prefix.rule_id, prefix.policy_digest) =
            (Some(ruling.effect), name(&ruling.rule_id), policy.digest());
        prefix.outcome = (ruling.effect == Effect::Deny).then_some(Outcome::Denied);
        prefix.trace_id = parent.map(|parent| parent.trace_id).or(call.trace_id).or(prefix.trace_id);
        prefix.parent_span_id = parent.map(|parent| parent.span_id);
        (prefix.actor, prefix.host) = (Some(origin.actor.clone()), Some(origin.host.clone()));
        (prefix.tool_version, prefix.kernel_version) =
            (name(&call.tool_version).or(Some(UNKNOWN)), Some(origin.kernel_version.clone()));
        (prefix.sandbox_version, prefix.rootfs_sha256) =
            (Some(origin.sandbox_version.clone()), Some(origin.rootfs_sha256.clone()));
        context.bind(&mut draft, false);
        (draft, reason)
    }

    pub(super) fn draft_result(
        &self,
        call: &Prefix,
        receipt: &Receipt,
        ending: Ending<'_>,
        duration: Duration,
    ) -> Draft {
        let context = self.queue.context();
        let redaction = Redaction::new(&self.redactor, &context.key);
        let size = match ending.content {
            Some(Content::Json(json)) => json.as_str().len(),
            Some(Content::Process(process)) => process.stdout.bytes().len(),
            None => 0,
        };
        let mut whole = true;
        let mut draft = Draft::new(EventType::ToolResult, size.min(MAX_CONTENT), |out| {
            let mut body = Body::new(out, redaction);
            whole &= ending.content.is_none_or(|content| body.result(content));
            whole &= ending.error.is_none_or(|error| body.text("error", &error).1);
            body.end();
        });

        let prefix = &mut draft.prefix;
        (prefix.session_id, prefix.call_id, prefix.call_seq, prefix.tool) =
            (call.session_id.clone(), call.call_id.clone(), Some(receipt.seq), call.tool.clone());
        (prefix.outcome, prefix.error_type) =
            (Some(ending.outcome), ending.error_type.map(|label| redaction.name(label)));
        (prefix.duration_us, prefix.partial) = (Some(u64::try_from(duration.as_micros()).unwrap_or(u64::MAX)), !whole);
        (prefix.trace_id, prefix.span_id) = (call.trace_id, call.span_id);
        prefix.tool_version = ending
            .tool_version
            .map(|version| redaction.name(version))
            .filter(|run| Some(run) != call.tool_version.as_ref());
        draft.call_ledger = Some(receipt.ledger_id);
        context.bind(&mut draft, false);
        draft
    }
}

/// Writes the call's content, or says which limit it is past.
fn write_call(body: &mut Body<'_>, call: &ToolCall) -> Result<(), String> {
    if let Some(end_user) = &call.end_user {
        body.text("end_user", end_user);
    }
    if !call.labels.is_empty() {
        let labels = crate::Json::of(&call.labels).expect("labels are strings");
        body.whole("labels", &labels, MAX_DETAIL)
            .map_err(|_| format!("its labels are over {} KiB; send fewer", MAX_DETAIL >> 10))?;
    }
    body.whole("arguments", &call.arguments, MAX_CONTENT).map_err(|excess| match excess {
        Excess::Size => format!(
            "its arguments ({} bytes) are over the {} MiB that can be recorded whole; pass large data as a file",
            call.arguments.as_str().len(),
            MAX_CONTENT >> 20
        ),
        Excess::Depth => format!("its arguments nest deeper than {MAX_NESTING} levels; flatten them"),
    })
}
