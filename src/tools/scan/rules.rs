//! What a scan looks for, by name.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Rule {
    MutableStatic,
    Constructor,
    Environment,
    Logger,
}

/// A line that breaks a rule. Violations sort by their lines.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Violation {
    pub(super) line: usize,
    pub(super) rule: Rule,
    pub(super) message: String,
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
/// The first words of the names of the functions that install a logger.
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

    /// Returns the rule in words.
    pub(super) fn statement(self) -> &'static str {
        match self {
            Self::MutableStatic => "A plugin keeps no state that its instances share.",
            Self::Constructor => "Loading or unloading a plugin runs none of its code.",
            Self::Environment => {
                "A plugin leaves the process's environment and working directory alone."
            }
            Self::Logger => "A plugin installs no logger.",
        }
    }

    /// Returns what to do in place of breaking the rule.
    pub(super) fn cure(self) -> &'static str {
        match self {
            Self::MutableStatic => {
                "Keep it in the instance or in a buffer. A table that is only filled once can be a `OnceLock`."
            }
            Self::Constructor => "Do the work in `build`.",
            Self::Environment => {
                "Pass the setting as a parameter, or leave it to the program that loads the plugin."
            }
            Self::Logger => "Only log, and leave the set-up to `main`.",
        }
    }

    /// Returns the rule that the function at this full path breaks, if any. The path may also end
    /// in a method of what a function returns.
    pub(super) fn of_function(path: &[String]) -> Option<Self> {
        let [.., module, name] = path else { return None };
        let crate_name = path[0].as_str();
        if writes_environment(module, name) {
            Some(Self::Environment)
        } else if LOGGER_CRATES.contains(&crate_name) && starts_with_any(name, &LOGGER_INSTALLERS) {
            Some(Self::Logger)
        } else {
            None
        }
    }
}

fn writes_environment(module: &str, function: &str) -> bool {
    match module {
        "env" => starts_with_any(function, &ENVIRONMENT_WRITERS),
        "libc" => starts_with_any(function, &C_ENVIRONMENT_WRITERS),
        // The `_iter` functions only read a file.
        "dotenv" | "dotenvy" => {
            starts_with_any(function, &DOTENV_LOADERS) && !function.ends_with("_iter")
        }
        _ => false,
    }
}

/// Whether `name` is one of `prefixes`, or is one of them followed by `_` and more.
fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    let mut rests = prefixes.iter().filter_map(|prefix| name.strip_prefix(prefix));
    rests.any(|rest| rest.is_empty() || rest.starts_with('_'))
}

pub(super) fn is_constructor_attribute(path: &[String]) -> bool {
    path.last().is_some_and(|name| CONSTRUCTOR_ATTRIBUTES.contains(&name.as_str()))
}

pub(super) fn is_constructor_section(section: &str) -> bool {
    CONSTRUCTOR_SECTIONS.iter().any(|name| section.contains(name))
}
