//! Finds what a suite asks of a plugin that the plugin or the kit does not have.
//!
//! Each option is tried alone, so that a mistake is named at its own line.

use std::ops::Range;

use scrutineer_sdk::Kind;
use toml::Spanned;

use super::entry::Entry;
use super::patterns::{is_of_tests, split_off_tests};
use super::schema::{Assertion, Test};
use crate::check::CheckPlan;
use crate::error::Error;
use crate::options::Options;

pub(super) fn find(entry: &Entry<'_>) -> Result<(), Error> {
    let subject = entry.subject;
    check_names_of_checks(entry)?;
    let params_of_tests = subject.tests.iter().flat_map(|test| &test.params);
    for (name, value) in subject.params.iter().chain(params_of_tests) {
        check_param(entry, name, value.to_string())?;
    }
    if let Some(options) = &subject.options {
        check_for_plugin(entry, options.get_ref(), options.span())?;
    }
    for test in &subject.tests {
        check_test(entry, test)?;
    }
    entry.runner.accept(&entry.config.extras)?;
    for table in subject.options.iter().chain(&entry.document.suite.options) {
        let resolved = entry.document.resolved(table.get_ref().clone());
        let mut options = resolved.for_plugin(entry.runner.plugin());
        split_off_tests(&mut options.checks);
        check_options(entry, options, table.span())?;
    }
    check_options(entry, entry.config.options.clone(), subject.name.span())
}

fn check_names_of_checks(entry: &Entry<'_>) -> Result<(), Error> {
    let subject = entry.subject;
    for pattern in subject.require.iter().chain(subject.skip.keys()) {
        if !is_of_tests(pattern.get_ref()) {
            let mut options = Options::default();
            options.checks.only.push(pattern.to_string());
            check_options(entry, options, pattern.span())?;
        }
    }
    for name in subject.expect_failure.keys() {
        let mut options = Options::default();
        options.checks.expect_failure.insert(name.to_string(), String::new());
        check_options(entry, options, name.span())?;
    }
    Ok(())
}

fn check_test(entry: &Entry<'_>, test: &Test) -> Result<(), Error> {
    for (name, values) in &test.sweep {
        for value in values {
            check_param(entry, name, value.to_string())?;
        }
    }
    for assertion in &test.assertions {
        check_step(entry, assertion)?;
    }
    Ok(())
}

fn check_step(entry: &Entry<'_>, assertion: &Spanned<Assertion>) -> Result<(), Error> {
    let cause = match (entry.runner.plugin().kind, assertion.get_ref().step) {
        (Kind::Component, None) => "an assertion on a component needs a `step`".to_owned(),
        (kind @ (Kind::Generator | Kind::Stage), Some(_)) => format!("a {kind} has no steps"),
        _ => return Ok(()),
    };
    Err(entry.document.source.mistake(assertion.span(), cause))
}

fn check_param(entry: &Entry<'_>, name: &Spanned<String>, value: String) -> Result<(), Error> {
    let mut options = Options::default();
    options.params.insert(name.to_string(), value);
    check_for_plugin(entry, &options, name.span())
}

/// Checks that a run could be planned with `options`, which stand at `span` in the suite.
fn check_options(entry: &Entry<'_>, mut options: Options, span: Range<usize>) -> Result<(), Error> {
    // The check `drift` exists only with a file of digests.
    options.against.clone_from(&entry.config.options.against);
    let config = entry.config.with_options(options);
    if let Err(cause) = CheckPlan::new(&config) {
        return Err(entry.document.source.mistake(span, cause));
    }
    check_for_plugin(entry, &config.options, span)
}

fn check_for_plugin(entry: &Entry<'_>, options: &Options, span: Range<usize>) -> Result<(), Error> {
    let suits_plugin = options.validate_for(&[entry.runner.plugin()]);
    suits_plugin.map_err(|cause| entry.document.source.mistake(span, cause))
}
