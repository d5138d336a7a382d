//! Reads an entry or a function, and finds out what each name in it means.

use std::collections::HashMap;

use super::syntax::{Function, Instruction, Label, Operand, Scope, Space};
use super::tokens::Tokens;
use super::variable::{Attributes, addend, literal};
use super::{ParseError, Parser};

const MAX_REGISTERS: usize = 1 << 22;
const MAX_NESTING: usize = 200;

/// The names that one pair of braces declares.
#[derive(Default)]
struct Names<'t> {
    /// The index of its [`Scope`].
    scope: usize,
    single: HashMap<String, Operand>,
    /// For a declaration such as `%r<9>`, the indices of its registers.
    numbered: HashMap<&'t str, std::ops::Range<usize>>,
    /// Where the next parameter goes. Those of calls that have ended are overwritten.
    parameter_offset: usize,
}

impl Names<'_> {
    fn find(&self, name: &str) -> Option<Operand> {
        let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
        let numbered = || self.numbered.get(stem)?.clone().nth(name[stem.len()..].parse().ok()?);
        numbered().map(Operand::Register).or_else(|| self.single.get(name).cloned())
    }
}

pub(super) struct FunctionParser<'p, 't> {
    module: &'p mut Parser,
    function: Function,
    /// The braces that are open, from the outermost.
    open: Vec<Names<'t>>,
    location: Option<usize>,
}

impl<'p, 't> FunctionParser<'p, 't> {
    /// Reads what follows `.entry` or `.func`. A declaration with no body gives `None`.
    pub(super) fn parse(
        module: &'p mut Parser,
        tokens: &mut Tokens<'t>,
        is_entry: bool,
    ) -> Result<Option<(&'t str, Function)>, ParseError> {
        let scopes = vec![Scope::default()];
        let function = Function { is_entry, line: tokens.line, scopes, ..Function::default() };
        let mut parser = Self { module, function, open: vec![Names::default()], location: None };
        if !is_entry {
            parser.function.results = parser.parameters(tokens)?;
        }
        let name = tokens.name()?;
        parser.function.parameters = parser.parameters(tokens)?;
        parser.directives(tokens)?;
        if tokens.take_if(";") {
            return Ok(None);
        }
        tokens.expect("{")?;
        while !parser.open.is_empty() {
            parser.statement(tokens)?;
        }
        Ok(Some((name, parser.function)))
    }

