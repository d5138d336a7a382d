//! The forms that a report can take.

use std::path::Path;

use super::{Report, html, junit, latex, markdown};

/// A form of a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// For a terminal
    Table,
    /// For programs, and for merging
    Json,
    /// JUnit XML, for CI servers
    Junit,
    /// One page that needs no other file
    Html,
    /// For a CI summary or an agent
    Markdown,
    /// A document for pdflatex
    Latex,
}

impl Format {
    /// The format of a path's extension, or else the table.
    pub fn of(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "json" => Self::Json,
            "xml" => Self::Junit,
            "html" | "htm" => Self::Html,
            "md" | "markdown" => Self::Markdown,
            "tex" => Self::Latex,
            _ => Self::Table,
        }
    }
}

impl Report {
    /// The whole text of a file in this format.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => format!("{self}\n"),
            Format::Json => self.to_json() + "\n",
            Format::Junit => junit::render(self),
            Format::Html => html::render(self),
            Format::Markdown => markdown::render(self),
            Format::Latex => latex::render(self),
        }
    }
}
