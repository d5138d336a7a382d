//! Reads an entry's parameters from PTX. The driver would read whatever an entry declares, so one
//! that does not fit its kernel must never be launched.

use scrutineer_sdk::abi::{ScrCudaExtent, ScrCudaLaunch};

use crate::device::{Access, Kernel};
use crate::{Error, Result};

/// The size in bytes of each parameter of `entry`, or `None` if there is no such entry.
pub(super) fn parameter_sizes(ptx: &str, entry: &str) -> Option<Vec<usize>> {
    let code = without_comments(ptx);
    let after_name = code.split(".entry").skip(1).find_map(|text| strip_name(text, entry))?;
    let Some(list) = after_name.strip_prefix('(') else { return Some(Vec::new()) };
    let (list, _body) = list.split_once(')')?;
    list.split(',')
        .filter(|parameter| !parameter.trim().is_empty())
        .map(size_of_parameter)
        .collect()
}

/// What follows `name` in `text`, if the text starts with that whole word.
fn strip_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let rest = text.trim_start().strip_prefix(name)?;
    let is_whole_word = rest.starts_with(|c: char| c.is_whitespace() || c == '(' || c == '{');
    is_whole_word.then(|| rest.trim_start())
}

fn without_comments(ptx: &str) -> String {
    let lines: Vec<_> =
        ptx.lines().map(|line| line.split("//").next().unwrap_or_default()).collect();
    let text = lines.join("\n");
    let mut parts = text.split("/*");
    let mut code = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((_comment, after)) = part.split_once("*/") {
            code.push_str(after);
        }
    }
    code
}

/// The size in bytes of a parameter such as `.param .u64 name` or `.param .align 8 .b8 name[24]`.
fn size_of_parameter(declaration: &str) -> Option<usize> {
    let mut words = declaration.split(|c: char| c.is_whitespace() || c == '.');
    let bits: usize =
        words.find_map(|word| word.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok())?;
    let count = match declaration.split_once('[') {
        Some((_, rest)) => {
            let (count, _) = rest.split_once(']')?;
            count.trim().parse().ok()?
        }
        None => 1,
    };
    (bits / 8).checked_mul(count)
}

/// Fails unless an entry whose parameters have these sizes can take the arguments of `kernel`.
pub(super) fn require_fit(kernel: &Kernel, parameters: &[usize]) -> Result<()> {
    let misfit = |problem| Err(Error::Compile { kernel: kernel.name().to_owned(), problem });
    let slots = kernel.slots();
    // After its arguments, an entry may take the information about its launch, or a start of it.
    let info_size = size_of::<ScrCudaLaunch>() + slots.len() * size_of::<ScrCudaExtent>();
    let count_fits = match parameters.get(slots.len()..) {
        Some([]) => true,
        Some([extra]) => *extra <= info_size,
        _ => false,
    };
    if !count_fits {
        return misfit(format!(
            "takes {} arguments, but its CUDA entry has {} parameters",
            slots.len(),
            parameters.len()
        ));
    }
    for (slot, &found) in slots.iter().zip(parameters) {
        let (what, size) = match slot.access {
            Access::Value => (slot.element.to_string(), slot.element.size()),
            _ => ("a pointer".to_owned(), size_of::<u64>()),
        };
        if found != size {
            return misfit(format!(
                "passes {} as {what}, of {size} bytes, but its CUDA entry takes {found}",
                slot.label
            ));
        }
    }
    Ok(())
}
