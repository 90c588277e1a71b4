//! Turns words into arguments: variables, substitutions, splitting, tildes, braces and file names.

use std::path::Path;

use super::UNKNOWN;
use super::syntax::{Part, Word};
use super::walk::{Shell, Stream};

/// One argument, and the programs whose output went into it.
#[derive(Debug, Clone, Default)]
pub(super) struct Argument {
    pub text: String,
    pub sources: Vec<String>,
    /// For `<(…)`, what reading it gives.
    pub content: Option<String>,
}

impl From<&str> for Argument {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

/// A variable's values. A loop's variable, or an array, has several.
pub(super) type Values = Vec<Argument>;

/// The most names that one glob or pair of braces is followed to.
const MOST_MATCHES: usize = 256;

/// An argument in the making.
#[derive(Clone, Default)]
struct Field {
    argument: Argument,
    exists: bool,
    has_braces: bool,
    has_glob: bool,
}

impl Field {
    fn push(&mut self, text: &str, is_bare: bool) {
        self.argument.text.push_str(text);
        self.exists |= !is_bare || !text.is_empty();
        self.has_glob |= is_bare && text.contains(['*', '?', '[']);
    }
}

impl Shell<'_, '_> {
    pub(super) fn expand_all(&mut self, words: &[Word], input: &Stream) -> Vec<Argument> {
        words.iter().flat_map(|word| self.expand(word, true, input)).collect()
    }

    /// The arguments that `word` can become. Without `splits`, as in an assignment, it stays whole.
    pub(super) fn expand(&mut self, word: &Word, splits: bool, input: &Stream) -> Vec<Argument> {
        let (mut done, mut fields) = (Vec::new(), vec![Field::default()]);
        for (index, part) in word.iter().enumerate() {
            let (values, quoted) = match part {
                Part::Bare(text) => {
                    let text = if index == 0 { self.with_tilde(text) } else { text.into() };
                    for field in &mut fields {
                        field.push(&text, true);
                        field.has_braces |= text.contains('{');
                    }
                    continue;
                }
                Part::Quoted(text) => {
                    fields.iter_mut().for_each(|field| field.push(text, false));
                    continue;
                }
                Part::Variable { name, operation, quoted } => (self.variable(name, operation, input), *quoted),
                Part::Substitution { script, quoted } => {
                    let Stream { text, sources } = self.subshell(script, input);
                    let text = text.map_or(UNKNOWN.into(), |text| text.trim_end_matches('\n').to_owned());
                    (vec![Argument { text, sources, content: None }], *quoted)
                }
                Part::Process { script, is_written } => {
                    let Stream { text, sources } =
                        self.subshell(script, &if *is_written { input.opaque() } else { input.clone() });
                    (vec![Argument { text: "/dev/fd/63".into(), sources, content: text }], true)
                }
            };
            for field in std::mem::take(&mut fields) {
                for value in &values {
                    if !self.facts.spend(64 + field.argument.text.len() + value.text.len()) {
                        return Vec::new();
                    }
                    fields.push(append(field.clone(), value, splits && !quoted, &mut done));
                }
            }
        }
        let mut arguments = Vec::new();
        for field in done.into_iter().chain(fields).filter(|field| field.exists || !splits) {
            if splits && (field.has_braces || field.has_glob) {
                self.multiply(field, &mut arguments);
            } else {
                arguments.push(field.argument);
            }
        }
        arguments
    }

