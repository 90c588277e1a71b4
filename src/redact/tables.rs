//! Finds the secrets in a column whose heading names them: CSV, and what SQL clients and Markdown draw with bars.

use std::ops::Range;

use super::looks::{is_random, is_stand_in, is_word, run_of};
use super::names::{Name, classify};
use super::shapes::Scan;

const LONGEST_HEADING: usize = 1024;
const LONGEST_ROW: usize = 64 << 10;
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
    let (names, _) = row_at(scan.text, start, between);
    let next_line = scan.ahead(heading.end, 8).trim_ascii_start();
    let is_ruled = between == b'|' && next_line.windows(2).any(|start| matches!(start, b"--" | b"-|" | b":-"));
    // Code indents its lists, and has a space or the line's end after a comma. A column of row numbers has no name.
    let is_tight = |(column, name): (usize, &Range<usize>)| {
        let is_command = between == b'|' && scan.text[name.clone()].contains(&b' ');
        (column == 0 || !name.is_empty()) && !scan.text[..name.start].ends_with(b" ") && !is_command
    };
    (is_ruled || names.iter().enumerate().all(is_tight)).then_some(())?;
    let (text, own_names) = (scan.text, scan.names);
    let kind_of = |name: &Range<usize>| match classify(&text[name.clone()], own_names) {
        Some(Name::Sure(kind)) if kind != "auth_user" => Some(kind),
        _ => None,
    };
    let columns: Vec<_> = names.iter().map(kind_of).collect();
    columns.iter().any(Option::is_some).then_some(())?;
    let (mut end, mut gap, mut was_broken) = (heading.end, 0, false);
    while gap < LONGEST_GAP {
        let start = end + memchr::memchr(b'\n', scan.ahead(end, 2))? + 1;
        let row;
        (row, end) = row_at(text, start, between);
        let is_rule = end > start && text[start..end].iter().all(|byte| b"-+|: ".contains(byte));
        let fits = is_rule || row.len() == columns.len();
        was_broken |= !fits;
        // The next table has columns of its own.
        if was_broken && row.iter().any(|cell| kind_of(cell).is_some() && !is_secret(&text[cell.clone()])) {
            break;
        }
        if !fits {
            gap += 1;
            continue;
        }
        (gap, scan.tables_through) = (0, end);
        for (cell, kind) in row.into_iter().zip(&columns) {
            if let Some(kind) = kind.filter(|_| !is_rule && is_secret(&text[cell.clone()])) {
                scan.add(cell, kind);
            }
        }
    }
    None
}

/// A bar is also a pipe, so what could be a program's name or path stays.
fn is_secret(cell: &[u8]) -> bool {
    let has = |kind: fn(&u8) -> bool| cell.iter().any(kind);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && !cell.contains(&b'/');
    let is_one_word = !cell.iter().any(|byte| *byte <= b' ' || b";&<>()`[{".contains(byte));
    cell.len() >= 8 && is_one_word && (is_mixed || is_random(cell)) && !is_stand_in(cell)
}

/// Each cell of the row at `start`, without its padding and quotes, and where the row ends.
fn row_at(text: &[u8], mut start: usize, between: u8) -> (Vec<Range<usize>>, usize) {
    let is_padding = |byte: u8| b" \"`".contains(&byte);
    let (text, mut cells) = (&text[..text.len().min(start + LONGEST_ROW)], Vec::new());
    loop {
        let unquoted = start + if between == b',' { quoted_length(&text[start..]) } else { 0 };
        let end = unquoted + run_of(&text[unquoted..], |byte| byte != between && !b"\r\n".contains(&byte));
        let first = start + run_of(&text[start..end], is_padding);
        cells.push(first..end - text[first..end].iter().rev().take_while(|&&byte| is_padding(byte)).count());
        if text.get(end) != Some(&between) {
            return (cells, end);
        }
        start = end + 1;
    }
}

/// A CSV cell in quotes may hold commas and line breaks. Any other quote, as in `27" screen`, is just a character.
fn quoted_length(cell: &[u8]) -> usize {
    let indent = run_of(cell, |byte| byte == b' ');
    if cell.get(indent) != Some(&b'"') {
        return 0;
    }
    let mut ends = memchr::memchr_iter(b'"', cell).skip(1).step_by(2).map(|quote| quote + 1);
    let end = ends.find(|&end| cell.get(end) != Some(&b'"'));
    end.filter(|&end| matches!(cell.get(end), None | Some(b',' | b'\r' | b'\n'))).unwrap_or(0)
}
