//! Finds the Rust code that a reader would copy from a document.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// What rustdoc accepts in place of a language.
const RUST_TAGS: [&str; 9] = [
    "rust",
    "rs",
    "no_run",
    "ignore",
    "should_panic",
    "compile_fail",
    "test_harness",
    "standalone_crate",
    "edition",
];

/// A part of a file: a code block, or a doc comment.
pub(super) struct Excerpt {
    pub(super) lines_before: usize,
    pub(super) text: String,
}

/// Returns each block of `markdown` that is Rust or names no language.
pub(super) fn code_blocks(markdown: &str) -> Vec<Excerpt> {
    let mut blocks = Vec::new();
    let mut counted_bytes = 0;
    let mut lines_before = 0;
    let mut events = Parser::new(markdown).into_offset_iter();
    while let Some((event, _)) = events.next() {
        if !matches!(event, Event::Start(Tag::CodeBlock(kind)) if is_rust(&kind)) {
            continue;
        }
        let mut start = None;
        let mut code = String::new();
        for (event, place) in events.by_ref() {
            match event {
                Event::Text(text) => {
                    start.get_or_insert(place.start);
                    code.push_str(&text);
                }
                Event::End(TagEnd::CodeBlock) => break,
                _ => {}
            }
        }
        let Some(start) = start else { continue };
        lines_before += markdown[counted_bytes..start].matches('\n').count();
        counted_bytes = start;
        blocks.push(Excerpt { lines_before, text: unhidden(&code) });
    }
    blocks
}

fn is_rust(kind: &CodeBlockKind<'_>) -> bool {
    let CodeBlockKind::Fenced(tags) = kind else { return true };
    let tag = tags.split([',', ' ']).next().unwrap_or_default().to_lowercase();
    tag.is_empty() || RUST_TAGS.contains(&tag.trim_end_matches(char::is_numeric))
}

/// Removes the `#` with which rustdoc hides a line.
fn unhidden(code: &str) -> String {
    let mut lines = Vec::new();
    for line in code.lines().map(str::trim) {
        lines.push(if line == "#" { "" } else { line.strip_prefix("# ").unwrap_or(line) });
    }
    lines.join("\n")
}

/// One line of a doc comment. Lines sort by their numbers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DocLine {
    number: usize,
    text: String,
}

impl DocLine {
    /// Splits the text of a `doc` attribute into lines, without the stars of a block comment.
    pub(super) fn split(doc: &str, first_line: usize) -> Vec<Self> {
        let is_block_comment = doc.contains('\n');
        let mut lines = Vec::new();
        for (number, mut line) in (first_line..).zip(doc.split('\n')) {
            if is_block_comment && let Some(rest) = line.trim_start().strip_prefix('*') {
                line = rest;
            }
            lines.push(Self { number, text: line.to_owned() });
        }
        lines
    }
}

/// Joins each run of consecutive lines into one Markdown document.
pub(super) fn join_comments(mut lines: Vec<DocLine>) -> Vec<Excerpt> {
    lines.sort();
    let mut comments = Vec::new();
    for run in lines.chunk_by(|above, below| above.number + 1 == below.number) {
        let text: String = run.iter().map(|line| format!("{}\n", line.text)).collect();
        comments.push(Excerpt { lines_before: run[0].number - 1, text: textwrap::dedent(&text) });
    }
    comments
}
