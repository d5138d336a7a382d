//! `scrutineer new`

use std::fs;
use std::path::{Path, PathBuf};

use scrutineer::{Error, printable};

use super::{Verdict, output};

/// Where this program was built from. A registry's copy has no `plugins`.
const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const SDK: &str = "plugins/sdk";
/// A crate of one of these names would hide one that the project uses.
const TAKEN: [&str; 7] =
    ["scrutineer", "scrutineer_sdk", "std", "core", "alloc", "test", "proc_macro"];
const LONGEST_NAME: usize = 64;

/// Write a plugin project that builds and passes as it stands
#[derive(clap::Args)]
pub(crate) struct New {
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

impl New {
    pub(super) fn run(self) -> Result<Verdict, Error> {
        let unusable = |cause| Error::Path { path: self.path.clone(), cause };
        let name = name_of(&self.path.canonicalize().unwrap_or(self.path.clone()))?;
        if self
            .path
            .read_dir()
            .is_ok_and(|mut it| it.any(|it| !it.is_ok_and(|it| it.file_name() == ".git")))
        {
            return Err(Error::Usage(format!(
                "{} is not empty: name a new folder",
                self.path.display()
            )));
        }
        if let Some(url) = self.git.as_ref().filter(|it| !it.contains("://")) {
            return Err(Error::Usage(format!(
                "`{url}` is no URL: start it with https://, ssh:// or file://"
            )));
        }
        let named = |template: &str| template.replace("PLUGIN_NAME", &name);
        let (files, next) = match self.lang {
            Language::C if self.git.is_some() => {
                return Err(Error::Usage("--git is for --lang rust".to_owned()));
            }
            Language::C => (
                vec![
                    ("plugin.c", named(include_str!("templates/plugin.c"))),
                    ("Makefile", named(include_str!("templates/Makefile"))),
                    ("scrutineer.h", scrutineer::sdk::C_HEADER.to_owned()),
                    (".gitignore", "*.so\n".to_owned()),
                ],
                "make check",
            ),
            Language::Rust => {
                let manifest = named(include_str!("templates/manifest.toml"));
                let manifest = manifest.replacen("KIT_SOURCE", &self.source(""), 1).replacen(
                    "SDK_SOURCE",
                    &self.source(SDK),
                    1,
                );
                let code = named(include_str!("templates/lib.rs"));
                (
                    vec![
                        ("Cargo.toml", manifest),
                        ("src/lib.rs", code),
                        (".gitignore", "/target\n".to_owned()),
                    ],
                    "cargo test",
                )
            }
        };
        for (file, text) in files {
            let path = self.path.join(file);
            path.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, text))
                .map_err(unusable)?;
        }
        output::print(&printable(&format!(
            "Wrote the plugin `{name}`. To check it, run `{next}` in {}\n",
            self.path.display()
        )))?;
        if self.lang == Language::Rust && self.git.is_none() && has_source() {
            output::print(&printable(&format!(
                "It depends on {SOURCE}. For a project that others can build, use --git URL\n"
            )))?;
        }
        Ok(Verdict::Held)
    }

    /// Where Cargo finds the package that is in this folder of the source.
    fn source(&self, folder: &str) -> String {
        // A JSON string is a TOML one.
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

fn has_source() -> bool {
    Path::new(SOURCE).join(SDK).is_dir()
}

/// One that suits a plugin, a crate and a file alike.
fn name_of(folder: &Path) -> Result<String, Error> {
    let given = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = given.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|it: char| it.is_ascii_alphabetic())
        || name.len() > LONGEST_NAME
        || TAKEN.contains(&&*name)
    {
        return Err(Error::Usage(format!(
            "`{given}` cannot name a plugin: use up to {LONGEST_NAME} characters that start with a letter and name no crate of Rust's or the kit's"
        )));
    }
    Ok(name)
}
