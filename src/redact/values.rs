//! Judges what follows a secret's name: the secret itself, or code and prose about it.

use std::ops::Range;

use super::looks::{
    contains, is_bare_key, is_keyword, is_mnemonic, is_name_like, is_path, is_plain_data, is_qualified_name, is_random,
    is_stand_in, is_token, is_word, mentions_secret, run_of,
};
use super::named::{Join, Site, blanks};
use super::names::Name;
use super::shapes::Scan;

/// What sentences and expressions are held together by.
const SMALL_WORDS: &str =
    "the a an to of for from with in at is was are be must can will should not if else or and as your use used";

impl Site {
    /// Bare words up to the line's end, as YAML and INI files allow. After a tight `=` they would be a command.
    pub fn passphrase(&self, scan: &Scan<'_>, at: usize, join: Join) -> Option<Range<usize>> {
        let name = &scan.text[self.name.clone()];
        let is_title = matches!(name, [b'A'..=b'Z', b'a'..=b'z', ..]);
        if self.class != Name::Sure("password") || !matches!(join, Join::Colon | Join::Spaced) || is_title {
            return None;
        }
        let line = scan.ahead(at, 160);
        let length = run_of(line, |byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b" -!".contains(&byte));
        let phrase = line[..length].trim_ascii_end();
        let words = || phrase.split(|&byte| byte == b' ');
        let is_small = |word: &[u8]| SMALL_WORDS.split(' ').any(|small| word.eq_ignore_ascii_case(small.as_bytes()));
        // "key" and "keys", but not "monkey".
        let is_about_it = |word: &[u8]| mentions_secret(word) && !mentions_secret(&word[1..]);
        let is_phrase = || match contains(name, "phrase") {
            true => words().count() > 1 && !words().take(1).any(|word| is_small(word) || is_keyword(word)),
            false => words().count() > 2 && !words().any(|word| is_small(word) || is_keyword(word)),
        };
        let ends_line = matches!(scan.ahead(at + length, 1), b"" | b"\n" | b"\r" | b"#");
        (ends_line && self.starts_line(scan) && is_phrase() && !words().any(is_about_it) && !is_stand_in(phrase))
            .then_some(at..at + phrase.len())
    }

    fn starts_line(&self, scan: &Scan<'_>) -> bool {
        let indent = scan.back(self.name.start, 64, |byte| b" \t-<>".contains(&byte));
        matches!(scan.text[..indent].last(), None | Some(b'\n'))
    }

    pub fn is_secret_literal(&self, value: &[u8]) -> bool {
        let is_fit = match self.class {
            Name::Sure(_) => !is_keyword(value) && value.len() > 2 && !value.starts_with(b"id="),
            Name::Maybe("password") => self.stands_out(value),
            Name::Maybe("mnemonic") => is_mnemonic(value),
            Name::Maybe(_) => is_bare_key(value),
        };
        // A type such as `Ed25519PrivateKey` has the digits and capitals of a random text.
        let is_type = value.ends_with(b"PrivateKey") || value.ends_with(b"PublicKey");
        is_fit && !is_type && !is_plain_data(value) && !is_path(value) && !is_stand_in(value)
    }

    /// Whether `value` could be no word of a sentence or a program.
    pub fn stands_out(&self, value: &[u8]) -> bool {
        let has = |kind: fn(&u8) -> bool| value.iter().any(kind);
        let is_one_word = !value.iter().any(|byte| b" ()[]{}<>,".contains(byte));
        let is_password = value.len() >= 6
            && has(u8::is_ascii_digit)
            && has(u8::is_ascii_alphabetic)
            && !is_name_like(value)
            && !value.contains(&b'=');
        is_one_word
            && ((value.len() >= 16 && is_random(value) && !value.starts_with(b"SHA256:"))
                || (self.class.kind() == "password" && is_password))
    }

    /// A label, a message, or the name of a variable or header.
    pub fn is_about_secrets(&self, value: &[u8], join: Join) -> bool {
        let is_constant = value.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
        let is_sentence =
            value.contains(&b' ') && (mentions_secret(value) || value[0].is_ascii_uppercase() || value[0] == b' ');
        // Between two strings, as in `"token: " + token + "."`, the quotes pair up the wrong way.
        let is_between =
            value.contains(&b' ') && (value.iter().any(|byte| b"+,)|;".contains(byte)) || value.contains(&b'/'));
        is_sentence
            || is_between
            || (mentions_secret(value) && is_constant && value.contains(&b'_') && join != Join::Tight)
    }

    pub fn is_code(&self, scan: &Scan<'_>, range: &Range<usize>, join: Join) -> bool {
        let (name, value, next) = (&scan.text[self.name.clone()], &scan.text[range.clone()], scan.ahead(range.end, 1));
        let is_dotenv = join == Join::Tight && !name.iter().any(u8::is_ascii_lowercase);
        let head = &value[..run_of(value, |byte| is_word(byte) || b".:".contains(&byte))];
        // `maple.River876`: people end a password in a number, and hardly ever a field.
        let is_numbered = || {
            self.class.kind() == "password"
                && matches!(head, [.., b'0'..=b'9', b'0'..=b'9'])
                && !mentions_secret(head)
                && !is_name_like(head)
        };
        if is_qualified_name(head) && ((join == Join::Spaced && !is_numbered()) || (next == b"(" && !is_dotenv)) {
            return true;
        }
        if value.len() >= 16 && is_random(value) && value.iter().all(|&byte| is_token(byte)) {
            return false;
        }
        let callee = run_of(value, |byte| is_word(byte) || b".:&*-!?>".contains(&byte));
        let is_call = matches!(scan.ahead(range.start + callee, 1), b"(" | b"[" | b"<" | b"{")
            && (callee == 0 || is_name_like(&value[..callee]) || value[..callee].contains(&b'.'));
        if is_call || value.starts_with(b"-") && join == Join::Tight && name.starts_with(b"-") {
            return true;
        }
        if value.iter().all(u8::is_ascii_digit) {
            return value.len() < if matches!(self.class.kind(), "password" | "custom") { 4 } else { 8 };
        }
        if !is_name_like(value) {
            return false;
        }
        let rest = scan.ahead(blanks(scan, range.end), 1);
        let is_alone = matches!(rest, b"" | b"\n" | b"\r" | b"#");
        let is_identifier = value.iter().any(|byte| b"._:&*".contains(byte));

        let starts_line = self.starts_line(scan);
        match join {
            Join::Tight if name.starts_with(b"-") => {
                value.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_')
                    || (scan.text[range.start - 1] == b' ' && value.len() < 5)
            }
            Join::Tight if is_dotenv => ["process.", "os.", "self.", "config.", "settings."]
                .iter()
                .any(|start| value.starts_with(start.as_bytes())),
            Join::Tight => {
                matches!(next, b"," | b")")
                    || (is_identifier && mentions_secret(value))
                    || value.eq_ignore_ascii_case(name)
            }
            Join::Spaced => {
                (value[0].is_ascii_uppercase() && self.class.kind() != "password")
                    || !is_alone
                    || !starts_line
                    || is_identifier
                    || value.len() < 6
                    || (mentions_secret(value) && value.len() < 10)
                    || name.contains(&b'.')
            }
            Join::Colon | Join::Loose => {
                !is_alone
                    || !starts_line
                    || (is_identifier && !value.contains(&b'-')) && value.contains(&b'.')
                    || (value[0].is_ascii_uppercase() && value.iter().all(u8::is_ascii_alphabetic) && !is_random(value))
            }
        }
    }
}
