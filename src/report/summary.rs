//! What every format says of a report as a whole.

use std::collections::HashMap;

use scrutineer_checks::{Comparison, Status, counted};

use super::{CheckResult, Report};

pub(super) const STATUSES: [Status; 5] =
    [Status::Pass, Status::Fail, Status::Error, Status::Xfail, Status::Skip];
const MOST_MARGINS: usize = 40;

/// The results of one subject of one file.
pub(super) struct Group<'a> {
    pub(super) results: Vec<&'a CheckResult>,
}

impl Group<'_> {
    pub(super) fn title(&self) -> String {
        self.results[0].title()
    }

    pub(super) fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|it| it.status == status).count()
    }

    pub(super) fn is_ok(&self) -> bool {
        self.results.iter().all(|it| it.status.is_ok())
    }

    /// Empty if nothing was compared.
    pub(super) fn worst_margin(&self) -> String {
        let margins = self.results.iter().filter_map(|it| Some(it.comparison?.margin));
        margins.max_by(f64::total_cmp).map(percent).unwrap_or_default()
    }
}

pub(super) fn percent(margin: f64) -> String {
    if margin < 10.0 { format!("{:.0}%", (100.0 * margin).ceil()) } else { "over 1000%".to_owned() }
}

impl CheckResult {
    /// Its subject, with any file.
    pub(super) fn title(&self) -> String {
        match self.file.as_ref().filter(|file| **file != self.subject) {
            Some(file) => format!("{} in {file}", self.subject),
            None => self.subject.clone(),
        }
    }
}

impl Report {
    /// In the order of their first results.
    pub(super) fn groups(&self) -> Vec<Group<'_>> {
        let (mut groups, mut places) = (Vec::new(), HashMap::new());
        for result in self {
            let place = *places.entry((&result.file, &result.subject)).or_insert_with(|| {
                groups.push(Group { results: Vec::new() });
                groups.len() - 1
            });
            groups[place].results.push(result);
        }
        groups
    }

    /// The comparisons that used the most of their tolerance, and words for which they are.
    pub(super) fn tightest(&self) -> (Vec<(&CheckResult, Comparison)>, String) {
        let mut all = Vec::from_iter(self.iter().filter_map(|it| Some((it, it.comparison?))));
        all.sort_by(|(_, a), (_, b)| b.margin.total_cmp(&a.margin));
        let which = if all.len() > MOST_MARGINS {
            format!("the {MOST_MARGINS} tightest of ")
        } else {
            String::new()
        };
        let caption = format!(
            "The share of its tolerance that is used, for {which}{}.",
            counted(all.len(), "comparison")
        );
        all.truncate(MOST_MARGINS);
        (all, caption)
    }

    /// "ok: 3 passed, 0 failed, 1 skipped"
    pub(super) fn verdict(&self) -> String {
        let [passed, failed, errors, expected, skipped] =
            STATUSES.map(|status| self.iter().filter(|it| it.status == status).count());
        let others =
            [(expected, "expected failure"), (errors, "error")].into_iter().filter(|it| it.0 > 0);
        let others: String =
            others.map(|(count, noun)| format!(", {}", counted(count, noun))).collect();
        let verdict = if self.is_ok() { "ok" } else { "FAILED" };
        format!("{verdict}: {passed} passed, {failed} failed, {skipped} skipped{others}")
    }

    /// Its notes, after one that says if it is only a shard.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let shard = self
            .shard
            .iter()
            .map(|it| format!("this is only shard {}: merge them all to judge the run", it.shard));
        shard.chain(self.notes.iter().cloned())
    }
}
