//! An examiner's own entries.

use serde::Serialize;

/// A note, or a transfer of custody.
#[derive(Debug, Clone, Serialize)]
pub struct Note {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    custody: Option<Custody>,
    #[serde(skip)]
    pub(crate) item: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
struct Custody {
    from: String,
    to: String,
    purpose: String,
}

impl Note {
    /// A note in the examiner's words.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), custody: None, item: None }
    }

    /// Evidence passes from one person or place to another.
    pub fn custody(from: impl Into<String>, to: impl Into<String>, purpose: impl Into<String>) -> Self {
        Self {
            text: None,
            custody: Some(Custody { from: from.into(), to: to.into(), purpose: purpose.into() }),
            item: None,
        }
    }

    /// Adds words to a transfer.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Names the registered item that it is about.
    pub fn about(self, item_id: impl Into<String>) -> Self {
        Self { item: Some(item_id.into()), ..self }
    }
}
