//! Builds the libraries that tests load, and runs the command.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use scrutineer::sdk::prelude::*;
use scrutineer::{CheckResult, DeviceKind, Kit, Report, Status};
use tempfile::TempDir;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Runs a tool that must succeed.
pub(crate) fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

pub(crate) fn library_file(name: &str) -> String {
    format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")
}

/// In the GPU lane there are no compilers, and what tests need has been built beforehand.
fn packed(file: &str) -> Option<PathBuf> {
    std::env::var_os("SCRUTINEER_LANE").map(|lane| Path::new(&lane).join(file))
}

/// The path of the shared library `example_plugins` or `scrutineer_defects`.
pub(crate) fn rust_library(name: &str) -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let file = library_file(name);
    if let Some(packed) = packed(&file) {
        return packed;
    }
    if name == "example_plugins" {
        return BUILT.get_or_init(build_examples).join(file);
    }
    // The tests depend on it, so it has been built beside them.
    std::env::current_exe().unwrap().with_file_name(file)
}

/// Builds the examples, which `cargo test --test` does not, and returns their folder.
fn build_examples() -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libraries");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root());
    cargo.args(["build", "-p", "scrutineer-examples", "--examples", "--target-dir"]).arg(&target);
    succeed(&mut cargo);
    target.join("debug/examples")
}

/// A temporary folder in which C libraries are built and the command is run.
pub(crate) struct Workshop(TempDir);

impl Workshop {
    /// A workshop that builds against the header that the SDK hands out.
    pub(crate) fn new() -> Self {
        Self::with_header(scrutineer::sdk::C_HEADER)
    }

    /// A workshop whose `scrutineer.h` has this text.
    pub(crate) fn with_header(header: &str) -> Self {
        let workshop = Self(TempDir::new().unwrap());
        workshop.write("scrutineer.h", header);
        workshop
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Runs the command in this folder.
    pub(crate) fn cli(&self, words: &str) -> Ran {
        Ran::of(command().current_dir(self.0.path()).args(words.split(' ')))
    }

    /// Compiles a C file, whose path may be relative to the repository, into the library `name`.
    pub(crate) fn compile(
        &self,
        source: impl AsRef<Path>,
        name: &str,
        defines: &[&str],
    ) -> PathBuf {
        let library = self.path(&library_file(name));
        let mut cc = Command::new("cc");
        cc.args(["-std=c11", "-O1", "-g", "-shared", "-fPIC"]);
        cc.args(["-Wall", "-Wextra", "-pedantic", "-Werror"]);
        cc.arg("-I").arg(self.0.path());
        cc.args(defines.iter().map(|define| format!("-D{define}")));
        cc.arg(root().join(source)).arg("-o").arg(&library);
        succeed(&mut cc);
        library
    }

    pub(crate) fn scatter(&self) -> PathBuf {
        packed(&library_file("scatter"))
            .unwrap_or_else(|| self.compile("plugins/examples/c/scatter.c", "scatter", &[]))
    }

    pub(crate) fn battery(&self) -> PathBuf {
        self.compile("plugins/examples/c/battery.c", "battery", &[])
    }

    pub(crate) fn grid(&self) -> PathBuf {
        self.compile("plugins/examples/c/grid.c", "grid", &[])
    }

    /// Builds the plugin whose flaws only a rare seed shows.
    pub(crate) fn rare(&self) -> PathBuf {
        self.compile("tests/fixtures/rare.c", "rare", &[])
    }

    pub(crate) fn broken(&self, defines: &[&str]) -> PathBuf {
        self.compile("plugins/defects/c/broken.c", "broken", defines)
    }
}

/// A Rust library outside the workspace, which depends on the SDK.
pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn new(name: &str, dependencies: &str, source: &str) -> Self {
        let project = Self(TempDir::new().unwrap());
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = \"2024\"\n[lib]\ncrate-type = [\"cdylib\"]\n\
             [dependencies]\nscrutineer-sdk.path = {:?}\n{dependencies}\n",
            root().join("plugins/sdk")
        );
        fs::create_dir(project.path("src")).unwrap();
        fs::write(project.path("src/lib.rs"), source).unwrap();
        fs::write(project.path("Cargo.toml"), manifest).unwrap();
        fs::copy(root().join("Cargo.lock"), project.path("Cargo.lock")).unwrap();
        project
    }

    /// The target folder of all projects, which share it so that their dependencies are built once.
    pub(crate) fn target() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn cargo(&self, command: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .current_dir(self.0.path())
            .args([command, "--offline", "--target-dir"])
            .arg(Self::target());
        cargo
    }
}

