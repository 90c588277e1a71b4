//! Copies a JSON value with its secrets replaced, and every other token exactly as it came.

use std::ops::Range;

use super::names::{self, Name};
use super::{Places, Redaction, looks, push_marker, shapes};
use crate::json::{Node, RawOffsets, Str, unescape};
use crate::limits::MAX_NESTING;

type Found = (Range<usize>, &'static str);

enum Step<'a> {
    Member(Str<'a>),
    Item(usize),
}

struct Walk<'a> {
    redaction: Redaction<'a>,
    out: &'a mut Vec<u8>,
    stop_past: usize,
    places: &'a mut Places,
    root: &'a str,
    path: Vec<Step<'a>>,
    is_whole: bool,
}

impl Redaction<'_> {
    /// Appends `value`, redacted and on one line. Stops early once `out` is longer than `stop_past`.
    ///
    /// Returns `false` if a part was too deep to keep.
    pub fn json(&self, value: &Node<'_>, root: &str, out: &mut Vec<u8>, stop_past: usize, places: &mut Places) -> bool {
        let mut walk = Walk { redaction: *self, out, stop_past, places, root, path: Vec::new(), is_whole: true };
        walk.value(value, None);
        walk.is_whole
    }
}

impl<'a> Walk<'a> {
    /// `named` is what an enclosing member's name says.
    fn value(&mut self, value: &Node<'a>, named: Option<Name>) {
        match (value, named) {
            (Node::Object(members), _) => self.object(members, named),
            (Node::Array(items), _) => self.array(items, named),
            (Node::String(text), _) => self.string(*text, named, Vec::new()),
            (Node::Scalar(text), Some(Name::Sure(_))) if !matches!(*text, "true" | "false" | "null") => {
                self.string(Str(text), named, Vec::new())
            }
            (Node::Scalar(text), _) => self.out.extend_from_slice(text.as_bytes()),
            (Node::TooDeep, _) => {
                self.is_whole = false;
                self.out.extend_from_slice(format!("\"[NOT KEPT: deeper than {MAX_NESTING} levels]\"").as_bytes());
            }
        }
    }

    fn classify(&self, name: Str<'_>) -> Option<Name> {
        names::classify(&unescape(name.0.as_bytes()), &self.redaction.redactor.names)
    }

    fn object(&mut self, members: &[(Str<'a>, Node<'a>)], named: Option<Name>) {
        // `{"name": "DB_PASSWORD", "value": …}`
        let labels = members.iter().filter_map(|(name, value)| match value {
            Node::String(label) if ["name", "key"].iter().any(|usual| name.0.eq_ignore_ascii_case(usual)) => {
                self.classify(*label)
            }
            Node::String(kind) if kind.0 == "SecureString" => Some(Name::Sure("password")),
            _ => None,
        });
        let label = labels.min_by_key(|label| matches!(label, Name::Maybe(_)));
        self.each(*b"{}", members, |walk, _, (name, value)| {
            walk.string(*name, None, Vec::new());
            walk.out.push(b':');
            let inherited = named.filter(|named| matches!(named, Name::Sure(_)));
            let own = label.filter(|_| name.0.eq_ignore_ascii_case("value")).or_else(|| walk.classify(*name));
            walk.path.push(Step::Member(*name));
            walk.value(value, own.filter(|own| matches!(own, Name::Sure(_))).or(inherited).or(own));
            walk.path.pop();
        });
    }

