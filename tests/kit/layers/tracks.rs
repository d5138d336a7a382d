//! Finds the places where the core names tracks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use scrutineer::track::{BUILTINS, channels, domains};
use syn::visit::Visit;
use walkdir::WalkDir;

use crate::support::*;

/// The folders whose source must know no tracks.
pub(super) const CORE: [&str; 4] = ["src", "checks/src", "plugins/host/src", "plugins/sdk/src"];

/// The places in the core at which tracks are registered.
const REGISTRATIONS: [&str; 2] = ["src/builtins.rs", "checks/src/domains"];

struct SourceFile {
    /// The path from the root of the repository.
    path: PathBuf,
    tokens: TokenStream,
}

/// Lists each place that names the package of tracks, or a built-in, domain or channel of it.
pub(super) fn mentions_in_the_core(repository: &Path) -> Vec<String> {
    let files = core_files(repository);
    let names = names_of_tracks(&files);
    let mut mentions = Vec::new();
    for file in &files {
        for token in flattened(file.tokens.clone()) {
            let mention = match string_value(&token) {
                Some(text) if names.contains(&text) => format!("{text:?}"),
                None if token.to_string() == "scrutineer_track" => token.to_string(),
                _ => continue,
            };
            let line = token.span().start().line;
            mentions.push(format!("{}:{line}: {mention}", file.path.display()));
        }
    }
    mentions
}

fn core_files(repository: &Path) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for folder in CORE {
        for entry in WalkDir::new(repository.join(folder)).sort_by_file_name() {
            let entry = entry.unwrap();
            let path = entry.path().strip_prefix(repository).unwrap().to_owned();
            let is_registration = REGISTRATIONS.iter().any(|place| path.starts_with(place));
            if path.extension() == Some("rs".as_ref()) && !is_registration {
                files.push(SourceFile { path, tokens: tokens_of(entry.path()) });
            }
        }
    }
    files
}

/// The strings that can only mean a built-in, a built-in domain or one of its channels.
fn names_of_tracks(core: &[SourceFile]) -> BTreeSet<String> {
    let channel_tokens = flattened(tokens_of(&root().join("plugins/track/src/channels.rs")));
    let mut names: BTreeSet<_> = channel_tokens.iter().filter_map(string_value).collect();
    assert!(names.contains(channels::XY), "the channels were not found");
    names.extend(BUILTINS.iter().map(|plugin| plugin.declare().name));

    // A word such as "valid" is also the core's own if a struct of the core has a field of that
    // name. No name with a dot can be a field, and the name of a domain is never let off.
    let fields = field_names(core);
    names.retain(|name| !fields.contains(name));
    names.extend(domains().iter().map(|domain| domain.name.to_string()));
    names
}

fn field_names(files: &[SourceFile]) -> BTreeSet<String> {
    struct FieldNames(BTreeSet<String>);

    impl Visit<'_> for FieldNames {
        fn visit_field(&mut self, field: &syn::Field) {
            if let Some(name) = &field.ident {
                self.0.insert(name.to_string());
            }
        }
    }

    let mut names = FieldNames(BTreeSet::new());
    for file in files {
        // A template with placeholders need not be valid Rust.
        if let Ok(syntax) = syn::parse2(file.tokens.clone()) {
            names.visit_file(&syntax);
        }
    }
    names.0
}

fn tokens_of(path: &Path) -> TokenStream {
    let text = fs::read_to_string(path).unwrap();
    text.parse().unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
}

/// The tokens at every depth, without those of doc comments.
fn flattened(tokens: TokenStream) -> Vec<TokenTree> {
    let mut flat = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Group(group) if is_doc_comment(group.stream()) => {}
            TokenTree::Group(group) => flat.extend(flattened(group.stream())),
            token => flat.push(token),
        }
    }
    flat
}

/// Whether these tokens are the `doc = "..."` that a doc comment is read as.
fn is_doc_comment(tokens: TokenStream) -> bool {
    let start: Vec<_> = tokens.into_iter().take(2).collect();
    matches!(
        start.as_slice(),
        [TokenTree::Ident(name), TokenTree::Punct(sign)] if name == "doc" && sign.as_char() == '='
    )
}

/// The text of a string literal.
fn string_value(token: &TokenTree) -> Option<String> {
    let literal: syn::LitStr = syn::parse2(token.clone().into()).ok()?;
    Some(literal.value())
}