    fn innermost(&mut self) -> &mut Names<'t> {
        self.open.last_mut().expect("statements are read only within braces")
    }

    fn parameters(&mut self, tokens: &mut Tokens<'t>) -> Result<Vec<Operand>, ParseError> {
        if !tokens.take_if("(") || tokens.take_if(")") {
            return Ok(Vec::new());
        }
        let parameters = tokens.list(|tokens| {
            if tokens.take_if(".reg") {
                let attributes = Attributes::read(tokens)?;
                return self.register(tokens, &attributes);
            }
            tokens.expect(".param")?;
            let attributes = Attributes::read(tokens)?;
            self.variable(tokens, &attributes, Space::Parameter)
        })?;
        tokens.expect(")")?;
        Ok(parameters)
    }

    /// Reads the directives between the parameters and the body.
    fn directives(&mut self, tokens: &mut Tokens<'t>) -> Result<(), ParseError> {
        while tokens.peek().starts_with('.') {
            match tokens.take() {
                ".maxntid" => self.function.max_threads = Some(read_sides(tokens)?),
                ".reqntid" => self.function.required_threads = Some(read_sides(tokens)?),
                ".minnctapersm" | ".maxnctapersm" | ".maxnreg" => drop(tokens.number()?),
                ".pragma" => tokens.skip_past(";")?,
                ".noreturn" => {}
                other => {
                    self.function.unsupported = Some(other.to_owned());
                    while literal(tokens)?.is_some() && tokens.take_if(",") {}
                }
            }
        }
        Ok(())
    }

    fn statement(&mut self, tokens: &mut Tokens<'t>) -> Result<(), ParseError> {
        if tokens.take_if("{") {
            return self.open_scope(tokens);
        }
        if tokens.take_if("}") {
            self.open.pop();
            return Ok(());
        }
        let Some(directive) = tokens.peek().strip_prefix('.') else {
            return self.label_or_instruction(tokens);
        };
        tokens.take();
        match (directive, Space::named(directive)) {
            ("loc", _) => {
                self.location = Some(self.module.location(tokens)?);
                return Ok(());
            }
            ("file", _) => return self.module.file(tokens),
            ("reg", _) => {
                let attributes = Attributes::read(tokens)?;
                tokens.list(|tokens| self.register(tokens, &attributes))?;
            }
            (_, Some(space)) => {
                let attributes = Attributes::read(tokens)?;
                tokens.list(|tokens| self.variable(tokens, &attributes, space))?;
            }
            // The other two describe an indirect call, which is refused where it is made.
            ("pragma" | "callprototype" | "calltargets", _) => return tokens.skip_past(";"),
            _ => {
                self.function.unsupported = Some(format!(".{directive}"));
                return tokens.skip_past(";");
            }
        }
        tokens.expect(";")
    }

    fn open_scope(&mut self, tokens: &Tokens<'t>) -> Result<(), ParseError> {
        if self.open.len() == MAX_NESTING {
            return Err(tokens.error(format!("braces are nested over {MAX_NESTING} deep")));
        }
        let Names { scope: parent, parameter_offset, .. } = *self.innermost();
        let scope = self.function.scopes.len();
        self.function.scopes.push(Scope { parent: Some(parent), ..Scope::default() });
        self.open.push(Names { scope, parameter_offset, ..Names::default() });
        Ok(())
    }

    /// Declares one register, or a numbered run of them. Gives the first.
    fn register(
        &mut self,
        tokens: &mut Tokens<'t>,
        attributes: &Attributes,
    ) -> Result<Operand, ParseError> {
        let name = tokens.name()?;
        let first = self.function.registers.len();
        let mut end = first + 1;
        if tokens.take_if("<") {
            end = first + (tokens.number()? as usize).max(1);
            tokens.expect(">")?;
            self.innermost().numbered.insert(name, first..end);
        } else {
            self.innermost().single.insert(name.to_owned(), Operand::Register(first));
        }
        if end > MAX_REGISTERS {
            return Err(tokens.error(format!("a function has over {MAX_REGISTERS} registers")));
        }
        self.function.registers.resize(end, attributes.ty.filter(|_| attributes.lanes == 1));
        Ok(Operand::Register(first))
    }

    fn variable(
        &mut self,
        tokens: &mut Tokens<'t>,
        attributes: &Attributes,
        space: Space,
    ) -> Result<Operand, ParseError> {
        let mut variable = attributes.variable(tokens, space)?;
        let name = variable.name.clone();
        if space == Space::Parameter {
            variable.offset =
                self.innermost().parameter_offset.next_multiple_of(variable.alignment);
            let end = variable.offset + variable.bytes;
            self.innermost().parameter_offset = end;
            self.function.parameter_bytes = self.function.parameter_bytes.max(end);
        }
        let operand = if matches!(space, Space::Global | Space::Constant) {
            // It outlives a call, so the module keeps it, under a name that no other can have.
            let unique = format!("{name} {}", self.module.syntax.variables.len());
            self.module.syntax.variables.insert(unique.clone(), variable);
            Operand::Name(unique.into())
        } else {
            self.function.variables.push(variable);
            Operand::Variable(self.function.variables.len() - 1)
        };
        self.innermost().single.insert(name, operand.clone());
        Ok(operand)
    }

    fn label_or_instruction(&mut self, tokens: &mut Tokens<'t>) -> Result<(), ParseError> {
        let line = tokens.line;
        let scope = self.innermost().scope;
        let guard = if tokens.take_if("@") { Some(self.single(tokens)?) } else { None };
        let name = tokens.name()?;
        if guard.is_none() && tokens.take_if(":") {
            let mut label = Label::Instruction(self.function.instructions.len());
            if tokens.take_if(".branchtargets") {
                label = Label::Targets(tokens.list(|tokens| tokens.name().map(str::to_owned))?);
                tokens.expect(";")?;
            }
            self.function.scopes[scope].labels.insert(name.to_owned(), label);
            return Ok(());
        }

        let mut operands = Vec::new();
        if tokens.peek() != ";" {
            operands = tokens.list(|tokens| self.operand(tokens)).unwrap_or_default();
            if operands.is_empty() || tokens.peek() != ";" {
                operands = vec![Operand::Unknown];
            }
        }
        tokens.skip_past(";")?;
        let location = self.location;
        let instruction = Instruction { guard, name: name.into(), operands, scope, line, location };
        self.function.instructions.push(instruction);
        Ok(())
    }

    fn operand(&self, tokens: &mut Tokens<'t>) -> Result<Operand, ParseError> {
        if tokens.take_if("[") {
            let address = self.single(tokens)?;
            tokens.expect("]")?;
            return Ok(Operand::Address(Box::new(address)));
        }
        if tokens.take_if("{") {
            return Ok(Operand::Vector(self.singles_until(tokens, "}")?));
        }
        if tokens.take_if("(") {
            return Ok(Operand::List(self.singles_until(tokens, ")")?));
        }
        let first = self.single(tokens)?;
        if tokens.take_if("|") {
            return Ok(Operand::Pair(Box::new([first, self.single(tokens)?])));
        }
        Ok(first)
    }

    fn singles_until(
        &self,
        tokens: &mut Tokens<'t>,
        end: &str,
    ) -> Result<Vec<Operand>, ParseError> {
        if tokens.take_if(end) {
            return Ok(Vec::new());
        }
        let singles = tokens.list(|tokens| self.single(tokens))?;
        tokens.expect(end)?;
        Ok(singles)
    }

    /// Reads an operand that is no list.
    fn single(&self, tokens: &mut Tokens<'t>) -> Result<Operand, ParseError> {
        if let Some(literal) = literal(tokens)? {
            return Ok(literal);
        }
        let is_negated = tokens.take_if("!");
        let name = tokens.name()?;
        let declared = self.open.iter().rev().find_map(|names| names.find(name));
        let operand = match declared {
            Some(operand) => operand,
            None if name == "_" => Operand::Ignored,
            None => Operand::Name(name.into()),
        };
        if is_negated {
            return Ok(Operand::Not(Box::new(operand)));
        }
        Ok(match addend(tokens)? {
            Some(addend) => Operand::Offset(Box::new(operand), addend),
            None => operand,
        })
    }
}

/// Reads up to three sides of a block.
fn read_sides(tokens: &mut Tokens<'_>) -> Result<[u32; 3], ParseError> {
    let given = tokens.list(Tokens::number)?;
    Ok([0, 1, 2].map(|side| given.get(side).copied().unwrap_or(1)))
}
