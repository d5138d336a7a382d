//! PTX as it is written. Nothing here knows what an instruction does.

use std::collections::HashMap;

use crate::engine::types::Type;

/// A whole file.
#[derive(Default)]
pub(in crate::engine) struct Syntax {
    pub(in crate::engine) variables: HashMap<String, Variable>,
    /// The entries and the functions that have a body.
    pub(in crate::engine) functions: HashMap<String, Function>,
    /// The source files, by their numbers.
    pub(in crate::engine) files: HashMap<u32, String>,
    pub(in crate::engine) locations: Vec<Location>,
}

/// A line of a source file.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Location {
    pub(in crate::engine) file: u32,
    pub(in crate::engine) line: u32,
    /// The index of the earlier location whose call was replaced by this code.
    pub(in crate::engine) inlined_at: Option<usize>,
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine) enum Space {
    Global,
    Constant,
    Shared,
    Local,
    Parameter,
}

impl Space {
    /// The space with this name, which has no dot.
    pub(in crate::engine) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Constant,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            _ => return None,
        })
    }
}

pub(in crate::engine) struct Variable {
    pub(in crate::engine) name: String,
    pub(in crate::engine) space: Space,
    pub(in crate::engine) bytes: usize,
    pub(in crate::engine) alignment: usize,
    /// Whether it is only declared here. A launch gives such a shared array its size.
    pub(in crate::engine) is_external: bool,
    /// Whether it has a type or a first value that the emulator cannot make.
    pub(in crate::engine) is_unsupported: bool,
    /// Its first bytes. The rest are zeros.
    pub(in crate::engine) initial: Vec<u8>,
    pub(in crate::engine) pointers: Vec<Pointer>,
    /// For a parameter, where it lies among those of its function.
    pub(in crate::engine) offset: usize,
}

/// Some bytes of the address of one variable, in the first value of another.
pub(in crate::engine) struct Pointer {
    pub(in crate::engine) target: String,
    pub(in crate::engine) addend: i64,
    /// The bytes of the value that it fills.
    pub(in crate::engine) at: std::ops::Range<usize>,
    /// The bits of the address that are left out at its low end.
    pub(in crate::engine) shift: u32,
}

#[derive(Default)]
pub(in crate::engine) struct Function {
    pub(in crate::engine) is_entry: bool,
    /// The line of the PTX at which it starts.
    pub(in crate::engine) line: u32,
    /// Each is a variable or a register.
    pub(in crate::engine) parameters: Vec<Operand>,
    pub(in crate::engine) results: Vec<Operand>,
    /// The most bytes that its own parameters and those of its calls take at one time.
    pub(in crate::engine) parameter_bytes: usize,
    pub(in crate::engine) max_threads: Option<[u32; 3]>,
    pub(in crate::engine) required_threads: Option<[u32; 3]>,
    /// The type of each register, unless it is one that the emulator lacks.
    pub(in crate::engine) registers: Vec<Option<Type>>,
    pub(in crate::engine) variables: Vec<Variable>,
    pub(in crate::engine) instructions: Vec<Instruction>,
    /// The labels within each pair of braces.
    pub(in crate::engine) scopes: Vec<Scope>,
    /// A directive that the emulator cannot follow, if it has one.
    pub(in crate::engine) unsupported: Option<String>,
}

#[derive(Default)]
pub(in crate::engine) struct Scope {
    pub(in crate::engine) parent: Option<usize>,
    pub(in crate::engine) labels: HashMap<String, Label>,
}

pub(in crate::engine) enum Label {
    /// It stands before the instruction with this index.
    Instruction(usize),
    /// It names these other labels, for an indexed branch.
    Targets(Vec<String>),
}

impl Function {
    /// The label that `name` means within `scope`.
    pub(in crate::engine) fn label(&self, scope: usize, name: &str) -> Option<&Label> {
        let outwards = std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent);
        outwards.into_iter().find_map(|scope| self.scopes[scope].labels.get(name))
    }
}

pub(in crate::engine) struct Instruction {
    pub(in crate::engine) guard: Option<Operand>,
    /// The opcode with its modifiers, such as `ld.global.f32`.
    pub(in crate::engine) name: Box<str>,
    pub(in crate::engine) operands: Vec<Operand>,
    pub(in crate::engine) scope: usize,
    /// The line of the PTX.
    pub(in crate::engine) line: u32,
    /// The index of its location in the source.
    pub(in crate::engine) location: Option<usize>,
}

impl Instruction {
    pub(in crate::engine) fn opcode(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub(in crate::engine) enum Operand {
    /// The function's register with this index.
    Register(usize),
    /// The function's variable with this index.
    Variable(usize),
    /// A label, a function, a special register or a variable of the module.
    Name(Box<str>),
    Integer(u64),
    Single(f32),
    Double(f64),
    /// `!p`
    Not(Box<Operand>),
    /// `a+4`
    Offset(Box<Operand>, i64),
    /// `[a]`
    Address(Box<Operand>),
    /// `a|b`
    Pair(Box<[Operand; 2]>),
    /// `{a, b}`
    Vector(Vec<Operand>),
    /// `(a, b)`
    List(Vec<Operand>),
    /// `_`
    Ignored,
    /// Operands of a form that only unsupported instructions have.
    Unknown,
}

impl Operand {
    /// Calls `visit` with each register that it mentions.
    pub(in crate::engine) fn for_each_register(&self, visit: &mut impl FnMut(usize)) {
        let parts = match self {
            Self::Register(index) => return visit(*index),
            Self::Not(inner) | Self::Offset(inner, _) | Self::Address(inner) => {
                std::slice::from_ref(&**inner)
            }
            Self::Pair(parts) => &parts[..],
            Self::Vector(parts) | Self::List(parts) => parts,
            _ => return,
        };
        for part in parts {
            part.for_each_register(visit);
        }
    }

    /// The bits of a literal, as a value of `ty`.
    pub(in crate::engine) fn literal(&self, ty: Type) -> Option<u64> {
        Some(match *self {
            Self::Integer(value) if ty.is_float() => ty.nearest(value as i64 as f64),
            Self::Integer(value) => value,
            Self::Single(value) if ty.bits == 32 => value.to_bits().into(),
            Self::Single(value) if ty.is_float() => ty.nearest(value.into()),
            Self::Double(value) if ty.bits == 64 || ty.is_float() => ty.nearest(value),
            _ => return None,
        })
    }
}
