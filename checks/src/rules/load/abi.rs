//! The check `load.abi`: a library opens, and its declarations are well formed.

use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::Libraries;

pub(crate) fn check() -> Check<Libraries> {
    Check::with_evidence("load.abi", run)
        .rule(
            "A library opens, has the entry point and a supported ABI version, and its \
             declarations are well formed.",
        )
        .method(
            "A worker process opens the library with every symbol bound and reads its \
             declarations. A crash, exit or hang meanwhile is a failure. A failure is reported \
             whatever checks are selected, and also for a linked plugin whose declaration is \
             malformed.",
        )
        .reach("Every plugin that the library exports.")
        .cure(
            "Build a shared library that exports its plugins under distinct names, against this \
             version of the SDK or `scrutineer.h`, and link all that it uses.",
        )
}

/// Judges what loading a library gave: the number of its plugins, or why it did not load.
fn run(loaded: &Result<usize, Finding>) -> Judgement {
    let plugins = loaded.clone()?;
    let note = format!("holds {}", counted(plugins, "plugin"));
    Ok(Pass::new(note).with_count("plugins", plugins))
}
