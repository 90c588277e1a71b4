//! Finds a secret by the name before it: `KEY=value`, YAML, JSON, XML, headers, flags and prose.
//!
//! A value that is code or a command is never taken, so that redaction is no hiding place.

use std::ops::Range;

use super::looks::{contains, is_keyword, is_name_like, is_random, is_stand_in, is_token, is_word, run_of};
use super::names::{Name, classify};
use super::shapes::Scan;
use super::tables;

/// The longest quoted value. Anything longer is a private key, and found as one.
const LONGEST: usize = 8192;

/// What joins a name to its value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Join {
    /// `name=value`, or a flag and the next word.
    Tight,
    /// `name = value`, as in both code and settings.
    Spaced,
    /// `name: value`, as in YAML, code and prose.
    Colon,
    /// Anything looser, where only the value's look can tell.
    Loose,
}

pub(super) struct Site {
    pub name: Range<usize>,
    pub class: Name,
}

fn is_name_byte(byte: u8) -> bool {
    is_word(byte) || matches!(byte, b'-' | b'.')
}

/// Looks at the name that has a telling part from `from` to `to`.
pub(super) fn at(scan: &mut Scan<'_>, from: usize, to: usize) {
    if to <= scan.named_through || scan.judged.contains(&(to - 1)) {
        return;
    }
    let end = to + run_of(scan.ahead(to, 64), |byte| is_word(byte) || byte == b'-');
    scan.named_through = end;
    let mut start = scan.back(from, 64, is_name_byte);
    let bare = &scan.text[start..end];
    if bare.eq_ignore_ascii_case(b"bearer") {
        if scan.ahead(end, 1) == b" "
            && let Some(range) = credential(scan, end + 1, 12)
        {
            scan.add(range, "token");
        }
        return;
    }
    if matches!(
        scan.ahead(end, 2),
        [b',' | b'|' | b'\t' | b'\r' | b'\n' | b'"', ..] | [b' ', b' ' | b'|' | b'\r' | b'\n']
    ) {
        tables::under_heading(scan, end);
    }
    if !matches!(
        scan.text.get(end),
        Some(0x1b | b'<' | b' ' | b'\t' | b'=' | b':' | b'"' | b'\'' | b'>' | b'(' | b'\n' | b'\r' | b'*' | b'`')
    ) {
        return;
    }
    // Most names are followed by nothing that could be a value.
    if matches!(scan.ahead(end, 2), [b'(', next] if !b"\"'".contains(next)) || scan.ahead(end, 2) == b"::" {
        return;
    }
    // "API key", "page token".
    if start > 1
        && scan.text[start - 1] == b' '
        && (bare.eq_ignore_ascii_case(b"key") || bare.eq_ignore_ascii_case(b"token"))
    {
        let earlier = scan.back(start - 1, 12, |byte| byte.is_ascii_alphabetic());
        start = if earlier < start - 1 { earlier } else { start };
    }
    let class = if bare.eq_ignore_ascii_case(b"identified by") {
        Some(Name::Sure("password"))
    } else {
        classify(&scan.text[start..end], scan.names)
    };
    if let Some(class) = class {
        Site { name: start..end, class }.read(scan);
    }
}

pub(super) fn blanks(scan: &Scan<'_>, at: usize) -> usize {
    let at = colours(scan, at);
    colours(scan, at + run_of(scan.ahead(at, 64), |byte| byte == b' ' || byte == b'\t'))
}

/// Skips a terminal's colour codes, as `grep --color` and `jq -C` put around a name.
fn colours(scan: &Scan<'_>, at: usize) -> usize {
    (0..4).fold(at, |at, _| match scan.ahead(at, 24) {
        [0x1b, b'[', code @ ..] => {
            (at + 3 + run_of(code, |byte| byte.is_ascii_digit() || byte == b';')).min(scan.text.len())
        }
        _ => at,
    })
}

