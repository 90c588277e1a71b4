//! The choices made when a ledger is opened.

use std::path::Path;
use std::sync::Arc;

use super::drafts::Origin;
use super::pending::DrainOnDrop;
use super::{Core, Recorder};
use crate::entry::Mode;
use crate::ledger::{Opening, Queue, Writer};
use crate::limits::MAX_NAME;
use crate::redact::Redactor;
use crate::{Error, Home, text};

/// Builds a [`Recorder`].
#[derive(Debug, Default)]
#[must_use]
pub struct RecorderBuilder {
    home: Option<Home>,
    opening: Opening,
    segment_bytes: Option<u64>,
}

impl RecorderBuilder {
    /// Takes keys, known heads and settings from `home`, not from [`Home::from_env`].
    pub fn home(self, home: Home) -> Self {
        Self { home: Some(home), ..self }
    }

    /// Names a new ledger's case. An existing ledger must have this case id.
    pub fn case_id(mut self, case_id: impl AsRef<str>) -> Self {
        self.opening.case_id = Some(case_id.as_ref().into());
        self
    }

    /// Sets a new ledger's mode. An existing ledger must have this mode.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.opening.mode = Some(mode);
        self
    }

    /// Closes a segment once it holds this many bytes. The default is 64 MiB.
    pub fn segment_bytes(self, bytes: u64) -> Self {
        Self { segment_bytes: Some(bytes), ..self }
    }

    /// Sets any ledger in the folder aside, and starts a successor that says what was found.
    pub fn replace(mut self) -> Self {
        self.opening.replace = true;
        self
    }

    /// Opens the ledger in `dir`, starting one if there is none.
    pub fn open(self, dir: impl AsRef<Path>) -> Result<Recorder, Error> {
        let mut home = self.home.map_or_else(Home::from_env, Ok)?;
        home.settings.segment_bytes = self.segment_bytes.or(home.settings.segment_bytes);
        let redactor = Redactor::default();
        if let Some(case_id) = &self.opening.case_id
            && (case_id.trim().is_empty() || case_id.len() > MAX_NAME || case_id.contains(text::is_active))
        {
            return Err(Error::Usage(format!("a case id is 1 to {MAX_NAME} bytes of printable text; choose another")));
        }
        let (writer, is_new) = Writer::open(dir.as_ref(), home, &self.opening)?;
        let (dir, origin) = (writer.dir().to_owned(), Origin::here(&redactor, writer.context()));
        let queue = Queue::new(writer);
        let drain = Arc::new(DrainOnDrop(queue.clone()));
        Ok(Recorder { core: Arc::new(Core { dir, is_new, queue, redactor, origin }), drain })
    }
}
