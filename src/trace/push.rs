//! Sends the spans of calls that are already in a ledger.

use std::fs;
use std::time::Duration;

use super::Endpoint;
use super::span::Batch;
use crate::read::{Entry, Integrity, Reader, Row};
use crate::{Case, Error, Home, disk};

const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// What [`push`] sent.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Pushed {
    /// How many spans.
    pub spans: u64,
    /// How many more the collector refused to keep. OTLP forbids sending those again.
    pub rejected: u64,
    /// The entry that the next push goes on after.
    pub through: u64,
}

/// Sends a span for each call that has ended since the last push to this collector, or since the
/// start if `from_start`. The spans have the ids that live ones would.
///
/// Progress is kept in `home` after each batch, so after an error the next push resumes.
pub fn push(reader: &Reader, home: &Home, from_start: bool) -> Result<Pushed, Error> {
    let (case, endpoint) = destination(reader, home)?;
    let name = format!("{}-{:.16}", case.ledger_id, endpoint.identity());
    let mark = home.folder("pushed").map(|folder| folder.join(name));
    let resumed =
        mark.as_ref().filter(|_| !from_start).and_then(|mark| fs::read_to_string(mark).ok()?.trim().parse().ok());
    let mut pushed = Pushed { spans: 0, rejected: 0, through: resumed.unwrap_or(0) };

    let is_call = |row: &Row| row.entry.prefix.tool.is_some() || row.entry.is_damaged();
    let calls = reader.ended_after(pushed.through)?.filter(|row| row.as_ref().map_or(true, is_call));
    let (mut rows, mut batch) = (calls.peekable(), Batch::default());
    while let Some(row) = rows.next().transpose()? {
        batch.add(case.ledger_id, sound(&row)?, endpoint.content);
        if batch.is_full() || !matches!(rows.peek(), Some(Ok(next)) if sound(next).is_ok()) {
            let count = batch.len() as u64;
            let rejected = send(
                &endpoint,
                &mut batch,
                &format!("Spans sent before that: {}. Run it again to go on", pushed.spans),
            )?;
            pushed = Pushed {
                spans: pushed.spans + count.saturating_sub(rejected),
                rejected: pushed.rejected + rejected,
                through: row.last().prefix.seq,
            };
            if let Some(mark) = &mark {
                disk::create_dirs(&mark.with_file_name(""))?;
                disk::replace(mark, pushed.through.to_string().as_bytes())?;
            }
        }
    }
    Ok(pushed)
}

/// Sends the span of the call that entry `seq` belongs to, and keeps no progress.
pub fn push_one(reader: &Reader, home: &Home, seq: u64) -> Result<(), Error> {
    let (case, endpoint) = destination(reader, home)?;
    let row = reader.row(seq)?.filter(|row| row.outcome().is_some());
    let row = row
        .ok_or_else(|| Error::Usage(format!("entry {seq} is not part of a call that has ended; see `callseal log`")))?;
    let mut batch = Batch::default();
    // This follows `run`, which has just sealed the call, from a process that may not reach the key.
    batch.add(
        case.ledger_id,
        sound(&row).or_else(|error| if row.entries().any(Entry::is_damaged) { Err(error) } else { Ok(&row) })?,
        endpoint.content,
    );
    match send(&endpoint, &mut batch, "Check it with `callseal doctor`")? {
        0 => Ok(()),
        _ => Err(Error::Remote("the collector rejected the span; its own log may say why".into())),
    }
}

fn destination<'a>(reader: &'a Reader, home: &Home) -> Result<(&'a Case, Endpoint), Error> {
    let case = reader.case()?;
    case.mode.allow_connection().map_err(|refusal| Error::Usage(refusal.into()))?;
    Ok((case, home.endpoint().unwrap_or(Err(Endpoint::UNNAMED.into())).map_err(Error::Usage)?))
}

fn sound(row: &Row) -> Result<&Row, Error> {
    let stop = |why: String| Err(Error::Usage(format!("nothing from here on was sent: {why}")));
    match row.doubt() {
        Some(Integrity::Damaged(how)) => stop(format!("the ledger is damaged ({how}); run `callseal verify`")),
        Some(Integrity::Unchecked(why)) => stop(format!("entry {} could not be checked: {why}", row.entry.prefix.seq)),
        _ => Ok(row),
    }
}

/// Returns how many spans the collector rejected for good.
fn send(endpoint: &Endpoint, batch: &mut Batch, next_step: &str) -> Result<u64, Error> {
    endpoint
        .send(&endpoint.encode(batch.take()), &PAUSES)
        .map_err(|refusal| Error::Remote(format!("{}. {next_step}", refusal.message)))
}
