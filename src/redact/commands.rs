//! Finds the passwords that programs take on their command lines, or through a pipe.

use std::ops::Range;

use super::looks::is_path;
use super::named;
use super::shapes::Scan;
use crate::policy::SHELLS;

/// How a flag takes its secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Takes {
    /// `-psecret`
    Attached,
    /// `-k secret`
    Apart,
    Either,
    /// A user and a password, with this byte between them.
    Login(u8),
    Cookies,
}

/// The rest of the command that goes on at `from`.
fn rest_of_command<'a>(scan: &Scan<'a>, from: usize) -> &'a [u8] {
    let line = scan.ahead(from, 1024);
    let ends_command = |at: usize| {
        matches!(line[at..], [b'|', ..] | [b'&', b'&', ..] | [b';', b' ', ..])
            || (line[at] == b'\n' && line[..at].last() != Some(&b'\\'))
    };
    &line[..(0..line.len()).find(|&at| ends_command(at)).unwrap_or(line.len())]
}

/// Looks for one of `flags` in the command whose `program` ends at `after`.
pub(super) fn flags_of(
    scan: &mut Scan<'_>,
    program: &'static [u8],
    after: usize,
    flags: &[(&str, Takes)],
) -> Option<usize> {
    let earlier = scan.programs_through.iter().position(|(name, _)| *name == program);
    let from = earlier.map_or(0, |index| scan.programs_through.swap_remove(index).1).max(after) - 1;
    let line = rest_of_command(scan, from);
    scan.programs_through.push((program, from + line.len()));
    for at in memchr::memchr_iter(b'-', line).filter(|&at| line[..at].ends_with(b" ")).map(|at| from + at) {
        if let Some((flag, takes)) = flags.iter().find(|(flag, _)| scan.text[at..].starts_with(flag.as_bytes())) {
            value_of_flag(scan, at + flag.len(), *takes);
        }
    }
    None
}

fn value_of_flag(scan: &mut Scan<'_>, end: usize, takes: Takes) -> Option<usize> {
    let is_apart = matches!(scan.text.get(end), Some(b' ' | b'='));
    let start = end + usize::from(is_apart);
    if takes == Takes::Cookies {
        return named::cookies(scan, start);
    }
    let value = named::word(scan, start).filter(|_| takes != if is_apart { Takes::Attached } else { Takes::Apart })?;
    let text = &scan.text[value.clone()];
    match takes {
        Takes::Login(between) => after_user(scan, value, between),
        // A port, or another flag.
        _ if text.iter().all(|&byte| byte.is_ascii_digit() || b":.".contains(&byte)) || text.starts_with(b"-") => None,
        _ => scan.password(value),
    }
}

fn after_user(scan: &mut Scan<'_>, login: Range<usize>, between: u8) -> Option<usize> {
    let text = &scan.text[login.clone()];
    let user = memchr::memchr(between, text).filter(|&user| !text[user..].starts_with(b"://"))?;
    scan.password(login.start + user + 1..login.end)
}

/// `echo secret | sudo -S`, where the text from `at` to `after` says that a password is read from the pipe.
pub(super) fn piped_before(scan: &mut Scan<'_>, at: usize, after: usize) -> Option<usize> {
    let pipe = scan.back(at, 256, |byte| !b"|\n".contains(&byte)).checked_sub(1).filter(|&at| scan.text[at] == b'|')?;
    let end = scan.back(pipe, 8, |byte| byte == b' ');
    // One word alone, and none that a shell may run.
    let start = scan.back(end, 256, |byte| byte > b' ');
    let is_printed = ["echo ", "echo -n ", "printf ", "%s ", "%s' ", "%s\" ", "\\n' ", "\\n\" "]
        .iter()
        .any(|printer| scan.text[..start].ends_with(printer.as_bytes()));
    let value = named::word(scan, start).filter(|value| is_printed && value.end <= end)?;
    let text = &scan.text[value.clone()];
    let has = |kind: fn(&u8) -> bool| text.iter().any(kind);
    let is_like_a_command =
        !has(u8::is_ascii_digit) || (!has(u8::is_ascii_uppercase) && has(|byte| b"./;&".contains(byte)));
    let may_be_run =
        is_like_a_command && scan.text[at..].starts_with(b"sudo") && is_shell_on_input(rest_of_command(scan, after));
    if text.len() < 4 || is_path(text) || text.contains(&b'|') || may_be_run {
        return None;
    }
    if scan.text[at..].starts_with(b"chpasswd") {
        after_user(scan, value, b':')
    } else {
        scan.password(value)
    };
    None
}

/// Whether these arguments of `sudo` start a shell that takes its commands from the pipe.
fn is_shell_on_input(arguments: &[u8]) -> bool {
    let mut words = arguments.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut is_asked_for = false;
    while let Some(word) = words.next() {
        match word {
            b"-u" | b"-g" | b"-p" => drop(words.next()),
            [b'-', ..] => is_asked_for |= matches!(word, b"-i" | b"-s"),
            _ => {
                let name = word.rsplit(|&byte| byte == b'/').next().unwrap_or(word);
                let is_shell = SHELLS.split(' ').chain(["su"]).any(|shell| shell.as_bytes() == name);
                return is_shell && words.all(|word| word.starts_with(b"-") && word != b"-c");
            }
        }
    }
    is_asked_for
}

/// The login in `sqlplus scott/tiger@db`, or in a JDBC URL.
pub(super) fn oracle(scan: &mut Scan<'_>, after: usize) -> Option<usize> {
    let start = after + if matches!(scan.ahead(after, 3), [b'-', _, b' ']) { 3 } else { 0 };
    let login = named::word(scan, start).filter(|login| scan.text[login.start].is_ascii_alphabetic())?;
    let length = memchr::memrchr(b'@', &scan.text[login.clone()]).unwrap_or(login.len());
    after_user(scan, login.start..login.start + length, b'/')
}

/// `htpasswd -b FILE USER PASSWORD`, or with `-n` and no file.
pub(super) fn htpasswd(scan: &mut Scan<'_>, mut at: usize) -> Option<usize> {
    let (mut is_given, mut before_password) = (false, 2usize);
    for _ in 0..8 {
        at = named::blanks(scan, at);
        let ahead = scan.ahead(at, 256);
        let mut is_quoted = false;
        let ends_word = |byte: &u8| {
            is_quoted ^= b"\"'".contains(byte);
            !is_quoted && (*byte <= b' ' || b";|&".contains(byte))
        };
        let word = &ahead[..ahead.iter().position(ends_word).unwrap_or(ahead.len())];
        if let Some(letters) = word.strip_prefix(b"-") {
            is_given |= letters.contains(&b'b');
            before_password = before_password.saturating_sub(usize::from(letters.contains(&b'n')));
            before_password += usize::from(letters.ends_with(b"C"));
        } else if before_password == 0 {
            return scan.password(named::word(scan, at).filter(|_| is_given)?);
        } else {
            before_password -= 1;
        }
        at = (scan.ahead(at + word.len(), 1) == b" ").then_some(at + word.len() + 1)?;
    }
    None
}
