//! A call before it is recorded, while an approver has it, and while it runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use callseal::policy::{Answer, Question};
use callseal::{Ending, Json, Outcome, Output, ToolCall};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::errors::{ReceiptFields, error, fields, parsed};
use crate::values::json_of;
use crate::waiting::{Own, Pending};

#[pyclass(frozen)]
pub struct Call(Own<ToolCall>);

/// Names come from models and users, and a lone surrogate in one must not stop the call.
pub struct Text(String);

impl<'py> FromPyObject<'_, 'py> for Text {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(
            value
                .cast::<PyString>()
                .map_or_else(|_| value.str(), |text| Ok(text.to_owned()))?
                .to_string_lossy()
                .into_owned(),
        ))
    }
}

#[pymethods]
impl Call {
    #[new]
    #[pyo3(signature = (tool, arguments, *, id=None, session=None, agent=None, end_user=None, version=None, labels=None, phase=None, cwd=None, parent=None))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        tool: Text,
        arguments: &Bound<'_, PyAny>,
        id: Option<Text>,
        session: Option<Text>,
        agent: Option<Text>,
        end_user: Option<Text>,
        version: Option<Text>,
        labels: Option<BTreeMap<String, Text>>,
        phase: Option<&str>,
        cwd: Option<PathBuf>,
        parent: Option<&str>,
    ) -> PyResult<Self> {
        let mut call = ToolCall::new(tool.0, json_of(arguments)?);
        let setters: [fn(ToolCall, String) -> ToolCall; 5] =
            [ToolCall::id, ToolCall::session, ToolCall::agent, ToolCall::end_user, ToolCall::tool_version];
        for (value, set) in [id, session, agent, end_user, version].into_iter().zip(setters) {
            call = value.into_iter().fold(call, |call, value| set(call, value.0));
        }
        call = labels.into_iter().flatten().fold(call, |call, (name, value)| call.label(name, value.0));
        call = parsed("phase", phase)?.into_iter().fold(call, ToolCall::phase);
        call = parsed("parent", parent)?.into_iter().fold(call, ToolCall::parent);
        Ok(Self(Own::new(cwd.into_iter().fold(call, ToolCall::cwd))))
    }
}

impl Call {
    /// `ask` gets the rule, its reason, the redacted arguments and a [`Reply`], and must not raise.
    pub fn take(&self, ask: Option<Py<PyAny>>) -> PyResult<ToolCall> {
        let call = self.0.take().ok_or_else(|| error("a call is begun once"))?;
        let Some(ask) = ask else { return Ok(call) };
        Ok(call.approver(move |Question { rule_id, reason, shown_arguments, .. }| {
            let (sender, answer) = oneshot::channel();
            Python::attach(|py| {
                drop(ask.call1(py, (rule_id, reason, shown_arguments.as_str(), Reply(Own::new(sender)))))
            });
            async { answer.await.unwrap_or_else(|_| Answer::unanswered()) }
        }))
    }
}

#[pyclass(frozen)]
pub struct Reply(Own<oneshot::Sender<Answer>>);

#[pymethods]
impl Reply {
    fn send(&self, approval: &str, by: Text) {
        let answer = match approval {
            "approved" => Answer::approved(by.0),
            "refused" => Answer::refused(by.0),
            "deferred" => Answer::deferred(),
            _ => Answer::unanswered(),
        };
        self.0.take().map(|sender| sender.send(answer));
    }
}

#[pyclass(frozen)]
pub struct OpenCall {
    call: Own<callseal::OpenCall>,
    receipt: callseal::Receipt,
}

impl OpenCall {
    pub fn new(call: callseal::OpenCall) -> Self {
        Self { receipt: call.receipt(), call: Own::new(call) }
    }
}

/// An outcome, its error type and text, and the output as JSON text.
#[derive(FromPyObject)]
struct Ended(String, Option<String>, Option<Text>, Option<String>);

impl Ended {
    fn with<R>(self, record: impl FnOnce(Ending<'_>) -> R) -> PyResult<R> {
        let Self(outcome, error_type, message, output) = self;
        let output = output.map(|text| Json::parse(text).map(Output::from)).transpose().map_err(error)?;
        let ending = match outcome.parse().map_err(error)? {
            Outcome::Failure => Ending::failure(message.map(|text| text.0).unwrap_or_default()),
            outcome => Ending::bare(outcome),
        };
        Ok(record(
            error_type.as_deref().into_iter().fold(output.iter().fold(ending, Ending::output), Ending::error_type),
        ))
    }
}

#[pymethods]
impl OpenCall {
    fn receipt(&self) -> ReceiptFields {
        fields(&self.receipt)
    }

    /// Does nothing in a forked child: the call is its parent's.
    fn finish(&self, py: Python<'_>, ended: Ended) -> PyResult<()> {
        let Some(call) = self.call.take() else { return Ok(()) };
        py.detach(|| ended.with(|ending| call.finish(ending)))?.map(drop).map_err(error)
    }

    fn finish_later(&self, ended: Ended) -> PyResult<Option<Pending>> {
        let Some(call) = self.call.take() else { return Ok(None) };
        let finishing = ended.with(|ending| call.finish_async(ending))?;
        Ok(Some(Pending::new(async { finishing.await.map(|receipt| receipt.seq).map_err(error) })))
    }
}