/// How a run of the command ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let ran = Self {
            status: output.status.code().expect("no signal ends the command"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        assert!(!ran.stderr.contains("panicked at"), "{ran:?}");
        ran
    }

    /// The lines of standard error, without the notice that a busy machine may get of a long run.
    pub(crate) fn complaints(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| !line.contains("this run will take a while")).collect()
    }

    pub(crate) fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }
}

/// The `scrutineer` command, without the variables that change what it writes.
pub(crate) fn command() -> Command {
    let program = packed("scrutineer").unwrap_or(env!("CARGO_BIN_EXE_scrutineer").into());
    let mut command = Command::new(program);
    command.env_remove("SCRUTINEER_REPORTS").env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

pub(crate) fn cli(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Ran {
    Ran::of(command().args(args))
}

/// A kit that uses only the CPU, so that a GPU changes no verdict, and that shrinks no failure.
pub(crate) fn kit() -> Kit {
    Kit::new().device(DeviceKind::Cpu).no_shrink()
}

/// The result of a check on the CPU.
#[track_caller]
pub(crate) fn result<'a>(report: &'a Report, check: &str) -> &'a CheckResult {
    report
        .get(check, DeviceKind::Cpu)
        .unwrap_or_else(|| panic!("no result for {check} in\n{report}"))
}

/// The names of the checks that ended with this status, in the order of the report.
pub(crate) fn with_status(report: &Report, status: Status) -> Vec<&str> {
    report
        .iter()
        .filter(|result| result.status == status)
        .map(|result| result.check.as_str())
        .collect()
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

/// A generator made of a declaration and a build function.
pub(crate) struct Sketch<F>(pub(crate) Declaration, pub(crate) F);

pub(crate) fn sketch<F: Fn(&mut Builder) -> Result<Instance> + Sync>(build: F) -> Sketch<F> {
    Sketch(Declaration::new("sketch"), build)
}

impl<F: Fn(&mut Builder) -> Result<Instance> + Sync> Generator for Sketch<F> {
    fn declare(&self) -> Declaration {
        self.0.clone()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        (self.1)(b)
    }
}

/// A component made of a declaration and a build function.
pub(crate) struct Part<F>(pub(crate) Declaration, pub(crate) F);

pub(crate) fn part<F: Fn(&mut Builder) -> Result<Instance> + Sync>(
    declaration: Declaration,
    build: F,
) -> Part<F> {
    Part(declaration, build)
}

impl<F: Fn(&mut Builder) -> Result<Instance> + Sync> Component for Part<F> {
    fn declare(&self) -> Declaration {
        self.0.clone()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        (self.1)(b)
    }
}

/// The instance whose one output, `value`, is `function` of the seed.
pub(crate) fn mapping<T: scrutineer::sdk::Element>(
    b: &Builder,
    function: impl Fn(u64) -> T + Send + Sync + 'static,
) -> Result<Instance> {
    let seeds = b.seeds()?;
    let values = b.output(Channel::new("value"))?;
    let map = b.per_env("map", move |seed: &u64, value: &mut T| *value = function(*seed))?;
    Ok(Instance::new(move |ctx| ctx.launch(map, Threads::per_env(1), (seeds, values))))
}

/// The message of the panic that `body` must end in.
#[track_caller]
pub(crate) fn panic_of<T>(body: impl FnOnce() -> T) -> String {
    let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) else {
        panic!("it did not panic");
    };
    scrutineer::sdk::abi::panic_message(&*payload).to_owned()
}

/// Calls `find` until it gives a value, for about two minutes.
#[track_caller]
pub(crate) fn eventually<T>(mut find: impl FnMut() -> Option<T>) -> T {
    const MAX_ATTEMPTS: usize = 12_000;
    const PAUSE: Duration = Duration::from_millis(10);
    for _ in 0..MAX_ATTEMPTS {
        if let Some(found) = find() {
            return found;
        }
        std::thread::sleep(PAUSE);
    }
    panic!("it never happened");
}

/// Lets Ctrl-C stop the command even if the tests run as a shell's background job, which ignores it.
#[allow(unsafe_code, reason = "only the child itself can restore the signal's default")]
pub(crate) fn interruptible(command: &mut Command) -> &mut Command {
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    }
}

/// Sends the signal with this name to the process with this number.
pub(crate) fn signal(signal: &str, process: &str) {
    succeed(Command::new("sh").args(["-c", "kill -$0 $1", signal, process]));
}

/// Whether the process with this number exists and is no zombie.
pub(crate) fn is_running(process: &str) -> bool {
    let state = Command::new("sh")
        .args(["-c", "kill -0 $0 && ! grep -qs ') Z' /proc/$0/stat", process])
        .output();
    state.unwrap().status.success()
}

/// The settings of a property test that draws the same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
