//! `callseal log`

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use callseal::entry::Timestamp;
use callseal::read::{Filter, Reader, Row, ledgers_in};
use callseal::{BoxError, Home};

use crate::filters::Filters;
use crate::table::Table;
use crate::terminal::{print, read_secret, say};
use crate::{Options, Outcome};

#[derive(clap::Args)]
pub struct Log {
    /// A ledger, or a folder of ledgers [default: the ledger in use]
    path: Option<PathBuf>,
    /// How many rows to list, counting back from the newest [default: 20, or all that a filter finds]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// List every row
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on to list each row as it ends
    #[arg(short, long)]
    follow: bool,
    /// Print a line of JSON for each row
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
    /// That a secret passed through; the secret is read from standard input
    #[arg(long)]
    secret: bool,
}

struct Search {
    home: Home,
    filter: Filter,
    secret: Option<String>,
}

impl Log {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let path = options.named_or_ledger(self.path, &home)?;
        let search = Search { home, filter: self.filters.build()?, secret: self.secret.then(read_secret).transpose()? };
        let limit = self.limit.or((!self.all && search.keeps_all()).then_some(20));
        let replicas = ledgers_in(&path, &search.home);
        print(|out| {
            let (mut table, mut ends) = (Table::new(out, self.json), Vec::new());
            let mut merged = Vec::<(Timestamp, &Path, Row)>::new();
            for ledger in &replicas {
                // A damaged row has no time of its own, so it stays beside the row before it.
                let mut time = Timestamp::default();
                let listed = search.list(ledger, limit, &mut |row| {
                    time = if row.entry.is_damaged() { time } else { row.entry.prefix.timestamp_utc };
                    merged.push((time, ledger, row));
                    Ok(())
                });
                let unread = |error: BoxError| match error.downcast_ref() {
                    Some(callseal::Error::NoLedger(_)) => {
                        say(format_args!("the entries of {} are gone; run `callseal verify`", ledger.display()))
                    }
                    _ => say(error),
                };
                ends.push((ledger.clone(), listed.map_err(unread).unwrap_or_default()));
            }
            merged.sort_by_key(|(time, ..)| *time);
            let older = merged.len().saturating_sub(limit.unwrap_or(usize::MAX));
            let shown =
                merged.iter().enumerate().filter(|(index, (.., row))| *index >= older || row.entry.is_damaged());
            shown.into_iter().try_for_each(|(_, (_, ledger, row))| table.add(row, Some(ledger)))?;
            if replicas.is_empty() {
                ends.push((path.clone(), search.list(&path, limit, &mut |row| table.add(&row, None))?));
            }
            if self.follow { search.follow(&path, ends, &mut table) } else { table.end() }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Search {
    fn keeps_all(&self) -> bool {
        self.filter.is_empty() && self.secret.is_none()
    }

    fn secret_test(&self, reader: &Reader) -> Result<impl Fn(&Row) -> bool + use<>, BoxError> {
        let test = self.secret.as_ref().map(|secret| reader.passed_through(secret)).transpose()?;
        Ok(move |row: &Row| row.entry.is_damaged() || test.as_ref().is_none_or(|test| test(row)))
    }

    /// Returns the ledger's last `seq`.
    fn list(
        &self,
        ledger: &Path,
        limit: Option<usize>,
        add: &mut (dyn FnMut(Row) -> Result<(), BoxError> + Send),
    ) -> Result<u64, BoxError> {
        let reader = crate::options::open_reader(ledger, &self.home)?;
        let has_secret = self.secret_test(&reader)?;
        match limit {
            Some(limit) if self.keeps_all() => reader.last(limit, Row::is_listed)?.try_for_each(|row| add(row?))?,
            Some(limit) => {
                let mut newest = VecDeque::new();
                reader.each(&self.filter, |row| {
                    newest.extend(has_secret(&row).then_some(row));
                    newest.drain(..newest.len().saturating_sub(limit));
                    Ok::<_, BoxError>(())
                })?;
                newest.into_iter().try_for_each(add)?;
            }
            None => reader.each(&self.filter, |row| if has_secret(&row) { add(row) } else { Ok(()) })?,
        }
        Ok(reader.end()?)
    }

    fn follow(&self, path: &Path, mut ends: Vec<(PathBuf, u64)>, table: &mut Table<'_>) -> Result<(), BoxError> {
        let mut ends: std::collections::BTreeMap<_, _> = ends.drain(..).collect();
        loop {
            table.out.flush()?;
            if crate::terminal::reader_leaves_within(200) {
                return Ok(());
            }
            ledgers_in(path, &self.home).into_iter().for_each(|ledger| _ = ends.entry(ledger).or_default());
            for (ledger, seen) in &mut ends {
                let Ok(reader) = Reader::open(ledger, &self.home) else { continue };
                let end = reader.end()?;
                if end < *seen {
                    say(format_args!(
                        "{} went back from entry {seen} to {end}; run `callseal verify`",
                        ledger.display()
                    ));
                } else if end > *seen {
                    let has_secret = self.secret_test(&reader)?;
                    for row in reader.ended_after(*seen)? {
                        Some(row?)
                            .filter(|row| self.filter.keeps(row) && has_secret(row))
                            .map(|row| table.add(&row, (ledger != path).then_some(ledger)))
                            .transpose()?;
                    }
                }
                *seen = end;
            }
        }
    }
}
