//! `scrutineer check`

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use scrutineer::{DeviceKind, Error, Kit, Options, Target};

use super::Verdict;
use super::output::{self, Destination, Format};

/// Check plugins against their contract
#[derive(clap::Args)]
#[command(
    after_help = "A PATTERN is a check's exact name, or a group such as `hot_path` or `determinism.*`."
)]
pub(crate) struct Check {
    /// Built-ins by name, libraries, or folders of libraries [default: every built-in]
    #[arg(value_name = "TARGET")]
    targets: Vec<OsString>,
    /// Check only this plugin of the targets
    #[arg(long, value_name = "NAME")]
    subject: Vec<String>,
    /// Run only these checks
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    only: Vec<String>,
    /// Report these checks as skipped
    #[arg(long, value_name = "PATTERN[=REASON]")]
    skip: Vec<String>,
    /// Fail these checks if they are skipped
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    require: Vec<String>,
    /// Expect this check to fail
    #[arg(long, value_name = "CHECK[=REASON]")]
    expect_failure: Vec<String>,
    /// Check only on this device [default: all that are present]
    #[arg(long, value_delimiter = ',', value_parser = device())]
    device: Vec<DeviceKind>,
    /// Envs in a batch [default: 8, or one for each input file]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    envs: Option<usize>,
    /// The first seed of the first batch, and of the second [default: 11,1009]
    #[arg(long, value_name = "A[,B]", value_delimiter = ',', allow_negative_numbers = true)]
    seed: Vec<u64>,
    /// Set a parameter of the plugins that have it
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    param: Vec<(String, String)>,
    /// An input file, or a folder of them
    #[arg(long, value_name = "PATH")]
    input: Vec<PathBuf>,
    /// The time that loading, or one check, may take [default: 60]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    timeout: Option<f64>,
    /// Plugins to check at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<usize>,
    /// The report's format [default: table, or that of the output's extension]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to a file, and still print the table
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn device() -> impl TypedValueParser<Value = DeviceKind> {
    PossibleValuesParser::new(["cpu", "cuda"]).try_map(|name| serde_json::from_value(name.into()))
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// Each of the names before an `=`, with the reason after it.
fn with_reasons(entries: &[String]) -> impl Iterator<Item = (String, String)> {
    entries.iter().flat_map(|entry| {
        let (names, reason) = entry.split_once('=').unwrap_or((entry, ""));
        names.split(',').map(|name| (name.to_owned(), reason.to_owned()))
    })
}

impl Check {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let targets = Target::resolve(&self.targets)?;
        let format = self.format.unwrap_or_else(|| Format::of(self.output.as_deref()));
        let libraries = targets.iter().filter_map(|target| {
            if let Target::Library(path) = target { Some(path) } else { None }
        });
        let sources: Vec<_> = libraries.chain(&self.input).collect();
        let file =
            self.output.as_deref().map(|path| Destination::prepare(path, &sources)).transpose()?;
        let report = Kit::from(self.options()).targets(&targets)?;
        match file {
            Some(file) => {
                file.write(&format.render(&report, false))?;
                output::print(&Format::Table.render(&report, output::wants_colour()))?;
            }
            None => output::print(&format.render(&report, output::wants_colour()))?,
        }
        Ok(report.is_ok().into())
    }

    fn options(self) -> Options {
        let mut options = Options::default();
        options.checks.only = self.only;
        options.checks.skip = with_reasons(&self.skip).collect();
        options.checks.require = self.require;
        options.checks.expect_failure = with_reasons(&self.expect_failure).collect();
        options.subjects = self.subject;
        options.devices = self.device;
        options.envs = self.envs;
        options.seeds = self.seed;
        options.params = self.param.into_iter().collect();
        options.inputs = self.input;
        options.timeout = self.timeout;
        options.jobs = self.jobs;
        options
    }
}
