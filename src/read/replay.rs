//! What a policy would have changed, had it ruled on the calls in a ledger.

use serde::Serialize;

use super::{Entry, Reader};
use crate::entry::{Effect, EventType};
use crate::policy::{Ruling, Scene};
use crate::{Error, Policy, ToolCall};

/// A recorded call that the new policy rules on differently.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The `tool_call`, with the ruling that it got.
    pub call: Entry,
    /// The ruling that it would get.
    pub now: Ruling,
}

/// The totals of a replay.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// Calls that were ruled on again.
    pub calls: u64,
    /// Those of them that would go differently.
    pub changed: u64,
    /// Entries that are damaged, or whose arguments were not kept.
    pub skipped: u64,
}

impl Reader {
    /// Rules again on each call's recorded, redacted arguments, with paths as the disk has them today.
    pub fn replay<E: From<Error>>(
        &self,
        policy: &Policy,
        scene: &Scene,
        mut changed: impl FnMut(Change) -> Result<(), E>,
    ) -> Result<Replayed, E> {
        let (mut lines, mut totals) = (self.snapshot.lines(Default::default()), Replayed::default());
        while let Some((_, bytes)) = lines.next()? {
            let entry = self.entry(bytes);
            if entry.prefix.event_type != EventType::ToolCall && !entry.is_damaged() {
                continue;
            }
            let Some((tool, arguments)) =
                entry.prefix.tool.as_deref().zip(entry.content("arguments")).filter(|_| !entry.is_damaged())
            else {
                totals.skipped += 1;
                continue;
            };
            let mut call = ToolCall::new(tool, arguments);
            (call.agent, call.cwd) =
                (entry.prefix.agent.as_deref().map(Into::into), entry.content("cwd").and_then(|cwd| cwd.to().ok()));
            call.labels = entry.content("labels").and_then(|labels| labels.to().ok()).unwrap_or_default();
            let now = policy.rule(&call, scene);
            totals.calls += 1;
            if now.effect != entry.prefix.ruling.unwrap_or(Effect::Allow) {
                totals.changed += 1;
                changed(Change { call: entry, now })?;
            }
        }
        Ok(totals)
    }
}
