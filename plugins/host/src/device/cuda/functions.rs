//! The code that a GPU has loaded.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;
use parking_lot::Mutex;

use super::compile::Compiler;
use super::driver::{Shared, call};
use super::gpu::Gpu;
use crate::Result;
use crate::device::CudaSource;

/// A loaded entry. Code is never unloaded, so a foreign graph may hold it for ever.
pub(super) struct Function {
    pub(super) gpu: &'static Gpu,
    pub(super) raw: Shared<sys::CUfunc_st>,
    pub(super) parameter_sizes: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Functions(Mutex<HashMap<CudaSource, Arc<Function>>>);

impl Gpu {
    /// Compiles and loads `source`, once for the process.
    pub(super) fn function(
        &'static self,
        kernel: &str,
        source: &CudaSource,
    ) -> Result<Arc<Function>> {
        if let Some(function) = self.functions.0.lock().get(source) {
            return Ok(Arc::clone(function));
        }
        let compiled = match &self.compiler {
            Some(compiler) => compiler.compile(kernel, source, self.architecture, false)?,
            None => Compiler::for_any_driver()?.compile(kernel, source, self.architecture, true)?,
        };
        let entry = CString::new(&*source.entry).unwrap_or_default();
        let mut module = ptr::null_mut();
        let mut raw = ptr::null_mut();
        // SAFETY: the image is a cubin or terminated PTX, and the entry is a terminated name.
        self.beside_captures(|| unsafe {
            let image = compiled.image.as_ptr().cast();
            call!(
                self.driver,
                cuModuleLoadDataEx(&mut module, image, 0, ptr::null_mut(), ptr::null_mut())
            )?;
            call!(self.driver, cuModuleGetFunction(&mut raw, module, entry.as_ptr()))
        })?;
        let function =
            Function { gpu: self, raw: Shared(raw), parameter_sizes: compiled.parameter_sizes };
        // Another thread may have loaded this source meanwhile. Its function then stands.
        let mut functions = self.functions.0.lock();
        Ok(Arc::clone(functions.entry(source.clone()).or_insert(Arc::new(function))))
    }
}
