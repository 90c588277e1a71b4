//! Another program's JSON settings, edited so that everything else in them stays, comments and layout included.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use crate::error::{During, Error, if_present};
use crate::text::unmarked;
use crate::{disk, paths};

const MAX_BYTES: u64 = 64 << 20;

/// A settings file, with edits that are not saved yet.
pub struct SettingsFile {
    path: PathBuf,
    /// `None` if there was no file.
    saved: Option<Vec<u8>>,
    tree: CstRootNode,
}

impl SettingsFile {
    /// Reads `path`. A file that is absent or blank reads as empty.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let fault = |line, problem: &str| Error::File {
            path: path.to_owned(),
            line,
            problem: format!("{problem}. Nothing was changed"),
        };
        let saved = read(path)?;
        if saved.as_ref().is_some_and(|saved| saved.len() as u64 > MAX_BYTES) {
            return Err(fault(None, "it is over 64 MiB; check the path"));
        }
        let text = str::from_utf8(saved.as_deref().unwrap_or_default())
            .map_err(|_| fault(None, "it is not UTF-8 text; save it as UTF-8"))?;
        // Comments and trailing commas, as editors' settings have them, and no other liberty.
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let tree = CstRootNode::parse(unmarked(text), &options)
            .map_err(|error| fault(Some(error.line_display()), &format!("{}; mend its JSON", error.kind())))?;
        if tree.value().is_some_and(|value| value.as_object().is_none()) {
            return Err(fault(None, "it does not hold a JSON object; check the path"));
        }
        Ok(Self { path: path.to_owned(), saved, tree })
    }

    /// Where it lies.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The text that [`SettingsFile::save`] would write.
    pub fn text(&self) -> String {
        let has_mark = self.saved.as_ref().is_some_and(|saved| saved.starts_with("\u{feff}".as_bytes()));
        format!("{}{}", if has_mark { "\u{feff}" } else { "" }, self.tree)
    }

    /// Whether it has been edited.
    pub fn is_changed(&self) -> bool {
        self.saved.as_deref().unwrap_or_default() != self.text().as_bytes()
    }

    /// Replaces the file in one step, behind any symbolic link and with the mode that it had.
    pub fn save(&self) -> Result<(), Error> {
        if !self.is_changed() {
            return Ok(());
        }
        let target = paths::locate(&self.path)?;
        let folder = target.with_file_name("");
        disk::create_dirs(&folder)?;
        let mut new = tempfile::NamedTempFile::new_in(&folder).during("write to", &folder)?;
        if let Ok(old) = target.metadata() {
            use std::os::unix::fs::MetadataExt;
            new.as_file().set_permissions(old.permissions()).during("write", &target)?;
            // Only root may, and only root needs to.
            let _ = std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        }
        new.write_all(self.text().as_bytes()).and_then(|()| new.as_file().sync_all()).during("write", &target)?;
        if read(&target)? != self.saved {
            return Err(self.fault("another program changed it meanwhile; run this again"));
        }
        new.persist(&target).during("replace", &target)?;
        disk::sync_dir(&folder)
    }

    pub(super) fn root(&self) -> Option<CstObject> {
        self.tree.object_value()
    }

    pub(super) fn root_or_new(&self) -> CstObject {
        self.tree.object_value_or_set()
    }

    pub(super) fn fault(&self, problem: &str) -> Error {
        Error::File { path: self.path.clone(), line: None, problem: format!("{problem}. Nothing was changed") }
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    Ok(if_present(read).during("read", path)?.map(|_| bytes))
}

/// `value`, ready to be put into a file.
pub(super) fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}

/// Whether `program` is callseal, wherever it is installed.
pub(super) fn is_callseal(program: &str) -> bool {
    let is_this = |this: PathBuf| this == Path::new(program);
    Path::new(program).file_name().is_some_and(|name| name == "callseal") || std::env::current_exe().is_ok_and(is_this)
}
