//! Python, as a language of the kit.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use scrutineer::language::{self, Language, Script, Stack};
use scrutineer::sdk::{self, Builder, Component, Declaration, Generator, Instance, Plugin};
use scrutineer::{Check, host};

use crate::failure::{Fault, call};
use crate::loaded::{Description, Loaded};
use crate::{checks, environment, generator};

/// A target that starts with this was given as a function, and not on a command line.
const RECIPE: &str = "python:";

struct PythonLanguage {
    command: Vec<OsString>,
    /// The names of the user's invariants.
    invariants: Vec<String>,
}

pub(crate) fn install(command: Vec<OsString>, invariants: Vec<String>) {
    language::install(Box::leak(Box::new(PythonLanguage { command, invariants })));
}

/// Calls a function of the package that runs no code of the user's.
fn ask<T>(module: &str, function: &str, arguments: impl for<'py> PyCallArgs<'py>) -> T
where
    T: for<'a, 'py> FromPyObject<'a, 'py>,
{
    let answer = call(|py| {
        let module = py.import(format!("scrutineer.{module}"))?;
        module.call_method1(function, arguments)?.extract().map_err(Into::into)
    });
    answer.unwrap_or_else(|Fault(cause, _)| panic!("`{function}` of the package failed: {cause}"))
}

impl Language for PythonLanguage {
    fn knows(&self, word: &str) -> bool {
        word.split_once(':').is_some_and(|(place, name)| !place.is_empty() && !name.is_empty())
    }

    fn command(&self) -> &[OsString] {
        &self.command
    }

    /// With fixed hash seeds, a verdict on the order of a set is the same in each run.
    fn variable_of_worker(&self, number: usize) -> (&'static str, String) {
        ("PYTHONHASHSEED", (number + 1).to_string())
    }

    fn load(&self, word: &str) -> Result<Script, String> {
        let load = || script_of(Loaded::load(word)?, word);
        load().map_err(|Fault(cause, _)| cause)
    }

    fn source_files(&self) -> Vec<PathBuf> {
        let files: Vec<OsString> = ask("_reading.loading", "source_files", ());
        files.into_iter().map(PathBuf::from).collect()
    }

    fn digest(&self, word: &str) -> String {
        if word.starts_with(RECIPE) { ask("_recipe", "digest", ()) } else { word.to_owned() }
    }

    fn checks(&self) -> Vec<Check> {
        checks::all()
    }

    fn invariants(&self) -> Vec<Check> {
        self.invariants.iter().map(|name| checks::invariant::check(name)).collect()
    }

    fn stack_in(&self, stderr: &str) -> Option<Stack> {
        let Fault(text, site) = ask::<Option<Fault>>("_reading.blame", "read_dump", (stderr,))?;
        Some(Stack { text, site: site.map(|(file, line)| host::Site { file: file.into(), line }) })
    }

    fn repeat_line(&self, word: &str, options: &str, soaked_seeds: Option<u64>) -> Option<String> {
        word.starts_with(RECIPE).then(|| ask("_options", "repeat_line", (options, soaked_seeds)))
    }
}

fn script_of(loaded: &'static Loaded, word: &str) -> Result<Script, Fault> {
    if let Some(failure) = &loaded.failure {
        let declaration = loaded.declaration(word.strip_prefix(RECIPE).unwrap_or(word));
        let unmade = &*Box::leak(Box::new(Unmade { declaration, failure: failure.clone() }));
        let is_generator = loaded.settings.kind.as_deref() == Some("generator");
        let plugin =
            if is_generator { Plugin::Generator(unmade) } else { Plugin::Component(unmade) };
        return Ok(Script { plugin, witness: None, waivers: Default::default() });
    }
    let description: Description = call(|py| loaded.subject.extract(py))?;
    if description.is_environment {
        environment::script(loaded, description)
    } else {
        generator::script(loaded, description)
    }
}

/// Stands for a subject that could not be made, so that `construct` says why.
struct Unmade {
    declaration: Declaration,
    failure: Fault,
}

impl Generator for Unmade {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, _: &mut Builder) -> sdk::Result<Instance> {
        Err(self.failure.clone().into())
    }
}

impl Component for Unmade {
    fn declare(&self) -> Declaration {
        self.declaration.clone().environment(None)
    }

    fn build(&self, _: &mut Builder) -> sdk::Result<Instance> {
        Err(self.failure.clone().into())
    }
}
