//! Per-env input rows, and the files that they come from.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use scrutineer_sdk::ElementType;

use crate::error::require;
use crate::{ChannelLayout, Error, Result};

const MAX_BYTES: usize = 4 << 30;

/// A named array of samples, of which each env gets one.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) layout: ChannelLayout,
    pub(crate) samples: usize,
    bytes: Arc<[u8]>,
}

impl Input {
    /// The size of an array of this `shape`, whose first axis counts the samples.
    pub(crate) fn byte_len(name: &str, element: ElementType, shape: &[usize]) -> Result<usize> {
        let bytes = shape.iter().fold(element.size(), |bytes, &axis| bytes.saturating_mul(axis));
        require!(
            bytes > 0 && !shape.is_empty(),
            "input `{name}` of shape {shape:?} has no samples"
        );
        require!(
            bytes <= MAX_BYTES,
            "input `{name}` of shape {shape:?} is past the limit of 4 GiB"
        );
        Ok(bytes)
    }

    pub(crate) fn new(
        name: &str,
        element: ElementType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<Self> {
        require!(
            Self::byte_len(name, element, shape)? == bytes.len(),
            "input `{name}` is not {shape:?}"
        );
        Ok(Self::of(ChannelLayout::new(name, element, &shape[1..]), shape[0], bytes))
    }

    pub(crate) fn of(layout: ChannelLayout, samples: usize, bytes: &[u8]) -> Self {
        Self { layout, samples, bytes: bytes.into() }
    }

    /// The rows of these samples, which wrap around.
    pub(crate) fn rows(&self, samples: &[usize]) -> Vec<u8> {
        let row_bytes = self.bytes.len() / self.samples;
        let mut rows = Vec::with_capacity(samples.len() * row_bytes);
        for sample in samples {
            let start = sample % self.samples * row_bytes;
            rows.extend_from_slice(&self.bytes[start..start + row_bytes]);
        }
        rows
    }
}

/// Replaces each folder among `paths` with its visible files that have `extension`, sorted.
pub(crate) fn expand(paths: &[PathBuf], extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let unreadable = |cause: String| Error::Input { path: path.clone(), cause };
        let metadata = fs::metadata(path).map_err(|cause| unreadable(cause.to_string()))?;
        if !metadata.is_dir() {
            files.push(path.clone());
            continue;
        }
        let found = files_in(path, extension).map_err(|cause| unreadable(cause.to_string()))?;
        if found.is_empty() {
            return Err(unreadable(format!("the folder has no .{extension} files")));
        }
        files.extend(found);
    }
    Ok(files)
}

/// The visible files of `folder` that have `extension`, in any case, sorted by name.
pub fn files_in(folder: &Path, extension: &str) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let matches = path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension));
        // Reading a pipe might never end. A broken link is kept, so that reading it says so.
        let is_file = path.is_file() || !path.exists();
        if matches && !is_hidden && is_file {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
