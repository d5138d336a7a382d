//! Runs one inline test, and gives a result for each of its assertions.

use std::time::Instant;

use scrutineer_checks::{Finding, Status};
use scrutineer_host::{DeviceKind, Unknown};
use scrutineer_sdk::{ElementType, Kind};
use toml::Spanned;

use super::assertion::Claim;
use super::entry::{Entry, Holder};
use super::numbers::Numbers;
use super::observe::{Key, Observation, Request};
use super::schema::{Array, Assertion, Source, Test, Tolerances};
use crate::run::setup::Unready;
use crate::run::watchdog::Watchdog;
use crate::run::{GPU, repeat};
use crate::worker::Worker;
use crate::{CheckResult, Error, Options, SweepPoint};

/// Above the code of every element type.
const TYPE_CODES: u32 = 1024;

pub(super) struct Inline<'a> {
    pub(super) entry: &'a Entry<'a>,
    pub(super) test: &'a Test,
    pub(super) device: DeviceKind,
}

fn key(assertion: &Spanned<Assertion>) -> Key {
    (assertion.get_ref().channel.to_string(), assertion.get_ref().step)
}

impl Inline<'_> {
    /// `skip` is why it is not to be run, if it is not.
    pub(super) fn run(&self, skip: Option<&str>) -> Vec<CheckResult> {
        let swept =
            self.test.sweep.iter().flat_map(|(name, values)| {
                values.iter().map(move |&it| Some((name.to_string(), it)))
            });
        let points = swept.chain(self.test.sweep.is_empty().then_some(None));
        points.flat_map(|point| self.at(point, skip)).collect()
    }

    fn at(&self, point: Option<(String, f64)>, skip: Option<&str>) -> Vec<CheckResult> {
        let (Entry { document, subject, .. }, test, start) =
            (self.entry, self.test, Instant::now());
        let seen = match skip {
            Some(reason) => Err(Finding::Skip(
                format!("skipped on request: {reason}").trim_end_matches([':', ' ']).to_owned(),
            )),
            None => self.observe(point.as_ref()),
        };
        let seconds = start.elapsed().as_secs_f64() / test.assertions.len() as f64;
        let row = |(index, assertion): (usize, &Spanned<Assertion>)| {
            let series = format!("test.{}.{index}", test.id);
            let sweep = point.clone().map(|(name, value)| SweepPoint {
                series: series.clone(),
                name,
                value,
            });
            let check = sweep.as_ref().map_or(series, SweepPoint::label);
            let mut row = CheckResult {
                device: self.device,
                sweep,
                seconds,
                line: Some(document.source.line(&assertion.span())),
                evidence: test.evidence.clone(),
                ..CheckResult::plain(subject.label(), check, Status::Error, "")
            };
            let outcome = seen
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|(request, seen)| self.judge(assertion, request, seen, &mut row));
            let expected = assertion.get_ref().expect_failure.as_ref().map(|it| &*it.0);
            (row.status, row.message) = Status::of(outcome, expected, false);
            row.repeat = (!row.status.is_ok()).then(|| self.repeat()).flatten();
            row
        };
        test.assertions.iter().enumerate().map(row).collect()
    }

    fn judge(
        &self,
        spanned: &Spanned<Assertion>,
        request: &Request,
        seen: &Observation,
        row: &mut CheckResult,
    ) -> Result<String, Finding> {
        let (source, assertion) = (&self.entry.document.source, spanned.get_ref());
        let unjudged = |span, cause: &dyn std::fmt::Display| {
            Finding::Error(source.mistake(span, cause).to_string())
        };
        let fields = &seen.fields[request.wanted.range(..key(spanned)).count()];
        let fields = fields.as_ref().map_err(|cause| unjudged(assertion.channel.span(), cause))?;
        let file = match assertion.reference.as_ref().map(|it| (it.span(), it.get_ref())) {
            Some((span, Source::File(path))) => {
                Some(Numbers::read(&source.beside(path)).map_err(|it| unjudged(span, &it))?)
            }
            _ => None,
        };
        let tolerance = Tolerances::resolve([
            assertion.tolerance,
            self.test.tolerance,
            self.entry.subject.tolerance,
        ]);
        let judged = Claim { assertion, tolerance, file: file.as_ref() }
            .judge(seen, fields)
            .map_err(|it| unjudged(spanned.span(), &it))?;
        (row.comparison, row.picture) = (Some(judged.comparison), judged.picture);
        if judged.comparison.holds() {
            Ok(judged.message)
        } else {
            Err(Finding::Fail(judged.message))
        }
    }

    fn observe(&self, point: Option<&(String, f64)>) -> Result<(Request, Observation), Finding> {
        let (Entry { document, holder, plugin, kit, .. }, test) = (self.entry, self.test);
        let unjudged = |error: Error| Finding::Error(error.to_string());
        let own = test.params.iter().map(|(name, it)| (name.to_string(), it.to_string()));
        let params =
            own.chain(point.map(|(name, value)| (name.clone(), value.to_string()))).collect();
        let inputs = test.inputs.iter().map(|it| document.source.beside(it.get_ref())).collect();
        let options = Options { params, inputs, ..Options::default() }.or(&kit.options);
        let arrays = test
            .arrays
            .iter()
            .map(|(name, array)| self.array(name, array))
            .collect::<Result<_, _>>()
            .map_err(unjudged)?;
        let (seeds, wanted) = (
            test.seeds.iter().flat_map(Spanned::get_ref).copied().collect(),
            test.assertions.iter().map(key).collect(),
        );
        let (request, timeout) = (
            Request { device: self.device, seeds, arrays, wanted },
            options.timeout().map_err(unjudged)?,
        );
        let seen = match holder {
            Holder::Linked(linked) => {
                let (_turn, activity) = (
                    (self.device == DeviceKind::Cuda).then(|| GPU.lock()),
                    format!("the test `{}`", test.id),
                );
                let watchdog = Watchdog::start(timeout).map_err(Error::Worker).map_err(unjudged)?;
                linked.lend(|| {
                    watchdog.watch(&activity, || request.observe(*linked, &kit.extras, &options))
                })
            }
            Holder::Loaded(library) => Worker::opened(&library.source, timeout)
                .map_err(unjudged)?
                .and_then(|mut it| it.observe(&plugin.name, &options, &request)),
        };
        let with_the_point = |mut seen: Observation| {
            seen.params.extend(point.cloned());
            (request, seen)
        };
        seen.map(with_the_point).map_err(|unready| match unready {
            Unready::Usage(cause) => unjudged(document.source.mistake(test.id.span(), cause)),
            // No assertion has been judged, so none has failed, as expected or not.
            Unready::Plugin(finding) if finding.is_failure() => Finding::Error(finding.to_string()),
            Unready::Plugin(finding) => finding,
        })
    }

    fn array(
        &self,
        name: &Spanned<String>,
        array: &Array,
    ) -> Result<(String, Option<u32>, Numbers), Error> {
        let source = &self.entry.document.source;
        let mistake = |cause: &dyn std::fmt::Display| source.mistake(name.span(), cause);
        let types = (0..TYPE_CODES).filter_map(ElementType::from_code);
        let code = |name: &String| match types.clone().find(|it| it.to_string() == *name) {
            _ if self.entry.plugin.kind == Kind::Component => {
                Err(mistake(&"a component's input has its own type"))
            }
            Some(element) => Ok(element.code()),
            None => {
                Err(mistake(&Unknown::new("type", name, types.clone().map(|it| it.to_string()))))
            }
        };
        let numbers = match (&array.values, &array.file) {
            (Some(values), _) => values.0.clone(),
            (None, file) => Numbers::read(&source.beside(&file.clone().unwrap_or_default()))
                .map_err(|it| mistake(&it))?,
        };
        Ok((name.to_string(), array.element.as_ref().map(code).transpose()?, numbers))
    }

    fn repeat(&self) -> Option<String> {
        let Entry { document, subject, holder, callers, .. } = self.entry;
        let only = format!("test.{}", self.test.id);
        matches!(holder, Holder::Loaded(_)).then(|| {
            repeat::of_inline_test(
                &document.source.path,
                subject.label(),
                &only,
                self.device,
                callers,
            )
        })
    }
}
