//! Suite files: subjects, what is expected of their checks, and inline tests.

mod assertion;
mod document;
mod entry;
mod formula;
mod inline;
mod numbers;
mod observe;
mod schema;

use std::fmt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use scrutineer_checks::{Selection, Status};
use scrutineer_host::{Unknown, declaration_of};
use scrutineer_sdk::{Declaration, IntoPlugin, Plugin};

use crate::report::Plan;
use crate::run::{Run, devices, in_order};
use crate::target::builtin_names;
use crate::{CheckResult, Error, Kit, Library, Options, Report, Target, files};
use document::Document;
use entry::{Entry, Holder, split_off_tests};
pub(crate) use observe::{Observation, Request};
pub(crate) use schema::{USUAL_TOLERANCE, texts};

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
    kit: Kit,
    plugins: Vec<Plugin<'a>>,
    options_for: Option<Box<Callback<'a>>>,
}

/// A suite's subject, or why a suite has none.
type Unit<'a> = Result<Entry<'a>, CheckResult>;

impl<'a> Suites<'a> {
    /// With the options of `kit`.
    pub fn new(kit: Kit) -> Self {
        Self { kit, ..Self::default() }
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
        let given = Vec::from_iter(paths.into_iter().map(|it| it.as_ref().to_owned()));
        let (paths, options) = (files::walk(&given, &["toml"])?, &self.kit.options);
        let mut of_checks = self.kit.clone();
        let patterns = split_off_tests(&mut of_checks.options.checks);
        Run::new(&of_checks)?;
        let callers = Vec::from_iter(paths.iter().map(|path| {
            self.options_for.iter().fold(options.clone(), |it, ask| ask(path).or(&it))
        }));
        let (pool, is_batch) = (options.pool()?, given.len() > 1 || given[0].is_dir());
        let read =
            pool.install(|| paths.par_iter().map(|it| Document::read(it)).collect::<Vec<_>>());
        let (documents, mut errors): (Vec<_>, Vec<_>) = read
            .into_iter()
            .map(|it| it.map_or_else(|it| (None, Some(it)), |it| (Some(it), None)))
            .unzip();
        let entries = documents.par_iter().zip(&callers).zip(&mut errors).map(
            |((document, callers), error)| {
                document.as_ref().map_or_else(
                    || Err(error.take().expect("it has one or the other")),
                    |it| self.entries(it, callers),
                )
            },
        );
        let mut units = Vec::new();
        for (path, entries) in paths.iter().zip(pool.install(|| entries.collect::<Vec<_>>())) {
            match entries {
                Ok(entries) => units.extend(entries.into_iter().map(Ok)),
                Err(error) if is_batch => units.push(Err(unusable(path, &error))),
                Err(error) => return Err(error),
            }
        }
        self.select(&mut units, &patterns)?;

        let (devices, note) = devices::choose(&options.devices)?;
        let note =
            note.filter(|_| units.iter().flatten().any(|it| it.kit.options.devices.is_empty()));
        let texts =
            Vec::from_iter(documents.iter().map(|it| it.as_ref().map(|it| &it.source.text)));
        let plugins = Vec::from_iter(
            units
                .iter()
                .map(|it| it.as_ref().ok().map(|it| (it.plugin.clone(), it.kit.options.clone()))),
        );
        let plan = Plan::new(options, units, (devices, &paths, texts, plugins));
        self.kit.announce(|| plan.units.iter().flatten().map(Entry::expected).sum());
        let run =
            |unit: &Unit<'_>| unit.as_ref().map_or_else(|row| Ok(vec![row.clone()]), Entry::run);
        let results = pool.install(|| in_order(plan.units.par_iter().with_max_len(1).map(run)))?;
        plan.report(results, note.into_iter().collect()).map(Report::collected)
    }

    /// The suite files at `paths`, and the files that they name.
    pub fn files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<PathBuf>, Error> {
        let suites = files::walk(paths, &["toml"])?;
        let named = suites.iter().flat_map(|it| Document::read(it)).flat_map(|it| it.files());
        Ok(named.chain(suites.iter().cloned()).collect())
    }

