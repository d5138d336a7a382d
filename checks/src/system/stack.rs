//! Finds the plugin's own line in a call stack.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_void};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use scrutineer_host::Site;

const MAX_FRAMES: usize = 64;
/// Parts of the paths and symbols of code that is not the user's: the system's libraries, the
/// standard library, other crates, the SDK and the hooks.
const SUPPORT_MARKS: [&str; 14] = [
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
    "scrutineer.h",
    "checks/src/system/",
    "scrutineer_sdk",
    "scrutineer_checks",
];
/// Parts of the symbols of Rust's runtime, for when there are no lines.
const RUNTIME_MARKS: [&str; 5] = ["std::", "core::", "alloc::", "backtrace::", "__rust"];
/// Parts of the host's paths and symbols. A frame of the host is past all of the plugin's.
const HOST_MARKS: [&str; 3] = ["plugins/host/src/", "/scrutineer-host-", "scrutineer_host"];

/// Return addresses, innermost first. Taking them is quick, and reading them slow.
#[derive(Clone, Debug)]
pub(crate) struct Stack(Vec<usize>);

thread_local! {
    /// The debug information of each file, or `None` where it cannot be read.
    static DEBUG_INFO: RefCell<HashMap<PathBuf, Option<Loader>>> = RefCell::default();
}

impl Stack {
    /// The stack of the calling thread.
    pub(crate) fn here() -> Self {
        let mut stack = Self(Vec::with_capacity(MAX_FRAMES));
        stack.retake();
        stack
    }

    /// Overwrites a stack from [`Stack::here`] with that of the calling thread, without allocating.
    pub(super) fn retake(&mut self) {
        let addresses = &mut self.0;
        addresses.clear();
        // SAFETY: the unwinder of this platform may be used by several threads at once.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                addresses.push(frame.ip().addr());
                addresses.len() < MAX_FRAMES
            });
        }
    }

    /// The innermost place in the plugin: " at noise.c:12", or " in `noise`" with no debug
    /// information, or else nothing.
    pub(super) fn place(&self) -> String {
        first_of_user(self.places_before_host())
    }

    /// The innermost line in the plugin, if it has debug information.
    pub(super) fn site(&self) -> Option<Site> {
        match self.places_before_host().find(Place::is_in_user_code)? {
            Place::Line { file, line } => Some(Site { file: file.into(), line }),
            Place::Symbol(_) => None,
        }
    }

    fn places_before_host(&self) -> impl Iterator<Item = Place> {
        self.places().take_while(|place| !place.is_in_host())
    }

    /// The place that called the host: " at step.rs:12", or " in `step`" with no debug information,
    /// or else nothing.
    pub(crate) fn caller_of_host(&self) -> String {
        let from_host = self.places().skip_while(|place| !place.is_in_host());
        first_of_user(from_host.filter(|place| !place.is_in_host()))
    }

    /// Whether any frame is in the system's loader.
    pub(super) fn is_in_the_loader(&self) -> bool {
        self.passes_through("/ld-linux")
    }

    /// Whether any frame is in a library whose path holds `name`.
    pub(super) fn passes_through(&self, name: &str) -> bool {
        let mut frames = self.0.iter().filter_map(|&address| Frame::at(address));
        frames.any(|frame| frame.file.to_string_lossy().contains(name))
    }

    /// The places of the frames outside the system's libraries, innermost first.
    fn places(&self) -> impl Iterator<Item = Place> {
        let this_program = Frame::at(Self::here as *const () as usize).map(|frame| frame.file);
        self.0
            .iter()
            // A return address is just past its call.
            .filter_map(|&address| Frame::at(address.checked_sub(1)?))
            .filter(|frame| !has_any(&frame.file.to_string_lossy(), &SUPPORT_MARKS))
            .flat_map(move |frame| frame.places(this_program.as_ref() == Some(&frame.file)))
    }
}

/// A place in the source.
enum Place {
    Line { file: String, line: u32 },
    Symbol(String),
}

