//! `scan` finds each form of process-wide state at its line, and nothing else.

use proptest::prelude::*;
use scrutineer::{Report, Status, scan};

use crate::support::*;

/// Each line that ends in `// FOUND` and a rule's last name must be found, and no other.
const SOURCE: &str = r##"//! ```
//! # use std::env::set_var;
//! # struct Pool;
//! # unsafe { set_var("A", "1") }; // FOUND environment
//! ```
//! ```text
//! static mut PROSE: u8 = 0;
//! ```
use std::env::{self as e, remove_var as unset};
use std::sync::Mutex as Lock;

static mut PLAIN: u32 = 0; // FOUND mutable_static
static COUNT: std::sync::atomic::AtomicU32 = AtomicU32::new(0); // FOUND mutable_static
static CACHE: LazyLock<Lock<Vec<u8>>> = LazyLock::new(Default::default); // FOUND mutable_static
static POOL: Shared = Shared::new(); // FOUND mutable_static
static ELSEWHERE: OnceLock<other::Registry> = OnceLock::new(); // FOUND mutable_static
type Shared = Option<Pool>;
struct Pool { free: RwLock<Vec<Pool>> }
thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) }); // FOUND mutable_static
lazy_static! {
    static ref NAMES: Vec<String> = Vec::new();
    pub static ref SEEN: Lock<u8> = Mutex::new(0); // FOUND mutable_static
}
macro_rules! counter {
    ($name:ident) => { static mut $name: u32 = 0; }; // FOUND mutable_static
}
static TABLE: OnceLock<Vec<f32>> = OnceLock::new();
static HOOK: fn(&Mutex<u8>) = |_| {};
static BOARD: [Cell; 2] = [Cell::Wall, Cell::Floor];
enum Cell { Wall, Floor }
thread_local!(static TURNS: std::cell::Cell<u8> = Default::default()); // FOUND mutable_static
use other::Mutex as Harmless;
static SIGN: Harmless = Harmless;
static CALM: third::Registry = third::Registry;
unsafe extern "C" { fn putenv(entry: *mut u8); }
#[cfg(any(test, doctest))]
static mut PROBE: u8 = 0;
const TEXT: &str = "static mut QUOTED: u8 = 0; env::set_var()";
// static mut COMMENTED: u8 = 0;
static mut KNOWN: u8 = 0; // scrutineer: allow, for a reason
// scrutineer: allow
#[unsafe(no_mangle)]
static mut ALSO_KNOWN: u8 = 0;

#[ctor::ctor] // FOUND constructor
fn early() {}
#[cfg_attr(unix, unsafe(link_section = ".init_array.00100"))] // FOUND constructor
static EARLY: extern "C" fn() = early;
#[unsafe(link_section = ".rodata")]
static DATA: u8 = 0;

impl Pool {
    fn build(&self, shader: Shader, log: Journal) {
        static mut INNER: u8 = 0; // FOUND mutable_static
        unsafe { e::set_var("A", "1") }; // FOUND environment
        ["A"].into_iter().for_each(unset); // FOUND environment
        assert!(std::env::set_current_dir("/").is_ok()); // FOUND environment
        shader.set_var("a", 1);
        set_var(e::var("A"));
        env_logger::init(); // FOUND logger
        tracing_subscriber::fmt()
            .with_target(false)
            .init(); // FOUND logger
        let mut builder = env_logger::Builder::new();
        builder.try_init(); // FOUND logger
        log::info!("{}", shader.init());
        log.init();
        log::max_level().as_str().starts_with("x");
        putenv(entry); // FOUND environment
        dotenvy::from_filename("a"); // FOUND environment
        #[cfg(test)]
        env_logger::init();
    }
}

fn main() { env_logger::init(); }
#[test]
fn a_test() { std::env::set_var("A", "1"); }
#[cfg(all(test, unix))]
mod inline { static mut HERE: u8 = 0; }
#[cfg(test)]
mod checks;
#[cfg(not(test))]
static mut SHIPPED: u8 = 0; // FOUND mutable_static
"##;

const PAGE: &str = r#"# Use
static mut PROSE: u8 = 0;

```sh
static mut SHELL: u8 = 0;
```

- In a list:

  ```rust,no_run
  let level = ...;
  env_logger::init(); // FOUND logger
  ```

> ~~~
> static mut QUOTED: u8 = 0; // FOUND mutable_static
> fn main() { std::env::set_var("A", "1") }
> ~~~
"#;

/// A rule that is broken at a line of a file.
#[derive(Debug, PartialEq)]
struct Violation {
    line: usize,
    check: String,
}

/// The violations that the report gives for one file.
fn found(report: &Report, file: &str) -> Vec<Violation> {
    report
        .failures()
        .filter(|failure| failure.subject.ends_with(file))
        .map(|failure| Violation { line: failure.line.unwrap(), check: failure.check.clone() })
        .collect()
}

