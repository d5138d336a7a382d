//! Finds a crate's examples, and runs each in a fresh process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use cargo_metadata::{CrateType, Message, MetadataCommand, Package, Target};
use scrutineer_checks::{Finding, Outcome, Pass, Verdict};
use scrutineer_host::DeviceKind;

use super::FreshProcess;
use crate::process::{self, OUTPUT, with_stderr};
use crate::{CheckResult, Error, Report};

const BUILD_TIMEOUT: Duration = Duration::from_secs(3600);
const BUILD_LINES: usize = 30;

/// The examples of a crate that are programs, apart from those whose names start with `_`.
///
/// ```no_run
/// # use std::time::Duration;
/// # use scrutineer::testing::Examples;
/// let examples = Examples::discover(env!("CARGO_MANIFEST_DIR"))?.unavailable("no dataset");
/// examples.run(Duration::from_secs(60))?.assert_ok();
/// # Ok::<(), scrutineer::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `run` is called"]
pub struct Examples {
    examples: Vec<Example>,
    unavailable: Vec<String>,
    cargo_args: Vec<OsString>,
    output: Option<PathBuf>,
    device: DeviceKind,
}

#[derive(Clone, Debug)]
struct Example {
    package: String,
    /// The folder of the example's package.
    folder: PathBuf,
    target: Target,
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder);
    cargo
}

/// Asks cargo for the package in `folder`, or for all members if that is only a workspace.
fn packages(folder: &Path, manifest: &Path) -> Result<Vec<Package>, Error> {
    let full_path = manifest.canonicalize().map_err(Error::path(manifest))?;
    let mut command = cargo(folder);
    command.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]);
    command.arg(&full_path);
    let ended = process::run(&mut command, BUILD_TIMEOUT).map_err(Error::path("cargo"))?;
    let Ok(metadata) = MetadataCommand::parse(&ended.stdout) else {
        let what = format!("cargo cannot read {}", manifest.display());
        return Err(Error::Usage(with_stderr(what, &ended.stderr, BUILD_LINES)));
    };
    let mut packages = metadata.packages;
    if packages.iter().any(|package| package.manifest_path == full_path) {
        packages.retain(|package| package.manifest_path == full_path);
    }
    Ok(packages)
}

fn is_public_example(target: &Target) -> bool {
    target.is_example() && target.crate_types == [CrateType::Bin] && !target.name.starts_with('_')
}

/// Finds the program that was built for an example, among the JSON messages of `cargo build`.
fn built_program(messages: &str, example: &str) -> Option<PathBuf> {
    for message in Message::parse_stream(messages.as_bytes()) {
        if let Ok(Message::CompilerArtifact(artifact)) = message
            && artifact.target.is_example()
            && artifact.target.name == example
            && let Some(program) = artifact.executable
        {
            return Some(program.into());
        }
    }
    None
}

impl Examples {
    /// Finds the examples of the crate in `folder`, or of every member of a workspace that is no
    /// crate itself. To find none is an error.
    pub fn discover(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let manifest = folder.join("Cargo.toml");
        let mut examples = Vec::new();
        for package in packages(folder, &manifest)? {
            for target in package.targets.into_iter().filter(is_public_example) {
                examples.push(Example {
                    package: package.name.to_string(),
                    folder: package.manifest_path.with_file_name("").into(),
                    target,
                });
            }
        }
        if examples.is_empty() {
            let cause = format!("nothing is selected: {} has no examples", manifest.display());
            return Err(Error::Usage(cause));
        }
        examples.sort_by_key(|example| (example.package.clone(), example.target.name.clone()));
        Ok(Self {
            examples,
            unavailable: Vec::new(),
            cargo_args: Vec::new(),
            output: None,
            device: DeviceKind::Cpu,
        })
    }

