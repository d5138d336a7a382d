//! Whether a type can change through a shared reference, as far as names tell.

use std::collections::{HashMap, HashSet};

use syn::visit::{self, Visit};

const MUTABLE: [&str; 13] = [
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
/// A path from one of these does not lead to a type of the user's that has the same name.
const THEIR_CRATES: [&str; 7] =
    ["std", "core", "parking_lot", "spin", "tokio", "dashmap", "arc_swap"];

pub(super) type Path = Vec<String>;

pub(super) fn names(path: &syn::Path) -> Path {
    path.segments.iter().map(|it| it.ident.to_string()).collect()
}

/// The paths of the types in some syntax.
#[derive(Default)]
pub(super) struct Parts(Vec<Path>);

impl Parts {
    pub(super) fn of(visit: impl FnOnce(&mut Self)) -> Self {
        let mut parts = Self::default();
        visit(&mut parts);
        parts
    }
}

impl Visit<'_> for Parts {
    fn visit_type(&mut self, ty: &syn::Type) {
        match ty {
            syn::Type::Path(it) => self.0.push(names(&it.path)),
            // What a function takes is not held.
            syn::Type::FnPtr(_) | syn::Type::TraitObject(_) => return,
            _ => {}
        }
        visit::visit_type(self, ty);
    }
}

/// The names of one file or code block. Each counts anywhere in it.
#[derive(Default)]
pub(super) struct Scope {
    pub(super) imports: HashMap<String, Path>,
    pub(super) types: HashMap<String, Parts>,
    /// The line, name and type of each static.
    pub(super) statics: Vec<(usize, String, Parts)>,
}

impl Scope {
    /// With its first name replaced by what that imports.
    pub(super) fn expanded(&self, path: &[String]) -> Path {
        self.imports.get(&path[0]).map_or(path.to_vec(), |import| [import, &path[1..]].concat())
    }
}

/// For each name of a type, the files that define it, each with the name of its module.
#[derive(Default)]
pub(super) struct Definitions<'a>(HashMap<&'a str, Vec<(&'a str, &'a Scope)>>);

impl<'a> Definitions<'a> {
    pub(super) fn add(&mut self, module: &'a str, scope: &'a Scope) {
        scope.types.keys().for_each(|name| self.0.entry(name).or_default().push((module, scope)));
    }

    /// The name of a type among `parts`, or inside one, that can change.
    pub(super) fn mutable_part(&self, parts: &'a Parts, scope: &'a Scope) -> Option<String> {
        let (mut pending, mut seen) = (vec![(parts, scope)], HashSet::new());
        while let Some((parts, scope)) = pending.pop() {
            for path in parts.0.iter().map(|it| scope.expanded(it)) {
                let name = path.last().expect("a path has a name");
                match self.home(&path, scope).map(|home| (&home.types[name], home)) {
                    Some(defined) => pending
                        .extend(seen.insert(std::ptr::from_ref(defined.0)).then_some(defined)),
                    None if MUTABLE.contains(&&**name) || name.starts_with("Atomic") => {
                        return Some(name.clone());
                    }
                    None => {}
                }
            }
        }
        None
    }

    fn home(&self, path: &[String], from: &'a Scope) -> Option<&'a Scope> {
        let (name, modules) = path.split_last()?;
        let files = self.0.get(&**name).map_or(&[][..], Vec::as_slice);
        let named = files.iter().find(|(module, _)| modules.last().is_some_and(|it| it == module));
        match (named, files) {
            _ if THEIR_CRATES.contains(&&*path[0]) => None,
            (Some((_, scope)), _) => Some(scope),
            _ if from.types.contains_key(name) => Some(from),
            (None, [(_, only)]) => Some(only),
            _ => None,
        }
    }
}
