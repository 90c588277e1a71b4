//! What the top of the page shows, gathered in one pass and in bounded memory.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::case::Item;
use crate::entry::{EventType, Timestamp};
use crate::read::{Filter, Row};
use crate::verify::Report;

const MOST_BARS: i64 = 72;
const MOST_TOOLS: usize = 500;
const MOST_NOTES: usize = 200;

/// Calls by the words of [`Row::state`].
type Counts = BTreeMap<&'static str, u64>;

#[derive(Serialize)]
pub(super) struct Overview {
    pub report: Report,
    made: Timestamp,
    filter: Vec<String>,
    pub evidence: Vec<Item>,
    custody: Vec<serde_json::Value>,
    pub rows: u64,
    totals: Counts,
    tools: BTreeMap<String, Counts>,
    /// Each bar's start, in seconds since 1970.
    timeline: BTreeMap<i64, Counts>,
    bar_seconds: i64,
}

impl Overview {
    pub fn new(report: Report, filter: &Filter) -> Self {
        let (evidence, custody, totals, tools, timeline) = Default::default();
        Self {
            report,
            made: Timestamp::now(),
            filter: filter.described(),
            evidence,
            custody,
            rows: 0,
            totals,
            tools,
            timeline,
            bar_seconds: 1,
        }
    }

    /// Custody belongs to the case, so no filter narrows it.
    pub fn note_custody(&mut self, row: &Row) {
        let prefix = &row.entry.prefix;
        if prefix.event_type == EventType::Note
            && !row.entry.is_damaged()
            && self.custody.len() < MOST_NOTES
            && let Some(custody) = row.entry.content("custody")
        {
            self.custody.push(serde_json::json!({"seq": prefix.seq, "time": prefix.timestamp_utc, "item": prefix.item_id, "transfer": custody}));
        }
    }

    pub fn count(&mut self, row: &Row) {
        let (prefix, state) = (&row.entry.prefix, row.state());
        self.rows += 1;
        if row.entry.is_damaged() {
            return *self.totals.entry(state).or_default() += 1;
        }
        let Some(tool) = prefix.tool.as_deref() else { return };
        let tool = if self.tools.len() < MOST_TOOLS || self.tools.contains_key(tool) { tool } else { "(others)" };
        let time = prefix.timestamp_utc.0.timestamp();
        let bar = self.timeline.entry(time - time.rem_euclid(self.bar_seconds)).or_default();
        [bar, &mut self.totals, self.tools.entry(tool.to_owned()).or_default()]
            .into_iter()
            .for_each(|counts| *counts.entry(state).or_default() += 1);
        while self
            .timeline
            .keys()
            .next_back()
            .zip(self.timeline.keys().next())
            .is_some_and(|(last, first)| (last - first) / self.bar_seconds >= MOST_BARS)
        {
            self.widen_bars();
        }
    }

    /// Each width is a multiple of the one before, so bars merge whole.
    fn widen_bars(&mut self) {
        const WIDTHS: [i64; 12] = [5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400];
        self.bar_seconds = WIDTHS.into_iter().find(|width| *width > self.bar_seconds).unwrap_or(2 * self.bar_seconds);
        for (start, counts) in std::mem::take(&mut self.timeline) {
            let bar = self.timeline.entry(start - start.rem_euclid(self.bar_seconds)).or_default();
            counts.into_iter().for_each(|(state, calls)| *bar.entry(state).or_default() += calls);
        }
    }
}
