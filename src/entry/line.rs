//! Sealing a draft into a line, and taking a stored line apart. Hashes cover stored bytes only.

use std::sync::LazyLock;

use hmac::{Hmac, KeyInit, Mac};
use memchr::memmem::Finder;
use serde::de::IgnoredAny;
use sha2::Sha256;

use super::{EventType, FORMAT_VERSION, Hash, Hex, Prefix, Timestamp};
use crate::json::push_json;

const MAC_TAG: &[u8] = b"callseal/1 entry\n";
const MAC_START: &[u8] = b",\"hmac_sig\":\"";
const BODY_START: &[u8] = b"\",\"body\":";
const SEALED_END: &[u8] = b"\"}\n";
const LINE_END: &[u8] = b"}\n";

static MAC_BOUNDARY: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(MAC_START));

/// An HMAC-SHA256 key with its padding blocks already hashed. Zeroed on drop.
#[derive(Clone)]
pub(crate) struct MacKey(Hmac<Sha256>);

impl MacKey {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    pub fn sign(&self, tag: &[u8], message: &[u8]) -> Hash {
        Hex(self.over(tag, message).finalize().into_bytes().into())
    }

    pub fn check(&self, tag: &[u8], message: &[u8], mac: &Hash) -> bool {
        self.over(tag, message).verify_slice(&mac.0).is_ok()
    }

    fn over(&self, tag: &[u8], message: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(tag).chain_update(message)
    }
}

/// An entry whose body is redacted and hashed, waiting for its place in the chain.
pub(crate) struct Draft {
    pub prefix: Prefix,
    /// The ledger that `call_seq` counts in. In a successor the number would name another call.
    pub call_ledger: Option<uuid::Uuid>,
    /// Drafts the `policy` entry that must come first, should the ledger lack it.
    pub policy_entry: Option<Box<dyn FnOnce() -> Draft + Send>>,
    body: Vec<u8>,
    /// The prefix as JSON, with zeros where its place in the chain goes.
    template: Vec<u8>,
}

