//! What holds at the end of a ledger: its case, its key, and where its standing entries lie.

use std::sync::Arc;

use super::Case;
use crate::entry::{Draft, EventType, Prefix};
use crate::key::LedgerKey;

/// What callers need in order to draft an entry.
#[derive(Clone)]
pub(crate) struct Context {
    pub case: Arc<Case>,
    pub key: Arc<LedgerKey>,
    pub latest: Latest,
}

/// The newest entry of each kind that stays in force.
///
/// Every entry repeats these numbers, so they form lists from the ledger's end that are found at
/// any size, with no index to keep in step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Latest {
    pub rotation: Option<u64>,
    pub policy: Option<u64>,
    pub evidence: Option<u64>,
    pub erasure: Option<u64>,
    pub close: Option<u64>,
}

impl Latest {
    fn before(prefix: &Prefix) -> Self {
        Self {
            rotation: prefix.last_rotation,
            policy: prefix.last_policy,
            evidence: prefix.last_evidence,
            erasure: prefix.last_erasure,
            close: prefix.closed_at,
        }
    }

    /// As of just after the entry, which has the place `seq`.
    pub fn after(prefix: &Prefix, seq: u64) -> Self {
        let before = Self::before(prefix);
        match prefix.event_type {
            EventType::KeyRotation => Self { rotation: Some(seq), ..before },
            EventType::Policy => Self { policy: Some(seq), ..before },
            EventType::Evidence => Self { evidence: Some(seq), ..before },
            EventType::Erasure => Self { erasure: Some(seq), ..before },
            EventType::CaseClose => Self { close: Some(seq), ..before },
            _ => before,
        }
    }
}

impl Context {
    pub fn refuse_if_closed(&self) -> Result<(), crate::Error> {
        self.latest.close.map_or(Ok(()), |seq| Err(crate::Error::Closed(seq)))
    }

    /// Fits `draft` to the ledger's end. Callers do so ahead, and then it is seldom needed again.
    pub fn bind(&self, draft: &mut Draft, head_missing: bool) {
        let prefix = &mut draft.prefix;
        // A key id is particular to its ledger, so it stands for the case too.
        if (prefix.key_id, Latest::before(prefix), prefix.head_missing) == (self.key.id, self.latest, head_missing) {
            return;
        }
        (prefix.case_id, prefix.key_id, prefix.head_missing) = (self.case.case_id.clone(), self.key.id, head_missing);
        (prefix.last_rotation, prefix.last_policy) = (self.latest.rotation, self.latest.policy);
        (prefix.last_evidence, prefix.last_erasure, prefix.closed_at) =
            (self.latest.evidence, self.latest.erasure, self.latest.close);
        prefix.call_seq = prefix.call_seq.filter(|_| draft.call_ledger == Some(self.case.ledger_id));
        if prefix.session_id.is_empty() {
            prefix.session_id = prefix.case_id.clone();
        }
        draft.freeze();
    }
}
