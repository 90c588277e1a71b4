//! Sorts a program's arguments into flags, their values, and operands.

use super::expand::Argument;

#[derive(Default)]
pub(super) struct Options<'a> {
    /// Each flag as `-x` or `--name`, with its value if it has one.
    pub flags: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a Argument>,
}

impl<'a> Options<'a> {
    /// Flags may come anywhere, as GNU tools allow. `valued` lists, with spaces between, those that take a value.
    pub fn read(arguments: &'a [Argument], valued: &str) -> Self {
        let (mut options, mut rest) = (Self::default(), arguments);
        loop {
            let ended;
            (rest, ended) = options.leading(rest, valued);
            match rest.split_first() {
                Some((operand, after)) if !ended => {
                    options.operands.push(operand);
                    rest = after;
                }
                _ => {
                    options.operands.extend(rest);
                    return options;
                }
            }
        }
    }

    /// The flags before the first operand, and the arguments from there on.
    pub fn read_leading(arguments: &'a [Argument], valued: &str) -> (Self, &'a [Argument]) {
        let mut options = Self::default();
        let (rest, _) = options.leading(arguments, valued);
        (options, rest)
    }

    /// Also says whether `--` ended the flags.
    fn leading(&mut self, mut rest: &'a [Argument], valued: &str) -> (&'a [Argument], bool) {
        while let Some(text) =
            rest.first().map(|first| first.text.as_str()).filter(|text| text.len() > 1 && text.starts_with('-'))
        {
            rest = &rest[1..];
            let next = || rest.split_off_first().map(|value| value.text.as_str());
            if text == "--" {
                return (rest, true);
            } else if text.starts_with("--")
                || is_listed(valued, text)
                || text.find('=').is_some_and(|at| at > 3 && text[1..at].bytes().all(|byte| byte.is_ascii_lowercase()))
            {
                let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
                self.flags.push((name.to_owned(), value.or_else(|| is_listed(valued, name).then(next)?)));
            } else {
                // Kept whole as well, for flags such as `-delete`.
                self.flags.extend((text.len() > 2).then(|| (text.to_owned(), None)));
                for (at, letter) in text.char_indices().skip(1).take(32) {
                    let name = format!("-{letter}");
                    if is_listed(valued, &name) {
                        self.flags.push((
                            name,
                            Some(&text[at + letter.len_utf8()..]).filter(|joined| !joined.is_empty()).or_else(next),
                        ));
                        break;
                    }
                    self.flags.push((name, None));
                }
            }
        }
        (rest, false)
    }

    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(flag, _)| names.split(' ').any(|name| is_spelling_of(flag, name)))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(move |(flag, _)| is_listed(names, flag)).filter_map(|(_, value)| *value)
    }

    pub fn texts(&self) -> Vec<&'a str> {
        self.operands.iter().map(|operand| operand.text.as_str()).collect()
    }
}

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    !word.is_empty()
        && list
            .as_bytes()
            .split(|&byte| byte == b' ')
            .any(|listed| listed.len() == word.len() && listed == word.as_bytes())
}

/// GNU tools and git take any unambiguous start of a long flag.
pub(in crate::policy) fn is_spelling_of(typed: &str, flag: &str) -> bool {
    typed == flag
        || (typed.len() > 2
            && typed.starts_with("--")
            && flag.strip_prefix(typed).is_some_and(|rest| !rest.starts_with('-')))
}
