//! `callseal key`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use callseal::key::{KeyFile, NewKey, Provider, protection};
use callseal::read::{KeyRecord, Reader};
use callseal::text::harmless;
use serde_json::json;

use crate::terminal::{FAINT, json_line, print};
use crate::{Options, Outcome};

#[derive(clap::Subcommand)]
pub enum Key {
    /// Print the key's id, provider and public key; nothing secret
    Show {
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Hand the ledger to a new key; old entries still verify, and running writers follow
    Rotate {
        /// tpm, gpg or software [default: the provider in use]
        #[arg(long, value_name = "PROVIDER")]
        key: Option<Provider>,
        /// Take the new key from this file, such as a mounted secret
        #[arg(long, value_name = "FILE", conflicts_with = "key")]
        to_file: Option<PathBuf>,
    },
}

impl Key {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        // Also keeps a mistyped path from starting a ledger.
        let reader = options.reader(&home)?;
        match self {
            Self::Show { json } => {
                let keys = reader.keys()?;
                let (first, current) = (&keys[0], &keys[keys.len() - 1]);
                let summary = json!({
                    "ledger_id": reader.case()?.ledger_id,
                    "key_id": current.key_id,
                    "provider": current.provider,
                    "vkey": first.vkey,
                    "current_vkey": current.vkey,
                    "keys": keys,
                });
                print(|out| if json { json_line(out, &summary) } else { Ok(write_keys(out, &keys)?) })?;
            }
            Self::Rotate { key, to_file } => {
                let supplied = to_file.map(KeyFile::new).transpose()?.map(|file| NewKey::Supplied(Arc::new(file)));
                let recorder = options.recorder(home.clone())?;
                let rotation = recorder.rotate_key(supplied.or(key.map(NewKey::Of)).unwrap_or_default())?;
                let keys = Reader::open(recorder.dir(), &home)?.keys()?;
                print(|out| {
                    writeln!(out, "Entry {} handed the ledger to a new key.\n", rotation.seq)?;
                    Ok(write_keys(out, &keys)?)
                })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn write_keys(out: &mut dyn Write, keys: &[KeyRecord]) -> std::io::Result<()> {
    let (first, current) = (&keys[0], &keys[keys.len() - 1]);
    let mut line = |name: &str, value: String| writeln!(out, "{FAINT}{name:12}{FAINT:#} {}", harmless(&value));
    line("key", format!("{}, {}", current.key_id, protection(&current.provider)))?;
    line("file", current.file.as_ref().map_or("none in this home".into(), |file| file.display().to_string()))?;
    line("vkey", first.vkey.to_string())?;
    if keys.len() > 1 {
        line("current vkey", current.vkey.to_string())?;
    }
    for [old, next] in keys.array_windows() {
        line("retired", format!("{} ({}), entries {}–{}", old.key_id, old.provider, old.from_seq, next.from_seq - 1))?;
    }
    Ok(())
}
