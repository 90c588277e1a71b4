//! Finds the secrets in a column whose heading names them: CSV, and what SQL clients and Markdown draw with bars.

use std::ops::Range;

use super::looks::{is_random, is_stand_in, is_word, run_of};
use super::names::{Name, classify};
use super::shapes::Scan;

const LONGEST_HEADING: usize = 1024;
/// How many blank or ragged lines in a row end a table.
const LONGEST_GAP: usize = 4;

/// Reads the table whose heading has a name that ends at `end`, if that line is one.
pub(super) fn under_heading(scan: &mut Scan<'_>, end: usize) -> Option<()> {
    let is_heading_byte = |byte: u8| is_word(byte) || b" ,|\t\"-.()/#%".contains(&byte);
    let start = (end > scan.tables_through).then(|| scan.back(end, LONGEST_HEADING, is_heading_byte))?;
    let heading = start..end + run_of(scan.ahead(end, LONGEST_HEADING), is_heading_byte);
    scan.tables_through = heading.end;
    matches!(scan.text[..start], [] | [.., b'\n'] | [.., 0xef, 0xbb, 0xbf]).then_some(())?;
    matches!(scan.ahead(heading.end, 1), b"\n" | b"\r").then_some(())?;
    let between = b"|,\t".iter().copied().find(|byte| scan.text[heading.clone()].contains(byte))?;
    let names = cells(scan.text, heading.clone(), between);
    let next_line = scan.ahead(heading.end, 8).trim_ascii_start();
    let is_ruled = between == b'|' && next_line.windows(2).any(|start| matches!(start, b"--" | b"-|" | b":-"));
    // Code indents its lists, and has a space or the line's end after a comma. A column of row numbers has no name.
    let is_tight = |(column, name): (usize, &Range<usize>)| {
        (column == 0 || !name.is_empty()) && !scan.text[..name.start].ends_with(b" ")
    };
    (is_ruled || names.iter().enumerate().all(is_tight)).then_some(())?;
    let (text, own_names) = (scan.text, scan.names);
    let kind_of = |name: &Range<usize>| match classify(&text[name.clone()], own_names) {
        Some(Name::Sure(kind)) if kind != "auth_user" => Some(kind),
        _ => None,
    };
    let columns: Vec<_> = names.iter().map(kind_of).collect();
    columns.iter().any(Option::is_some).then_some(())?;
    let (mut line, mut gap) = (heading, 0);
    while gap < LONGEST_GAP {
        let start = line.end + memchr::memchr(b'\n', scan.ahead(line.end, 2))? + 1;
        line = start..start + row_length(scan.ahead(start, 64 << 10), between);
        let row = cells(text, line.clone(), between);
        let is_rule = !line.is_empty() && text[line.clone()].iter().all(|byte| b"-+|: ".contains(byte));
        let fits = is_rule || row.len() == columns.len();
        // The next table has columns of its own.
        if (gap > 0 || !fits) && row.iter().any(|cell| kind_of(cell).is_some() && !is_secret(&text[cell.clone()])) {
            break;
        }
        if !fits {
            gap += 1;
            continue;
        }
        (gap, scan.tables_through) = (0, line.end);
        for (cell, kind) in row.into_iter().zip(&columns) {
            if let Some(kind) = kind.filter(|_| !is_rule && is_secret(&text[cell.clone()])) {
                scan.add(cell, kind);
            }
        }
    }
    None
}

/// In CSV, a cell in quotes may hold line breaks.
fn row_length(text: &[u8], between: u8) -> usize {
    let mut is_quoted = false;
    let ends_row = |byte: &u8| {
        is_quoted ^= between == b',' && *byte == b'"';
        !is_quoted && b"\r\n".contains(byte)
    };
    text.iter().position(ends_row).unwrap_or(text.len())
}

/// A bar is also a pipe, so what could be a program's name or path stays.
fn is_secret(cell: &[u8]) -> bool {
    let has = |kind: fn(&u8) -> bool| cell.iter().any(kind);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && !cell.contains(&b'/');
    let is_one_word = !cell.iter().any(|byte| b" ;&<>()`[{".contains(byte));
    cell.len() >= 8 && is_one_word && (is_mixed || is_random(cell)) && !is_stand_in(cell)
}

/// Each cell of `line`, without its padding and quotes.
fn cells(text: &[u8], line: Range<usize>, between: u8) -> Vec<Range<usize>> {
    let is_padding = |byte: u8| b" \"`".contains(&byte);
    let (mut cells, mut start, mut is_quoted) = (Vec::new(), line.start, false);
    for at in line.start..=line.end {
        is_quoted ^= between == b',' && at < line.end && text[at] == b'"';
        if at == line.end || (text[at] == between && !is_quoted) {
            let first = start + run_of(&text[start..at], is_padding);
            cells.push(first..at - text[first..at].iter().rev().take_while(|&&byte| is_padding(byte)).count());
            start = at + 1;
        }
    }
    cells
}
