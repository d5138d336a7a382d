//! Finds a crate's examples, and runs each in a fresh process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use cargo_metadata::{CrateType, Message, MetadataCommand, Target};
use scrutineer_checks::{Finding, Outcome, Status};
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
    /// That of its package.
    folder: PathBuf,
    target: Target,
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder);
    cargo
}

impl Examples {
    /// Those of the crate in `folder`, or of every member of a workspace that is no crate itself.
    /// To find none is an error.
    pub fn discover(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let (folder, given) = (folder.as_ref(), folder.as_ref().join("Cargo.toml"));
        let manifest = given.canonicalize().map_err(Error::path(&given))?;
        let mut ask = cargo(folder);
        ask.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]).arg(&manifest);
        let said = process::run(&mut ask, BUILD_TIMEOUT).map_err(Error::path("cargo"))?;
        let unread = |_| {
            Error::Usage(with_stderr(
                format!("cargo cannot read {}", given.display()),
                &said.stderr,
                BUILD_LINES,
            ))
        };
        let mut packages = MetadataCommand::parse(&said.stdout).map_err(unread)?.packages;
        if packages.iter().any(|it| it.manifest_path == manifest) {
            packages.retain(|it| it.manifest_path == manifest);
        }
        let is_public_program = |it: &Target| {
            it.is_example() && it.crate_types == [CrateType::Bin] && !it.name.starts_with('_')
        };
        let mut examples = Vec::new();
        for package in packages {
            let folder = package.manifest_path.with_file_name("");
            let example = |target| Example {
                package: package.name.to_string(),
                folder: folder.clone().into(),
                target,
            };
            examples.extend(package.targets.into_iter().filter(is_public_program).map(example));
        }
        examples.sort_by_key(|it| (it.package.clone(), it.target.name.clone()));
        if examples.is_empty() {
            return Err(Error::Usage(format!(
                "nothing is selected: {} has no examples",
                given.display()
            )));
        }
        let (unavailable, cargo_args, output) = Default::default();
        Ok(Self { examples, unavailable, cargo_args, output, device: DeviceKind::Cpu })
    }

    /// Their names, in the order in which they run.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.examples.iter().map(|it| &*it.target.name)
    }

    /// Keeps those whose names `keeps` is true of.
    pub fn only(mut self, keeps: impl Fn(&str) -> bool) -> Self {
        self.examples.retain(|it| keeps(&it.target.name));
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

    /// See [`FreshProcess::device`].
    pub fn device(self, device: DeviceKind) -> Self {
        Self { device, ..self }
    }

    /// Builds each with the features that it requires, and runs it as a [`FreshProcess`]. Its
    /// working directory is its output folder, which `SCRUTINEER_OUTPUT` names too.
    /// `CARGO_MANIFEST_DIR` names its crate.
    ///
    /// The report has a result for each. One that does not build, fails or takes longer than
    /// `timeout` is a failure.
    pub fn run(&self, timeout: Duration) -> Result<Report, Error> {
        let scratch = tempfile::tempdir().map_err(Error::path(std::env::temp_dir()))?;
        let mut results = Vec::new();
        for example in &self.examples {
            let (name, start) = (&example.target.name, Instant::now());
            let output = self.output.as_deref().unwrap_or(scratch.path()).join(name);
            let made = std::fs::create_dir_all(&output).and_then(|()| output.canonicalize());
            let outcome = self.judge(example, &made.map_err(Error::path(output))?, timeout);
            let (status, message) = Status::of(outcome, None, false);
            let repeat = format!("cargo run -p {} --example {name}", example.package);
            results.push(CheckResult {
                device: self.device,
                repeat: (!status.is_ok()).then_some(repeat),
                seconds: start.elapsed().as_secs_f64(),
                ..CheckResult::plain(&example.package, format!("example.{name}"), status, message)
            });
        }
        Ok(Report::new(results, Vec::new()).collected())
    }

    fn judge(&self, example: &Example, output: &Path, timeout: Duration) -> Outcome {
        let process = FreshProcess::new(self.build(example)?, timeout).device(self.device);
        let process = process
            .current_dir(output)
            .env(OUTPUT, output)
            .env("CARGO_MANIFEST_DIR", &example.folder);
        let ran = process.run().map_err(|it| Finding::Fail(it.to_string()))?;
        let excuse = self.unavailable.iter().find(|it| !it.is_empty() && ran.stderr.contains(*it));
        match (ran.check(), excuse) {
            (Ok(()), _) => Ok(Some(process::last_lines(&ran.stdout, 1))
                .filter(|it| !it.is_empty())
                .unwrap_or("it ran".into())),
            (Err(_), Some(message)) => Err(Finding::Skip(format!("unavailable: {message}"))),
            (Err(failure), None) => Err(Finding::Fail(failure.to_string())),
        }
    }

    fn build(&self, Example { package, folder, target }: &Example) -> Result<PathBuf, Finding> {
        let mut build = cargo(folder);
        build.args([
            "build",
            "--message-format=json-render-diagnostics",
            "-p",
            package,
            "--example",
            &target.name,
        ]);
        build
            .args(target.required_features.iter().map(|it| format!("--features={it}")))
            .args(&self.cargo_args);
        let said = process::run(&mut build, BUILD_TIMEOUT)
            .map_err(|cause| Finding::Error(format!("cannot start cargo: {cause}")))?;
        let program =
            Message::parse_stream(said.stdout.as_bytes()).find_map(|message| match message {
                Ok(Message::CompilerArtifact(it))
                    if it.target.is_example() && it.target.name == target.name =>
                {
                    it.executable
                }
                _ => None,
            });
        program.map(Into::into).ok_or_else(|| {
            Finding::Fail(with_stderr("it does not build".into(), &said.stderr, BUILD_LINES))
        })
    }
}
