//! Any Python value as JSON text. What is not a built-in container goes through `callseal._values` first.

use std::collections::HashMap;

use callseal::Json;
use callseal::limits::{MAX_CONTENT, MAX_NESTING};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// How many objects deep the attributes of unknown classes are followed. They can lead to the whole program.
const MOST_OBJECTS: usize = 4;

pub fn json_of(value: &Bound<'_, PyAny>) -> PyResult<Json> {
    Json::parse(to_json(value)?).map_err(crate::errors::error)
}

/// Fails only on what is no `Exception`, such as `KeyboardInterrupt`.
#[pyfunction]
pub fn to_json(value: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut writer = Writer {
        out: Vec::with_capacity(2048),
        within: Vec::new(),
        looping: HashMap::new(),
        back_to: usize::MAX,
        objects: 0,
    };
    writer.value(value)?;
    Ok(String::from_utf8(writer.out)?)
}

struct Writer {
    out: Vec<u8>,
    /// The addresses of the containers that are being written.
    within: Vec<usize>,
    /// Those that lead back to themselves. Each is written once, since the paths through a web of them never end.
    looping: HashMap<usize, Py<PyAny>>,
    /// The lowest place in `within` that the container being written leads back to.
    back_to: usize,
    objects: usize,
}

impl Writer {
    fn value(&mut self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(text) = value.cast::<PyString>() {
            return self.string(text);
        }
        let address = value.as_ptr() as usize;
        match () {
            () if value.is_none() => self.plain(&()),
            () if let Ok(flag) = value.cast::<PyBool>() => self.plain(&flag.is_true()),
            () if let Some(whole) = value.cast::<PyInt>().ok().and_then(|whole| whole.extract::<i64>().ok()) => {
                self.plain(&whole)
            }
            () if let Some(real) = value.cast::<PyFloat>().ok().filter(|real| real.value().is_finite()) => {
                self.plain(&real.value())
            }
            () if let Some(place) = self.within.iter().position(|outer| *outer == address) => {
                self.back_to = self.back_to.min(place);
                self.plain("<cycle>");
            }
            () if self.looping.contains_key(&address) => self.plain("<cycle>"),
            // The text is past a limit by now, and the recorder deals with that.
            () if self.within.len() > 2 * MAX_NESTING + 2 || self.out.len() > MAX_CONTENT => self.plain("…"),
            () => {
                let (outer, place) = (std::mem::replace(&mut self.back_to, usize::MAX), self.within.len());
                self.within.push(address);
                self.container(value)?;
                self.within.pop();
                self.looping.extend((self.back_to <= place).then(|| (address, value.clone().unbind())));
                self.back_to = outer.min(if self.back_to < place { self.back_to } else { usize::MAX });
            }
        }
        Ok(())
    }

    fn container(&mut self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(members) = value.cast_exact::<PyDict>() {
            // A copy, as turning one value into text may run code that changes the rest.
            return self.each(b"{}", members.copy()?.iter(), |writer, (name, value)| {
                writer.string(
                    &name
                        .cast_into()
                        .or_else(|other| helper(&other.into_inner(), "name_of")?.cast_into().map_err(PyErr::from))?,
                )?;
                writer.out.push(b':');
                writer.value(&value)
            });
        } else if let Ok(items) = value.cast_exact::<PyList>() {
            return self.each(b"[]", items.iter(), |writer, item| writer.value(&item));
        } else if let Ok(items) = value.cast_exact::<PyTuple>() {
            return self.each(b"[]", items.iter(), |writer, item| writer.value(&item));
        }
        let (form, simpler): (String, Bound<'_, PyAny>) = helper(value, "simplify")?.extract()?;
        match form.as_str() {
            "number" => self.out.extend_from_slice(simpler.extract::<&str>()?.as_bytes()),
            "object" if self.objects == MOST_OBJECTS => self.value(&helper(value, "type_of")?)?,
            _ => {
                let step = usize::from(form == "object");
                self.objects += step;
                self.value(&simpler)?;
                self.objects -= step;
            }
        }
        Ok(())
    }

    fn each<T>(
        &mut self,
        brackets: &[u8; 2],
        items: impl Iterator<Item = T>,
        write: impl Fn(&mut Self, T) -> PyResult<()>,
    ) -> PyResult<()> {
        self.out.push(brackets[0]);
        for (index, item) in items.enumerate() {
            if self.out.len() > MAX_CONTENT {
                break;
            }
            self.out.extend((index > 0).then_some(b','));
            write(self, item)?;
        }
        self.out.push(brackets[1]);
        Ok(())
    }

    fn string(&mut self, text: &Bound<'_, PyString>) -> PyResult<()> {
        match text.to_str() {
            Ok(text) => self.plain(text),
            // It holds a lone surrogate, which JSON can escape and UTF-8 cannot carry.
            Err(_) => self.out.extend_from_slice(helper(text, "escaped")?.extract::<&str>()?.as_bytes()),
        }
        Ok(())
    }

    fn plain(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.out, value).expect("it writes to memory");
    }
}

fn helper<'py>(value: &Bound<'py, PyAny>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    static MODULE: pyo3::sync::PyOnceLock<Py<PyModule>> = pyo3::sync::PyOnceLock::new();
    let py = value.py();
    MODULE
        .get_or_try_init(py, || py.import("callseal._values").map(Bound::unbind))?
        .bind(py)
        .call_method1(name, (value,))
}
