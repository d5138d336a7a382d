//! Loading PTX.

use std::collections::HashMap;
use std::ffi::c_char;

use super::function::Function;
use super::state::{self, Driver, Handle};
use super::{
    Error, Out, Result, Status, answer, error, in_context, read_array, read_text, require, wait,
    with_driver, write_text,
};
use crate::engine::Module;

/// How a cubin, a fatbin and a fatbin's wrapper start.
const BINARY_MAGIC: [&[u8]; 3] = [b"\x7fELF", b"\x50\xED\x55\xBA", b"\xB1\x43\x62\x46"];

// The `CUjit_option` of each log's buffer. That of its size is one more.
const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

pub(super) struct LoadedModule {
    code: Module,
    functions: HashMap<String, Handle>,
    /// Whether the host may have set variables, which must then keep their values.
    has_shared_variables: bool,
}

/// Why a module did not load.
struct Rejection {
    error: Error,
    log: String,
}

impl Driver {
    fn load_module(&mut self, image: &[u8]) -> std::result::Result<Handle, Rejection> {
        if BINARY_MAGIC.iter().any(|magic| image.starts_with(magic)) {
            let log = "the emulator reads no cubin or fatbin: compile the code to PTX";
            return Err(Rejection { error: error::refuse(log), log: log.to_owned() });
        }
        let code = Module::load(&String::from_utf8_lossy(image), &mut self.heap.memory)
            .map_err(|cause| Rejection { error: Error::InvalidPtx, log: cause.to_string() })?;
        Ok(self.modules.add(LoadedModule {
            code,
            functions: HashMap::new(),
            has_shared_variables: false,
        }))
    }

    fn find_function(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let module = self.modules.get_mut(module)?;
        if let Some(&function) = module.functions.get(name) {
            return Ok(function);
        }
        let kernel = module.code.kernel(name).ok_or(Error::NotFound)?;
        let function = self.functions.add(Function::new(kernel));
        module.functions.insert(name.to_owned(), function);
        Ok(function)
    }

    pub(super) fn reset_variables(&mut self) {
        for module in self.modules.values_mut().filter(|module| !module.has_shared_variables) {
            module.code.reset_variables(&mut self.heap.memory);
        }
    }
}

/// Writes a log, if the options ask for it, and puts its length in place of the buffer's size.
///
/// # Safety
/// `values` must have an item for each option, and a buffer must be as large as is said.
unsafe fn write_log(log: u32, text: &str, options: &[u32], values: *mut *mut u8) {
    let index_of = |wanted| options.iter().position(|&option| option == wanted);
    let (Some(buffer), Some(size)) = (index_of(log), index_of(log + 1)) else { return };
    // SAFETY: passed on from the caller. The size is an `unsigned int` in the place of a pointer.
    unsafe {
        let capacity = values.add(size).read().addr() as u32;
        let len = write_text(text, values.add(buffer).read(), capacity as usize);
        values.add(size).write(std::ptr::without_provenance_mut(len));
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const c_char) -> Status {
    // SAFETY: passed on from the caller.
    unsafe { cuModuleLoadDataEx(module, image, 0, std::ptr::null(), std::ptr::null_mut()) }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: *const c_char,
    count: u32,
    options: *const u32,
    values: *mut *mut u8,
) -> Status {
    // SAFETY: PTX is terminated, a binary's header has a zero byte, and the arrays have `count` items.
    in_context(|driver| unsafe {
        let options = read_array(options, count as usize)?;
        require(options.is_empty() || !values.is_null())?;
        let loaded = driver.load_module(read_text(image)?);
        let log = loaded.as_ref().err().map_or("", |rejection| &rejection.log);
        write_log(INFO_LOG, "", options, values);
        write_log(ERROR_LOG, log, options, values);
        module.set(loaded.map_err(|rejection| rejection.error)?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuModuleLoad(module: Out<Handle>, path: *const c_char) -> Status {
    in_context(|driver| {
        // SAFETY: the path is terminated.
        let path = String::from_utf8_lossy(unsafe { read_text(path) }?);
        let file = std::fs::read(&*path).or(Err(Error::FileNotFound))?;
        let image = file.split(|&byte| byte == 0).next().unwrap_or_default();
        module.set(driver.load_module(image).map_err(|rejection| rejection.error)?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuModuleUnload(module: Handle) -> Status {
    answer(|| {
        let mut driver = wait::for_own_work(state::lock());
        let module = driver.modules.remove(module)?;
        for function in module.functions.into_values() {
            driver.functions.remove(function)?;
        }
        module.code.unload(&mut driver.heap.memory);
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Status {
    with_driver(|driver| {
        // SAFETY: the name is terminated.
        let name = String::from_utf8_lossy(unsafe { read_text(name) }?);
        function.set(driver.find_function(module, &name)?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    bytes: Out<usize>,
    module: Handle,
    name: *const c_char,
) -> Status {
    with_driver(|driver| {
        // SAFETY: the name is terminated.
        let name = String::from_utf8_lossy(unsafe { read_text(name) }?);
        let module = driver.modules.get_mut(module)?;
        let range = module.code.variable(&name).ok_or(Error::NotFound)?;
        module.has_shared_variables = true;
        address.offer(range.start);
        bytes.offer((range.end - range.start) as usize);
        Ok(())
    })
}
