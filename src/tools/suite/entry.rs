//! One subject of one suite, with its plugin and its options.

use scrutineer_checks::internal::Coverage;
use scrutineer_checks::{Finding, Selection, Status};

use super::document::Document;
use super::inline::InlineTest;
use super::mistakes;
use super::patterns::{is_of_tests, names_test, split_off_tests};
use super::schema::{Subject, Test};
use crate::check::{CheckPlan, KitConfig};
use crate::error::Error;
use crate::options::Options;
use crate::report::{CheckResult, Narrowing};
use crate::runner::{Runner, devices};

/// The name of the result that says that a suite, or one subject of it, could not be run.
pub(super) const SUITE_CHECK: &str = "suite";

pub(super) struct Entry<'a> {
    pub(super) document: &'a Document,
    pub(super) subject: &'a Subject,
    pub(super) runner: Runner<'a>,
    /// The kit with the caller's and the file's options joined. They select only checks.
    pub(super) config: KitConfig,
    /// What the caller and its callback have set, which a repeat line must set again.
    pub(super) callers_options: Options,
    /// What the options say of inline tests.
    test_selection: Selection,
    runs_checks: bool,
    runs_tests: bool,
}

impl<'a> Entry<'a> {
    /// Finds the mistakes that it takes the plugin's declaration to see.
    pub(super) fn new(
        document: &'a Document,
        subject: &'a Subject,
        runner: Runner<'a>,
        config: &KitConfig,
        callers_options: &Options,
    ) -> Result<Self, Error> {
        let joined = callers_options.clone().or(&document.options(subject));
        let mut options = joined.for_plugin(runner.plugin());
        options.subjects.clear();
        options.jobs = None;
        options.shard = None;
        let test_selection = split_off_tests(&mut options.checks);

        // A file's own `only` narrows checks or tests. Only the caller's leaves one kind out.
        let only = &callers_options.checks.only;
        let runs_tests = only.is_empty() || only.iter().any(|pattern| is_of_tests(pattern));
        let asks_for_checks = only.is_empty() || only.iter().any(|pattern| !is_of_tests(pattern));
        let wants_checks = asks_for_checks && subject.checks != Some(false);
        if !wants_checks {
            options.checks.only.clone_from(&options.checks.require);
        }
        let runs_checks = wants_checks || !options.checks.require.is_empty();

        let entry = Self {
            document,
            subject,
            callers_options: callers_options.for_plugin(runner.plugin()),
            runner,
            config: config.with_options(options),
            test_selection,
            runs_checks,
            runs_tests,
        };
        mistakes::find(&entry)?;
        Ok(entry)
    }

    /// How the caller's and the file's options narrow the entry's checks and tests.
    pub(super) fn narrowing(&self) -> Narrowing {
        let options = self.callers_options.clone().or(&self.document.options(self.subject));
        self.runner.narrowing(&options)
    }

    /// About how many results the entry gives.
    pub(super) fn result_count(&self) -> usize {
        let mut count = 0;
        if self.runs_checks
            && let Ok(plan) = CheckPlan::new(&self.config)
        {
            count += plan.result_count(self.runner.plugin());
        }
        if self.runs_tests {
            count += self.subject.tests.iter().map(|test| test.assertions.len()).sum::<usize>();
        }
        count
    }

    pub(super) fn run(&self) -> Result<Vec<CheckResult>, Error> {
        let mut results = self.run_checks()?;
        let mut test_results = self.run_tests()?;
        let is_all_skipped =
            results.iter().chain(&test_results).all(|result| result.status == Status::Skip);
        if !test_results.is_empty() && is_all_skipped {
            let message = "every selected test was skipped, so nothing is known of the subject";
            test_results.push(self.error(Coverage::CHECK, message));
        }
        for result in results.iter_mut().chain(&mut test_results) {
            self.locate(result);
        }
        // The checks have announced their own results.
        for result in &test_results {
            self.config.announce_result(result);
        }
        results.append(&mut test_results);
        Ok(results)
    }

    fn run_checks(&self) -> Result<Vec<CheckResult>, Error> {
        if !self.runs_checks {
            return Ok(Vec::new());
        }
        let plan = CheckPlan::new(&self.config)?;
        if plan.checks.of(self.runner.plugin()).is_empty() {
            return Ok(Vec::new());
        }
        let has_library = self.runner.origin().library().is_some();
        let checked =
            plan.checks.require_any(has_library).and_then(|()| plan.check_plugin(&self.runner));
        // One subject that cannot be set up must not cost the results of the others.
        Ok(checked.unwrap_or_else(|cause| {
            let mistake = self.document.source.mistake(self.subject.name.span(), cause);
            vec![self.error(SUITE_CHECK, mistake)]
        }))
    }

    fn run_tests(&self) -> Result<Vec<CheckResult>, Error> {
        let mut results = Vec::new();
        for device in devices::choose(&self.config.options.devices)?.kinds {
            for test in self.subject.tests.iter().filter(|test| self.selects(test)) {
                let skip_reason = self.skip_reason(test);
                results.extend(InlineTest { entry: self, test, device, skip_reason }.run());
            }
        }
        Ok(results)
    }

    fn selects(&self, test: &Test) -> bool {
        let only = &self.test_selection.only;
        self.runs_tests && (only.is_empty() || only.iter().any(|pattern| names_test(pattern, test)))
    }

    /// The reason that the options give for skipping `test`, or else the test's own.
    fn skip_reason<'s>(&'s self, test: &'s Test) -> Option<&'s str> {
        let skips = &self.test_selection.skip;
        match skips.iter().find(|(pattern, _)| names_test(pattern, test)) {
            Some((_, reason)) => Some(reason),
            None => test.skip.as_ref().map(|reason| reason.0.as_str()),
        }
    }

    fn error(&self, check: &str, message: impl ToString) -> CheckResult {
        CheckResult::of(self.subject.label(), check, Err(Finding::Error(message.to_string())))
    }

    /// Gives a result the subject's label, and its place in the suite.
    fn locate(&self, result: &mut CheckResult) {
        let source = &self.document.source;
        result.subject = self.subject.label().to_owned();
        result.file = Some(source.path.display().to_string());
        result.line.get_or_insert(source.line(&self.subject.name.span()));
    }
}
