//! The places that callseal can anchor in by itself.

mod file;
#[cfg(feature = "sinks")]
mod git;
#[cfg(feature = "sinks")]
mod s3;
#[cfg(feature = "fleet")]
mod stream;
#[cfg(feature = "sinks")]
mod timestamp;
#[cfg(feature = "sinks")]
mod token;
#[cfg(feature = "sinks")]
mod web;
#[cfg(feature = "sinks")]
mod witness;

pub(super) use file::FileSink;
#[cfg(feature = "fleet")]
pub(super) use stream::StreamSink;
#[cfg(feature = "sinks")]
pub(super) use {git::GitSink, s3::S3Sink, timestamp::TimestampSink, witness::WitnessSink};

use super::{Checkpoint, Held, Trust};

/// The checkpoints in `bytes`, which a place has just shown and which should hold at least one.
fn shown_now(bytes: &[u8], trust: &Trust) -> Vec<Result<Held, String>> {
    let mut found = Checkpoint::all_in(&String::from_utf8_lossy(bytes));
    found.extend(found.is_empty().then(|| Err("an anchor is empty".to_owned())));
    found
        .into_iter()
        .map(|checkpoint| Ok(Held { checkpoint: checkpoint?, trust: trust.clone(), time: None, is_live: true }))
        .collect()
}

/// A ledger's id, from its origin, for the name of a file.
#[cfg(feature = "sinks")]
fn ledger_name(origin: &str) -> &str {
    origin.trim_start_matches(crate::key::ORIGIN)
}
