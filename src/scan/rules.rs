//! What a scan looks for, by name.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Rule {
    MutableStatic,
    Constructor,
    Environment,
    Logger,
}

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
const ENVIRONMENT_WRITERS: [&str; 3] = ["set_var", "remove_var", "set_current_dir"];
const C_ENVIRONMENT_WRITERS: [&str; 6] =
    ["setenv", "unsetenv", "putenv", "clearenv", "chdir", "fchdir"];
const DOTENV_LOADERS: [&str; 4] = ["dotenv", "from_filename", "from_path", "from_read"];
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
/// The first words of the names of those crates' functions that install a logger.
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
        let [first, .., name] = path else { return None };
        let is_among = |words: &[&str]| {
            words.iter().any(|it| {
                name.strip_prefix(it).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
            })
        };
        match &*path[path.len() - 2] {
            "env" if is_among(&ENVIRONMENT_WRITERS) => Some(Self::Environment),
            "libc" if is_among(&C_ENVIRONMENT_WRITERS) => Some(Self::Environment),
            "dotenv" | "dotenvy" if is_among(&DOTENV_LOADERS) && !name.ends_with("_iter") => {
                Some(Self::Environment)
            }
            _ => (LOGGER_CRATES.contains(&&**first) && is_among(&LOGGER_INSTALLERS))
                .then_some(Self::Logger),
        }
    }
}

pub(super) fn is_constructor_attribute(path: &[String]) -> bool {
    path.last().is_some_and(|name| CONSTRUCTOR_ATTRIBUTES.contains(&&**name))
}

pub(super) fn is_constructor_section(section: &str) -> bool {
    CONSTRUCTOR_SECTIONS.iter().any(|it| section.contains(it))
}
