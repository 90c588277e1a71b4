//! One web page about a ledger, as a file or served live. The page only draws; every verdict is made here.

mod calls;
mod overview;
mod page;
mod server;

use std::path::{Path, PathBuf};

pub use page::write_report;
pub use server::Viewer;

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
    /// The ledger or bundle at `path`.
    pub fn at(path: &Path, home: Home, options: Options) -> Self {
        Self { path: path.to_owned(), home, options }
    }

    fn verify(&self) -> Result<Report, Error> {
        verify_with(&self.path, &self.home, &self.options, |_, _| {})
    }

    /// `None` if no entry is left, which the verdict explains.
    fn reader(&self) -> Result<Option<Reader>, Error> {
        match Reader::open(&self.path, &self.home) {
            Err(Error::NoLedger(_)) => Ok(None),
            reader => reader.map(Some),
        }
    }
}

fn each_row(
    reader: Option<&Reader>,
    filter: &Filter,
    visit: impl FnMut(Row) -> Result<(), BoxError> + Send,
) -> Result<(), BoxError> {
    reader.map_or(Ok(()), |reader| reader.each(filter, visit))
}
