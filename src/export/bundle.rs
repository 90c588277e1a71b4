//! A folder that a stranger can check offline with only the public key.

use std::path::Path;

use super::output::{to_file, to_folder};
use crate::anchor::{Places, checkpoint};
use crate::entry::Line;
use crate::error::During;
use crate::key::VerifierKey;
use crate::ledger::{ANCHORS, Position};
use crate::read::manifest::{self, Manifest};
use crate::read::{Filter, Reader};

use crate::view::{Subject, write_report};
use crate::{BoxError, Home, disk};

/// Packs the ledger in `dir` into the new folder `output`. Returns its size, and the key that the receiver needs.
pub fn write_bundle(
    dir: &Path,
    home: &Home,
    output: &Path,
    withhold_bodies: bool,
) -> Result<(u64, VerifierKey), BoxError> {
    to_folder(output, dir, home, |bundle| {
        let (ledger_id, size, keys) = copy_ledger(dir, home, bundle, withhold_bodies)?;
        let vkey = keys[0].vkey.clone();
        let signer = keys.iter().rfind(|key| key.from_seq <= size + 1).expect("the first key starts at 1");
        let key = home.keys.find(ledger_id, signer.key_id)?;
        let seal = || -> Result<(), BoxError> {
            let manifest = Manifest {
                ledger_id,
                entries: size,
                bodies_withheld: withhold_bodies,
                files: manifest::digests(bundle)?,
            };
            let bytes = serde_json::to_vec_pretty(&manifest)?;
            disk::replace(&bundle.join(manifest::NAME), &bytes)?;
            Ok(disk::replace(
                &bundle.join(manifest::SIGNATURE),
                format!("{}\n", key.sign(&manifest::message(&bytes))).as_bytes(),
            )?)
        };
        let places: String = home
            .places()?
            .sinks
            .iter()
            .filter(|sink| sink.is_remote())
            .map(|sink| format!("    {}\n", sink.name()))
            .collect();
        let instructions = include_str!("README.txt")
            .replace("{ledger}", &ledger_id.to_string())
            .replace("{entries}", &size.to_string())
            .replace(
                "{bodies}",
                if withhold_bodies {
                    "Their bodies (arguments, results and notes) are withheld."
                } else {
                    "They have their bodies, except any that were erased."
                },
            )
            .replace("{vkey}", &vkey.to_string())
            .replace("{places}", if places.is_empty() { "    (no outside place was named)\n" } else { &places });
        disk::replace(&bundle.join("README.txt"), instructions.as_bytes())?;
        disk::replace(&bundle.join(manifest::FORMAT_PAGE), include_bytes!("../../docs/format.md"))?;
        seal()?;
        // From the copy, so that it shows no body that the copy lacks.
        let subject = Subject::at(bundle, home.clone().with_anchors(Places::default()), Default::default());
        let page = tempfile::tempfile_in(bundle).during("write to", bundle)?;
        let mut out = std::io::BufWriter::new(&page);
        write_report(&mut out, &subject, &Filter::default())?;
        // It gets its name only now, as the check that it shows would take it for a stray file.
        to_file(&bundle.join(manifest::REPORT), dir, home, |named| {
            let mut page = out.into_inner().map_err(|error| error.into_error())?;
            std::io::Seek::rewind(&mut page)?;
            Ok(std::io::copy(&mut page, named).map(drop)?)
        })?;
        seal()?;
        Ok((size, vkey))
    })
}

fn copy_ledger(
    dir: &Path,
    home: &Home,
    bundle: &Path,
    withhold_bodies: bool,
) -> Result<(uuid::Uuid, u64, Vec<crate::read::KeyRecord>), BoxError> {
    // Held throughout, so that no erasure lands between the checkpoint and the copy.
    let _before = super::verified(dir, home)?;
    let (checkpoint, reader) = (checkpoint(dir, home)?, Reader::open(dir, home)?);
    to_file(&bundle.join(crate::ledger::ACTIVE), dir, home, |out| {
        let mut lines = reader.snapshot.lines(Position::default());
        for seq in 1..=checkpoint.size {
            let (_, bytes) = lines.next()?.ok_or_else(|| reader.snapshot.damaged())?;
            // An erasure that is still pending must not be undone by a copy.
            let stripped = (withhold_bodies || reader.erased().contains(seq)).then(|| Line::read(bytes)).transpose()?;
            stripped
                .map_or([bytes, b""], |line| line.sealed_form(bytes))
                .iter()
                .try_for_each(|part| out.write_all(part))?;
            (seq % 4096 == 0 || seq == checkpoint.size).then(|| home.report_progress(seq, checkpoint.size));
        }
        Ok(())
    })?;
    let (theirs, ours) = (bundle.join(ANCHORS), reader.dir().join(ANCHORS));
    disk::create_dirs(&theirs)?;
    disk::replace(&theirs.join("checkpoint"), checkpoint.to_string().as_bytes())?;
    for item in std::fs::read_dir(&ours)
        .during("list", &ours)?
        .flatten()
        .filter(|item| item.path().extension().is_some_and(|kind| kind == "receipts"))
    {
        disk::replace(&theirs.join(item.file_name()), &std::fs::read(item.path()).during("read", &item.path())?)?;
    }
    Ok((reader.case()?.ledger_id, checkpoint.size, reader.keys()?))
}
