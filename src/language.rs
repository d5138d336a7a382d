//! Lets a package for an interpreted language give the kit plugins that are written in it.
//!
//! The package installs its [`Language`] in each of its processes. A target that the language knows
//! is then a script, which runs in workers as a library does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use scrutineer_checks::internal::Witness;
use scrutineer_checks::{Check, Units};
use scrutineer_host::Site;
use scrutineer_sdk::Plugin;

/// An interpreter, as the kit uses it.
pub trait Language: Sync {
    /// Whether this word, which is no file, names a script.
    fn knows(&self, word: &str) -> bool;

    /// The program and the arguments that start a process which installs the language, and then
    /// calls [`serve_for_language`](crate::serve_for_language).
    fn command(&self) -> &[OsString];

    /// The environment variable that sets a worker apart. The usual worker has the number 0.
    fn variable_of_worker(&self, number: usize) -> (&'static str, String);

    /// Loads a script into this worker, or says why it cannot be found.
    fn load(&self, word: &str) -> Result<Script, String>;

    /// The user's source files that this worker has loaded.
    fn source_files(&self) -> Vec<PathBuf>;

    /// Tells the code of a script from any other, as far as no source file holds it.
    fn digest(&self, word: &str) -> String;

    /// The checks that only scripts get. One may stand in for a check of the kit's.
    fn checks(&self) -> Vec<Check<Units>>;

    /// The user's own checks.
    fn invariants(&self) -> Vec<Check<Units>>;

    /// Reads the calls that a worker wrote to its standard error as a signal ended it.
    fn stack_in(&self, stderr: &str) -> Option<Stack>;

    /// The line that repeats a run with these options, which are JSON, unless a command does so.
    fn repeat_line(&self, word: &str, options: &str, soaked_seeds: Option<u64>) -> Option<String>;
}

/// What a worker has loaded.
pub struct Script {
    /// It is declared as interpreted.
    pub plugin: Plugin<'static>,
    /// It is set for an environment.
    pub witness: Option<Witness>,
    /// The checks whose rules the script does not claim to keep, each with the reason.
    pub waivers: BTreeMap<String, String>,
}

/// Where a script was when its worker ended.
pub struct Stack {
    /// The calls, for people.
    pub text: String,
    /// The line to blame.
    pub site: Option<Site>,
}

static INSTALLED: OnceLock<&'static dyn Language> = OnceLock::new();

/// Makes `language` that of this process, unless it has one.
pub fn install(language: &'static dyn Language) {
    INSTALLED.get_or_init(|| language);
}

pub(crate) fn installed() -> Option<&'static dyn Language> {
    INSTALLED.get().copied()
}

/// The language and the word, if `target` names a script.
pub(crate) fn of_script(target: &Path) -> Option<(&'static dyn Language, &str)> {
    let (language, word) = installed().zip(target.to_str())?;
    (language.knows(word) && !target.exists()).then_some((language, word))
}
