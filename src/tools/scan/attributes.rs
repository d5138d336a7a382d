//! Reads attributes, and tells which code is only for tests.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Item, Meta, MetaList, Stmt, Token};

/// Returns the arguments of an attribute such as `cfg(a, b)`, or `None` if they have another form.
pub(super) fn arguments(list: &MetaList) -> Option<Punctuated<Meta, Token![,]>> {
    list.parse_args_with(Punctuated::parse_terminated).ok()
}

/// Whether these attributes mark a test, or code that is only compiled for tests.
pub(super) fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| needs_test(&attribute.meta) || marks_test(attribute))
}

/// Whether this is `#[test]`, or another crate's, such as `#[tokio::test]`.
fn marks_test(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == "test")
}

/// Whether a condition of `cfg` can only hold in a test.
fn needs_test(condition: &Meta) -> bool {
    let path = condition.path();
    let Meta::List(list) = condition else {
        return path.is_ident("test") || path.is_ident("doctest");
    };
    let parts = arguments(list).unwrap_or_default();
    if path.is_ident("any") {
        parts.iter().all(needs_test)
    } else if path.is_ident("all") || path.is_ident("cfg") {
        parts.iter().any(needs_test)
    } else {
        false
    }
}

/// Returns an item's attributes, if it is of a kind that a scan may leave out.
pub(super) fn of_item(item: &Item) -> &[Attribute] {
    match item {
        Item::Fn(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        _ => &[],
    }
}

/// Returns a statement's attributes, if it is of a kind that a scan may leave out.
pub(super) fn of_statement(statement: &Stmt) -> &[Attribute] {
    match statement {
        Stmt::Local(local) => &local.attrs,
        Stmt::Macro(call) => &call.attrs,
        Stmt::Expr(Expr::Block(block), _) => &block.attrs,
        Stmt::Expr(Expr::Unsafe(block), _) => &block.attrs,
        Stmt::Expr(Expr::Call(call), _) => &call.attrs,
        Stmt::Expr(Expr::MethodCall(call), _) => &call.attrs,
        _ => &[],
    }
}
