//! One web page about a ledger, as a file or served live. The page only draws; every verdict is made here.

mod calls;
mod overview;
mod page;
mod server;
mod what_if;

use std::path::{Path, PathBuf};

pub use page::write_report;
pub use server::Viewer;

use crate::foreign::{Log, logs_in};
use crate::read::{Filter, Reader, Row};
use crate::verify::{Options, Report, verify_with};
use crate::{BoxError, Error, Home};

/// What a page is about, and the keys to check it with.
#[derive(Debug, Clone)]
pub struct Subject {
    path: PathBuf,
    home: Home,
    options: Options,
}

impl Subject {
    /// The ledger, bundle or foreign log at `path`.
    pub fn at(path: &Path, home: Home, options: Options) -> Self {
        Self { path: path.to_owned(), home, options }
    }

    fn verify(&self) -> Result<Report, Error> {
        verify_with(&self.path, &self.home, &self.options, |_, _| {})
    }

    fn open(&self) -> Result<Source, Error> {
        let mut logs = if self.options.vkey.is_some() { Vec::new() } else { logs_in(&self.path, &self.home)? };
        if let [first, _, ..] = &logs[..] {
            return Err(Error::Usage(format!(
                "a page shows one log, and these are several; name one, such as {}",
                first.path.display()
            )));
        }
        match logs
            .pop()
            .ok_or(())
            .map(Source::Foreign)
            .or_else(|()| Reader::open(&self.path, &self.home).map(|reader| Source::Ledger(reader.into())))
        {
            Err(Error::NoLedger(_)) => Ok(Source::Nothing),
            source => source,
        }
    }

    fn each_row(
        &self,
        source: &Source,
        filter: &Filter,
        mut visit: impl FnMut(Row) -> Result<(), BoxError> + Send,
    ) -> Result<(), BoxError> {
        match source {
            Source::Ledger(reader) => reader.each(filter, visit),
            Source::Foreign(log) => {
                let mut visited = Ok(());
                log.verify(
                    &self.home,
                    &self.options,
                    Some(&mut |row| {
                        if visited.is_ok() && filter.keeps(&row) {
                            visited = visit(row)
                        }
                    }),
                )?;
                visited
            }
            Source::Nothing => Ok(()),
        }
    }

    /// The newest `limit` rows that begin before entry `before`, oldest first.
    fn page(
        &self,
        before: Option<u64>,
        limit: usize,
        keep: impl Fn(&Row) -> bool + Sync,
    ) -> Result<Vec<Row>, BoxError> {
        let (source, mut rows) = (self.open()?, std::collections::VecDeque::new());
        if let Source::Ledger(reader) = &source {
            return Ok(reader.last_before(before, limit, keep)?.collect::<Result<_, _>>()?);
        }
        self.each_row(&source, &Filter::default(), |row| {
            rows.extend((before.is_none_or(|before| row.entry.prefix.seq < before) && keep(&row)).then_some(row));
            rows.drain(..rows.len().saturating_sub(limit));
            Ok(())
        })?;
        Ok(rows.into())
    }

    /// Differs after any change to the log's files.
    fn stamp(&self) -> Result<crate::entry::Hash, Error> {
        let states = |snapshot: &crate::ledger::Snapshot| {
            snapshot.metadata().map(|file| (file.len(), file.modified().ok())).collect()
        };
        let states: Vec<_> = match self.open()? {
            Source::Ledger(reader) => states(&reader.snapshot),
            Source::Foreign(log) => states(&log.snapshot),
            Source::Nothing => Vec::new(),
        };
        Ok(crate::entry::Hash::blake3(format!("{:?} {states:?}", self.path).as_bytes()))
    }
}

enum Source {
    Ledger(Box<Reader>),
    Foreign(Log),
    /// No entry is left, which the verdict explains.
    Nothing,
}
