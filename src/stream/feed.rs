//! Reads a stream in order and without gaps, through lost messages and lost servers.

use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{LastRawMessageErrorKind, Stream};
use futures_util::StreamExt;

use super::broker::{Link, PATIENCE, PERSISTENCE};
use crate::BoxError;

/// The broker forgets a consumer that is not used for this long.
const LIFETIME: Duration = Duration::from_secs(30);
/// Even at a mebibyte each, that many fit what a server holds for one client.
const BATCH: usize = 48;

pub(crate) struct Feed {
    pub stream: Stream<()>,
    config: pull::Config,
    /// The consumer, how many messages it has given, and when it last gave any.
    open: Option<(PullConsumer, u64, Instant)>,
    /// The last message that was handed on.
    pub seen: u64,
    end: u64,
}

impl Feed {
    pub async fn new(link: &Link, stream: &str, filter: String) -> Self {
        let config = pull::Config {
            filter_subject: filter,
            ack_policy: AckPolicy::None,
            inactive_threshold: LIFETIME,
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        Self { stream: link.stream(stream).await, config, open: None, seen: 0, end: 0 }
    }

    pub fn headers_only(mut self) -> Self {
        self.config.headers_only = true;
        self
    }

    pub fn newest_of_each(mut self) -> Self {
        self.config.deliver_policy = DeliverPolicy::LastPerSubject;
        self
    }

    pub fn go_to(&mut self, seen: u64) {
        (self.open, self.seen, self.end) = (None, seen, 0);
    }

    /// Asks the leader what is there now. A consumer may sit on a server that lags, so its word does not do.
    pub async fn look_ahead(&mut self) -> Result<(), BoxError> {
        self.end = match self.stream.get_last_raw_message_by_subject(&self.config.filter_subject).await {
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => 0,
            last => last.map_err(|cause| format!("the stream cannot be read: {cause}"))?.sequence,
        };
        Ok(())
    }

    pub fn has_more(&self) -> bool {
        self.seen < self.end
    }

    /// Hands `visit` all that is there now.
    pub async fn each(mut self, mut visit: impl FnMut(StreamMessage)) -> Result<(), BoxError> {
        self.look_ahead().await?;
        while self.has_more() {
            self.next_batch().await?.into_iter().for_each(&mut visit);
        }
        Ok(())
    }

    pub async fn next_batch(&mut self) -> Result<Vec<StreamMessage>, BoxError> {
        let (start, mut batch) = (Instant::now(), Vec::new());
        while batch.is_empty() && self.has_more() {
            let fetched =
                tokio::time::timeout(PATIENCE, self.fetch(&mut batch)).await.unwrap_or_else(|late| Err(late.into()));
            if fetched.is_err() || batch.is_empty() {
                self.open = None;
            }
            if batch.is_empty() {
                if start.elapsed() > PERSISTENCE {
                    return Err(
                        format!("the stream gives no messages: {}", fetched.err().unwrap_or("it lags".into())).into()
                    );
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
                // The end may have expired meanwhile.
                let _ = self.look_ahead().await;
            }
        }
        Ok(batch)
    }

    async fn fetch(&mut self, batch: &mut Vec<StreamMessage>) -> Result<(), BoxError> {
        self.open.take_if(|(_, _, used)| used.elapsed() > LIFETIME / 2);
        let (consumer, given, used) = match &mut self.open {
            Some(open) => open,
            closed => {
                let mut config = self.config.clone();
                if self.seen > 0 {
                    config.deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: self.seen + 1 };
                }
                closed.insert((self.stream.create_consumer(config).await?, 0, Instant::now()))
            }
        };
        let mut messages = consumer.fetch().max_messages(BATCH).messages().await?;
        while let Some(message) = messages.next().await.transpose()? {
            let info = message.info()?;
            let (number, sequence, time) = (info.consumer_sequence, info.stream_sequence, info.published);
            if number != *given + 1 || sequence <= self.seen {
                return Err("a message was lost on the way".into());
            }
            (*given, *used, self.seen) = (number, Instant::now(), sequence);
            let async_nats::Message { subject, payload, headers, .. } = message.message;
            batch.push(StreamMessage { subject, sequence, headers: headers.unwrap_or_default(), payload, time });
        }
        Ok(())
    }
}
