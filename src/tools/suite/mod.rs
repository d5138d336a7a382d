//! Suite files: subjects, what is expected of their checks, and inline tests.

mod assertion;
mod document;
mod entry;
mod formula;
mod inline;
mod mistakes;
mod number;
mod numbers;
mod observe;
mod patterns;
mod schema;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use scrutineer_checks::{Finding, Selection};
use scrutineer_host::Unknown;
use scrutineer_sdk::{IntoPlugin, Plugin};

use crate::builtins::BUILTINS;
use crate::check::{CheckPlan, KitConfig, with_notice_if_long};
use crate::error::Error;
use crate::files;
use crate::options::Options;
use crate::report::{CheckResult, Report, ShardPlan};
use crate::runner::{Library, Runner, devices, in_parallel};
use crate::target::Target;
use document::Document;
use entry::{Entry, SUITE_CHECK};
pub(crate) use observe::ObserveJob;
use patterns::{names_test, split_off_tests};

/// Runs suite files, and those in folders, with the default options. [`Suites`] takes others.
pub fn run_inline_tests(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<Report, Error> {
    Suites::default().run(paths)
}

type Callback<'a> = dyn Fn(&Path) -> Options + Sync + 'a;

/// Runs suite files with options and linked plugins of the caller's.
///
/// Each option comes from the first that sets it: the [callback](Self::options_for), the kit, the
/// subject in the suite, the suite, and the default.
#[derive(Default)]
#[must_use = "no suite is run until `run` is called"]
pub struct Suites<'a> {
    config: KitConfig,
    plugins: Vec<Plugin<'a>>,
    options_for: Option<Box<Callback<'a>>>,
}

/// A suite file that has been read.
struct SuiteFile {
    document: Document,
    /// What the caller and its callback set for this file.
    callers_options: Options,
}

/// One thing that a run of suites judges. Shards deal these out in turn.
enum Item<'a> {
    Subject(Box<Entry<'a>>),
    /// A file that cannot be used, with the result that says why.
    Unusable(Box<CheckResult>),
}

impl<'a> Item<'a> {
    fn entry(&self) -> Option<&Entry<'a>> {
        match self {
            Self::Subject(entry) => Some(entry),
            Self::Unusable(_) => None,
        }
    }

    fn run(&self) -> Result<Vec<CheckResult>, Error> {
        match self {
            Self::Subject(entry) => entry.run(),
            Self::Unusable(result) => Ok(vec![(**result).clone()]),
        }
    }
}

impl<'a> Suites<'a> {
    /// Suites that run with the options of a [`Kit`](crate::Kit).
    pub fn new(kit: impl Into<KitConfig>) -> Self {
        Self { config: kit.into(), ..Self::default() }
    }

    /// Lets suites name a linked plugin. It takes the place of any other of its name.
    pub fn plugin<W: ?Sized>(mut self, plugin: impl IntoPlugin<'a, W>) -> Self {
        self.plugins.push(plugin.into_plugin());
        self
    }

    /// Asks `callback` once for each file, before it is read, for options that override all others.
    pub fn options_for(mut self, callback: impl Fn(&Path) -> Options + Sync + 'a) -> Self {
        self.options_for = Some(Box::new(callback));
        self
    }