    fn array(&mut self, items: &[Node<'a>], named: Option<Name>) {
        // HTTP clients take `auth=(user, password)`.
        let is_login =
            items.len() == 2 && matches!(self.path.last(), Some(Step::Member(name)) if name.0.ends_with("auth"));
        let mut across = self.secrets_across(items).into_iter().peekable();
        self.each(*b"[]", items, |walk, index, item| {
            let found: Vec<_> =
                std::iter::from_fn(|| across.next_if(|(item, _)| *item == index)).map(|(_, found)| found).collect();
            walk.path.push(Step::Item(index));
            match item {
                Node::String(text) if is_login && index == 1 => walk.string(*text, Some(Name::Sure("password")), found),
                Node::String(text) => walk.string(*text, named, found),
                _ => walk.value(item, named),
            }
            walk.path.pop();
        });
    }

    /// Secrets that only a neighbour gives away, as in `["--password", "x"]`, by item.
    fn secrets_across(&self, items: &[Node<'a>]) -> Vec<(usize, Found)> {
        let has_flag = items.iter().any(|item| matches!(item, Node::String(text) if text.0.starts_with('-')));
        let is_pair = matches!(items, [Node::String(name), Node::String(_)] if self.classify(*name).is_some());
        if !has_flag && !is_pair && !(3..=8).contains(&items.len()) {
            return Vec::new();
        }
        let (mut line, mut starts) = (String::new(), Vec::new());
        for (index, item) in items.iter().enumerate() {
            let text = item.text().filter(|text| text.len() < 4096).unwrap_or_default();
            // Quoted as a shell would need, so that a password with spaces is one value.
            let quote = if text.contains(' ') && !text.contains('\'') { "'" } else { "" };
            line.push_str(quote);
            starts.push(line.len()..line.len() + text.len());
            line.extend([&*text, quote, if is_pair && !has_flag && index == 0 { "=" } else { " " }]);
        }
        let mut found = self.redaction.redactor.secrets_in(line.as_bytes());
        found.sort_by_key(|(range, _)| range.start);
        let within_item = |(range, kind): Found| {
            let index = starts.partition_point(|item| item.end <= range.start);
            let item = starts.get(index).filter(|item| item.start <= range.start)?;
            // A password that is a whole item may hold anything, even what would end it on a command line.
            let is_whole = range.start == item.start && kind == "password" && !line[item.clone()].contains(' ');
            let end = if is_whole { item.end } else { range.end.min(item.end) };
            Some((index, (range.start - item.start..end - item.start, kind)))
        };
        found.into_iter().filter_map(within_item).collect()
    }

    fn each<T>(&mut self, [open, close]: [u8; 2], items: &[T], mut write: impl FnMut(&mut Self, usize, &T)) {
        self.out.push(open);
        for (index, item) in items.iter().enumerate() {
            if self.out.len() > self.stop_past {
                return;
            }
            if index > 0 {
                self.out.push(b',');
            }
            write(self, index, item);
        }
        self.out.push(close);
    }

    /// Replaces each secret where it stands, so that the escapes around it stay as they were.
    fn string(&mut self, raw: Str<'_>, named: Option<Name>, mut found: Vec<Found>) {
        let (raw, text) = (raw.0.as_bytes(), unescape(raw.0.as_bytes()));
        found.extend(named.and_then(|named| by_name(&text, named)));
        let (mut offsets, mut copied) = (RawOffsets::new(raw), 0);
        self.out.push(b'"');
        for span in self.redaction.spans(&text, found, self.places) {
            self.out.extend_from_slice(&raw[copied..offsets.seek(span.range.start)]);
            push_marker(self.out, span.kind, span.fingerprint);
            self.note(span.kind);
            copied = offsets.seek(span.range.end);
        }
        self.out.extend_from_slice(&raw[copied..]);
        self.out.push(b'"');
    }

    fn note(&mut self, kind: &'static str) {
        let steps = self.path.iter().map(|step| match step {
            Step::Member(name) => {
                format!("/{}", self.redaction.name(&name.text()).replace('~', "~0").replace('/', "~1"))
            }
            Step::Item(index) => format!("/{index}"),
        });
        self.places.add(|| format!("/{}{}", self.root, steps.collect::<String>()), kind);
    }
}

/// The part of a member's value that its name gives away.
fn by_name(value: &[u8], name: Name) -> Option<Found> {
    let range = match name {
        Name::Sure("authorization") => shapes::credential(value),
        Name::Sure(_) => 0..value.len(),
        Name::Maybe("password") if !looks::is_path(value) && value.len() >= 4 => 0..value.len(),
        Name::Maybe("typed") if looks::is_like_a_password(value.trim_ascii_end()) => 0..value.trim_ascii_end().len(),
        Name::Maybe("mnemonic") if looks::is_mnemonic(value) => 0..value.len(),
        Name::Maybe(_) if looks::is_bare_key(value) => 0..value.len(),
        Name::Maybe(_) => return None,
    };
    (!range.is_empty()).then_some((range, name.kind()))
}
