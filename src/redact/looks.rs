//! Whether a piece of text looks like a secret, like code, or like a stand-in for a secret.

/// Only so much of a value is judged, which keeps hostile text linear.
const JUDGED: usize = 96;

pub(super) fn run_of(text: &[u8], keep: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !keep(byte)).unwrap_or(text.len())
}

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

pub(super) fn is_token(byte: u8) -> bool {
    is_base64(byte) || matches!(byte, b'_' | b'-' | b'.' | b'~' | b'%')
}

pub(super) fn contains(text: &[u8], needle: &str) -> bool {
    let first = needle.as_bytes()[0] | 0x20;
    text.windows(needle.len()).any(|window| window[0] | 0x20 == first && window.eq_ignore_ascii_case(needle.as_bytes()))
}

/// Machine-made: letter case and digits change far more often than they do in names and prose.
pub(super) fn is_random(value: &[u8]) -> bool {
    let value = &value[..value.len().min(JUDGED)];
    let is_change = |pair: &&[u8; 2]| {
        let [before, after] = **pair;
        before.is_ascii_alphanumeric()
            && after.is_ascii_alphanumeric()
            && (before.is_ascii_digit() != after.is_ascii_digit()
                || (before.is_ascii_lowercase() && after.is_ascii_uppercase()))
    };
    // Names are made of words, and words have vowels and run on in lower case.
    let in_words: usize = value
        .split(|byte| !byte.is_ascii_lowercase())
        .filter(|word| word.len() >= 3 && word.iter().any(|letter| b"aeiouy".contains(letter)))
        .map(<[u8]>::len)
        .sum();
    let changes = value.array_windows().filter(is_change).count();
    changes >= 2 && changes * 12 >= value.len() && (in_words * 10 < value.len() * 6 || changes * 4 > value.len())
}

/// A reference to a secret, a command that fetches one, or a blank to fill in. These stay readable.
pub(super) fn is_stand_in(value: &[u8]) -> bool {
    let start = &value[..value.len().min(JUDGED)];
    let is_blank = |byte: &u8| b"xX*.-_0# ".contains(byte) || !byte.is_ascii();
    let is_variable = |name: &[u8]| {
        let name = &name[..run_of(name, is_word)];
        !name.iter().any(u8::is_ascii_lowercase)
            || !name.iter().any(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            || name.iter().all(u8::is_ascii_alphabetic)
    };
    let enclosed = matches!(
        (value.first(), value.last()),
        (Some(b'<'), Some(b'>')) | (Some(b'{'), Some(b'}')) | (Some(b'['), Some(b']')) | (Some(b'%'), Some(b'%'))
    );
    enclosed
        || start.iter().all(is_blank)
        || start.ends_with(b"...") && start.len() < 16
        || matches!(start, [b'$', name @ ..] if is_variable(name) && !name.iter().any(|byte| b"$(!#".contains(byte)))
        || matches!(start, b"%s" | b"%v" | b"?")
        || [
            "$(",
            "${",
            "{{",
            "#{",
            "%(",
            "<%",
            "`",
            "xxxxx",
            "****",
            "redacted",
            "placeholder",
            "your_",
            "your-",
            "your ",
            "replace_me",
            "replace-me",
        ]
        .iter()
        .any(|mark| contains(start, mark))
        || ["op://", "vault:", "arn:", "env(", "env:"].iter().any(|scheme| start.starts_with(scheme.as_bytes()))
}

/// Letters and the punctuation of names, as in `self.api_key`.
pub(super) fn is_name_like(value: &[u8]) -> bool {
    value.iter().all(|&byte| is_word(byte) || b".:->?!&*@".contains(&byte)) && !has_loose_digit(value)
}

/// Digits other than those of `u8`, `sha256`, `oauth2` and their like.
fn has_loose_digit(value: &[u8]) -> bool {
    let is_usual = ["oauth2", "sha256", "base64", "b64", "utf8", "s3", "u8", "u32", "u64"]
        .iter()
        .any(|known| contains(value, known));
    value.iter().any(u8::is_ascii_digit) && (!is_usual || is_random(value))
}

/// `ed25519.PrivateKey` or `pkcs8::Bytes`: names joined as in code, whatever digits they hold.
pub(super) fn is_qualified_name(value: &[u8]) -> bool {
    let parts = || value.split(|byte| b".:".contains(byte)).filter(|part| !part.is_empty());
    let is_name = |part: &[u8]| {
        !part[0].is_ascii_digit()
            && part.iter().all(|&byte| is_word(byte))
            && (part.len() < 20 || part.contains(&b'_') || !is_random(part))
    };
    (value.contains(&b'.') || contains(value, "::")) && parts().count() > 1 && parts().all(is_name)
}

pub(super) fn mentions_secret(value: &[u8]) -> bool {
    ["pass", "secret", "token", "key", "credential", "auth", "cookie", "pwd"]
        .iter()
        .any(|word| contains(&value[..value.len().min(JUDGED)], word))
}

/// A word, as folders are called and base64 between two slashes hardly ever is.
fn is_folder(part: &[u8]) -> bool {
    part.len() >= 3
        && part[0].is_ascii_alphabetic()
        && part[1..].iter().all(u8::is_ascii_lowercase)
        && (part.len() > 3 || part[0].is_ascii_lowercase())
}

/// Base64 has slashes too, and now and then a word between two. Its padding or a `+` gives it away.
fn is_surely_base64(value: &[u8]) -> bool {
    value.iter().all(|&byte| is_base64(byte)) && (value.ends_with(b"=") || value.contains(&b'+')) && is_random(value)
}

pub(super) fn is_path(value: &[u8]) -> bool {
    [&b"/"[..], b"./", b"../", b"~/", b"http://", b"https://"].iter().any(|start| value.starts_with(start))
        && (value.split(|&byte| byte == b'/').any(is_folder) || !is_random(value))
        && !is_surely_base64(value)
}

/// Random, and no file's name, fingerprint, or key in a bucket or a cache.
pub(super) fn is_bare_key(value: &[u8]) -> bool {
    let extension = value.iter().rev().take(6).position(|&byte| byte == b'.');
    let is_word = |word: &[u8]| word.len() >= 3 && word[1..].iter().all(u8::is_ascii_lowercase);
    let is_labelled = value.starts_with(b"SHA256:") || value.split(|&byte| byte == b'-').take(2).all(is_word);
    let is_file = extension.is_some() || value.split(|&byte| byte == b'/').rev().skip(1).any(is_folder);
    value.len() >= 16
        && is_random(value)
        && (!is_file || is_surely_base64(value))
        && !is_labelled
        && value.iter().all(|&byte| is_token(byte) || byte == b':')
}

/// One word with letters and digits, and no address or path.
pub(super) fn is_like_a_password(value: &[u8]) -> bool {
    let has = |kind: fn(&u8) -> bool| value.iter().any(kind);
    let ending = value.rsplit(|&byte| byte == b'.').next().unwrap_or(value);
    let is_address = value.contains(&b'@') && ending.iter().all(u8::is_ascii_alphabetic) || is_path(value);
    value.len() >= 6
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_alphabetic)
        && !has(u8::is_ascii_whitespace)
        && !is_address
}

