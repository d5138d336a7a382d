//! Where the commands' text goes, and in what form.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;

use scrutineer::{Error, Report, printable};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
}

impl Format {
    pub(super) fn of(output: Option<&Path>) -> Self {
        match output.and_then(Path::extension) {
            Some(extension) if extension.eq_ignore_ascii_case("json") => Self::Json,
            _ => Self::Table,
        }
    }

    pub(super) fn render(self, report: &Report, colour: bool) -> String {
        match self {
            Self::Table => format!("{}\n", report.table().colour(colour)),
            Self::Json => format!("{}\n", report.to_json()),
        }
    }
}

pub(super) fn wants_colour() -> bool {
    let set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !set("NO_COLOR") && (set("CLICOLOR_FORCE") || io::stdout().is_terminal())
}

/// A reader that stops early, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<(), Error> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Path { path: "standard output".into(), cause })
        }
        _ => Ok(()),
    }
}

/// `text` in lines of 80 columns, the first after `lead` and the others as far in.
pub(super) fn wrapped(lead: &str, text: &str) -> String {
    let (lead, indent) = (printable(lead), " ".repeat(lead.chars().count().min(24)));
    let options = textwrap::Options::new(80).initial_indent(&lead).subsequent_indent(&indent);
    format!("{}\n", textwrap::fill(&printable(text), options).trim_end())
}