impl Site {
    fn read(&self, scan: &mut Scan<'_>) -> Option<usize> {
        let (name, end) = (&scan.text[self.name.clone()], colours(scan, self.name.end));
        let after_name = end + run_of(scan.ahead(end, 2), |byte| b"\"']*`".contains(&byte));
        let at = blanks(scan, after_name);
        let is_tag = scan.text[..scan.back(end, 64, |byte| is_name_byte(byte) || byte == b':')].ends_with(b"<");
        let (join, width) = match scan.ahead(at, 8) {
            [b'=', b'=', b'=', ..] => (Join::Loose, 3),
            [b'=' | b'!', b'=', ..] => (Join::Loose, 2),
            [b':', b':', ..] => return None,
            // A file's name and a line number, as `grep -n` prints them.
            [b':', b'0'..=b'9', ..] if scan.text[..self.name.start].ends_with(b"/") => return None,
            [b':', ..]
                if scan.text[scan.back(end, 128, |byte| is_name_byte(byte) || byte == b':')..].starts_with(b"arn:") =>
            {
                return None;
            }
            [b':' | b'?', b'=', ..] | [b'=', b'>', ..] | [b'<', b'-', ..] => (Join::Spaced, 2),
            [b':', b'-', ..] => (Join::Tight, 2),
            [b'=', ..] => (if at == end { Join::Tight } else { Join::Spaced }, 1),
            [b':', ..] => (Join::Colon, 1),
            [b'<', b'/', ..] => return self.sibling_element(scan, at),
            [b'{', ..] if after_name > end => return self.default_of_variable(scan, at),
            // A row that has the name in one cell and the value in the next.
            [b'|', b' ', ..] if scan.text[..self.name.start].ends_with(b"| ") => (Join::Loose, 1),
            [b'>', ..] if after_name > end && !scan.text[..self.name.start].ends_with(b"name=\"") => return None,
            [b'>', ..] => return self.element(scan, at + 1),
            _ if is_tag && let Some(length) = memchr::memchr(b'>', scan.ahead(at, 256)) => {
                return self.element(scan, at + length + 1);
            }
            [b',', ..] if after_name > end => {
                return self.sibling_value(scan, at).or_else(|| self.value(scan, blanks(scan, at + 1), Join::Loose));
            }
            [b'(', b'"' | b'\'', ..] if at == end => (Join::Loose, 1),
            [b'\r' | b'\n' | b'v', ..] if let Some(found) = self.sibling_value(scan, at) => return Some(found),
            _ if at == after_name => return None,
            _ if name.starts_with(b"-") && !name.starts_with(b"--no-") => (Join::Tight, 0),
            [b'"' | b'\'', ..] if self.class == Name::Sure("authorization") => (Join::Loose, 0),
            _ if self.takes_next_word(scan, at) => (Join::Tight, 0),
            // In a sentence, `pass` is a verb.
            _ if self.class == Name::Maybe("password") => return None,
            _ => return self.prose(scan, at),
        };
        // Markdown's `**Password:** x`.
        let width = width + if scan.ahead(at + width, 3) == b"** " { 2 } else { 0 };
        let mut value = blanks(scan, at + width);
        if name.ends_with(b"auth") && scan.ahead(value, 1) == b"(" {
            return second_of_pair(scan, value + 1);
        }
        if join == Join::Colon && scan.ahead(value, 1) == b"`" {
            return self.value(scan, value, Join::Loose);
        }
        if join == Join::Tight && width > 0 && value > colours(scan, at + width) {
            // `TOKEN= rm -rf x` sets nothing, and runs `rm`.
            return self.value(scan, value, Join::Loose);
        }
        if join == Join::Colon {
            let kind = run_of(scan.ahead(value, 32), |byte| is_word(byte) || b"&'[]<>".contains(&byte));
            if kind > 0 && scan.ahead(value + kind, 3) == b" = " {
                return self.value(scan, value + kind + 3, Join::Spaced);
            }
            let indicator = run_of(scan.ahead(value, 2), |byte| b"|>-[".contains(&byte));
            let line_end = run_of(scan.ahead(value + indicator, 2), |byte| b"\r\n".contains(&byte));
            if line_end > 0 {
                value = blanks(scan, value + indicator + line_end);
                return self.value(scan, value + if scan.ahead(value, 2) == b"- " { 2 } else { 0 }, Join::Loose);
            }
        }
        match self.class {
            Name::Sure("cookie") if join == Join::Colon || name.starts_with(b"-") => cookies(scan, value),
            Name::Sure("authorization") => self.authorization(scan, value, join),
            _ => self.value(scan, value, join),
        }
    }

