//! Reads the modules of a library: what each defines, what it imports, and the paths that it writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Item, Lit, Meta, Token, UseTree};

/// The segments of a path, such as `["crate", "kit", "Kit"]`.
pub(super) type Segments = Vec<String>;

/// One place where a path is written.
pub(super) struct Reference {
    pub(super) path: Segments,
    /// Whether the path is in a `use` declaration.
    pub(super) is_import: bool,
    pub(super) file: PathBuf,
    pub(super) line: usize,
}

#[derive(Default)]
pub(super) struct Module {
    /// The names of the items that the module defines.
    pub(super) items: BTreeSet<String>,
    /// The names of its macros that `#[macro_export]` puts at the root of the crate.
    pub(super) exported_macros: BTreeSet<String>,
    /// The path behind each name that the module imports.
    pub(super) imports: BTreeMap<String, Segments>,
    /// The paths from which the module imports `*`.
    pub(super) globs: Vec<Segments>,
    pub(super) references: Vec<Reference>,
}

/// The modules of a library, each under its path from the root, which is empty for `lib.rs`.
pub(super) type Modules = BTreeMap<Segments, Module>;

pub(super) fn read_library(package: &Path) -> Modules {
    let mut modules = Modules::new();
    let folder = package.join("src");
    let file = folder.join("lib.rs");
    Reader { modules: &mut modules, module: Vec::new(), file, folder }.read_file();
    modules
}

/// Reads one module into `modules`.
struct Reader<'m> {
    modules: &'m mut Modules,
    module: Segments,
    file: PathBuf,
    /// The folder that holds the files of the module's children.
    folder: PathBuf,
}

impl Reader<'_> {
    fn current(&mut self) -> &mut Module {
        self.modules.entry(self.module.clone()).or_default()
    }

    fn read_file(&mut self) {
        let place = self.file.display();
        let text =
            fs::read_to_string(&self.file).unwrap_or_else(|cause| panic!("{place}: {cause}"));
        let file = syn::parse_file(&text).unwrap_or_else(|cause| panic!("{place}: {cause}"));
        self.read_items(&file.items);
    }

    fn read_items(&mut self, items: &[Item]) {
        self.modules.entry(self.module.clone()).or_default();
        for item in items.iter().filter(is_in_the_library) {
            if let Some(name) = defined_name(item) {
                self.current().items.insert(name);
            }
            visit::visit_item(self, item);
        }
    }

    fn refer(&mut self, path: Segments, is_import: bool, span: Span) {
        let reference =
            Reference { path, is_import, file: self.file.clone(), line: span.start().line };
        self.current().references.push(reference);
    }

    fn read_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.read_use_tree(&joined(prefix, &path.ident), &path.tree),
            UseTree::Group(group) => {
                for branch in &group.items {
                    self.read_use_tree(prefix, branch);
                }
            }
            UseTree::Name(leaf) => {
                let path = joined(prefix, &leaf.ident);
                self.import(path[path.len() - 1].clone(), path, tree.span());
            }
            UseTree::Rename(leaf) => {
                self.import(leaf.rename.to_string(), joined(prefix, &leaf.ident), tree.span());
            }
            UseTree::Glob(_) => {
                self.current().globs.push(prefix.to_vec());
                self.refer(prefix.to_vec(), true, tree.span());
            }
        }
    }

    fn import(&mut self, name: String, path: Segments, span: Span) {
        self.current().imports.insert(name, path.clone());
        self.refer(path, true, span);
    }

    /// Finds the paths in the tokens of a macro or an attribute, which have no grammar to go by.
    /// `prefix` is what stands before the braces of `prefix::{one, other}`.
    fn read_tokens(&mut self, prefix: &[String], tokens: TokenStream) {
        let mut path = prefix.to_vec();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colons += 1;
                continue;
            }
            let continues_the_path = colons == 2;
            colons = 0;
            if !continues_the_path {
                path = prefix.to_vec();
            }
            match token {
                TokenTree::Ident(ident) => {
                    path = joined(&path, &ident);
                    self.refer(path.clone(), false, ident.span());
                }
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    self.read_tokens(&path, group.stream());
                }
                TokenTree::Group(group) => self.read_tokens(&[], group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => path = prefix.to_vec(),
            }
        }
    }

    /// The file of a module that is declared as `mod name;`.
    fn file_of(&self, module: &syn::ItemMod) -> PathBuf {
        if let Some(path) = module.attrs.iter().find_map(path_attribute) {
            return self.file.with_file_name(path);
        }
        let flat = self.folder.join(format!("{}.rs", module.ident));
        if flat.exists() { flat } else { self.folder.join(format!("{}/mod.rs", module.ident)) }
    }
}

