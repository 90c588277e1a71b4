//! Which names say that their value is a secret.

/// How a secret's name ends, without case or punctuation, and the kind that its marker shows.
const ENDINGS: &[(&str, &str)] = &[
    ("password", "password"),
    ("passwords", "password"),
    ("passwd", "password"),
    ("passphrase", "password"),
    ("passcode", "password"),
    ("requirepass", "password"),
    ("storepass", "password"),
    ("keypass", "password"),
    ("sshpass", "password"),
    ("masterauth", "password"),
    ("securestring", "password"),
    ("secret", "secret"),
    ("secrets", "secret"),
    ("secretstring", "secret"),
    ("secretkeybase", "secret"),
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
    ("secretaccesskey", "secret"),
    ("privatekey", "private_key"),
    ("clientkeydata", "private_key"),
];

/// Words after a secret's name that only say which one it is, as in `API_KEY_PROD`.
const VARIANTS: &[&str] = &[
    "value",
    "prod",
    "production",
    "staging",
    "dev",
    "test",
    "live",
    "old",
    "new",
    "b",
    "base",
    "hex",
    "raw",
    "confirmation",
];

/// Tokens that mark a place in a list or a text, and open nothing.
const HARMLESS_TOKENS: &[&str] = &[
    "page",
    "next",
    "pagination",
    "continuation",
    "sync",
    "cursor",
    "progress",
    "resume",
    "eos",
    "bos",
    "pad",
    "unk",
    "sep",
    "cls",
    "mask",
    "stop",
    "per",
    "max",
    "first",
    "idempotency",
    "clientrequest",
    "cancellation",
];

/// Keys that look things up, or are meant to be seen.
const HARMLESS_KEYS: &[&str] = &[
    "public",
    "pub",
    "publishable",
    "cache",
    "idempotency",
    "primary",
    "foreign",
    "partition",
    "sort",
    "row",
    "hash",
    "object",
    "s",
    "routing",
    "project",
    "site",
    "host",
    "gpg",
    "dedup",
    "issue",
    "message",
    "lock",
    "websocket",
    "verify",
    "v",
    "ssh",
    "kms",
    "rsa",
    "ed",
    "ecdsa",
    "instrumentation",
];

/// What a name says of its value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Name {
    /// It is a secret of this kind.
    Sure(&'static str),
    /// It is, if it looks random.
    Maybe(&'static str),
}

impl Name {
    pub fn kind(self) -> &'static str {
        let (Self::Sure(kind) | Self::Maybe(kind)) = self;
        kind
    }
}

/// A name's last letters, in lower case.
struct Letters {
    buffer: [u8; 48],
    start: usize,
}

impl Letters {
    fn of(name: &[u8]) -> Self {
        let mut letters = Self { buffer: [0; 48], start: 48 };
        for &byte in name.iter().rev().take(256).filter(|byte| byte.is_ascii_alphabetic()).take(48) {
            letters.start -= 1;
            letters.buffer[letters.start] = byte.to_ascii_lowercase();
        }
        letters
    }

    fn get(&self) -> &[u8] {
        &self.buffer[self.start..]
    }
}

/// A user's name for a secret, in the form that [`classify`] compares.
pub(super) fn normalised(name: &str) -> Vec<u8> {
    Letters::of(name.as_bytes()).get().to_vec()
}

/// The name without its last word, and that word. Words end at punctuation and at a capital.
fn split_last_word(name: &[u8]) -> (&[u8], &[u8]) {
    let name = &name[..name.iter().rposition(u8::is_ascii_alphabetic).map_or(0, |last| last + 1)];
    let starts_word = |at: usize| {
        !name[at - 1].is_ascii_alphabetic() || (name[at].is_ascii_uppercase() && name[at - 1].is_ascii_lowercase())
    };
    name.split_at((1..name.len()).rev().take(32).find(|&at| starts_word(at)).unwrap_or(0))
}

fn is_one_of(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
}

/// Reads `name` in any spelling. `added` are the user's own names.
pub(super) fn classify(name: &[u8], added: &[Vec<u8>]) -> Option<Name> {
    let letters = Letters::of(name);
    if added.iter().any(|added| letters.get().ends_with(added)) {
        return Some(Name::Sure("custom"));
    }
    let (rest, last) = split_last_word(name);
    let qualifier = split_last_word(rest).1;
    if let Some((before, kind)) = ENDINGS
        .iter()
        .filter(|(ending, _)| ending.as_bytes().last() == letters.get().last())
        .find_map(|(ending, kind)| Some((letters.get().strip_suffix(ending.as_bytes())?, *kind)))
    {
        let is_harmless =
            kind == "token" && (is_one_of(qualifier, HARMLESS_TOKENS) || is_one_of(before, HARMLESS_TOKENS));
        return (!is_harmless).then_some(Name::Sure(kind));
    }
    let mut lowered = [0; 12];
    let lowered = lowered.get_mut(..last.len())?;
    lowered.copy_from_slice(last);
    lowered.make_ascii_lowercase();
    match &*lowered {
        b"pass" | b"pwd" | b"pw" | b"psk"
            if !qualifier.is_empty()
                && !is_one_of(qualifier, &["first", "second", "render", "single", "multi", "by"]) =>
        {
            Some(Name::Sure("password"))
        }
        b"pass" | b"pwd" | b"psk" => Some(Name::Maybe("password")),
        b"key" | b"keys" if !is_one_of(qualifier, HARMLESS_KEYS) => Some(Name::Maybe("key")),
        b"auth" | b"bearer" | b"pat" | b"jwt" | b"tokens" | b"cookies" | b"sessionid" | b"accesskey" | b"appkey"
        | b"authkey" => Some(Name::Maybe("token")),
        b"keystrokes" => Some(Name::Maybe("typed")),
        b"mnemonic" => Some(Name::Maybe("mnemonic")),
        b"sig" | b"signature" => Some(Name::Maybe("signature")),
        word if is_one_of(word, VARIANTS) && name.len() < 128 => {
            classify(rest, added).map(|name| Name::Maybe(name.kind()))
        }
        _ => None,
    }
}
