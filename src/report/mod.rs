//! The results of a run.

mod build;
mod collect;
mod compare;
mod findings;
mod format;
#[cfg(feature = "reports")]
mod html;
#[cfg(feature = "reports")]
mod junit;
#[cfg(feature = "reports")]
mod latex;
#[cfg(feature = "reports")]
mod markdown;
#[cfg(feature = "reports")]
mod merge;
mod narrowing;
mod recognize;
mod result;
mod rows;
mod shard;
mod summary;
mod table;

use std::collections::BTreeSet;
use std::error::Error as StdError;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use scrutineer_checks::{AuthorLanguage, Contract, FindingKind, Registry, Selection};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::abi::panic_message;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::files::{self, Destination, known_format};
use build::Builds;
pub(crate) use build::{Build, CodeFile};
pub(crate) use collect::test_name;
pub use compare::Compare;
pub(crate) use compare::{DEFAULT_TOLERANCE, INTEGER_TOLERANCE};
pub use format::Format;
pub(crate) use narrowing::Narrowing;
pub(crate) use recognize::{REPORT, WHOLE_REPORT};
pub use result::{CheckResult, SweepPoint};
pub(crate) use shard::ShardPlan;
use shard::ShardRecord;
pub use table::Table;

const MAX_MIB: u64 = 256;
/// The version of the JSON form. Adding a field does not change it.
const FORMAT: u32 = 1;

/// The results of a run, in a fixed order. It displays as a table, and serialises as the JSON
/// report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use = "a report fails no test by itself: call `assert_ok`"]
pub struct Report {
    #[serde(deserialize_with = "known_format::<_, FORMAT>")]
    format: u32,
    results: Vec<CheckResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overview: Vec<Section>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shard: Option<ShardRecord>,
    #[serde(default, skip_serializing_if = "Narrowing::is_none")]
    narrowed: Narrowing,
    #[serde(default, skip_serializing_if = "Builds::is_empty")]
    builds: Builds,
}

/// A table that the user has added to the overview.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Section {
    title: String,
    rows: Vec<(String, String)>,
}

/// The note that names the checks which a quick run has left out, if there are any.
fn quick_note(results: &[CheckResult]) -> Option<String> {
    let left_out = results.iter().filter(|result| result.kind == Some(FindingKind::LeftOut));
    let checks: BTreeSet<_> = left_out.map(|result| result.check.as_str()).collect();
    if checks.is_empty() {
        return None;
    }
    let checks: Vec<_> = checks.into_iter().collect();
    Some(format!("this quick run left out `{}`", checks.join("`, `")))
}

/// The note that names the plugins whose CUDA code a run on the CPU has left out, if there are any.
fn twin_note(results: &[CheckResult]) -> Option<String> {
    let of_twins = results.iter().filter(|result| result.only_twin);
    let subjects: BTreeSet<_> = of_twins.map(|result| result.subject.as_str()).collect();
    if subjects.is_empty() {
        return None;
    }
    let subjects = subjects.into_iter().collect::<Vec<_>>().join("`, `");
    Some(format!("only the CPU twin ran, and not the CUDA code, of `{subjects}`"))
}

/// The notes that follow from the results.
fn derived_notes(results: &[CheckResult]) -> Vec<String> {
    [quick_note(results), twin_note(results)].into_iter().flatten().collect()
}

impl Report {
    pub(crate) fn new(results: Vec<CheckResult>, mut notes: Vec<String>) -> Self {
        notes.extend(derived_notes(&results));
        let mut seen = BTreeSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        Self {
            format: FORMAT,
            results,
            notes,
            overview: Vec::new(),
            shard: None,
            narrowed: Narrowing::default(),
            builds: Builds::default(),
        }
    }

    /// Says how the run of one plugin was narrowed, and which build of it was judged. A linked
    /// plugin has no `library`.
    pub(crate) fn add_plugin(
        &mut self,
        narrowing: Narrowing,
        library: Option<&Path>,
        build: Build,
    ) {
        self.narrowed += narrowing;
        let library = library.unwrap_or(Build::PROGRAM.as_ref());
        self.builds.add(library.display().to_string(), build);
    }

    /// The notes that do not follow from the results, and so hold for a report made of this one.
    fn given_notes(&self) -> Vec<String> {
        let derived = derived_notes(&self.results);
        self.notes.iter().filter(|note| !derived.contains(note)).cloned().collect()
    }

