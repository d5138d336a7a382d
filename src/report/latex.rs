//! The report as a document that `pdflatex` builds with only its base packages.

use std::fmt::Write;

use super::Report;
use super::summary::{STATUSES, percent};
use super::text::{one_line, shortened};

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
const MOST_IN_A_CELL: usize = 400;
const MOST_IN_A_PARAGRAPH: usize = 4000;
/// A longer word may be broken.
const MOST_IN_A_WORD: usize = 12;

pub(super) fn render(report: &Report) -> String {
    let mut parts = vec![format!("{START}\\textbf{{{}}}", report.verdict())];
    parts.extend(report.remarks().map(|note| format!("Note: {}", paragraph(&note))));
    for section in &report.overview {
        let rows = section.rows.iter().map(|(key, value)| vec![cell(key), cell(value)]);
        parts.extend([heading(&cell(&section.title)), table("L{.3}L{.6}", "What & Value", rows)]);
    }
    let groups = report.groups();
    let counts = groups.iter().map(|it| {
        [cell(&it.title())]
            .into_iter()
            .chain(STATUSES.map(|status| it.count(status).to_string()))
            .chain([cell(&it.worst_margin())])
            .collect()
    });
    parts.push(table(
        "L{.4}rrrrrr",
        "Subject & Pass & Fail & Error & Xfail & Skip & Worst margin",
        counts,
    ));
    parts.extend(report.failures().next().map(|_| heading("Failures")));
    for failure in report.failures() {
        parts.extend([
            format!("\\medskip\\hrule {}", paragraph(&failure.headline())),
            paragraph(&failure.message),
        ]);
        parts.extend(
            failure
                .advice()
                .map(|(label, text)| format!("\\textit{{{label}:}} {}", paragraph(&text))),
        );
    }
    for group in &groups {
        let rows = group.results.iter().map(|it| {
            let evidence = it.evidence.iter().map(|(key, value)| format!("; {key}: {value}"));
            let margin = it.comparison.map(|it| percent(it.margin)).unwrap_or_default();
            vec![
                cell(&it.check),
                it.device.to_string(),
                it.status.to_string(),
                cell(&margin),
                cell(&(it.message.clone() + &String::from_iter(evidence))),
            ]
        });
        parts.extend([
            heading(&cell(&group.title())),
            table("L{.26}llL{.07}L{.42}", "Check & Device & Status & Margin & Note", rows),
        ]);
    }
    parts.join("\n\n") + "\n\\end{document}\n"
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
    typewritten(&shortened(text, MOST_IN_A_CELL))
}

fn paragraph(text: &str) -> String {
    typewritten(&shortened(text, MOST_IN_A_PARAGRAPH))
}

/// The typewriter font has all of ASCII. What it lacks is written as its code.
fn typewritten(text: &str) -> String {
    let (mut out, mut word) = (String::from("\\texttt{"), 0);
    for letter in one_line(text).chars() {
        word = if letter == ' ' { 0 } else { word + 1 };
        if word > MOST_IN_A_WORD && (word % MOST_IN_A_WORD == 1 || letter.is_ascii_punctuation()) {
            out.push_str("\\allowbreak{}");
        }
        let _ = match letter {
            ' ' | '.' | ',' | ':' | '(' | ')' | '/' | '=' => write!(out, "{letter}"),
            _ if letter.is_ascii_alphanumeric() => write!(out, "{letter}"),
            '`' => write!(out, "\\char18{{}}"),
            _ if letter.is_ascii() => write!(out, "\\char{}{{}}", u32::from(letter)),
            _ => write!(out, "<U+{:04X}>", u32::from(letter)),
        };
    }
    out + "}"
}
