//! Chooses the rows of the table: those that tell something, and one for each group of the rest.

use std::collections::BTreeMap;

use scrutineer_checks::internal::counted;
use scrutineer_checks::{FindingKind, Status};

use super::CheckResult;
use super::summary::Group;

const MAX_LINES_IN_A_ROW: usize = 3;
/// Fewer rows of a sort are not worth folding.
const MIN_FOLDED: usize = 3;
/// Beside a failure, more passes would push it off the screen.
const MAX_PASSES_BESIDE_A_FAILURE: usize = 12;

/// One row, in words.
pub(super) struct Row {
    pub(super) name: String,
    pub(super) status: Status,
    /// Whether it is a skip that leaves something unknown.
    pub(super) hides: bool,
    pub(super) note: String,
    pub(super) max_lines: usize,
}

impl Row {
    pub(super) fn of(result: &CheckResult) -> Self {
        Self {
            name: result.check.clone(),
            status: result.status,
            hides: hides_something(result),
            note: result.message.clone(),
            // A failure follows in full, so its row needs only one line.
            max_lines: if result.status.is_ok() { MAX_LINES_IN_A_ROW } else { 1 },
        }
    }

    /// One line for all results of a subject, whose root failures are those of the checks `causes`.
    pub(super) fn of_subject(group: &Group<'_>, causes: &[&str]) -> Self {
        let hiding = group.results.iter().filter(|result| hides_something(result)).count();
        let mut note = format!("{} passed", group.count(Status::Pass));
        if group.count(Status::Xfail) > 0 {
            note += &format!(", {} xfail", group.count(Status::Xfail));
        }
        if hiding > 0 {
            note += &format!(", {hiding} SKIP");
        }
        let from_the_worst = [Status::Fail, Status::Error, Status::Pass, Status::Xfail];
        let status = from_the_worst.into_iter().find(|&status| group.count(status) > 0);
        Self {
            name: group.title(),
            status: status.unwrap_or(Status::Skip),
            hides: false,
            note: if causes.is_empty() { note } else { causes.join(", ") },
            max_lines: 1,
        }
    }
}

/// A sentence for each check whose skips leave something unknown, with the reason of the first.
pub(super) fn hiding_skips(results: &[CheckResult]) -> Vec<String> {
    let mut by_check = BTreeMap::<_, Vec<_>>::new();
    for skip in results.iter().filter(|result| hides_something(result)) {
        // These are listed under their cause.
        if skip.kind != Some(FindingKind::NotRun) {
            by_check.entry(&skip.check).or_default().push(skip);
        }
    }
    let describe = |(check, skips): (_, Vec<&CheckResult>)| {
        let CheckResult { subject, message, .. } = skips[0];
        match skips.len() - 1 {
            0 => format!("{check} of {subject}: {message}"),
            more => format!("{check} of {subject} and {more} more: {message}"),
        }
    };
    by_check.into_iter().map(describe).collect()
}

fn hides_something(result: &CheckResult) -> bool {
    result.status == Status::Skip
        && result.kind.is_some_and(|kind| kind != FindingKind::NothingToCheck)
}

/// The sorts of results that share a row.
#[derive(Clone, Copy, PartialEq)]
enum Fold {
    Effects,
    NotRun,
    Passes,
    DoNotApply,
}

impl Fold {
    const ALL: [Self; 4] = [Self::Effects, Self::NotRun, Self::Passes, Self::DoNotApply];

    fn of(result: &CheckResult, is_effect: bool) -> Option<Self> {
        match (result.status, result.kind) {
            _ if is_effect => Some(Self::Effects),
            (Status::Pass, _) => Some(Self::Passes),
            (Status::Skip, Some(FindingKind::NotRun)) => Some(Self::NotRun),
            (Status::Skip, Some(FindingKind::NothingToCheck)) => Some(Self::DoNotApply),
            _ => None,
        }
    }

    fn is_worth_it(self, count: usize, has_failure: bool) -> bool {
        match self {
            Self::Passes => has_failure && count > MAX_PASSES_BESIDE_A_FAILURE,
            Self::Effects | Self::NotRun | Self::DoNotApply => count >= MIN_FOLDED,
        }
    }

    fn row(self, results: &[&CheckResult]) -> Row {
        let has_failure = results.iter().any(|result| result.status == Status::Fail);
        let note = match self {
            Self::Effects => "these follow from a failure below",
            Self::NotRun => &results[0].message,
            Self::Passes => "",
            Self::DoNotApply => "these do not apply to this plugin",
        };
        Row {
            name: counted(results.len(), "check"),
            status: if has_failure { Status::Fail } else { results[0].status },
            hides: self == Self::NotRun,
            note: note.to_owned(),
            max_lines: MAX_LINES_IN_A_ROW,
        }
    }
}

/// The rows for the `results` of one subject on one device.
pub(super) fn folded(
    results: &[CheckResult],
    has_failure: bool,
    is_effect: impl Fn(&CheckResult) -> bool,
) -> Vec<Row> {
    let mut own_rows: Vec<_> = results.iter().collect();
    let mut shared_rows = Vec::new();
    for fold in Fold::ALL {
        let is_of_fold = |result: &&CheckResult| Fold::of(result, is_effect(result)) == Some(fold);
        let members: Vec<_> = own_rows.iter().copied().filter(is_of_fold).collect();
        if fold.is_worth_it(members.len(), has_failure) {
            own_rows.retain(|result| !is_of_fold(result));
            shared_rows.push(fold.row(&members));
        }
    }
    own_rows.into_iter().map(Row::of).chain(shared_rows).collect()
}
