//! The report as one page that needs no other file.

mod charts;
mod pictures;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::findings::RootFinding;
use super::summary::{Group, STATUSES, percent};
use super::{CheckResult, Report};
use crate::text::printable;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(super) fn render(report: &Report) -> String {
    let groups = report.groups();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Scrutineer, " (report.verdict()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (overview(report, &groups))
                (filters())
                @for (index, group) in groups.iter().enumerate() { (section(index, group)) }
                script { (PreEscaped(include_str!("filters.js"))) }
            }
        }
    }
    .into_string()
}

fn filters() -> Markup {
    html! {
        form #filters {
            input #words type="search" placeholder="Subject, check or message" aria-label="Filter";
            @for status in STATUSES {
                label class=(status) { input type="checkbox" value=(status) checked; (status) }
            }
            output #shown {}
        }
    }
}

fn overview(report: &Report, groups: &[Group<'_>]) -> Markup {
    let verdict_class = if report.is_ok() { "pass" } else { "fail" };
    let tightest = report.tightest();
    html! {
        h1 { "Scrutineer" }
        p.verdict.(verdict_class) { (report.verdict()) }
        (failures(&report.findings()))
        @for note in report.remarks() { p.note { "Note: " (printable(&note)) } }
        @for section in &report.overview {
            h2 { (printable(&section.title)) }
            (pairs(section.rows.iter().map(|(key, value)| (key, value))))
        }
        (counts(groups))
        @if !tightest.rows.is_empty() {
            h2 { "Margins" }
            figure {
                (charts::margins(&tightest.rows))
                figcaption { (tightest.caption) " The dashed line is the limit." }
            }
        }
    }
}

fn failures(findings: &[RootFinding<'_>]) -> Markup {
    html! {
        @if !findings.is_empty() { h2 { "Failures" } }
        @for finding in findings {
            article.failure {
                h3.fail { (printable(&finding.root.headline())) }
                p.message { (printable(&finding.root.message)) }
                dl {
                    @for (label, advice) in finding.advice() {
                        dt { (label) }
                        dd class=(label) { (printable(&advice)) }
                    }
                }
            }
        }
    }
}

fn counts(groups: &[Group<'_>]) -> Markup {
    html! {
        table.counts {
            tr {
                th { "Subject" }
                @for status in STATUSES { th { (status) } }
                th { "Worst margin" }
            }
            @for (index, group) in groups.iter().enumerate() {
                tr {
                    td { a href={ "#subject-" (index) } { (printable(&group.title())) } }
                    @for status in STATUSES {
                        @match group.count(status) {
                            0 => td {},
                            count => td class=(status) { (count) },
                        }
                    }
                    td { (group.worst_margin()) }
                }
            }
        }
    }
}

fn section(index: usize, group: &Group<'_>) -> Markup {
    html! {
        section id={ "subject-" (index) } {
            h2 { (printable(&group.title())) }
            div.plots { (charts::convergence(&group.results)) }
            table.results {
                tr { th { "Check" } th { "Device" } th { "Status" } th { "Margin" } th { "Note" } }
                @for result in &group.results { (row(result)) }
            }
        }
    }
}

fn row(result: &CheckResult) -> Markup {
    html! {
        tr data-status=(result.status) {
            td { code { (printable(&result.check)) } }
            td { (result.device) }
            td class=(result.status) { (result.status) }
            td {
                @if let Some(comparison) = result.comparison {
                    span class=(charts::grade(comparison.margin)) { (percent(comparison.margin)) }
                }
            }
            td { (note(result)) }
        }
    }
}

fn note(result: &CheckResult) -> Markup {
    html! {
        p.message { (printable(&result.message)) }
        @if let Some(cause) = &result.caused_by {
            p { "Caused by " code { (printable(cause)) } }
        }
        @if !result.evidence.is_empty() { (pairs(result.evidence.iter())) }
        @if let Some(picture) = &result.picture { (pictures::draw(picture)) }
    }
}

fn pairs<'a>(rows: impl Iterator<Item = (&'a String, &'a String)>) -> Markup {
    html! {
        table.pairs {
            @for (key, value) in rows {
                tr { th { (printable(key)) } td { (printable(value)) } }
            }
        }
    }
}
