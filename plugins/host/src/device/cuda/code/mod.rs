//! Turns a kernel's CUDA code into an image that a driver can load. It needs no driver itself.

mod cache;
mod compiler;
mod entry;
mod headers;
mod input;
mod locate;
mod nvrtc;
mod ptx;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::device::{CudaSource, Language};
use crate::{Error, Result};
use compiler::{Compiler, Target};
pub(super) use entry::Entry;
use input::Input;
pub(super) use input::name_given_source;
use nvrtc::Failure;
pub(super) use nvrtc::Output;

/// A kernel's entry, and the code that it is in.
pub(super) struct Compiled {
    /// Kernels of one source share this, and so share their `__device__` variables.
    pub(super) module: Arc<Output>,
    pub(super) entry: Entry,
}

/// What compiles for one kind of device. It keeps all that it has compiled.
pub(super) struct Toolchain {
    /// The emulator runs PTX without a compiler.
    compiler: Result<Compiler>,
    target: Target,
    /// By the fingerprint of the source, and any entry that had to be asked for by name.
    modules: Memo<(u128, Option<String>), Result<Arc<Output>, Failure>>,
    /// By the fingerprint of the source, and the name of the entry.
    entries: Mutex<BTreeMap<(u128, String), Arc<Compiled>>>,
}

/// Values that are slow to make. Threads that want the same one wait for the first.
struct Memo<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<V>>>>);

impl<K: Ord, V: Clone> Memo<K, V> {
    fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(self.0.lock().entry(key).or_default());
        cell.get_or_init(make).clone()
    }
}

impl Toolchain {
    pub(super) fn for_emulator() -> &'static Self {
        static TOOLCHAIN: OnceLock<Toolchain> = OnceLock::new();
        TOOLCHAIN.get_or_init(|| Self::new(Compiler::any(), Target::Emulator))
    }

    /// For a GPU of this `architecture`, such as 90, under a driver of this `major` version.
    pub(super) fn for_gpu(major: u32, architecture: u32) -> Result<&'static Self> {
        static TOOLCHAINS: Memo<u32, Result<&'static Toolchain>> =
            Memo(Mutex::new(BTreeMap::new()));
        TOOLCHAINS.get_or_make(architecture, || {
            let compiler = Compiler::for_gpu(major, architecture)?;
            Ok(Box::leak(Box::new(Self::new(Ok(compiler), Target::Gpu(architecture)))))
        })
    }

    fn new(compiler: Result<Compiler>, target: Target) -> Self {
        Self { compiler, target, modules: Memo(Mutex::default()), entries: Mutex::default() }
    }

    pub(super) fn compiler(&self) -> Result<&Compiler> {
        self.compiler.as_ref().map_err(Clone::clone)
    }

    /// Compiles the `source` of the kernel with this name, unless that has been done.
    pub(super) fn compile(&self, kernel: &str, source: &CudaSource) -> Result<Arc<Compiled>> {
        let input = Input::read(source).map_err(|problem| Error::compile(kernel, problem))?;
        let key = (input.summary.fingerprint, source.entry.to_string());
        if let Some(compiled) = self.entries.lock().get(&key) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = Arc::new(self.find_entry(kernel, &input)?);
        // Another thread may have found it meanwhile. Its result then stands.
        Ok(Arc::clone(self.entries.lock().entry(key).or_insert(compiled)))
    }

    fn find_entry(&self, kernel: &str, input: &Input<'_>) -> Result<Compiled> {
        let name = &*input.source.entry;
        let is_cpp = input.source.language != Language::Ptx;
        if is_cpp && name.contains('<') {
            return self.instantiate(kernel, input);
        }
        let module = self.module(kernel, input, None)?;
        let code = ptx::Module::new(&module.ptx);
        if let Some(entry) = code.entry_called(name) {
            return Ok(Compiled { entry, module });
        }
        let missing = Error::compile(kernel, no_entry(name, &code.entry_names()));
        // Only the compiler can see through `using` and a namespace with no name.
        if is_cpp { self.instantiate(kernel, input).or(Err(missing)) } else { Err(missing) }
    }

    /// Has the compiler find the entry by its name in C++.
    fn instantiate(&self, kernel: &str, input: &Input<'_>) -> Result<Compiled> {
        let name = &*input.source.entry;
        let module = self.module(kernel, input, Some(name))?;
        let code = ptx::Module::new(&module.ptx);
        match code.entry_called(&module.lowered_name) {
            Some(entry) => Ok(Compiled { entry, module }),
            None => Err(Error::compile(kernel, no_entry(name, &code.entry_names()))),
        }
    }

    fn module(&self, kernel: &str, input: &Input<'_>, wanted: Option<&str>) -> Result<Arc<Output>> {
        let key = (input.summary.fingerprint, wanted.map(str::to_owned));
        if input.source.language == Language::Ptx {
            let as_it_is = || Ok(Arc::new(Output::of_ptx(&input.text)));
            return Ok(self.modules.get_or_make(key, as_it_is).expect("nothing was compiled"));
        }
        let compiler = self.compiler()?;
        let compile = || compiler.compile(input, wanted, self.target).map(Arc::new);
        self.modules.get_or_make(key, compile).map_err(|failure| compiler.error(kernel, failure))
    }
}

fn no_entry(name: &str, others: &[&str]) -> String {
    let problem = format!("has no entry `{name}`: name one `__global__` function");
    if others.is_empty() {
        return problem;
    }
    format!("{problem}, and not an overloaded one (the code has `{}`)", others.join("`, `"))
}
