//! Waiting for the disk from an event loop, and keeping a forked child away from its parent's state.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use pyo3::prelude::*;

/// A value that only the process that made it may use or drop.
///
/// A forked child has none of the threads that serve it, and must not record an end for its parent's calls.
pub struct Own<T> {
    value: Mutex<Option<T>>,
    process: u32,
}

impl<T> Own<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(Some(value)), process: std::process::id() }
    }

    pub fn take(&self) -> Option<T> {
        self.with(Option::take).flatten()
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut Option<T>) -> R) -> Option<R> {
        (self.process == std::process::id())
            .then(|| work(&mut self.value.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl<T> Drop for Own<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.value.get_mut().unwrap_or_else(PoisonError::into_inner).take());
        }
    }
}

/// Wakes one event loop through a socket, once for a whole commit. The committing thread never needs the interpreter.
#[pyclass(frozen)]
pub struct Mailbox(Arc<Slots>);

struct Slots {
    ready: Mutex<Vec<u64>>,
    bell: UnixStream,
    ear: UnixStream,
}

#[pymethods]
impl Mailbox {
    #[new]
    fn new() -> PyResult<Self> {
        let (bell, ear) = UnixStream::pair()?;
        ear.set_nonblocking(true)?;
        Ok(Self(Arc::new(Slots { ready: Mutex::default(), bell, ear })))
    }

    fn fileno(&self) -> RawFd {
        self.0.ear.as_raw_fd()
    }

    /// The tickets of those that should poll again.
    fn take(&self) -> Vec<u64> {
        let _ = (&self.0.ear).read(&mut [0; 64]);
        std::mem::take(&mut self.0.ready.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

struct Ticket(Arc<Slots>, u64);

impl Wake for Ticket {
    fn wake(self: Arc<Self>) {
        let mut ready = self.0.ready.lock().unwrap_or_else(PoisonError::into_inner);
        ready.push(self.1);
        let is_first = ready.len() == 1;
        drop(ready);
        if is_first {
            let _ = (&self.0.bell).write(&[0]);
        }
    }
}

type Convert = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>>>;

/// An entry on its way to the disk.
#[pyclass(frozen)]
pub struct Pending(Own<Pin<Box<dyn Future<Output = Convert> + Send>>>);

impl Pending {
    pub fn new<T: for<'py> IntoPyObject<'py> + 'static>(
        future: impl Future<Output = PyResult<T>> + Send + 'static,
    ) -> Self {
        Self(Own::new(Box::pin(async move {
            let done = future.await;
            Box::new(move |py: Python<'_>| pyo3::IntoPyObjectExt::into_py_any(done?, py)) as Convert
        })))
    }
}

#[pymethods]
impl Pending {
    /// The result, or `None` if `ticket` will come to `mailbox` later.
    fn poll(&self, py: Python<'_>, mailbox: &Mailbox, ticket: u64) -> PyResult<Option<Py<PyAny>>> {
        let mut future =
            self.0.take().ok_or_else(|| crate::errors::error("this wait is over, or belongs to the parent process"))?;
        let waker = Waker::from(Arc::new(Ticket(mailbox.0.clone(), ticket)));
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(convert) => convert(py).map(Some),
            Poll::Pending => Ok(self.0.with(|slot| *slot = Some(future)).and(None)),
        }
    }

    /// Stops waiting. A call that has not started is recorded as cancelled.
    fn abandon(&self) {
        self.0.take();
    }
}
