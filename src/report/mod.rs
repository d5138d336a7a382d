//! The results of a run.

mod collect;
mod format;
mod html;
mod junit;
mod latex;
mod markdown;
mod merge;
mod result;
mod shard;
mod summary;
mod table;
mod text;

use std::collections::BTreeSet;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use scrutineer_checks::{Check, Contract, Registry, Selection, Subject};
use scrutineer_host::DeviceKind;
use scrutineer_sdk::abi::panic_message;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Destination, Error, files};
pub(crate) use collect::test_name;
pub use format::Format;
pub use result::{CheckResult, SweepPoint};
pub(crate) use shard::Plan;
pub use shard::Shard;
use shard::Share;
pub use table::Table;
pub use text::printable;

const MOST_MIB: u64 = 256;
const QUICK: &str = "this quick run left out";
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
    shard: Option<Share>,
}

/// A table that the user has added to the overview.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Section {
    title: String,
    rows: Vec<(String, String)>,
}

pub(crate) fn known_format<'de, D: Deserializer<'de>, const FORMAT: u32>(
    deserializer: D,
) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        format if format == FORMAT => Ok(format),
        other => Err(serde::de::Error::custom(format!(
            "it has format {other}, and this version reads {FORMAT}: upgrade Scrutineer"
        ))),
    }
}

impl Report {
    pub(crate) fn new(results: Vec<CheckResult>, mut notes: Vec<String>) -> Self {
        let left_out =
            results.iter().filter(|it| it.message == Subject::LEFT_OUT).map(|it| &*it.check);
        let left_out = Vec::from_iter(BTreeSet::from_iter(left_out)).join("`, `");
        let mut seen = BTreeSet::new();
        notes.retain(|note| !note.starts_with(QUICK) && seen.insert(note.clone()));
        notes.extend((!left_out.is_empty()).then(|| format!("{QUICK} `{left_out}`")));
        Self { format: FORMAT, results, notes, overview: Vec::new(), shard: None }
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
        let results = checks.run(subject, selection)?.into_iter().map(|verdict| {
            let about = checks.get(&verdict.check).ok().map(Check::about);
            CheckResult::new(name, device, about, verdict)
        });
        Ok(Self::new(results.collect(), Vec::new()).collected())
    }

    /// Reads a JSON report of at most 256 MiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        serde_json::from_str(&files::read_text(path, MOST_MIB)?).map_err(|cause| {
            Error::Usage(format!("{} is no whole report: {cause}", path.display()))
        })
    }

    /// Writes it in the format of the path's extension. An old file stays whole until the new one
    /// is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        Destination::prepare(path.as_ref(), &[], &[])?
            .write(&self.render(Format::of(path.as_ref())))
    }

    /// Adds a table to the overview of every format, for what only the caller knows, such as a
    /// commit. If `rows` fails or panics, that becomes a note and changes no verdict.
    pub fn with_overview<K: fmt::Display, V: fmt::Display, R: IntoIterator<Item = (K, V)>>(
        mut self,
        title: impl Into<String>,
        rows: impl FnOnce() -> Result<R, Box<dyn std::error::Error>>,
    ) -> Self {
        let spelt = || {
            rows().map(|rows| {
                rows.into_iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
            })
        };
        let (title, rows) = (
            title.into(),
            panic::catch_unwind(AssertUnwindSafe(|| spelt().map_err(|it| it.to_string()))),
        );
        match rows.unwrap_or_else(|panic| Err(panic_message(&*panic).to_owned())) {
            Ok(rows) => self.overview.push(Section { title, rows }),
            Err(cause) => self.notes.push(format!("the overview `{title}` failed: {cause}")),
        }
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

    /// The result of a check on a device; among several subjects, that of the first.
    pub fn get(&self, check: &str, device: DeviceKind) -> Option<&CheckResult> {
        self.iter().find(|result| result.check == check && result.device == device)
    }

    /// The part of the report that is about one subject.
    pub fn of(&self, subject: &str) -> Self {
        Self::new(
            self.iter().filter(|result| result.subject == subject).cloned().collect(),
            self.notes.clone(),
        )
    }

    /// The report for a terminal. [`Display`](fmt::Display) gives the same without colour.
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
