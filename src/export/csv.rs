//! A row for each call, safe to open in a spreadsheet.

use std::io::Write;

use crate::BoxError;
use crate::read::{Filter, Integrity, Reader, Row};
use crate::text::harmless;

/// A spreadsheet's cell holds 32,767 characters.
const MOST_BYTES: usize = 32_000;

const COLUMNS: [&str; 18] = [
    "seq",
    "time_utc",
    "type",
    "tool",
    "outcome",
    "duration_us",
    "session",
    "agent",
    "rule",
    "arguments",
    "result",
    "error",
    "actor",
    "host",
    "trace_id",
    "result_seq",
    "entry_hash",
    "integrity",
];

/// Writes the rows that `filter` keeps, and returns how many of them are damaged.
pub fn write_csv(out: &mut (dyn Write + Send), reader: &Reader, filter: &Filter) -> Result<u64, BoxError> {
    // Without the mark, Excel reads UTF-8 as a local code page.
    out.write_all("\u{feff}".as_bytes())?;
    // Every cell is quoted, so that a spreadsheet that splits on semicolons finds no formula after one.
    let mut table = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(out);
    let mut write = |cells: [String; 18]| {
        table.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => BoxError::from(cause),
            other => format!("{other:?}").into(),
        })
    };
    let mut damaged = 0;
    write(COLUMNS.map(Into::into))?;
    reader.each(filter, |row| {
        damaged += u64::from(row.entry.is_damaged());
        write(cells(&row).map(inert))
    })?;
    table.flush()?;
    Ok(damaged)
}

fn cells(row: &Row) -> [String; 18] {
    fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let (call, result) = (&row.entry.prefix, row.result.as_ref());
    let integrity = match row.doubt() {
        Some(Integrity::Damaged(how)) => {
            let mut cells: [String; 18] = Default::default();
            (cells[0], cells[4], cells[17]) =
                (text(Some(call.seq).filter(|seq| *seq > 0)), "damaged".into(), format!("damaged: {how}"));
            return cells;
        }
        Some(_) => "unchecked",
        None => "sound",
    };
    let absent = |entry: &crate::read::Entry| entry.body_absent.map(|absence| format!("({absence})"));
    [
        call.seq.to_string(),
        call.timestamp_utc.to_string(),
        call.event_type.to_string(),
        text(call.tool.as_ref()),
        text(call.tool.as_ref().map(|_| row.state())),
        text(row.took()),
        call.session_id.to_string(),
        text(call.agent.as_ref()),
        text(call.rule_id.as_ref()),
        row.entry.content("arguments").map_or_else(|| row.gist(), |arguments| arguments.to_string()),
        text(result.and_then(|result| {
            absent(result)
                .or_else(|| Some(result.content("result").or_else(|| result.content("result_start"))?.to_string()))
        })),
        text(
            result
                .map_or_else(|| row.entry.content("reason"), |result| result.content("error"))
                .map(|error| error.to().unwrap_or_else(|_| error.to_string())),
        ),
        text(call.actor.as_ref()),
        text(call.host.as_ref()),
        text(call.trace_id),
        text(result.map(|result| result.prefix.seq)),
        row.entry.hash.to_string(),
        integrity.into(),
    ]
}

/// A leading apostrophe keeps a spreadsheet from taking the cell for a formula.
fn inert(cell: String) -> String {
    let safe = harmless(&cell[..cell.floor_char_boundary(MOST_BYTES)]);
    let is_formula = safe.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_cut = cell.len().max(safe.len()) > MOST_BYTES;
    [if is_formula { "'" } else { "" }, &safe[..safe.floor_char_boundary(MOST_BYTES)], if is_cut { "…" } else { "" }]
        .concat()
}
