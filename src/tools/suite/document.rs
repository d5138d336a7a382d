//! A suite file that has been read, and the places in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use scrutineer_checks::Selection;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::patterns::{is_of_tests, names_test};
use super::schema::{Assertion, Reason, Reduction, Source, Subject, Suite, Test, Version};
use crate::options::STEPS;
use crate::{Error, Options, files};

const MAX_FILE_MIB: u64 = 1;
const MAX_SEEDS: usize = 4096;
const MAX_SWEPT_VALUES: usize = 64;

pub(super) struct Document {
    pub(super) source: Text,
    pub(super) suite: Suite,
}

/// A file's text, with where each of its lines starts.
pub(super) struct Text {
    pub(super) path: PathBuf,
    pub(super) text: String,
    line_starts: Vec<usize>,
}

impl Text {
    fn read(path: &Path) -> Result<Self, Error> {
        let text = files::read_text(path, MAX_FILE_MIB)?.replace("\r\n", "\n");
        let mut line_starts = vec![0];
        line_starts.extend(text.match_indices('\n').map(|(offset, _)| offset + 1));
        Ok(Self { path: path.to_owned(), text, line_starts })
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        toml::from_str(&self.text)
            .map_err(|error| self.mistake(error.span().unwrap_or_default(), error.message()))
    }

    /// Returns the number of the line on which `span` starts, counted from 1.
    pub(super) fn line(&self, span: &Range<usize>) -> usize {
        self.line_starts.partition_point(|&start| start <= span.start)
    }

    /// Makes an error that names the line and column at which `span` starts.
    pub(super) fn mistake(&self, span: Range<usize>, cause: impl Display) -> Error {
        let line = self.line(&span);
        let before = self.text.get(self.line_starts[line - 1]..span.start).unwrap_or_default();
        let column = before.chars().count() + 1;
        Error::Suite { path: self.path.clone(), line, column, cause: cause.to_string() }
    }

    /// Resolves a path that is written in the file against the file's folder.
    pub(super) fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// Fails with `cause` at the place of `at`, unless `holds` is true.
    fn require<T>(&self, holds: bool, at: &Spanned<T>, cause: impl Display) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.mistake(at.span(), cause)) }
    }
}

impl Document {
    /// Reads a suite, and finds every mistake that can be found without a plugin.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let source = Text::read(path)?;
        let version: Version = source.parse()?;
        if version.format.is_none() {
            return Err(source.mistake(0..0, "a suite starts with `format = 1`"));
        }
        let suite = source.parse()?;
        validate_suite(&source, &suite)?;
        Ok(Self { source, suite })
    }

    /// Lists every file that the suite names.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let suite = &self.suite;
        let mut files: Vec<&PathBuf> = suite.libraries.iter().map(Spanned::get_ref).collect();
        if let Some(options) = &suite.options {
            files.extend(files_of_options(options.get_ref()));
        }
        for options in suite.subjects.iter().filter_map(|subject| subject.options.as_ref()) {
            files.extend(files_of_options(options.get_ref()));
        }
        for test in suite.subjects.iter().flat_map(|subject| &subject.tests) {
            files.extend(files_of_test(test));
        }
        files.into_iter().map(|path| self.source.beside(path)).collect()
    }

    /// Resolves the paths of `options` against the suite's folder.
    pub(super) fn resolved(&self, mut options: Options) -> Options {
        for input in &mut options.inputs {
            *input = self.source.beside(input);
        }
        if let Some(against) = &mut options.against {
            *against = self.source.beside(against);
        }
        options
    }

    /// Returns what the file sets for one subject. The subject's own keys come first, then its
    /// options, and then the suite's.
    pub(super) fn options(&self, subject: &Subject) -> Options {
        let checks = Selection {
            only: Vec::new(),
            skip: reasons(&subject.skip),
            require: subject.require.iter().map(Spanned::to_string).collect(),
            expect_failure: reasons(&subject.expect_failure),
        };
        let params =
            subject.params.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let mut options = Options { checks, params: params.collect(), ..Options::default() };
        if let Some(of_subject) = &subject.options {
            options = options.or(of_subject.get_ref());
        }
        if let Some(of_suite) = &self.suite.options {
            options = options.or(of_suite.get_ref());
        }
        self.resolved(options)
    }
}

impl Subject {
    pub(super) fn label(&self) -> &str {
        self.label.as_ref().unwrap_or(self.name.get_ref())
    }
}

fn reasons(table: &BTreeMap<Spanned<String>, Reason>) -> BTreeMap<String, String> {
    table.iter().map(|(check, Reason(reason))| (check.to_string(), reason.clone())).collect()
}

fn files_of_options(options: &Options) -> Vec<&PathBuf> {
    let mut files: Vec<&PathBuf> = options.inputs.iter().collect();
    if let Some(against) = &options.against {
        files.push(against);
    }
    files
}

fn files_of_test(test: &Test) -> Vec<&PathBuf> {
    let mut files: Vec<&PathBuf> = test.inputs.iter().map(Spanned::get_ref).collect();
    files.extend(test.arrays.values().filter_map(|array| array.file.as_ref()));
    for assertion in &test.assertions {
        if let Some(reference) = &assertion.get_ref().reference
            && let Source::File(path) = reference.get_ref()
        {
            files.push(path);
        }
    }
    files
}

