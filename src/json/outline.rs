//! JSON laid out for a person at a terminal.

use super::{Json, Node};
use crate::text::harmless;

impl Json {
    /// The value as indented `name: value` lines, with a text's lines shown as lines and control
    /// characters as escapes.
    ///
    /// ```
    /// let json = callseal::Json::parse(r#"{"argv":["ls","-l"],"out":"a\nb\n"}"#)?;
    /// assert_eq!(json.outline("result"), "result:\n  argv: [\"ls\", \"-l\"]\n  out:\n    │ a\n    │ b\n");
    /// # Ok::<(), callseal::Error>(())
    /// ```
    pub fn outline(&self, name: &str) -> String {
        let mut out = String::new();
        write(&mut out, &format!("{}:", harmless(name)), &self.node(), 0);
        out
    }

    /// [`Json::outline`] with no name above it. A string is its own text.
    pub fn outline_of_value(&self) -> String {
        match self.node() {
            Node::String(text) => text.text().into_owned(),
            node => inline(&node).unwrap_or_else(|| {
                self.outline("").lines().skip(1).map(|line| &line[2..]).collect::<Vec<_>>().join("\n")
            }),
        }
    }
}

fn write(out: &mut String, label: &str, node: &Node<'_>, depth: usize) {
    let indent = "  ".repeat(depth);
    if let Some(short) = inline(node) {
        return out.push_str(&format!("{indent}{label} {short}\n"));
    }
    out.push_str(&format!("{indent}{label}\n"));
    match node {
        Node::Object(members) => {
            members.iter().for_each(|(name, value)| write(out, &format!("{}:", harmless(name.0)), value, depth + 1))
        }
        Node::Array(items) => items.iter().for_each(|item| write(out, "-", item, depth + 1)),
        // The bar keeps a text's lines from passing for members.
        Node::String(text) => {
            for line in text.text().split_terminator('\n') {
                let cells: Vec<_> = line.split('\t').map(harmless).collect();
                out.push_str(&format!("{indent}  │ {}\n", cells.join("\t")));
            }
        }
        Node::Scalar(_) | Node::TooDeep => {}
    }
}

fn inline(node: &Node<'_>) -> Option<String> {
    match node {
        Node::Scalar(text) => Some((*text).to_owned()),
        Node::TooDeep => Some("…".to_owned()),
        Node::String(text) => (!text.text().contains('\n')).then(|| format!("\"{}\"", harmless(text.0))),
        Node::Object(members) => members.is_empty().then(|| "{}".to_owned()),
        Node::Array(items) => {
            let flat = |item: &Node<'_>| inline(item).filter(|_| !matches!(item, Node::Array(_)));
            let items: Option<Vec<_>> =
                items.iter().take(40).map(flat).collect::<Option<_>>().filter(|_| items.len() <= 40);
            Some(format!("[{}]", items?.join(", "))).filter(|line| line.len() <= 100)
        }
    }
}
