//! A C2SP witness, which cosigns a checkpoint only if it extends the last one that it saw.

use sha2::{Digest, Sha256};

use super::web::Web;
use crate::BoxError;
use crate::anchor::checkpoint::encode;
use crate::anchor::{AnchorSink, Checkpoint, Held, Publication, Stored, Trust};
use crate::key::VerifierKey;

/// The signed-note type of an Ed25519 cosignature.
const COSIGNATURE: u8 = 4;

pub(crate) struct WitnessSink {
    url: String,
    key: VerifierKey,
    web: Web,
}

impl WitnessSink {
    pub fn parse(place: &str) -> Result<Self, String> {
        let (url, web) = Web::parse(place, &["key"])?;
        let key =
            web.option("key").and_then(|key| key.parse().ok()).filter(|key: &VerifierKey| key.kind == COSIGNATURE);
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            key: key.ok_or("needs `#key=` and the witness's whole Ed25519 verifier key")?,
            web,
        })
    }

    fn cosigned(&self, note: &str, is_live: bool) -> Result<Held, String> {
        let checkpoint: Checkpoint = note.parse()?;
        let seconds = checkpoint
            .note
            .cosigned_at(&self.key)
            .ok_or_else(|| format!("{} did not cosign the checkpoint of {} entries", self.key.name, checkpoint.size))?;
        Ok(Held {
            checkpoint,
            trust: Trust::Witness(self.key.key),
            time: chrono::DateTime::from_timestamp(seconds, 0),
            is_live,
        })
    }
}

impl AnchorSink for WitnessSink {
    fn is_witness(&self) -> bool {
        true
    }

    fn name(&self) -> String {
        format!("witness+{}", crate::text::shown_url(&self.url))
    }

    fn publish(&self, publication: &Publication<'_>) -> Result<Vec<u8>, BoxError> {
        let (checkpoint, mut old) = (publication.checkpoint, publication.last_size.min(publication.checkpoint.size));
        for _ in 0..3 {
            let proof: String = publication.consistency_from(old)?.iter().map(|hash| encode(hash) + "\n").collect();
            let reply = self.web.send(
                "POST",
                &format!("{}/add-checkpoint", self.url),
                &[],
                format!("old {old}\n{proof}\n{checkpoint}").as_bytes(),
            )?;
            let register = "give it the ledger's current vkey, from `callseal key show`";
            old = match (reply.status, reply.text().trim().parse::<u64>()) {
                (409, Ok(seen)) if seen > checkpoint.size => {
                    return Err(format!("it has seen {seen} entries: the ledger was cut. Run `callseal verify`").into());
                }
                (409, Ok(seen)) if seen != old => seen,
                (409 | 422, _) => {
                    return Err("it has seen another history: the ledger was rewritten. Run `callseal verify`".into());
                }
                (404, _) => return Err(format!("it does not know {}; {register}", checkpoint.origin).into()),
                (403, _) => return Err(format!("it does not know this key; {register}").into()),
                _ => {
                    let reply = reply.ok()?;
                    self.cosigned(&format!("{checkpoint}{}", reply.text()), false)?;
                    return Ok(reply.body);
                }
            };
        }
        Err("it keeps naming another size; is a copy of this ledger being anchored too?".into())
    }

    fn fetch(&self, origin: &str, receipts: Vec<Stored>) -> Result<Vec<Result<Held, String>>, BoxError> {
        let reply = self.web.send(
            "GET",
            &format!("{}/{}/checkpoint", self.url, const_hex::encode(Sha256::digest(origin))),
            &[],
            &[],
        )?;
        // Serving its latest checkpoint is optional for a witness.
        let latest = if reply.status == 404 { None } else { Some(self.cosigned(&reply.ok()?.text(), true)) };
        let stored = receipts.into_iter().map(|stored| {
            self.cosigned(&format!("{}{}", stored.checkpoint, String::from_utf8_lossy(&stored.receipt)), false)
        });
        Ok(stored.chain(latest).collect())
    }
}
