//! What goes over the streams: a run of a ledger's lines, in as many messages as the broker's limit takes.

use async_nats::HeaderMap;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{LastRawMessageErrorKind, Stream};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::broker::{Link, token};
use crate::BoxError;
use crate::entry::Hash;
use crate::ledger::line_length;
use crate::limits::MAX_LINE;

const HEADER: &str = "Callseal";
const ROOM_FOR_HEADERS: usize = 1024;
/// A parcel ends with the line that takes it past this.
pub(crate) const FULL: usize = 500 << 10;

/// Whose messages they are: the last two tokens of a subject. A ledger is the same one under any host's name.
#[derive(Debug, Clone)]
pub(crate) struct Sender {
    pub host: String,
    pub ledger_id: Uuid,
}

impl Sender {
    /// From a subject, or a mirror's name.
    pub fn of(name: &str) -> Option<Self> {
        let mut tokens = name.rsplit('.');
        let (id, host) = (tokens.next()?, tokens.next()?);
        let sender = Self { host: token(host), ledger_id: id.parse().ok()? };
        (sender.host == host && !host.is_empty() && sender.ledger_id.to_string() == id).then_some(sender)
    }

    pub fn subject(&self, kind: &str) -> String {
        format!("callseal.{kind}.{self}")
    }
}

impl Ord for Sender {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.ledger_id.cmp(&other.ledger_id)
    }
}

impl PartialOrd for Sender {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Sender {
    fn eq(&self, other: &Self) -> bool {
        self.ledger_id == other.ledger_id
    }
}

impl Eq for Sender {}

impl std::fmt::Display for Sender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.host, self.ledger_id)
    }
}

/// A message's header. Only the checkpoint is signed; the rest is a guide.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Label {
    pub from: u64,
    pub through: u64,
    /// The Merkle root through there.
    pub root: Hash,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// The message on the other stream that ends these lines with their bodies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bodies: Option<u64>,
    /// The message with the part before this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<u64>,
    /// Whether another part follows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub more: bool,
}

impl Label {
    pub fn of(message: &StreamMessage) -> Option<Self> {
        serde_json::from_str(message.headers.get(HEADER)?.as_str()).ok()
    }

    pub fn checkpoint<T: std::str::FromStr>(&self) -> Option<Result<T, T::Err>> {
        self.checkpoint.as_deref().map(str::parse)
    }
}

impl Link {
    /// Publishes `bytes`, and returns its last message's number. With `last`, that must be the subject's newest.
    ///
    /// All parts but the last carry `unfinished` for a label.
    pub async fn put(
        &self,
        subject: &str,
        mut bytes: Bytes,
        [unfinished, whole]: [&Label; 2],
        mut last: Option<u64>,
    ) -> Result<u64, BoxError> {
        let room = self.0.client().max_payload().saturating_sub(ROOM_FOR_HEADERS).clamp(1, 1 << 20);
        let mut after = None;
        loop {
            let part = bytes.split_to(room.min(bytes.len()));
            let more = !bytes.is_empty();
            let mut headers = HeaderMap::new();
            headers.insert(
                HEADER,
                serde_json::to_string(&Label { after, more, ..if more { unfinished } else { whole }.clone() })?,
            );
            let message = PublishMessage::build().headers(headers).payload(part);
            let message = last.into_iter().fold(message, PublishMessage::expected_last_subject_sequence);
            let sent = async { self.0.send_publish(subject.to_owned(), message).await?.await };
            let number = sent.await.map_err(|cause| format!("the broker did not take {subject}: {cause}"))?.sequence;
            if !more {
                return Ok(number);
            }
            (after, last) = (Some(number), last.and(Some(number)));
        }
    }

    pub async fn put_state(&self, subject: String, state: &impl Serialize) -> Result<(), BoxError> {
        let sent = async {
            self.0.publish(subject.clone(), serde_json::to_vec(state).expect("it is plain data").into()).await?.await
        };
        Ok(sent.await.map(drop).map_err(|cause| format!("the broker did not take {subject}: {cause}"))?)
    }
}

/// Message `number`, if it is still there and is `subject`'s.
pub(crate) async fn get(stream: &Stream<()>, number: u64, subject: &str) -> Result<Option<StreamMessage>, BoxError> {
    match stream.get_raw_message(number).await {
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
        found => Ok(Some(found?).filter(|message| message.subject.as_str() == subject)),
    }
}

/// The bytes of the parcel that `last` ends, if all its parts are there.
pub(crate) async fn gather(stream: &Stream<()>, last: &StreamMessage) -> Result<Option<Bytes>, BoxError> {
    let before = |part: &StreamMessage| Label::of(part)?.after.filter(|number| (1..part.sequence).contains(number));
    let (mut next, mut parts, mut size) = (before(last), vec![last.payload.clone()], 0);
    while let Some(number) = next {
        let Some(part) = get(stream, number, &last.subject).await?.filter(|_| size < MAX_LINE + FULL) else {
            return Ok(None);
        };
        (next, size) = (before(&part), size + part.payload.len().max(ROOM_FOR_HEADERS / 2));
        parts.push(part.payload);
    }
    parts.reverse();
    Ok(Some(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() }))
}

pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || rest.split_off(..line_length(rest)).filter(|line| !line.is_empty()))
}
