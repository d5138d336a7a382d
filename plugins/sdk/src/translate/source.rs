//! The CUDA C++ of one kernel, as it is put together.

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt::Write;

use super::Type;

/// The structs and functions that a kernel uses, each once.
#[derive(Debug, Default)]
pub struct Source {
    /// Each item is known by the type of the closure that describes it.
    names: HashMap<TypeId, String>,
    /// Those that are being defined.
    open: Vec<TypeId>,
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
        self.once::<F>(label, |source, name| {
            let fields: String =
                fields(source).iter().map(|(ty, field)| format!(" {ty} {field};")).collect();
            let _ = writeln!(source.structs, "struct {name} {{{fields} }};");
        })
    }

    /// Defines a function, and gives its name. In `text`, the first line is the header, `@self@`
    /// stands for the name, and `@n@` for the `n`th of `fills`.
    pub fn function<F>(&mut self, label: &str, text: &str, fills: F) -> String
    where
        F: FnOnce(&mut Self) -> Vec<String> + 'static,
    {
        self.once::<F>(label, |source, name| {
            let fills = fills(source);
            let fill = |(i, part): (usize, _)| match (i % 2, part) {
                (0, _) => part,
                (_, "self") => name,
                _ => &fills[str::parse::<usize>(part).expect("the macro numbers its holes")],
            };
            let text: String = text.split('@').enumerate().map(fill).collect();
            let _ = writeln!(
                source.declarations,
                "DEVICE {};",
                text.lines().next().unwrap_or_default()
            );
            let _ = writeln!(source.definitions, "DEVICE {text}");
        })
    }

    /// A value of type `T` with these members.
    pub fn aggregate<T: Type>(&mut self, members: &[String]) -> String {
        format!("({}{{{}}})", T::name(self), members.join(", "))
    }

    /// Defines static data, which a lookup need not copy, and gives its name.
    pub(super) fn table<T: Type>(&mut self, literal: String) -> String {
        let (ty, name) = (T::name(self), format!("table{}", self.tables.len()));
        let define = |literal: &String| {
            let _ = writeln!(self.declarations, "static __device__ {ty} {name} = {literal};");
            name
        };
        self.tables.entry(literal).or_insert_with_key(define).clone()
    }

    pub(super) fn into_text(self) -> String {
        [include_str!("prelude.cuh"), &self.structs, &self.declarations, &self.definitions]
            .join("\n")
    }

    fn once<Key: 'static>(&mut self, label: &str, define: impl FnOnce(&mut Self, &str)) -> String {
        if let Some(name) = self.names.get(&TypeId::of::<Key>()) {
            // The macros see recursion among functions, but cannot tell whose method a call means.
            if self.open.contains(&TypeId::of::<Key>()) {
                let _ = writeln!(
                    self.declarations,
                    "#error a kernel cannot use recursion, as {label} does"
                );
            }
            return name.clone();
        }
        let name = format!("d{}_{label}", self.names.len());
        self.names.insert(TypeId::of::<Key>(), name.clone());
        self.open.push(TypeId::of::<Key>());
        define(self, &name);
        self.open.pop();
        name
    }
}
