//! Users' text made safe to show.

use std::borrow::Cow;

/// `text` with everything that a terminal would act on, or that reorders text, shown as an escape.
///
/// ```
/// assert_eq!(callseal::text::harmless("a\x1b[2J\n"), r"a\u{1b}[2J\n");
/// ```
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_active(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

/// Whether a terminal would act on `character` instead of showing it.
pub fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `word` quoted, if need be, so that a POSIX shell reads it as one word.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |character: char| character.is_alphanumeric() || "_-+=.,/:@%".contains(character);
    if !word.is_empty() && word.chars().all(plain) {
        return Cow::Borrowed(word);
    }
    Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
}

/// `text` without the byte-order mark that some editors save.
pub fn unmarked(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// "1 entry", "2 entries".
pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// "1.5 GB".
pub fn size(bytes: u64) -> String {
    let step = (bytes.max(1).ilog10() / 3).min(4);
    let unit = ["bytes", "kB", "MB", "GB", "TB"][step as usize];
    format!("{:.*} {unit}", usize::from(step > 0), bytes as f64 / 1000f64.powi(step as i32))
}

/// "1.5 ms".
pub fn duration(micros: u64) -> String {
    match micros {
        ..1_000 => format!("{micros} µs"),
        1_000..1_000_000 => format!("{:.1} ms", micros as f64 / 1e3),
        _ => format!("{:.1} s", micros as f64 / 1e6),
    }
}

/// `url` without its password or query, fit for a message.
pub(crate) fn shown_url(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    match url.split_once("://") {
        Some((scheme, rest)) => format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default()),
        None => url.rsplit('@').next().unwrap_or_default().to_owned(),
    }
}
