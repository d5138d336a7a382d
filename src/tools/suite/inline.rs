//! Runs one inline test, and gives a result for each of its assertions.

use std::fmt::Display;
use std::ops::Range;
use std::time::Instant;

use scrutineer_checks::{Finding, Judgement, Pass, Verdict};
use scrutineer_host::{DeviceKind, Unknown};
use scrutineer_sdk::{ElementType, Kind};
use toml::Spanned;

use super::assertion::Claim;
use super::entry::Entry;
use super::numbers::Numbers;
use super::observe::{InputArray, Observation, ObserveJob, Wanted};
use super::schema::{Array, Assertion, Source, Test, Tolerances};
use crate::options::{Options, Origin, repeat_inline_test};
use crate::report::{CheckResult, SweepPoint};
use crate::runner::JobError;

/// The code of every element type is below this.
const TYPE_CODES: u32 = 1024;

pub(super) struct InlineTest<'a> {
    pub(super) entry: &'a Entry<'a>,
    pub(super) test: &'a Test,
    pub(super) device: DeviceKind,
    /// Why the test is not to be run, if it is not.
    pub(super) skip_reason: Option<&'a str>,
}

/// One value of the parameter that a test sweeps.
struct SweptValue<'a> {
    param: &'a str,
    value: f64,
}

fn wanted_by(assertion: &Assertion) -> Wanted {
    Wanted { channel: assertion.channel.to_string(), step: assertion.step }
}

