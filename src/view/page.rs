//! The page itself, and the report that carries its data along.

use std::io::Write;

use base64::Engine;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::calls::Calls;
use super::overview::Overview;
use super::{Source, Subject};
use crate::BoxError;
use crate::read::Filter;
use crate::verify::Status;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str =
    concat!(include_str!("draw.js"), include_str!("calls.js"), include_str!("live.js"), include_str!("main.js"));

/// A browser opens a file of this many rows in a few seconds.
const MOST_ROWS: u64 = 100_000;
const ROOM_FOR_BODIES: u64 = 32 << 20;
const BATCH: usize = 500;

/// The page's start and end. Its policy lets only its own style and script run, and nothing load.
pub(super) fn frame(is_live: bool) -> (String, String) {
    let digest = |text: &str| base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; base-uri 'none'; form-action 'none'{}",
        digest(STYLE),
        digest(SCRIPT),
        if is_live { "; connect-src 'self'" } else { "" }
    );
    (
        include_str!("page.html").replace("{policy}", &policy).replace("{style}", STYLE),
        format!("<script>{SCRIPT}</script>\n"),
    )
}

impl Subject {
    pub(super) fn overview(&self, source: &Source, filter: &Filter) -> Result<Overview, BoxError> {
        let mut overview = Overview::new(self.verify()?, filter);
        // Where the page was made is nobody's business.
        overview.report.path = overview.report.path.file_name().unwrap_or_default().into();
        if let Source::Ledger(reader) = source {
            overview.evidence = reader.evidence().unwrap_or_default();
        }
        self.each_row(source, &Filter::default(), |row| {
            overview.note_custody(&row);
            filter.keeps(&row).then(|| overview.count(&row));
            Ok(())
        })?;
        Ok(overview)
    }
}

/// Writes the page as one file that loads nothing from outside. Returns the verdict that it shows.
pub fn write_report(out: &mut (dyn Write + Send), subject: &Subject, filter: &Filter) -> Result<Status, BoxError> {
    let source = subject.open()?;
    let (overview, (start, end)) = (subject.overview(&source, filter)?, frame(false));
    if matches!(source, Source::Nothing) && overview.report.status != Status::Damaged {
        return Err(crate::Error::NoLedger(subject.path.clone()).into());
    }
    out.write_all(start.as_bytes())?;
    write_data(out, "overview", &overview)?;
    let room = (ROOM_FOR_BODIES / 2 / overview.rows.clamp(1, MOST_ROWS)).clamp(500, 256 << 10) as usize;
    let (mut calls, mut seen, mut left_out) = (Calls::default(), 0, 0);
    subject.each_row(&source, filter, |row| {
        seen += 1;
        // Damage is listed wherever it lies, unless there is a flood of it.
        if seen + MOST_ROWS > overview.rows || (row.entry.is_damaged() && seen - left_out < MOST_ROWS) {
            calls.add(&row, room, &subject.home);
        } else {
            left_out += 1;
        }
        if calls.len() == BATCH { write_data(out, "calls", &std::mem::take(&mut calls)) } else { Ok(()) }
    })?;
    write_data(out, "calls", &calls)?;
    write_data(out, "left-out", &left_out)?;
    out.write_all(end.as_bytes())?;
    Ok(overview.report.status)
}

/// With every `<` escaped, nothing in the data can end its element.
fn write_data(out: &mut dyn Write, name: &str, data: &impl Serialize) -> Result<(), BoxError> {
    let json = serde_json::to_string(data)?.replace('<', "\\u003c");
    Ok(writeln!(out, "<script type=\"application/json\" data-is=\"{name}\">{json}</script>")?)
}
