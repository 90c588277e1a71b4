//! Counts what the sound entries hold.

use std::collections::BTreeSet;

use super::case::CaseTally;
use super::findings::{Findings, Kind, Spot};
use crate::entry::{Approval, EventType, Outcome, Prefix};
use crate::ledger::{Case, torn_name};
use crate::text::count;

/// A count of entries that keeps the first few of their `seq`s.
#[derive(Default)]
pub(super) struct Sample {
    pub count: u64,
    first: Vec<u64>,
}

impl Sample {
    fn add(&mut self, seq: u64) {
        self.count += 1;
        if self.first.len() < 8 {
            self.first.push(seq);
        }
    }

    pub fn report(&self, findings: &mut Findings<'_>, kind: Kind, one: &str, many: &str) {
        if self.count > 0 {
            let listed = self.first.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
            let more = if self.count > self.first.len() as u64 { ", …" } else { "" };
            let entries = if self.count == 1 { "entry" } else { "entries" };
            findings.add(kind, None, format!("{} ({entries} {listed}{more})", count(self.count, one, many)));
        }
    }
}

/// What the sound entries add up to.
#[derive(Default)]
pub(super) struct Tally {
    pub case: Option<Case>,
    /// The last entry whose MAC was checked. Through the chain it vouches for all before it.
    pub mac_through: u64,
    pub casework: CaseTally,
    pub entries: u64,
    pub calls: u64,
    pub denied: u64,
    open_calls: BTreeSet<u64>,
    pub partial: Sample,
    pub late: Sample,
    pub head_missing: Sample,
}

impl Tally {
    pub fn unfinished(&self) -> Sample {
        let mut unfinished = Sample::default();
        self.open_calls.iter().for_each(|&seq| unfinished.add(seq));
        unfinished
    }

    pub fn count(&mut self, prefix: &Prefix, spot: Spot, findings: &mut Findings<'_>) {
        self.entries += 1;
        self.casework.count(prefix, spot, findings);
        self.calls += u64::from(prefix.event_type == EventType::ToolCall);
        match prefix.event_type {
            // A run that paused to ask comes again with the answer.
            EventType::ToolCall if prefix.outcome == Some(Outcome::Denied) => {
                self.denied += u64::from(prefix.approval != Some(Approval::Deferred))
            }
            EventType::ToolCall => drop(self.open_calls.insert(prefix.seq)),
            EventType::ToolResult => drop(self.open_calls.remove(&prefix.call_seq.unwrap_or_default())),
            EventType::Recovery => {
                let size = count(prefix.torn_bytes.unwrap_or_default(), "byte", "bytes");
                findings.add(
                    Kind::Recovered,
                    Some(spot),
                    format!("a torn write of {size} was moved to {}", torn_name(prefix.seq)),
                );
            }
            _ => {}
        }
        if let Some(old) = &prefix.predecessor {
            let which = old.ledger_id.map_or("an unreadable ledger".to_owned(), |id| format!("ledger {id}"));
            let kept = old
                .set_aside_in
                .as_ref()
                .map(|folder| format!(". Its files were moved to {folder}"))
                .unwrap_or_default();
            findings.add(Kind::Replaced, Some(spot), format!("this ledger replaced {which}: {}{kept}", old.found));
        }
        if prefix.partial {
            self.partial.add(prefix.seq);
        }
        if prefix.late {
            self.late.add(prefix.seq);
        }
        if prefix.head_missing {
            self.head_missing.add(prefix.seq);
        }
    }
}
