//! Formulas, such as `exp(-x^2) / side`.

const MOST_BYTES: usize = 4096;
const MOST_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug)]
enum Op {
    Number(f64),
    Variable(usize),
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

/// Unlike `f64::min`, it does not drop NaN.
pub(super) fn least(a: f64, b: f64) -> f64 {
    if a < b || a.is_nan() { a } else { b }
}

pub(super) fn greatest(a: f64, b: f64) -> f64 {
    -least(-a, -b)
}

const FUNCTIONS: &[(&str, Op)] = &[
    ("abs", Op::Unary(f64::abs)),
    ("acos", Op::Unary(f64::acos)),
    ("asin", Op::Unary(f64::asin)),
    ("atan", Op::Unary(f64::atan)),
    ("atan2", Op::Binary(f64::atan2)),
    ("ceil", Op::Unary(f64::ceil)),
    ("cos", Op::Unary(f64::cos)),
    ("exp", Op::Unary(f64::exp)),
    ("floor", Op::Unary(f64::floor)),
    ("ln", Op::Unary(f64::ln)),
    ("max", Op::Binary(greatest)),
    ("min", Op::Binary(least)),
    ("sin", Op::Unary(f64::sin)),
    ("sqrt", Op::Unary(f64::sqrt)),
    ("tan", Op::Unary(f64::tan)),
    ("tanh", Op::Unary(f64::tanh)),
];

/// A formula in postfix order.
#[derive(Clone, Debug, Default)]
pub(super) struct Formula {
    ops: Vec<Op>,
    pub(super) variables: Vec<String>,
}

impl Formula {
    pub(super) fn of(number: f64) -> Self {
        Self { ops: vec![Op::Number(number)], variables: Vec::new() }
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("the formula is past the limit of {MOST_BYTES} bytes"));
        }
        let mut parser = Parser { rest: text, depth: 0, formula: Self::default() };
        let parsed = parser.sum().and_then(|()| {
            if parser.rest.trim().is_empty() {
                Ok(())
            } else {
                Err("expected an operator".to_owned())
            }
        });
        let letter = text[..text.len() - parser.rest.trim_start().len()].chars().count() + 1;
        parsed
            .map(|()| parser.formula)
            .map_err(|cause| format!("at letter {letter} of the formula, {cause}"))
    }

    /// `values` are those of its variables.
    pub(super) fn evaluate(&self, values: &[f64]) -> f64 {
        let mut stack = Vec::new();
        for op in &self.ops {
            let mut take = || stack.pop().expect("the parser put each operand first");
            let value = match *op {
                Op::Number(number) => number,
                Op::Variable(index) => values[index],
                Op::Unary(function) => function(take()),
                Op::Binary(function) => {
                    let right = take();
                    function(take(), right)
                }
            };
            stack.push(value);
        }
        stack[0]
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    formula: Formula,
}

type Parsed = Result<(), String>;
type Operator = (char, fn(f64, f64) -> f64);

impl<'a> Parser<'a> {
    fn takes(&mut self, sign: char) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, sign: char) -> Parsed {
        if self.takes(sign) { Ok(()) } else { Err(format!("expected `{sign}`")) }
    }

    fn chain(&mut self, operand: fn(&mut Self) -> Parsed, operators: &[Operator]) -> Parsed {
        operand(self)?;
        while let Some(&(_, function)) = operators.iter().find(|(sign, _)| self.takes(*sign)) {
            operand(self)?;
            self.formula.ops.push(Op::Binary(function));
        }
        Ok(())
    }

    fn sum(&mut self) -> Parsed {
        self.chain(Self::product, &[('+', |a, b| a + b), ('-', |a, b| a - b)])
    }

    fn product(&mut self) -> Parsed {
        self.chain(
            Self::signed,
            &[('*', |a, b| a * b), ('/', |a, b| a / b), ('%', f64::rem_euclid)],
        )
    }

    /// A sign binds less tightly than a power, so `-x^2` is `-(x^2)`.
    fn signed(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(format!("it is nested past the limit of {MOST_DEPTH}"));
        }
        if self.takes('-') {
            self.signed()?;
            self.formula.ops.push(Op::Unary(|it| -it));
        } else if self.takes('+') {
            self.signed()?;
        } else {
            self.atom()?;
            if self.takes('^') {
                self.signed()?;
                // `powf` makes 1 of NaN^0 and 1^NaN.
                self.formula.ops.push(Op::Binary(|a, b| {
                    if a.is_nan() || b.is_nan() { f64::NAN } else { a.powf(b) }
                }));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn atom(&mut self) -> Parsed {
        if self.takes('(') {
            return self.sum().and_then(|()| self.expect(')'));
        }
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|it: char| it.is_ascii_digit() || it == '.');
        let belongs = |&(at, it): &(usize, char)| {
            it.is_alphanumeric()
                || "._".contains(it)
                || is_number && "+-".contains(it) && text[..at].ends_with(['e', 'E'])
        };
        let (word, rest) = text
            .split_at(text.char_indices().find(|it| !belongs(it)).map_or(text.len(), |it| it.0));
        let op = match word {
            "" => return Err("expected a number, a name or `(`".to_owned()),
            _ if is_number => {
                Op::Number(word.parse().map_err(|_| format!("`{word}` is no number"))?)
            }
            _ if rest.trim_start().starts_with('(') => return self.call(word, rest),
            _ => {
                self.formula.variables.push(word.to_owned());
                Op::Variable(self.formula.variables.len() - 1)
            }
        };
        self.rest = rest;
        self.formula.ops.push(op);
        Ok(())
    }

    fn call(&mut self, name: &str, rest: &'a str) -> Parsed {
        let unknown = || {
            scrutineer_host::Unknown::new("function", name, FUNCTIONS.iter().map(|it| it.0))
                .to_string()
        };
        let &(_, op) = FUNCTIONS.iter().find(|it| it.0 == name).ok_or_else(unknown)?;
        self.rest = rest;
        self.expect('(').and_then(|()| self.sum())?;
        if let Op::Binary(_) = op {
            self.expect(',').and_then(|()| self.sum())?;
        }
        self.formula.ops.push(op);
        self.expect(')')
    }
}
