//! The crate's errors and results as Python's.

use std::fmt::Display;
use std::str::FromStr;

use callseal::{CallError, Receipt};
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(callseal._types, Error);
import_exception!(callseal._types, Denied);
import_exception!(callseal._types, NotRecorded);

pub fn error(cause: impl Display) -> PyErr {
    Error::new_err(cause.to_string())
}

pub fn call_error(cause: CallError) -> PyErr {
    match cause {
        CallError::Denied(denial) => Denied::new_err((denial.rule_id, denial.reason, fields(&denial.receipt))),
        other => NotRecorded::new_err(other.to_string()),
    }
}

/// Reads an argument, and names it if it cannot be read.
pub fn parsed<T: FromStr<Err: Display>>(name: &str, typed: Option<&str>) -> PyResult<Option<T>> {
    typed.map(|typed| typed.parse().map_err(|cause| error(format_args!("{name}: {cause}")))).transpose()
}

/// A result as JSON text, which Python reads faster than it could be built object by object.
pub fn json(result: Result<impl serde::Serialize, impl Display>) -> PyResult<String> {
    serde_json::to_string(&result.map_err(error)?).map_err(error)
}

/// Those of `callseal.Receipt`, in order.
pub type ReceiptFields = (String, String, u64, String, String, String);

pub fn fields(receipt: &Receipt) -> ReceiptFields {
    let Receipt { ledger_id, entry_id, seq, hash, trace_id, span_id, .. } = receipt;
    (ledger_id.to_string(), entry_id.to_string(), *seq, hash.to_string(), trace_id.to_string(), span_id.to_string())
}
