//! A suite file that has been read, and the places in it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use scrutineer_checks::Selection;
use toml::Spanned;

use super::entry::{is_of_tests, names};
use super::schema::{Assertion, Reason, Reduction, Source, Subject, Suite, Test, Version};
use crate::options::STEPS;
use crate::{Error, Options, files};

const MOST_MIB: u64 = 1;
const MOST_SEEDS: usize = 4096;
const MOST_SWEPT: usize = 64;

pub(super) struct Document {
    pub(super) source: Text,
    pub(super) suite: Suite,
}

/// A file's text, with where each of its lines starts.
pub(super) struct Text {
    pub(super) path: PathBuf,
    pub(super) text: String,
    lines: Vec<usize>,
}

impl Text {
    pub(super) fn line(&self, span: &Range<usize>) -> usize {
        self.lines.partition_point(|&start| start <= span.start)
    }

    pub(super) fn mistake(&self, span: Range<usize>, cause: impl Display) -> Error {
        let line = self.line(&span);
        let column =
            self.text.get(self.lines[line - 1]..span.start).map_or(0, |it| it.chars().count()) + 1;
        Error::Suite { path: self.path.clone(), line, column, cause: cause.to_string() }
    }

    /// A path that is written in the file.
    pub(super) fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    fn require<T>(&self, holds: bool, at: &Spanned<T>, cause: impl Display) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.mistake(at.span(), cause)) }
    }
}

impl Document {
    /// Finds every mistake that can be found without a plugin.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let text = files::read_text(path, MOST_MIB)?.replace("\r\n", "\n");
        let lines = [0].into_iter().chain(text.match_indices('\n').map(|it| it.0 + 1)).collect();
        let source = Text { path: path.to_owned(), text, lines };
        let mistake = |it: toml::de::Error| {
            source.mistake(
                it.span().unwrap_or_default(),
                it.message().replace("missing field `format`", "a suite starts with `format = 1`"),
            )
        };
        toml::from_str::<Version>(&source.text).map_err(mistake)?;
        let suite: Suite = toml::from_str(&source.text).map_err(mistake)?;
        if suite.subjects.is_empty() {
            return Err(source.mistake(0..0, "the suite has no `[[subject]]`"));
        }
        let mut labels = BTreeSet::new();
        for subject in &suite.subjects {
            let (name, mut ids) = (&subject.name, BTreeSet::new());
            source.require(
                labels.insert(subject.label()),
                name,
                format_args!("`{}` is a subject twice: give one a `label`", subject.label()),
            )?;
            source.require(
                subject.checks != Some(false) || !subject.tests.is_empty(),
                name,
                "the subject has neither checks nor tests",
            )?;
            source.require(
                subject.checks != Some(false) || subject.expect_failure.is_empty(),
                name,
                "it expects a check to fail, but runs none",
            )?;
            subject.skip.keys().try_for_each(|it| {
                require_its_test(&source, it.get_ref(), it, std::slice::from_ref(subject))
            })?;
            for test in &subject.tests {
                source.require(
                    ids.insert(test.id.get_ref()),
                    &test.id,
                    format_args!("two tests have the id `{}`", test.id),
                )?;
                validate(&source, test)?;
            }
        }
        let of_subjects =
            suite.subjects.iter().map(|it| (it.options.as_ref(), std::slice::from_ref(it)));
        for (options, subjects) in
            of_subjects.chain([(suite.options.as_ref(), &suite.subjects[..])])
        {
            options.map_or(Ok(()), |it| validate_options(&source, it, subjects))?;
        }
        Ok(Self { source, suite })
    }

    /// Every file that it names.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.suite.libraries.iter().map(|it| it.get_ref()));
        let options =
            self.suite.options.iter().chain(self.suite.subjects.iter().flat_map(|it| &it.options));
        files
            .extend(options.flat_map(|it| it.get_ref().inputs.iter().chain(&it.get_ref().against)));
        for test in self.suite.subjects.iter().flat_map(|it| &it.tests) {
            files.extend(
                test.inputs
                    .iter()
                    .map(Spanned::get_ref)
                    .chain(test.arrays.values().flat_map(|it| &it.file)),
            );
            let references = test.assertions.iter().flat_map(|it| &it.get_ref().reference);
            files.extend(references.filter_map(|it| {
                if let Source::File(path) = it.get_ref() { Some(path) } else { None }
            }));
        }
        files.into_iter().map(|path| self.source.beside(path)).collect()
    }

    /// The same options with their paths beside the file.
    pub(super) fn resolved(&self, mut options: Options) -> Options {
        options
            .inputs
            .iter_mut()
            .chain(&mut options.against)
            .for_each(|path| *path = self.source.beside(path));
        options
    }

    /// What the file sets for one subject.
    pub(super) fn options(&self, subject: &Subject) -> Options {
        let reasons = |table: &std::collections::BTreeMap<Spanned<String>, Reason>| {
            table.iter().map(|(key, it)| (key.to_string(), it.0.clone())).collect()
        };
        let (skip, expect_failure) = (reasons(&subject.skip), reasons(&subject.expect_failure));
        let checks = Selection {
            only: Vec::new(),
            skip,
            require: subject.require.iter().map(Spanned::to_string).collect(),
            expect_failure,
        };
        let own = Options {
            checks,
            params: subject
                .params
                .iter()
                .map(|(key, it)| (key.to_string(), it.to_string()))
                .collect(),
            ..Options::default()
        };
        self.resolved(
            subject
                .options
                .iter()
                .chain(&self.suite.options)
                .fold(own, |own, weaker| own.or(weaker.get_ref())),
        )
    }
}

