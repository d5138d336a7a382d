//! Spells the command or call that repeats one result.

use std::path::Path;

use scrutineer_checks::Selection;
use scrutineer_host::DeviceKind;
use scrutineer_sdk::Kind;

use super::Case;
use crate::target::builtin_names;
use crate::{Library, Options};

/// Where a subject came from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    Linked,
    Builtin,
    /// It is a plugin of this library.
    Plugin(&'a Path),
    /// It is this library itself.
    Library(&'a Path),
}

impl<'a> Origin<'a> {
    /// That of its plugins.
    pub(crate) fn of(library: &'a Library) -> Self {
        library.path().map_or(Self::Builtin, Self::Plugin)
    }

    pub(crate) fn library(self) -> Option<&'a Path> {
        match self {
            Self::Linked | Self::Builtin => None,
            Self::Plugin(path) | Self::Library(path) => Some(path),
        }
    }
}

/// One option, as each interface spells it.
struct Setting {
    flag: &'static str,
    value: String,
    call: String,
}

fn settings(
    options: &Options,
    device: DeviceKind,
    check: &str,
    selection: &Selection,
) -> Vec<Setting> {
    let Options {
        envs,
        steps,
        seeds,
        params,
        inputs,
        upstream,
        ports,
        domain,
        timeout,
        no_shrink,
        quick,
        against,
        ..
    } = options;
    let mut settings = Vec::new();
    let mut add = |flag, value: String, call: String| settings.push(Setting { flag, value, call });
    add("only", check.to_owned(), format!("only({check:?})"));
    if selection.require.iter().any(|required| required == check) {
        add("require", check.to_owned(), format!("require({check:?})"));
    }
    if let Some(reason) = selection.expect_failure.get(check) {
        add("expect-failure", check.to_owned(), format!("expect_failure({check:?}, {reason:?})"));
    }
    if device == DeviceKind::Cuda {
        add("device", device.to_string(), "device(DeviceKind::Cuda)".to_owned());
    }
    if let Some(envs) = envs {
        add("envs", envs.to_string(), format!("envs({envs})"));
    }
    if let Some(steps) = steps {
        add("steps", steps.to_string(), format!("steps({steps})"));
    }
    match seeds[..] {
        [first] => add("seed", first.to_string(), format!("seed({first})")),
        [first, second] => {
            add("seed", format!("{first},{second}"), format!("seeds({first}, {second})"))
        }
        _ => {}
    }
    for (name, value) in params {
        add("param", format!("{name}={value}"), format!("param({name:?}, {value:?})"));
    }
    for path in inputs {
        add("input", path.display().to_string(), format!("input({path:?})"));
    }
    for name in upstream {
        add("upstream", name.clone(), format!("upstream({name:?})"));
    }
    for (port, channel) in ports {
        add("port", format!("{port}={channel}"), format!("port({port:?}, {channel:?})"));
    }
    if let Some(domain) = domain {
        add("domain", domain.clone(), format!("in_domain({domain:?})"));
    }
    if let Some(seconds) = timeout {
        add(
            "timeout",
            seconds.to_string(),
            format!("timeout(Duration::from_secs_f64({seconds:?}))"),
        );
    }
    if let Some(path) = against.as_ref().filter(|_| check == "drift") {
        add("against", path.display().to_string(), format!("against({path:?})"));
    }
    if *quick {
        add("quick", String::new(), "quick()".to_owned());
    }
    if *no_shrink {
        add("no-shrink", String::new(), "no_shrink()".to_owned());
    }
    settings
}

pub(super) fn spell(
    case: &Case<'_>,
    check: &str,
    selection: &Selection,
    needs_kit: bool,
) -> String {
    let mut settings = settings(&case.options, case.device, check, selection);
    settings
        .retain(|setting| !needs_kit || ["only", "envs", "seed", "steps"].contains(&setting.flag));
    spelt(case, &settings, needs_kit, None)
}

/// A soak in one process, from the case's seed.
pub(super) fn of_soak(case: &Case<'_>, needs_kit: bool, seeds: u64) -> String {
    let mut settings = settings(&case.options, case.device, "", &Selection::default());
    settings.retain(|it| it.flag != "only" && (!needs_kit || ["envs", "seed"].contains(&it.flag)));
    spelt(case, &settings, needs_kit, Some(seeds))
}

fn spelt(case: &Case<'_>, settings: &[Setting], needs_kit: bool, soaked: Option<u64>) -> String {
    let target = match case.origin {
        Origin::Linked => {
            let calls: String =
                settings.iter().map(|setting| format!(".{}", setting.call)).collect();
            let kind = case.plugin.map_or(Kind::Generator, |plugin| plugin.kind);
            let kit = if needs_kit { "kit" } else { "Kit::new()" };
            return match soaked {
                Some(seeds) => format!("{kit}{calls}.soak(&plugin, &Soak::new({seeds}).tasks(1))"),
                None => format!("{kit}{calls}.{kind}(&plugin)"),
            };
        }
        Origin::Builtin => quote(case.subject),
        Origin::Library(path) => quote_path(path),
        Origin::Plugin(path) => format!("{} {}", quote_path(path), option("subject", case.subject)),
    };
    let options = Vec::from_iter(settings.iter().map(|it| option(it.flag, &it.value))).join(" ");
    match soaked {
        Some(seeds) => format!("scrutineer soak {target} --seeds {seeds} --tasks 1 {options}"),
        None => format!("scrutineer check {target} {options}"),
    }
}

/// `options` are those that do not come from the suite.
pub(crate) fn of_inline_test(
    suite: &Path,
    subject: &str,
    test: &str,
    device: DeviceKind,
    options: &Options,
) -> String {
    let settings = settings(options, device, test, &Selection::default());
    let options =
        Vec::from_iter(settings.iter().map(|setting| option(setting.flag, &setting.value)));
    format!(
        "scrutineer test {} {} {}",
        quote_path(suite),
        option("subject", subject),
        options.join(" ")
    )
}

fn option(flag: &str, value: &str) -> String {
    if value.is_empty() {
        return format!("--{flag}");
    }
    // After a space, a value that starts with a dash would be taken for an option.
    format!("--{flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quote(value))
}

fn quote_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    let misleading = text.starts_with('-') || builtin_names().any(|name| name == text);
    quote(&format!("{}{text}", if misleading { "./" } else { "" }))
}

fn quote(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}
