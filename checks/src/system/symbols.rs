//! Turns addresses of code into functions and lines, and tells the user's from all others.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, OsStr, c_void};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use parking_lot::Mutex;
use scrutineer_host::Site;

/// Parts of the paths and symbols of code that is not the user's: the system's libraries, the
/// standard library, other crates, the SDK and the hooks.
const SUPPORT_MARKS: [&str; 19] = [
    "/libc.so",
    "/ld-linux",
    "/libm.so",
    "/libasan",
    "/libubsan",
    "/libclang_rt",
    "/libsanitizer/",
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

thread_local! {
    /// The debug information of each file, or `None` where it cannot be read.
    static DEBUG_INFO: RefCell<HashMap<PathBuf, Option<Loader>>> = RefCell::default();
}

/// A place in the source, of which at least one part is known. It displays as " at noise.c:12", or
/// else as " in `noise`".
#[derive(Clone, Debug)]
pub struct Place {
    /// It is known if the code has debug information.
    pub site: Option<Site>,
    /// The function that holds it.
    pub function: Option<String>,
}

impl Place {
    pub(super) fn is_in_host(&self) -> bool {
        has_any(self.telling_name(), &HOST_MARKS)
    }

    pub(super) fn is_in_user_code(&self) -> bool {
        let name = self.telling_name();
        let is_in_runtime = self.site.is_none() && has_any(name, &RUNTIME_MARKS);
        !is_in_runtime && !has_any(name, &SUPPORT_MARKS)
    }

    /// The name that tells whose code it is.
    fn telling_name(&self) -> &str {
        let file = self.site.as_ref().map(|site| &*site.file);
        file.or(self.function.as_deref()).unwrap_or_default()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.site {
            Some(site) => write!(f, " at {site}"),
            None => write!(f, " in `{}`", self.telling_name()),
        }
    }
}

fn has_any(text: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| text.contains(mark))
}

/// Whether a line is in the user's own code.
pub(crate) fn is_of_user(site: &Site) -> bool {
    !has_any(&site.file, &SUPPORT_MARKS)
}

/// Where the function at `address` is defined.
pub(crate) fn definition_of(address: usize) -> Option<Site> {
    function_at(address)?.site
}

/// The name of the function at `address`.
pub(crate) fn name_of(address: usize) -> Option<String> {
    function_at(address)?.function
}

fn function_at(address: usize) -> Option<Place> {
    // Each build of an environment asks, on any thread. A plugin's library is never unloaded.
    static KNOWN: Mutex<BTreeMap<usize, Option<Place>>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().entry(address).or_insert_with(|| look_up_function(address)).clone()
}

/// An optimised function may start with code from the middle of its source. So this takes the least
/// line of its first bytes.
fn look_up_function(address: usize) -> Option<Place> {
    const FIRST_BYTES: u64 = 32;
    let start = Frame::at(address)?;
    let outermost = |byte| Frame { offset: start.offset + byte, ..start }.places().pop();
    let first = outermost(0).filter(Place::is_in_user_code)?;
    let places = (1..FIRST_BYTES).filter_map(outermost);
    let line = |place: &Place| place.site.as_ref().map_or(u32::MAX, |site| site.line);
    let own = places.filter(|place| place.function == first.function && line(place) > 0);
    own.filter(|place| line(place) < line(&first)).min_by_key(line).or(Some(first))
}

/// An address of code, within the program or library that it was loaded from.
pub(super) struct Frame<'p> {
    pub(super) file: &'p Path,
    pub(super) offset: u64,
}

impl Frame<'_> {
    /// This does not allocate. The frame must not outlive its library.
    pub(super) fn at(address: usize) -> Option<Self> {
        // SAFETY: the struct holds only raw pointers, which may be null.
        let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
        // SAFETY: `dladdr` only looks the address up.
        let is_found = unsafe { libc::dladdr(address as *const c_void, &mut info) } != 0;
        if !is_found || info.dli_fname.is_null() {
            return None;
        }
        // SAFETY: the name is terminated, and lives for as long as the file is loaded.
        let name = unsafe { CStr::from_ptr(info.dli_fname) };
        let file = OsStr::from_bytes(name.to_bytes()).as_ref();
        Some(Self { file, offset: (address - info.dli_fbase.addr()) as u64 })
    }

    /// Whether it is in the file that holds the kit.
    pub(super) fn is_beside_kit(&self) -> bool {
        Frame::at(function_at as *const () as usize).is_some_and(|own| own.file == self.file)
    }

    /// Whether it is in one of the system's libraries.
    pub(super) fn is_in_support(&self) -> bool {
        has_any(&self.file.to_string_lossy(), &SUPPORT_MARKS)
    }

    /// The line of the address and those that it was inlined into, or else its symbol.
    pub(super) fn places(&self) -> Vec<Place> {
        DEBUG_INFO.with_borrow_mut(|cache| {
            let entry = cache.entry(self.file.to_owned());
            let Some(info) = entry.or_insert_with(|| self.read_debug_info()) else {
                return Vec::new();
            };
            let lines = self.lines(info);
            if lines.is_empty() { self.symbol(info).into_iter().collect() } else { lines }
        })
    }

    fn read_debug_info(&self) -> Option<Loader> {
        // The system's loader knows the program only by the name that it was started with.
        let is_program = self.is_beside_kit() && !self.file.starts_with("/proc");
        let path = if is_program { std::env::current_exe().ok()? } else { self.file.to_owned() };
        Loader::new(path).ok()
    }

    fn lines(&self, info: &Loader) -> Vec<Place> {
        let mut lines = Vec::new();
        let Ok(mut calls) = info.find_frames(self.offset) else { return lines };
        while let Ok(Some(call)) = calls.next() {
            if let Some(location) = call.location
                && let Some(file) = location.file
                && let Some(line) = location.line
            {
                let name = call.function.as_ref().and_then(|function| function.raw_name().ok());
                let site = Some(Site { file: shortened(file).into(), line });
                lines.push(Place { site, function: name.as_deref().map(demangled) });
            }
        }
        lines
    }

    fn symbol(&self, info: &Loader) -> Option<Place> {
        let symbol = info.find_symbol(self.offset)?;
        let is_mangled = symbol.starts_with("_ZN") || symbol.starts_with("_R");
        // A hook has the unmangled name of the function that it stands for, and is not the user's.
        if !is_mangled && self.is_beside_kit() {
            return None;
        }
        Some(Place { site: None, function: Some(demangled(symbol)) })
    }
}

fn demangled(symbol: &str) -> String {
    format!("{:#}", backtrace::SymbolName::new(symbol.as_bytes()))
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
