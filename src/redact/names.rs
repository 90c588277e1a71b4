//! Which names say that their value is a secret.

/// How a secret's name ends, without case or punctuation, and the kind that its marker shows.
const ENDINGS: &[(&str, &str)] = &[
    ("password", "password"),
    ("passwords", "password"),
    ("passwd", "password"),
    ("passphrase", "password"),
    ("secret", "secret"),
    ("secrets", "secret"),
    ("token", "token"),
    ("credential", "credential"),
    ("credentials", "credential"),
    ("authorization", "authorization"),
    ("authorisation", "authorization"),
    ("authuser", "auth_user"),
    ("cookie", "cookie"),
    ("apikey", "api_key"),
    ("apikeys", "api_key"),
    ("secretkey", "secret"),
    ("privatekey", "private_key"),
];

/// Tokens that mark a place in a list or a text, and open nothing.
const HARMLESS_TOKENS: &[&str] = &["page", "next", "pagination", "continuation", "sync", "cursor", "progress"];

/// The kind of secret that a value under `name` is, in any spelling of the name.
pub(super) fn secret_kind(name: &[u8]) -> Option<&'static str> {
    let mut letters = [0; 48];
    let mut start = letters.len();
    for &byte in name.iter().rev().filter(|byte| byte.is_ascii_alphabetic()).take(letters.len()) {
        start -= 1;
        letters[start] = byte.to_ascii_lowercase();
    }
    let letters = &letters[start..];
    let (before, kind) =
        ENDINGS.iter().find_map(|(ending, kind)| Some((letters.strip_suffix(ending.as_bytes())?, *kind)))?;
    let harmless = kind == "token" && HARMLESS_TOKENS.iter().any(|word| before.ends_with(word.as_bytes()));
    (!harmless).then_some(kind)
}
