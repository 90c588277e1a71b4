//! Stands in for `telemetry.rs` in a build without the `otel` feature, which sends nothing anywhere.

use std::time::Duration;

use crate::entry::TraceId;
use crate::ledger::Context;
use crate::read::Row;
use crate::{Home, Receipt};

#[derive(Debug, Default)]
pub(super) struct Options {}

pub(super) struct Telemetry;

impl Telemetry {
    pub fn new(_: Options, _: &Home) -> Self {
        Self
    }

    pub fn samples(&self, _: TraceId, parent: Option<bool>) -> bool {
        parent.unwrap_or(true)
    }

    pub fn wants_bodies(&self) -> bool {
        false
    }

    pub fn call_ended(&self, _: Box<Row>, _: &Receipt, _: &Context) {}

    pub fn committed(&self, _: Duration, _: bool) {}

    pub fn flush(&self, _: Duration) -> bool {
        true
    }

    pub fn trouble(&self) -> (u64, Option<String>) {
        (0, None)
    }
}
