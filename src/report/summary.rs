//! What every format says of a report as a whole.

use std::collections::HashMap;

use scrutineer_checks::internal::counted;
use scrutineer_checks::{Comparison, Status};

use super::{CheckResult, Report};

pub(super) const STATUSES: [Status; 5] =
    [Status::Pass, Status::Fail, Status::Error, Status::Xfail, Status::Skip];
const MAX_MARGINS: usize = 40;

/// The results of one subject of one file.
pub(super) struct Group<'a> {
    pub(super) results: Vec<&'a CheckResult>,
}

impl Group<'_> {
    pub(super) fn title(&self) -> String {
        self.results[0].title()
    }

    pub(super) fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|result| result.status == status).count()
    }

    pub(super) fn is_ok(&self) -> bool {
        self.results.iter().all(|result| result.status.is_ok())
    }

    /// Returns the largest margin as a percentage, or no text if nothing was compared.
    pub(super) fn worst_margin(&self) -> String {
        let comparisons = self.results.iter().filter_map(|result| result.comparison);
        let worst = comparisons.map(|comparison| comparison.margin).max_by(f64::total_cmp);
        worst.map(percent).unwrap_or_default()
    }
}

/// A result that compared two numbers.
pub(super) struct Compared<'a> {
    pub(super) result: &'a CheckResult,
    pub(super) comparison: Comparison,
}

/// The comparisons of a report that used the most of their tolerance.
pub(super) struct Tightest<'a> {
    pub(super) rows: Vec<Compared<'a>>,
    /// Says which of the report's comparisons these are.
    pub(super) caption: String,
}

pub(super) fn percent(margin: f64) -> String {
    if margin < 10.0 { format!("{:.0}%", (100.0 * margin).ceil()) } else { "over 1000%".to_owned() }
}

impl CheckResult {
    /// Returns the result's subject, with its file if that says more.
    pub(super) fn title(&self) -> String {
        match &self.file {
            Some(file) if *file != self.subject => format!("{} in {file}", self.subject),
            _ => self.subject.clone(),
        }
    }
}

impl Report {
    /// Groups the results by file and subject, in the order of each group's first result.
    pub(super) fn groups(&self) -> Vec<Group<'_>> {
        let mut groups = Vec::new();
        let mut indices = HashMap::new();
        for result in self {
            let index = *indices.entry((&result.file, &result.subject)).or_insert(groups.len());
            if index == groups.len() {
                groups.push(Group { results: Vec::new() });
            }
            groups[index].results.push(result);
        }
        groups
    }

    /// Finds the comparisons that used the most of their tolerance, with the tightest first.
    pub(super) fn tightest(&self) -> Tightest<'_> {
        let mut rows = Vec::new();
        for result in self {
            if let Some(comparison) = result.comparison {
                rows.push(Compared { result, comparison });
            }
        }
        rows.sort_by(|a, b| b.comparison.margin.total_cmp(&a.comparison.margin));
        let mut which = counted(rows.len(), "comparison");
        if rows.len() > MAX_MARGINS {
            which = format!("the {MAX_MARGINS} tightest of {which}");
            rows.truncate(MAX_MARGINS);
        }
        let caption = format!("The share of its tolerance that is used, for {which}.");
        Tightest { rows, caption }
    }

    /// Sums the report up in one line, such as "ok: 3 passed, 0 failed, 1 skipped; narrowed by --quick".
    pub(super) fn verdict(&self) -> String {
        self.verdict_with(None)
    }

    /// The [verdict](Self::verdict), with any `remark` after its counts.
    pub(super) fn verdict_with(&self, remark: Option<String>) -> String {
        let count = |status| self.iter().filter(|result| result.status == status).count();
        let mut verdict = format!(
            "{}: {} passed, {} failed, {} skipped",
            if self.is_ok() { "ok" } else { "FAILED" },
            count(Status::Pass),
            count(Status::Fail),
            count(Status::Skip)
        );
        for (status, noun) in [(Status::Xfail, "expected failure"), (Status::Error, "error")] {
            if count(status) > 0 {
                verdict += &format!(", {}", counted(count(status), noun));
            }
        }
        if let Some(remark) = remark {
            verdict += &format!("; {remark}");
        }
        if let Some(causes) = self.narrowed_by() {
            verdict += &format!("; narrowed by {causes}");
        }
        verdict
    }

    /// Names what made the run do less than it does by default, if anything did.
    pub(super) fn narrowed_by(&self) -> Option<String> {
        self.narrowed.describe(self.shard.as_ref().map(|record| record.shard))
    }

    /// Returns the report's notes, after one that says so if the report is only a shard.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let mut remarks = Vec::new();
        if let Some(part) = &self.shard {
            let shard = &part.shard;
            remarks.push(format!("this is only shard {shard}: merge them all to judge the run"));
        }
        remarks.extend_from_slice(&self.notes);
        remarks.into_iter()
    }
}
