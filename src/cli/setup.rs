//! The options that say how a plugin is set up, which the commands share.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use scrutineer::{DeviceKind, Options};

#[derive(clap::Args)]
pub(super) struct Setup {
    /// Use only this plugin of a library
    #[arg(long, value_name = "NAME")]
    subject: Vec<String>,
    /// Set a parameter of the plugin, or as SLOT.NAME one of its pipeline
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    param: Vec<(String, String)>,
    /// An input file, or a folder of them
    #[arg(long, value_name = "PATH")]
    pub(super) input: Vec<PathBuf>,
    /// Put this plugin in the pipeline, or before a component or a stage that has none
    #[arg(long, visible_alias = "with", value_name = "NAME", value_delimiter = ',')]
    upstream: Vec<String>,
    /// Lead a port of the plugin, or as NAME:PORT one of another, to another channel
    #[arg(long, value_name = "PORT=CHANNEL", value_parser = key_and_value)]
    port: Vec<(String, String)>,
    /// Use this domain's pipeline [default: the one that the plugin declares]
    #[arg(long, value_name = "NAME")]
    domain: Option<String>,
    /// The time that loading, one check or one batch may take [default: 60]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    timeout: Option<f64>,
}

pub(super) fn device() -> impl TypedValueParser<Value = DeviceKind> {
    PossibleValuesParser::new(["cpu", "cuda"]).try_map(|name| serde_json::from_value(name.into()))
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

impl Setup {
    pub(super) fn options(self) -> Options {
        let mut options = Options::default();
        options.subjects = self.subject;
        options.params = self.param.into_iter().collect();
        options.inputs = self.input;
        options.upstream = self.upstream;
        options.ports = self.port.into_iter().collect();
        options.domain = self.domain;
        options.timeout = self.timeout;
        options
    }
}
