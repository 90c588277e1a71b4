//! The members of an entry that say what happened. They can never be erased.

use std::fmt;

use chrono::{DateTime, SecondsFormat, SubsecRound, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smol_str::SmolStr;
use uuid::Uuid;

use super::{
    Approval, Effect, EventType, EvidenceCheck, EvidenceState, Hash, Hex, KeyId, Mode, Outcome, Phase, Ranges, Source,
    SpanId, TraceId, Unread,
};

/// An entry without its MAC and body. Members are written in this order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Prefix {
    /// The format version.
    pub v: u32,
    /// The entry's place in the ledger, from 1.
    pub seq: u64,
    /// The first `seq` of the commit that wrote it.
    pub batch: u64,
    /// A UUIDv7.
    pub entry_id: Uuid,
    /// When it happened, by the writer's clock. `seq` gives the order.
    pub timestamp_utc: Timestamp,
    /// What happened.
    pub event_type: EventType,
    /// The ledger's case.
    pub case_id: SmolStr,
    /// The caller's session, or else the case id.
    pub session_id: SmolStr,
    /// The caller's id for the call, or else the `entry_id` of its `tool_call`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_id: Option<SmolStr>,
    /// On a `tool_result`, the `seq` of its `tool_call`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_seq: Option<u64>,
    /// The tool's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<SmolStr>,
    /// The agent that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<SmolStr>,
    /// What the policy said of the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ruling: Option<Effect>,
    /// The rule behind the ruling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_id: Option<SmolStr>,
    /// BLAKE3 of the policy's text, and then of its presets'.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_digest: Option<Hash>,
    /// What came of asking, if the ruling was `ask`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Whether the call ran in spite of its ruling, because the policy was a shadow.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shadow: bool,
    /// Whether a command in the call could not be followed to the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<Unread>,
    /// Whether the call was recorded only after it ran, so that no rule saw it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
    /// How the call ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// A short label for a failure, such as `panic`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_type: Option<SmolStr>,
    /// How long the tool ran, in microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_us: Option<u64>,
    /// Whether the body holds only part of the result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// The trace that the call belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<TraceId>,
    /// The call's own span.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span_id: Option<SpanId>,
    /// The caller's span.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_span_id: Option<SpanId>,
    /// The operating system user who recorded it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<SmolStr>,
    /// The host that it was recorded on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<SmolStr>,
    /// The tool's version, or `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_version: Option<SmolStr>,
    /// The kernel's name and release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_version: Option<SmolStr>,
    /// The sandbox's name and version, or `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_version: Option<SmolStr>,
    /// The digest of the root file system image, or `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rootfs_sha256: Option<SmolStr>,
    /// Where those four values came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sources: Option<Sources>,
    /// The phase of forensic work, as the caller gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// How the evidence was looked at just before this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence_checked: Option<EvidenceCheck>,
    /// Whether the body lists files that the call made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_files: bool,
    /// The item of evidence that the entry is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_id: Option<SmolStr>,
    /// On `evidence`, what was found of the item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceState>,
    /// On `case_init`, the case's examiner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examiner: Option<SmolStr>,
    /// On `case_init`, the ledger's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger_id: Option<Uuid>,
    /// On `case_init`, the case's mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// On `case_init`, the ledger that this one replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Box<Predecessor>>,
    /// On `case_init` and `key_rotation`, what guards the new root key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_provider: Option<SmolStr>,
    /// On `case_init` and `key_rotation`, the new Ed25519 key that signs checkpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<Hex<32>>,
    /// On `key_rotation`, the key that seals the entries after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_key_id: Option<KeyId>,
    /// On `key_rotation`, the old key's signature over the new public key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rotation_sig: Option<Box<Hex<64>>>,
    /// On `recovery`, how many bytes were set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torn_bytes: Option<u64>,
    /// On a `note`, whether it says that its session has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_session: bool,
    /// On `erasure`, the entries that lose their bodies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erased: Option<Box<Ranges>>,
    /// Whether the writer found no usable known head before this entry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub head_missing: bool,
    /// The newest `key_rotation` before this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_rotation: Option<u64>,
    /// The newest `policy` before this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_policy: Option<u64>,
    /// The newest `evidence` before this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_evidence: Option<u64>,
    /// The newest `erasure` before this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_erasure: Option<u64>,
    /// The `case_close`, if that came before this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<u64>,
    /// The key that sealed the entry.
    pub key_id: KeyId,
    /// BLAKE3 of the body's stored bytes.
    pub body_hash: Hash,
    /// The previous entry's hash; zeros at first.
    pub prev_entry_hash: Hash,
}

impl Prefix {
    /// The runs that this entry erases. It cannot excuse the loss of a body that came after it.
    pub(crate) fn erased_runs(&self) -> impl Iterator<Item = [u64; 2]> {
        let named =
            self.erased.iter().filter(|_| self.event_type == EventType::Erasure).flat_map(|erased| erased.runs());
        named.map(|&[first, last]| [first, last.min(self.seq.saturating_sub(1))])
    }

    /// The key that seals the next entry.
    pub(crate) fn key_after(&self) -> KeyId {
        self.next_key_id.unwrap_or(self.key_id)
    }
}

/// The source of each value that describes what a call ran on.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "each is named after the member that it is about")]
pub struct Sources {
    pub tool_version: Source,
    pub kernel_version: Source,
    pub sandbox_version: Source,
    pub rootfs_sha256: Source,
}

/// What `init --replace` found when it set a ledger aside.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Predecessor {
    /// The old ledger's id, if it could be learnt.
    pub ledger_id: Option<Uuid>,
    /// Its known head's `seq`, if there was one.
    pub head_seq: Option<u64>,
    /// Its known head's entry hash.
    pub head_hash: Option<Hash>,
    /// Its state, in words.
    pub found: String,
    /// The subfolder that now holds its files, if any were left.
    pub set_aside_in: Option<String>,
}

/// A moment in UTC, written with six decimals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub DateTime<Utc>);

impl Timestamp {
    pub(crate) fn now() -> Self {
        Self(Utc::now().trunc_subsecs(6))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.to_rfc3339_opts(SecondsFormat::Micros, true))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Rfc3339;
        impl de::Visitor<'_> for Rfc3339 {
            type Value = Timestamp;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an RFC 3339 time")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Timestamp, E> {
                DateTime::parse_from_rfc3339(text).map(|time| Timestamp(time.to_utc())).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Rfc3339)
    }
}
