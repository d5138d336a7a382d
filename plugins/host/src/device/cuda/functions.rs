//! The code that a GPU has loaded. It is never unloaded, so a foreign graph may hold it for ever.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::CUjit_option::{
    CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
};
use cudarc::driver::sys::{CUfunc_st, CUmod_st};
use parking_lot::Mutex;

use super::api::Status;
use super::code::{Compiled, Output};
use super::driver::{Shared, call};
use super::gpu::Gpu;
use crate::device::CudaSource;
use crate::{Error, Result};

const INVALID_VALUE: Status = 1;
const INVALID_PTX: Status = 218;
const LOG_BYTES: usize = 2048;

/// A loaded entry.
pub(super) struct Function {
    pub(super) gpu: &'static Gpu,
    pub(super) raw: Shared<CUfunc_st>,
    pub(super) compiled: Arc<Compiled>,
    /// The most dynamic shared memory that the driver has been told to allow it.
    allowed_shared_bytes: Mutex<u32>,
}

/// Each map is keyed by the address of what was loaded, which the toolchain keeps for good.
#[derive(Default)]
pub(super) struct Loaded {
    modules: Mutex<BTreeMap<usize, Shared<CUmod_st>>>,
    functions: Mutex<BTreeMap<usize, Arc<Function>>>,
}

impl Gpu {
    /// Compiles and loads the `source` of the kernel with this name, once for the process.
    pub(super) fn function(
        &'static self,
        kernel: &str,
        source: &CudaSource,
    ) -> Result<Arc<Function>> {
        let compiled = self.toolchain.compile(kernel, source)?;
        let key = Arc::as_ptr(&compiled).addr();
        if let Some(function) = self.loaded.functions.lock().get(&key) {
            return Ok(Arc::clone(function));
        }
        let entry = CString::new(&*compiled.entry.name).unwrap_or_default();
        let mut raw = ptr::null_mut();
        self.beside_captures(|| {
            let module = self.module(kernel, &compiled.module)?;
            // SAFETY: the module is never unloaded, and the entry is a terminated name.
            unsafe { call!(self.driver, cuModuleGetFunction(&mut raw, module.0, entry.as_ptr())) }
        })?;
        let function =
            Function { gpu: self, raw: Shared(raw), compiled, allowed_shared_bytes: Mutex::new(0) };
        // Another thread may have loaded it meanwhile. Its function then stands.
        Ok(Arc::clone(self.loaded.functions.lock().entry(key).or_insert(Arc::new(function))))
    }

    /// Loads `code` unless that has been done. The GPU's context must be current.
    fn module(&self, kernel: &str, code: &Arc<Output>) -> Result<Shared<CUmod_st>> {
        let key = Arc::as_ptr(code).addr();
        let mut modules = self.loaded.modules.lock();
        if let Some(module) = modules.get(&key) {
            return Ok(*module);
        }
        let mut module = ptr::null_mut();
        let mut log = [0_u8; LOG_BYTES];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES - 1)];
        // SAFETY: the image is a cubin or terminated PTX, and the log has the room that is given.
        let status = unsafe {
            self.driver.api.cuModuleLoadDataEx(
                &mut module,
                code.image().as_ptr().cast(),
                options.len() as u32,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        match self.driver.check("cuModuleLoadDataEx", status) {
            Ok(()) => Ok(*modules.entry(key).or_insert(Shared(module))),
            Err(Error::Driver { .. }) if status == INVALID_PTX => {
                let problem = format!("has PTX that the driver refuses: {}", log.trim());
                Err(Error::compile(kernel, problem))
            }
            Err(Error::Driver { call, cause }) if !log.is_empty() => {
                Err(Error::Driver { call, cause: format!("{cause}: {}", log.trim()) })
            }
            Err(other) => Err(other),
        }
    }
}

impl Function {
    /// Lets launches of the kernel with this name have `bytes` of dynamic shared memory. Unasked, a
    /// block gets no more than 48 KB in all. The GPU's context must be current.
    pub(super) fn allow_shared_bytes(&self, kernel: &str, bytes: u32) -> Result<()> {
        let mut allowed = self.allowed_shared_bytes.lock();
        if bytes <= *allowed {
            return Ok(());
        }
        let driver = self.gpu.driver;
        let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is never unloaded.
        let status = unsafe { driver.api.cuFuncSetAttribute(self.raw.0, attribute, bytes as i32) };
        if status == INVALID_VALUE {
            // A larger GPU may well have that much.
            return Err(Error::Unsupported(format!(
                "kernel `{kernel}` asks for {bytes} bytes of dynamic shared memory, and a block of \
                 this device does not have that many"
            )));
        }
        driver.check("cuFuncSetAttribute", status)?;
        *allowed = bytes;
        Ok(())
    }
}
