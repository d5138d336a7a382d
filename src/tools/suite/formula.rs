//! Formulas, such as `exp(-x^2) / side`.

use scrutineer_host::Unknown;

use super::number::Number;

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 64;

/// An operation has a second function for integers, which gives `None` if its result is not one.
#[derive(Clone, Copy, Debug)]
enum Op {
    Number(Number),
    Variable(usize),
    Unary(fn(f64) -> f64, fn(i128) -> Option<i128>),
    Binary(fn(f64, f64) -> f64, fn(i128, i128) -> Option<i128>),
}

/// Returns the smaller number. Unlike `f64::min`, it does not drop NaN.
pub(super) fn min_or_nan(a: f64, b: f64) -> f64 {
    if a < b || a.is_nan() { a } else { b }
}

/// Returns the larger number. Unlike `f64::max`, it does not drop NaN.
pub(super) fn max_or_nan(a: f64, b: f64) -> f64 {
    if a > b || a.is_nan() { a } else { b }
}

/// Raises `base` to a power. Unlike `f64::powf`, it does not make 1 of NaN^0 and 1^NaN.
fn power_or_nan(base: f64, exponent: f64) -> f64 {
    if base.is_nan() || exponent.is_nan() { f64::NAN } else { base.powf(exponent) }
}

fn integer_power(base: i128, exponent: i128) -> Option<i128> {
    base.checked_pow(exponent.try_into().ok()?)
}

fn integer_quotient(dividend: i128, divisor: i128) -> Option<i128> {
    (dividend.checked_rem(divisor)? == 0).then(|| dividend / divisor)
}

const FUNCTIONS: &[(&str, Op)] = &[
    ("abs", Op::Unary(f64::abs, i128::checked_abs)),
    ("acos", Op::Unary(f64::acos, |_| None)),
    ("asin", Op::Unary(f64::asin, |_| None)),
    ("atan", Op::Unary(f64::atan, |_| None)),
    ("atan2", Op::Binary(f64::atan2, |_, _| None)),
    ("ceil", Op::Unary(f64::ceil, Some)),
    ("cos", Op::Unary(f64::cos, |_| None)),
    ("exp", Op::Unary(f64::exp, |_| None)),
    ("floor", Op::Unary(f64::floor, Some)),
    ("ln", Op::Unary(f64::ln, |_| None)),
    ("max", Op::Binary(max_or_nan, |a, b| Some(a.max(b)))),
    ("min", Op::Binary(min_or_nan, |a, b| Some(a.min(b)))),
    ("sin", Op::Unary(f64::sin, |_| None)),
    ("sqrt", Op::Unary(f64::sqrt, |_| None)),
    ("tan", Op::Unary(f64::tan, |_| None)),
    ("tanh", Op::Unary(f64::tanh, |_| None)),
];

const SUM_OPERATORS: &[Operator] = &[
    ('+', Op::Binary(|a, b| a + b, i128::checked_add)),
    ('-', Op::Binary(|a, b| a - b, i128::checked_sub)),
];
const PRODUCT_OPERATORS: &[Operator] = &[
    ('*', Op::Binary(|a, b| a * b, i128::checked_mul)),
    ('/', Op::Binary(|a, b| a / b, integer_quotient)),
    ('%', Op::Binary(f64::rem_euclid, i128::checked_rem_euclid)),
];

/// A formula in postfix order.
#[derive(Clone, Debug, Default)]
pub(super) struct Formula {
    ops: Vec<Op>,
    pub(super) variables: Vec<String>,
}

impl Formula {
    pub(super) fn of(number: Number) -> Self {
        Self { ops: vec![Op::Number(number)], variables: Vec::new() }
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("the formula is past the limit of {MAX_BYTES} bytes"));
        }
        let mut parser = Parser { rest: text, depth: 0, formula: Self::default() };
        if let Err(cause) = parser.whole() {
            let parsed = &text[..text.len() - parser.rest.trim_start().len()];
            let letter = parsed.chars().count() + 1;
            return Err(format!("at letter {letter} of the formula, {cause}"));
        }
        Ok(parser.formula)
    }

    /// Computes the formula, given a value for each of its `variables`.
    pub(super) fn evaluate(&self, values: &[Number]) -> Number {
        let mut stack: Vec<Number> = Vec::new();
        for op in &self.ops {
            let mut take = || stack.pop().expect("the parser put each operand first");
            let value = match *op {
                Op::Number(number) => number,
                Op::Variable(index) => values[index],
                Op::Unary(of_real, of_integer) => {
                    let Number { real, integer } = take();
                    Number { real: of_real(real), integer: integer.and_then(of_integer) }
                }
                Op::Binary(of_reals, of_integers) => {
                    let right = take();
                    let left = take();
                    let integers = left.integer.zip(right.integer);
                    let integer = integers.and_then(|(left, right)| of_integers(left, right));
                    Number { real: of_reals(left.real, right.real), integer }
                }
            };
            stack.push(value);
        }
        stack[0]
    }
}

