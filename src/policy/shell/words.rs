//! Words: quoting, variables and substitutions.

use super::parse::Parser;
use super::syntax::{Part, Unparsed, Word};

pub(super) fn ends_word(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')')
}

pub(super) fn is_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl Parser<'_> {
    pub fn word(&mut self) -> Result<Option<Word>, Unparsed> {
        let mut word = Word::new();
        loop {
            self.bare_until(ends_word, &mut word)?;
            let is_written = self.rest.starts_with(">(");
            if self.eat("<(") || self.eat(">(") {
                word.push(Part::Process { script: self.script()?, is_written });
                self.expect(")")?;
            } else if matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(['@', '!', '+', '*', '?']))
                && self.eat("(")
            {
                // An extended glob, such as `!(keep)`, may match anything.
                self.bare_until(|character| character == ')', &mut Word::new())?;
                self.expect(")")?;
                if let Some(Part::Bare(text)) = word.last_mut() {
                    text.replace_range(text.len() - 1.., "?*");
                }
            } else {
                return Ok((!word.is_empty()).then_some(word));
            }
        }
    }

    fn bare_until(&mut self, stop: fn(char) -> bool, word: &mut Word) -> Result<(), Unparsed> {
        loop {
            let plain =
                self.take_while(|character| !stop(character) && !matches!(character, '\'' | '"' | '\\' | '$' | '`'));
            if !plain.is_empty() {
                word.push(Part::Bare(plain.to_owned()));
            }
            if self.eat("'") {
                word.push(Part::Quoted(self.take_while(|character| character != '\'').to_owned()));
                self.expect("'")?;
            } else if self.eat("\"") || self.eat("$\"") {
                word.extend(self.quoted(Some('"'))?);
            } else if self.eat("$'") {
                word.push(Part::Quoted(self.c_string()?));
            } else if self.eat("\\") {
                word.extend(
                    self.next_character()
                        .filter(|&escaped| escaped != '\n')
                        .map(|escaped| Part::Quoted(escaped.into())),
                );
            } else if !self.expansion(false, word)? {
                return Ok(());
            }
        }
    }

    /// The inside of double quotes, or with no `closer` a here-document.
    pub fn quoted(&mut self, closer: Option<char>) -> Result<Word, Unparsed> {
        let mut word = Word::new();
        loop {
            let mut text = String::new();
            loop {
                text.push_str(
                    self.take_while(|character| Some(character) != closer && !matches!(character, '\\' | '$' | '`')),
                );
                if !self.eat("\\") {
                    break;
                }
                match self.next_character() {
                    Some('\n') | None => {}
                    Some(escaped) if Some(escaped) == closer || matches!(escaped, '\\' | '$' | '`') => {
                        text.push(escaped)
                    }
                    Some(other) => text.extend(['\\', other]),
                }
            }
            word.push(Part::Quoted(text));
            if !self.expansion(true, &mut word)? {
                return if self.next_character() == closer { Ok(word) } else { Err(Unparsed) };
            }
        }
    }

    /// Reads whatever starts with `$` or a backtick, if anything does.
    fn expansion(&mut self, quoted: bool, word: &mut Word) -> Result<bool, Unparsed> {
        let part = if let Some(operation) = self.arithmetic("$((")? {
            Part::Variable { name: String::new(), operation, quoted }
        } else if self.eat("$(") {
            let script = self.script()?;
            self.expect(")")?;
            Part::Substitution { script, quoted }
        } else if self.eat("`") {
            Part::Substitution { script: self.backticks().and_then(|text| self.within(&text).whole())?, quoted }
        } else if self.eat("${") {
            let (name, mut operation) =
                (self.take_while(|character| is_name(character) || character == '@').to_owned(), Word::new());
            self.nested(|parser| parser.bare_until(|character| character == '}', &mut operation))?;
            self.expect("}")?;
            Part::Variable { name, operation, quoted }
        } else if self.eat("$") {
            let name = match self.rest.chars().next() {
                Some('0'..='9' | '@' | '*' | '#' | '?' | '$' | '!' | '-') => {
                    self.next_character().into_iter().collect()
                }
                _ => self.take_while(is_name).to_owned(),
            };
            if name.is_empty() {
                Part::Quoted("$".into())
            } else {
                Part::Variable { name, operation: Word::new(), quoted }
            }
        } else {
            return Ok(false);
        };
        word.push(part);
        Ok(true)
    }

    /// `((…))`, as text that may hold substitutions. `((a); b)` is two subshells instead.
    pub fn arithmetic(&mut self, opener: &str) -> Result<Option<Word>, Unparsed> {
        const LONGEST: usize = 1024;
        let Some(inside) = self.rest.strip_prefix(opener) else { return Ok(None) };
        let mut open = 1;
        let closes = |byte: u8| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        };
        let Some(end) = inside.bytes().take(LONGEST).position(closes).filter(|&end| inside[end..].starts_with("))"))
        else {
            return Ok(None);
        };
        self.rest = &inside[end + 2..];
        self.within(&inside[..end]).nested(|parser| parser.quoted(None)).map(Some)
    }

    fn backticks(&mut self) -> Result<String, Unparsed> {
        let mut text = String::new();
        loop {
            match self.next_character().ok_or(Unparsed)? {
                '`' => return Ok(text),
                '\\' if self.rest.starts_with(['`', '\\', '$']) => text.extend(self.next_character()),
                other => text.push(other),
            }
        }
    }

    /// The inside of `$'…'`.
    fn c_string(&mut self) -> Result<String, Unparsed> {
        let mut text = String::new();
        loop {
            match self.next_character().ok_or(Unparsed)? {
                '\'' => return Ok(text),
                '\\' => text.push(self.c_escape()),
                other => text.push(other),
            }
        }
    }

    /// `text` with its backslash escapes decoded, as `printf` and `echo -e` do.
    pub fn unescaped(text: &str) -> String {
        let mut parser = Parser::new(text, 0);
        std::iter::from_fn(|| parser.next_character().map(|next| if next == '\\' { parser.c_escape() } else { next }))
            .collect()
    }

    fn c_escape(&mut self) -> char {
        let (radix, most) = match [("x", 2), ("u", 4), ("U", 8)].into_iter().find(|(mark, _)| self.eat(mark)) {
            Some((_, most)) => (16, most),
            None => (8, 3),
        };
        let (digits, rest) =
            self.rest.split_at(self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count());
        self.rest = rest;
        match u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).ok_or_else(|| self.next_character()) {
            Err(Some('n')) => '\n',
            Err(Some('t')) => '\t',
            Ok(character) | Err(Some(character)) => character,
            Err(None) => '\\',
        }
    }

    fn next_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }
}
