//! Reads one file's syntax for what the rules are about.

use std::collections::HashMap;

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Attribute, Block, Expr, ExprLit, Item, Lit, Meta, Pat, StaticMutability, Stmt, Token, UseTree,
};

use super::rules::{self, Rule};
use super::types::{Definitions, Parts, Path, Scope, names};
use super::{documents, nesting};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sighting {
    pub(super) line: usize,
    pub(super) rule: Rule,
    pub(super) message: String,
}

/// What one file holds.
#[derive(Default)]
pub(super) struct Facts {
    /// Unless it is Markdown.
    pub(super) source: Option<Scope>,
    pub(super) blocks: Vec<Scope>,
    /// Its modules of tests that have files of their own.
    pub(super) test_modules: Vec<String>,
    certain: Vec<Sighting>,
}

impl Facts {
    pub(super) fn of_rust(text: &str) -> syn::Result<Self> {
        // A shebang has no tokens.
        let code =
            if text.starts_with("#!/") { text.trim_start_matches(|it| it != '\n') } else { text };
        let (file, mut facts) = (syn::parse2(nesting::tokens(code)?)?, Self::default());
        let mut reader = Reader::new(&mut facts, 0);
        reader.visit_file(&file);
        let (scope, comments) = reader.finish();
        facts.source = Some(scope);
        for (before, comment) in documents::of_comments(comments) {
            facts.add_markdown(&comment, before);
        }
        Ok(facts)
    }

    pub(super) fn of_markdown(text: &str) -> Self {
        let mut facts = Self::default();
        facts.add_markdown(text, 0);
        facts
    }

    /// A block may be a fragment, or no Rust at all.
    fn add_markdown(&mut self, text: &str, lines_before: usize) {
        for (before, code) in documents::code_blocks(text) {
            let Ok(tokens) = nesting::tokens(&code) else { continue };
            let mut reader = Reader::new(self, lines_before + before);
            reader.visit_fragment(tokens);
            let (scope, _) = reader.finish();
            self.blocks.push(scope);
        }
    }

    /// In the order of their lines.
    pub(super) fn sightings<'a>(&'a self, definitions: &Definitions<'a>) -> Vec<Sighting> {
        let statics = self
            .source
            .iter()
            .chain(&self.blocks)
            .flat_map(|scope| scope.statics.iter().map(move |it| (scope, it)));
        let statics = statics.filter_map(|(scope, (line, name, parts))| {
            let message = format!(
                "the static `{name}` can change, through its `{}`",
                definitions.mutable_part(parts, scope)?
            );
            Some(Sighting { line: *line, rule: Rule::MutableStatic, message })
        });
        let mut all = Vec::from_iter(self.certain.iter().cloned().chain(statics));
        all.sort();
        all.dedup();
        all
    }
}

/// Reads one file or code block.
struct Reader<'f> {
    facts: &'f mut Facts,
    lines_before: usize,
    scope: Scope,
    globs: Vec<Path>,
    /// Where the chain of calls starts that each variable was given.
    variables: HashMap<String, Path>,
    functions: Vec<(usize, Path)>,
    attributes: Vec<(usize, Path)>,
    comments: Vec<(usize, String)>,
}

impl<'f> Reader<'f> {
    fn new(facts: &'f mut Facts, lines_before: usize) -> Self {
        let (scope, globs, variables, functions, attributes, comments) = Default::default();
        Self { facts, lines_before, scope, globs, variables, functions, attributes, comments }
    }

    fn line(&self, span: Span) -> usize {
        self.lines_before + span.start().line
    }

    fn sight(&mut self, line: usize, rule: Rule, message: String) {
        self.facts.certain.push(Sighting { line, rule, message });
    }

    /// Judges the names now that all imports are known, and gives those with the lines of the doc
    /// comments.
    fn finish(mut self) -> (Scope, Vec<(usize, String)>) {
        for (line, path) in std::mem::take(&mut self.functions) {
            let Some((rule, path)) =
                self.meanings(&path).find_map(|it| Some((Rule::of_function(&it)?, it)))
            else {
                continue;
            };
            let effect = if rule == Rule::Logger {
                "sets up the process's logger"
            } else {
                "changes the process's environment"
            };
            self.sight(line, rule, format!("`{}` {effect}", path.join("::")));
        }
        for (line, path) in std::mem::take(&mut self.attributes) {
            if self.meanings(&path).any(|it| rules::is_constructor_attribute(&it)) {
                self.sight(
                    line,
                    Rule::Constructor,
                    format!(
                        "`#[{}]` runs code when the library is loaded or unloaded",
                        path.join("::")
                    ),
                );
            }
        }
        (self.scope, self.comments)
    }