    /// `<password>value</password>`
    fn element(&self, scan: &mut Scan<'_>, at: usize) -> Option<usize> {
        let at = at + if scan.ahead(at, 9) == b"<![CDATA[" { 9 } else { 0 };
        let end = at + run_of(scan.ahead(at, 512), |byte| byte > b' ' && !b"<]".contains(&byte));
        (matches!(scan.ahead(end, 2), b"</" | b"]]") && self.is_secret_literal(&scan.text[at..end]))
            .then(|| scan.add(at..end, self.class.kind()))?
    }

    /// `<name>db.password</name><value>…</value>`
    fn sibling_element(&self, scan: &mut Scan<'_>, at: usize) -> Option<usize> {
        let at = at + memchr::memchr(b'>', scan.ahead(at, 16))? + 1;
        let at = at + run_of(scan.ahead(at, 64), |byte| byte <= b' ');
        scan.ahead(at, 7).eq_ignore_ascii_case(b"<value>").then(|| self.element(scan, at + 7))?
    }

    /// Terraform's `variable "db_password" { default = "…" }`.
    fn default_of_variable(&self, scan: &mut Scan<'_>, at: usize) -> Option<usize> {
        scan.text[..self.name.start].ends_with(b"variable \"").then_some(())?;
        let block = scan.ahead(at, 512);
        // Each of them, since a comment or a description may have the word too.
        for word in memchr::memmem::find_iter(&block[..run_of(block, |byte| byte != b'}')], b"default") {
            let join = blanks(scan, at + word + 7);
            if scan.ahead(join, 1) == b"=" {
                self.value(scan, blanks(scan, join + 1), Join::Spaced);
            }
        }
        None
    }

    /// SQL's `PASSWORD '…'`, PowerShell's `SecureString "…"`, and netrc's `login bob password …`.
    fn takes_next_word(&self, scan: &Scan<'_>, at: usize) -> bool {
        let (name, before) = (&scan.text[self.name.clone()], self.name.start.saturating_sub(1));
        let line = |end: usize| &scan.text[scan.back(end, 256, |byte| byte != b'\n')..end];
        let is_in_sql = || {
            ["create user ", "alter user ", "create role ", "alter role ", "grant "]
                .iter()
                .any(|word| contains(line(self.name.start), word))
        };
        let is_keyword = || {
            matches!(name, b"PASSWORD" | b"IDENTIFIED BY")
                || name.ends_with(b"SecureString")
                || (matches!(name, b"password" | b"identified by") && scan.ahead(at, 1) == b"'" && is_in_sql())
        };
        let follows_login = || {
            let line = line(scan.back(before, 64, |byte| byte > b' '));
            line.ends_with(b" login ") && line.starts_with(b"machine ")
        };
        (matches!(scan.ahead(at, 1), b"'" | b"\"") && is_keyword()) || (name == b"password" && follows_login())
    }

    /// The name is itself a value, with the secret beside it: `name: DB_PASSWORD`, then `value: …`.
    fn sibling_value(&self, scan: &mut Scan<'_>, at: usize) -> Option<usize> {
        let at = at + run_of(scan.ahead(at, 64), |byte| byte <= b' ' || b",\"'".contains(&byte));
        scan.ahead(at, 5).eq_ignore_ascii_case(b"value").then_some(())?;
        let gap = run_of(scan.ahead(at + 5, 2), |byte| b"\"'".contains(&byte));
        let join = blanks(scan, at + 5 + gap);
        matches!(scan.ahead(join, 1), b":" | b"=").then(|| self.value(scan, blanks(scan, join + 1), Join::Tight))?
    }

