//! Tells the patterns that name inline tests from those that name checks.

use scrutineer_checks::Selection;

use super::schema::Test;

pub(super) fn is_of_tests(pattern: &str) -> bool {
    pattern == "test" || pattern.starts_with("test.")
}

/// Whether a pattern that is about inline tests selects `test`.
pub(super) fn names_test(pattern: &str, test: &Test) -> bool {
    matches!(pattern, "test" | "test.*") || pattern.split('.').nth(1) == Some(test.id.get_ref())
}

/// Takes the patterns of inline tests out of `selection`.
pub(super) fn split_off_tests(selection: &mut Selection) -> Selection {
    let only = selection.only.extract_if(.., |pattern| is_of_tests(pattern)).collect();
    let skips = std::mem::take(&mut selection.skip).into_iter();
    let (skip, of_checks) = skips.partition(|(pattern, _)| is_of_tests(pattern));
    selection.skip = of_checks;
    Selection { only, skip, ..Selection::default() }
}
