//! Reads from the user's source files, where they are at hand.

use std::path::{self, Path, PathBuf};
use std::{env, panic};

use scrutineer_checks::Location;

use crate::files;
use crate::text::shortened;

/// Cargo puts this file into the folder that it builds in.
const MARK_OF_TARGET: &str = "CACHEDIR.TAG";
const MAX_MIB: u64 = 16;
const MAX_LINE_LETTERS: usize = 160;
const MAX_ARGUMENT_BYTES: usize = 60;

/// The text of the line that a finding names. `library` holds the code, unless that is linked.
pub(super) fn line_at(at: &Location, library: Option<&Path>) -> Option<String> {
    let (file, number) = at.main_line()?;
    let path = find(file.as_ref(), library)?;
    let built = library.map_or_else(env::current_exe, |library| Ok(library.to_owned())).ok()?;
    // A file that has been edited since may have another line there.
    let modified = |path: &Path| path.metadata().ok()?.modified().ok();
    if modified(&built).is_some_and(|built| modified(&path) > Some(built)) {
        return None;
    }
    let line = line_of(&path, number)?;
    Some(shortened(line.trim(), MAX_LINE_LETTERS)).filter(|line| !line.is_empty())
}

/// What the user has written as the argument of a call, if that is short and starts with `&`.
pub(super) fn borrowed_argument(call: &panic::Location<'_>) -> Option<String> {
    let line = line_of(&find(call.file().as_ref(), None)?, call.line())?;
    let from_call: String = line.chars().skip(call.column().checked_sub(1)? as usize).collect();
    let (_, rest) = from_call.split_once('(')?;
    let mut depth = 0;
    let end = rest.find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth < 0
    })?;
    let argument = &rest[..end];
    // A bracket in a literal would have been miscounted.
    let is_plain = argument.starts_with('&') && !argument.contains(['"', '\'']);
    (is_plain && argument.len() <= MAX_ARGUMENT_BYTES).then(|| argument.to_owned())
}

/// A compiler names a file from the folder that it ran in, which is most likely one above its output.
fn find(file: &Path, library: Option<&Path>) -> Option<PathBuf> {
    let library = library.and_then(|library| path::absolute(library).ok());
    // Every crate has a `src/lib.rs`, so only the one that the library was built in will do.
    if let Some(library) = &library
        && file.is_relative()
        && file.extension() == Some("rs".as_ref())
    {
        let target = library.ancestors().find(|folder| folder.join(MARK_OF_TARGET).is_file())?;
        return Some(target.parent()?.join(file)).filter(|path| path.is_file());
    }
    let current = env::current_dir().ok();
    let folders = library.iter().chain(&current).flat_map(|path| path.ancestors());
    folders.map(|folder| folder.join(file)).find(|path| path.is_file())
}

fn line_of(path: &Path, number: u32) -> Option<String> {
    let text = files::read_text(path, MAX_MIB).ok()?;
    text.lines().nth(number.checked_sub(1)? as usize).map(str::to_owned)
}
