//! The report as GitHub's Markdown, short enough for a job's summary.

use scrutineer_checks::Status;

use super::summary::{STATUSES, percent};
use super::text::{one_line, shortened};
use super::{Report, printable};

const MOST_FAILURES: usize = 50;
const MOST_ROWS: usize = 500;
const MOST_LETTERS: usize = 4000;

pub(super) fn render(report: &Report) -> String {
    let mut parts = vec![format!("# Scrutineer\n\n**{}**", report.verdict())];
    parts.extend(report.remarks().map(|note| format!("> Note: {}", text(&note))));
    for section in &report.overview {
        let rows = section.rows.iter().map(|(key, value)| vec![text(key), text(value)]);
        parts.push(format!("## {}\n\n{}", text(&section.title), table(&["What", "Value"], rows)));
    }
    let mut groups = report.groups();
    groups.sort_by_key(|it| it.is_ok());
    let counts = groups.iter().map(|it| {
        [text(&it.title())]
            .into_iter()
            .chain(STATUSES.map(|status| it.count(status).to_string()))
            .chain([it.worst_margin()])
            .collect()
    });
    parts.push(table(
        &["Subject", "Pass", "Fail", "Error", "Xfail", "Skip", "Worst margin"],
        counts,
    ));

    let mut failures = Vec::from_iter(report.failures());
    failures.sort_by_key(|it| it.status != Status::Fail);
    parts.extend(failures.first().map(|_| "## Failures".to_owned()));
    for failure in failures.iter().take(MOST_FAILURES) {
        let advice: String = failure
            .advice()
            .map(|(label, text)| format!("\n{label}: {}", shortened(&text, MOST_LETTERS)))
            .collect();
        let words = shortened(&failure.message, MOST_LETTERS) + &advice;
        parts.push(format!("### {}\n\n{}", text(&failure.headline()), block(&words)));
    }
    parts.extend(more(failures.len(), MOST_FAILURES));

    let (tightest, caption) = report.tightest();
    let margins = tightest.iter().map(|(it, numbers)| {
        vec![
            text(&it.title()),
            text(&it.check),
            format!("{:?}", numbers.got),
            format!("{:?}", numbers.want),
            percent(numbers.margin),
        ]
    });
    parts.extend(tightest.first().map(|_| {
        format!(
            "## Margins\n\n{caption}\n\n{}",
            table(&["Subject", "Check", "Got", "Want", "Used"], margins)
        )
    }));
    let evidence = report.iter().flat_map(|it| {
        it.evidence
            .iter()
            .map(|(key, value)| [&it.title(), &it.check, key, value].map(|it| text(it)).to_vec())
    });
    let mut evidence = evidence.peekable();
    if evidence.peek().is_some() {
        parts.push(format!(
            "## Evidence\n\n{}",
            table(&["Subject", "Check", "What", "Value"], evidence)
        ));
    }
    parts.join("\n\n") + "\n"
}

fn more(count: usize, most: usize) -> Option<String> {
    (count > most).then(|| format!("And {} more, which the other formats hold.", count - most))
}

fn table(heads: &[&str], mut rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: String| format!("| {cells} |");
    let mut lines = vec![line(heads.join(" | ")), line(vec!["---"; heads.len()].join(" | "))];
    lines.extend(rows.by_ref().take(MOST_ROWS).map(|cells| line(cells.join(" | "))));
    lines.extend(more(rows.count(), 0).map(|it| format!("\n{it}")));
    lines.join("\n")
}

/// A code span, in which not even a link, a mention or an emoji is made.
fn text(text: &str) -> String {
    // In a table a bar ends the cell even in a span, and readers differ on how to escape one.
    let span = |part: &str| {
        let fence = fence(part, 1);
        let gap = if part.starts_with(['`', ' ']) || part.ends_with(['`', ' ']) { " " } else { "" };
        if part.trim().is_empty() {
            part.to_owned()
        } else {
            format!("{fence}{gap}{part}{gap}{fence}")
        }
    };
    Vec::from_iter(shortened(&one_line(text), 200).split('|').map(span)).join("&#124;")
}

fn block(text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}text\n{}\n{fence}", printable(text))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|it| it != '`').map(|run| run.len() + 1).fold(least, usize::max))
}