    /// `password hunter2`, or "the API key for staging is …": a few words on, something that is no word.
    fn prose(&self, scan: &mut Scan<'_>, mut at: usize) -> Option<usize> {
        const LINKS: [&str; 12] = ["is", "was", "to", "for", "the", "now", "set", "of", "as", "be", "been", "has"];
        let mut is_linked = true;
        for _ in 0..6 {
            let length = run_of(scan.ahead(at, 24), |byte| byte.is_ascii_alphabetic());
            let is_plain = length > 0 && length < 16 && matches!(scan.ahead(at + length, 2), [b' ', ..] | [b':', b' ']);
            if !is_plain {
                return is_linked.then(|| self.value(scan, at, Join::Loose))?;
            }
            is_linked = scan.text[at + length] == b':'
                || LINKS.iter().any(|link| link.as_bytes().eq_ignore_ascii_case(&scan.text[at..at + length]));
            at = blanks(scan, at + length + 1);
        }
        None
    }

    fn authorization(&self, scan: &mut Scan<'_>, at: usize, join: Join) -> Option<usize> {
        let start = at + run_of(scan.ahead(at, 2), |byte| b"\"'[".contains(&byte));
        let scheme = run_of(scan.ahead(start, 20), |byte| byte.is_ascii_alphabetic() || byte == b'-');
        if scheme == 0 || scan.ahead(start + scheme, 1) != b" " {
            return self.value(scan, at, join);
        }
        let is_usual = ["basic", "bearer", "token"]
            .iter()
            .any(|usual| usual.as_bytes().eq_ignore_ascii_case(&scan.text[start..start + scheme]));
        credential(scan, start + scheme + 1, if is_usual { 4 } else { 16 })
            .and_then(|range| scan.add(range, "authorization"))
    }

    fn value(&self, scan: &mut Scan<'_>, mut at: usize, join: Join) -> Option<usize> {
        // A literal inside a conversion or a list: `b"…"`, `[]byte("…")`, `SecretStr("…")`.
        let wrapper = run_of(scan.ahead(at, 24), |byte| is_word(byte) || b"[]:.".contains(&byte));
        match scan.ahead(at + wrapper, 2) {
            [b'"' | b'\'', ..] if wrapper == 1 && join != Join::Tight => at += 1,
            [b'(', b'"' | b'\'']
                if let Some(inner) =
                    quoted(scan, at + wrapper + 1).filter(|inner| is_random(&scan.text[inner.clone()])) =>
            {
                at = inner.start - 1
            }
            _ => {}
        }
        if let Some(words) = self.passphrase(scan, at, join) {
            return scan.add(words, "password");
        }
        let is_quoted = matches!(scan.ahead(at, 1), b"\"" | b"'") || (scan.ahead(at, 1) == b"`" && join == Join::Loose);
        let mut range = if is_quoted { quoted(scan, at)? } else { word(scan, at)? };
        if join == Join::Loose && !is_quoted {
            range.end = scan.back(range.end, 2.min(range.len()), |byte| b".,".contains(&byte));
        }
        let value = Some(&scan.text[range.clone()])
            .filter(|value| value.len() > if matches!(self.class, Name::Maybe("key")) { 15 } else { 2 })?;
        // The cheaper test goes first: most of what follows a name is code.
        let is_value = match join {
            Join::Loose => self.stands_out(value),
            _ if is_quoted => !self.is_about_secrets(value, join),
            _ => !self.is_code(scan, &range, join),
        };
        let is_secret = is_value && self.is_secret_literal(value);
        // A long value is not read again from each name in it, which would be slow.
        if is_secret || (!is_quoted && value.len() > 256) {
            scan.judged = range.start..if is_secret { range.end } else { range.end - 128 };
        }
        is_secret.then(|| scan.add(range, self.class.kind()))?
    }
}