impl Subject {
    pub(super) fn label(&self) -> &str {
        self.label.as_ref().unwrap_or(self.name.get_ref())
    }
}

fn validate_options(source: &Text, at: &Spanned<Options>, of: &[Subject]) -> Result<(), Error> {
    let Options { subjects, jobs, shard, checks, .. } = at.get_ref();
    source.require(
        subjects.is_empty() && jobs.is_none() && shard.is_none(),
        at,
        "`subjects`, `jobs` and `shard` are for the caller to set",
    )?;
    let has_reasons =
        checks.skip.values().chain(checks.expect_failure.values()).all(|it| !it.trim().is_empty());
    source.require(has_reasons, at, "give the reason for each skip and expected failure")?;
    checks
        .only
        .iter()
        .chain(checks.skip.keys())
        .try_for_each(|it| require_its_test(source, it, at, of))
}

fn require_its_test<T>(
    source: &Text,
    pattern: &str,
    at: &Spanned<T>,
    subjects: &[Subject],
) -> Result<(), Error> {
    let is_known = !is_of_tests(pattern)
        || subjects.iter().flat_map(|it| &it.tests).any(|test| names(pattern, test));
    source.require(is_known, at, format_args!("there is no inline test `{pattern}`"))
}

fn validate(source: &Text, test: &Test) -> Result<(), Error> {
    let (id, seeds) = (&test.id, test.seeds.as_ref().map(|it| it.get_ref().len()));
    source.require(
        !id.get_ref().is_empty() && !id.get_ref().contains(['.', ',']),
        id,
        "an id is not empty, and has no dot or comma",
    )?;
    source.require(!test.assertions.is_empty(), id, "the test has no `[[subject.test.assert]]`")?;
    if let Some(at) = &test.seeds {
        source.require(
            (1..=MOST_SEEDS).contains(&at.get_ref().len()),
            at,
            format_args!("give from 1 to {MOST_SEEDS} seeds"),
        )?;
    }
    for (index, (name, values)) in test.sweep.iter().enumerate() {
        source.require(index == 0, name, "a test sweeps one parameter")?;
        source.require(
            (1..=MOST_SWEPT).contains(&values.len()) && values.iter().all(|it| it.is_finite()),
            name,
            format_args!("sweep from 1 to {MOST_SWEPT} finite values"),
        )?;
        source.require(
            !test.params.contains_key(name),
            name,
            format_args!("`{name}` is both swept and set"),
        )?;
    }
    for (name, array) in &test.arrays {
        source.require(
            array.values.is_some() != array.file.is_some(),
            name,
            "an array has either `values` or a `file`",
        )?;
    }
    for spanned in &test.assertions {
        let Assertion { env, step, at, reduce, reference, expected, .. } = spanned.get_ref();
        let is_norm = matches!(reduce, Some(Reduction::L2Error | Reduction::LinfError));
        let require = |holds, cause: &str| source.require(holds, spanned, cause);
        require(at.is_none() || reduce.is_none(), "an assertion has `at` or `reduce`, not both")?;
        require(reference.is_some() || !is_norm, "an error needs a `reference`")?;
        require(
            reference.is_none() || is_norm,
            "only `l2_error` and `linf_error` take a `reference`",
        )?;
        require(expected.is_some() || is_norm, "the assertion needs an `expected` value")?;
        require(
            expected.iter().all(|it| matches!(it.get_ref(), Source::Formula(_))),
            "`expected` is a number or a formula",
        )?;
        require(
            env.zip(seeds).is_none_or(|(env, seeds)| env < seeds),
            "`env` counts the seeds from 0, and there are not so many",
        )?;
        require(
            step.is_none_or(|it| it < *STEPS.end()),
            &format!("`step` is past the limit of {}", STEPS.end() - 1),
        )?;
    }
    Ok(())
}
