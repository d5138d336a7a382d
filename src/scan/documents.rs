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

/// Each block that is Rust or names no language, with the number of lines before it.
pub(super) fn code_blocks(markdown: &str) -> Vec<(usize, String)> {
    let (mut blocks, mut open) = (Vec::new(), None::<(Option<usize>, String)>);
    let (mut counted, mut lines) = (0, 0);
    for (event, place) in Parser::new(markdown).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(kind)), _) => open = is_rust(&kind).then(Default::default),
            (Event::Text(text), Some((before, code))) => {
                lines += markdown[counted..place.start].matches('\n').count();
                counted = place.start;
                before.get_or_insert(lines);
                code.push_str(&text);
            }
            (Event::End(TagEnd::CodeBlock), _) => {
                blocks.extend(
                    open.take().and_then(|(before, code)| Some((before?, unhidden(&code)))),
                );
            }
            _ => {}
        }
    }
    blocks
}

fn is_rust(kind: &CodeBlockKind<'_>) -> bool {
    let CodeBlockKind::Fenced(tags) = kind else { return true };
    let tag = tags.split([',', ' ']).next().unwrap_or_default().to_lowercase();
    tag.is_empty() || RUST_TAGS.contains(&tag.trim_end_matches(char::is_numeric))
}

fn unhidden(code: &str) -> String {
    let lines = code
        .lines()
        .map(str::trim)
        .map(|line| if line == "#" { "" } else { line.strip_prefix("# ").unwrap_or(line) });
    Vec::from_iter(lines).join("\n")
}

/// The lines of doc comments, each with its number, as documents with the number of lines before
/// each.
pub(super) fn of_comments(mut lines: Vec<(usize, String)>) -> Vec<(usize, String)> {
    lines.sort();
    let comments = lines.chunk_by(|(above, _), (below, _)| above + 1 == *below);
    let text = |comment: &[(usize, String)]| {
        textwrap::dedent(&String::from_iter(comment.iter().map(|(_, line)| format!("{line}\n"))))
    };
    comments.map(|comment| (comment[0].0 - 1, text(comment))).collect()
}