    /// Returns the examples' names, in the order in which they run.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.examples.iter().map(|example| example.target.name.as_str())
    }

    /// Keeps the examples whose names `keeps` is true of.
    pub fn only(mut self, keeps: impl Fn(&str) -> bool) -> Self {
        self.examples.retain(|example| keeps(&example.target.name));
        self
    }

    /// Skips an example that fails with this message on its standard error.
    pub fn unavailable(mut self, message: impl Into<String>) -> Self {
        self.unavailable.push(message.into());
        self
    }

    /// Adds an argument of `cargo build`, such as `--release`.
    pub fn cargo_arg(mut self, arg: impl Into<OsString>) -> Self {
        self.cargo_args.push(arg.into());
        self
    }

    /// Keeps what each example writes in a folder of its name in this one. By default it is
    /// deleted.
    pub fn output(self, folder: impl Into<PathBuf>) -> Self {
        Self { output: Some(folder.into()), ..self }
    }

    /// Chooses the device that the examples run on, as [`FreshProcess::device`] does.
    pub fn device(self, device: DeviceKind) -> Self {
        Self { device, ..self }
    }

    /// Builds each example with the features that it requires, and runs it as a [`FreshProcess`].
    /// The working directory is the example's output folder, which `SCRUTINEER_OUTPUT` names too.
    /// `CARGO_MANIFEST_DIR` names its crate.
    ///
    /// The report has a result for each. One that does not build, fails or takes longer than
    /// `timeout` is a failure.
    pub fn run(&self, timeout: Duration) -> Result<Report, Error> {
        let scratch = tempfile::tempdir().map_err(Error::path(std::env::temp_dir()))?;
        let outputs = self.output.as_deref().unwrap_or(scratch.path());
        let mut results = Vec::new();
        for example in &self.examples {
            results.push(self.run_one(example, outputs, timeout)?);
        }
        Ok(Report::new(results, Vec::new()).collected())
    }

    fn run_one(
        &self,
        example: &Example,
        outputs: &Path,
        timeout: Duration,
    ) -> Result<CheckResult, Error> {
        let start = Instant::now();
        let name = &example.target.name;
        let output = outputs.join(name);
        std::fs::create_dir_all(&output).map_err(Error::path(&output))?;
        let output = output.canonicalize().map_err(Error::path(&output))?;
        let judgement = self.judge(example, &output, timeout).map(Pass::new);
        let verdict = Verdict::new(format!("example.{name}"), judgement);
        let mut result = CheckResult::new(&example.package, self.device, verdict);
        result.seconds = start.elapsed().as_secs_f64();
        if !result.status.is_ok() {
            result.repeat = Some(format!("cargo run -p {} --example {name}", example.package));
        }
        Ok(result)
    }

    fn judge(&self, example: &Example, output: &Path, timeout: Duration) -> Outcome {
        let program = self.build(example)?;
        let finished = FreshProcess::new(program, timeout)
            .device(self.device)
            .current_dir(output)
            .env(OUTPUT, output)
            .env("CARGO_MANIFEST_DIR", &example.folder)
            .run()
            .map_err(|error| Finding::Fail(error.to_string()))?;
        if let Err(failure) = finished.check() {
            if let Some(message) = self.unavailable_message(&finished.stderr) {
                return Err(Finding::Skip(format!("unavailable: {message}")));
            }
            return Err(Finding::Fail(failure.to_string()));
        }
        let last_line = process::last_lines(&finished.stdout, 1);
        Ok(if last_line.is_empty() { "it ran".to_owned() } else { last_line })
    }

    /// Returns the first message given to [`unavailable`](Self::unavailable) that `stderr` has.
    fn unavailable_message(&self, stderr: &str) -> Option<&String> {
        self.unavailable.iter().find(|message| !message.is_empty() && stderr.contains(*message))
    }

    fn build(&self, example: &Example) -> Result<PathBuf, Finding> {
        let Example { package, folder, target } = example;
        let mut command = cargo(folder);
        command.args(["build", "--message-format=json-render-diagnostics"]);
        command.args(["-p", package, "--example", &target.name]);
        for feature in &target.required_features {
            command.arg(format!("--features={feature}"));
        }
        command.args(&self.cargo_args);
        let ended = process::run(&mut command, BUILD_TIMEOUT)
            .map_err(|cause| Finding::Error(format!("cannot start cargo: {cause}")))?;
        built_program(&ended.stdout, &target.name).ok_or_else(|| {
            Finding::Fail(with_stderr("it does not build".into(), &ended.stderr, BUILD_LINES))
        })
    }
}
