//! A Python function as a generator.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyList};
use scrutineer::language::Script;
use scrutineer::sdk::abi::DocumentKernel;
use scrutineer::sdk::{self, Builder, Declaration, Generator, Instance, Plugin};
use serde::ser::{Error as _, Serialize, Serializer};

use crate::failure::{Fault, call};
use crate::loaded::{self, Description, Loaded};

struct Function {
    declaration: Declaration,
    caller: Arc<loaded::Instance>,
    is_batched: bool,
    allows_non_finite: bool,
    file: &'static str,
    line: u32,
}

pub(crate) fn script(loaded: &Loaded, description: Description) -> Result<Script, Fault> {
    let is_batched = call(|py| loaded.subject.getattr(py, "is_batched")?.extract(py))?;
    let declaration = loaded.declaration(&description.name);
    let (file, line) = description.file_and_line();
    let function = Function {
        declaration: if is_batched { declaration.host_driven() } else { declaration },
        caller: Arc::new(loaded.open("nothing")?),
        is_batched,
        allows_non_finite: loaded.settings.allow_non_finite,
        file,
        line,
    };
    let plugin = Plugin::Generator(Box::leak(Box::new(function)));
    Ok(Script { plugin, witness: None, waivers: description.waivers })
}

fn copies(caller: &loaded::Instance, seeds: Vec<u64>) -> Result<Vec<Py<PyAny>>, Fault> {
    call(|py| caller.0.call_method1(py, "copies", (seeds,))?.extract(py))
}

impl Generator for Function {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> sdk::Result<Instance> {
        if self.is_batched { self.build_batched(b) } else { self.build_single(b) }
    }
}

impl Function {
    fn build_single(&self, b: &Builder) -> sdk::Result<Instance> {
        let Self { file, line, .. } = *self;
        let caller = Arc::clone(&self.caller);
        let mask = self.declaration.seed_mask();
        let value_of = move |_, seed| Ok(Plain(copies(&caller, vec![seed & mask])?.remove(0)));
        let kernel =
            DocumentKernel::new(b, &self.declaration.name, self.allows_non_finite, value_of)?;
        Ok(Instance::new(move |ctx| kernel.launch(ctx, file, line)))
    }

    /// The function is called for the whole batch, and the kernel only hands its results on.
    fn build_batched(&self, b: &Builder) -> sdk::Result<Instance> {
        let Self { file, line, .. } = *self;
        let results = Arc::new(Mutex::new(Vec::<Py<PyAny>>::new()));
        let of_kernel = Arc::clone(&results);
        let value_of = move |env: usize, _| {
            Ok(Plain(Python::attach(|py| of_kernel.lock()[env].clone_ref(py))))
        };
        let kernel =
            DocumentKernel::new(b, &self.declaration.name, self.allows_non_finite, value_of)?;
        let seeds = b.seeds()?;
        let caller = Arc::clone(&self.caller);
        let mask = self.declaration.seed_mask();
        Ok(Instance::new(move |ctx| {
            let seeds = ctx.read(seeds)?.into_iter().map(|seed| seed & mask).collect();
            *results.lock() = copies(&caller, seeds)?;
            kernel.launch(ctx, file, line)
        }))
    }
}

/// A value that is made of dicts with text keys, lists and scalars.
struct Plain(Py<PyAny>);

impl Serialize for Plain {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Python::attach(|py| Part(self.0.bind(py).clone()).serialize(to))
    }
}

struct Part<'py>(Bound<'py, PyAny>);

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let value = &self.0;
        if let Ok(number) = value.cast_exact::<PyFloat>() {
            to.serialize_f64(number.value())
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            to.serialize_bool(flag.is_true())
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            to.collect_seq(list.iter().map(Part))
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            to.collect_map(dict.iter().map(|(key, item)| (Part(key), Part(item))))
        } else if let Ok(bytes) = value.cast_exact::<PyBytes>() {
            to.collect_seq(bytes.as_bytes())
        } else if value.is_none() {
            to.serialize_none()
        } else if let Ok(number) = value.extract::<i64>() {
            to.serialize_i64(number)
        } else if let Ok(number) = value.extract::<u64>() {
            to.serialize_u64(number)
        } else {
            // It is a text, or a whole number of over 64 bits.
            to.serialize_str(&value.str().map_err(S::Error::custom)?.to_string_lossy())
        }
    }
}
