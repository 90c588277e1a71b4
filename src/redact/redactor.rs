//! What counts as a secret: the built-in shapes, the user's additions, and this process's environment.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use regex::bytes::Regex;
use serde::Deserialize;
use zeroize::Zeroizing;

use super::names::{self, Name};
use super::shapes::Scan;
use super::{Known, looks, named};
use crate::Error;

/// The `[redact]` table of the settings.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RedactSettings {
    pub names: Vec<String>,
    pub patterns: Vec<String>,
}

/// Finds secrets in text. A [`Recorder`](crate::Recorder) makes its own; this is for trying text out.
///
/// ```
/// let text = "psql postgres://app:hunter2@db/orders";
/// let [(range, kind)] = &callseal::Redactor::default().secrets_in(text.as_bytes())[..] else { panic!() };
/// assert_eq!((&text[range.clone()], *kind), ("hunter2", "password"));
/// ```
#[derive(Default)]
pub struct Redactor {
    pub(super) names: Vec<Vec<u8>>,
    /// Finds the user's names in text, in any spelling.
    name_finder: Option<Regex>,
    patterns: Vec<Regex>,
    environment: Vec<Known>,
}

impl Redactor {
    pub(crate) fn new(settings: &RedactSettings) -> Result<Self, Error> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|error| {
                Error::Usage(format!(
                    "the redaction pattern `{pattern}` is not a valid regex: {}",
                    error.to_string().lines().last().unwrap_or_default()
                ))
            })
        };
        let names: Vec<_> = settings.names.iter().map(|name| names::normalised(name)).collect();
        if let Some(name) = settings.names.iter().zip(&names).find(|(_, letters)| letters.len() < 2) {
            return Err(Error::Usage(format!(
                "`{}` is too short to redact by: a name needs two or more letters from A to Z",
                name.0
            )));
        }
        let spelt = |name: &Vec<u8>| {
            name.iter().map(|&letter| char::from(letter).to_string()).collect::<Vec<_>>().join("[-_. 0-9]{0,3}")
        };
        let name_finder = (!names.is_empty())
            .then(|| compile(&format!("(?i-u){}", names.iter().map(spelt).collect::<Vec<_>>().join("|"))))
            .transpose()?;
        let mut redactor = Self {
            names,
            name_finder,
            patterns: settings.patterns.iter().map(compile).collect::<Result<_, _>>()?,
            environment: Vec::new(),
        };
        let secrets: Vec<_> =
            std::env::vars_os().flat_map(|(name, value)| redactor.secrets_of_variable(&name, &value)).collect();
        redactor.environment = secrets;
        Ok(redactor)
    }

    fn secrets_of_variable(&self, name: &OsStr, value: &OsStr) -> Vec<Known> {
        let value = value.as_bytes().trim_ascii();
        let is_secret = match names::classify(name.as_bytes(), &self.names) {
            Some(Name::Sure(kind)) => kind != "auth_user",
            Some(Name::Maybe(_)) => name != "PWD" && looks::is_bare_key(value),
            None => false,
        };
        // A harmless name may still hold a secret, as `DATABASE_URL` does.
        let ranges = if is_secret { vec![(0..value.len(), "env")] } else { self.find(value, &[]) };
        // These go from arguments too, so a variable must not be a way to hide a command.
        let is_command = |secret: &[u8]| secret.contains(&b' ') && secret.iter().any(|byte| b"/|;&$-.".contains(byte));
        let secrets = ranges
            .into_iter()
            .map(|(range, _)| &value[range])
            .filter(|secret| secret.len() >= 8 && !is_command(secret) && looks::is_distinctive(secret));
        secrets.map(|secret| (Zeroizing::new(secret.to_vec()), "env")).collect()
    }

    /// Each secret's place in `text`, and its kind. Places may overlap, and escapes are not looked into.
    pub fn secrets_in(&self, text: &[u8]) -> Vec<(Range<usize>, &'static str)> {
        self.find(text, &[])
    }

    /// `text` with each secret replaced by its kind, for a message that goes in no ledger.
    pub(crate) fn mask(&self, text: &str) -> String {
        let (mut found, mut masked, mut copied) = (self.secrets_in(text.as_bytes()), Vec::new(), 0);
        found.sort_by_key(|(range, _)| range.start);
        for (range, kind) in found {
            if range.start >= copied {
                masked.extend([&text.as_bytes()[copied..range.start], b"[REDACTED:", kind.as_bytes(), b"]"].concat());
            }
            copied = copied.max(range.end);
        }
        masked.extend(&text.as_bytes()[copied..]);
        String::from_utf8_lossy(&masked).into_owned()
    }

    pub(super) fn find(&self, text: &[u8], known: &[Known]) -> Vec<(Range<usize>, &'static str)> {
        let mut scan = Scan::new(text, &self.names);
        scan.run();
        scan.named_through = 0;
        for name in self.name_finder.iter().flat_map(|finder| finder.find_iter(text)) {
            named::at(&mut scan, name.start(), name.end());
        }
        for captures in self.patterns.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            scan.add(captures.get(1).unwrap_or(captures.get_match()).range(), "custom");
        }
        for (secret, kind) in self.environment.iter().chain(known).filter(|(secret, _)| secret.len() <= text.len()) {
            scan.found.extend(memchr::memmem::find_iter(text, &secret[..]).map(|at| (at..at + secret.len(), *kind)));
        }
        scan.found.into_iter().map(|(range, kind)| (whole_characters(text, range), kind)).collect()
    }
}

/// A pattern over bytes, or a limit on length, may stop inside a character, and text must stay UTF-8.
fn whole_characters(text: &[u8], range: Range<usize>) -> Range<usize> {
    let is_boundary =
        |at: &usize| *at == 0 || text[at - 1].is_ascii() || text.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let start = (0..=range.start).rev().take(4).find(is_boundary);
    start.unwrap_or(range.start)..(range.end..).take(4).find(is_boundary).unwrap_or(range.end)
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}
