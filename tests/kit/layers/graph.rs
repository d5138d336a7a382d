//! Which top-level modules of a library use which, and the cycles among them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::source::{Modules, Reference, Segments, read_library};

/// The node that stands for the items that `lib.rs` itself defines.
const ROOT: &str = "lib.rs";

/// The first place at which one node uses another.
struct Cause {
    file: PathBuf,
    line: usize,
}

/// For each node, the nodes that it uses.
#[derive(Default)]
pub(super) struct Graph(BTreeMap<String, BTreeMap<String, Cause>>);

impl Graph {
    pub(super) fn of_package(package: &Path) -> Self {
        let library = Library(read_library(package));
        let mut graph = Self::default();
        for (path, module) in &library.0 {
            let user = path.first().map_or(ROOT, String::as_str);
            for reference in &module.references {
                if let Some(used) = library.node_used_by(path, reference)
                    && used != user
                {
                    let cause = Cause { file: reference.file.clone(), line: reference.line };
                    graph.0.entry(user.to_owned()).or_default().entry(used).or_insert(cause);
                }
            }
        }
        graph
    }

    /// Describes the shortest cycle through each node that is on one, with files relative to `base`.
    pub(super) fn cycles(&self, base: &Path) -> Vec<String> {
        let mut described = BTreeSet::new();
        let mut descriptions = Vec::new();
        for node in self.0.keys() {
            if !described.contains(node.as_str())
                && let Some(cycle) = self.shortest_cycle(node)
            {
                descriptions.push(self.describe(&cycle, base));
                described.extend(cycle);
            }
        }
        descriptions
    }

    /// The nodes on the shortest way from `start` back to it, with `start` at both ends.
    fn shortest_cycle<'g>(&'g self, start: &'g str) -> Option<Vec<&'g str>> {
        let mut reached = BTreeSet::new();
        let mut ways = VecDeque::from([vec![start]]);
        while let Some(way) = ways.pop_front() {
            let Some(used) = self.0.get(way[way.len() - 1]) else { continue };
            for next in used.keys() {
                let mut longer = way.clone();
                longer.push(next);
                if next == start {
                    return Some(longer);
                }
                if reached.insert(next) {
                    ways.push_back(longer);
                }
            }
        }
        None
    }

    fn describe(&self, cycle: &[&str], base: &Path) -> String {
        let mut description = String::new();
        for edge in cycle.windows(2) {
            let Cause { file, line } = &self.0[edge[0]][edge[1]];
            let file = file.strip_prefix(base).unwrap().display();
            description += &format!("{} -> {} at {file}:{line}\n", edge[0], edge[1]);
        }
        description
    }
}

/// Resolves the paths of a library to nodes.
struct Library(Modules);

impl Library {
    /// The node that a path leads to when it is written in `module`, if it stays in the library.
    fn node_used_by(&self, module: &[String], reference: &Reference) -> Option<String> {
        // The imports of `lib.rs` only give names, and count where those are used.
        if module.is_empty() && reference.is_import {
            return None;
        }
        if let Some(from_root) = anchored(module, &reference.path) {
            return self.node_of_root_name(from_root.first()?);
        }
        let first = reference.path.first()?;
        if !self.sees_root_name(module, first) {
            return None;
        }
        // A lone word that is spelt like a module is a variable.
        let is_lone_word = reference.path.len() == 1 && !reference.is_import;
        if is_lone_word && self.is_top_level_module(first) {
            return None;
        }
        self.node_of_root_name(first)
    }

    fn is_top_level_module(&self, name: &str) -> bool {
        self.0.contains_key(&vec![name.to_owned()])
    }

    /// Whether `name` without a prefix means in `module` what it means in `lib.rs`.
    fn sees_root_name(&self, module: &[String], name: &str) -> bool {
        if module.is_empty() {
            return true;
        }
        let source = &self.0[module];
        let is_shadowed = source.items.contains(name) || source.imports.contains_key(name);
        let is_root = |glob: &Segments| anchored(module, glob).is_some_and(|path| path.is_empty());
        !is_shadowed && source.globs.iter().any(is_root)
    }

    /// The node that defines `crate::name`, unless another crate does.
    fn node_of_root_name(&self, name: &str) -> Option<String> {
        let root = &self.0[&Segments::new()];
        if self.is_top_level_module(name) {
            return Some(name.to_owned());
        }
        if root.items.contains(name) {
            return Some(ROOT.to_owned());
        }
        if let Some(path) = root.imports.get(name) {
            let first = absolute(&[], path).into_iter().next()?;
            // `use name;` imports another crate.
            return if first == name { None } else { self.node_of_root_name(&first) };
        }
        for glob in &root.globs {
            let target = absolute(&[], glob);
            if self.offers(&target, name, &mut BTreeSet::new()) {
                return target.into_iter().next();
            }
        }
        let (path, _) = self.0.iter().find(|(_, module)| module.exported_macros.contains(name))?;
        path.first().cloned()
    }

    /// Whether `module::*` includes `name`. Globs may lead in a circle, hence `visited`.
    fn offers(&self, module: &[String], name: &str, visited: &mut BTreeSet<Segments>) -> bool {
        let Some(source) = self.0.get(module) else {
            return false;
        };
        if module.is_empty() || !visited.insert(module.to_vec()) {
            return false;
        }
        if source.items.contains(name) || source.imports.contains_key(name) {
            return true;
        }
        source.globs.iter().any(|glob| self.offers(&absolute(module, glob), name, visited))
    }
}

/// Where a path that starts with `crate`, `super` or `self` leads from the root.
fn anchored(module: &[String], path: &[String]) -> Option<Segments> {
    let is_anchored = matches!(path.first()?.as_str(), "crate" | "super" | "self");
    is_anchored.then(|| absolute(module, path))
}

/// Where a path leads from the root, if its first segment is taken to be in `module`.
fn absolute(module: &[String], path: &[String]) -> Segments {
    let mut from_root = module.to_vec();
    for segment in path {
        match segment.as_str() {
            "crate" => from_root.clear(),
            "super" => {
                from_root.pop();
            }
            "self" => {}
            _ => from_root.push(segment.clone()),
        }
    }
    from_root
}
