//! A borrowed tree over JSON text that is already known to be valid.

use std::borrow::Cow;

use super::unescape;
use crate::limits::MAX_NESTING;

/// A JSON value. Members keep their order and their repeats.
#[derive(Debug)]
pub(crate) enum Node<'a> {
    Object(Vec<(Str<'a>, Node<'a>)>),
    Array(Vec<Node<'a>>),
    String(Str<'a>),
    /// A number, `true`, `false` or `null`, as written.
    Scalar(&'a str),
    /// An object or array past [`MAX_NESTING`].
    TooDeep,
}

/// The text between a string's quotes, escapes and all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Str<'a>(pub &'a str);

impl<'a> Str<'a> {
    pub fn text(self) -> Cow<'a, str> {
        // Most are short names, for which a plain loop beats a vector search.
        if self.0.len() < 16 && !self.0.as_bytes().contains(&b'\\') {
            return Cow::Borrowed(self.0);
        }
        match unescape(self.0.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(self.0),
            Cow::Owned(text) => Cow::Owned(String::from_utf8(text).expect("escapes decode to UTF-8")),
        }
    }
}

impl<'a> Node<'a> {
    /// The tree of `text`, which must be valid JSON.
    pub fn of(text: &'a str) -> Self {
        Parser { text, at: 0 }.value(MAX_NESTING)
    }

    /// Why two readers could take this for different values, if they could.
    #[cfg(feature = "mcp")]
    pub fn ambiguity(&self) -> Option<&'static str> {
        match self {
            Self::Object(members) => {
                let mut names: Vec<_> = members.iter().map(|(name, _)| name.text()).collect();
                names.sort_unstable();
                let is_repeated = names.windows(2).any(|pair| pair[0] == pair[1]);
                is_repeated
                    .then_some("an object repeats a member's name")
                    .or_else(|| members.iter().find_map(|(_, value)| value.ambiguity()))
            }
            Self::Array(items) => items.iter().find_map(Self::ambiguity),
            Self::TooDeep => Some("it nests too deep to be read"),
            Self::String(_) | Self::Scalar(_) => None,
        }
    }

    /// A string's text, or a scalar as it is written.
    pub fn text(&self) -> Option<Cow<'a, str>> {
        match self {
            Self::String(text) => Some(text.text()),
            Self::Scalar(text) => Some(Cow::Borrowed(text)),
            _ => None,
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn value(&mut self, levels: usize) -> Node<'a> {
        match self.peek() {
            b'"' => Node::String(self.string()),
            b'{' | b'[' if levels == 0 => self.skip_nested(),
            b'{' => Node::Object(self.until(b'}', |parser| (parser.string(), parser.value(levels - 1)))),
            b'[' => Node::Array(self.until(b']', |parser| parser.value(levels - 1))),
            _ => {
                let rest = &self.text[self.at..];
                let length = rest.bytes().take_while(|byte| !matches!(byte, b',' | b']' | b'}' | ..=b' ')).count();
                self.at += length;
                Node::Scalar(&rest[..length])
            }
        }
    }

    /// The next byte that matters. In valid text, commas and colons carry no information.
    fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes()[self.at] {
                b',' | b':' | ..=b' ' => self.at += 1,
                byte => return byte,
            }
        }
    }

    fn until<T>(&mut self, close: u8, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        self.at += 1;
        let mut items = Vec::new();
        while self.peek() != close {
            items.push(item(self));
        }
        self.at += 1;
        items
    }

    fn string(&mut self) -> Str<'a> {
        let start = self.at + 1;
        let rest = &self.text.as_bytes()[start..];
        let unescaped = |&quote: &usize| rest[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
        let length = memchr::memchr_iter(b'"', rest).find(unescaped).expect("valid JSON closes its strings");
        self.at = start + length + 1;
        Str(&self.text[start..start + length])
    }

    fn skip_nested(&mut self) -> Node<'a> {
        let mut open = 0usize;
        loop {
            match self.peek() {
                b'"' => {
                    self.string();
                    continue;
                }
                b'{' | b'[' => open += 1,
                b'}' | b']' => open -= 1,
                _ => {}
            }
            self.at += 1;
            if open == 0 {
                return Node::TooDeep;
            }
        }
    }
}