fn validate_suite(source: &Text, suite: &Suite) -> Result<(), Error> {
    if suite.subjects.is_empty() {
        return Err(source.mistake(0..0, "the suite has no `[[subject]]`"));
    }
    let mut labels = BTreeSet::new();
    for subject in &suite.subjects {
        let label = subject.label();
        if !labels.insert(label) {
            let cause = format!("`{label}` is a subject twice: give one a `label`");
            return Err(source.mistake(subject.name.span(), cause));
        }
        validate_subject(source, subject)?;
    }
    for subject in &suite.subjects {
        if let Some(options) = &subject.options {
            validate_options(source, options, std::slice::from_ref(subject))?;
        }
    }
    if let Some(options) = &suite.options {
        validate_options(source, options, &suite.subjects)?;
    }
    Ok(())
}

fn validate_subject(source: &Text, subject: &Subject) -> Result<(), Error> {
    if subject.checks == Some(false) {
        let require = |holds, cause: &str| source.require(holds, &subject.name, cause);
        require(!subject.tests.is_empty(), "the subject has neither checks nor tests")?;
        require(subject.expect_failure.is_empty(), "it expects a check to fail, but runs none")?;
    }
    for pattern in subject.skip.keys() {
        require_named_test(source, pattern.get_ref(), pattern, std::slice::from_ref(subject))?;
    }
    let mut ids = BTreeSet::new();
    for test in &subject.tests {
        if !ids.insert(test.id.get_ref()) {
            let cause = format!("two tests have the id `{}`", test.id);
            return Err(source.mistake(test.id.span(), cause));
        }
        validate_test(source, test)?;
    }
    Ok(())
}

/// Validates a table of options that applies to `subjects`.
fn validate_options(
    source: &Text,
    table: &Spanned<Options>,
    subjects: &[Subject],
) -> Result<(), Error> {
    let options = table.get_ref();
    source.require(
        options.subjects.is_empty() && options.jobs.is_none() && options.shard.is_none(),
        table,
        "`subjects`, `jobs` and `shard` are for the caller to set",
    )?;
    let checks = &options.checks;
    let mut reasons = checks.skip.values().chain(checks.expect_failure.values());
    let has_reasons = reasons.all(|reason| !reason.trim().is_empty());
    source.require(has_reasons, table, "give the reason for each skip and expected failure")?;
    for pattern in checks.only.iter().chain(checks.skip.keys()) {
        require_named_test(source, pattern, table, subjects)?;
    }
    Ok(())
}

/// Fails if `pattern` is about inline tests, and none of `subjects` has a test that it names.
fn require_named_test<T>(
    source: &Text,
    pattern: &str,
    at: &Spanned<T>,
    subjects: &[Subject],
) -> Result<(), Error> {
    if !is_of_tests(pattern) {
        return Ok(());
    }
    let mut tests = subjects.iter().flat_map(|subject| &subject.tests);
    let exists = tests.any(|test| names_test(pattern, test));
    source.require(exists, at, format_args!("there is no inline test `{pattern}`"))
}

fn validate_test(source: &Text, test: &Test) -> Result<(), Error> {
    let id = &test.id;
    let is_valid_id = !id.get_ref().is_empty() && !id.get_ref().contains(['.', ',']);
    source.require(is_valid_id, id, "an id is not empty, and has no dot or comma")?;
    source.require(!test.assertions.is_empty(), id, "the test has no `[[subject.test.assert]]`")?;
    if let Some(seeds) = &test.seeds {
        let is_in_range = (1..=MAX_SEEDS).contains(&seeds.get_ref().len());
        source.require(is_in_range, seeds, format_args!("give from 1 to {MAX_SEEDS} seeds"))?;
    }
    validate_sweep(source, test)?;
    for (name, array) in &test.arrays {
        let has_one_source = array.values.is_some() != array.file.is_some();
        source.require(has_one_source, name, "an array has either `values` or a `file`")?;
    }
    for assertion in &test.assertions {
        validate_assertion(source, assertion, test)?;
    }
    Ok(())
}

fn validate_sweep(source: &Text, test: &Test) -> Result<(), Error> {
    for (index, (name, values)) in test.sweep.iter().enumerate() {
        source.require(index == 0, name, "a test sweeps one parameter")?;
        let is_in_range = (1..=MAX_SWEPT_VALUES).contains(&values.len());
        source.require(
            is_in_range && values.iter().all(|value| value.is_finite()),
            name,
            format_args!("sweep from 1 to {MAX_SWEPT_VALUES} finite values"),
        )?;
        let is_set = test.params.contains_key(name);
        source.require(!is_set, name, format_args!("`{name}` is both swept and set"))?;
    }
    Ok(())
}

fn validate_assertion(source: &Text, table: &Spanned<Assertion>, test: &Test) -> Result<(), Error> {
    let Assertion { env, step, at, reduce, reference, expected, .. } = table.get_ref();
    let require = |holds, cause: &str| source.require(holds, table, cause);
    require(at.is_none() || reduce.is_none(), "an assertion has `at` or `reduce`, not both")?;
    if matches!(reduce, Some(Reduction::L2Error | Reduction::LinfError)) {
        require(reference.is_some(), "an error needs a `reference`")?;
    } else {
        require(reference.is_none(), "only `l2_error` and `linf_error` take a `reference`")?;
        require(expected.is_some(), "the assertion needs an `expected` value")?;
    }
    if let Some(expected) = expected {
        let is_formula = matches!(expected.get_ref(), Source::Formula(_));
        require(is_formula, "`expected` is a number or a formula")?;
    }
    if let Some(env) = env
        && let Some(seeds) = &test.seeds
    {
        let exists = *env < seeds.get_ref().len();
        require(exists, "`env` counts the seeds from 0, and there are not so many")?;
    }
    if let Some(step) = step {
        require(step < STEPS.end(), &format!("`step` is past the limit of {}", STEPS.end() - 1))?;
    }
    Ok(())
}
