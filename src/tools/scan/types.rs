//! Whether a type can change through a shared reference, as far as names tell.

use std::collections::{HashMap, HashSet};

use syn::visit::{self, Visit};

use super::imports::{Imports, Path, names};

const MUTABLE_TYPES: [&str; 13] = [
    "Mutex",
    "RwLock",
    "ReentrantMutex",
    "ReentrantLock",
    "Cell",
    "RefCell",
    "UnsafeCell",
    "SyncUnsafeCell",
    "DashMap",
    "DashSet",
    "ArcSwap",
    "ArcSwapOption",
    "SegQueue",
];
/// A path from one of these crates never leads to a user's type that has the same name.
const LIBRARY_CRATES: [&str; 7] =
    ["std", "core", "parking_lot", "spin", "tokio", "dashmap", "arc_swap"];

/// The paths of the types that a type is made of.
#[derive(Default)]
pub(super) struct Parts(Vec<Path>);

impl Parts {
    pub(super) fn of_item(item: &syn::Item) -> Self {
        let mut parts = Self::default();
        parts.visit_item(item);
        parts
    }

    pub(super) fn of_type(ty: &syn::Type) -> Self {
        let mut parts = Self::default();
        parts.visit_type(ty);
        parts
    }
}

impl Visit<'_> for Parts {
    fn visit_type(&mut self, ty: &syn::Type) {
        match ty {
            syn::Type::Path(named) => self.0.push(names(&named.path)),
            // A function does not hold the types that it takes.
            syn::Type::FnPtr(_) | syn::Type::TraitObject(_) => return,
            _ => {}
        }
        visit::visit_type(self, ty);
    }
}

/// A static that is not `mut`. Whether it can change depends on its type.
pub(super) struct Static {
    pub(super) line: usize,
    pub(super) name: String,
    pub(super) parts: Parts,
}

/// The names of one file or code block. Each counts anywhere in it.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) imports: Imports,
    pub(super) types: HashMap<String, Parts>,
    pub(super) statics: Vec<Static>,
}

/// A file that defines a type.
struct Module<'a> {
    name: &'a str,
    scope: &'a Scope,
}

/// For each name of a type, the modules that define it.
#[derive(Default)]
pub(super) struct Definitions<'a>(HashMap<&'a str, Vec<Module<'a>>>);

impl<'a> Definitions<'a> {
    pub(super) fn add(&mut self, module: &'a str, scope: &'a Scope) {
        for type_name in scope.types.keys() {
            self.0.entry(type_name).or_default().push(Module { name: module, scope });
        }
    }

    /// Returns the name of a type among `parts`, or inside one of them, that can change.
    pub(super) fn mutable_part(&self, parts: &'a Parts, scope: &'a Scope) -> Option<String> {
        let mut pending = vec![(parts, scope)];
        // A type may contain itself.
        let mut seen = HashSet::new();
        while let Some((parts, scope)) = pending.pop() {
            for written in &parts.0 {
                let path = scope.imports.expand(written);
                let name = path.last().expect("a path has a name");
                if let Some(defining_scope) = self.defining_scope(&path, scope) {
                    let inner = &defining_scope.types[name];
                    if seen.insert(std::ptr::from_ref(inner)) {
                        pending.push((inner, defining_scope));
                    }
                } else if MUTABLE_TYPES.contains(&name.as_str()) || name.starts_with("Atomic") {
                    return Some(name.clone());
                }
            }
        }
        None
    }

    /// Finds the scope that defines the type at `path`. That is the module that the path names, or
    /// else `current`, or else the only module with a type of that name.
    fn defining_scope(&self, path: &[String], current: &'a Scope) -> Option<&'a Scope> {
        let (name, prefix) = path.split_last()?;
        if LIBRARY_CRATES.contains(&path[0].as_str()) {
            return None;
        }
        let modules = self.0.get(name.as_str()).map(Vec::as_slice).unwrap_or_default();
        if let Some(parent) = prefix.last()
            && let Some(module) = modules.iter().find(|module| module.name == parent)
        {
            return Some(module.scope);
        }
        if current.types.contains_key(name) {
            return Some(current);
        }
        match modules {
            [only] => Some(only.scope),
            _ => None,
        }
    }
}