    /// The full paths that `path` may stand for.
    fn meanings(&self, path: &[String]) -> impl Iterator<Item = Path> + use<> {
        let globbed = self.globs.iter().map(|glob| [glob, path].concat());
        // A bare name is more likely a local one than a logger's `init`.
        let is_likely = |it: &Path| path.len() > 1 || Rule::of_function(it) != Some(Rule::Logger);
        Vec::from_iter([self.scope.expanded(path)].into_iter().chain(globbed.filter(is_likely)))
            .into_iter()
    }

    fn import(&mut self, mut path: Path, tree: &UseTree) {
        let (name, known_as) = match tree {
            UseTree::Path(it) => {
                return self.import([path, vec![it.ident.to_string()]].concat(), &it.tree);
            }
            UseTree::Group(it) => {
                return it.items.iter().for_each(|it| self.import(path.clone(), it));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.scope.imports.extend(known_as.or(path.last().cloned()).map(|name| (name, path)));
    }

    /// The function at the start of a chain of calls.
    fn origin(&self, mut expr: &Expr) -> Option<Path> {
        loop {
            expr = match expr {
                Expr::MethodCall(it) => &it.receiver,
                Expr::Call(it) => &it.func,
                Expr::Try(it) => &it.expr,
                Expr::Paren(it) => &it.expr,
                Expr::Path(it) => {
                    let variable =
                        it.path.get_ident().and_then(|it| self.variables.get(&it.to_string()));
                    return Some(variable.cloned().unwrap_or_else(|| names(&it.path)));
                }
                _ => return None,
            };
        }
    }

    /// Reads as much of a macro's input, or of a code block, as has the form of Rust.
    fn visit_fragment(&mut self, tokens: TokenStream) {
        if let Ok(statements) = Block::parse_within.parse2(quote!(#tokens;)) {
            return statements.iter().for_each(|it| self.visit_stmt(it));
        }
        if let Ok(list) = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone()) {
            return list.iter().for_each(|it| self.visit_expr(it));
        }
        let tokens = Vec::from_iter(tokens);
        let pieces = Vec::from_iter(
            tokens.split(|it| matches!(it, TokenTree::Punct(it) if it.as_char() == ';')),
        );
        if pieces.len() > 1 {
            return pieces
                .into_iter()
                .for_each(|it| self.visit_fragment(it.iter().cloned().collect()));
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
            Meta::List(list) if list.path.is_ident("unsafe") || list.path.is_ident("cfg_attr") => {
                let inner = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
                let condition = usize::from(list.path.is_ident("cfg_attr"));
                inner.iter().flatten().skip(condition).for_each(|it| self.visit_attribute_body(it));
            }
            Meta::NameValue(pair) => {
                let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &pair.value else { return };
                let text = text.value();
                if pair.path.is_ident("doc") {
                    let lines = text.split('\n').map(|it| {
                        it.trim_start()
                            .strip_prefix('*')
                            .filter(|_| text.contains('\n'))
                            .unwrap_or(it)
                    });
                    self.comments.extend((line..).zip(lines.map(str::to_owned)));
                } else if pair.path.is_ident("link_section") && rules::is_constructor_section(&text)
                {
                    self.sight(
                        line,
                        Rule::Constructor,
                        format!("what is in `{text}` runs when the library is loaded or unloaded"),
                    );
                }
            }
            other => self.attributes.push((line, names(other.path()))),
        }
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    fn needs_test(condition: &Meta) -> bool {
        let Meta::List(list) = condition else {
            return condition.path().is_ident("test") || condition.path().is_ident("doctest");
        };
        let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
        match list.path.get_ident() {
            Some(it) if it == "any" => parts.iter().flatten().all(needs_test),
            Some(it) if it == "all" || it == "cfg" => parts.iter().flatten().any(needs_test),
            _ => false,
        }
    }
    attributes.iter().any(|it| {
        needs_test(&it.meta) || names(it.path()).last().is_some_and(|name| name == "test")
    })
}

/// Without the `$` of a macro's variables, and the `ref` of `lazy_static!`.
fn as_plain_rust(tokens: TokenStream) -> TokenStream {
    let plain = tokens.into_iter().filter_map(|token| match token {
        TokenTree::Punct(it) if it.as_char() == '$' => None,
        TokenTree::Ident(it) if it == "ref" => None,
        TokenTree::Group(it) => Some(Group::new(it.delimiter(), as_plain_rust(it.stream())).into()),
        other => Some(other),
    });
    plain.collect()
}

impl Visit<'_> for Reader<'_> {
    fn visit_file(&mut self, file: &syn::File) {
        if !is_for_tests(&file.attrs) {
            visit::visit_file(self, file);
        }
    }

    fn visit_item(&mut self, item: &Item) {
        let (attributes, defined) = match item {
            Item::Fn(it) if it.sig.ident == "main" => return,
            Item::Mod(it) if it.content.is_none() && is_for_tests(&it.attrs) => {
                return self.facts.test_modules.push(it.ident.to_string());
            }
            Item::Fn(it) => (&it.attrs[..], None),
            Item::Mod(it) => (&it.attrs[..], None),
            Item::Impl(it) => (&it.attrs[..], None),
            Item::Static(it) => (&it.attrs[..], None),
            Item::Macro(it) => (&it.attrs[..], None),
            Item::Struct(it) => (&it.attrs[..], Some(&it.ident)),
            Item::Enum(it) => (&it.attrs[..], Some(&it.ident)),
            Item::Type(it) => (&it.attrs[..], Some(&it.ident)),
            _ => (&[][..], None),
        };
        if !is_for_tests(attributes) {
            self.scope.types.extend(
                defined.map(|name| (name.to_string(), Parts::of(|it| it.visit_item(item)))),
            );
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        let (line, name) = (self.line(item.static_token.span), item.ident.to_string());
        match item.mutability {
            StaticMutability::Mut(_) => {
                self.sight(line, Rule::MutableStatic, format!("`{name}` is a `static mut`"))
            }
            _ => self.scope.statics.push((line, name, Parts::of(|it| it.visit_type(&item.ty)))),
        }
        visit::visit_item_static(self, item);
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        let attributes = match statement {
            Stmt::Local(it) => &it.attrs[..],
            Stmt::Macro(it) => &it.attrs,
            Stmt::Expr(Expr::Block(it), _) => &it.attrs,
            Stmt::Expr(Expr::Unsafe(it), _) => &it.attrs,
            Stmt::Expr(Expr::Call(it), _) => &it.attrs,
            Stmt::Expr(Expr::MethodCall(it), _) => &it.attrs,
            _ => &[],
        };
        if !is_for_tests(attributes) {
            visit::visit_stmt(self, statement);
        }
    }

    fn visit_foreign_item_fn(&mut self, function: &syn::ForeignItemFn) {
        let name = function.sig.ident.to_string();
        self.scope.imports.insert(name.clone(), vec!["libc".to_owned(), name]);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(Vec::new(), &item.tree);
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
        if let Pat::Ident(variable) = pattern {
            let (name, origin) = (
                variable.ident.to_string(),
                local.init.as_ref().and_then(|it| self.origin(&it.expr)),
            );
            self.variables.insert(name.clone(), origin.unwrap_or(vec![name]));
        }
    }

    fn visit_expr_path(&mut self, expr: &syn::ExprPath) {
        self.functions.push((self.line(expr.path.segments[0].ident.span()), names(&expr.path)));
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        // A variable that is named as a crate is not that crate.
        if let Some(origin) = self.origin(&call.receiver).filter(|it| {
            it.len() > 1 || self.scope.imports.get(&it[0]).is_some_and(|it| it.len() > 1)
        }) {
            self.functions.push((
                self.line(call.method.span()),
                [origin, vec![call.method.to_string()]].concat(),
            ));
        }
        visit::visit_expr_method_call(self, call);
    }
}
