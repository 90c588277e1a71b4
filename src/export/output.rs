//! Where an export goes: never into its ledger or over its evidence or keys, and under its name only once it is whole.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::error::During;
use crate::ledger::is_segment;
use crate::read::Reader;
use crate::{BoxError, Error, Home, disk, paths};

fn place(output: &Path, ledger: &Path, home: &Home) -> Result<PathBuf, Error> {
    let output = paths::locate(output)?;
    if output.starts_with(paths::locate(ledger)?) {
        return Err(Error::Usage(format!(
            "{} is inside the ledger, where an erasure would miss it; write it elsewhere",
            output.display()
        )));
    }
    let mut own = home.key_places().into_iter().chain(home.setting_places()).chain(home.folder("heads"));
    if own.any(|place| output.starts_with(paths::resolve(&place))) {
        return Err(Error::Usage(format!(
            "{} is among callseal's keys and settings; write it elsewhere",
            output.display()
        )));
    }
    // Another tool's log, or a folder of ledgers, has no evidence.
    let Ok(reader) = Reader::open(ledger, &Home::default()) else { return Ok(output) };
    reader.keep_off_evidence(&output)?;
    // A bundle may lack the list by design.
    if output.is_file() && reader.snapshot.declared.is_none() && reader.evidence().is_err() {
        return Err(Error::Usage(format!(
            "{} may be evidence, as the ledger's list of it cannot be read whole; name a new file",
            output.display()
        )));
    }
    Ok(output)
}

/// Makes what `write` writes the file `output`, for its owner alone.
pub fn to_file(
    output: &Path,
    ledger: &Path,
    home: &Home,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let output = place(output, ledger, home)?;
    if output.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(format!("{} is not a file; name one, or `-` for standard output", output.display()).into());
    }
    if output.exists() && output.file_name().and_then(|name| name.to_str()).is_some_and(is_segment) {
        return Err(format!("{} holds a ledger's entries; name another file", output.display()).into());
    }
    let file = tempfile::NamedTempFile::new_in(output.with_file_name(""))
        .map_err(|cause| cause.kind())
        .during("write", &output)?;
    let mut out = BufWriter::with_capacity(256 << 10, file.as_file());
    write(&mut out).map_err(|error| match error.downcast::<std::io::Error>() {
        Ok(cause) => Err::<(), _>(*cause).during("write", &output).unwrap_err().into(),
        Err(other) => other,
    })?;
    out.flush().and_then(|()| file.as_file().sync_all()).during("write", &output)?;
    drop(out);
    Ok(file.persist(&output).map(drop).during("write", &output)?)
}

/// Makes the folder that `fill` fills the folder `output`, which must be new or empty.
pub(super) fn to_folder<T>(
    output: &Path,
    ledger: &Path,
    home: &Home,
    fill: impl FnOnce(&Path) -> Result<T, BoxError>,
) -> Result<T, BoxError> {
    let output = place(output, ledger, home)?;
    if output.exists() && !std::fs::read_dir(&output).is_ok_and(|mut items| items.next().is_none()) {
        return Err(format!("{} is there already; name a new folder", output.display()).into());
    }
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .permissions(mode)
        .tempdir_in(output.with_file_name(""))
        .map_err(|cause| cause.kind())
        .during("write", &output)?;
    let made = fill(folder.path())?;
    disk::sync_dir(folder.path())?;
    disk::rename(folder.path(), &output)?;
    Ok(made)
}