    /// Runs files, and the `.toml` files at any depth in folders, in sorted order.
    ///
    /// A file that cannot be used is an [`Error`] if it is the only path, and else one `error` row.
    pub fn run(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Report, Error> {
        let given: Vec<_> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        let paths = files::walk(&given, &["toml"])?;
        let is_only_file = given.len() == 1 && !given[0].is_dir();
        let test_selection = self.validate_options()?;
        let linked = self.plugins.iter().map(|&plugin| self.config.runner_of(plugin));
        let linked = linked.collect::<Result<Vec<_>, _>>()?;

        let mut files = self.read_files(&paths)?;
        if is_only_file && let Some(Err(error)) = files.pop_if(|file| file.is_err()) {
            return Err(error);
        }
        let mut items = self.items_of(&paths, &files, &linked, is_only_file)?;
        self.select(&mut items, &test_selection)?;
        self.run_items(items, &paths, &files)
    }

    /// The suite files at `paths`, and the files that they name.
    pub fn files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<PathBuf>, Error> {
        let suites = files::walk(paths, &["toml"])?;
        let documents = suites.iter().filter_map(|path| Document::read(path).ok());
        let mut files: Vec<_> = documents.flat_map(|document| document.files()).collect();
        files.extend(suites);
        Ok(files)
    }

    /// Checks the caller's own options, and gives what they say of inline tests.
    fn validate_options(&self) -> Result<Selection, Error> {
        let mut config = self.config.clone();
        let test_selection = split_off_tests(&mut config.options.checks);
        CheckPlan::new(&config)?;
        Ok(test_selection)
    }

    fn read_files(&self, paths: &[PathBuf]) -> Result<Vec<Result<SuiteFile, Error>>, Error> {
        let options = &self.config.options;
        // The callback is asked in order, and on the caller's thread.
        let with_options = |path| match &self.options_for {
            Some(callback) => (path, callback(path).or(options)),
            None => (path, options.clone()),
        };
        let requests: Vec<_> = paths.iter().map(PathBuf::as_path).map(with_options).collect();
        in_parallel(options.jobs, &requests, |(path, options)| {
            let callers_options = options.clone();
            Ok(Document::read(path).map(|document| SuiteFile { document, callers_options }))
        })
    }

    /// Gives an item for each subject, and one for each file that cannot be used.
    fn items_of<'f>(
        &self,
        paths: &[PathBuf],
        files: &'f [Result<SuiteFile, Error>],
        linked: &[Runner<'f>],
        is_only_file: bool,
    ) -> Result<Vec<Item<'f>>, Error> {
        let files: Vec<_> = paths.iter().zip(files).collect();
        let items = in_parallel(self.config.options.jobs, &files, |&(path, file)| {
            let file = match file {
                Ok(file) => file,
                Err(error) => return Ok(vec![unusable(path, error)]),
            };
            match self.entries(file, linked) {
                Ok(entries) => Ok(entries.into_iter().map(Box::new).map(Item::Subject).collect()),
                Err(error) if is_only_file => Err(error),
                Err(error) => Ok(vec![unusable(path, &error)]),
            }
        })?;
        Ok(items.into_iter().flatten().collect())
    }

