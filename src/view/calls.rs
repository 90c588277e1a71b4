//! Rows as the page gets them. Their facts repeat a lot, so each text stands once in a batch.

use std::collections::HashMap;

use serde::Serialize;

use crate::Home;
use crate::read::{Integrity, Row};
use crate::text::{duration, harmless, size};

#[derive(Default, Serialize)]
pub(super) struct Calls {
    rows: Vec<Shown>,
    texts: Vec<String>,
    #[serde(skip)]
    places: HashMap<String, usize>,
}

#[derive(Default, Serialize)]
struct Shown {
    seq: u64,
    state: &'static str,
    time: String,
    tool: String,
    took: String,
    gist: String,
    /// Names and values in turn, as places in `texts`.
    facts: Vec<usize>,
    /// The bodies' members, each with its name.
    content: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doubt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
}

impl Calls {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Keeps about `room` bytes of each member of a body.
    pub fn add(&mut self, row: &Row, room: usize, home: &Home) {
        let (prefix, state) = (&row.entry.prefix, row.state());
        let doubt = match row.doubt() {
            // Nothing else in it can be relied on, so nothing else is shown.
            Some(Integrity::Damaged(how)) => {
                return self.rows.push(Shown { seq: prefix.seq, state, gist: clipped(how, 300), ..Shown::default() });
            }
            Some(Integrity::Unchecked(why)) => Some(why.clone()),
            _ => None,
        };
        let facts = row
            .facts()
            .into_iter()
            .flat_map(|(name, value)| [name.to_owned(), harmless(&value).into_owned()])
            .map(|text| self.place(text))
            .collect();
        let mut content = Vec::new();
        for (name, value) in row
            .entries()
            .filter_map(|entry| entry.body.as_ref())
            .flat_map(|body| body.members())
            .filter(|(name, _)| name != "salt")
        {
            let mut text = value.outline_of_value();
            if text.len() > room {
                let whole = size(value.as_str().len() as u64);
                text = format!(
                    "{}\n… cut here. `callseal show {}` prints all {whole}.",
                    &text[..text.floor_char_boundary(room)],
                    prefix.seq
                );
            }
            content.push((harmless(&name).into_owned(), text));
        }
        self.rows.push(Shown {
            seq: prefix.seq,
            state,
            time: prefix.timestamp_utc.0.format("%F %T").to_string(),
            tool: clipped(prefix.tool.as_deref().unwrap_or_default(), 256),
            took: row.took().map(duration).unwrap_or_default(),
            gist: clipped(&row.gist(), 160),
            facts,
            content,
            doubt,
            link: home.trace_link(prefix).ok().flatten(),
        });
    }

    fn place(&mut self, text: String) -> usize {
        *self.places.entry(text).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            self.texts.len() - 1
        })
    }
}

fn clipped(text: &str, bytes: usize) -> String {
    format!("{}{}", harmless(&text[..text.floor_char_boundary(bytes)]), if text.len() > bytes { "…" } else { "" })
}