impl Draft {
    /// Stamps a new entry, and a call with a trace of its own. `members` appends the body's members, each after a comma.
    pub fn new(event_type: EventType, capacity: usize, members: impl FnOnce(&mut Vec<u8>)) -> Self {
        // One draw for all, since each is a system call.
        let random = Hex::<50>::random();
        let (for_id, salt) = (random.part(0), random.part::<16>(10));
        let (trace_id, span_id) =
            (event_type == EventType::ToolCall).then(|| (random.part(26), random.part(42))).unzip();
        let timestamp_utc = Timestamp::now();
        let millis = timestamp_utc.0.timestamp_millis().unsigned_abs();
        let entry_id = uuid::Builder::from_unix_timestamp_millis(millis, &for_id.0).into_uuid();

        let mut body = Vec::with_capacity(capacity + 256);
        body.extend_from_slice(b"{\"salt\":");
        push_json(&mut body, &salt);
        members(&mut body);
        body.push(b'}');

        let body_hash = Hash::blake3(&body);
        let prefix = Prefix {
            v: FORMAT_VERSION,
            entry_id,
            timestamp_utc,
            event_type,
            trace_id,
            span_id,
            body_hash,
            ..Prefix::default()
        };
        Self { prefix, call_ledger: None, policy_entry: None, body, template: Vec::new() }
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Serialises the prefix, so that little is left to do under the lock. Call it after any change.
    pub fn freeze(&mut self) {
        self.template = Vec::with_capacity(1024);
        push_json(&mut self.template, &self.prefix);
    }

    /// Appends the line to `out` as entry `seq` of commit `batch`, and returns its entry hash.
    pub fn seal(&self, seq: u64, batch: u64, previous: &Hash, key: &MacKey, out: &mut Vec<u8>) -> Hash {
        const UNPLACED: &[u8] = br#"{"v":1,"seq":0,"batch":0"#;
        let fixed = self.template.strip_prefix(UNPLACED).expect("the draft is frozen");
        let start = out.len();
        out.extend_from_slice(br#"{"v":1,"seq":"#);
        push_json(out, &seq);
        out.extend_from_slice(br#","batch":"#);
        push_json(out, &batch);
        // The template ends in the 64 zeros of `prev_entry_hash`, a quote and a brace.
        out.extend_from_slice(&fixed[..fixed.len() - 66]);
        out.extend_from_slice(previous.digits().as_bytes());
        out.push(b'"');
        let (hasher, digest) = hash_prefix(&out[start..]);
        let mac = key.sign(MAC_TAG, &digest.0).digits();
        for part in [MAC_START, mac.as_bytes(), BODY_START, &self.body, LINE_END] {
            out.extend_from_slice(part);
        }
        entry_hash(hasher, mac.as_bytes())
    }
}

/// The prefix's digest, and a hasher that can go on to the entry hash without a second pass.
fn hash_prefix(prefix: &[u8]) -> (blake3::Hasher, Hash) {
    let mut hasher = blake3::Hasher::new();
    let digest = Hex(hasher.update(prefix).finalize().into());
    (hasher, digest)
}

fn entry_hash(mut prefix: blake3::Hasher, mac_digits: &[u8]) -> Hash {
    Hex(prefix.update(MAC_START).update(mac_digits).update(SEALED_END).finalize().into())
}

/// Why a line is not a sound entry, whatever its key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("it has no line end")]
    Unterminated,
    #[error("it ends in CRLF, as after an editor or git converted its line ends")]
    CarriageReturn,
    #[error("it starts with a byte-order mark, as after an editor saved it")]
    ByteOrderMark,
    #[error("it is not a sealed line")]
    NotSealed,
    #[error("its members cannot be read: {0}")]
    Members(String),
    #[error("it is in format {0}")]
    Version(u64),
    #[error("its body does not match its hash")]
    BodyChanged,
    #[error("its body is not one JSON object")]
    BodyMalformed,
    #[error("its body is missing")]
    BodyMissing,
}

/// A stored line, taken apart and hashed.
pub(crate) struct Line {
    pub prefix: Prefix,
    pub hash: Hash,
    digest: Hash,
    mac: Hash,
    body: Option<std::ops::Range<usize>>,
}

impl Line {
    /// Reads one line, newline included. Checks its shape, but not its body or MAC.
    pub fn read(bytes: &[u8]) -> Result<Self, Flaw> {
        let (boundary, mac, body) = frame(bytes).ok_or_else(|| misshapen(bytes))?;
        let prefix = read_prefix(&bytes[..boundary])?;
        let (hasher, digest) = hash_prefix(&bytes[..boundary]);
        let hash = entry_hash(hasher, &bytes[boundary + MAC_START.len()..][..64]);
        Ok(Self { prefix, hash, digest, mac, body })
    }

    pub fn is_sealed_by(&self, key: &MacKey) -> bool {
        key.check(MAC_TAG, &self.digest.0, &self.mac)
    }

    /// [`Line::is_sealed_by`] for a line whose members cannot be read.
    pub fn has_mac_of(bytes: &[u8], key: &MacKey) -> bool {
        frame(bytes).is_some_and(|(boundary, mac, _)| key.check(MAC_TAG, &Hash::blake3(&bytes[..boundary]).0, &mac))
    }

    /// Whether `bytes` stops short of a line's end, and is not a whole entry whose newline became another byte.
    pub fn is_cut_short(bytes: &[u8]) -> bool {
        let Some((_, start)) = bytes.split_last().filter(|(last, _)| **last != b'\n') else { return false };
        let mended = [start, b"\n"].concat();
        !Self::read(&mended).is_ok_and(|line| line.body(&mended).is_ok())
    }

    /// The two parts that make up `bytes`, the line that was read, without its body.
    pub fn sealed_form<'a>(&self, bytes: &'a [u8]) -> [&'a [u8]; 2] {
        self.body.as_ref().map_or([bytes, b""], |body| [&bytes[..body.start - BODY_START.len()], SEALED_END])
    }

    /// The line with its body's hash and its link made good, and its MAC too given `key`; and its new entry hash.
    #[cfg(feature = "cli")]
    pub fn resealed(&self, bytes: &[u8], previous: &Hash, key: Option<&MacKey>) -> (Vec<u8>, Hash) {
        let boundary = MAC_BOUNDARY.find(bytes).unwrap_or_default();
        let body_hash = self.body.clone().map_or(self.prefix.body_hash, |body| Hash::blake3(&bytes[body]));
        let mut prefix = String::from_utf8_lossy(&bytes[..boundary]).into_owned();
        for (name, old, new) in [
            ("body_hash", self.prefix.body_hash, body_hash),
            ("prev_entry_hash", self.prefix.prev_entry_hash, *previous),
        ] {
            prefix = prefix.replace(&format!("\"{name}\":\"{old}"), &format!("\"{name}\":\"{new}"));
        }
        let (hasher, digest) = hash_prefix(prefix.as_bytes());
        let mac = key.map_or(self.mac, |key| key.sign(MAC_TAG, &digest.0)).digits();
        (
            [prefix.as_bytes(), MAC_START, mac.as_bytes(), &bytes[boundary + MAC_START.len() + 64..]].concat(),
            entry_hash(hasher, mac.as_bytes()),
        )
    }

    pub fn has_body(&self) -> bool {
        self.body.is_some()
    }

    /// The body within `bytes`, the line that was read, if it is the one that the prefix names.
    pub fn body<'a>(&self, bytes: &'a [u8]) -> Result<&'a str, Flaw> {
        let body = &bytes[self.body.clone().ok_or(Flaw::BodyMissing)?];
        if Hash::blake3(body) != self.prefix.body_hash {
            return Err(Flaw::BodyChanged);
        }
        let is_object = |text: &&str| {
            text.starts_with('{') && text.ends_with('}') && serde_json::from_str::<IgnoredAny>(text).is_ok()
        };
        simdutf8::basic::from_utf8(body).ok().filter(is_object).ok_or(Flaw::BodyMalformed)
    }
}

