//! One subject of one suite, with its plugin and its options.

use std::collections::BTreeMap;
use std::ops::Range;

use scrutineer_checks::{Selection, Status};
use scrutineer_sdk::{Declaration, Kind, Plugin};
use toml::Spanned;

use super::document::Document;
use super::inline::Inline;
use super::schema::{Subject, Test};
use crate::run::{Run, devices};
use crate::{CheckResult, Error, Kit, Library, Options};

#[derive(Clone)]
pub(super) enum Holder<'a> {
    Linked(Plugin<'a>),
    Loaded(Library),
}

pub(super) struct Entry<'a> {
    pub(super) document: &'a Document,
    pub(super) subject: &'a Subject,
    pub(super) holder: Holder<'a>,
    pub(super) plugin: Declaration,
    /// With the options resolved, and without the patterns of inline tests.
    pub(super) kit: Kit,
    /// What the callback and the caller have set.
    pub(super) callers: Options,
    /// Those patterns.
    tests: Selection,
    runs_checks: bool,
    runs_tests: bool,
}

pub(super) fn is_of_tests(pattern: &str) -> bool {
    pattern == "test" || pattern.starts_with("test.")
}

/// Takes the patterns of inline tests out of `checks`.
pub(super) fn split_off_tests(checks: &mut Selection) -> Selection {
    let only = checks.only.extract_if(.., |it| is_of_tests(it)).collect();
    let (skip, others) =
        std::mem::take(&mut checks.skip).into_iter().partition(|(it, _)| is_of_tests(it));
    checks.skip = others;
    Selection { only, skip, ..Selection::default() }
}

pub(super) fn names(pattern: &str, test: &Test) -> bool {
    matches!(pattern, "test" | "test.*") || pattern.split('.').nth(1) == Some(test.id.get_ref())
}

