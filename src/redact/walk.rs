//! Copies a JSON value with its secrets replaced, and every other token exactly as it came.

use super::{Places, Redaction, names};
use crate::json::{Node, Str, unescape};
use crate::limits::MAX_NESTING;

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
    /// `named` is the kind of secret that an enclosing member's name gives away.
    fn value(&mut self, value: &Node<'a>, named: Option<&'static str>) {
        match (value, named) {
            (Node::Object(members), _) => self.each(*b"{}", members, |walk, _, (name, value)| {
                walk.string(*name);
                walk.out.push(b':');
                walk.within(Step::Member(*name), value, names::secret_kind(&unescape(name.0.as_bytes())).or(named));
            }),
            (Node::Array(items), _) => {
                self.each(*b"[]", items, |walk, index, item| walk.within(Step::Item(index), item, named))
            }
            (Node::String(text), Some(kind)) if !text.0.is_empty() => self.secret(kind, &unescape(text.0.as_bytes())),
            (Node::String(text), _) => self.string(*text),
            (Node::Scalar(text), Some(kind)) if !matches!(*text, "true" | "false" | "null") => {
                self.secret(kind, text.as_bytes())
            }
            (Node::Scalar(text), _) => self.out.extend_from_slice(text.as_bytes()),
            (Node::TooDeep, _) => {
                self.is_whole = false;
                self.out.extend_from_slice(format!("\"[NOT KEPT: deeper than {MAX_NESTING} levels]\"").as_bytes());
            }
        }
    }

    fn each<T>(&mut self, [open, close]: [u8; 2], items: &[T], write: impl Fn(&mut Self, usize, &T)) {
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

    fn within(&mut self, step: Step<'a>, value: &Node<'a>, named: Option<&'static str>) {
        self.path.push(step);
        self.value(value, named);
        self.path.pop();
    }

    fn string(&mut self, text: Str<'_>) {
        self.out.push(b'"');
        self.out.extend_from_slice(text.0.as_bytes());
        self.out.push(b'"');
    }

    fn secret(&mut self, kind: &str, secret: &[u8]) {
        self.out.push(b'"');
        self.redaction.push_marker(self.out, kind, secret);
        self.out.push(b'"');
        self.note(kind);
    }

    fn note(&mut self, kind: &str) {
        let steps = self.path.iter().map(|step| match step {
            Step::Member(name) => {
                format!("/{}", self.redaction.name(&name.text()).replace('~', "~0").replace('/', "~1"))
            }
            Step::Item(index) => format!("/{index}"),
        });
        self.places.add(|| format!("/{}{}", self.root, steps.collect::<String>()), kind);
    }
}
