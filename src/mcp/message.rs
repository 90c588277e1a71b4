//! JSON-RPC: ids, batches, the forms that could be read two ways, and the replies that the proxy makes itself.

use serde_json::json;
use serde_json::value::RawValue;

use crate::json::{Members, Node};

pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const INVALID_PARAMS: i32 = -32602;
pub(super) const INTERNAL_ERROR: i32 = -32603;
pub(super) const HEADER_MISMATCH: i32 = -32020;

pub(super) const CALL: &str = "tools/call";

/// A request's id. `1` and `"1"` differ; `1` and `1.0` do not, as a server may echo either.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Number(String),
    Text(String),
}

impl Id {
    pub fn of(value: &RawValue) -> Option<Self> {
        let text = value.get();
        match text.as_bytes().first()? {
            b'"' => Some(Self::Text(Node::of(text).text()?.into_owned())),
            _ if let Ok(whole) = text.parse::<i128>() => Some(Self::Number(whole.to_string())),
            _ => Some(Self::Number((text.parse::<f64>().ok()? + 0.0).to_string())),
        }
    }
}

/// The messages in `text`, and whether they came as a batch.
pub(super) fn split(text: &str) -> serde_json::Result<(Vec<&RawValue>, bool)> {
    match text.trim_start().starts_with('[') {
        true => Ok((serde_json::from_str(text)?, true)),
        false => Ok((vec![serde_json::from_str(text)?], false)),
    }
}

pub(super) fn join<'a>(messages: impl IntoIterator<Item = &'a str>, as_batch: bool) -> Option<String> {
    let joined = messages.into_iter().collect::<Vec<_>>().join(",");
    (!joined.is_empty()).then(|| if as_batch { format!("[{joined}]") } else { joined })
}

/// Whether a lenient reader could take `typed` for `word`. Go folds case, and C stops at a zero byte.
pub(super) fn passes_for(typed: &str, word: &str) -> bool {
    let start = typed.split('\0').next().unwrap_or_default().trim();
    typed != word && start.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).eq(word.chars())
}

pub(super) fn has_lookalike(members: &Members<'_>, words: &[&str]) -> bool {
    members.names().any(|name| words.iter().any(|word| passes_for(name, word)))
}

/// Where a reply goes, and in which revision's form.
#[derive(Clone)]
pub(super) struct ReplyTo {
    id: String,
    pub is_modern: bool,
}

impl ReplyTo {
    pub fn new(id: Option<&RawValue>, is_modern: bool) -> Self {
        Self { id: id.map_or("null", RawValue::get).to_owned(), is_modern }
    }

    pub fn error(&self, code: i32, message: &str) -> String {
        self.with("error", &json!({"code": code, "message": format!("callseal: {message}")}))
    }

    /// A failed call, which clients show to the model. They may hide a protocol error.
    pub fn tool_error(&self, message: &str) -> String {
        let mut result =
            json!({"content": [{"type": "text", "text": format!("callseal: {message}")}], "isError": true});
        if self.is_modern {
            result["resultType"] = "complete".into();
        }
        self.with("result", &result)
    }

    fn with(&self, name: &str, value: &serde_json::Value) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{},"{name}":{value}}}"#, self.id)
    }
}
