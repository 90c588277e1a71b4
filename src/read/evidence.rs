//! A case's registered evidence, and the files that its calls made.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Integrity, Reader};
use crate::case::{FileDigest, Item, Registration};
use crate::entry::{EvidenceState, Line};
use crate::{Error, paths};

impl Reader {
    /// Each registered item, in the order of registration. It reads only the entries about evidence.
    pub fn evidence(&self) -> Result<Vec<Item>, Error> {
        let mut items = Vec::<Item>::new();
        let standing: Vec<_> = self
            .snapshot
            .standing(self.snapshot.latest()?.evidence, |prefix| prefix.last_evidence)
            .collect::<Result<_, _>>()?;
        for (position, _) in standing.into_iter().rev() {
            let entry = self.entry_at(position)?;
            let read = || {
                Some((
                    entry.prefix.item_id.as_ref()?.to_string(),
                    entry.prefix.evidence?,
                    entry.body.as_ref()?.to::<Registration>().ok()?,
                ))
            };
            let (id, state, body) = read()
                .filter(|_| !matches!(entry.integrity, Integrity::Damaged(_)))
                .ok_or_else(|| self.snapshot.damaged())?;
            match items.iter_mut().find(|item| item.id == id) {
                // Putting the bytes back does not undo a change.
                Some(item) if item.state == EvidenceState::Changed => {}
                Some(item) => (item.state, item.metadata) = (state, body.seen.metadata.or(item.metadata)),
                None => items.push(Item {
                    id,
                    registered: body.registered,
                    source: body.source,
                    state,
                    metadata: body.seen.metadata,
                }),
            }
        }
        Ok(items)
    }

    /// Refuses a place to write to that is at or under registered evidence.
    pub(crate) fn keep_off_evidence(&self, output: &Path) -> Result<(), Error> {
        let items = match self.evidence() {
            Ok(items) => items.into_iter().map(|item| (item.id, item.registered)).collect(),
            Err(_) => self.claimed_evidence()?,
        };
        let output = paths::resolve(output);
        match items.iter().find(|(_, registered)| output.starts_with(paths::resolve(registered.path.as_ref()))) {
            Some((id, _)) => Err(Error::Usage(format!(
                "writing {} would change evidence item {id}; write it elsewhere",
                output.display()
            ))),
            None => Ok(()),
        }
    }

    /// What any line says is evidence, sound or not: damage is no leave to write there.
    fn claimed_evidence(&self) -> Result<Vec<(String, FileDigest)>, Error> {
        #[derive(serde::Deserialize)]
        struct Claim {
            item_id: String,
            body: Registration,
        }
        let (mut lines, mut claims) = (self.snapshot.lines(Default::default()), Vec::new());
        let member = memchr::memmem::Finder::new(b"\"item_id\":");
        while let Some((_, bytes)) = lines.next()? {
            let claim = member.find(bytes).and_then(|_| serde_json::from_slice::<Claim>(bytes).ok());
            claims.extend(claim.map(|claim| (claim.item_id, claim.body.registered)));
        }
        Ok(claims)
    }

    /// Each file that a call made, with the newest entry that names it and its digest there.
    pub fn files(&self) -> Result<Vec<(u64, FileDigest)>, Error> {
        let (mut lines, mut files) = (self.snapshot.lines(Default::default()), BTreeMap::new());
        while let Some((_, bytes)) = lines.next()? {
            if Line::read(bytes).is_ok_and(|line| line.prefix.has_files) {
                let entry = self.entry(bytes);
                let made =
                    entry.content("files").and_then(|files| files.to::<Vec<FileDigest>>().ok()).unwrap_or_default();
                files.extend(made.into_iter().map(|file| (file.path.clone(), (entry.prefix.seq, file))));
            }
        }
        Ok(files.into_values().collect())
    }
}
