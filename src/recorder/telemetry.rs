//! What the recorder tells the world besides the ledger: spans and metrics. None of it can fail a call.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::metrics::Meter;

use crate::entry::TraceId;
use crate::ledger::Context;
use crate::read::Row;
use crate::trace::{Exporter, Metrics};
use crate::{Home, Receipt};

#[derive(Debug, Default)]
pub(super) struct Options {
    pub meter: Option<Meter>,
    pub no_live_spans: bool,
}

pub(super) struct Telemetry {
    metrics: Metrics,
    /// An error if the environment names a collector that cannot be used.
    exporter: Option<Result<Arc<Exporter>, String>>,
    sends_live: bool,
}

impl Telemetry {
    pub fn new(options: Options, home: &Home) -> Self {
        let meter = options.meter.unwrap_or_else(|| opentelemetry::global::meter("callseal"));
        Self {
            metrics: Metrics::new(&meter),
            exporter: home.endpoint().map(|endpoint| endpoint.map(Exporter::new)),
            sends_live: !options.no_live_spans,
        }
    }

    fn exporter(&self) -> Option<&Arc<Exporter>> {
        self.exporter.as_ref()?.as_ref().ok()
    }

    /// Whether a call's trace is kept. With no collector, that is for the parent or the children to say.
    pub fn samples(&self, trace_id: TraceId, parent: Option<bool>) -> bool {
        self.exporter().map_or(parent.unwrap_or(true), |exporter| exporter.endpoint.samples(trace_id, parent))
    }

    pub fn exports(&self, context: &Context) -> bool {
        self.exporter().is_some() && context.case.mode.allow_connection().is_ok()
    }

    pub fn wants_bodies(&self) -> bool {
        self.exporter().is_some_and(|exporter| exporter.endpoint.content)
    }

    pub fn call_ended(&self, row: Box<Row>, receipt: &Receipt, context: &Context) {
        self.metrics.call_ended(&row.last().prefix);
        if let Some(exporter) = self.exporter().filter(|_| self.sends_live && receipt.sampled && self.exports(context))
        {
            exporter.export(receipt.ledger_id, row);
        }
    }

    pub fn committed(&self, time: Duration, succeeded: bool) {
        self.metrics.committed(time, succeeded);
    }

    pub fn flush(&self, limit: Duration) -> bool {
        self.exporter().is_none_or(|exporter| exporter.flush(limit))
    }

    /// How many spans were dropped, and what is wrong with the collector now.
    pub fn trouble(&self) -> (u64, Option<String>) {
        match &self.exporter {
            Some(Ok(exporter)) => exporter.trouble(),
            Some(Err(problem)) => (0, Some(problem.clone())),
            None => (0, None),
        }
    }
}