/// A recursive-descent parser, with a method for each level of precedence.
struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    formula: Formula,
}

type Parsed = Result<(), String>;
type Operator = (char, Op);

impl<'a> Parser<'a> {
    /// Consumes `sign` if it comes next, and tells whether it did.
    fn takes(&mut self, sign: char) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(sign) else { return false };
        self.rest = rest;
        true
    }

    fn expect(&mut self, sign: char) -> Parsed {
        if self.takes(sign) { Ok(()) } else { Err(format!("expected `{sign}`")) }
    }

    /// Parses all of the text.
    fn whole(&mut self) -> Parsed {
        self.sum()?;
        if self.rest.trim().is_empty() { Ok(()) } else { Err("expected an operator".to_owned()) }
    }

    /// Parses operands that are joined by `operators`, which group from the left.
    fn chain(&mut self, operand: fn(&mut Self) -> Parsed, operators: &[Operator]) -> Parsed {
        operand(self)?;
        while let Some(&(_, op)) = operators.iter().find(|(sign, _)| self.takes(*sign)) {
            operand(self)?;
            self.formula.ops.push(op);
        }
        Ok(())
    }

    fn sum(&mut self) -> Parsed {
        self.chain(Self::product, SUM_OPERATORS)
    }

    fn product(&mut self) -> Parsed {
        self.chain(Self::signed, PRODUCT_OPERATORS)
    }

    /// A sign binds less tightly than a power, so `-x^2` is `-(x^2)`.
    fn signed(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it is nested past the limit of {MAX_DEPTH}"));
        }
        if self.takes('-') {
            self.signed()?;
            self.formula.ops.push(Op::Unary(|value| -value, i128::checked_neg));
        } else if self.takes('+') {
            self.signed()?;
        } else {
            self.atom()?;
            if self.takes('^') {
                self.signed()?;
                self.formula.ops.push(Op::Binary(power_or_nan, integer_power));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Parses a number, a variable, a call, or a formula in brackets.
    fn atom(&mut self) -> Parsed {
        if self.takes('(') {
            self.sum()?;
            return self.expect(')');
        }
        let (word, rest) = split_word(self.rest.trim_start());
        if word.is_empty() {
            return Err("expected a number, a name or `(`".to_owned());
        }
        let op = if starts_as_number(word) {
            Op::Number(parse_number(word).ok_or_else(|| format!("`{word}` is no number"))?)
        } else if rest.trim_start().starts_with('(') {
            return self.call(word, rest);
        } else {
            self.formula.variables.push(word.to_owned());
            Op::Variable(self.formula.variables.len() - 1)
        };
        self.rest = rest;
        self.formula.ops.push(op);
        Ok(())
    }

    /// Parses a call of the function `name`, whose arguments start `rest`.
    fn call(&mut self, name: &str, rest: &'a str) -> Parsed {
        let Some(&(_, op)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            let known = FUNCTIONS.iter().map(|&(known, _)| known);
            return Err(Unknown::new("function", name, known).to_string());
        };
        self.rest = rest;
        self.expect('(')?;
        self.sum()?;
        if let Op::Binary(..) = op {
            self.expect(',')?;
            self.sum()?;
        }
        self.formula.ops.push(op);
        self.expect(')')
    }
}

fn parse_number(word: &str) -> Option<Number> {
    match word.parse() {
        Ok(integer) => Some(Number::integer(integer)),
        Err(_) => word.parse().ok().map(Number::whole_if_possible),
    }
}

fn starts_as_number(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_digit() || letter == '.')
}

/// Splits `text` after the name or number that it starts with.
fn split_word(text: &str) -> (&str, &str) {
    let is_number = starts_as_number(text);
    for (offset, letter) in text.char_indices() {
        let belongs = match letter {
            '.' | '_' => true,
            // Only an exponent has a sign.
            '+' | '-' => is_number && text[..offset].ends_with(['e', 'E']),
            _ => letter.is_alphanumeric(),
        };
        if !belongs {
            return text.split_at(offset);
        }
    }
    (text, "")
}
