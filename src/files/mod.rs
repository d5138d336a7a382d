//! Finds, reads and replaces the files that users give.

mod destination;
mod draft;
mod walk;

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Deserializer};

use crate::error::Error;
pub(crate) use destination::{Destination, FileKind};
pub(crate) use draft::Draft;
pub(crate) use walk::{matching, walk};

/// Reads a file's bytes, unless it has more than `max_mib` MiB.
pub(crate) fn read(path: &Path, max_mib: u64) -> Result<Vec<u8>, Error> {
    read_limited(path, max_mib).map_err(Error::path(path))
}

fn read_limited(path: &Path, max_mib: u64) -> io::Result<Vec<u8>> {
    let max_bytes = max_mib << 20;
    let too_large = || io::Error::other(format!("it is past the limit of {max_mib} MiB"));
    let file = File::open(path)?;
    if file.metadata()?.len() > max_bytes {
        return Err(too_large());
    }
    // A pipe has no length to ask for.
    let mut bytes = Vec::new();
    file.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(too_large());
    }
    Ok(bytes)
}

/// Reads a file of at most `max_mib` MiB as text, without any byte-order mark.
pub(crate) fn read_text(path: &Path, max_mib: u64) -> Result<String, Error> {
    let Ok(text) = String::from_utf8(read(path, max_mib)?) else {
        return Err(Error::path(path)(io::Error::other("it is not UTF-8: save it as that")));
    };
    match text.strip_prefix('\u{feff}') {
        Some(rest) => Ok(rest.to_owned()),
        None => Ok(text),
    }
}

/// The error for a temporary file that cannot be made.
pub(crate) fn in_temporary_folder(cause: io::Error) -> Error {
    // The full error names the file, which would mean nothing to the user.
    let cause = cause.kind();
    let advice = format!("{cause}: set TMPDIR to a folder for temporary files");
    Error::Path { path: env::temp_dir(), cause: io::Error::new(cause, advice) }
}

/// A file's size and time, which tell one build from another more quickly than a digest does.
pub(crate) fn stamp(path: &Path) -> Result<String, Error> {
    let metadata = path.metadata().map_err(Error::path(path))?;
    let modified = metadata.modified().map_err(Error::path(path))?;
    let nanoseconds = modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    Ok(format!("{}-{nanoseconds}", metadata.len()))
}

/// Reads the field `format` of a stored file, and refuses any other than `FORMAT`.
pub(crate) fn known_format<'de, D: Deserializer<'de>, const FORMAT: u32>(
    deserializer: D,
) -> Result<u32, D::Error> {
    let format = u32::deserialize(deserializer)?;
    if format != FORMAT {
        return Err(serde::de::Error::custom(format!(
            "it has format {format}, and this version reads {FORMAT}: upgrade Scrutineer"
        )));
    }
    Ok(format)
}
