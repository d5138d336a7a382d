//! One file of a scan: where it is, what it holds, and which of its lines are exempt.

use std::collections::HashSet;
use std::path::PathBuf;

use super::source::Facts;
use crate::files;

const MAX_FILE_MIB: u64 = 8;
const ALLOW: &str = "scrutineer: allow";
/// The submodules of these files lie beside them, and not in a folder of their name.
const MODULE_ROOTS: [&str; 3] = ["lib.rs", "main.rs", "mod.rs"];

pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) facts: Result<Facts, Unreadable>,
    /// The lines on which violations are allowed.
    pub(super) allowed_lines: HashSet<usize>,
}

/// Why a file could not be read or parsed.
pub(super) struct Unreadable {
    pub(super) line: Option<usize>,
    pub(super) cause: String,
}

impl File {
    pub(super) fn read(path: PathBuf) -> Self {
        let text = match files::read_text(&path, MAX_FILE_MIB) {
            Ok(text) => text,
            Err(error) => {
                let facts = Err(Unreadable { line: None, cause: error.to_string() });
                return Self { path, facts, allowed_lines: HashSet::new() };
            }
        };
        let is_markdown = path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("md"));
        let facts = if is_markdown {
            Ok(Facts::of_markdown(&text))
        } else {
            Facts::of_rust(&text).map_err(|error| Unreadable {
                line: Some(error.span().start().line),
                cause: format!("it cannot be read as Rust: {error}"),
            })
        };
        // This thread would otherwise keep the text of every file.
        proc_macro2::extra::invalidate_current_thread_spans();
        Self { path, facts, allowed_lines: allowed_lines(&text) }
    }

    /// Returns the name of the module that this file defines.
    pub(super) fn module(&self) -> &str {
        let named =
            if self.path.ends_with("mod.rs") { self.path.parent() } else { Some(&*self.path) };
        named.and_then(|path| path.file_stem()?.to_str()).unwrap_or_default()
    }

    /// Returns where this file's test modules may be, as paths without an extension.
    pub(super) fn test_modules(&self) -> Vec<PathBuf> {
        let Ok(facts) = &self.facts else { return Vec::new() };
        let is_root = MODULE_ROOTS.iter().any(|name| self.path.ends_with(name));
        let folder =
            if is_root { self.path.with_file_name("") } else { self.path.with_extension("") };
        facts.test_modules.iter().map(|name| folder.join(name)).collect()
    }
}

/// Finds the lines that an allowing comment covers. One on a line of its own reaches past
/// attributes and other comments to the next line of code.
fn allowed_lines(text: &str) -> HashSet<usize> {
    let mut allowed = HashSet::new();
    let mut is_allowed_from_above = false;
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let has_comment = line.split_once("//").is_some_and(|(_, comment)| comment.contains(ALLOW));
        if has_comment || is_allowed_from_above {
            allowed.insert(number);
            let is_attribute = line.starts_with("#[") && line.ends_with(']');
            is_allowed_from_above = line.starts_with("//") || is_attribute;
        }
    }
    allowed
}
