//! Keys, settings and anchor places, and the reading that needs only those.

use std::path::PathBuf;
use std::time::Duration;

use callseal::anchor::{Places, anchor};
use callseal::key::{KeyError, KeyFile, KeyProvider, SoftwareKey, Zeroizing};
use callseal::read::Reader;
use callseal::verify::{Options, verify_with};
use pyo3::prelude::*;

use crate::errors::{error, json, parsed};

#[pyclass(frozen)]
pub struct Home(pub callseal::Home);

#[derive(FromPyObject)]
enum Key {
    Provider(String),
    Bytes(pyo3::pybacked::PyBackedBytes),
    Own(OwnKey),
}

/// A Python object with `kind` and `hmac`.
#[derive(FromPyObject)]
struct OwnKey {
    kind: String,
    hmac: Py<PyAny>,
}

impl KeyProvider for OwnKey {
    fn kind(&self) -> &str {
        &self.kind
    }

    fn hmac(&self, message: &[u8]) -> Result<Zeroizing<[u8; 32]>, KeyError> {
        let mac = Python::attach(|py| self.hmac.call1(py, (message,))?.extract(py));
        mac.map(Zeroizing::new)
            .map_err(|cause| KeyError::Unavailable(format!("the {} key gave no 32-byte MAC: {cause}", self.kind)))
    }
}

#[pymethods]
impl Home {
    #[new]
    fn new(dir: Option<PathBuf>, key: Option<Key>, key_file: Option<PathBuf>, anchors: Vec<String>) -> PyResult<Self> {
        let mut home = callseal::Home::from_env_in(dir.as_deref()).map_err(error)?;
        if let Some(file) = key_file {
            home = home.with_key(KeyFile::new(file).map_err(error)?);
        }
        if !anchors.is_empty() {
            home = home.with_anchors(Places::parse(anchors).map_err(error)?);
        }
        Ok(Self(match key {
            Some(Key::Provider(name)) => {
                parsed("key", Some(&name))?.into_iter().fold(home, callseal::Home::with_provider)
            }
            Some(Key::Bytes(bytes)) => home.with_key(SoftwareKey::from_bytes(&bytes).map_err(error)?),
            Some(Key::Own(key)) => home.with_key(key),
            None => home,
        }))
    }

    fn default_ledger(&self) -> PyResult<PathBuf> {
        self.0.default_ledger().map_err(error)
    }

    fn default_policy(&self) -> Option<PathBuf> {
        self.0.default_policy()
    }

    fn verify(
        &self,
        py: Python<'_>,
        path: PathBuf,
        vkey: Option<&str>,
        require: Vec<String>,
        max_unanchored: Option<Duration>,
        files: bool,
    ) -> PyResult<String> {
        let require = require.iter().map(|claim| claim.parse().map_err(error)).collect::<PyResult<_>>()?;
        let options = Options { vkey: parsed("vkey", vkey)?, require, max_unanchored, files, ..Options::default() };
        py.detach(|| json(verify_with(path, &self.0, &options, |_, _| {})))
    }

    fn rows(&self, py: Python<'_>, path: PathBuf, limit: Option<usize>) -> PyResult<String> {
        let read = || {
            Reader::open(path, &self.0)?
                .last(limit.unwrap_or(usize::MAX), callseal::read::Row::is_listed)?
                .collect::<Result<Vec<_>, _>>()
        };
        py.detach(|| json(read()))
    }

    fn keys(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        py.detach(|| json(Reader::open(path, &self.0).and_then(|reader| reader.keys())))
    }

    fn anchor(&self, py: Python<'_>, path: PathBuf) -> PyResult<String> {
        let described = |anchored: callseal::anchor::Anchored| serde_json::json!({"size": anchored.checkpoint.size, "checkpoint": anchored.checkpoint.to_string(), "places": anchored.places});
        py.detach(|| json(anchor(path, &self.0).map(described)))
    }

    fn trace_link(&self, py: Python<'_>, path: PathBuf, seq: u64) -> PyResult<Option<String>> {
        let link = || {
            Reader::open(path, &self.0)?.entry_numbered(seq)?.map_or(Ok(None), |entry| self.0.trace_link(&entry.prefix))
        };
        py.detach(link).map_err(error)
    }
}
