//! What the draft asks of records taken together: the chain, the order, and the session's start and end.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, FixedOffset};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::entry::{Hash, Hex};
use crate::foreign::Pass;
use crate::json::Node;
use crate::verify::Kind;

/// What a record says that bears on the others.
pub(super) struct Facts {
    id: Option<Uuid>,
    parent: Option<Uuid>,
    session: Option<Uuid>,
    link: Option<Hash>,
    time: Option<DateTime<FixedOffset>>,
    sequence: Option<u64>,
    nonce: Option<Hash>,
    event: String,
    is_call: bool,
    answers: Option<Uuid>,
    names_prior_generation: bool,
    heartbeat_seconds: Option<f64>,
    session_hash: Option<Hash>,
    record_count: Option<u64>,
    pub tombstone: Option<Hash>,
}

impl Facts {
    pub fn of(node: &Node<'_>) -> Self {
        let (text, id) = (|path| node.string_at(path).unwrap_or_default(), |path| node.string_at(path)?.parse().ok());
        let action = text("action_type");
        let event = if action == "lifecycle" { text("action_detail.event").into() } else { String::new() };
        let tombstone = node.hash_at("tombstone_hash").filter(|_| event == "record_deleted");
        Self {
            id: id("record_id"),
            parent: id("parent_record_id"),
            session: id("session_id"),
            link: node.hash_at("prev_hash"),
            time: DateTime::parse_from_rfc3339(&text("timestamp")).ok(),
            sequence: node.number_at("sequence_number"),
            nonce: node.string_at("nonce").map(|nonce| Hash::blake3(nonce.as_bytes())),
            is_call: action == "tool_call"
                || (tombstone.is_some() && text("action_detail.original_action_type") == "tool_call"),
            answers: id("action_detail.parent_call_id").filter(|_| action == "tool_response"),
            names_prior_generation: node.at("prior_generation_tail").is_some(),
            heartbeat_seconds: node.number_at("action_detail.heartbeat_interval_s"),
            session_hash: node.hash_at("action_detail.session_hash"),
            record_count: node.number_at("action_detail.record_count"),
            event,
            tombstone,
        }
    }
}

#[derive(Default)]
pub(super) struct Session {
    /// The first record, and the last if it could be read.
    first: Option<(Option<Uuid>, bool, Option<f64>)>,
    last: Option<Facts>,
    /// Each record's id, and whether it is a call.
    ids: HashMap<Uuid, bool>,
    nonces: HashSet<Hash>,
    links: Sha256,
    is_broken: bool,
    pub is_closed: bool,
    pub has_gaps: bool,
}

impl Session {
    pub fn lose_track(&mut self) {
        (self.last, self.is_broken) = (None, true);
    }

    pub fn follow(&mut self, record: Facts, pass: &mut Pass<'_>) {
        let (place, last) = (pass.tip.seq, self.last.take());
        let &mut (session, is_numbered, heartbeat_seconds) =
            self.first.get_or_insert((record.session, record.sequence.is_some(), record.heartbeat_seconds));
        let (is_start, is_end) = (record.event == "session_start", record.event == "session_end");
        record.link.inspect(|link| self.links.update(link.0));
        let damage = match &last {
            None if place == 0 && (record.link.is_some() || record.parent.is_some()) => {
                Some((Kind::Deleted, "records are missing before this one: it links to another"))
            }
            Some(last) if record.link != Some(pass.tip.hash) && record.parent != last.id => Some((
                Kind::Deleted,
                "this record follows another than the line before it: records are missing, or out of order",
            )),
            Some(_) if record.link != Some(pass.tip.hash) => {
                Some((Kind::Edited, "this line or the one before it was changed: they no longer link"))
            }
            _ if is_end
                && !self.is_broken
                && record.session_hash.is_some_and(|hash| hash != Hex(self.links.clone().finalize().into())) =>
            {
                Some((
                    Kind::Edited,
                    "its `session_hash` is not that of the records before it: it was changed, or computed wrongly",
                ))
            }
            _ => None,
        };
        self.is_broken |= damage.is_some();
        damage.inspect(|(kind, message)| pass.find(*kind, *message));

        let silence = last.as_ref().and_then(|last| Some((record.time? - last.time?).as_seconds_f64()));
        let is_whole = !self.is_broken;
        let rules = [
            (is_whole && is_start != (place == 0), "session_start belongs on the first line, and only there"),
            (self.is_closed, "a record follows session_end"),
            (
                is_whole && last.as_ref().is_some_and(|last| last.id != record.parent),
                "`parent_record_id` is not the record before it",
            ),
            (record.session != session, "its `session_id` is not the first record's"),
            (
                record.id.is_some_and(|id| self.ids.insert(id, record.is_call).is_some()),
                "its `record_id` was used before",
            ),
            (record.nonce.is_some_and(|nonce| !self.nonces.insert(nonce)), "its `nonce` was used before"),
            (silence.is_some_and(|seconds| seconds < 0.0), "it is dated before the record before it"),
            (
                is_whole && record.tombstone.is_none() && record.sequence != is_numbered.then_some(place),
                "`sequence_number` must count from 0 on all records, or be on none",
            ),
            (
                is_whole && record.answers.is_some_and(|call| self.ids.get(&call) != Some(&true)),
                "`parent_call_id` names no earlier tool_call",
            ),
            (record.names_prior_generation && place > 0, "`prior_generation_tail` belongs on the first record"),
            (
                is_whole && is_end && record.record_count.is_some_and(|count| count != place + 1),
                "its `record_count` is not the number of records",
            ),
        ];
        rules
            .into_iter()
            .filter(|(is_broken, _)| *is_broken)
            .for_each(|(_, rule)| pass.find(Kind::Nonconforming, rule));
        if let Some((silence, interval)) =
            silence.zip(heartbeat_seconds).filter(|(silence, interval)| *interval > 0.0 && *silence > 2.0 * interval)
        {
            self.has_gaps = true;
            pass.find(
                Kind::Warning,
                format!("{silence} s of silence come before it, and a heartbeat is due every {interval} s"),
            );
        }
        record.tombstone.inspect(|_| pass.find(Kind::Erased, "a tombstone stands in the place of this record"));
        (self.is_closed, self.last) = (is_end, Some(record));
    }
}
