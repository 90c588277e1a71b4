//! Reads lines oldest first, on one thread or on several.

use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use super::segments::Segment;
use super::{Position, Snapshot};
use crate::error::{During, Error};
use crate::limits::MAX_LINE;

/// Hands out runs of whole lines.
struct Chunks<'a> {
    snapshot: &'a Snapshot,
    open: Option<Segment>,
    at: Position,
}

impl Chunks<'_> {
    /// Fills `chunk` with about `size` bytes that end where a line or its segment does. A line past
    /// [`MAX_LINE`] comes in pieces, each of which reads as damage.
    fn next(&mut self, chunk: &mut Vec<u8>, size: usize) -> Result<Option<Position>, Error> {
        while self.at.segment < self.snapshot.segments() {
            let segment = match &mut self.open {
                Some(segment) => segment,
                closed => closed.insert(self.snapshot.open(self.at.segment)?),
            };
            let mut filled = 0;
            loop {
                let left = segment.length.saturating_sub(self.at.offset + filled as u64);
                let wanted = left.min(size.max(filled / 4).min(MAX_LINE - filled) as u64) as usize;
                chunk.resize(filled + wanted, 0);
                let offset = self.at.offset + filled as u64;
                let read = segment.file.read_at(&mut chunk[filled..], offset).during("read", &segment.path)?;
                let line_end = memchr::memrchr(b'\n', &chunk[filled..filled + read]);
                filled += line_end.map_or(read, |end| end + 1);
                if line_end.is_some() || read == 0 {
                    break;
                }
            }
            chunk.truncate(filled);
            let start = self.at;
            if filled > 0 {
                self.at = start.after(filled);
                return Ok(Some(start));
            }
            (self.at, self.open) = (Position { segment: start.segment + 1, offset: 0 }, None);
        }
        Ok(None)
    }
}

pub(crate) fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr(b'\n', bytes).map_or(bytes.len(), |end| end + 1)
}

/// Lines, with their line ends, from some position on.
pub(crate) struct Lines<'a> {
    chunks: Chunks<'a>,
    chunk: Vec<u8>,
    start: Position,
    used: usize,
}

impl Snapshot {
    pub fn lines(&self, from: Position) -> Lines<'_> {
        Lines { chunks: Chunks { snapshot: self, open: None, at: from }, chunk: Vec::new(), start: from, used: 0 }
    }

    /// The lines that follow entry `seq`, or all of them for 0.
    #[cfg(feature = "fleet")]
    pub fn lines_after(&self, seq: u64) -> Result<Lines<'_>, Error> {
        if seq == 0 {
            return Ok(self.lines(Position::default()));
        }
        let mut lines = self.lines(self.line(seq)?.0);
        lines.next()?;
        Ok(lines)
    }
}

impl Lines<'_> {
    pub fn next(&mut self) -> Result<Option<(Position, &[u8])>, Error> {
        if self.used == self.chunk.len() {
            // Most callers want a line or two; reads grow for those that go on.
            let size = (2 * self.chunk.len()).clamp(4 << 10, 256 << 10);
            self.used = 0;
            let Some(start) = self.chunks.next(&mut self.chunk, size)? else {
                self.chunk.clear();
                return Ok(None);
            };
            self.start = start;
        }
        let (position, rest) = (self.start.after(self.used), &self.chunk[self.used..]);
        let line = &rest[..line_length(rest)];
        self.used += line.len();
        Ok(Some((position, line)))
    }
}

/// Runs `examine` on every line from `from` on, in parallel, and `visit` on the results in the ledger's order.
pub(crate) fn scan<T>(
    snapshot: &Snapshot,
    from: Position,
    examine: impl Fn(&[u8]) -> T + Sync,
    visit: impl FnMut(Position, &[u8], &mut T) + Send,
) -> Result<(), Error> {
    const CHUNK: usize = 256 << 10;
    // Short lines are damage, and a chunk full of them must not swell into as many results.
    const EXAMINED_AHEAD: usize = 1024;
    // Stands for the turn once a thread has panicked, so that no other waits for it.
    const ABANDONED: u64 = u64::MAX;

    let source = Mutex::new((Chunks { snapshot, open: None, at: from }, 0u64));
    let (sink, turn_changed) = (Mutex::new((visit, 0u64)), Condvar::new());
    let total =
        snapshot.progress.as_ref().map_or(0, |_| snapshot.metadata().skip(from.segment).map(|file| file.len()).sum());
    let done = AtomicU64::new(from.offset);
    let report = |done| snapshot.progress.iter().for_each(|progress| (progress.0)(done, total));
    let work = || -> Result<(), Error> {
        let _on_panic = OnPanic(|| {
            sink.lock().unwrap_or_else(PoisonError::into_inner).1 = ABANDONED;
            turn_changed.notify_all();
        });
        let (mut chunk, mut examined) = (Vec::new(), Vec::new());
        loop {
            let (mut position, turn) = {
                let (chunks, turns) = &mut *source.lock().unwrap_or_else(PoisonError::into_inner);
                let Some(start) = chunks.next(&mut chunk, CHUNK)? else { return Ok(()) };
                *turns += 1;
                (start, *turns - 1)
            };
            let (mut rest, mut my_turn) = (&chunk[..], None);
            while !rest.is_empty() {
                let mut ahead = rest;
                while !ahead.is_empty() && examined.len() < EXAMINED_AHEAD {
                    let line = ahead.split_off(..line_length(ahead)).unwrap_or_default();
                    examined.push((line.len(), examine(line)));
                }
                let (visit, now) = &mut **my_turn.get_or_insert_with(|| {
                    let sink = sink.lock().unwrap_or_else(PoisonError::into_inner);
                    turn_changed.wait_while(sink, |(_, now)| *now < turn).unwrap_or_else(PoisonError::into_inner)
                });
                if *now == ABANDONED {
                    return Ok(());
                }
                for (length, result) in &mut examined {
                    visit(position, rest.split_off(..*length).unwrap_or_default(), result);
                    position = position.after(*length);
                }
                examined.clear();
            }
            report(done.fetch_add(chunk.len() as u64, Relaxed));
            if let Some(mut sink) = my_turn {
                sink.1 += 1;
            }
            turn_changed.notify_all();
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    let scanned = std::thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        work().and(
            helpers
                .into_iter()
                .try_for_each(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        )
    });
    report(total);
    scanned
}

struct OnPanic<F: Fn()>(F);

impl<F: Fn()> Drop for OnPanic<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_one_thread_ends_the_scan() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, ["first\n", &"line\n".repeat(500_000)].concat()).unwrap();
        let snapshot = Snapshot::at(file.path()).unwrap();
        let run = || scan(&snapshot, Position::default(), |line| assert_ne!(line, b"first\n"), |_, _, ()| {});
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
    }
}
