//! The native part of the Python package. It converts values and errors; all the logic is the crate's.

mod calls;
mod errors;
mod home;
mod recorder;
mod values;
mod waiting;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::calls::{Call, OpenCall, Reply};
    #[pymodule_export]
    use super::home::Home;
    #[pymodule_export]
    use super::recorder::{Policy, Recorder};
    #[pymodule_export]
    use super::values::to_json;
    #[pymodule_export]
    use super::waiting::{Mailbox, Pending};
}