    /// Keeps the subjects that the caller names. What the caller names must exist, unless it may be
    /// in a file that could not be used.
    fn select(&self, units: &mut Vec<Unit<'_>>, tests: &Selection) -> Result<(), Error> {
        let (options, is_whole) = (&self.kit.options, units.iter().all(Result::is_ok));
        let labels = units.iter().flatten().map(|it| it.subject.label());
        if let Some(name) =
            options.subjects.iter().find(|name| is_whole && labels.clone().all(|it| it != *name))
        {
            return Err(Unknown::new("subject", name, labels).into());
        }
        let is_named = |it: &Entry<'_>| {
            options.subjects.is_empty()
                || options.subjects.iter().any(|name| name == it.subject.label())
        };
        units.retain(|unit| unit.as_ref().map_or(true, is_named));
        let all = units.iter().flatten().flat_map(|it| &it.subject.tests);
        if let Some(pattern) = tests
            .only
            .iter()
            .chain(tests.skip.keys())
            .find(|it| is_whole && !all.clone().any(|test| entry::names(it, test)))
        {
            return Err(Unknown::new(
                "inline test",
                pattern,
                all.map(|it| format!("test.{}", it.id)),
            )
            .into());
        }
        options.validate_for(&Vec::from_iter(units.iter().flatten().map(|it| &it.plugin)), is_whole)
    }

    fn entries<'d>(
        &'d self,
        document: &'d Document,
        callers: &Options,
    ) -> Result<Vec<Entry<'d>>, Error> {
        let (source, mut known) = (&document.source, Vec::new());
        for &plugin in &self.plugins {
            known.push((
                Holder::Linked(plugin),
                declaration_of(plugin).map_err(|it| Error::Usage(it.to_string()))?,
            ));
        }
        let timeout = callers.timeout()?;
        for path in &document.suite.libraries {
            let library = Library::of(&Target::Library(source.beside(path.get_ref())), timeout)
                .map_err(|it| source.mistake(path.span(), it))?;
            known.extend(
                library.plugins().iter().map(|it| (Holder::Loaded(library.clone()), it.clone())),
            );
        }
        let find = |name: &String| -> Result<(Holder<'d>, Declaration), Error> {
            if let Some(found) = known.iter().find(|(_, it)| it.name == *name) {
                return Ok(found.clone());
            }
            let unknown = |_| {
                Unknown::new(
                    "plugin",
                    name,
                    known.iter().map(|(_, it)| it.name.clone()).chain(builtin_names()),
                )
            };
            let builtin = Library::of(&Target::Builtin(name.clone()), timeout).map_err(unknown)?;
            Ok((Holder::Loaded(builtin.clone()), builtin.plugins()[0].clone()))
        };
        let entry = |subject: &'d schema::Subject| {
            let found = find(subject.name.get_ref())
                .map_err(|it| source.mistake(subject.name.span(), it))?;
            Entry::new(document, subject, found, &self.kit, callers)
        };
        let entries = document.suite.subjects.iter().map(entry).collect::<Result<Vec<_>, _>>()?;
        if let Some(options) = &document.suite.options {
            options
                .get_ref()
                .validate_for(&Vec::from_iter(entries.iter().map(|it| &it.plugin)), true)
                .map_err(|it| source.mistake(options.span(), it))?;
        }
        Ok(entries)
    }
}

fn unusable(path: &Path, error: &Error) -> CheckResult {
    let (file, line) = (
        path.display().to_string(),
        if let Error::Suite { line, .. } = error { Some(*line) } else { None },
    );
    CheckResult {
        file: Some(file.clone()),
        line,
        ..CheckResult::plain(&file, "suite", Status::Error, error)
    }
}

impl fmt::Debug for Suites<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suites")
            .field("kit", &self.kit)
            .field("plugins", &self.plugins)
            .finish_non_exhaustive()
    }
}
