//! Finds secrets in text by their shape. Each check reads a bounded stretch, or else consumes what it read.

use std::ops::Range;

use super::looks::{contains, is_base64, is_random, is_stand_in, is_token, is_word, run_of};
use super::triggers::{self, Alphabet, Shape, Trigger};
use super::{commands, named};

pub(super) struct Scan<'a> {
    pub text: &'a [u8],
    /// The user's own names.
    pub names: &'a [Vec<u8>],
    pub found: Vec<(Range<usize>, &'static str)>,
    /// Names that end before this have been looked at.
    pub named_through: usize,
    /// The last value that was judged whole. Names between it and its own name are still to be looked at.
    pub judged: Range<usize>,
    /// Tables that end before this have been read.
    pub tables_through: usize,
    /// The last list of cookies that was read.
    pub cookies: Range<usize>,
    /// For each program's name, how far the last command with it was read.
    pub programs_through: Vec<(&'static [u8], usize)>,
}

impl<'a> Scan<'a> {
    pub fn new(text: &'a [u8], names: &'a [Vec<u8>]) -> Self {
        Self {
            text,
            names,
            found: Vec::new(),
            named_through: 0,
            judged: 0..0,
            tables_through: 0,
            cookies: 0..0,
            programs_through: Vec::new(),
        }
    }

    pub fn run(&mut self) {
        triggers::each(self.text, |at, trigger| self.try_at(at, trigger));
    }

    /// Up to `most` bytes from `at` on.
    pub fn ahead(&self, at: usize, most: usize) -> &'a [u8] {
        &self.text[at.min(self.text.len())..at.saturating_add(most).min(self.text.len())]
    }

    /// Where the run of at most `most` bytes that ends at `at` starts.
    pub fn back(&self, at: usize, most: usize, keep: impl Fn(u8) -> bool) -> usize {
        at - self.text[..at].iter().rev().take(most).take_while(|&&byte| keep(byte)).count()
    }

    pub fn add(&mut self, range: Range<usize>, kind: &'static str) -> Option<usize> {
        let end = range.end;
        (!range.is_empty()).then(|| self.found.push((range, kind))).map(|()| end)
    }

    fn try_at(&mut self, at: usize, trigger: &Trigger) -> Option<usize> {
        let after = at + trigger.text.len();
        let here = self.text.get(at..after)?;
        if let Shape::Name = trigger.shape {
            here.eq_ignore_ascii_case(trigger.text).then(|| named::at(self, at, after));
            return None;
        }
        if here.iter().zip(trigger.text).any(|(ours, theirs)| ours != theirs) {
            return None;
        }
        match trigger.shape {
            Shape::Token(kind, alphabet, least) => self.token(at, after, kind, alphabet, least),
            Shape::Infix(kind, left, [left_least, left_most], right, [least, most]) => {
                let start = self.back(at, left_most, |byte| left.has(byte) || (kind == "azure" && byte == b'~'));
                let length =
                    run_of(self.ahead(after, most + 1), |byte| right.has(byte) || (kind == "azure" && byte == b'~'));
                // Braintree's secret follows its merchant id and a `$`.
                let more = if kind == "braintree" {
                    run_of(self.ahead(after + length, 33), |byte| byte == b'$' || byte.is_ascii_hexdigit())
                } else {
                    0
                };
                (at - start >= left_least && (least..=most).contains(&length))
                    .then(|| self.add(start..after + length + more, kind))?
            }
            Shape::Webhook(kind) => {
                let end = after + run_of(self.ahead(after, 256), |byte| Alphabet::UrlSafe.has(byte) || byte == b'/');
                let start = self.back(end, 256, |byte| byte != b'/');
                (end - start >= 20 && is_random(&self.text[start..end])).then(|| self.add(start..end, kind))?
            }
            Shape::Jwt => self.dotted(at, [10, 2, 8], "jwt"),
            Shape::Discord => {
                let start = self.back(at, 28, |byte| Alphabet::UrlSafe.has(byte));
                (at - start >= 23 && b"MNO".contains(&self.text[start]))
                    .then(|| self.dotted(start, [23, 6, 27], "discord"))?
            }
            Shape::PrivateKey => self.private_key(after),
            Shape::Url if trigger.text == b"://" => self.url(after),
            Shape::Url => {
                let start = self.back(at, 128, |byte| byte > b' ' && !b"\"'".contains(&byte));
                self.password(start + self.text[start..at].iter().position(|&byte| byte == b':')? + 1..at)
            }
            Shape::Program(flags) => commands::flags_of(self, trigger.text, after, flags),
            Shape::Piped => commands::piped_before(self, at, after),
            Shape::Htpasswd => commands::htpasswd(self, after),
            Shape::Oracle => commands::oracle(self, after),
            Shape::Announced => {
                let start = after + memchr::memmem::find(self.ahead(after, 32), b": ")? + 2;
                let end = start + run_of(self.ahead(start, 128), |byte| byte > b' ');
                let is_last = matches!(self.ahead(end, 1), b"" | b"\n" | b"\r");
                (is_last && is_random(&self.text[start..end])).then(|| self.password(start..end))?
            }
            Shape::PgPass => self.pgpass(at, after),
            Shape::Name => None,
        }
    }

    fn starts_word(&self, at: usize) -> bool {
        // An escape such as `%3D`, or a terminal colour, ends in a letter that is not part of the word.
        !self.text[..at].last().is_some_and(u8::is_ascii_alphanumeric)
            || matches!(self.text[..at], [.., b'%', _, _] | [.., b'[' | b';', _, b'm'] | [.., b'[' | b';', _, _, b'm'])
    }

    fn token(
        &mut self,
        at: usize,
        after: usize,
        kind: &'static str,
        alphabet: Alphabet,
        least: usize,
    ) -> Option<usize> {
        let prefix = &self.text[at..after];
        // Most prefixes turn out to start a word that is far too short.
        self.text.get(after..after + least).filter(|start| start.iter().all(|&byte| alphabet.has(byte)))?;
        let is_telling = prefix.len() >= 4
            && !prefix[prefix.len() - 1].is_ascii_alphanumeric()
            && !matches!(prefix, b"key-" | b"secret_" | b"npm_" | b"napi_" | b"pypi-");
        // In the middle of base64, any short prefix turns up by chance.
        let is_inside_base64 =
            || !prefix.contains(&b'_') && at - self.back(at, 24, |byte| is_base64(byte) && byte != b'=') == 24;
        if !(is_telling || (self.starts_word(at) && !is_inside_base64())) {
            return None;
        }
        let start = self.ahead(after, least.max(96));
        let start = &start[..run_of(start, |byte| alphabet.has(byte))];
        let is_exact = matches!(alphabet, Alphabet::Capitals | Alphabet::Hex) || matches!(kind, "crates_io" | "nuget");
        let is_believable = if is_telling || matches!(alphabet, Alphabet::Capitals) || prefix == b"AIza" {
            !start.iter().all(|byte| b"xX".contains(byte)) && !contains(start, "your")
        } else {
            is_random(start)
                || (start.iter().all(u8::is_ascii_alphanumeric) && !start.iter().all(|byte| b"xX".contains(byte)))
        };
        if !is_believable
            || (is_exact
                && !is_telling
                && self.ahead(after + least, 1).iter().any(u8::is_ascii_alphanumeric)
                && kind != "age")
        {
            return None;
        }
        let end = after + run_of(&self.text[after..], |byte| alphabet.has(byte));
        self.add(at..self.back(end, 3, |byte| byte == b'.'), kind)
    }

    /// Three parts with dots between, each of at least so many characters.
    fn dotted(&mut self, at: usize, least: [usize; 3], kind: &'static str) -> Option<usize> {
        self.starts_word(at).then_some(())?;
        let end = at + run_of(&self.text[at..], |byte| Alphabet::Dotted.has(byte));
        let token = &self.text[at..self.back(end, 3, |byte| byte == b'.')];
        let mut parts = token.split(|&byte| byte == b'.');
        // An encrypted JWT has five parts, and its second may be empty.
        let fits = least
            .iter()
            .all(|&least| parts.next().is_some_and(|part| part.len() >= least || (kind == "jwt" && part.is_empty())));
        if fits && (kind == "jwt" || is_random(token)) {
            return self.add(at..at + token.len(), kind);
        }
        // Not read again from a later start, which would take quadratic time.
        (end - at > 512).then(|| end - 256)
    }

    /// The base64 lines after a private key's header. What stands between them stays, unless it is mere punctuation.
    fn private_key(&mut self, after: usize) -> Option<usize> {
        let header = &self.text[self.back(after.saturating_sub(5), 40, |byte| byte != b'-')..after];
        if header.starts_with(b"END ") {
            return None;
        }
        let (mut at, mut last, mut first) = (after, after, None);
        let mut has_words = false;
        while at < self.text.len() && at - last < 160 && !self.text[at..].starts_with(b"-----") {
            let length = run_of(&self.text[at..], is_base64);
            let gap = self.ahead(at + length, 32);
            let is_last = || {
                first.is_some()
                    && gap.iter().position(|&byte| byte == b'-').is_some_and(|dash| {
                        gap[dash..].starts_with(b"-----END")
                            && !gap[..dash].iter().any(|byte| byte.is_ascii_alphabetic() && !b"nr".contains(byte))
                    })
            };
            let is_line = length >= 16 && (is_random(&self.text[at..at + length]) || length >= 40 || first.is_some());
            if is_line || (length > 1 && !has_words && is_last()) {
                if std::mem::take(&mut has_words)
                    && let Some(first) = first.take()
                {
                    self.add(first..last, "private_key");
                }
                (first, last) = (first.or(Some(at)), at + length);
            } else {
                has_words |= self.text[at..at + length].iter().any(u8::is_ascii_alphabetic);
            }
            at += if self.text[at] == b'\\' { 2 } else { length.max(1) };
        }
        self.add(first?..last, "private_key")
    }

    fn url(&mut self, after: usize) -> Option<usize> {
        let rest = self.ahead(after, 384);
        let rest = &rest[..run_of(rest, |byte| byte > b' ' && !b"\"'`<>\\".contains(&byte))];
        let first_at = memchr::memchr(b'@', rest)?;
        // A password may hold `@` and `/` unescaped, so the host starts at the last `@` before the next slash.
        let host = first_at
            + memchr::memrchr(
                b'@',
                &rest[first_at..first_at + run_of(&rest[first_at..], |byte| !b"/,;".contains(&byte))],
            )?;
        match rest[..host].iter().position(|&byte| b":/".contains(&byte)) {
            Some(colon) if rest[colon] == b':' => {
                let password = &rest[colon + 1..host];
                let is_port =
                    matches!(password.get(run_of(password, |byte| byte.is_ascii_digit())), Some(b'/' | b'?' | b','))
                        && !is_random(password);
                if colon >= 20 && is_random(&rest[..colon]) && password.len() < 16 {
                    self.add(after..after + colon, "token");
                }
                (!is_port && !rest.starts_with(b"[")).then(|| self.password(after + colon + 1..after + host))?
            }
            None if host >= 20 && is_random(&rest[..host]) => self.add(after..after + host, "token"),
            _ => None,
        }
    }

    /// `host:5432:database:user:password`, on a line of its own.
    fn pgpass(&mut self, at: usize, after: usize) -> Option<usize> {
        let line = self.ahead(after, 384);
        let line = &line[..run_of(line, |byte| byte > b' ' && !b"\"'".contains(&byte))];
        let [database, user, password] = line.splitn(3, |&byte| byte == b':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_name = |name: &[u8]| matches!(name, [b'*' | b'_' | b'a'..=b'z' | b'A'..=b'Z', ..]);
        let has_host = self.back(at, 1, |byte| is_word(byte) || byte == b'*') < at;
        let is_command = password.iter().any(|byte| b";|&<>`".contains(byte));
        (has_host && is_name(database) && is_name(user) && password.len() >= 4 && !is_command)
            .then(|| self.password(after + line.len() - password.len()..after + line.len()))?
    }

    pub fn password(&mut self, range: Range<usize>) -> Option<usize> {
        let password = &self.text[range.clone()];
        let is_example =
            ["password", "pass", "x-oauth-basic"].iter().any(|word| password.eq_ignore_ascii_case(word.as_bytes()));
        (!is_example && !is_stand_in(password)).then(|| self.add(range, "password"))?
    }
}

/// The credential in an `Authorization` value, after its scheme.
pub(super) fn credential(value: &[u8]) -> Range<usize> {
    let scheme = run_of(value, |byte| is_word(byte) || byte == b'-');
    let is_scheme =
        scheme <= 20 && value.get(scheme) == Some(&b' ') && value[scheme + 1..].iter().all(|&byte| is_token(byte));
    if is_scheme && !is_random(&value[..scheme]) { scheme + 1..value.len() } else { 0..value.len() }
}