/// A wallet's recovery words, as in BIP 39.
pub(super) fn is_mnemonic(value: &[u8]) -> bool {
    let words = || value.split(|&byte| byte == b' ');
    words().count() >= 12
        && words().all(|word| (3..=8).contains(&word.len()) && word.iter().all(u8::is_ascii_lowercase))
}

/// A version, a colour or a date, as a package named `jsonwebtoken` or a style named `Token` has.
pub(super) fn is_plain_data(value: &[u8]) -> bool {
    let is_version = value.len() < 16
        && value.contains(&b'.')
        && value.iter().all(|byte| byte.is_ascii_digit() || b".^~<>=v*".contains(byte));
    let is_colour =
        matches!(value, [b'#', digits @ ..] if digits.len() == 6 && digits.iter().all(u8::is_ascii_hexdigit));
    is_version || is_colour || matches!(value, [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T', ..])
}

/// A type, a keyword or a state: what stands after a secret's name in code and settings.
pub(super) fn is_keyword(value: &[u8]) -> bool {
    const KEYWORDS: &str = "true false null nil none undefined yes no on off str string text bytes int integer number bool boolean any object \
        required optional enabled disabled include omit same-origin inherit read write prompt ask always never auto default empty unset \
        missing invalid expired hidden bearer basic password secret token await new self this varchar \
        option options flag flags argument parameter switch";
    value.len() < 12
        && KEYWORDS.as_bytes().split(|&byte| byte == b' ').any(|keyword| value.eq_ignore_ascii_case(keyword))
}

/// Whether finding `secret` elsewhere is worth it: replacing a common word would blind the record.
pub(super) fn is_distinctive(secret: &[u8]) -> bool {
    let is_plain = secret.iter().all(u8::is_ascii_alphabetic);
    secret.len() >= if is_plain { 12 } else { 6 } && !is_path(secret) && !is_stand_in(secret) && !is_keyword(secret)
}
