//! Reads the text of a module.

mod function;
pub(super) mod syntax;
mod tokens;
mod variable;

use std::collections::HashMap;
use std::fmt;

use function::FunctionParser;
use syntax::{Location, Space, Syntax};
use tokens::Tokens;
use variable::Attributes;

/// Why some text is not PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The line of the text, counted from 1.
    pub line: u32,
    /// What is wrong there.
    pub cause: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} of the PTX: {}", self.line, self.cause)
    }
}

impl std::error::Error for ParseError {}

pub(super) fn parse(text: &str) -> Result<Syntax, ParseError> {
    let mut parser = Parser::default();
    let tokens = &mut Tokens::new(text);
    tokens.expect(".version")?;
    tokens.take();
    while !tokens.peek().is_empty() {
        parser.statement(tokens)?;
    }
    Ok(parser.syntax)
}

/// A file's number, a line and a column.
type Position = [u32; 3];

#[derive(Default)]
struct Parser {
    syntax: Syntax,
    /// The index of the latest location at each position.
    latest_at: HashMap<Position, usize>,
}

impl Parser {
    fn statement(&mut self, tokens: &mut Tokens<'_>) -> Result<(), ParseError> {
        let is_external = tokens.take_if(".extern");
        let directive = tokens.peek();
        if let Some(space) = directive.strip_prefix('.').and_then(Space::named) {
            tokens.take();
            let attributes = Attributes::read(tokens)?;
            for mut variable in tokens.list(|tokens| attributes.variable(tokens, space))? {
                variable.is_external = is_external;
                self.syntax.variables.insert(variable.name.clone(), variable);
            }
            return tokens.expect(";");
        }
        let not_a_directive = tokens.unexpected("a directive");
        match tokens.take() {
            ".visible" | ".weak" | ".common" => {}
            ".target" => drop(tokens.list(Tokens::name)?),
            ".address_size" if tokens.take_if("64") => {}
            ".address_size" => return Err(tokens.error("only addresses of 64 bits are supported")),
            ".file" => self.file(tokens)?,
            ".section" => tokens.skip_past("}")?,
            ".pragma" | ".alias" | ".tex" => tokens.skip_past(";")?,
            ".entry" | ".func" => {
                let is_entry = directive == ".entry";
                if let Some((name, function)) = FunctionParser::parse(self, tokens, is_entry)? {
                    self.syntax.functions.insert(name.to_owned(), function);
                }
            }
            _ => return Err(not_a_directive),
        }
        Ok(())
    }

    fn file(&mut self, tokens: &mut Tokens<'_>) -> Result<(), ParseError> {
        let number = tokens.number()?;
        self.syntax.files.insert(number, tokens.take().trim_matches('"').to_owned());
        // A time and a size may follow.
        while tokens.take_if(",") {
            tokens.take();
        }
        Ok(())
    }

    /// Reads what follows `.loc`, and gives the index of that location.
    fn location(&mut self, tokens: &mut Tokens<'_>) -> Result<usize, ParseError> {
        let position = read_position(tokens)?;
        let mut inlined_at = None;
        while tokens.take_if(",") {
            if tokens.take_if("inlined_at") {
                inlined_at = self.latest_at.get(&read_position(tokens)?).copied();
            } else {
                tokens.expect("function_name")?;
                tokens.take();
                variable::addend(tokens)?;
            }
        }
        let [file, line, _] = position;
        let index = self.syntax.locations.len();
        self.syntax.locations.push(Location { file, line, inlined_at });
        self.latest_at.insert(position, index);
        Ok(index)
    }
}

fn read_position(tokens: &mut Tokens<'_>) -> Result<Position, ParseError> {
    Ok([tokens.number()?, tokens.number()?, tokens.number()?])
}
