//! What the draft asks of one record's members, as tables.

use chrono::DateTime;

use crate::json::Node;

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Uuid,
    Time,
    Uri,
    Version,
    Digest,
    Nonce,
    Country,
    Fraction,
    Count,
    Flag,
    Object,
    Texts,
    /// Words apart by spaces.
    OneOf(&'static str),
    NullOr(&'static Shape),
}
use Shape::*;

type Table = &'static [(&'static str, Shape)];

const LEVELS: Shape = OneOf("L0 L1 L2 L3 L4");
const EVENTS: &str = "session_start session_end pause resume configuration_change key_rotation trust_level_change heartbeat record_deleted";

const MANDATORY: Table = &[
    ("record_id", Uuid),
    ("timestamp", Time),
    ("agent_id", Uri),
    ("agent_version", Version),
    ("session_id", Uuid),
    ("action_type", OneOf("tool_call tool_response decision delegation escalation error lifecycle")),
    ("action_detail", Object),
    ("outcome", OneOf("success failure timeout denied escalated")),
    ("trust_level", LEVELS),
    ("parent_record_id", NullOr(&Uuid)),
    ("prev_hash", NullOr(&Digest)),
];
const SINCE_01: Table = &[("record_phase", OneOf("pre_execution post_execution concurrent"))];
const SINCE_07: Table = &[("principal", Object)];

const OPTIONAL: Table = &[
    ("input_hash", Digest),
    ("output_hash", Digest),
    ("content_fingerprint", Digest),
    ("tombstone_hash", Digest),
    ("model_id", Text),
    ("cost_estimate", Object),
    ("human_override", Object),
    ("platform_attestation", Object),
    ("platform_attestation.format", OneOf("ear ar4si")),
    ("reproducibility_class", OneOf("reproducible reconstructable")),
    ("risk_score", Fraction),
    ("jurisdiction", Country),
    ("nonce", Nonce),
    ("sequence_number", Count),
    ("deny_reasons", Texts),
    ("recording_component", Uri),
    ("sig_alg", OneOf("ES256 Ed25519 ML-DSA-65")),
    ("signature", Text),
    ("action_detail.confidence", Fraction),
    ("action_detail.urgency", OneOf("low medium high critical")),
    ("sanctions_check.result", OneOf("clear match error")),
];

/// Members that an object must have if it is there at all.
const PARTS: &[(&str, Table)] = &[
    (
        "principal",
        &[
            ("principal_type", OneOf("human organization service agent")),
            ("principal_id", Uri),
            ("authority_ref", NullOr(&Text)),
        ],
    ),
    ("external_timestamp", &[("tsa_url", Uri), ("token", Text), ("anchored_at", Time)]),
    ("trust_assignment", &[("classifier_id", Text), ("policy_version", Text), ("downgraded", Flag)]),
    ("prior_generation_tail", &[("prev_generation_id", Text), ("tail_record_hash", Digest)]),
];

fn detail_of(action: &str, event: &str, revision: u8) -> Table {
    match (action, event) {
        ("tool_call", _) => &[("tool_name", Text), ("parameters_hash", Text)],
        ("tool_response", _) => &[("tool_name", Text), ("response_hash", Text), ("parent_call_id", Uuid)],
        ("decision", _) => &[("decision_type", Text)],
        ("delegation", _) => {
            &[("delegate_agent_id", Uri), ("delegate_trust_level", LEVELS), ("task_description_hash", Text)]
        }
        ("escalation", _) => &[("escalation_reason", Text), ("escalation_target", Text)],
        ("error", _) => &[
            ("error_code", Text),
            ("error_message", Text),
            ("recoverable", Flag),
            ("error_category", OneOf("transport authentication authorization validation timeout internal external")),
        ],
        ("lifecycle", "session_end") => &[("session_hash", Digest)],
        ("lifecycle", "record_deleted") => {
            &[("deletion_reason", Text), ("deleted_at", Time), ("original_action_type", Text)]
        }
        ("lifecycle", "completeness_statement") if revision >= 11 => &[],
        ("lifecycle", _) => &[("event", OneOf(EVENTS))],
        _ => &[],
    }
}

