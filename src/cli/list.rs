//! `scrutineer list`

use std::ffi::OsString;

use crate::catalogue;
use crate::host::{describe_values, format_value};
use crate::sdk::{CaptureClass, Declaration, Param};
use crate::{Error, Kit, Options, Target, printable};

use super::Verdict;
use super::output::{self, wrapped};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

/// List the checks and built-ins, or the plugins of targets
#[derive(clap::Args)]
pub(super) struct List {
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
        let kit = Kit::from(Options { timeout: self.timeout, ..Options::default() });
        let mut plugins = Vec::new();
        let mut all_loaded = true;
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
        output::print(&self.render(&plugins))?;
        Ok(all_loaded.into())
    }

    fn render(&self, plugins: &[Declaration]) -> String {
        let lists_checks = self.targets.is_empty();
        match self.format {
            Format::Table if lists_checks => overview(plugins),
            Format::Table => plugins.iter().map(in_detail).collect::<Vec<_>>().join("\n"),
            Format::Json if lists_checks => {
                format!("{:#}\n", serde_json::json!({"checks": catalogue(), "plugins": plugins}))
            }
            Format::Json => format!("{:#}\n", serde_json::json!({"plugins": plugins})),
        }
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
    let mut text = wrapped("", &format!("{} ({})", plugin.name, properties(plugin).join(", ")));
    if !plugin.summary.is_empty() {
        text += &wrapped("  ", &plugin.summary);
    }
    if !plugin.reads.requires.is_empty() {
        text += &item("requires", &plugin.reads.requires.join(", "));
    }
    if !plugin.reads.optional.is_empty() {
        text += &item("optional", &plugin.reads.optional.join(", "));
    }
    for param in &plugin.params {
        text += &parameter(param);
    }
    text
}

/// Lists a plugin's kind, and each way in which it differs from the usual plugin of that kind.
fn properties(plugin: &Declaration) -> Vec<String> {
    let mut properties = vec![plugin.kind.to_string()];
    if let Some(place) = &plugin.place {
        let relation = if place.follows { "after" } else { "in" };
        properties.push(format!("{relation} slot {} of {}", place.slot, place.domain));
    }
    if plugin.capture == CaptureClass::Bounded {
        properties.push("bounded".to_owned());
    }
    if plugin.capture == CaptureClass::Host {
        properties.push("host-driven".to_owned());
    }
    if plugin.stateful {
        properties.push("stateful".to_owned());
    }
    if let Some(producer) = &plugin.reads.made_for {
        properties.push(format!("made for {producer}"));
    }
    for component in plugin.reads.components() {
        properties.push(format!("reads {component}"));
    }
    if !plugin.seeded {
        properties.push("unseeded".to_owned());
    }
    if !plugin.runs_on_cuda {
        properties.push("CPU only".to_owned());
    }
    if !plugin.runs_on_cpu {
        properties.push("CUDA only".to_owned());
    }
    if let Some(extension) = &plugin.file_extension {
        properties.push(format!("reads .{extension} files"));
    }
    properties
}

fn parameter(param: &Param) -> String {
    let mut text = String::new();
    if !param.doc.is_empty() {
        text += &format!("{}: ", param.doc);
    }
    text += &describe_values(param);
    if param.dynamic {
        text += ", per env";
    }
    item(&format!("{}={}", param.name, format_value(param, param.default)), &text)
}
