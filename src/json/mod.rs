//! JSON kept as text, so that numbers, repeated members and odd escapes survive recording.

#[cfg(feature = "foreign")]
mod canonical;
mod escape;
#[cfg(feature = "mcp")]
mod members;
mod node;
mod outline;

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;

#[cfg(feature = "foreign")]
pub(crate) use canonical::{Form, Unfit};
pub(crate) use escape::{RawOffsets, push_json, unescape};
#[cfg(feature = "mcp")]
pub(crate) use members::Members;
pub(crate) use node::{Node, Str};

use crate::Error;

/// One JSON value, held as the text it arrived in.
///
/// ```
/// use callseal::Json;
///
/// let exact = Json::parse("[123456789012345678901234567890, 1.0]")?;
/// assert_eq!(exact.as_str(), "[123456789012345678901234567890, 1.0]");
/// assert_eq!(Json::from(serde_json::json!({"a": 1})).as_str(), r#"{"a":1}"#);
/// # Ok::<(), callseal::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Json(String);

impl Json {
    /// Checks that `text` is one JSON value and keeps it unchanged.
    pub fn parse(text: impl Into<String>) -> Result<Self, Error> {
        let text = text.into();
        serde_json::from_str::<IgnoredAny>(&text).map_err(invalid)?;
        Ok(Self(text))
    }

    /// Serialises any value that serde can write as JSON.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Result<Self, Error> {
        serde_json::to_string(value).map(Self).map_err(invalid)
    }

    /// Reads the value as a `T`.
    pub fn to<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.0).map_err(invalid)
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The member `name`, if this is an object that has one.
    pub fn member(&self, name: &str) -> Option<Self> {
        self.raw_members().remove(name).map(Self::from)
    }

    /// The members, in the order of the text, if this is an object.
    pub fn members(&self) -> Vec<(String, Self)> {
        let mut members: Vec<_> = self.raw_members().into_iter().collect();
        members.sort_by_key(|(_, value)| value.get().as_ptr());
        members.into_iter().map(|(name, value)| (name, value.into())).collect()
    }

    fn raw_members(&self) -> HashMap<String, &RawValue> {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// Takes text that is known to be JSON.
    pub(crate) fn known(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub(crate) fn node(&self) -> Node<'_> {
        Node::of(&self.0)
    }
}

fn invalid(error: serde_json::Error) -> Error {
    Error::Json(error.to_string())
}

impl From<Value> for Json {
    /// Takes the value apart with a stack of its own: serde's recursion would overflow on deep input.
    fn from(root: Value) -> Self {
        enum Open {
            Array(std::vec::IntoIter<Value>),
            Object(serde_json::map::IntoIter),
        }
        let (mut text, mut open, mut next) = (Vec::with_capacity(256), Vec::new(), Some(root));
        loop {
            match next.take() {
                Some(Value::Array(items)) => {
                    text.push(b'[');
                    open.push(Open::Array(items.into_iter()));
                }
                Some(Value::Object(members)) => {
                    text.push(b'{');
                    open.push(Open::Object(members.into_iter()));
                }
                Some(scalar) => push_json(&mut text, &scalar),
                None => {}
            }
            let (member, close) = match open.last_mut() {
                Some(Open::Array(items)) => (items.next().map(|item| (None, item)), b']'),
                Some(Open::Object(members)) => (members.next().map(|(k, v)| (Some(k), v)), b'}'),
                None => return Self(String::from_utf8(text).expect("serde_json writes UTF-8")),
            };
            let Some((name, value)) = member else {
                text.push(close);
                open.pop();
                continue;
            };
            if !matches!(text.last(), Some(b'[' | b'{')) {
                text.push(b',');
            }
            if let Some(name) = name {
                push_json(&mut text, &name);
                text.push(b':');
            }
            next = Some(value);
        }
    }
}

impl From<&RawValue> for Json {
    fn from(raw: &RawValue) -> Self {
        Self(raw.get().to_owned())
    }
}

/// With `serde_json`, writes the text unchanged.
impl Serialize for Json {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Shows the size alone: unredacted content must not reach a log through `{:?}`.
impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Json({} bytes)", self.0.len())
    }
}
