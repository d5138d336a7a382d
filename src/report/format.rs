//! The forms that a report can take.

use std::path::Path;

use super::Report;
#[cfg(feature = "reports")]
use super::{html, junit, latex, markdown};
use crate::error::Error;

/// A form of a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// For a terminal
    Table,
    /// For programs, and for merging
    Json,
    /// JUnit XML, for CI servers
    #[cfg(feature = "reports")]
    Junit,
    /// One page that needs no other file
    #[cfg(feature = "reports")]
    Html,
    /// For a CI summary or an agent
    #[cfg(feature = "reports")]
    Markdown,
    /// A document for pdflatex
    #[cfg(feature = "reports")]
    Latex,
}

impl Format {
    /// The format of a path's extension, or else the table.
    ///
    /// An extension whose format needs the feature `reports` is an error without it.
    pub fn of(path: &Path) -> Result<Self, Error> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "json" => Ok(Self::Json),
            #[cfg(feature = "reports")]
            "xml" => Ok(Self::Junit),
            #[cfg(feature = "reports")]
            "html" | "htm" => Ok(Self::Html),
            #[cfg(feature = "reports")]
            "md" | "markdown" => Ok(Self::Markdown),
            #[cfg(feature = "reports")]
            "tex" => Ok(Self::Latex),
            #[cfg(not(feature = "reports"))]
            "xml" | "html" | "htm" | "md" | "markdown" | "tex" => Err(Error::MissingFeature {
                what: format!("a report in .{extension}"),
                feature: "reports".to_owned(),
            }),
            _ => Ok(Self::Table),
        }
    }
}

impl Report {
    /// The whole text of a file in this format.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Table => format!("{self}\n"),
            Format::Json => self.to_json() + "\n",
            #[cfg(feature = "reports")]
            Format::Junit => junit::render(self),
            #[cfg(feature = "reports")]
            Format::Html => html::render(self),
            #[cfg(feature = "reports")]
            Format::Markdown => markdown::render(self),
            #[cfg(feature = "reports")]
            Format::Latex => latex::render(self),
        }
    }
}
