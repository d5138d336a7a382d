//! What the file of a library says about how it was built.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use object::{Object, ObjectSection, ReadCache};
use scrutineer_checks::AuthorLanguage;

use crate::process;

const COMPILER_TIMEOUT: Duration = Duration::from_secs(30);
const CPP_LIBRARIES: [&str; 2] = ["libstdc++.so", "libc++.so"];

/// A sanitizer, as a library that was built with it shows it.
struct Sanitizer {
    /// How the names of the functions that the library calls start.
    symbols: &'static str,
    /// The name of its runtime in GCC, and in Clang.
    gcc_name: &'static str,
    clang_name: &'static str,
    /// Whether its runtime must be loaded before all else.
    comes_first: bool,
}

/// The runtime of the first also has the functions of the second.
const SANITIZERS: [Sanitizer; 2] = [
    Sanitizer { symbols: "__asan_init", gcc_name: "asan", clang_name: "asan", comes_first: true },
    Sanitizer {
        symbols: "__ubsan_handle_",
        gcc_name: "ubsan",
        clang_name: "ubsan_standalone",
        comes_first: false,
    },
];

/// The text of one section of the file, in the pieces that NULs divide it into.
fn strings_in(path: &Path, section: &str) -> Option<Vec<String>> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let text = String::from_utf8_lossy(file.section_by_name(section)?.data().ok()?);
    Some(text.split('\0').map(str::to_owned).collect())
}

/// The language of the library at `path`.
pub(super) fn language_of(path: &Path) -> AuthorLanguage {
    let compilers = strings_in(path, ".comment").unwrap_or_default();
    let has_rust = compilers.iter().any(|compiler| compiler.starts_with("rustc"));
    if has_rust { AuthorLanguage::Rust } else { AuthorLanguage::C }
}

/// What a process must preload to use the library's sanitizer, if anything, as `LD_PRELOAD` takes it.
pub(super) fn sanitizer_runtime_of(path: &Path) -> Option<OsString> {
    let names = strings_in(path, ".dynstr")?;
    let mut libraries = runtime_for(&names)?;
    // The runtime looks for the function that throws exceptions as it starts, and never again.
    for of_cpp in
        names.iter().filter(|name| CPP_LIBRARIES.iter().any(|start| name.starts_with(start)))
    {
        libraries.push(format!(":{of_cpp}"));
    }
    Some(libraries)
}

/// `names` are those of the symbols and the libraries that a library needs.
fn runtime_for(names: &[String]) -> Option<OsString> {
    let find = |start: &str| names.iter().find(|name| name.starts_with(start));
    let sanitizer = SANITIZERS.iter().find(|sanitizer| find(sanitizer.symbols).is_some())?;
    let of_gcc = format!("lib{}.so", sanitizer.gcc_name);
    let of_clang = format!("libclang_rt.{}", sanitizer.clang_name);
    if let Some(linked) = find(&of_gcc).or(find(&of_clang)) {
        return sanitizer
            .comes_first
            .then(|| compilers_file(linked).unwrap_or_else(|| linked.into()));
    }
    // Clang leaves the runtime to the program.
    let for_this_machine = format!("{of_clang}-{}.so", std::env::consts::ARCH);
    [for_this_machine, format!("{of_clang}.so"), of_gcc]
        .iter()
        .find_map(|name| compilers_file(name))
}

/// The path of a library that comes with one of this machine's compilers.
fn compilers_file(name: &str) -> Option<OsString> {
    ["clang", "cc"].into_iter().find_map(|compiler| {
        let mut command = Command::new(compiler);
        let ended = process::run(command.arg(format!("-print-file-name={name}")), COMPILER_TIMEOUT);
        let path = PathBuf::from(ended.ok()?.stdout.trim_end());
        // A compiler that lacks the file prints only its name.
        (path.is_absolute() && path.is_file()).then(|| path.into())
    })
}