pub(super) fn cookies(scan: &mut Scan<'_>, mut at: usize) -> Option<usize> {
    at += run_of(scan.ahead(at, 2), |byte| b"\"'[".contains(&byte));
    let first = Some(at).filter(|at| !scan.cookies.contains(at))?;
    loop {
        let name = run_of(scan.ahead(at, 64), is_name_byte);
        let is_attribute = ["path", "domain", "expires", "max-age", "samesite"]
            .iter()
            .any(|known| known.as_bytes().eq_ignore_ascii_case(scan.ahead(at, name)));
        if scan.ahead(at + name, 1) != b"=" || is_attribute {
            return Some(at);
        }
        let start = at + name + 1;
        let end = start + run_of(&scan.text[start..], |byte| byte > b' ' && !b";\"'`\\|&()<>".contains(&byte));
        let value = &scan.text[start..end];
        if value.len() >= 6
            && !is_stand_in(value)
            && (value.len() >= 12 || !value.iter().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte)))
        {
            scan.add(start..end, "cookie");
        }
        scan.cookies = first..end;
        at = (scan.ahead(end, 1) == b";").then(|| blanks(scan, end + 1))?;
    }
}

/// `auth=("bob", "…")`
fn second_of_pair(scan: &mut Scan<'_>, at: usize) -> Option<usize> {
    let comma = word(scan, at).map(|user| user.end + usize::from(user.start > at))?;
    let start = blanks(scan, comma + 1);
    let is_pair = scan.ahead(comma, 1) == b"," && matches!(scan.ahead(start, 1), b"'" | b"\"");
    let password = is_pair.then(|| quoted(scan, start))??;
    scan.password(password)
}

/// The token after `Bearer` or another scheme.
fn credential(scan: &Scan<'_>, at: usize, least: usize) -> Option<Range<usize>> {
    let rest = scan.text.get(at..)?;
    let token = &rest[..run_of(rest, |byte| is_token(byte) || byte == b':' || byte == b'!')];
    let token = &token[..token.len() - token.iter().rev().take_while(|byte| b".:".contains(byte)).count()];
    let is_word = token.iter().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte)) && !is_random(token);
    // After `Authorization: Bearer` even a word is a token, unless it only describes one.
    let is_prose = is_word && (least > 4 || is_keyword(token) || !token.iter().any(u8::is_ascii_lowercase));
    let is_parameter = token.iter().rev().skip_while(|&&byte| byte == b'=').any(|&byte| byte == b'=')
        || rest[token.len()..].starts_with(b"\"") && contains(token, "realm=");
    (token.len() >= least && !is_prose && !is_parameter && !contains(token, "://") && !is_stand_in(token))
        .then_some(at..at + token.len())
}

/// The inside of the quotes that open at `at`, if they close on the same line.
fn quoted(scan: &Scan<'_>, at: usize) -> Option<Range<usize>> {
    let (quote, inside) = (scan.text[at], scan.ahead(at + 1, LONGEST));
    let end = memchr::memchr2_iter(quote, b'\n', inside).find(|&end| end == 0 || inside[end - 1] != b'\\')?;
    (inside[end] == quote && end > 0).then_some(at + 1..at + 1 + end)
}

/// A quoted value, or a bare one up to where a shell, a URL or a list would end it.
pub(super) fn word(scan: &Scan<'_>, at: usize) -> Option<Range<usize>> {
    if matches!(scan.ahead(at, 1), b"\"" | b"'") {
        return quoted(scan, at);
    }
    let rest = scan.ahead(at, LONGEST);
    let is_plain = |byte: u8| byte > b' ' && !b"\"'`\\;&|<>(),}".contains(&byte);
    if matches!(rest, [b'$', b'(' | b'{', ..] | [b'{' | b'<', ..]) {
        return None;
    }
    let mut end = run_of(rest, is_plain);
    // `a&B9(x` is one password, but `a&next=1` and `a;reboot` are not.
    while end > 0 && matches!(rest.get(end), Some(b'&' | b';' | b'(' | b')' | b',' | b'|' | b'<' | b'>')) {
        let piece = &rest[end + 1..][..run_of(&rest[end + 1..], is_plain)];
        let is_part = piece.iter().any(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            && !piece.iter().any(|byte| b"=/$:".contains(byte));
        if !is_part || (rest[end] == b'(' && is_name_like(&rest[..end])) {
            break;
        }
        end += 1 + piece.len();
    }
    // A command glued to the value must stay readable.
    end -= usize::from(rest[..end].ends_with(b"$") && matches!(rest.get(end), Some(b'(')));
    (end > 0).then_some(at..at + end)
}
