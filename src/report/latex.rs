//! The report as a document that `pdflatex` builds with only its base packages.

use super::findings::RootFinding;
use super::summary::{Group, STATUSES, percent};
use super::{CheckResult, Report};
use crate::text::{one_line, shortened};

const START: &str = r"\documentclass[a4paper]{article}
\usepackage{array,longtable}
\addtolength{\textwidth}{5cm}\addtolength{\oddsidemargin}{-2.5cm}
\addtolength{\textheight}{4cm}\addtolength{\topmargin}{-2cm}
\setlength{\parindent}{0pt}\setlength{\parskip}{4pt}
\newcolumntype{L}[1]{>{\raggedright\arraybackslash}p{#1\textwidth}}
\begin{document}\raggedright
\section*{Scrutineer}
\small
";

/// A cell cannot go on over a page.
const MAX_CELL_LETTERS: usize = 400;
const MAX_PARAGRAPH_LETTERS: usize = 4000;
/// A longer word may be broken.
const MAX_WORD_LETTERS: usize = 12;

pub(super) fn render(report: &Report) -> String {
    // Two hyphens in a row would be set as a dash.
    let verdict = report.verdict().replace("--", "-{}-");
    let mut parts = vec![format!("{START}\\textbf{{{verdict}}}")];
    for note in report.remarks() {
        parts.push(format!("Note: {}", paragraph(&note)));
    }
    for section in &report.overview {
        let rows = section.rows.iter().map(|(key, value)| vec![cell(key), cell(value)]);
        parts.push(heading(&cell(&section.title)));
        parts.push(table("L{.3}L{.6}", "What & Value", rows));
    }
    let groups = report.groups();
    parts.push(counts_table(&groups));
    if report.failures().next().is_some() {
        parts.push(heading("Failures"));
        parts.extend(report.findings().iter().flat_map(failure_paragraphs));
    }
    for group in &groups {
        parts.push(heading(&cell(&group.title())));
        parts.push(results_table(group));
    }
    parts.join("\n\n") + "\n\\end{document}\n"
}

fn counts_table(groups: &[Group<'_>]) -> String {
    let heads = "Subject & Pass & Fail & Error & Xfail & Skip & Worst margin";
    table("L{.4}rrrrrr", heads, groups.iter().map(counts_row))
}

fn counts_row(group: &Group<'_>) -> Vec<String> {
    let mut row = vec![cell(&group.title())];
    row.extend(STATUSES.map(|status| group.count(status).to_string()));
    row.push(cell(&group.worst_margin()));
    row
}

fn failure_paragraphs(failure: &RootFinding<'_>) -> Vec<String> {
    let mut paragraphs = vec![
        format!("\\medskip\\hrule {}", paragraph(&failure.root.headline())),
        paragraph(&failure.root.message),
    ];
    for (label, advice) in failure.advice() {
        paragraphs.push(format!("\\textit{{{label}:}} {}", paragraph(&advice)));
    }
    paragraphs
}

fn results_table(group: &Group<'_>) -> String {
    let rows = group.results.iter().copied().map(result_row);
    table("L{.26}llL{.07}L{.42}", "Check & Device & Status & Margin & Note", rows)
}

fn result_row(result: &CheckResult) -> Vec<String> {
    let margin = result.comparison.map(|comparison| percent(comparison.margin)).unwrap_or_default();
    let mut note = result.message.clone();
    for (key, value) in &result.evidence {
        note += &format!("; {key}: {value}");
    }
    vec![
        cell(&result.check),
        result.device.to_string(),
        result.status.to_string(),
        cell(&margin),
        cell(&note),
    ]
}

fn heading(text: &str) -> String {
    format!("\\subsection*{{{text}}}")
}

fn table(columns: &str, heads: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|cells| cells.join(" & ") + " \\\\\n").collect();
    format!(
        "\\begin{{longtable}}[l]{{{columns}}}\n{heads} \\\\ \\hline\\endhead\n{rows}\\end{{longtable}}"
    )
}

fn cell(text: &str) -> String {
    typewritten(&shortened(text, MAX_CELL_LETTERS))
}

fn paragraph(text: &str) -> String {
    typewritten(&shortened(text, MAX_PARAGRAPH_LETTERS))
}

/// Sets `text` in the typewriter font, which has all of ASCII. Any other letter is written as its
/// code.
fn typewritten(text: &str) -> String {
    let mut latex = String::from("\\texttt{");
    let mut word_letters = 0;
    for letter in one_line(text).chars() {
        word_letters = if letter == ' ' { 0 } else { word_letters + 1 };
        let is_place_to_break =
            word_letters % MAX_WORD_LETTERS == 1 || letter.is_ascii_punctuation();
        if word_letters > MAX_WORD_LETTERS && is_place_to_break {
            latex.push_str("\\allowbreak{}");
        }
        push_escaped(&mut latex, letter);
    }
    latex + "}"
}

fn push_escaped(latex: &mut String, letter: char) {
    let code = u32::from(letter);
    if letter.is_ascii_alphanumeric() || " .,:()/=".contains(letter) {
        latex.push(letter);
    } else if letter == '`' {
        // The font has an opening quote at the backtick's own code, and a grave accent at 18.
        latex.push_str("\\char18{}");
    } else if letter.is_ascii() {
        latex.push_str(&format!("\\char{code}{{}}"));
    } else {
        latex.push_str(&format!("<U+{code:04X}>"));
    }
}
