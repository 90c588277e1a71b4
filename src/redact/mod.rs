//! Takes secrets out of content before it is hashed, signed or written.
//!
//! `walk.rs` goes through JSON by member name, `shapes.rs`, `named.rs`, `commands.rs` and `tables.rs` through text, and this file
//! turns what they find into markers.

mod commands;
mod looks;
mod named;
mod names;
mod redactor;
mod shapes;
mod tables;
mod triggers;
mod values;
mod walk;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use redactor::RedactSettings;
pub use redactor::Redactor;
use serde::Serialize;
use smol_str::SmolStr;
use zeroize::Zeroizing;

use crate::entry::Hex;
use crate::json::{RawOffsets, unescape};
use crate::key::LedgerKey;
use crate::limits::MAX_NAME;

/// A secret's bytes and kind, held so that it is recognised where nothing else gives it away.
pub(crate) type Known = (Zeroizing<Vec<u8>>, &'static str);

/// One secret in a text.
struct Span {
    range: Range<usize>,
    kind: &'static str,
    fingerprint: Hex<8>,
}

/// A [`Redactor`] with the key that its fingerprints are made under.
#[derive(Clone, Copy)]
pub(crate) struct Redaction<'a> {
    redactor: &'a Redactor,
    key: &'a LedgerKey,
    pub known: &'a [Known],
}

impl<'a> Redaction<'a> {
    pub fn new(redactor: &'a Redactor, key: &'a LedgerKey) -> Self {
        Self { redactor, key, known: &[] }
    }

    /// Also takes out `known`, wherever they stand.
    pub fn knowing(self, known: &'a [Known]) -> Self {
        Self { known, ..self }
    }

    /// A name fit for an entry's prefix, which can never be erased.
    pub fn name(&self, name: &str) -> SmolStr {
        let redacted = self.text(name, MAX_NAME, "", &mut Places::default());
        if name.len() <= MAX_NAME && redacted.len() <= MAX_NAME {
            return redacted.into();
        }
        format!("{}…", &redacted[..redacted.floor_char_boundary(MAX_NAME - '…'.len_utf8())]).into()
    }

