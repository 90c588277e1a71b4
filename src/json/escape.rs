//! JSON string escapes, read in a way that can be mapped back to the escaped text.

use std::borrow::Cow;

use serde::Serialize;

/// Appends `value` as JSON. Only for types that always serialise.
pub(crate) fn push_json<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) {
    serde_json::to_writer(out, value).expect("the type has string keys and writes to memory");
}

/// Decodes the escapes in `raw`. A lone surrogate reads as U+FFFD; an unknown escape stays.
pub(crate) fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    let Some(mut at) = memchr::memchr(b'\\', raw) else {
        return Cow::Borrowed(raw);
    };
    let mut text = Vec::with_capacity(raw.len());
    let mut copied = 0;
    loop {
        text.extend_from_slice(&raw[copied..at]);
        let (decoded, length) = decode(&raw[at..]);
        match u8::try_from(decoded) {
            Ok(byte) if byte.is_ascii() => text.push(byte),
            _ => text.extend_from_slice(decoded.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        copied = at + length;
        match memchr::memchr(b'\\', &raw[copied..]) {
            Some(distance) => at = copied + distance,
            None => break,
        }
    }
    text.extend_from_slice(&raw[copied..]);
    Cow::Owned(text)
}

/// The character that the escape at the start of `raw` stands for, and the escape's length.
fn decode(raw: &[u8]) -> (char, usize) {
    let simple = match raw.get(1) {
        Some(b'n') => '\n',
        Some(b't') => '\t',
        Some(b'r') => '\r',
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(&same @ (b'"' | b'\\' | b'/')) => char::from(same),
        _ => {
            let Some(first) = code_unit(raw) else {
                return ('\\', 1);
            };
            let units = [first].into_iter().chain(code_unit(&raw[6..]));
            return match char::decode_utf16(units).next() {
                Some(Ok(decoded)) => (decoded, 6 * decoded.len_utf16()),
                _ => (char::REPLACEMENT_CHARACTER, 6),
            };
        }
    };
    (simple, 2)
}

fn code_unit(raw: &[u8]) -> Option<u16> {
    let digits = raw.strip_prefix(b"\\u")?.get(..4)?;
    let unit = digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?));
    u16::try_from(unit?).ok()
}

/// Turns rising offsets in the unescaped text into offsets in the escaped text.
#[derive(Clone)]
pub(crate) struct RawOffsets<'a> {
    raw: &'a [u8],
    raw_at: usize,
    text_at: usize,
}

impl<'a> RawOffsets<'a> {
    pub fn new(raw: &'a [u8]) -> Self {
        Self { raw, raw_at: 0, text_at: 0 }
    }

    pub fn seek(&mut self, text_offset: usize) -> usize {
        while self.text_at < text_offset {
            let ahead = &self.raw[self.raw_at..];
            let window = &ahead[..text_offset - self.text_at];
            let (raw_step, text_step) = match memchr::memchr(b'\\', window) {
                Some(0) => {
                    let (decoded, length) = decode(ahead);
                    (length, decoded.len_utf8())
                }
                Some(plain) => (plain, plain),
                None => (window.len(), window.len()),
            };
            self.raw_at += raw_step;
            self.text_at += text_step;
        }
        self.raw_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_serde_and_maps_every_boundary_back() {
        let pieces = ["a", "é", "😀", r"\n", r"\\", r#"\""#, r"\/", r"\u0041", r"\u00e9", r"\ud83d\ude00"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let raw: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let expected: String = serde_json::from_str(&format!("\"{raw}\"")).unwrap();
            assert_eq!(*unescape(raw.as_bytes()), *expected.as_bytes());
            let mut offsets = RawOffsets::new(raw.as_bytes());
            for (at, _) in expected.char_indices() {
                let rest = &raw.as_bytes()[offsets.seek(at)..];
                assert_eq!(*unescape(rest), expected.as_bytes()[at..]);
            }
        }
    }

    #[test]
    fn broken_escapes_stay_readable() {
        assert_eq!(*unescape(br"\ud800x \q \u12 \"), *"\u{fffd}x \\q \\u12 \\".as_bytes());
    }
}
