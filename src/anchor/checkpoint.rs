//! A ledger's name, size and Merkle root, signed, as a C2SP checkpoint.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use uuid::Uuid;

use super::note::{DASH, Note};
use crate::entry::{Hash, Hex};
use crate::key::{LedgerKey, VerifierKey};
use crate::text::unmarked;

/// Says, under the ledger's key, that its first `size` entries have the Merkle root `root`.
///
/// It is a few lines of text, with nothing of the calls in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// `callseal/` and the ledger's id.
    pub origin: String,
    /// How many entries it covers.
    pub size: u64,
    /// Their Merkle root.
    pub root: Hash,
    pub(super) note: Note,
}

impl Checkpoint {
    pub(crate) fn sign(ledger_id: Uuid, size: u64, root: Hash, key: &LedgerKey) -> Self {
        let public = VerifierKey::of_ledger(ledger_id, key.public_key());
        let text = format!("{}\n{size}\n{}\n", public.name, encode(&root));
        let signature = key.sign(text.as_bytes());
        Self { origin: public.name.clone(), size, root, note: Note::signed(text, &public, &signature.0) }
    }

    /// The lines that are signed.
    pub fn text(&self) -> &str {
        &self.note.text
    }

    /// `None` if no signature claims to be `key`'s, and `false` if one does and is not.
    pub fn is_signed_by(&self, key: &VerifierKey) -> Option<bool> {
        self.note.is_signed_by(key)
    }

    /// Reads checkpoints that follow each other in a text, however an editor or a mail program saved it.
    pub fn all_in(text: &str) -> Vec<Result<Self, String>> {
        let mut notes: Vec<(String, bool)> = Vec::new();
        for line in saved_lines(text).filter(|line| !line.is_empty()) {
            let is_signature = line.starts_with(DASH);
            // A ledger's name starts afresh, so that a torn checkpoint does not take the next with it.
            if notes.last().is_none_or(|&(_, is_signed)| is_signed && !is_signature)
                || line.starts_with(crate::key::ORIGIN)
            {
                notes.push((String::new(), false));
            }
            let (note, is_signed) = notes.last_mut().expect("one was just pushed");
            note.extend([if is_signature && !*is_signed { "\n" } else { "" }, line, "\n"]);
            *is_signed |= is_signature;
        }
        notes.into_iter().map(|(note, _)| note.parse()).collect()
    }
}

/// The lines of `text`, without what an editor or a mail program may have added.
pub(super) fn saved_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r')).map(|line| unmarked(line).trim())
}

pub(super) fn encode(hash: &Hash) -> String {
    BASE64.encode(hash.0)
}

pub(super) fn decode(line: &str) -> Option<Hash> {
    BASE64.decode(line).ok()?.try_into().ok().map(Hex)
}

impl FromStr for Checkpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let note = Note::parse(text)?;
            let mut lines = note.text.lines();
            let (origin, digits, root) = (lines.next()?.to_owned(), lines.next()?, decode(lines.next()?)?);
            let size = digits.parse().ok().filter(|size: &u64| size.to_string() == digits)?;
            (!note.text.lines().any(str::is_empty)).then_some(Self { origin, size, root, note })
        };
        read().ok_or_else(|| format!("this is no signed checkpoint: {:?}", text.chars().take(60).collect::<String>()))
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.note.fmt(f)
    }
}
