//! Reads lines newest first, so that the end of a ledger costs the same at any size.

use std::os::unix::fs::FileExt;

use super::segments::Segment;
use super::{Position, Snapshot};
use crate::error::{During, Error};
use crate::limits::MAX_LINE;

pub(crate) struct Backward<'a> {
    snapshot: &'a Snapshot,
    open: Option<Segment>,
    /// Where `window` starts.
    start: Position,
    window: Vec<u8>,
    /// How much of `window` is still to be handed out.
    unread: usize,
}

impl<'a> Backward<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let start = Position { segment: snapshot.segments(), offset: 0 };
        Self { snapshot, open: None, start, window: Vec::new(), unread: 0 }
    }

    /// Starts with the line that ends at `end`.
    pub fn before(snapshot: &'a Snapshot, end: Position) -> Result<Self, Error> {
        Ok(Self { open: Some(snapshot.open(end.segment)?), start: end, ..Self::new(snapshot) })
    }

    pub fn next(&mut self) -> Result<Option<(Position, &[u8])>, Error> {
        loop {
            let before = memchr::memrchr(b'\n', &self.window[..self.unread.saturating_sub(1)]);
            let at_start = self.unread > 0 && (self.start.offset == 0 || self.unread >= MAX_LINE);
            if let Some(from) = before.map(|end| end + 1).or(at_start.then_some(0)) {
                let to = std::mem::replace(&mut self.unread, from);
                return Ok(Some((self.start.after(from), &self.window[from..to])));
            }
            match &self.open {
                Some(segment) if self.start.offset > 0 => {
                    let step = (2 * self.window.len().min(64 << 10)).max(self.unread).max(4 << 10);
                    let more = self.start.offset.min(step as u64);
                    self.start.offset -= more;
                    let mut window = vec![0; more as usize];
                    segment.file.read_exact_at(&mut window, self.start.offset).during("read", &segment.path)?;
                    window.extend_from_slice(&self.window[..self.unread]);
                    (self.unread, self.window) = (window.len(), window);
                }
                _ if self.start.segment == 0 => return Ok(None),
                _ => {
                    let segment = self.snapshot.open(self.start.segment - 1)?;
                    self.start = Position { segment: self.start.segment - 1, offset: segment.length };
                    self.open = Some(segment);
                }
            }
        }
    }
}
