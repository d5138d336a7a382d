//! Walks the syntax of a file or code block for what the rules are about.

use std::collections::HashMap;

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Attribute, Block, Expr, ExprLit, Ident, Item, Lit, Meta, Pat, StaticMutability, Stmt, Token,
};

use super::attributes::{self, is_for_tests};
use super::documents::DocLine;
use super::imports::{Path, joined, names};
use super::rules::{self, Rule, Violation};
use super::types::{Parts, Scope, Static};

/// What was found in one file or code block.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) scope: Scope,
    /// The violations that do not depend on other files.
    pub(super) violations: Vec<Violation>,
    /// The names of the test modules that have files of their own.
    pub(super) test_modules: Vec<String>,
    pub(super) doc_lines: Vec<DocLine>,
}

/// A path as it is written. It can only be judged once all imports are known.
struct Mention {
    line: usize,
    path: Path,
}

/// Reads one file or code block.
#[derive(Default)]
pub(super) struct Reader {
    lines_before: usize,
    reading: Reading,
    /// For each variable, the function that starts the chain of calls that gave its value.
    variables: HashMap<String, Path>,
    functions: Vec<Mention>,
    attributes: Vec<Mention>,
}

impl Reader {
    pub(super) fn read_file(file: &syn::File) -> Reading {
        let mut reader = Self::default();
        reader.visit_file(file);
        reader.finish()
    }

    /// Reads a code block that starts after `lines_before` lines of its file.
    pub(super) fn read_fragment(tokens: TokenStream, lines_before: usize) -> Reading {
        let mut reader = Self { lines_before, ..Self::default() };
        reader.visit_fragment(tokens);
        reader.finish()
    }

    fn finish(mut self) -> Reading {
        for function in std::mem::take(&mut self.functions) {
            self.judge_function(&function);
        }
        for attribute in std::mem::take(&mut self.attributes) {
            self.judge_attribute(&attribute);
        }
        self.reading
    }

    fn line(&self, span: Span) -> usize {
        self.lines_before + span.start().line
    }

    fn report(&mut self, line: usize, rule: Rule, message: String) {
        self.reading.violations.push(Violation { line, rule, message });
    }

    fn judge_function(&mut self, function: &Mention) {
        for path in self.meanings(&function.path) {
            let Some(rule) = Rule::of_function(&path) else { continue };
            let effect = if rule == Rule::Logger {
                "sets up the process's logger"
            } else {
                "changes the process's environment"
            };
            self.report(function.line, rule, format!("`{}` {effect}", path.join("::")));
            return;
        }
    }

    fn judge_attribute(&mut self, attribute: &Mention) {
        let meanings = self.meanings(&attribute.path);
        if meanings.iter().any(|path| rules::is_constructor_attribute(path)) {
            let name = attribute.path.join("::");
            let message = format!("`#[{name}]` runs code when the library is loaded or unloaded");
            self.report(attribute.line, Rule::Constructor, message);
        }
    }

    /// Returns the full paths that `path` may stand for.
    fn meanings(&self, path: &[String]) -> Vec<Path> {
        let imports = &self.reading.scope.imports;
        let mut meanings = vec![imports.expand(path)];
        for glob in imports.globs() {
            let globbed = [glob, path].concat();
            // A bare name is more likely a local one than a logger's `init`.
            let is_unlikely = path.len() == 1 && Rule::of_function(&globbed) == Some(Rule::Logger);
            if !is_unlikely {
                meanings.push(globbed);
            }
        }
        meanings
    }

    /// Returns the function at the start of a chain of calls, following variables.
    fn origin(&self, mut expr: &Expr) -> Option<Path> {
        loop {
            expr = match expr {
                Expr::MethodCall(call) => &call.receiver,
                Expr::Call(call) => &call.func,
                Expr::Try(tried) => &tried.expr,
                Expr::Paren(parenthesized) => &parenthesized.expr,
                Expr::Path(start) => return Some(self.origin_of_path(&start.path)),
                _ => return None,
            };
        }
    }

    fn origin_of_path(&self, path: &syn::Path) -> Path {
        if let Some(name) = path.get_ident()
            && let Some(origin) = self.variables.get(&name.to_string())
        {
            return origin.clone();
        }
        names(path)
    }

    /// Reads as much of a macro's input, or of a code block, as has the form of Rust.
    fn visit_fragment(&mut self, tokens: TokenStream) {
        if let Ok(statements) = Block::parse_within.parse2(quote!(#tokens;)) {
            for statement in &statements {
                self.visit_stmt(statement);
            }
            return;
        }
        if let Ok(list) = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone()) {
            for expr in &list {
                self.visit_expr(expr);
            }
            return;
        }
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        if tokens.iter().any(is_semicolon) {
            for piece in tokens.split(is_semicolon) {
                self.visit_fragment(piece.iter().cloned().collect());
            }
            return;
        }
        for token in tokens {
            if let TokenTree::Group(group) = token {
                self.visit_fragment(group.stream());
            }
        }
    }