impl<'a> Entry<'a> {
    /// Finds the mistakes that take the plugin's declaration to see.
    pub(super) fn new(
        document: &'a Document,
        subject: &'a Subject,
        (holder, plugin): (Holder<'a>, Declaration),
        kit: &Kit,
        callers: &Options,
    ) -> Result<Self, Error> {
        let mut options = callers.clone().or(&document.options(subject)).for_plugin(&plugin);
        let tests = split_off_tests(&mut options.checks);
        // A file's own `only` narrows checks or tests. Only the caller's leaves one kind out.
        let asked = |of_tests| {
            callers.checks.only.is_empty()
                || callers.checks.only.iter().any(|it| is_of_tests(it) == of_tests)
        };
        let (runs_checks, runs_tests) =
            (asked(false) && subject.checks != Some(false), asked(true));
        if !runs_checks {
            options.checks.only.clone_from(&options.checks.require);
        }
        let runs_checks = runs_checks || !options.checks.require.is_empty();
        let options =
            Options { subjects: vec![plugin.name.clone()], jobs: Some(1), shard: None, ..options };
        let entry = Self {
            document,
            subject,
            holder,
            callers: callers.for_plugin(&plugin),
            plugin,
            kit: Kit { options, planned: None, ..kit.clone() },
            tests,
            runs_checks,
            runs_tests,
        };
        entry.validate().map(|()| entry)
    }

    /// About how many results it gives.
    pub(super) fn expected(&self) -> usize {
        let checks = Run::new(&self.kit).map_or(0, |run| run.expected(&self.plugin));
        let assertions: usize = self.subject.tests.iter().map(|it| it.assertions.len()).sum();
        checks * usize::from(self.runs_checks) + assertions * usize::from(self.runs_tests)
    }

    fn validate(&self) -> Result<(), Error> {
        let (subject, source) = (self.subject, &self.document.source);
        let try_out = |span: Range<usize>, options: Options| {
            let kit = Kit {
                options: Options { against: self.kit.options.against.clone(), ..options },
                ..self.kit.clone()
            };
            Run::new(&kit)
                .and_then(|_| kit.options.validate_for(&[&self.plugin], true))
                .map_err(|it| source.mistake(span, it))
        };
        let set = |name: &Spanned<String>, value: String| {
            let params = BTreeMap::from([(name.to_string(), value)]);
            Options { params, ..Options::default() }
                .validate_for(&[&self.plugin], true)
                .map_err(|it| source.mistake(name.span(), it))
        };
        let of_checks = |checks| Options { checks, ..Options::default() };
        for pattern in subject
            .require
            .iter()
            .chain(subject.skip.keys())
            .filter(|it| !is_of_tests(it.get_ref()))
        {
            try_out(
                pattern.span(),
                of_checks(Selection { only: vec![pattern.to_string()], ..Selection::default() }),
            )?;
        }
        for name in subject.expect_failure.keys() {
            try_out(
                name.span(),
                of_checks(Selection {
                    expect_failure: [(name.to_string(), String::new())].into(),
                    ..Selection::default()
                }),
            )?;
        }
        for (name, value) in
            subject.params.iter().chain(subject.tests.iter().flat_map(|it| &it.params))
        {
            set(name, value.to_string())?;
        }
        if let Some(options) = &subject.options {
            options
                .get_ref()
                .validate_for(&[&self.plugin], true)
                .map_err(|it| source.mistake(options.span(), it))?;
        }
        for test in &subject.tests {
            test.sweep.iter().try_for_each(|(name, values)| {
                values.iter().try_for_each(|it| set(name, it.to_string()))
            })?;
            for assertion in &test.assertions {
                match (assertion.get_ref().step, self.plugin.kind) {
                    (None, Kind::Component) => {
                        return Err(source.mistake(
                            assertion.span(),
                            "an assertion on a component needs a `step`",
                        ));
                    }
                    (Some(_), kind @ (Kind::Generator | Kind::Stage)) => {
                        return Err(
                            source.mistake(assertion.span(), format_args!("a {kind} has no steps"))
                        );
                    }
                    _ => {}
                }
            }
        }
        if let Holder::Loaded(_) = self.holder {
            self.kit.require_nothing_linked()?;
        }
        for written in subject.options.iter().chain(&self.document.suite.options) {
            let mut options =
                self.document.resolved(written.get_ref().clone()).for_plugin(&self.plugin);
            split_off_tests(&mut options.checks);
            try_out(written.span(), options)?;
        }
        try_out(subject.name.span(), self.kit.options.clone())
    }

    pub(super) fn run(&self) -> Result<Vec<CheckResult>, Error> {
        let (options, source) = (&self.kit.options, &self.document.source);
        let mut results = Vec::new();
        if self.runs_checks {
            let run = Run::new(&self.kit)?;
            if run.checks_of(&self.plugin).next().is_some() {
                results.extend(self.checks(&run));
            }
        }
        let tests = self.subject.tests.iter().filter(|test| {
            self.runs_tests
                && (self.tests.only.is_empty() || self.tests.only.iter().any(|it| names(it, test)))
        });
        let first_test = results.len();
        for device in devices::choose(&options.devices)?.0 {
            for test in tests.clone() {
                let asked = self
                    .tests
                    .skip
                    .iter()
                    .find(|(pattern, _)| names(pattern, test))
                    .map(|it| &**it.1);
                results.extend(
                    Inline { entry: self, test, device }
                        .run(asked.or(test.skip.as_ref().map(|it| &*it.0))),
                );
            }
        }
        if results.len() > first_test && results.iter().all(|it| it.status == Status::Skip) {
            results.push(CheckResult::plain(
                "",
                "exercised",
                Status::Error,
                "every selected test was skipped, so nothing is known of the subject",
            ));
        }
        for (index, result) in results.iter_mut().enumerate() {
            (result.subject, result.file) =
                (self.subject.label().to_owned(), Some(source.path.display().to_string()));
            result.line.get_or_insert(source.line(&self.subject.name.span()));
            self.kit
                .listener
                .iter()
                .filter(|_| index >= first_test)
                .for_each(|listener| listener(result));
        }
        Ok(results)
    }

    fn checks(&self, run: &Run<'_>) -> Vec<CheckResult> {
        let report = match &self.holder {
            Holder::Linked(plugin) => run.linked(*plugin),
            Holder::Loaded(library) => run.library(library),
        };
        match report {
            Ok(report) => report.into_iter().filter(|it| it.check != "load.abi").collect(),
            Err(cause) => vec![CheckResult::plain(
                "",
                "suite",
                Status::Error,
                self.document.source.mistake(self.subject.name.span(), cause),
            )],
        }
    }
}
