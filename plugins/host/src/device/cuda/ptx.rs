//! Reads an entry's parameters from PTX. The driver would read whatever an entry declares, so one
//! that does not fit its kernel must never be launched.

use scrutineer_sdk::abi::{ScrCudaExtent, ScrCudaLaunch};

use crate::device::{Access, Kernel};
use crate::{Error, Result};

/// The size in bytes of each parameter of `entry`, or `None` if there is no such entry.
pub(super) fn parameters(ptx: &str, entry: &str) -> Option<Vec<usize>> {
    let code = without_comments(ptx);
    let after_name = code.split(".entry").skip(1).find_map(|rest| {
        let rest = rest.trim_start().strip_prefix(entry)?;
        rest.starts_with(|c: char| c.is_whitespace() || "({".contains(c)).then(|| rest.trim_start())
    })?;
    let list =
        after_name.strip_prefix('(').map_or(Some(""), |rest| Some(rest.split_once(')')?.0))?;
    list.split(',')
        .filter(|parameter| !parameter.trim().is_empty())
        .map(size_of_parameter)
        .collect()
}

fn without_comments(ptx: &str) -> String {
    let lines = ptx.lines().map(|line| line.split("//").next().unwrap_or_default());
    let code = lines.collect::<Vec<_>>().join("\n");
    let outside = |(i, part): (usize, &str)| {
        if i == 0 { part } else { part.split_once("*/").map_or("", |it| it.1) }.to_owned()
    };
    code.split("/*").enumerate().map(outside).collect()
}

/// From `.param .u64 name` or `.param .align 8 .b8 name[24]`.
fn size_of_parameter(declaration: &str) -> Option<usize> {
    let mut words = declaration.split(|c: char| c.is_whitespace() || c == '.');
    let bits: usize =
        words.find_map(|word| word.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok())?;
    let count = declaration
        .split_once('[')
        .map_or(Some(1), |(_, rest)| rest.split_once(']')?.0.trim().parse().ok())?;
    (bits / 8).checked_mul(count)
}

pub(super) fn require_fit(kernel: &Kernel, parameters: &[usize]) -> Result<()> {
    let misfit = |problem| Err(Error::Compile { kernel: kernel.name().to_owned(), problem });
    let (slots, found) = (kernel.slots(), parameters.len());
    let launch = size_of::<ScrCudaLaunch>() + slots.len() * size_of::<ScrCudaExtent>();
    if found != slots.len() && !(found == slots.len() + 1 && parameters[slots.len()] <= launch) {
        return misfit(format!(
            "takes {} arguments, but its CUDA entry has {found} parameters",
            slots.len()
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
