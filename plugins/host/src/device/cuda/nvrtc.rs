//! Calls NVRTC. It is loaded by its path, since cudarc looks only for the version of its feature.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use libloading::Library;
use scopeguard::defer;

type Program = *mut c_void;
type Status = c_int;
type Texts = *const *const c_char;

// The types that nvrtc.h gives its functions.
type GetIntegers = unsafe extern "C" fn(*mut c_int) -> Status;
type Create =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> Status;
type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> Status;
type Destroy = unsafe extern "C" fn(*mut Program) -> Status;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> Status;

const SUCCESS: Status = 0;
const COMPILATION_ERROR: Status = 6;

pub(super) struct Nvrtc(Library);

/// What a compilation gave.
pub(super) struct Output {
    /// The PTX, which ends in a zero byte.
    pub(super) ptx: Vec<u8>,
    /// The machine code, which is empty for a virtual architecture.
    pub(super) cubin: Vec<u8>,
}

pub(super) enum Failure {
    /// The library is not NVRTC, or not all of it.
    Unusable(String),
    /// The source has errors. This is the compiler's log.
    Rejected(String),
}

impl From<libloading::Error> for Failure {
    fn from(error: libloading::Error) -> Self {
        let cause = std::error::Error::source(&error);
        Self::Unusable(cause.map_or_else(|| error.to_string(), ToString::to_string))
    }
}

fn require_success(call: &str, status: Status) -> Result<(), Failure> {
    if status == SUCCESS {
        Ok(())
    } else {
        Err(Failure::Unusable(format!("{call} returned {status}")))
    }
}

fn terminated(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// Some of pip's copies of NVRTC cannot find the library that lies beside them, unless it is
/// already loaded.
fn load_builtins_beside(nvrtc: &Path) {
    let Some(Ok(files)) = nvrtc.parent().map(Path::read_dir) else { return };
    for file in files.filter_map(Result::ok) {
        if file.file_name().as_encoded_bytes().starts_with(b"libnvrtc-builtins.so") {
            // SAFETY: it is part of the user's own installation of NVRTC.
            std::mem::forget(unsafe { Library::new(file.path()) });
        }
    }
}

impl Nvrtc {
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        load_builtins_beside(path);
        // SAFETY: it is the user's own installation of NVRTC.
        Ok(Self(unsafe { Library::new(path) }?))
    }

    /// The architectures that this NVRTC compiles for, such as 90.
    pub(super) fn architectures(&self) -> Result<Vec<u32>, Failure> {
        const GET_COUNT: &str = "nvrtcGetNumSupportedArchs";
        const GET_LIST: &str = "nvrtcGetSupportedArchs";
        let mut count = 0;
        // SAFETY: the type is that of nvrtc.h, and the list has room for `count` integers.
        unsafe {
            let get_count = self.0.get::<GetIntegers>(GET_COUNT)?;
            require_success(GET_COUNT, get_count(&mut count))?;
            let mut architectures = vec![0_u32; count as usize];
            let get_list = self.0.get::<GetIntegers>(GET_LIST)?;
            require_success(GET_LIST, get_list(architectures.as_mut_ptr().cast()))?;
            Ok(architectures)
        }
    }

    /// Compiles `source`, which the log calls `name`.
    pub(super) fn compile(
        &self,
        name: &str,
        source: &str,
        options: &[String],
    ) -> Result<Output, Failure> {
        let name = terminated(name);
        let source = terminated(source);
        let options: Vec<_> = options.iter().map(|option| terminated(option)).collect();
        let option_pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the types are those of nvrtc.h, and every text outlives the program.
        unsafe {
            let destroy = self.0.get::<Destroy>("nvrtcDestroyProgram")?;
            let create = self.0.get::<Create>("nvrtcCreateProgram")?;
            let compile = self.0.get::<Compile>("nvrtcCompileProgram")?;

            let mut program = ptr::null_mut();
            let created =
                create(&mut program, source.as_ptr(), name.as_ptr(), 0, ptr::null(), ptr::null());
            require_success("nvrtcCreateProgram", created)?;
            defer! {
                let mut handle = program;
                destroy(&mut handle);
            }

            let status = compile(program, options.len() as c_int, option_pointers.as_ptr());
            if status != SUCCESS {
                return Err(compile_failure(status, &self.fetch(program, "ProgramLog")?));
            }
            Ok(Output { ptx: self.fetch(program, "PTX")?, cubin: self.fetch(program, "CUBIN")? })
        }
    }

    /// Copies out one `product` of a compilation: "PTX", "CUBIN" or "ProgramLog".
    ///
    /// # Safety
    /// `program` must have been compiled.
    unsafe fn fetch(&self, program: Program, product: &str) -> Result<Vec<u8>, Failure> {
        let bytes_function = format!("nvrtcGet{product}");
        let size_function = format!("nvrtcGet{product}Size");
        let mut size = 0;
        // SAFETY: each product has this pair of functions, and the buffer has the size they give.
        unsafe {
            let get_size = self.0.get::<GetSize>(size_function.as_str())?;
            require_success(&size_function, get_size(program, &mut size))?;
            let mut bytes = vec![0; size];
            if size > 0 {
                let get_bytes = self.0.get::<GetBytes>(bytes_function.as_str())?;
                require_success(&bytes_function, get_bytes(program, bytes.as_mut_ptr()))?;
            }
            Ok(bytes)
        }
    }
}

fn compile_failure(status: Status, log: &[u8]) -> Failure {
    let log = String::from_utf8_lossy(log);
    let log = log.trim_matches(['\0', '\n']);
    if status == COMPILATION_ERROR {
        Failure::Rejected(log.to_owned())
    } else {
        Failure::Unusable(format!("status {status}: {log}"))
    }
}