    /// The first `keep` bytes of `text`, redacted.
    pub fn text<'t>(&self, text: &'t str, keep: usize, place: &str, places: &mut Places) -> Cow<'t, str> {
        let keep = text.floor_char_boundary(keep);
        match self.bytes(text.as_bytes(), keep, place, places) {
            Cow::Borrowed(_) => Cow::Borrowed(&text[..keep]),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// The first `keep` of `bytes`, redacted. A secret that lies across the cut is found, and goes whole.
    pub fn bytes<'t>(&self, bytes: &'t [u8], keep: usize, place: &str, places: &mut Places) -> Cow<'t, [u8]> {
        let keep = keep.min(bytes.len());
        let spans =
            self.spans(&bytes[..bytes.len().min(keep.saturating_add(crate::Captured::MARGIN))], Vec::new(), places);
        if spans.is_empty() {
            return Cow::Borrowed(&bytes[..keep]);
        }
        let (mut out, mut copied) = (Vec::with_capacity(keep), 0);
        for span in spans.iter().take_while(|span| span.range.start < keep) {
            out.extend_from_slice(&bytes[copied..span.range.start]);
            push_marker(&mut out, span.kind, span.fingerprint);
            places.add(|| format!("/{place}"), span.kind);
            copied = span.range.end;
        }
        out.extend_from_slice(&bytes[copied.min(keep)..keep]);
        Cow::Owned(out)
    }

    /// The fingerprints that `secret` could have been recorded under: as a whole, or by its parts.
    pub fn fingerprints(&self, secret: &[u8]) -> Vec<Hex<8>> {
        let parts = self.spans(secret, Vec::new(), &mut Places::default()).into_iter().map(|span| span.fingerprint);
        [secret, &secret[shapes::credential(secret)]]
            .map(|whole| self.key.fingerprint(whole))
            .into_iter()
            .chain(parts)
            .collect()
    }

    /// The secrets in `text`, with those that the caller has `found`, in order and apart from each other.
    fn spans(&self, text: &[u8], found: Vec<(Range<usize>, &'static str)>, places: &mut Places) -> Vec<Span> {
        let mut spans = self.spans_within(text, found, 3, places);
        spans.sort_by_key(|span| span.range.start);
        spans.dedup_by(|later, earlier| {
            let overlaps = later.range.start < earlier.range.end;
            if overlaps && later.range.len() > earlier.range.len() {
                (earlier.kind, earlier.fingerprint) = (later.kind, later.fingerprint);
            }
            earlier.range.end = earlier.range.end.max(if overlaps { later.range.end } else { 0 });
            overlaps
        });
        spans
    }

    /// Also looks `levels` deep into escaped text, such as JSON inside a string.
    fn spans_within(
        &self,
        text: &[u8],
        given: Vec<(Range<usize>, &'static str)>,
        levels: u8,
        places: &mut Places,
    ) -> Vec<Span> {
        let mut found = self.redactor.find(text, self.known);
        found.extend(given);
        // Where a name and a provider's format agree on a secret, the provider says more.
        found.sort_by_key(|(range, kind)| {
            (
                range.start,
                matches!(*kind, "token" | "api_key" | "key" | "secret" | "password" | "authorization" | "env"),
            )
        });
        found.dedup_by(|later, earlier| later.0 == earlier.0);
        let mut spans = Vec::with_capacity(found.len());
        for (range, kind) in found {
            places.remember(&text[range.clone()], kind);
            spans.push(Span { fingerprint: self.key.fingerprint(&text[range.clone()]), range, kind });
        }
        let mut from = 0;
        while levels > 0
            && let Some(escape) = memchr::memchr(b'\\', &text[from..]).map(|at| from + at)
        {
            let start = memchr::memrchr(b'\n', &text[from..escape]).map_or(from, |at| from + at + 1);
            from = memchr::memchr(b'\n', &text[escape..]).map_or(text.len(), |at| escape + at);
            let (line, inner) = (&text[start..from], unescape(&text[start..from]));
            if inner.len() < line.len() {
                let mut inside = self.spans_within(&inner, Vec::new(), levels - 1, places);
                inside.sort_by_key(|span| span.range.start);
                let mut offsets = RawOffsets::new(line);
                for span in inside {
                    let range = start + offsets.seek(span.range.start)..start + offsets.clone().seek(span.range.end);
                    spans.push(Span { range, ..span });
                }
            }
        }
        spans
    }
}

fn push_marker(out: &mut Vec<u8>, kind: &str, fingerprint: Hex<8>) {
    for part in ["[REDACTED:", kind, ":", fingerprint.digits().as_str(), "]"] {
        out.extend_from_slice(part.as_bytes());
    }
}

/// Where redaction happened in one body, as JSON pointers, and the first secrets that it met.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Places {
    listed: Vec<Place>,
    #[serde(skip)]
    asked: usize,
    #[serde(skip)]
    pub secrets: Vec<Known>,
}

#[derive(PartialEq, Serialize)]
struct Place {
    at: String,
    kind: &'static str,
}

impl Places {
    /// The markers themselves show any further places.
    const MOST: usize = 100;
    /// Each costs a search of the result.
    const MOST_SECRETS: usize = 32;

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    fn add(&mut self, at: impl FnOnce() -> String, kind: &'static str) {
        self.asked += 1;
        if self.listed.len() < Self::MOST && self.asked < 10 * Self::MOST {
            let mut at = at();
            at.truncate(at.floor_char_boundary(MAX_NAME));
            let place = Place { at, kind };
            if !self.listed.contains(&place) {
                self.listed.push(place);
            }
        }
    }

    fn remember(&mut self, secret: &[u8], kind: &'static str) {
        let is_new = || self.secrets.iter().all(|(known, _)| **known != secret);
        // A user's name says little, and would take every mention of that user with it.
        if self.secrets.len() < Self::MOST_SECRETS
            && secret.len() < 4096
            && kind != "auth_user"
            && is_new()
            && looks::is_distinctive(secret)
        {
            self.secrets.push((Zeroizing::new(secret.to_vec()), kind));
        }
    }
}
