//! Builds the libraries that tests load, and runs the command.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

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

/// `example_plugins` or `scrutineer_defects`. `cargo test` builds no shared libraries, so this
/// does.
pub(crate) fn rust_library(name: &str) -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    if let Some(packed) = packed(&library_file(name)) {
        return packed;
    }
    let folder = BUILT.get_or_init(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libraries");
        let packages =
            ["-p", "scrutineer-examples", "-p", "scrutineer-defects", "--lib", "--examples"];
        succeed(
            Command::new(env!("CARGO"))
                .current_dir(root())
                .arg("build")
                .args(packages)
                .arg("--target-dir")
                .arg(&target),
        );
        target.join("debug")
    });
    folder.join(if name == "example_plugins" { "examples" } else { "" }).join(library_file(name))
}

/// A folder in which C libraries are built, against the header that the SDK hands out.
pub(crate) struct Workshop(TempDir);

impl Workshop {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("scrutineer.h"), scrutineer::sdk::C_HEADER).unwrap();
        Self(folder)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Runs the command here.
    pub(crate) fn cli(&self, words: &str) -> Ran {
        Ran::of(command().current_dir(self.0.path()).args(words.split(' ')))
    }

    pub(crate) fn compile(
        &self,
        source: impl AsRef<Path>,
        name: &str,
        defines: &[&str],
    ) -> PathBuf {
        let library = self.path(&library_file(name));
        let mut cc = Command::new("cc");
        cc.args([
            "-std=c11",
            "-O1",
            "-g",
            "-shared",
            "-fPIC",
            "-Wall",
            "-Wextra",
            "-pedantic",
            "-Werror",
            "-I",
        ]);
        cc.arg(self.0.path()).args(defines.iter().map(|define| format!("-D{define}")));
        succeed(cc.arg(root().join(source)).arg("-o").arg(&library));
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

    /// See `tests/fixtures/rare.c`.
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
        std::fs::create_dir(project.path("src")).unwrap();
        std::fs::write(project.path("src/lib.rs"), source).unwrap();
        std::fs::write(project.path("Cargo.toml"), manifest).unwrap();
        std::fs::copy(root().join("Cargo.lock"), project.path("Cargo.lock")).unwrap();
        project
    }

    /// Shared by all projects, so that their dependencies are built once.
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
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().expect("no signal ends the command");
        let ran = Self { status, stdout: text(output.stdout), stderr: text(output.stderr) };
        assert!(!ran.stderr.contains("panicked at"), "{ran:?}");
        ran
    }

    pub(crate) fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }
}

pub(crate) fn command() -> Command {
    let mut command =
        Command::new(packed("scrutineer").unwrap_or(env!("CARGO_BIN_EXE_scrutineer").into()));
    command.env_remove("SCRUTINEER_REPORTS").env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

pub(crate) fn cli(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Ran {
    Ran::of(command().args(args))
}

/// The same verdicts on a machine with a GPU as on one without, and failures as they are found.
pub(crate) fn kit() -> Kit {
    Kit::new().device(DeviceKind::Cpu).no_shrink()
}

#[track_caller]
pub(crate) fn result<'a>(report: &'a Report, check: &str) -> &'a CheckResult {
    report
        .get(check, DeviceKind::Cpu)
        .unwrap_or_else(|| panic!("no result for {check} in\n{report}"))
}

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

/// A component made of the same.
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
    let args = (b.seeds()?, b.output(Channel::new("value"))?);
    let map = b.per_env("map", move |seed: &u64, value: &mut T| *value = function(*seed))?;
    Ok(Instance::new(move |ctx| ctx.launch(map, Threads::per_env(1), args)))
}

/// The message of the panic that `body` must end in.
#[track_caller]
pub(crate) fn panic_of<T>(body: impl FnOnce() -> T) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).err();
    scrutineer::sdk::abi::panic_message(&*panic.expect("it did not panic")).to_owned()
}

/// What `find` gives once it gives anything.
#[track_caller]
pub(crate) fn eventually<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
    (0..12_000).find_map(|_| find().or_else(|| (pause(), None).1)).expect("it never happened")
}

/// A shell's background job ignores Ctrl-C, and so would the programs that its tests start.
#[allow(unsafe_code, reason = "only the child itself can undo that")]
pub(crate) fn interruptible(command: &mut Command) -> &mut Command {
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    }
}

pub(crate) fn signal(signal: &str, process: &str) {
    succeed(Command::new("sh").args(["-c", "kill -$0 $1", signal, process]));
}

pub(crate) fn is_running(process: &str) -> bool {
    let state = Command::new("sh")
        .args(["-c", "kill -0 $0 && ! grep -qs ') Z' /proc/$0/stat", process])
        .output();
    state.unwrap().status.success()
}

/// Property tests draw the same cases on every run.
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
