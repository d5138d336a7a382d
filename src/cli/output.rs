//! Where the commands' text goes, and in what form.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use scrutineer::{Error, Report, Target, printable};
use tempfile::NamedTempFile;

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

/// An output file. A bad path shows before the run, and an old file stays whole until the new
/// one is.
pub(super) struct Destination {
    path: PathBuf,
    /// `None` for a device or a pipe, which cannot be replaced.
    draft: Option<NamedTempFile>,
}

impl Destination {
    /// The run reads `targets` and `inputs`.
    pub(super) fn prepare(
        path: &Path,
        targets: &[Target],
        inputs: &[PathBuf],
    ) -> Result<Self, Error> {
        let libraries = targets.iter().filter_map(|target| {
            if let Target::Library(path) = target { Some(path) } else { None }
        });
        let sources: Vec<_> = libraries.chain(inputs).collect();
        let is_source = |real: PathBuf| {
            sources.iter().any(|source| source.canonicalize().is_ok_and(|it| it == real))
        };
        if path.canonicalize().is_ok_and(is_source) {
            return Err(Error::Usage(format!(
                "the output would replace {}, which the run reads",
                path.display()
            )));
        }
        Self::try_prepare(path).map_err(|cause| Error::Path { path: path.to_owned(), cause })
    }

    fn try_prepare(path: &Path) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => {
                return Ok(Self { path: path.to_owned(), draft: None });
            }
            _ => {}
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        path.parent().map(fs::metadata).transpose()?;
        let mut draft = tempfile::Builder::new();
        let draft = draft
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path));
        Ok(Self { path, draft: Some(draft.map_err(|cause| cause.kind())?) })
    }

    /// Where to write before calling [`finish`](Self::finish).
    pub(super) fn draft(&self) -> &Path {
        self.draft.as_ref().map_or(&self.path, NamedTempFile::path)
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        let persisted = self.draft.map_or(Ok(()), |draft| draft.persist(&self.path).map(drop));
        persisted.map_err(|cause| Error::Path { path: self.path, cause: cause.into() })
    }

    pub(super) fn write(self, text: &str) -> Result<(), Error> {
        fs::write(self.draft(), text)
            .map_err(|cause| Error::Path { path: self.path.clone(), cause })?;
        self.finish()
    }
}
