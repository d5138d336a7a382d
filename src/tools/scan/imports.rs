//! Paths, and what `use` makes of them.

use std::collections::HashMap;

use syn::{Ident, UseTree};

/// The names of a path such as `std::env::set_var`.
pub(super) type Path = Vec<String>;

pub(super) fn names(path: &syn::Path) -> Path {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

/// Returns the path `prefix::name`.
pub(super) fn joined(prefix: &[String], name: &Ident) -> Path {
    let mut path = prefix.to_vec();
    path.push(name.to_string());
    path
}

/// What one file or code block imports.
#[derive(Default)]
pub(super) struct Imports {
    by_name: HashMap<String, Path>,
    globs: Vec<Path>,
}

impl Imports {
    /// Adds what `use prefix::tree` imports.
    pub(super) fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        match tree {
            UseTree::Path(module) => self.add_tree(&joined(prefix, &module.ident), &module.tree),
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_tree(prefix, item);
                }
            }
            UseTree::Glob(_) => self.globs.push(prefix.to_vec()),
            UseTree::Name(item) => {
                let path = imported_path(prefix, &item.ident);
                if let Some(name) = path.last() {
                    self.by_name.insert(name.clone(), path);
                }
            }
            UseTree::Rename(item) => {
                self.by_name.insert(item.rename.to_string(), imported_path(prefix, &item.ident));
            }
        }
    }

    /// Treats a function of an `extern` block as an import from `libc`.
    pub(super) fn add_c_function(&mut self, name: String) {
        self.by_name.insert(name.clone(), vec!["libc".to_owned(), name]);
    }

    /// Returns the modules that are imported with `*`.
    pub(super) fn globs(&self) -> &[Path] {
        &self.globs
    }

    /// Returns `path` with its first name replaced by what that name imports.
    pub(super) fn expand(&self, path: &[String]) -> Path {
        match self.by_name.get(&path[0]) {
            Some(import) => [import, &path[1..]].concat(),
            None => path.to_vec(),
        }
    }
}

fn imported_path(prefix: &[String], name: &Ident) -> Path {
    if name == "self" { prefix.to_vec() } else { joined(prefix, name) }
}
