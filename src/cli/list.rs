//! `scrutineer list`

use std::ffi::OsString;

use scrutineer::checks::catalogue;
use scrutineer::host::{describe_values, format_value};
use scrutineer::sdk::{CaptureClass, Declaration, Param};
use scrutineer::{Error, Kit, Options, Target, printable};

use super::Verdict;
use super::output::{self, wrapped};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

/// List the checks and built-ins, or the plugins of targets
#[derive(clap::Args)]
pub(crate) struct List {
    /// Built-ins by name, libraries, or folders of libraries
    #[arg(value_name = "TARGET")]
    targets: Vec<OsString>,
    /// The time that loading a library may take [default: 60]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    timeout: Option<f64>,
    /// The listing's format
    #[arg(long, default_value = "table")]
    format: Format,
}

impl List {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let mut options = Options::default();
        options.timeout = self.timeout;
        let kit = Kit::from(options);
        let (mut plugins, mut all_loaded) = (Vec::new(), true);
        for target in Target::resolve(&self.targets)? {
            match kit.open(&target) {
                Ok(library) => plugins.extend_from_slice(library.plugins()),
                Err(error @ Error::Load { .. }) => {
                    eprintln!("error: {}", printable(&error.to_string()));
                    all_loaded = false;
                }
                Err(error) => return Err(error),
            }
        }
        output::print(&match (self.format, self.targets.is_empty()) {
            (Format::Table, true) => overview(&plugins),
            (Format::Table, false) => plugins.iter().map(in_detail).collect::<Vec<_>>().join("\n"),
            (Format::Json, true) => {
                format!("{:#}\n", serde_json::json!({"checks": catalogue(), "plugins": plugins}))
            }
            (Format::Json, false) => format!("{:#}\n", serde_json::json!({"plugins": plugins})),
        })?;
        Ok(all_loaded.into())
    }
}

fn item(name: &str, text: &str) -> String {
    wrapped(&format!("  {name:<21} "), text)
}

fn overview(builtins: &[Declaration]) -> String {
    let checks: String = catalogue().iter().map(|about| item(&about.name, &about.rule)).collect();
    let builtins: String =
        builtins.iter().map(|plugin| item(&plugin.name, &plugin.summary)).collect();
    format!("Checks\n{checks}\nBuilt-ins\n{builtins}")
}

fn in_detail(plugin: &Declaration) -> String {
    let mut traits = vec![plugin.kind.to_string()];
    traits.extend(plugin.place.iter().map(|place| {
        format!(
            "{} slot {} of {}",
            if place.follows { "after" } else { "in" },
            place.slot,
            place.domain
        )
    }));
    traits.extend((plugin.capture == CaptureClass::Bounded).then(|| "bounded".to_owned()));
    traits.extend((plugin.capture == CaptureClass::Host).then(|| "host-driven".to_owned()));
    traits.extend(plugin.stateful.then(|| "stateful".to_owned()));
    traits.extend(plugin.reads.made_for.iter().map(|producer| format!("made for {producer}")));
    traits.extend(plugin.reads.components().map(|other| format!("reads {other}")));
    traits.extend((!plugin.seeded).then(|| "unseeded".to_owned()));
    traits.extend((!plugin.runs_on_cuda).then(|| "CPU only".to_owned()));
    traits.extend((!plugin.runs_on_cpu).then(|| "CUDA only".to_owned()));
    traits
        .extend(plugin.file_extension.iter().map(|extension| format!("reads .{extension} files")));
    let mut text = wrapped("", &format!("{} ({})", plugin.name, traits.join(", ")));
    if !plugin.summary.is_empty() {
        text += &wrapped("  ", &plugin.summary);
    }
    for (label, fields) in
        [("requires", &plugin.reads.requires), ("optional", &plugin.reads.optional)]
    {
        text.extend((!fields.is_empty()).then(|| item(label, &fields.join(", "))));
    }
    text.extend(plugin.params.iter().map(parameter));
    text
}

fn parameter(param: &Param) -> String {
    let values =
        format!("{}{}", describe_values(param), if param.dynamic { ", per env" } else { "" });
    let text = if param.doc.is_empty() { values } else { format!("{}: {values}", param.doc) };
    item(&format!("{}={}", param.name, format_value(param, param.default)), &text)
}
