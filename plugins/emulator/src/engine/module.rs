//! A loaded module, with the memory of its variables.

use std::collections::HashMap;
use std::ops::Range;

use super::decode::decode;
use super::memory::Memory;
use super::parse::syntax::{Instruction, Location, Space, Syntax, Variable};
use super::parse::{ParseError, parse};
use super::program::{Kernel, SourceLine};
use crate::control::Finding;

/// Parts of the paths of the headers that come with CUDA.
const LIBRARY_PATHS: [&str; 11] = [
    "/cccl/",
    "/include/cub/",
    "/include/cuda/",
    "/include/thrust/",
    "/include/crt/",
    "/cooperative_groups",
    "/include/curand",
    "/include/cuda_",
    "/include/sm_",
    "/include/device_",
    "__nv_nvrtc_builtin",
];

/// Some PTX, ready to give its kernels.
pub struct Module {
    pub(super) syntax: Syntax,
    /// The addresses of each `.global` and `.const` variable.
    variables: HashMap<String, Range<u64>>,
}

impl Module {
    /// Parses `text`, and gives its variables their memory.
    pub fn load(text: &str, memory: &mut Memory) -> Result<Self, ParseError> {
        let mut module = Self { syntax: parse(text)?, variables: HashMap::new() };
        let mut variables: Vec<_> = module.syntax.variables.iter().collect();
        variables.retain(|(_, variable)| has_own_memory(variable));
        // One order gives the same addresses in each run.
        variables.sort_by_key(|&(name, _)| name);
        for (name, variable) in variables {
            let Some(address) = memory.allocate(variable.bytes) else {
                let cause = format!("there is no room for `{name}`");
                module.unload(memory);
                return Err(ParseError { line: 1, cause });
            };
            memory.describe(address, variable.bytes, plain_name(&variable.name));
            if variable.space == Space::Constant {
                memory.make_constant(address);
            }
            module.variables.insert(name.clone(), address..address + variable.bytes as u64);
        }
        module.write_first_values(memory);
        Ok(module)
    }

    /// The entry with this name, if there is one, or the finding that says why it is refused.
    pub fn kernel(&self, name: &str) -> Option<Result<Kernel, Box<Finding>>> {
        let entry = self.syntax.functions.get(name).filter(|function| function.is_entry)?;
        Some(decode(self, name, entry))
    }

    /// The addresses of a `.global` or `.const` variable.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.variables.get(name).cloned()
    }

    /// Gives each variable its first value again.
    pub fn reset_variables(&self, memory: &mut Memory) {
        for (name, addresses) in &self.variables {
            if let Some(bytes) = memory.bytes(addresses.start, self.syntax.variables[name].bytes) {
                bytes.fill(0);
            }
        }
        self.write_first_values(memory);
    }

    fn write_first_values(&self, memory: &mut Memory) {
        for (name, addresses) in &self.variables {
            let variable = &self.syntax.variables[name];
            let Some(bytes) = memory.bytes(addresses.start, variable.initial.len()) else {
                continue;
            };
            bytes.copy_from_slice(&variable.initial);
            for pointer in &variable.pointers {
                // Any other target is a function, which no supported instruction can call.
                let Some(target) = self.variables.get(&pointer.target) else { continue };
                let address = target.start.wrapping_add_signed(pointer.addend) >> pointer.shift;
                bytes[pointer.at.clone()]
                    .copy_from_slice(&address.to_le_bytes()[..pointer.at.len()]);
            }
        }
    }

    /// Frees the variables.
    pub fn unload(self, memory: &mut Memory) {
        for addresses in self.variables.values() {
            memory.free(addresses.start);
        }
    }

    /// The line to blame for `instruction`: the innermost that is not in one of CUDA's headers.
    pub(super) fn source_of(&self, instruction: &Instruction) -> SourceLine<'_> {
        let is_users =
            |source: &SourceLine<'_>| !LIBRARY_PATHS.iter().any(|part| source.file.contains(part));
        self.sources_of(instruction)
            .find(is_users)
            .unwrap_or_else(|| self.outermost_source_of(instruction))
    }

    /// The line of the function that holds `instruction`, whatever was inlined there.
    pub(super) fn outermost_source_of(&self, instruction: &Instruction) -> SourceLine<'_> {
        self.sources_of(instruction)
            .last()
            .unwrap_or(SourceLine { file: "", line: instruction.line })
    }

    /// The line of `instruction`, and then that of each call which it was inlined into.
    fn sources_of(
        &self,
        instruction: &Instruction,
    ) -> impl Iterator<Item = SourceLine<'_>> + use<'_> {
        let Syntax { locations, files, .. } = &self.syntax;
        let innermost = instruction.location.map(|index| locations[index]);
        let outer = |inner: &Location| inner.inlined_at.map(|index| locations[index]);
        let known = std::iter::successors(innermost, outer).filter(|location| location.line > 0);
        known.filter_map(|Location { file, line, .. }| {
            Some(SourceLine { file: files.get(&file)?, line })
        })
    }
}

fn has_own_memory(variable: &Variable) -> bool {
    let is_global = matches!(variable.space, Space::Global | Space::Constant);
    is_global && !variable.is_external && !variable.is_unsupported
}

/// The name that a variable has in the source, which is the last in its mangled name.
pub(super) fn plain_name(name: &str) -> &str {
    if !name.starts_with("_Z") {
        return name;
    }
    let mut last = name;
    let mut rest = name;
    while let Some(start) = rest.find(|letter: char| letter.is_ascii_digit()) {
        let after_digits = rest[start..].trim_start_matches(|letter: char| letter.is_ascii_digit());
        let len = rest[start..rest.len() - after_digits.len()].parse().unwrap_or(0);
        rest = after_digits;
        // A number that is no length, such as that of a template's argument, is followed by `E`.
        if let Some((part, after)) = rest.split_at_checked(len)
            && !part.is_empty()
            && !part.starts_with(['E', '_'])
        {
            last = part;
            rest = after;
        }
    }
    last
}
