//! The CUDA C++ of one kernel, as it is put together.

use std::any::TypeId;
use std::collections::HashMap;

use super::Type;

/// The structs and functions that a kernel uses, each once.
#[derive(Debug, Default)]
pub struct Source {
    /// The C++ name of each item, by the type of the closure that describes the item.
    names: HashMap<TypeId, String>,
    /// The items whose definition has begun and not ended.
    unfinished: Vec<TypeId>,
    /// The C++ name of each table, by its literal.
    tables: HashMap<String, String>,
    structs: String,
    declarations: String,
    definitions: String,
}

impl Source {
    /// Defines a struct, given the type and name of each field, and gives its name.
    pub fn structure<F>(&mut self, label: &str, fields: F) -> String
    where
        F: FnOnce(&mut Self) -> Vec<(String, &'static str)> + 'static,
    {
        self.define_once::<F>(label, |source, name| {
            let mut members = String::new();
            for (ty, field) in fields(source) {
                members += &format!(" {ty} {field};");
            }
            source.structs += &format!("struct {name} {{{members} }};\n");
        })
    }

    /// Defines a function, and gives its name. In `template`, the first line is the header,
    /// `@self@` stands for the name, and `@n@` for the `n`th of `fills`.
    pub fn function<F>(&mut self, label: &str, template: &str, fills: F) -> String
    where
        F: FnOnce(&mut Self) -> Vec<String> + 'static,
    {
        self.define_once::<F>(label, |source, name| {
            let text = fill_holes(template, name, &fills(source));
            let header = text.lines().next().unwrap_or_default();
            source.declarations += &format!("DEVICE {header};\n");
            source.definitions += &format!("DEVICE {text}\n");
        })
    }

    /// A value of type `T` with these members.
    pub fn aggregate<T: Type>(&mut self, members: &[String]) -> String {
        format!("({}{{{}}})", T::name(self), members.join(", "))
    }

    /// Defines static data, which a lookup need not copy, and gives its name.
    pub(super) fn table<T: Type>(&mut self, literal: String) -> String {
        let ty = T::name(self);
        if let Some(name) = self.tables.get(&literal) {
            return name.clone();
        }
        let name = format!("table{}", self.tables.len());
        self.declarations += &format!("static __device__ {ty} {name} = {literal};\n");
        self.tables.insert(literal, name.clone());
        name
    }

    /// The prelude, followed by every item that has been defined.
    pub(crate) fn into_text(self) -> String {
        [include_str!("prelude.cuh"), &self.structs, &self.declarations, &self.definitions]
            .join("\n")
    }

    /// Gives the name of the item that `Key` stands for, and calls `define` the first time.
    fn define_once<Key: 'static>(
        &mut self,
        label: &str,
        define: impl FnOnce(&mut Self, &str),
    ) -> String {
        let key = TypeId::of::<Key>();
        if let Some(name) = self.names.get(&key) {
            // The macros see recursion among functions, but cannot tell whose method a call means.
            if self.unfinished.contains(&key) {
                self.declarations +=
                    &format!("#error a kernel cannot use recursion, as {label} does\n");
            }
            return name.clone();
        }
        let name = format!("d{}_{label}", self.names.len());
        self.names.insert(key, name.clone());
        self.unfinished.push(key);
        define(self, &name);
        self.unfinished.pop();
        name
    }
}

/// Replaces `@self@` in `template` by `name`, and each `@n@` by the `n`th of `fills`.
fn fill_holes(template: &str, name: &str, fills: &[String]) -> String {
    let mut text = String::new();
    for (position, part) in template.split('@').enumerate() {
        let is_hole = position % 2 == 1;
        if !is_hole {
            text += part;
        } else if part == "self" {
            text += name;
        } else {
            let number: usize = part.parse().expect("the macro numbers its holes");
            text += &fills[number];
        }
    }
    text
}
