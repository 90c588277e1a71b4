//! Finds the calls that a secret passed through, by its keyed fingerprint.

use super::{Entry, Reader, Row};
use crate::Error;
use crate::redact::{Redaction, Redactor};

impl Reader {
    /// A test for rows that `secret` passed through. It needs every key that the ledger has had.
    ///
    /// It also finds a secret that was recorded as it was, because nothing gave it away.
    pub fn passed_through(&self, secret: &str) -> Result<impl Fn(&Row) -> bool + use<>, Error> {
        let (ledger_id, redactor) = (self.case()?.ledger_id, Redactor::default());
        let escaped = serde_json::Value::from(secret).to_string();
        let mut traces = vec![escaped[1..escaped.len() - 1].to_owned()];
        for record in self.keys()? {
            let key = self.keys.find(ledger_id, record.key_id)?;
            traces.extend(
                Redaction::new(&redactor, &key)
                    .fingerprints(secret.as_bytes())
                    .iter()
                    .map(|fingerprint| format!(":{fingerprint}]")),
            );
        }
        traces.dedup();
        Ok(move |row: &Row| {
            let bodies = row.entries().flat_map(|entry| &entry.body).map(|body| body.as_str());
            let mut texts = bodies.chain(row.entries().flat_map(Entry::names));
            texts.any(|text| traces.iter().any(|trace| text.contains(trace)))
        })
    }
}
