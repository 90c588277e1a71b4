//! An open ledger, and the policy that its calls are ruled by.

use std::path::PathBuf;
use std::time::Duration;

use callseal::RecorderBuilder;
use callseal::case::{Evidence, Note};
use callseal::key::NewKey;
use pyo3::prelude::*;

use crate::calls::{Call, OpenCall};
use crate::errors::{call_error, error, json, parsed};
use crate::home::Home;
use crate::waiting::{Own, Pending};

#[pyclass(frozen)]
pub struct Policy(callseal::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(path: Option<PathBuf>, text: Option<&str>) -> PyResult<Self> {
        let policy = text.map(callseal::Policy::parse).or_else(|| path.map(callseal::Policy::load));
        Ok(Self(policy.transpose().map_err(error)?.unwrap_or_default()))
    }
}

#[pyclass(frozen)]
pub struct Recorder(Own<callseal::Recorder>);

impl Recorder {
    fn get(&self) -> PyResult<callseal::Recorder> {
        self.0
            .with(|recorder| recorder.clone())
            .flatten()
            .ok_or_else(|| error("this recorder belongs to the parent process"))
    }
}

#[pymethods]
impl Recorder {
    #[new]
    #[pyo3(signature = (home, path, *, case, examiner, mode, anchor_every, redact_names, redact_patterns))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        home: &Home,
        path: PathBuf,
        case: Option<&str>,
        examiner: Option<&str>,
        mode: Option<&str>,
        anchor_every: Option<Duration>,
        redact_names: Vec<String>,
        redact_patterns: Vec<String>,
    ) -> PyResult<Self> {
        let mut builder = case.into_iter().fold(home.0.clone().recorder(), RecorderBuilder::case_id);
        builder = examiner.into_iter().fold(builder, RecorderBuilder::examiner);
        builder = parsed("mode", mode)?.into_iter().fold(builder, RecorderBuilder::mode);
        builder = anchor_every.into_iter().fold(builder, RecorderBuilder::anchor_every);
        builder = redact_names.into_iter().fold(builder, RecorderBuilder::redact_name);
        builder = redact_patterns.into_iter().fold(builder, RecorderBuilder::redact_pattern);
        Ok(Self(Own::new(py.detach(|| builder.open(path)).map_err(error)?)))
    }

    fn begin(&self, py: Python<'_>, call: &Call, policy: &Policy, ask: Option<Py<PyAny>>) -> PyResult<OpenCall> {
        let (recorder, call) = (self.get()?, call.take(ask)?);
        Ok(OpenCall::new(py.detach(|| recorder.begin(&call, &policy.0)).map_err(call_error)?))
    }

    fn begin_later(&self, call: &Call, policy: &Policy, ask: Option<Py<PyAny>>) -> PyResult<Pending> {
        let begun = self.get()?.begin_async(&call.take(ask)?, &policy.0);
        Ok(Pending::new(async move { Ok(OpenCall::new(begun.await.map_err(call_error)?)) }))
    }

    fn question(&self, call: &Call, policy: &Policy) -> PyResult<Option<(String, String, String)>> {
        let question = self.get()?.question(&call.take(None)?, &policy.0);
        Ok(question.map(|asked| (asked.rule_id, asked.reason, asked.shown_arguments.to_string())))
    }

    fn case(&self) -> PyResult<String> {
        json(self.get().map(|recorder| (*recorder.case()).clone()))
    }

    fn health(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| json(self.get().map(|recorder| recorder.health())))
    }

    fn note(
        &self,
        py: Python<'_>,
        text: Option<String>,
        custody: Option<(String, String, String)>,
        item: Option<String>,
    ) -> PyResult<u64> {
        let note = match custody {
            Some((from, to, purpose)) => text.into_iter().fold(Note::custody(from, to, purpose), Note::with_text),
            None => Note::text(text.unwrap_or_default()),
        };
        py.detach(|| Ok(self.get()?.note(&item.into_iter().fold(note, Note::about)).map_err(error)?.seq))
    }

    fn add_evidence(
        &self,
        py: Python<'_>,
        path: PathBuf,
        id: Option<String>,
        source: Option<String>,
        sha256: Option<&str>,
    ) -> PyResult<String> {
        let evidence =
            source.into_iter().fold(id.into_iter().fold(Evidence::new(path), Evidence::id), Evidence::source);
        let evidence = parsed("sha256", sha256)?.into_iter().fold(evidence, Evidence::acquisition_sha256);
        py.detach(|| json(self.get()?.add_evidence(evidence, |_, _| {})))
    }

    fn end_session(&self, py: Python<'_>, session: &str) -> PyResult<()> {
        py.detach(|| self.get()?.end_session(session).map(drop).map_err(error))
    }

    fn check_evidence(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| json(self.get()?.check_evidence(|_, _| {})))
    }

    fn close_case(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.get()?.close(|_, _| {}).map(drop).map_err(error))
    }

    fn rotate_key(&self, py: Python<'_>, provider: Option<&str>) -> PyResult<u64> {
        let key = parsed("provider", provider)?.map_or(NewKey::Best, NewKey::Of);
        py.detach(|| Ok(self.get()?.rotate_key(key).map_err(error)?.seq))
    }

    /// In a forked child there is nothing to wait for.
    fn flush(&self, py: Python<'_>, limit: Duration) -> bool {
        py.detach(|| self.get().map_or(true, |recorder| recorder.shutdown(limit)))
    }
}
