//! Writes the members of an entry's body: redacted first, then encoded, within the size limits.

use std::os::unix::process::ExitStatusExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::ending::Content;
use crate::json::{Node, push_json};
use crate::limits::{MAX_CONTENT, MAX_DETAIL};
use crate::redact::{Known, Places, Redaction};
use crate::{Captured, Json, ProcessOutput};

pub(super) enum Excess {
    Size,
    Depth,
}

pub(super) struct Body<'a> {
    out: &'a mut Vec<u8>,
    redaction: Redaction<'a>,
    places: Places,
}

impl<'a> Body<'a> {
    pub fn new(out: &'a mut Vec<u8>, redaction: Redaction<'a>) -> Self {
        Self { out, redaction, places: Places::default() }
    }

    /// Writes all of `value`, or nothing.
    pub fn whole(&mut self, name: &str, value: &Node<'_>, limit: usize) -> Result<(), Excess> {
        let before = self.out.len();
        let start = self.member(name);
        let is_whole = self.redaction.json(value, name, self.out, start + limit, &mut self.places);
        let excess = match self.out.len() - start > limit {
            true => Excess::Size,
            false if !is_whole => Excess::Depth,
            false => return Ok(()),
        };
        self.out.truncate(before);
        Err(excess)
    }

    /// Writes a value of callseal's own making, which is within the limits.
    pub fn value(&mut self, name: &str, value: &Json) {
        let _ = self.whole(name, &value.node(), 4 * MAX_DETAIL + MAX_CONTENT / 16);
    }

    /// Writes up to [`MAX_DETAIL`] of `text`. Returns what was kept, and whether that is all of it.
    pub fn text(&mut self, name: &str, text: &str) -> (String, bool) {
        // A message may quote a secret from the members before it.
        let known: Vec<_> = self.places.secrets.iter().chain(self.redaction.known).cloned().collect();
        let redacted = self.redaction.knowing(&known).text(text, MAX_DETAIL, name, &mut self.places);
        self.member(name);
        let kept = push_start_of_text(self.out, &redacted, MAX_DETAIL);
        (redacted[..kept].to_owned(), kept == redacted.len() && text.len() <= MAX_DETAIL)
    }

    /// Writes as much of `content` as fits, and says whether that is all of it.
    pub fn result(&mut self, content: Content<'_>) -> bool {
        match content {
            Content::Json(json) => self.json_result(json),
            Content::Process(process) => self.process_result(process),
        }
    }

    fn json_result(&mut self, json: &Json) -> bool {
        let before = self.out.len();
        let start = self.member("result");
        let is_whole = self.redaction.json(&json.node(), "result", self.out, start + MAX_CONTENT, &mut self.places);
        if self.out.len() - start <= MAX_CONTENT {
            return is_whole;
        }
        // The start of a JSON text is not JSON, so it is kept as a string.
        let redacted = self.out.split_off(start);
        self.out.truncate(before);
        self.member("result_start");
        push_start_of_text(self.out, &String::from_utf8_lossy(&redacted), MAX_CONTENT);
        self.member("result_bytes");
        push_json(self.out, &json.as_str().len());
        false
    }

    fn process_result(&mut self, process: &ProcessOutput) -> bool {
        self.member("result");
        match process.status.code() {
            Some(code) => self.out.extend_from_slice(format!("{{\"exit_code\":{code}").as_bytes()),
            None => {
                self.out.extend_from_slice(format!("{{\"signal\":{}", process.status.signal().unwrap_or(0)).as_bytes())
            }
        }
        // Each stream is sure of half the room, and may use what the other leaves.
        let (start, for_stderr) = (self.out.len(), process.stderr.bytes().len().saturating_mul(6).min(MAX_CONTENT / 2));
        let stdout_is_whole = self.stream("stdout", &process.stdout, MAX_CONTENT - for_stderr);
        let stderr_is_whole =
            self.stream("stderr", &process.stderr, (start + MAX_CONTENT + 1024).saturating_sub(self.out.len()));
        self.out.push(b'}');
        stdout_is_whole && stderr_is_whole
    }

    fn stream(&mut self, name: &str, stream: &Captured, room: usize) -> bool {
        let is_cut = stream.bytes().len() > room;
        let redacted = self.redaction.bytes(stream.bytes(), room, &format!("result/{name}"), &mut self.places);
        let text = match str::from_utf8(&redacted) {
            // The limit may fall inside a character.
            Err(error) if is_cut && error.error_len().is_none() => {
                str::from_utf8(&redacted[..error.valid_up_to()]).ok()
            }
            text => text.ok(),
        };
        let kept = if let Some(text) = text {
            self.member(name);
            push_start_of_text(self.out, text, room)
        } else {
            self.member(&format!("{name}_base64"));
            let kept = redacted.len().min(room / 4 * 3);
            for part in ["\"", &BASE64.encode(&redacted[..kept]), "\""] {
                self.out.extend_from_slice(part.as_bytes());
            }
            kept
        };
        self.member(&format!("{name}_bytes"));
        push_json(self.out, &stream.total());
        stream.is_whole() && !is_cut && kept == redacted.len()
    }

    /// Lists the places that were redacted, and returns the secrets that were met.
    pub fn end(mut self) -> Vec<Known> {
        if !self.places.is_empty() {
            self.member("redacted");
            push_json(self.out, &self.places);
        }
        self.places.secrets
    }

    /// Starts a member, and returns where its value goes.
    fn member(&mut self, name: &str) -> usize {
        for part in [",\"", name, "\":"] {
            self.out.extend_from_slice(part.as_bytes());
        }
        self.out.len()
    }
}

/// Appends as a JSON string as much of `text` as takes `room` bytes escaped, and returns how much.
fn push_start_of_text(out: &mut Vec<u8>, text: &str, room: usize) -> usize {
    let (end, mut kept) = (out.len() + 1 + room, 0);
    out.push(b'"');
    loop {
        // No byte escapes to more than six, so this much is sure to fit.
        let step = text[kept..].floor_char_boundary((end - out.len()) / 6);
        if step == 0 {
            out.push(b'"');
            return kept;
        }
        // The piece's opening quote lands on the byte before it, which is then put back.
        let (at, borrowed) = (out.len() - 1, out.pop().unwrap_or_default());
        push_json(out, &text[kept..kept + step]);
        out[at] = borrowed;
        out.pop();
        kept += step;
    }
}
