//! `scrutineer new`

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Verdict, output};
use crate::{Error, printable};

/// Where this program was built from. A registry's copy has no `plugins`.
const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const SDK_FOLDER: &str = "plugins/sdk";
/// A crate of one of these names would hide one that the project uses.
const TAKEN_NAMES: [&str; 7] =
    ["scrutineer", "scrutineer_sdk", "std", "core", "alloc", "test", "proc_macro"];
const MAX_NAME_LEN: usize = 64;

/// Write a plugin project that builds and passes as it stands
#[derive(clap::Args)]
pub(super) struct New {
    /// A new or empty folder, whose name becomes the plugin's
    path: PathBuf,
    /// The plugin's language
    #[arg(long, default_value = "rust")]
    lang: Language,
    /// Depend on Scrutineer at this git URL [default: the source that this program was built from]
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    Rust,
    C,
}

struct Project {
    /// Each file's path in the project, and its text.
    files: Vec<(&'static str, String)>,
    /// The command that checks the plugin.
    check_command: &'static str,
}

impl New {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let name = plugin_name(&self.path.canonicalize().unwrap_or(self.path.clone()))?;
        self.validate()?;
        let project = match self.lang {
            Language::Rust => self.rust_project(&name),
            Language::C => c_project(&name),
        };
        project.write(&self.path).map_err(Error::path(&self.path))?;

        let command = project.check_command;
        let folder = self.path.display();
        let mut text =
            format!("Wrote the plugin `{name}`. To check it, run `{command}` in {folder}\n");
        if self.lang == Language::Rust && self.git.is_none() && has_source() {
            text += &format!(
                "It depends on {SOURCE}. For a project that others can build, use --git URL\n"
            );
        }
        output::print(&printable(&text))?;
        Ok(Verdict::Held)
    }

    fn validate(&self) -> Result<(), Error> {
        if holds_files(&self.path) {
            let folder = self.path.display();
            return Err(Error::usage(format!("{folder} is not empty: name a new folder")));
        }
        let Some(url) = &self.git else { return Ok(()) };
        if !url.contains("://") {
            return Err(Error::usage(format!(
                "`{url}` is no URL: start it with https://, ssh:// or file://"
            )));
        }
        if self.lang == Language::C {
            return Err(Error::usage("--git is for --lang rust"));
        }
        Ok(())
    }

    fn rust_project(&self, name: &str) -> Project {
        let manifest = with_name(include_str!("templates/manifest.toml"), name)
            .replacen("KIT_SOURCE", &self.dependency_source(""), 1)
            .replacen("SDK_SOURCE", &self.dependency_source(SDK_FOLDER), 1);
        let files = vec![
            ("Cargo.toml", manifest),
            ("src/lib.rs", with_name(include_str!("templates/lib.rs"), name)),
            (".gitignore", "/target\n".to_owned()),
        ];
        Project { files, check_command: "cargo test" }
    }

    /// Says where Cargo finds the package that is in this folder of the source.
    fn dependency_source(&self, folder: &str) -> String {
        // A JSON string is a TOML string too.
        let entry = |key: &str, value: &str| format!("{key} = {}", serde_json::Value::from(value));
        match &self.git {
            Some(url) => entry("git", url),
            None if has_source() => {
                entry("path", format!("{SOURCE}/{folder}").trim_end_matches('/'))
            }
            None => entry("version", env!("CARGO_PKG_VERSION")),
        }
    }
}

impl Project {
    fn write(&self, folder: &Path) -> io::Result<()> {
        for (file, text) in &self.files {
            let path = folder.join(file);
            if let Some(parent) = path.parent() {
                fs::create_dir_all(parent)?;
            }
            fs::write(path, text)?;
        }
        Ok(())
    }
}

fn c_project(name: &str) -> Project {
    let files = vec![
        ("plugin.c", with_name(include_str!("templates/plugin.c"), name)),
        ("Makefile", with_name(include_str!("templates/Makefile"), name)),
        ("scrutineer.h", scrutineer_sdk::C_HEADER.to_owned()),
        (".gitignore", "*.so\n".to_owned()),
    ];
    Project { files, check_command: "make check" }
}

fn with_name(template: &str, name: &str) -> String {
    template.replace("PLUGIN_NAME", name)
}

/// A folder that holds only `.git` is a new repository, and counts as empty.
fn holds_files(folder: &Path) -> bool {
    let Ok(mut entries) = folder.read_dir() else { return false };
    entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == ".git"))
}

fn has_source() -> bool {
    Path::new(SOURCE).join(SDK_FOLDER).is_dir()
}

/// Makes of the folder's name one that suits a plugin, a crate and a file alike.
fn plugin_name(folder: &Path) -> Result<String, Error> {
    let given = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = given.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let starts_well = name.starts_with(|letter: char| letter.is_ascii_alphabetic());
    if !starts_well || name.len() > MAX_NAME_LEN || TAKEN_NAMES.contains(&name.as_str()) {
        return Err(Error::usage(format!(
            "`{given}` cannot name a plugin: use up to {MAX_NAME_LEN} characters that start with a \
             letter and name no crate of Rust's or the kit's"
        )));
    }
    Ok(name)
}
