//! Finds the plugin's own line in a call stack.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;

const MOST_FRAMES: usize = 64;
/// Where the system's libraries, the standard library, other crates, the SDK and the hooks come
/// from.
const NOT_THE_PLUGINS: [&str; 13] = [
    "/libc.so",
    "/ld-linux",
    "/libstdc++",
    "/libgcc",
    "/rustc/",
    "/rustlib/",
    "/rust/deps/",
    "/usr/include/",
    "/registry/src/",
    "plugins/sdk/src/",
    "checks/src/system/",
    "scrutineer_sdk",
    "scrutineer_checks",
];
/// Symbols of the same, for when there are no lines.
const RUNTIME: [&str; 5] = ["std::", "core::", "alloc::", "backtrace::", "__rust"];
/// A frame of the host is past all of the plugin's.
const THE_HOSTS: [&str; 3] = ["plugins/host/src/", "/scrutineer-host-", "scrutineer_host"];

/// Return addresses, innermost first. Taking them is quick, and reading them slow.
#[derive(Clone, Debug)]
pub(crate) struct Stack(Vec<usize>);

thread_local! {
    static MODULES: RefCell<HashMap<PathBuf, Option<Loader>>> = RefCell::default();
}

impl Stack {
    pub(crate) fn here() -> Self {
        let mut frames = Vec::with_capacity(MOST_FRAMES);
        // SAFETY: the unwinder of this platform needs no lock.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                frames.push(frame.ip().addr());
                frames.len() < MOST_FRAMES
            });
        }
        Self(frames)
    }

    /// " at noise.c:12", or " in `noise`" with no debug information, or else nothing.
    pub(super) fn place(&self) -> String {
        let mut inside = self.places().take_while(|place| !is_among(&THE_HOSTS, place));
        inside.find(|place| is_the_users(place)).unwrap_or_default()
    }

    /// The same for the code that called the host.
    pub(crate) fn caller_of_host(&self) -> String {
        let outside = self.places().skip_while(|place| !is_among(&THE_HOSTS, place));
        let mut outside = outside.filter(|place| !is_among(&THE_HOSTS, place));
        outside.find(|place| is_the_users(place)).unwrap_or_default()
    }

    fn places(&self) -> impl Iterator<Item = String> {
        let ours = module_of(Self::here as *const () as usize).map(|(path, _)| path);
        let modules = self.0.iter().filter_map(|&address| module_of(address.checked_sub(1)?));
        let foreign =
            modules.filter(|(path, _)| !is_among(&NOT_THE_PLUGINS, &path.to_string_lossy()));
        foreign
            .flat_map(move |(path, offset)| places_of(Some(&path) == ours.as_ref(), path, offset))
    }

    pub(super) fn is_in_the_loader(&self) -> bool {
        self.0
            .iter()
            .filter_map(|&it| module_of(it))
            .any(|(path, _)| path.to_string_lossy().contains("/ld-linux"))
    }
}

fn is_the_users(place: &str) -> bool {
    let is_runtime = place.starts_with(" in") && is_among(&RUNTIME, place);
    !is_among(&NOT_THE_PLUGINS, place) && !is_runtime
}

fn is_among(marks: &[&str], text: &str) -> bool {
    marks.iter().any(|mark| text.contains(mark))
}

/// The file that an address was loaded from, and the address within it.
fn module_of(address: usize) -> Option<(PathBuf, u64)> {
    // SAFETY: `dladdr` only looks the address up, and gives a terminated name that outlives the
    // call.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const c_void, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        let name = OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes());
        Some((name.into(), (address - info.dli_fbase.addr()) as u64))
    }
}

/// The lines of an address and of what was inlined there, or else its symbol.
fn places_of(is_this_program: bool, path: PathBuf, offset: u64) -> Vec<String> {
    MODULES.with_borrow_mut(|modules| {
        // The loader knows the program only by the name that it was started with.
        let open = |path: &PathBuf| {
            Loader::new(if is_this_program { std::env::current_exe().ok()? } else { path.clone() })
                .ok()
        };
        let Some(module) = modules.entry(path).or_insert_with_key(open) else { return Vec::new() };
        let (mut places, mut frames) = (Vec::new(), module.find_frames(offset).ok());
        while let Some(Ok(Some(frame))) = frames.as_mut().map(|frames| frames.next()) {
            places.extend(
                frame
                    .location
                    .and_then(|it| Some(format!(" at {}:{}", shortened(it.file?), it.line?))),
            );
        }
        if places.is_empty() {
            let readable =
                |symbol: &str| format!(" in `{:#}`", backtrace::SymbolName::new(symbol.as_bytes()));
            // A hook that has no line is named as the function that it stands for.
            let is_hook = |symbol: &&str| {
                is_this_program && !symbol.starts_with("_ZN") && !symbol.starts_with("_R")
            };
            places.extend(module.find_symbol(offset).filter(|it| !is_hook(it)).map(readable));
        }
        places
    })
}

fn shortened(file: &str) -> String {
    let here = std::env::current_dir().ok().filter(|it| it.parent().is_some()).unwrap_or_default();
    let is_ours = is_among(&NOT_THE_PLUGINS, file) || is_among(&THE_HOSTS, file);
    Path::new(file)
        .strip_prefix(here)
        .ok()
        .filter(|_| !is_ours)
        .map_or(file.to_owned(), |it| it.display().to_string())
}