impl Shape {
    fn fits(self, node: &Node<'_>) -> bool {
        let is_hex = |text: &str| text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        let text = node.text().unwrap_or_default();
        match (self, node) {
            (NullOr(_), Node::Scalar("null")) | (Flag, Node::Scalar("true" | "false")) | (Text, Node::String(_)) => {
                true
            }
            (NullOr(shape), _) => shape.fits(node),
            (Object, Node::Object(members)) => !members.is_empty(),
            (Texts, Node::Array(items)) => items.iter().all(|item| Text.fits(item)),
            (Fraction, Node::Scalar(number)) => number.parse().is_ok_and(|value: f64| (0.0..=1.0).contains(&value)),
            (Count, Node::Scalar(number)) => number.parse::<u64>().is_ok(),
            (Uuid, Node::String(_)) => {
                text.len() == 36
                    && text.parse().is_ok_and(|id: uuid::Uuid| {
                        id.get_version_num() == 4 && id.get_variant() == uuid::Variant::RFC4122
                    })
            }
            (Time, Node::String(_)) => DateTime::parse_from_rfc3339(&text).is_ok() && !text.contains(' '),
            (Uri, Node::String(_)) => url::Url::parse(&text).is_ok() && !text.contains(char::is_whitespace),
            (Version, Node::String(_)) => semver::Version::parse(&text).is_ok(),
            (Digest, Node::String(_)) => text.len() == 64 && is_hex(&text),
            (Nonce, Node::String(_)) => text.len() >= 32 && is_hex(&text),
            (Country, Node::String(_)) => text.len() == 2 && text.bytes().all(|letter| letter.is_ascii_uppercase()),
            (OneOf(words), Node::String(_)) => words.split(' ').any(|word| word == text),
            _ => false,
        }
    }

    fn wanted(self) -> String {
        match self {
            Text => "a string",
            Uuid => "a version 4 UUID",
            Time => "an RFC 3339 time with an offset",
            Uri => "a URI",
            Version => "a semantic version",
            Digest => "64 lowercase hex digits",
            Nonce => "32 or more lowercase hex digits",
            Country => "two capital letters",
            Fraction => "a number from 0 to 1",
            Count => "a whole number",
            Flag => "true or false",
            Object => "an object with members",
            Texts => "a list of strings",
            OneOf(words) => return format!("one of {}", words.replace(' ', ", ")),
            NullOr(shape) => return format!("null or {}", shape.wanted()),
        }
        .into()
    }
}

/// Each way in which `record`, taken alone, breaks the rules of `revision`.
pub(super) fn faults(record: &Node<'_>, revision: u8) -> Vec<String> {
    let text = |path| record.string_at(path).unwrap_or_default();
    let (action, outcome, event, phase) =
        (text("action_type"), text("outcome"), text("action_detail.event"), text("record_phase"));
    let mut faults = Vec::new();
    let mut check = |within: &str, table: Table, is_required: bool| {
        let Some(holder) = (if within.is_empty() { Some(record) } else { record.at(within) }) else { return };
        for (name, shape) in table {
            let path = || format!("{within}{}{name}", if within.is_empty() { "" } else { "." });
            match holder.at(name) {
                None if is_required => faults.push(format!("`{}` is missing", path())),
                Some(value) if !shape.fits(value) => faults.push(format!("`{}` is not {}", path(), shape.wanted())),
                _ => {}
            }
        }
    };
    [(MANDATORY, true), (SINCE_01, revision >= 1), (SINCE_07, revision >= 7), (OPTIONAL, false)]
        .into_iter()
        .for_each(|(table, is_required)| check("", table, is_required));
    PARTS.iter().for_each(|(within, table)| check(within, table, true));
    check("action_detail", detail_of(&action, &event, revision), true);

    let wanted_phase = match (&*action, &*outcome, &*event) {
        ("decision", "denied" | "escalated", _) | ("delegation", "denied", _) => "pre_execution",
        ("lifecycle", _, "session_start") => "concurrent",
        ("lifecycle", _, "session_end") => "post_execution",
        _ => &phase,
    };
    faults.extend(
        (revision >= 1 && phase != wanted_phase)
            .then(|| format!("such a record's `record_phase` must be {wanted_phase}")),
    );
    let (is_high, recorder) = (matches!(&*text("trust_level"), "L2" | "L3" | "L4"), text("recording_component"));
    let has_reserved_name = matches!(record.at("action_detail"), Some(Node::Object(members)) if members.iter().any(|(name, _)| name.text().starts_with("aat_")));
    let rules = [
        (has_reserved_name, "names in `action_detail` that start with aat_ are reserved"),
        (
            is_high && record.number_at("trust_assignment.downgraded") == Some(true),
            "a record at L2 or above cannot be `downgraded`",
        ),
        (
            revision >= 4 && record.at("signature").is_some() && text("signer_kid").is_empty(),
            "a signed record needs `signer_kid`",
        ),
        (
            (event == "record_deleted") != record.at("tombstone_hash").is_some(),
            "`tombstone_hash` belongs on a record_deleted event, and on each",
        ),
        (
            revision >= 10 && is_high && text("principal.authority_ref").is_empty(),
            "at L2 and above, `principal.authority_ref` must not be null",
        ),
        (
            revision >= 10 && is_high && (recorder.is_empty() || recorder == text("agent_id")),
            "at L2 and above, `recording_component` must be other than the agent",
        ),
    ];
    faults.extend(rules.into_iter().filter(|(is_broken, _)| *is_broken).map(|(_, rule)| rule.to_owned()));
    faults
}
