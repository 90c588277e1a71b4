//! The keys that a ledger has had.

use std::path::PathBuf;

use serde::Serialize;
use smol_str::SmolStr;

use super::{Entry, Reader};
use crate::Error;
use crate::entry::KeyId;
use crate::key::VerifierKey;

/// One key in a ledger's history. It holds nothing secret.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct KeyRecord {
    /// The id that entries name it by.
    pub key_id: KeyId,
    /// What guards it.
    pub provider: SmolStr,
    /// The first entry that it sealed, or will seal.
    pub from_seq: u64,
    /// Its public key. The first key's vouches for all later ones.
    pub vkey: VerifierKey,
    /// Its file in this home, if it has one.
    pub file: Option<PathBuf>,
}

impl Reader {
    /// The ledger's keys, oldest first. The last is the one in use.
    pub fn keys(&self) -> Result<Vec<KeyRecord>, Error> {
        let ledger_id = self.case()?.ledger_id;
        let record = |entry: Entry| {
            let (prefix, is_damaged) = (&entry.prefix, entry.is_damaged());
            let key_id = prefix.key_after();
            Some(KeyRecord {
                key_id,
                provider: prefix.key_provider.clone().filter(|_| !is_damaged)?,
                from_seq: prefix.seq + u64::from(prefix.next_key_id.is_some()),
                vkey: VerifierKey::of_ledger(ledger_id, prefix.public_key?),
                file: self.keys.stored(key_id).map(|(_, file)| file),
            })
        };
        let rotations = self.snapshot.standing(self.snapshot.latest()?.rotation, |prefix| prefix.last_rotation);
        let mut positions = rotations.map(|found| Ok(found?.0)).collect::<Result<Vec<_>, Error>>()?;
        positions.push(Default::default());
        positions
            .into_iter()
            .rev()
            .map(|position| record(self.entry_at(position)?).ok_or_else(|| self.snapshot.damaged()))
            .collect()
    }
}
