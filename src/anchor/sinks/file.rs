//! Checkpoints, one after another, in a file.

use std::fs;
use std::path::{Path, PathBuf};

use super::shown_now;
use crate::anchor::{AnchorSink, Held, Publication, Stored, Trust};
use crate::error::During;
use crate::{BoxError, disk};

pub(crate) struct FileSink(PathBuf);

impl FileSink {
    pub fn new(path: &str) -> Self {
        let path =
            crate::paths::without_tilde(path, std::env::home_dir().as_deref()).unwrap_or_else(|| path.to_owned());
        let file = if Path::new(&path).is_dir() || path.ends_with('/') {
            Path::new(&path).join("callseal-anchors.txt")
        } else {
            path.into()
        };
        Self(std::path::absolute(&file).unwrap_or(file))
    }
}

impl AnchorSink for FileSink {
    fn name(&self) -> String {
        self.0.to_string_lossy().into_owned()
    }

    /// A missing folder is an error, since it may be a drive that is not mounted.
    fn publish(&self, publication: &Publication<'_>) -> Result<Vec<u8>, BoxError> {
        disk::append(&self.0, &publication.checkpoint.to_string())?;
        Ok(Vec::new())
    }

    fn fetch(&self, origin: &str, _: Vec<Stored>) -> Result<Vec<Result<Held, String>>, BoxError> {
        // The lock keeps a checkpoint that is being added from being seen in half.
        let _lock = fs::File::open(&self.0).and_then(|file| file.lock_shared().map(|()| file));
        let mut found = shown_now(&fs::read(&self.0).during("read", &self.0)?, &Trust::Weak);
        // Several ledgers may share a file.
        found.retain(|held| held.as_ref().map_or(true, |held| held.checkpoint.origin == origin));
        Ok(found)
    }

    fn is_remote(&self) -> bool {
        false
    }
}
