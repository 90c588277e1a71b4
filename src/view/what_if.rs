//! Tampers with a copy in memory, and asks the verifier what it makes of that.

use std::str::FromStr;

use super::{Source, Subject};
use crate::entry::{Hash, Line};
use crate::foreign::Log;
use crate::ledger::{Position, Snapshot, Tip};
use crate::read::Reader;
use crate::verify::{Report, verify_copy};
use crate::{BoxError, Error};

const MOST_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// Changes the content of the entry on this line.
    Edit(usize),
    DropLast,
    /// Mends every link, as someone could who has what this process has.
    Rehash,
}

impl FromStr for Step {
    type Err = BoxError;

    fn from_str(text: &str) -> Result<Self, BoxError> {
        Ok(match text {
            "drop" => Self::DropLast,
            "rehash" => Self::Rehash,
            line => Self::Edit(line.parse().map_err(|_| "give an entry's number")?),
        })
    }
}

impl Subject {
    pub(super) fn what_if(&self, steps: &[Step]) -> Result<Report, BoxError> {
        let source = self.open()?;
        let (snapshot, content) = match &source {
            Source::Ledger(reader) => (&reader.snapshot, "body"),
            Source::Foreign(log) => (&log.snapshot, log.style.content()),
            Source::Nothing => return Err("there is no entry to change".into()),
        };
        let (mut lines, mut forged_end) = (lines_of(snapshot)?, None);
        for step in steps {
            match (*step, &source) {
                (Step::Edit(number), _) => edit(
                    lines.get_mut(number.wrapping_sub(1)).ok_or_else(|| format!("the copy has no entry {number}"))?,
                    content,
                )?,
                (Step::DropLast, _) => while lines.pop().is_some_and(|line| line.trim_ascii().is_empty()) {},
                (Step::Rehash, Source::Foreign(log)) => lines = log.rehashed(&lines, &self.home, &self.options)?,
                (Step::Rehash, Source::Ledger(reader)) => forged_end = Some(reseal(&mut lines, reader)?),
                (Step::Rehash, Source::Nothing) => {}
            }
        }
        let copy = snapshot.with_content(&lines.concat())?;
        Ok(match source {
            Source::Foreign(log) => Log { snapshot: copy, ignores_sidecar: steps.contains(&Step::Rehash), ..log }
                .verify(&self.home, &self.options, None)?,
            _ => verify_copy(&self.path, &copy, forged_end, &self.home, &self.options)?,
        })
    }
}

fn lines_of(snapshot: &Snapshot) -> Result<Vec<Vec<u8>>, Error> {
    if snapshot.metadata().map(|file| file.len()).sum::<u64>() > MOST_BYTES {
        return Err(Error::Limit(format!(
            "what-if works on a copy in memory, and this log is over {} MiB",
            MOST_BYTES >> 20
        )));
    }
    let (mut source, mut lines) = (snapshot.lines(Position::default()), Vec::new());
    while let Some((_, bytes)) = source.next()? {
        lines.push(bytes.to_vec());
    }
    Ok(lines)
}

/// Adds a member to the object named `content`.
fn edit(line: &mut Vec<u8>, content: &str) -> Result<(), BoxError> {
    let found = regex::bytes::Regex::new(&format!(r#""{content}"\s*:\s*\{{\s*"#))?.find(line).map(|found| found.end());
    let at = found.ok_or("that entry has no content to change; choose another")?;
    let member = format!("\"edited_{}\":true{}", line.len(), if line.get(at) == Some(&b'}') { "" } else { "," });
    line.splice(at..at, member.into_bytes());
    Ok(())
}

fn reseal(lines: &mut [Vec<u8>], reader: &Reader) -> Result<Tip, BoxError> {
    let mut tip = Tip { seq: 0, hash: Hash::default() };
    for bytes in lines {
        let line = Line::read(bytes).map_err(|flaw| format!("line {} cannot be rehashed: {flaw}", tip.seq + 1))?;
        let key = reader.key_of(&line).and_then(Result::ok);
        (*bytes, tip.hash) = line.resealed(bytes, &tip.hash, key.as_ref().map(|key| &key.mac));
        tip.seq += 1;
    }
    Ok(tip)
}
