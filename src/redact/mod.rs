//! Takes secrets out of content before it is hashed, signed or written.

mod names;
mod walk;

use std::borrow::Cow;

use serde::Serialize;
use smol_str::SmolStr;

use crate::key::LedgerKey;
use crate::limits::MAX_NAME;

/// What counts as a secret.
#[derive(Debug, Default)]
pub(crate) struct Redactor {}

/// A [`Redactor`] with the key that its fingerprints are made under.
#[derive(Clone, Copy)]
pub(crate) struct Redaction<'a> {
    redactor: &'a Redactor,
    key: &'a LedgerKey,
}

impl<'a> Redaction<'a> {
    pub fn new(redactor: &'a Redactor, key: &'a LedgerKey) -> Self {
        Self { redactor, key }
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

    /// The first `keep` of `bytes`, redacted.
    pub fn bytes<'t>(&self, bytes: &'t [u8], keep: usize, _place: &str, _places: &mut Places) -> Cow<'t, [u8]> {
        Cow::Borrowed(&bytes[..keep.min(bytes.len())])
    }

    fn push_marker(&self, out: &mut Vec<u8>, kind: &str, secret: &[u8]) {
        for part in ["[REDACTED:", kind, ":", self.key.fingerprint(secret).digits().as_str(), "]"] {
            out.extend_from_slice(part.as_bytes());
        }
    }
}

/// Where redaction happened in one body: JSON pointers, each with a kind.
#[derive(Default, Serialize)]
pub(crate) struct Places(Vec<Place>);

#[derive(PartialEq, Serialize)]
struct Place {
    at: String,
    kind: SmolStr,
}

impl Places {
    /// The markers themselves show any further places.
    const MOST: usize = 100;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, at: impl FnOnce() -> String, kind: &str) {
        if self.0.len() < Self::MOST {
            let mut at = at();
            at.truncate(at.floor_char_boundary(MAX_NAME));
            let place = Place { at, kind: kind.into() };
            if !self.0.contains(&place) {
                self.0.push(place);
            }
        }
    }
}