impl Place {
    fn is_in_host(&self) -> bool {
        let (Self::Line { file: name, .. } | Self::Symbol(name)) = self;
        has_any(name, &HOST_MARKS)
    }

    fn is_in_user_code(&self) -> bool {
        match self {
            Self::Line { file, .. } => !has_any(file, &SUPPORT_MARKS),
            Self::Symbol(name) => !has_any(name, &SUPPORT_MARKS) && !has_any(name, &RUNTIME_MARKS),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(f, " at {file}:{line}"),
            Self::Symbol(name) => write!(f, " in `{name}`"),
        }
    }
}

/// The first of `places` that is in the user's code, in words, or else nothing.
fn first_of_user(mut places: impl Iterator<Item = Place>) -> String {
    places.find(Place::is_in_user_code).map(|place| place.to_string()).unwrap_or_default()
}

fn has_any(text: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| text.contains(mark))
}

/// An address of code, within the program or library that it was loaded from.
struct Frame {
    file: PathBuf,
    offset: u64,
}

impl Frame {
    fn at(address: usize) -> Option<Self> {
        // SAFETY: the struct holds only raw pointers, which may be null.
        let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
        // SAFETY: `dladdr` only looks the address up.
        let is_found = unsafe { libc::dladdr(address as *const c_void, &mut info) } != 0;
        if !is_found || info.dli_fname.is_null() {
            return None;
        }
        // SAFETY: the name is terminated, and lives for as long as the file is loaded.
        let name = unsafe { CStr::from_ptr(info.dli_fname) };
        Some(Self {
            file: OsStr::from_bytes(name.to_bytes()).into(),
            offset: (address - info.dli_fbase.addr()) as u64,
        })
    }

    /// The lines of the address and of what was inlined there, or else its symbol.
    fn places(&self, is_this_program: bool) -> Vec<Place> {
        DEBUG_INFO.with_borrow_mut(|cache| {
            let entry = cache.entry(self.file.clone());
            let Some(info) = entry.or_insert_with(|| self.read_debug_info(is_this_program)) else {
                return Vec::new();
            };
            let lines = self.lines(info);
            if !lines.is_empty() {
                return lines;
            }
            match self.symbol(info, is_this_program) {
                Some(symbol) => vec![symbol],
                None => Vec::new(),
            }
        })
    }

    fn read_debug_info(&self, is_this_program: bool) -> Option<Loader> {
        // The system's loader knows the program only by the name that it was started with.
        let path = if is_this_program { std::env::current_exe().ok()? } else { self.file.clone() };
        Loader::new(path).ok()
    }

    fn lines(&self, info: &Loader) -> Vec<Place> {
        let mut lines = Vec::new();
        let Ok(mut functions) = info.find_frames(self.offset) else { return lines };
        while let Ok(Some(function)) = functions.next() {
            if let Some(location) = function.location
                && let Some(file) = location.file
                && let Some(line) = location.line
            {
                lines.push(Place::Line { file: shortened(file), line });
            }
        }
        lines
    }

    fn symbol(&self, info: &Loader, is_this_program: bool) -> Option<Place> {
        let symbol = info.find_symbol(self.offset)?;
        let is_mangled = symbol.starts_with("_ZN") || symbol.starts_with("_R");
        // A hook has the unmangled name of the function that it stands for, and is not the user's.
        if is_this_program && !is_mangled {
            return None;
        }
        Some(Place::Symbol(format!("{:#}", backtrace::SymbolName::new(symbol.as_bytes()))))
    }
}

/// Makes the path of a user's file relative to the working directory, unless that is the root.
/// Other paths stay whole, so that they keep their marks.
fn shortened(file: &str) -> String {
    let is_users = !has_any(file, &SUPPORT_MARKS) && !has_any(file, &HOST_MARKS);
    if is_users
        && let Ok(directory) = std::env::current_dir()
        && directory.parent().is_some()
        && let Ok(relative) = Path::new(file).strip_prefix(directory)
    {
        return relative.display().to_string();
    }
    file.to_owned()
}
