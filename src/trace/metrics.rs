//! The recorder's OpenTelemetry instruments. The embedding program's meter provider exports them.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter};

use crate::entry::{Outcome, Prefix};

pub(crate) struct Metrics {
    calls: Counter<u64>,
    denials: Counter<u64>,
    commit_time: Histogram<f64>,
}

impl Metrics {
    pub fn new(meter: &Meter) -> Self {
        let seconds = vec![0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0];
        Self {
            calls: meter
                .u64_counter("callseal.calls")
                .with_unit("{call}")
                .with_description("Calls, by recorded outcome")
                .build(),
            denials: meter
                .u64_counter("callseal.denials")
                .with_unit("{call}")
                .with_description("Denied calls, by rule")
                .build(),
            commit_time: meter
                .f64_histogram("callseal.commit.duration")
                .with_unit("s")
                .with_description("Time to lock, write, sync and read back one batch of entries")
                .with_boundaries(seconds)
                .build(),
        }
    }

    /// Counts the call that `last` ends.
    pub fn call_ended(&self, last: &Prefix) {
        let outcome = last.outcome.unwrap_or(Outcome::Unknown);
        self.calls.add(1, &[KeyValue::new("callseal.outcome", outcome.as_str())]);
        if let Some(rule_id) = last.rule_id.as_ref().filter(|_| outcome == Outcome::Denied) {
            self.denials.add(1, &[KeyValue::new("callseal.rule_id", rule_id.to_string())]);
        }
    }

    pub fn committed(&self, time: Duration, succeeded: bool) {
        let failed = [KeyValue::new("error.type", "not_recorded")];
        self.commit_time.record(time.as_secs_f64(), if succeeded { &[] } else { &failed });
    }
}
