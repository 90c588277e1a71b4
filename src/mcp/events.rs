//! Finds the whole events in a stream of server-sent events, and leaves their bytes as they are.

/// Bytes of a stream that have not been handed on yet.
#[derive(Default)]
pub(super) struct Events {
    held: Vec<u8>,
    /// Where the next event starts, where its last line does, and how far that has been searched.
    start: usize,
    line: usize,
    searched: usize,
    /// A line feed right after a carriage return ends no line of its own.
    after_return: bool,
}

impl Events {
    pub fn push(&mut self, bytes: &[u8]) {
        let done = std::mem::take(&mut self.start);
        self.held.drain(..done);
        (self.line, self.searched) = (self.line - done, self.searched - done);
        self.held.extend_from_slice(bytes);
    }

    /// The next event with its blank line. A comment between events comes at once, as it keeps the stream alive.
    pub fn next(&mut self) -> Option<&[u8]> {
        loop {
            let Some(at) = memchr::memchr2(b'\r', b'\n', &self.held[self.searched..]).map(|at| self.searched + at)
            else {
                self.searched = self.held.len();
                return None;
            };
            let (line, is_pair) = (self.line, self.held[at..].starts_with(b"\r\n"));
            let is_second_half = self.after_return && at == line && self.held[at] == b'\n';
            self.after_return = self.held[at] == b'\r' && !is_pair;
            self.line = at + 1 + usize::from(is_pair);
            self.searched = self.line;
            if (at == line && !is_second_half) || (line == self.start && (is_second_half || self.held[line] == b':')) {
                return Some(&self.held[std::mem::replace(&mut self.start, self.line)..self.line]);
            }
        }
    }

    /// The start of an event that has not ended.
    pub fn rest(&self) -> &[u8] {
        &self.held[self.start..]
    }
}

fn lines(event: &[u8]) -> impl Iterator<Item = &[u8]> {
    event
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(event)
        .split(|byte| matches!(byte, b'\r' | b'\n'))
        .filter(|line| !line.is_empty())
}

pub(super) fn data(event: &[u8]) -> Vec<u8> {
    lines(event).filter_map(|line| line.strip_prefix(b"data:")).collect::<Vec<_>>().join(&b'\n')
}

/// `event` with other data. Its `id` and `retry` stay, as a client resumes by them.
pub(super) fn with_data(event: &[u8], data: &str) -> Vec<u8> {
    let kept = lines(event).filter(|line| !line.starts_with(b"data:")).flat_map(|line| [line, b"\n"]);
    let data = data.lines().flat_map(|line| [b"data: ", line.as_bytes(), b"\n"]);
    kept.chain(data).chain([&b"\n"[..]]).flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_ends_and_any_cuts_give_the_same_events_and_bytes() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let end = ["\n", "\r", "\r\n"][random.usize(..3)];
            let stream =
                ": hi\nid: 1\ndata:\n\nevent: message\ndata:{\n: within\ndata:}\n\n\ndata:2\n\n".replace('\n', end);
            let (mut events, mut rest, mut bytes, mut found) =
                (Events::default(), stream.as_bytes(), Vec::new(), Vec::new());
            while !rest.is_empty() {
                events.push(rest.split_off(..random.usize(1..=rest.len().min(9))).unwrap());
                while let Some(event) = events.next() {
                    bytes.extend_from_slice(event);
                    found.extend(Some(data(event)).filter(|data| !data.is_empty()));
                }
            }
            assert_eq!((&bytes[..], found), (stream.as_bytes(), vec![b"{\n}".to_vec(), b"2".to_vec()]));
        }
    }
}