impl InlineTest<'_> {
    pub(super) fn run(&self) -> Vec<CheckResult> {
        if self.test.sweep.is_empty() {
            return self.run_at(None);
        }
        let mut results = Vec::new();
        for (param, values) in &self.test.sweep {
            for &value in values {
                results.extend(self.run_at(Some(&SweptValue { param: param.get_ref(), value })));
            }
        }
        results
    }

    fn run_at(&self, swept: Option<&SweptValue<'_>>) -> Vec<CheckResult> {
        let start = Instant::now();
        let observed = match self.skip_reason {
            Some(reason) => Err(Finding::skipped_on_request(reason)),
            None => self.observe(swept),
        };
        let seconds = start.elapsed().as_secs_f64() / self.test.assertions.len() as f64;
        let mut results = Vec::new();
        for (index, assertion) in self.test.assertions.iter().enumerate() {
            let judgement = match &observed {
                Ok(observation) => self.judge(assertion, observation),
                Err(finding) => Err(finding.clone()),
            };
            results.push(CheckResult { seconds, ..self.result(index, swept, judgement) });
        }
        results
    }

    /// The result of the assertion with this index.
    fn result(
        &self,
        index: usize,
        swept: Option<&SweptValue<'_>>,
        judgement: Judgement,
    ) -> CheckResult {
        let assertion = &self.test.assertions[index];
        let series = format!("test.{}.{index}", self.test.id);
        let sweep = swept.map(|swept| SweepPoint {
            series: series.clone(),
            name: swept.param.to_owned(),
            value: swept.value,
        });
        let mut verdict = Verdict::new(sweep.as_ref().map_or(series, SweepPoint::label), judgement);
        if let Some(reason) = &assertion.get_ref().expect_failure {
            verdict = verdict.expecting_failure(&reason.0);
        }
        CheckResult {
            sweep,
            line: Some(self.entry.document.source.line(&assertion.span())),
            evidence: self.test.evidence.clone(),
            repeat: if verdict.status.is_ok() { None } else { self.repeat() },
            ..CheckResult::new(self.entry.subject.label(), self.device, verdict)
        }
    }

    fn judge(&self, spanned: &Spanned<Assertion>, observation: &Observation) -> Judgement {
        let assertion = spanned.get_ref();
        let fields = observation.fields_of(&wanted_by(assertion));
        let fields = fields.map_err(|cause| self.mistake(assertion.channel.span(), cause))?;
        let file = self.read_reference(assertion)?;
        let tolerances = [assertion.tolerance, self.test.tolerance, self.entry.subject.tolerance];
        let tolerances = Tolerances::first_of(tolerances);
        let claim = Claim { assertion, tolerances, file: file.as_ref() };
        let judged = claim.judge(observation, fields);
        let judged = judged.map_err(|cause| self.mistake(spanned.span(), cause))?;

        let comparison = Some(judged.comparison);
        if judged.comparison.holds() {
            let mut pass = Pass::new(judged.message).with_comparison(comparison);
            pass.evidence.picture = judged.picture;
            return Ok(pass);
        }
        let mut finding = Finding::Fail(judged.message);
        finding.at.env = Some(judged.env);
        finding.at.seed = Some(observation.seeds[judged.env]);
        finding.at.step = assertion.step;
        finding.at.channel = Some(assertion.channel.to_string());
        Err(finding.with_comparison(comparison).with_picture(judged.picture))
    }

    /// Reads an assertion's reference, if that is a file.
    fn read_reference(&self, assertion: &Assertion) -> Result<Option<Numbers>, Finding> {
        let Some(reference) = &assertion.reference else { return Ok(None) };
        let Source::File(path) = reference.get_ref() else { return Ok(None) };
        let numbers = Numbers::read(&self.entry.document.source.beside(path));
        numbers.map(Some).map_err(|cause| self.mistake(reference.span(), cause))
    }

    /// Runs the plugin, and gives the numbers that the assertions are about.
    fn observe(&self, swept: Option<&SweptValue<'_>>) -> Result<Observation, Finding> {
        let test = self.test;
        let mut arrays = Vec::new();
        for (name, array) in &test.arrays {
            arrays.push(self.input_array(name, array)?);
        }
        let job = ObserveJob {
            seeds: test.seeds.iter().flat_map(Spanned::get_ref).copied().collect(),
            arrays,
            wanted: test.assertions.iter().map(|spanned| wanted_by(spanned.get_ref())).collect(),
            test_id: test.id.to_string(),
        };
        let options = self.options(swept);
        let settings = self.entry.config.job_settings(&options, self.device);
        let observed = self.entry.runner.ask_once(&job, settings, ());
        let mut observation = observed.map_err(|error| self.explain(error))?;
        if let Some(swept) = swept {
            observation.params.insert(swept.param.to_owned(), swept.value);
        }
        Ok(observation)
    }

    /// The entry's options, with the test's own parameters and inputs.
    fn options(&self, swept: Option<&SweptValue<'_>>) -> Options {
        let mut own = Options::default();
        for (name, value) in &self.test.params {
            own.params.insert(name.to_string(), value.to_string());
        }
        if let Some(swept) = swept {
            own.params.insert(swept.param.to_owned(), swept.value.to_string());
        }
        for input in &self.test.inputs {
            own.inputs.push(self.entry.document.source.beside(input.get_ref()));
        }
        own.or(&self.entry.config.options)
    }

    fn explain(&self, error: JobError) -> Finding {
        if let JobError::Usage(cause) = error {
            return self.mistake(self.test.id.span(), cause);
        }
        let finding = error.into_any_finding();
        // No assertion has been judged, so none has failed, as expected or not.
        if finding.is_failure() { Finding::Error(finding.message).at(*finding.at) } else { finding }
    }

    fn input_array(&self, name: &Spanned<String>, array: &Array) -> Result<InputArray, Finding> {
        let numbers = match &array.values {
            Some(values) => values.0.clone(),
            None => {
                let file = array.file.clone().unwrap_or_default();
                let numbers = Numbers::read(&self.entry.document.source.beside(&file));
                numbers.map_err(|cause| self.mistake(name.span(), cause))?
            }
        };
        let type_code = match &array.element {
            Some(type_name) => Some(self.type_code(type_name, name.span())?),
            None => None,
        };
        Ok(InputArray { name: name.to_string(), type_code, numbers })
    }

    fn type_code(&self, type_name: &str, span: Range<usize>) -> Result<u32, Finding> {
        if self.entry.runner.plugin().kind == Kind::Component {
            return Err(self.mistake(span, "a component's input has its own type"));
        }
        let types = || (0..TYPE_CODES).filter_map(ElementType::from_code);
        match types().find(|element| element.to_string() == type_name) {
            Some(element) => Ok(element.code()),
            None => {
                let names = types().map(|element| element.to_string());
                Err(self.mistake(span, Unknown::new("type", type_name, names)))
            }
        }
    }

    /// Says that the test cannot be judged, because of what stands at `span` in the suite.
    fn mistake(&self, span: Range<usize>, cause: impl Display) -> Finding {
        Finding::Error(self.entry.document.source.mistake(span, cause).to_string())
    }

    /// No command can reach a linked plugin.
    fn repeat(&self) -> Option<String> {
        let entry = self.entry;
        if let Origin::Linked(_) = entry.runner.origin() {
            return None;
        }
        let suite = &entry.document.source.path;
        let test = format!("test.{}", self.test.id);
        let subject = entry.subject.label();
        Some(repeat_inline_test(suite, subject, &test, self.device, &entry.callers_options))
    }
}
