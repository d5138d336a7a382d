//! Writes the command or the call that repeats one result.

use std::path::Path;

use scrutineer_checks::Selection;
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Kind;

use super::value::Written;
use super::{Flag, InRepeat, Options, Syntax};
use crate::builtins::BUILTINS;
use crate::language;

/// Makes a statement of a call, which fails the test that it is pasted into.
const ASSERTION: &str = ".unwrap().assert_ok();";

/// Where a subject came from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// The subject is a linked plugin of this kind.
    Linked(Kind),
    Builtin,
    /// The subject is a plugin of this library.
    InLibrary(&'a Path),
    /// The subject is this library itself.
    Library(&'a Path),
}

impl<'a> Origin<'a> {
    pub(crate) fn library(self) -> Option<&'a Path> {
        match self {
            Self::Linked(_) | Self::Builtin => None,
            Self::InLibrary(path) | Self::Library(path) => Some(path),
        }
    }
}

/// All that a repeat line says.
pub(crate) struct Repeat<'a> {
    pub(crate) subject: &'a str,
    pub(crate) origin: Origin<'a>,
    pub(crate) device: DeviceKind,
    /// Whether the line starts from the user's own `Kit`, since no option can hold what that has.
    pub(crate) needs_kit: bool,
    pub(crate) options: Options,
    /// How the user's own call names a linked plugin, if that is known.
    pub(crate) plugin: Option<String>,
}

impl Repeat<'_> {
    /// The line that runs the checks that the options select.
    pub(crate) fn of_checks(&self) -> String {
        if let Some(line) = self.in_language(None) {
            return line;
        }
        match self.origin {
            Origin::Linked(kind) => {
                let plugin = self.plugin.as_deref().unwrap_or("&plugin");
                format!("{}.{kind}({plugin}){ASSERTION}", self.kit())
            }
            _ => format!("scrutineer check {} {}", self.target(), self.flags()),
        }
    }

    /// The line that soaks this many seeds in one process.
    pub(crate) fn of_soak(&self, seeds: u64) -> String {
        if let Some(line) = self.in_language(Some(seeds)) {
            return line;
        }
        match self.origin {
            Origin::Linked(_) => {
                let soak = format!("&scrutineer::Soak::new({seeds}).tasks(1)");
                format!("{}.soak(&plugin, {soak}){ASSERTION}", self.kit())
            }
            _ => {
                let target = self.target();
                format!("scrutineer soak {target} --seeds {seeds} --tasks 1 {}", self.flags())
            }
        }
    }

    /// The line in a script's own language, if the run was started from that.
    fn in_language(&self, soaked_seeds: Option<u64>) -> Option<String> {
        let (language, word) = language::of_script(self.origin.library()?)?;
        language.repeat_line(word, &serde_json::to_string(&self.options).ok()?, soaked_seeds)
    }

    fn target(&self) -> String {
        match self.origin {
            Origin::Linked(_) | Origin::Builtin => quote(self.subject),
            Origin::Library(path) => quote_path(path),
            Origin::InLibrary(path) if language::of_script(path).is_some() => quote_path(path),
            Origin::InLibrary(path) => {
                format!("{} {}", quote_path(path), flag_with_value("subject", self.subject))
            }
        }
    }

    fn kit(&self) -> String {
        let mut line =
            if self.needs_kit { "kit.clone()" } else { "scrutineer::Kit::new()" }.to_owned();
        for (_, written) in self.settings() {
            line.push('.');
            line.push_str(&written.call);
        }
        line
    }

    fn flags(&self) -> String {
        let write = |(flag, written): (Flag, Written)| match written.word {
            Some(word) if flag.syntax == Syntax::ListWithReason => {
                flag_with_value(flag.name, without_empty_reason(&word))
            }
            Some(word) => flag_with_value(flag.name, &word),
            None => format!("--{}", flag.name),
        };
        self.settings().into_iter().map(write).collect::<Vec<_>>().join(" ")
    }

    /// Each use of an option that the line must have.
    fn settings(&self) -> Vec<(Flag, Written)> {
        let mut options = self.options.clone();
        // The line names its subject beside the target.
        options.subjects.clear();
        // Every run has the CPU unless it is told otherwise.
        options.devices.clear();
        if self.device != DeviceKind::Cpu {
            options.devices.push(self.device);
        }
        let mut settings = Vec::new();
        for (flag, value) in options.each_mut() {
            let is_needed = match flag.in_repeat {
                InRepeat::Always => true,
                InRepeat::UnlessInKit => !self.needs_kit,
                InRepeat::Never => false,
            };
            if is_needed {
                settings
                    .extend(value.write(flag.method).into_iter().map(|written| (flag, written)));
            }
        }
        settings
    }
}

/// The command that runs one inline test. `options` are those that do not come from the suite.
pub(crate) fn repeat_inline_test(
    suite: &Path,
    subject: &str,
    test: &str,
    device: DeviceKind,
    options: &Options,
) -> String {
    let checks = Selection { only: vec![test.to_owned()], ..Selection::default() };
    let options = Options { checks, against: None, ..options.clone() };
    let origin = Origin::InLibrary(suite);
    let repeat = Repeat { subject, origin, device, needs_kit: false, options, plugin: None };
    format!("scrutineer test {} {}", repeat.target(), repeat.flags())
}

fn without_empty_reason(word: &str) -> &str {
    match word.split_once('=') {
        Some((name, "")) => name,
        _ => word,
    }
}

fn flag_with_value(flag: &str, value: &str) -> String {
    // After a space, a value that starts with a dash would be taken for a flag.
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{flag}{separator}{}", quote(value))
}

fn quote_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_ambiguous = text.starts_with('-') || BUILTINS.plugin(&text).is_some();
    if is_ambiguous { quote(&format!("./{text}")) } else { quote(&text) }
}

fn quote(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}
