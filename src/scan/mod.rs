//! Finds process-wide state in source that is not built.

mod documents;
mod nesting;
mod rules;
mod source;
mod types;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use scrutineer_checks::{Status, counted};

use crate::{CheckResult, Error, Report, files};
use rules::Rule;
use source::{Facts, Sighting};
use types::Definitions;

const MOST_MIB: u64 = 8;
/// For a parser that recurses, up to the limit on nesting.
const STACK_BYTES: usize = 256 << 20;
const ALLOW: &str = "scrutineer: allow";
/// Cargo links what is in these folders of a crate into no plugin.
const NOT_SHIPPED: [&str; 2] = ["tests", "benches"];

/// Looks for mutable statics, load-time constructors, writes to the environment and logger set-up:
/// in Rust files, and in the code blocks of their doc comments and of Markdown files.
///
/// Tests and `fn main` are left out, and so is a line with a comment `// scrutineer: allow` on it
/// or just above it. Each finding is a failure with its file and line, and a file that cannot be
/// read is an `error`. Only a path that does not exist or has no such files is an [`Error`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let file = folder.path().join("noise.rs");
/// std::fs::write(&file, "const SIZE: u32 = 8;\nstatic mut CALLS: u32 = 0;")?;
///
/// let report = scrutineer::scan([&file])?;
/// let found: Vec<_> = report.failures().map(|it| (it.check.as_str(), it.line)).collect();
/// assert_eq!(found, [("scan.mutable_static", Some(2))]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn scan(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Report, Error> {
    let given = Vec::from_iter(paths.into_iter().map(|it| it.as_ref().to_owned()));
    given.iter().try_for_each(|path| path.metadata().map(drop).map_err(Error::path(path)))?;
    let (mut paths, mut seen) = (files::walk(&given, &["rs", "md"])?, HashSet::new());
    paths.retain(|path| {
        is_shipped(path, &given) && seen.insert(path.canonicalize().unwrap_or(path.clone()))
    });
    let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|cause| Error::Worker(std::io::Error::other(cause)))?;
    let mut files: Vec<_> = pool.install(|| paths.into_par_iter().map(File::read).collect());
    let tests = Vec::from_iter(files.iter().flat_map(File::test_modules));
    files.retain(|it| {
        given.contains(&it.path)
            || !tests.iter().any(|test| it.path.with_extension("").starts_with(test))
    });
    if files.is_empty() {
        return Err(Error::Usage("nothing is selected: the folders hold only tests".to_owned()));
    }
    Ok(Report::new(results(&files), Vec::new()).collected())
}

fn is_shipped(path: &Path, given: &[PathBuf]) -> bool {
    let mut found = path.ancestors().take_while(|it| !given.iter().any(|root| root == it));
    !found.any(|it| {
        NOT_SHIPPED.iter().any(|name| it.ends_with(name))
            && it.with_file_name("Cargo.toml").exists()
    })
}

struct File {
    path: PathBuf,
    /// Or the line of a mistake, and its cause.
    facts: Result<Facts, (Option<usize>, String)>,
    /// The lines on which findings are allowed.
    allowed: HashSet<usize>,
}

impl File {
    fn read(path: PathBuf) -> Self {
        let text = match files::read_text(&path, MOST_MIB) {
            Ok(text) => text,
            Err(cause) => {
                return Self {
                    path,
                    facts: Err((None, cause.to_string())),
                    allowed: HashSet::new(),
                };
            }
        };
        let facts = match path.extension().map(|it| it.to_ascii_lowercase()) {
            Some(kind) if kind == "md" => Ok(Facts::of_markdown(&text)),
            _ => Facts::of_rust(&text).map_err(|it| {
                (Some(it.span().start().line), format!("it cannot be read as Rust: {it}"))
            }),
        };
        // This thread would otherwise keep the text of every file.
        proc_macro2::extra::invalidate_current_thread_spans();
        Self { allowed: allowed_lines(&text), path, facts }
    }

    fn module(&self) -> &str {
        let named =
            if self.path.ends_with("mod.rs") { self.path.parent() } else { Some(&*self.path) };
        named.and_then(|it| it.file_stem()?.to_str()).unwrap_or_default()
    }

    /// Where its modules of tests may be, without an extension.
    fn test_modules(&self) -> impl Iterator<Item = PathBuf> {
        let is_root = ["lib.rs", "main.rs", "mod.rs"].iter().any(|it| self.path.ends_with(it));
        let folder =
            if is_root { self.path.with_file_name("") } else { self.path.with_extension("") };
        self.facts.iter().flat_map(|it| &it.test_modules).map(move |name| folder.join(name))
    }
}

/// A comment on a line of its own reaches past attributes and other comments.
fn allowed_lines(text: &str) -> HashSet<usize> {
    let mut is_under_one = false;
    let allowed = (1..).zip(text.lines().map(str::trim)).filter_map(|(number, line)| {
        let is_allowed = is_under_one
            || line.split_once("//").is_some_and(|(_, comment)| comment.contains(ALLOW));
        is_under_one =
            is_allowed && (line.starts_with("//") || line.starts_with("#[") && line.ends_with(']'));
        is_allowed.then_some(number)
    });
    allowed.collect()
}

fn results(files: &[File]) -> Vec<CheckResult> {
    let read = || files.iter().flat_map(|it| &it.facts);
    let mut definitions = Definitions::default();
    for file in files {
        file.facts
            .iter()
            .flat_map(|it| &it.source)
            .for_each(|scope| definitions.add(file.module(), scope));
    }
    let (mut results, mut allowed) = (Vec::new(), HashMap::<_, usize>::new());
    for file in files {
        let name = file.path.display().to_string();
        let at = |line, result| CheckResult { file: Some(name.clone()), line, ..result };
        let facts = match &file.facts {
            Ok(facts) => facts,
            Err((line, cause)) => {
                results.push(at(*line, CheckResult::plain(&name, "scan", Status::Error, cause)));
                continue;
            }
        };
        for Sighting { rule, line, message } in facts.sightings(&definitions) {
            if file.allowed.contains(&line) {
                *allowed.entry(rule).or_default() += 1;
                continue;
            }
            let result = CheckResult::plain(
                &name,
                rule.name(),
                Status::Fail,
                format!("line {line}: {message}"),
            );
            let [text, cure] = rule.advice().map(|it| Some(it.to_owned()));
            results.push(at(Some(line), CheckResult { rule: text, cure, ..result }));
        }
    }
    let (sources, blocks) =
        (read().flat_map(|it| &it.source).count(), read().map(|it| it.blocks.len()).sum());
    let extent = format!("{} and {}", counted(sources, "Rust file"), counted(blocks, "code block"));
    let clean = Vec::from_iter(
        Rule::ALL.into_iter().filter(|rule| results.iter().all(|it| it.check != rule.name())),
    );
    if sources + blocks > 0 {
        results.extend(clean.into_iter().map(|rule| {
            let but = allowed
                .get(&rule)
                .map(|count| format!(", but for {count} allowed"))
                .unwrap_or_default();
            CheckResult::plain(
                "all files",
                rule.name(),
                Status::Pass,
                format!("none in {extent}{but}"),
            )
        }));
    } else if results.is_empty() {
        results.push(CheckResult::plain(
            "all files",
            "scan",
            Status::Error,
            "the files hold no Rust code",
        ));
    }
    results
}