/// The violations that the `// FOUND` comments in the text announce.
fn marked(text: &str) -> Vec<Violation> {
    let mut violations = Vec::new();
    for (index, line) in text.lines().enumerate() {
        if let Some((_, rule)) = line.split_once("// FOUND ") {
            violations.push(Violation { line: index + 1, check: format!("scan.{rule}") });
        }
    }
    violations
}

#[test]
fn each_form_is_found_at_its_line_however_the_file_is_saved() {
    let as_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for save in [str::to_owned, as_on_windows] {
        let workshop = Workshop::new();
        workshop.write("src/lib.rs", save(SOURCE));
        workshop.write("src/other.rs", "pub struct Registry(DashMap<u8, u8>); pub struct Mutex;");
        workshop.write("src/third/mod.rs", "pub struct Registry;");
        workshop.write("README.md", save(PAGE));
        for unshipped in [
            "src/checks.rs",
            "src/checks/deep.rs",
            "tests/a.rs",
            "target/a.rs",
            ".git/a.rs",
            "target/CACHEDIR.TAG",
            "Cargo.toml",
        ] {
            workshop.write(unshipped, "static mut A: u8 = 0;");
        }
        let report = scan([workshop.path("")]).unwrap();
        assert_eq!(found(&report, "lib.rs"), marked(SOURCE));
        assert_eq!(found(&report, "README.md"), marked(PAGE));
        assert_eq!(report.iter().count(), marked(SOURCE).len() + marked(PAGE).len());
        assert!(!scan([workshop.path("tests")]).unwrap().is_ok());
    }
}

#[test]
fn the_built_ins_and_examples_are_clean_and_the_defects_are_not() {
    let clean = ["plugins/track/src", "plugins/examples", "README.md"];
    let report = scan(clean.map(|path| root().join(path))).unwrap();
    assert_eq!(with_status(&report, Status::Pass).len(), 4, "{report}");

    let report = scan([root().join("plugins/defects")]).unwrap();
    let failed = with_status(&report, Status::Fail);
    assert!(failed.contains(&"scan.mutable_static"), "{report}");
    assert!(failed.contains(&"scan.environment"), "{report}");

    let report = scan([root()]).unwrap();
    assert!(with_status(&report, Status::Error).len() <= 1);
}

/// A constant whose value is inside `depth` pairs of parentheses.
fn parenthesised(depth: usize) -> String {
    format!("const A: u8 = {}1{};", "(".repeat(depth), ")".repeat(depth))
}

#[test]
fn what_cannot_be_read_is_never_green() {
    let workshop = Workshop::new();
    workshop.write("clean.rs", "fn fine() {}");
    let deep = |unit: &str| format!("const A: u8 = {}1;", unit.repeat(100_000)).into_bytes();
    let cases = [
        (b"fn fine() {}\nfn broken( {}".to_vec(), "cannot be read as Rust"),
        (b"// caf\xe9".to_vec(), "not UTF-8"),
        (vec![b' '; 9 << 20], "limit of 8 MiB"),
        (deep("-"), "limit of 2000 tokens"),
        (deep("1 + "), "limit of 2000 tokens"),
        (deep("|a, b| "), "limit of 2000 tokens"),
        (parenthesised(100_000).into_bytes(), "limit of 2000 tokens"),
    ];
    for (bytes, cause) in cases {
        workshop.write("bad.rs", bytes);
        let ran = workshop.cli("scan . --format json");
        assert_eq!(ran.status, 1);
        let report = ran.report();
        assert_contains(&result(&report, "scan").message, cause);
        assert_eq!(with_status(&report, Status::Pass).len(), 4);
    }

    workshop.write("near.rs", parenthesised(990));
    let signs = "-".repeat(1990);
    let items = "-1, ".repeat(50_000);
    workshop.write("long.rs", format!("const A: u8 = {signs}1; const B: [i8; 50000] = [{items}];"));
    assert_eq!(workshop.cli("scan near.rs long.rs").status, 0);

    workshop.write("words/only.md", "No code.");
    workshop.write("none/a.c", "");
    assert_eq!(workshop.cli("scan words").status, 1);
    assert_eq!(workshop.cli("scan none").status, 2);
    assert_eq!(workshop.cli("scan clean.rs absent").status, 2);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_mix_of_the_lines_gives_a_report(
        picks in prop::collection::vec(any::<prop::sample::Index>(), 1..12),
    ) {
        let all_lines: Vec<&str> = SOURCE.lines().chain(PAGE.lines()).collect();
        let lines: Vec<&str> = picks.iter().map(|pick| *pick.get(&all_lines)).collect();
        let text = lines.join("\n");

        let workshop = Workshop::new();
        let source = workshop.write("a.rs", &text);
        let page = workshop.write("a.md", format!("```\n{text}\n```"));
        let report = scan([source, page]).unwrap();
        prop_assert!(report.iter().all(|result| result.line.unwrap_or(0) <= lines.len() + 1));
    }
}
