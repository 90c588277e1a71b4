//! The places that a ledger is anchored in, and how they are spelt.

use std::sync::Arc;

use super::{AnchorSink, FileSink};
use crate::Error;

/// Some places, and how many witnesses among them must agree.
#[derive(Clone, Default)]
pub struct Places {
    pub(crate) sinks: Vec<Arc<dyn AnchorSink>>,
    pub(crate) quorum: Option<usize>,
    /// Places from the settings under examination prove nothing.
    pub(crate) from_settings: bool,
}

impl Places {
    /// Reads paths and URLs, as `docs/anchors.md` spells them. It makes no connection.
    pub fn parse(places: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut parsed = Self::default();
        for place in places {
            let place = place.as_ref().trim();
            let sink = sink(place).map_err(|problem| {
                Error::Usage(format!("the anchor place `{}` {problem}", crate::text::shown_url(place)))
            })?;
            if parsed.sinks.iter().all(|other| other.name() != sink.name()) {
                parsed.sinks.push(sink);
            }
        }
        Ok(parsed)
    }

    /// Adds a place of your own kind.
    pub fn with(mut self, sink: impl AnchorSink + 'static) -> Self {
        self.sinks.push(Arc::new(sink));
        self
    }

    /// Lets this many witnesses prove. The default is all that are named.
    pub fn quorum(self, witnesses: usize) -> Self {
        Self { quorum: Some(witnesses), ..self }
    }

    /// Whether no place is named.
    pub fn is_empty(&self) -> bool {
        self.sinks.is_empty()
    }

    pub(crate) fn witnesses_needed(&self) -> usize {
        self.quorum.unwrap_or_else(|| self.sinks.iter().filter(|sink| sink.is_witness()).count()).max(1)
    }
}

fn sink(place: &str) -> Result<Arc<dyn AnchorSink>, String> {
    let scheme = place.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    let address = place.split('#').next().unwrap_or_default();
    let is_git =
        address.trim_end_matches('/').ends_with(".git") || place.starts_with("git+") || place.starts_with("git@");
    match scheme.as_deref() {
        None | Some("file") if !is_git && !place.is_empty() => {
            Ok(Arc::new(FileSink::new(place.trim_start_matches("file://"))))
        }
        #[cfg(feature = "fleet")]
        Some("nats" | "tls") => Ok(Arc::new(super::StreamSink(
            crate::stream::broker::Broker::parse(place).map_err(|error| format!("is wrong: {error}"))?,
        ))),
        #[cfg(feature = "sinks")]
        Some("s3") => Ok(Arc::new(super::S3Sink::parse(place)?)),
        #[cfg(feature = "sinks")]
        Some("tsa+http" | "tsa+https") => Ok(Arc::new(super::TimestampSink::parse(place)?)),
        #[cfg(feature = "sinks")]
        Some("witness+http" | "witness+https") => Ok(Arc::new(super::WitnessSink::parse(place)?)),
        #[cfg(feature = "sinks")]
        scheme if is_git || matches!(scheme, Some("git" | "ssh")) => Ok(Arc::new(super::GitSink::parse(place)?)),
        _ if cfg!(feature = "sinks") => {
            Err("is of no known kind: give a path, or a URL that starts with git+, tsa+, witness+, s3:// or nats://"
                .into())
        }
        _ => Err("needs callseal's `sinks` feature".into()),
    }
}

impl std::fmt::Debug for Places {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.sinks.iter().map(|sink| sink.name())).finish()
    }
}
