//! What a scan looks for, by name.

use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Rule {
    MutableStatic,
    Constructor,
    Environment,
    Logger,
}

const MUTABLE_TYPES: [&str; 13] = [
    "Mutex",
    "RwLock",
    "ReentrantMutex",
    "ReentrantLock",
    "Cell",
    "RefCell",
    "UnsafeCell",
    "SyncUnsafeCell",
    "DashMap",
    "DashSet",
    "ArcSwap",
    "ArcSwapOption",
    "SegQueue",
];
const CONSTRUCTOR_ATTRIBUTES: [&str; 4] = ["ctor", "dtor", "constructor", "destructor"];
const CONSTRUCTOR_SECTIONS: [&str; 8] = [
    ".init_array",
    ".preinit_array",
    ".fini_array",
    ".ctors",
    ".dtors",
    "__mod_init_func",
    "__mod_term_func",
    ".CRT$X",
];
/// The ends of paths.
const ENVIRONMENT_WRITERS: [[&str; 2]; 10] = [
    ["env", "set_var"],
    ["env", "remove_var"],
    ["env", "set_current_dir"],
    ["libc", "setenv"],
    ["libc", "unsetenv"],
    ["libc", "putenv"],
    ["libc", "clearenv"],
    ["dotenv", "dotenv"],
    ["dotenvy", "dotenv"],
    ["dotenvy", "dotenv_override"],
];
const LOGGER_CRATES: [&str; 14] = [
    "log",
    "env_logger",
    "pretty_env_logger",
    "simple_logger",
    "simplelog",
    "fern",
    "flexi_logger",
    "log4rs",
    "stderrlog",
    "colog",
    "pyo3_log",
    "tracing",
    "tracing_subscriber",
    "tracing_log",
];
/// The starts of the names of those crates' functions that install a logger.
const LOGGER_INSTALLERS: [&str; 8] = [
    "init",
    "try_init",
    "apply",
    "start",
    "set_logger",
    "set_boxed_logger",
    "set_max_level",
    "set_global_default",
];

impl Rule {
    pub(super) const ALL: [Self; 4] =
        [Self::MutableStatic, Self::Constructor, Self::Environment, Self::Logger];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::MutableStatic => "scan.mutable_static",
            Self::Constructor => "scan.constructor",
            Self::Environment => "scan.environment",
            Self::Logger => "scan.logger",
        }
    }

    /// The rule in words, and the cure.
    pub(super) fn advice(self) -> [&'static str; 2] {
        match self {
            Self::MutableStatic => [
                "A plugin keeps no state that its instances share.",
                "Keep it in the instance or in a buffer. A table that is only filled once can be a `OnceLock`.",
            ],
            Self::Constructor => {
                ["Loading or unloading a plugin runs none of its code.", "Do the work in `build`."]
            }
            Self::Environment => [
                "A plugin leaves the process's environment and working directory alone.",
                "Pass the setting as a parameter, or leave it to the program that loads the plugin.",
            ],
            Self::Logger => {
                ["A plugin installs no logger.", "Only log, and leave the set-up to `main`."]
            }
        }
    }

    /// The rule that is broken by using the function at this full path, or a method of what it
    /// gives.
    pub(super) fn of_function(path: &[String]) -> Option<Self> {
        let installs = |name: &String| LOGGER_INSTALLERS.iter().any(|it| name.starts_with(it));
        match path {
            [.., module, name] if ENVIRONMENT_WRITERS.contains(&[module, name]) => {
                Some(Self::Environment)
            }
            [first, .., name] if LOGGER_CRATES.contains(&&**first) && installs(name) => {
                Some(Self::Logger)
            }
            _ => None,
        }
    }
}

pub(super) fn is_constructor_attribute(path: &[String]) -> bool {
    path.last().is_some_and(|name| CONSTRUCTOR_ATTRIBUTES.contains(&&**name))
}

pub(super) fn is_constructor_section(section: &str) -> bool {
    CONSTRUCTOR_SECTIONS.iter().any(|it| section.contains(it))
}

/// For each name of a type, the names in each of its definitions.
pub(super) type Types<'a> = HashMap<&'a str, Vec<&'a [String]>>;

/// The type among `names`, or inside one, that can change through a shared reference. A name means
/// the file's `own` type, or else that of another file if only one has it.
pub(super) fn mutable_part<'a>(
    names: &'a [String],
    own: &'a HashMap<String, Vec<String>>,
    others: &Types<'a>,
) -> Option<&'a str> {
    let (mut pending, mut seen) = (Vec::from_iter(names), HashSet::new());
    while let Some(name) = pending.pop() {
        match (own.get(name), others.get(&**name).map(Vec::as_slice)) {
            _ if !seen.insert(name) => {}
            (Some(parts), _) if !parts.contains(name) => pending.extend(parts),
            _ if MUTABLE_TYPES.contains(&&**name) || name.starts_with("Atomic") => {
                return Some(name);
            }
            (Some(parts), _) => pending.extend(parts),
            (None, Some([parts])) => pending.extend(*parts),
            _ => {}
        }
    }
    None
}
