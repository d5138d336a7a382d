//! What a scan learns from one file, be it Rust or Markdown.

use super::reader::Reader;
use super::rules::{Rule, Violation};
use super::types::{Definitions, Scope};
use super::{documents, nesting};

/// What one file holds.
#[derive(Default)]
pub(super) struct Facts {
    /// The scope of the file's own code. Markdown has none.
    pub(super) source: Option<Scope>,
    /// The scope of each code block.
    pub(super) blocks: Vec<Scope>,
    /// The names of the test modules that have files of their own.
    pub(super) test_modules: Vec<String>,
    /// The violations that do not depend on other files.
    local_violations: Vec<Violation>,
}

impl Facts {
    pub(super) fn of_rust(text: &str) -> syn::Result<Self> {
        let file = syn::parse2(nesting::tokens(without_shebang(text))?)?;
        let reading = Reader::read_file(&file);
        let mut facts = Self {
            source: Some(reading.scope),
            blocks: Vec::new(),
            test_modules: reading.test_modules,
            local_violations: reading.violations,
        };
        for comment in documents::join_comments(reading.doc_lines) {
            facts.add_markdown(&comment.text, comment.lines_before);
        }
        Ok(facts)
    }

    pub(super) fn of_markdown(text: &str) -> Self {
        let mut facts = Self::default();
        facts.add_markdown(text, 0);
        facts
    }

    fn add_markdown(&mut self, text: &str, lines_before: usize) {
        for block in documents::code_blocks(text) {
            // A block may be no Rust at all.
            let Ok(tokens) = nesting::tokens(&block.text) else { continue };
            let reading = Reader::read_fragment(tokens, lines_before + block.lines_before);
            self.blocks.push(reading.scope);
            self.test_modules.extend(reading.test_modules);
            self.local_violations.extend(reading.violations);
        }
    }

    /// Returns all of the file's violations, in the order of their lines.
    pub(super) fn violations<'a>(&'a self, definitions: &Definitions<'a>) -> Vec<Violation> {
        let mut violations = self.local_violations.clone();
        if let Some(source) = &self.source {
            violations.extend(mutable_statics(source, definitions));
        }
        for block in &self.blocks {
            violations.extend(mutable_statics(block, definitions));
        }
        violations.sort();
        violations.dedup();
        violations
    }
}

/// Removes a shebang, which has no tokens. Its newline stays, so that lines keep their numbers.
fn without_shebang(text: &str) -> &str {
    if text.starts_with("#!/") { text.trim_start_matches(|letter| letter != '\n') } else { text }
}

/// Finds the statics whose types can change through a shared reference.
fn mutable_statics<'a>(scope: &'a Scope, definitions: &Definitions<'a>) -> Vec<Violation> {
    let mut violations = Vec::new();
    for item in &scope.statics {
        if let Some(part) = definitions.mutable_part(&item.parts, scope) {
            let message = format!("the static `{}` can change, through its `{part}`", item.name);
            violations.push(Violation { line: item.line, rule: Rule::MutableStatic, message });
        }
    }
    violations
}