    /// Also after `of=` and the like, as bash does.
    fn with_tilde<'t>(&self, text: &'t str) -> std::borrow::Cow<'t, str> {
        let (name, path) = text.split_at(text.find("=~").map_or(0, |at| at + 1));
        match path
            .starts_with("~+")
            .then(|| path.replacen("~+", ".", 1))
            .or_else(|| self.facts.scene.without_tilde(path))
        {
            Some(path) => format!("{name}{path}").into(),
            None => text.into(),
        }
    }

    fn variable(&mut self, name: &str, operation: &Word, input: &Stream) -> Values {
        let known = match name {
            "PWD" => Some(self.folders.iter().map(|folder| Argument::from(&*folder.to_string_lossy())).collect()),
            _ => self
                .variables
                .get(name)
                .cloned()
                .or_else(|| Some(vec![self.facts.scene.variable(name)?.as_str().into()])),
        };
        let unknown = || vec![Argument::from(&*UNKNOWN.to_string())];
        let Some(operation) =
            Some(operation).filter(|word| !word.is_empty()).and_then(|word| self.expand(word, false, input).pop())
        else {
            return known.unwrap_or_else(unknown);
        };
        let text = operation.text.strip_prefix(':').unwrap_or(&operation.text);
        let mut values = known.clone().unwrap_or_else(unknown);
        match text.split_at_checked(1) {
            Some(("-" | "=", default))
                if known.as_ref().is_none_or(|values| values.iter().any(|value| value.text.is_empty())) =>
            {
                values.push(Argument { text: self.with_tilde(default).into_owned(), ..operation.clone() });
            }
            Some(("-" | "=" | "?" | "[", _)) => {}
            Some(("%", suffix)) if !suffix.contains(['*', '?']) => {
                values.iter_mut().for_each(|value| {
                    value.text.truncate(value.text.strip_suffix(suffix).unwrap_or(&value.text).len())
                });
            }
            _ => values.iter_mut().for_each(|value| value.text = UNKNOWN.into()),
        }
        values
    }

    fn multiply(&mut self, field: Field, arguments: &mut Vec<Argument>) {
        let mut pending = vec![field.argument.text.clone()];
        while let Some(text) = pending.pop().filter(|text| self.facts.spend(64 + text.len())) {
            if let Some((before, choices, after)) = braces(&text).filter(|_| field.has_braces) {
                pending.extend(
                    choices
                        .rsplit(',')
                        .take_while(|_| self.facts.spend(text.len()))
                        .map(|choice| format!("{before}{choice}{after}")),
                );
                continue;
            }
            let text = if field.has_braces { self.with_tilde(&text).into_owned() } else { text };
            let matches = if field.has_glob { self.matching_files(&text) } else { Vec::new() };
            // The pattern stays too: rules know what `/*` means, and the files may be there by the time it runs.
            arguments.extend(matches.into_iter().chain([text]).map(|text| Argument { text, ..field.argument.clone() }));
        }
    }

    fn matching_files(&mut self, pattern: &str) -> Vec<String> {
        let mut found = vec![String::new()];
        for piece in pattern.split_inclusive('/') {
            let name = piece.trim_end_matches('/');
            if !name.contains(['*', '?', '[']) {
                found.iter_mut().for_each(|path| path.push_str(piece));
                continue;
            }
            let mut next = Vec::new();
            for path in &found {
                let folder = self.folders[0].join(Path::new(path));
                let items = std::fs::read_dir(folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .take(4096)
                    .take_while(|_| self.facts.spend(16));
                let names = items.map(|item| item.file_name().to_string_lossy().into_owned());
                let fits = |item: &String| {
                    item.starts_with('.') == name.starts_with('.') && crate::policy::pattern::glob(name, item)
                };
                next.extend(
                    names
                        .filter(fits)
                        .map(|item| format!("{path}{item}{}", &piece[name.len()..]))
                        .take(MOST_MATCHES - next.len()),
                );
            }
            found = next;
        }
        found
    }
}

/// Adds `value` to `field`. If it `splits`, the fields that its white space ends go to `done`.
fn append(mut field: Field, value: &Argument, splits: bool, done: &mut Vec<Field>) -> Field {
    let pieces = value.text.split(|character: char| splits && character.is_ascii_whitespace());
    for (index, piece) in pieces.enumerate() {
        if index > 0 {
            done.push(std::mem::take(&mut field));
        }
        field.push(piece, splits);
        super::walk::merge(&mut field.argument.sources, &value.sources);
    }
    field.argument.content = value.content.clone();
    field
}

/// The innermost `{a,b}` in `text`, with what is around it.
fn braces(text: &str) -> Option<(&str, &str, &str)> {
    let mut open = None;
    for (at, brace) in text.match_indices(['{', '}']) {
        match (brace, open.take()) {
            ("{", _) => open = Some(at),
            (_, Some(start)) if text[start..at].contains(',') => {
                return Some((&text[..start], &text[start + 1..at], &text[at + 1..]));
            }
            _ => {}
        }
    }
    None
}
