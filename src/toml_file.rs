//! Reads the TOML files that users write, with errors that give file, line and a suggestion.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::Error;
use crate::text::unmarked;

/// The largest settings or policy file.
const MAX_BYTES: u64 = 200 << 10;

/// The file's text, with the line ends and byte-order mark that editors differ on made uniform.
pub(crate) fn read(path: &Path) -> Result<String, Error> {
    use std::io::Read;

    use crate::error::During;

    let mut bytes = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).during("read", path)?;
    let fault = |problem: String| Error::File { path: path.to_owned(), line: None, problem };
    if bytes.len() as u64 > MAX_BYTES {
        return Err(fault(format!("it is over {} KiB; check the path, or shorten it", MAX_BYTES >> 10)));
    }
    let text = String::from_utf8(bytes).map_err(|_| fault("it is not UTF-8 text; save it as UTF-8".into()))?;
    Ok(unmarked(&text).replace("\r\n", "\n"))
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T, Error> {
    toml::from_str(text)
        .map_err(|error| fault(text, path, error.span().map(|span| span.start), with_suggestion(error.message())))
}

/// An error at byte `offset` of `text`.
pub(crate) fn fault(text: &str, path: &Path, offset: Option<usize>, problem: String) -> Error {
    let line = offset.map(|offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1);
    Error::File { path: path.to_owned(), line, problem }
}

/// serde says "unknown field `x`, expected one of `a`, `b`"; this picks the likeliest.
pub(crate) fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(typed) = quoted.next().filter(|_| message.starts_with("unknown ")) else {
        return message.to_owned();
    };
    let likeness = |known: &str| strsim::jaro(&typed.to_lowercase(), known);
    match quoted.filter(|known| likeness(known) > 0.75).max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(known) => format!("{}; did you mean `{known}`?", message.split(", expected").next().unwrap_or(message)),
        None => message.to_owned(),
    }
}

/// Reads a fixed word in any letter case.
pub(crate) fn word<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: std::str::FromStr<Err = String>,
{
    let typed: String = serde::Deserialize::deserialize(deserializer)?;
    typed.parse().map(Some).map_err(serde::de::Error::custom)
}
