//! The report as GitHub's Markdown, short enough for a job's summary.

use scrutineer_checks::Status;

use super::Report;
use super::summary::{Compared, Group, STATUSES, percent};
use crate::text::printable;
use crate::text::{one_line, shortened};

const MAX_FAILURES: usize = 50;
const MAX_ROWS: usize = 500;
const MAX_MESSAGE_LETTERS: usize = 4000;
const MAX_SPAN_LETTERS: usize = 200;

pub(super) fn render(report: &Report) -> String {
    let mut parts = vec![format!("# Scrutineer\n\n**{}**", report.verdict())];
    for note in report.remarks() {
        parts.push(format!("> Note: {}", inline(&note)));
    }
    for section in &report.overview {
        let rows = section.rows.iter().map(|(key, value)| vec![inline(key), inline(value)]);
        parts.push(format!("## {}", inline(&section.title)));
        parts.push(table(&["What", "Value"], rows));
    }
    add_counts(&mut parts, report);
    add_failures(&mut parts, report);
    add_margins(&mut parts, report);
    add_evidence(&mut parts, report);
    parts.join("\n\n") + "\n"
}

fn add_counts(parts: &mut Vec<String>, report: &Report) {
    let mut groups = report.groups();
    // Groups that fail come first, so that they stay if the table is cut.
    groups.sort_by_key(Group::is_ok);
    let heads = ["Subject", "Pass", "Fail", "Error", "Xfail", "Skip", "Worst margin"];
    parts.push(table(&heads, groups.iter().map(counts_row)));
}

fn counts_row(group: &Group<'_>) -> Vec<String> {
    let mut row = vec![inline(&group.title())];
    row.extend(STATUSES.map(|status| group.count(status).to_string()));
    row.push(group.worst_margin());
    row
}

fn add_failures(parts: &mut Vec<String>, report: &Report) {
    let mut failures = report.findings();
    if failures.is_empty() {
        return;
    }
    // Failures come before errors, so that they stay if the list is cut.
    failures.sort_by_key(|failure| failure.root.status != Status::Fail);
    parts.push("## Failures".to_owned());
    for failure in failures.iter().take(MAX_FAILURES) {
        let mut details = shortened(&failure.root.message, MAX_MESSAGE_LETTERS);
        for (label, advice) in failure.advice() {
            details += &format!("\n{label}: {}", shortened(&advice, MAX_MESSAGE_LETTERS));
        }
        parts.push(format!("### {}", inline(&failure.root.headline())));
        parts.push(block(&details));
    }
    if failures.len() > MAX_FAILURES {
        parts.push(left_out(failures.len() - MAX_FAILURES));
    }
}

fn add_margins(parts: &mut Vec<String>, report: &Report) {
    let tightest = report.tightest();
    if tightest.rows.is_empty() {
        return;
    }
    parts.push("## Margins".to_owned());
    parts.push(tightest.caption);
    let heads = ["Subject", "Check", "Got", "Want", "Used"];
    parts.push(table(&heads, tightest.rows.iter().map(margin_row)));
}

fn margin_row(Compared { result, comparison }: &Compared<'_>) -> Vec<String> {
    vec![
        inline(&result.title()),
        inline(&result.check),
        format!("{:?}", comparison.got),
        format!("{:?}", comparison.want),
        percent(comparison.margin),
    ]
}

fn add_evidence(parts: &mut Vec<String>, report: &Report) {
    let mut rows = Vec::new();
    for result in report {
        for (key, value) in &result.evidence {
            let subject = inline(&result.title());
            rows.push(vec![subject, inline(&result.check), inline(key), inline(value)]);
        }
    }
    if !rows.is_empty() {
        parts.push("## Evidence".to_owned());
        parts.push(table(&["Subject", "Check", "What", "Value"], rows.into_iter()));
    }
}

fn left_out(count: usize) -> String {
    format!("And {count} more, which the other formats hold.")
}

fn table(heads: &[&str], rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    let row_count = rows.len();
    let mut lines = vec![
        format!("| {} |", heads.join(" | ")),
        format!("| {} |", vec!["---"; heads.len()].join(" | ")),
    ];
    for cells in rows.take(MAX_ROWS) {
        lines.push(format!("| {} |", cells.join(" | ")));
    }
    if row_count > MAX_ROWS {
        lines.push(format!("\n{}", left_out(row_count - MAX_ROWS)));
    }
    lines.join("\n")
}

/// Sets `text` as inline code, in which not even a link, a mention or an emoji is made.
fn inline(text: &str) -> String {
    let text = shortened(&one_line(text), MAX_SPAN_LETTERS);
    // In a table a bar ends the cell even in a span, and readers differ on how to escape one.
    let spans: Vec<String> = text.split('|').map(code_span).collect();
    spans.join("&#124;")
}

fn code_span(text: &str) -> String {
    if text.trim().is_empty() {
        return text.to_owned();
    }
    let fence = fence(text, 1);
    let needs_gap = text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let gap = if needs_gap { " " } else { "" };
    format!("{fence}{gap}{text}{gap}{fence}")
}

fn block(text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}text\n{}\n{fence}", printable(text))
}

/// Returns more backticks than `text` has in a row, and at least `min_len`.
fn fence(text: &str, min_len: usize) -> String {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_len.max(longest_run + 1))
}