    /// Runs the checks of any [`Contract`], such as one for a trait of your own, on a subject that
    /// the report calls `name`.
    pub fn of_contract<C: Contract>(
        name: &str,
        device: DeviceKind,
        checks: &Registry<C>,
        subject: &C::Subject<'_>,
        selection: &Selection,
    ) -> Result<Self, Error> {
        let mut results = Vec::new();
        for verdict in checks.run(subject, selection)? {
            let result = CheckResult::new(name, device, verdict);
            results.push(match checks.get(&result.check) {
                Ok(check) => result.with_advice_if_broken(check.about(), AuthorLanguage::Rust),
                Err(_) => result,
            });
        }
        Ok(Self::new(results, Vec::new()).collected())
    }

    /// Reads a JSON report of at most 256 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let text = files::read_text(path, MAX_MIB)?;
        serde_json::from_str(&text).map_err(|cause| {
            Error::usage(format!("{} is no whole report: {cause}", path.display()))
        })
    }

    /// Writes the report in the format of the path's extension. An old report stays whole until the
    /// new one is, and a file that holds anything else is not replaced.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let format = Format::of(path)?;
        Destination::prepare(path, REPORT, &[])?.write(&self.render(format))
    }

    /// Adds a table to the overview of every format, for what only the caller knows, such as a
    /// commit. If `rows` fails or panics, that becomes a note and changes no verdict.
    pub fn with_overview<K: fmt::Display, V: fmt::Display, R: IntoIterator<Item = (K, V)>>(
        mut self,
        title: impl Into<String>,
        rows: impl FnOnce() -> Result<R, Box<dyn StdError>>,
    ) -> Self {
        let title = title.into();
        let rows_as_text = || -> Result<_, Box<dyn StdError>> {
            let rows = rows()?.into_iter();
            Ok(rows.map(|(key, value)| (key.to_string(), value.to_string())).collect())
        };
        let attempt = AssertUnwindSafe(|| rows_as_text().map_err(|error| error.to_string()));
        let cause = match panic::catch_unwind(attempt) {
            Ok(Ok(rows)) => {
                self.overview.push(Section { title, rows });
                return self;
            }
            Ok(Err(cause)) => cause,
            Err(panic) => panic_message(&*panic).to_owned(),
        };
        self.notes.push(format!("the overview `{title}` failed: {cause}"));
        self
    }

    /// Adds remarks on the run as a whole.
    pub(crate) fn with_notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// Remarks on the run as a whole, such as why it used no GPU.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether there are results, and none is a failure or an error. One shard of a run may have
    /// none.
    pub fn is_ok(&self) -> bool {
        (!self.results.is_empty() || self.shard.is_some()) && self.failures().next().is_none()
    }

    /// Panics with the table and every failure, unless the report [is ok](Self::is_ok).
    #[track_caller]
    pub fn assert_ok(&self) {
        assert!(self.is_ok(), "the plugin does not conform\n\n{self}");
    }

    /// Every result.
    pub fn iter(&self) -> std::slice::Iter<'_, CheckResult> {
        self.results.iter()
    }

    /// The results that are a failure or an error.
    pub fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        self.iter().filter(|result| !result.status.is_ok())
    }

    /// The failures and errors that follow from no other.
    pub fn causes(&self) -> impl Iterator<Item = &CheckResult> {
        self.findings().into_iter().map(|finding| finding.root)
    }

    /// The result of a check on a device; among several subjects, that of the first.
    pub fn get(&self, check: &str, device: DeviceKind) -> Option<&CheckResult> {
        self.iter().find(|result| result.check == check && result.device == device)
    }

    /// The part of the report that is about one subject.
    pub fn of(&self, subject: &str) -> Self {
        let results = self.iter().filter(|result| result.subject == subject);
        let part = Self::new(results.cloned().collect(), self.given_notes());
        Self { narrowed: self.narrowed.clone(), builds: self.builds.clone(), ..part }
    }

    /// The report for a terminal. [`Display`](fmt::Display) gives it without colour.
    pub fn table(&self) -> Table<'_> {
        Table::new(self)
    }

    /// The JSON report.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data")
    }
}

impl<'a> IntoIterator for &'a Report {
    type Item = &'a CheckResult;
    type IntoIter = std::slice::Iter<'a, CheckResult>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Report {
    type Item = CheckResult;
    type IntoIter = std::vec::IntoIter<CheckResult>;

    fn into_iter(self) -> Self::IntoIter {
        self.results.into_iter()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}