impl<'ast> Visit<'ast> for Reader<'_> {
    fn visit_item(&mut self, item: &'ast Item) {
        if is_in_the_library(item) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &'ast syn::ImplItem) {
        if is_in_the_library(item) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_trait_item(&mut self, item: &'ast syn::TraitItem) {
        if is_in_the_library(item) {
            visit::visit_trait_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, module: &'ast syn::ItemMod) {
        let file = if module.content.is_some() { self.file.clone() } else { self.file_of(module) };
        let mut child = Reader {
            modules: self.modules,
            module: joined(&self.module, &module.ident),
            file,
            folder: self.folder.join(module.ident.to_string()),
        };
        match &module.content {
            Some((_, items)) => child.read_items(items),
            None => child.read_file(),
        }
    }

    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        self.read_use_tree(&[], &item.tree);
    }

    fn visit_item_macro(&mut self, item: &'ast syn::ItemMacro) {
        if let Some(name) = &item.ident
            && item.attrs.iter().any(|attribute| attribute.path().is_ident("macro_export"))
        {
            self.current().exported_macros.insert(name.to_string());
        }
        visit::visit_item_macro(self, item);
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        let segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.refer(segments, false, path.span());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        self.visit_path(&call.path);
        self.read_tokens(&[], call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &'ast syn::MetaList) {
        self.visit_path(&list.path);
        self.read_tokens(&[], list.tokens.clone());
    }
}

/// `prefix::ident`, or only `prefix` for `prefix::{self}`.
fn joined(prefix: &[String], ident: &syn::Ident) -> Segments {
    let mut path = prefix.to_vec();
    if prefix.is_empty() || ident != "self" {
        path.push(ident.to_string());
    }
    path
}

fn defined_name(item: &Item) -> Option<String> {
    let ident = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Mod(item) => &item.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(ident.to_string())
}

/// The text of `#[path = "..."]`.
fn path_attribute(attribute: &Attribute) -> Option<String> {
    if let Meta::NameValue(pair) = &attribute.meta
        && pair.path.is_ident("path")
        && let Expr::Lit(value) = &pair.value
        && let Lit::Str(text) = &value.lit
    {
        return Some(text.value());
    }
    None
}

/// Whether an item is compiled when the library is neither tested nor documented.
fn is_in_the_library(item: &impl ToTokens) -> bool {
    let leading_attributes = |input: ParseStream| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>()?;
        Ok(attributes)
    };
    let attributes = leading_attributes.parse2(item.to_token_stream()).unwrap();
    !attributes.iter().any(leaves_out_of_the_library)
}

fn leaves_out_of_the_library(attribute: &Attribute) -> bool {
    if attribute.path().is_ident("cfg") {
        return attribute.parse_args().is_ok_and(|condition| needs_tests_or_docs(&condition));
    }
    attribute.path().is_ident("test")
}

/// Whether the condition of a `cfg` holds only for tests or documentation.
fn needs_tests_or_docs(condition: &Meta) -> bool {
    let Meta::List(list) = condition else {
        return ["test", "doc", "doctest"].iter().any(|name| condition.path().is_ident(name));
    };
    let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap();
    if list.path.is_ident("all") {
        return parts.iter().any(needs_tests_or_docs);
    }
    list.path.is_ident("any") && parts.iter().all(needs_tests_or_docs)
}
