use crate::registry::{Check, Finding, Outcome, counted};
use crate::rules::Libraries;

/// The name of the check `load.abi`.
pub const NAME: &str = "load.abi";

pub(crate) fn check() -> Check<Libraries> {
    Check::new(NAME, run)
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
        .cure(
            "Build a shared library that exports its plugins under distinct names, against this \
             version of the SDK or `scrutineer.h`, and link all that it uses.",
        )
}

fn run(loaded: &Result<usize, Finding>) -> Outcome {
    let plugins = loaded.clone()?;
    Ok(format!("holds {}", counted(plugins, "plugin")))
}
