//! Remembers launches by number, so that a failure that comes later can name its launch.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use parking_lot::Mutex;
use scrutineer_emulator::control::{Finding, Text};

use super::code::name_given_source;
use crate::Error;
use crate::device::{Launch, Shape, Work};
use crate::scope::{Code, ToCode};

/// What a failure needs to know of the launch that it came from.
#[derive(Clone)]
pub(super) struct Launched {
    pub(super) code: Code,
    pub(super) threads_per_env: usize,
    /// The number of items, if the grid is a row with a thread for each.
    items: Option<usize>,
}

/// Each distinct launch. None is forgotten, since a foreign graph may replay it.
static LAUNCHES: Mutex<BTreeMap<u64, Launched>> = Mutex::new(BTreeMap::new());

/// The number of the `launch` in `work`. It is never 0.
pub(super) fn id(work: &Work, launch: &Launch) -> u64 {
    let kernel = launch.kernel();
    let threads_per_env = launch.shape().threads_per_env;
    let items = items_in_a_row(launch.shape());
    let mut hasher = DefaultHasher::new();
    (kernel.name(), kernel.unit(), work.site(), threads_per_env, items).hash(&mut hasher);
    let id = hasher.finish().max(1);
    let describe = || Launched { code: work.to_code(), threads_per_env, items };
    LAUNCHES.lock().entry(id).or_insert_with(describe);
    id
}

/// In any other grid, only the kernel knows which thread works on which env.
fn items_in_a_row(shape: &Shape) -> Option<usize> {
    let items = shape.envs * shape.threads_per_env;
    let ([blocks, 1, 1], [threads, 1, 1]) = (shape.grid, shape.block) else { return None };
    (items.div_ceil(threads as usize) == blocks as usize).then_some(items)
}

pub(super) fn find(id: u64) -> Option<Launched> {
    LAUNCHES.lock().get(&id).cloned()
}

/// The error for a finding of the emulator's.
pub(super) fn error_of(mut finding: Finding) -> Error {
    let (code, env) = match find(finding.tag) {
        Some(launched) => {
            let env = launched.env_of(finding.thread as usize);
            (launched.code, env)
        }
        None => (foreign_code(finding.entry.as_str()), None),
    };
    if let Some(kernel) = &code.kernel {
        finding.file = Text::new(&name_given_source(finding.file.as_str(), kernel));
        finding.message = Text::new(&name_given_source(finding.message.as_str(), kernel));
    }
    Error::Emulated { code: Box::new(code), finding: Box::new(finding), env }
}

/// A kernel that was launched on a raw stream.
fn foreign_code(entry: &str) -> Code {
    if entry.is_empty() {
        return "a kernel".to_code();
    }
    Code { name: format!("kernel `{entry}`"), kernel: Some(entry.to_owned()), ..Code::default() }
}

impl Launched {
    fn env_of(&self, thread: usize) -> Option<usize> {
        (thread < self.items?).then_some(thread / self.threads_per_env)
    }
}