    fn entries<'f>(
        &self,
        file: &'f SuiteFile,
        linked: &[Runner<'f>],
    ) -> Result<Vec<Entry<'f>>, Error> {
        let SuiteFile { document, callers_options } = file;
        let source = &document.source;
        let timeout = callers_options.timeout()?;
        let mut known = linked.to_vec();
        for path in &document.suite.libraries {
            let library = Library::of(&Target::Library(source.beside(path.get_ref())), timeout);
            let library = library.map_err(|cause| source.mistake(path.span(), cause))?;
            known.extend(Runner::all_of(&library));
        }
        let mut entries = Vec::new();
        for subject in &document.suite.subjects {
            let runner = find_plugin(subject.name.get_ref(), &known, timeout);
            let runner = runner.map_err(|cause| source.mistake(subject.name.span(), cause))?;
            entries.push(Entry::new(document, subject, runner, &self.config, callers_options)?);
        }
        if let Some(options) = &document.suite.options {
            let plugins: Vec<_> = entries.iter().map(|entry| entry.runner.plugin()).collect();
            let suit_plugins = options.get_ref().validate_for(&plugins);
            suit_plugins.map_err(|cause| source.mistake(options.span(), cause))?;
        }
        Ok(entries)
    }

    /// Keeps the subjects that the caller names. What the caller names must exist, unless it may be
    /// in a file that could not be used.
    fn select(&self, items: &mut Vec<Item<'_>>, test_selection: &Selection) -> Result<(), Error> {
        let options = &self.config.options;
        let are_all_usable = items.iter().all(|item| item.entry().is_some());
        if are_all_usable {
            require_subjects(items, &options.subjects)?;
        }
        items
            .retain(|item| item.entry().is_none_or(|entry| options.selects(entry.subject.label())));
        let entries = items.iter().filter_map(Item::entry);
        let plugins: Vec<_> = entries.map(|entry| entry.runner.plugin()).collect();
        if are_all_usable {
            require_tests(items, test_selection)?;
            options.validate_for(&plugins)
        } else {
            options.validate_param_values(&plugins)
        }
    }

    fn run_items(
        &self,
        items: Vec<Item<'_>>,
        paths: &[PathBuf],
        files: &[Result<SuiteFile, Error>],
    ) -> Result<Report, Error> {
        let options = &self.config.options;
        let devices = devices::choose(&options.devices)?;
        let mut entries = items.iter().filter_map(Item::entry);
        let would_use_any_device = entries.any(|entry| entry.config.options.devices.is_empty());
        let note = if would_use_any_device { devices.note } else { None };

        let texts: Vec<_> = files.iter().flatten().map(|file| &file.document.source.text).collect();
        let subjects: Vec<_> = items
            .iter()
            .map(Item::entry)
            .map(|entry| Some((entry?.runner.plugin().clone(), entry?.config.options.clone())))
            .collect();
        // A shard describes the plugins of the other shards too, so that a merge can compare builds.
        let plugins: Vec<_> = items
            .iter()
            .filter_map(Item::entry)
            .map(|entry| (entry.runner.clone(), entry.narrowing()))
            .collect();
        let shard = ShardPlan::new(options, items, (devices.kinds, paths, texts, subjects));

        let entries = shard.items.iter().filter_map(Item::entry);
        self.config.announce_plan(|| entries.map(Entry::result_count).sum());
        let run_each = || in_parallel(options.jobs, &shard.items, Item::run);
        let mut report = shard.report(with_notice_if_long(options, run_each)?, note)?;
        for (runner, narrowing) in plugins {
            runner.describe_in(&mut report, narrowing);
        }
        Ok(report.collected())
    }
}

/// Looks among the `known` plugins first, and then among the built-ins.
fn find_plugin<'a>(
    name: &str,
    known: &[Runner<'a>],
    timeout: Duration,
) -> Result<Runner<'a>, Error> {
    if let Some(runner) = known.iter().find(|runner| runner.plugin().name == name) {
        return Ok(runner.clone());
    }
    match Library::of(&Target::Builtin(name.to_owned()), timeout) {
        Ok(builtin) => Runner::one_of(&builtin, &[]),
        Err(_) => {
            let names = known.iter().map(|runner| runner.plugin().name.clone());
            Err(Unknown::new("plugin", name, names.chain(BUILTINS.plugin_names())).into())
        }
    }
}

fn require_subjects(items: &[Item<'_>], names: &[String]) -> Result<(), Unknown> {
    let entries = items.iter().filter_map(Item::entry);
    let labels: Vec<_> = entries.map(|entry| entry.subject.label()).collect();
    match names.iter().find(|name| !labels.contains(&name.as_str())) {
        Some(name) => Err(Unknown::new("subject", name, labels)),
        None => Ok(()),
    }
}

fn require_tests(items: &[Item<'_>], selection: &Selection) -> Result<(), Unknown> {
    let tests = || items.iter().filter_map(Item::entry).flat_map(|entry| &entry.subject.tests);
    for pattern in selection.only.iter().chain(selection.skip.keys()) {
        if !tests().any(|test| names_test(pattern, test)) {
            let names = tests().map(|test| format!("test.{}", test.id));
            return Err(Unknown::new("inline test", pattern, names));
        }
    }
    Ok(())
}

fn unusable<'a>(path: &Path, error: &Error) -> Item<'a> {
    let file = path.display().to_string();
    let mut result = CheckResult::of(&file, SUITE_CHECK, Err(Finding::Error(error.to_string())));
    result.file = Some(file);
    if let Error::Suite { line, .. } = error {
        result.line = Some(*line);
    }
    Item::Unusable(Box::new(result))
}

impl fmt::Debug for Suites<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suites")
            .field("config", &self.config)
            .field("plugins", &self.plugins)
            .finish_non_exhaustive()
    }
}