/// Where the prefix ends, the MAC, and where the body lies.
fn frame(bytes: &[u8]) -> Option<(usize, Hash, Option<std::ops::Range<usize>>)> {
    let boundary = MAC_BOUNDARY.find(bytes).filter(|_| bytes.starts_with(b"{"))?;
    let (digits, rest) = bytes[boundary + MAC_START.len()..].split_at_checked(64)?;
    let mac = Hash::from_lowercase(digits)?;
    if rest == SEALED_END {
        return Some((boundary, mac, None));
    }
    let body = rest.strip_prefix(BODY_START)?.strip_suffix(LINE_END)?;
    let end = bytes.len() - LINE_END.len();
    Some((boundary, mac, Some(end - body.len()..end)))
}

fn misshapen(bytes: &[u8]) -> Flaw {
    if bytes.starts_with("\u{feff}".as_bytes()) {
        Flaw::ByteOrderMark
    } else if bytes.ends_with(b"}\r\n") {
        Flaw::CarriageReturn
    } else if !bytes.ends_with(b"\n") {
        Flaw::Unterminated
    } else {
        version(bytes).filter(|&v| v != u64::from(FORMAT_VERSION)).map_or(Flaw::NotSealed, Flaw::Version)
    }
}

fn version(line: &[u8]) -> Option<u64> {
    let rest = line.strip_prefix(b"{\"v\":")?;
    let digits = &rest[..rest.iter().take(20).position(|&byte| byte == b',')?];
    str::from_utf8(digits).ok()?.parse().ok()
}

fn read_prefix(prefix: &[u8]) -> Result<Prefix, Flaw> {
    match version(prefix) {
        Some(v) if v == u64::from(FORMAT_VERSION) => {}
        other => return Err(other.map_or(Flaw::NotSealed, Flaw::Version)),
    }
    let object = [prefix, b"}"].concat();
    let text = simdutf8::basic::from_utf8(&object).map_err(|_| Flaw::NotSealed)?;
    let prefix: Prefix = serde_json::from_str(text).map_err(|error| {
        // serde goes on to list every known member, which helps nobody.
        let message = error.to_string();
        let cause = message.split(", expected").next().unwrap_or_default();
        Flaw::Members(cause.chars().take(100).collect())
    })?;
    // No ledger gets this long, and so no reader's sums can overflow.
    if prefix.seq >= 1 << 53 { Err(Flaw::Members("its seq is out of range".into())) } else { Ok(prefix) }
}
