//! C2SP signed notes: a text, a blank line, and a line for each signature.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use crate::key::{VerifierKey, is_signed};

pub(super) const DASH: &str = "— ";
const MOST_SIGNATURES: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Note {
    pub text: String,
    /// Each signer's name, and its key id followed by the signature.
    signatures: Vec<(String, Vec<u8>)>,
}

impl Note {
    pub fn signed(text: String, key: &VerifierKey, signature: &[u8]) -> Self {
        Self { text, signatures: vec![(key.name.clone(), [&key.id().0, signature].concat())] }
    }

    pub fn parse(note: &str) -> Option<Self> {
        let (text, lines) = note.strip_suffix('\n')?.rsplit_once("\n\n")?;
        let signature = |line: &str| {
            let (name, encoded) = line.strip_prefix(DASH)?.split_once(' ')?;
            let bytes = BASE64.decode(encoded).ok().filter(|bytes| bytes.len() > 4)?;
            (!name.is_empty() && !name.contains(|character: char| character.is_whitespace() || character == '+'))
                .then(|| (name.to_owned(), bytes))
        };
        let signatures: Vec<_> = lines.split('\n').take(MOST_SIGNATURES + 1).map(signature).collect::<Option<_>>()?;
        let is_clean = !note.contains(|character: char| character < ' ' && character != '\n');
        (is_clean && signatures.len() <= MOST_SIGNATURES).then(|| Self { text: format!("{text}\n"), signatures })
    }

    /// The signatures that claim to be `key`'s.
    fn claimed_by<'a>(&'a self, key: &'a VerifierKey) -> impl Iterator<Item = &'a [u8]> {
        let id = key.id();
        self.signatures
            .iter()
            .filter(|(name, _)| *name == key.name)
            .filter_map(move |(_, bytes)| bytes.strip_prefix(&id.0))
    }

    /// `None` if no signature claims to be `key`'s, and `false` if one does and is not.
    pub fn is_signed_by(&self, key: &VerifierKey) -> Option<bool> {
        let is_good = |signature: &[u8]| {
            signature.try_into().is_ok_and(|signature| is_signed(&key.key, self.text.as_bytes(), signature))
        };
        self.claimed_by(key).map(is_good).reduce(|all, one| all && one)
    }

    /// When the witness `key` cosigned it, in Unix seconds.
    #[cfg(feature = "sinks")]
    pub fn cosigned_at(&self, key: &VerifierKey) -> Option<i64> {
        self.claimed_by(key).find_map(|bytes| {
            let (time, signature) = bytes.split_first_chunk()?;
            let time = i64::from_be_bytes(*time);
            let message = format!("cosignature/v1\ntime {time}\n{}", self.text);
            (time > 0 && is_signed(&key.key, message.as_bytes(), signature.try_into().ok()?)).then_some(time)
        })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.signatures.iter().try_for_each(|(name, bytes)| writeln!(f, "{DASH}{name} {}", BASE64.encode(bytes)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs CALLSEAL_VECTORS"]
    fn published_notes_parse_and_verify() {
        let mut verified = 0;
        for case in crate::anchor::merkle::tests::cases("signed-note/notes.jsonl") {
            let mut note = Note::parse(case["note"].as_str().unwrap()).unwrap();
            assert_eq!(note.to_string(), case["note"]);
            if case["expect"] == "verifies" {
                let key = case["vkey"].as_str().unwrap().parse().unwrap();
                assert_eq!(note.is_signed_by(&key), Some(true));
                note.text.insert(0, 'x');
                assert_eq!(note.is_signed_by(&key), Some(false));
                verified += 1;
            }
        }
        assert_eq!(verified, 2);
    }
}