    fn visit_attribute_body(&mut self, meta: &Meta) {
        let line = self.line(meta.path().span());
        match meta {
            Meta::List(list) if list.path.is_ident("unsafe") => {
                for inner in &attributes::arguments(list).unwrap_or_default() {
                    self.visit_attribute_body(inner);
                }
            }
            Meta::List(list) if list.path.is_ident("cfg_attr") => {
                // The first argument is the condition.
                for inner in attributes::arguments(list).unwrap_or_default().iter().skip(1) {
                    self.visit_attribute_body(inner);
                }
            }
            Meta::NameValue(pair) => {
                let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &pair.value else { return };
                if pair.path.is_ident("doc") {
                    self.reading.doc_lines.extend(DocLine::split(&text.value(), line));
                } else if pair.path.is_ident("link_section") {
                    self.judge_link_section(&text.value(), line);
                }
            }
            other => self.attributes.push(Mention { line, path: names(other.path()) }),
        }
    }

    fn judge_link_section(&mut self, section: &str, line: usize) {
        if rules::is_constructor_section(section) {
            let message =
                format!("what is in `{section}` runs when the library is loaded or unloaded");
            self.report(line, Rule::Constructor, message);
        }
    }
}

fn is_semicolon(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == ';')
}

/// Returns the name of the type that `item` defines, if it defines one.
fn defined_type(item: &Item) -> Option<&Ident> {
    match item {
        Item::Struct(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}

/// Removes the `$` of a macro's variables and the `ref` of `lazy_static!`, so that the rest parses.
fn as_plain_rust(tokens: TokenStream) -> TokenStream {
    let plain = tokens.into_iter().filter_map(|token| match token {
        TokenTree::Punct(punct) if punct.as_char() == '$' => None,
        TokenTree::Ident(word) if word == "ref" => None,
        TokenTree::Group(group) => {
            Some(Group::new(group.delimiter(), as_plain_rust(group.stream())).into())
        }
        other => Some(other),
    });
    plain.collect()
}

impl Visit<'_> for Reader {
    fn visit_file(&mut self, file: &syn::File) {
        if !is_for_tests(&file.attrs) {
            visit::visit_file(self, file);
        }
    }

    fn visit_item(&mut self, item: &Item) {
        if matches!(item, Item::Fn(function) if function.sig.ident == "main") {
            return;
        }
        if is_for_tests(attributes::of_item(item)) {
            if let Item::Mod(module) = item
                && module.content.is_none()
            {
                self.reading.test_modules.push(module.ident.to_string());
            }
            return;
        }
        if let Some(name) = defined_type(item) {
            self.reading.scope.types.insert(name.to_string(), Parts::of_item(item));
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        let line = self.line(item.static_token.span);
        let name = item.ident.to_string();
        if let StaticMutability::Mut(_) = item.mutability {
            self.report(line, Rule::MutableStatic, format!("`{name}` is a `static mut`"));
        } else {
            self.reading.scope.statics.push(Static { line, name, parts: Parts::of_type(&item.ty) });
        }
        visit::visit_item_static(self, item);
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        if !is_for_tests(attributes::of_statement(statement)) {
            visit::visit_stmt(self, statement);
        }
    }

    fn visit_foreign_item_fn(&mut self, function: &syn::ForeignItemFn) {
        self.reading.scope.imports.add_c_function(function.sig.ident.to_string());
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.reading.scope.imports.add_tree(&[], &item.tree);
        visit::visit_item_use(self, item);
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.visit_attribute_body(&attribute.meta);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_fragment(as_plain_rust(call.tokens.clone()));
    }

    fn visit_local(&mut self, local: &syn::Local) {
        visit::visit_local(self, local);
        let pattern = if let Pat::Type(typed) = &local.pat { &typed.pat } else { &local.pat };
        let Pat::Ident(variable) = pattern else { return };
        let name = variable.ident.to_string();
        let origin = local.init.as_ref().and_then(|init| self.origin(&init.expr));
        self.variables.insert(name.clone(), origin.unwrap_or(vec![name]));
    }

    fn visit_expr_path(&mut self, expr: &syn::ExprPath) {
        let line = self.line(expr.path.segments[0].ident.span());
        self.functions.push(Mention { line, path: names(&expr.path) });
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        // A variable that has a crate's name is not that crate, so a lone name does not count.
        if let Some(origin) = self.origin(&call.receiver)
            && self.reading.scope.imports.expand(&origin).len() > 1
        {
            let line = self.line(call.method.span());
            self.functions.push(Mention { line, path: joined(&origin, &call.method) });
        }
        visit::visit_expr_method_call(self, call);
    }
}
