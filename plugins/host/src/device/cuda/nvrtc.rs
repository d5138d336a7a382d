//! Calls NVRTC. It is loaded by its path, since cudarc looks only for the version of its feature.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use libloading::Library;

type Program = *mut c_void;
type Status = c_int;

pub(super) struct Nvrtc(Library);

/// What a compilation gave.
pub(super) struct Output {
    /// Terminated.
    pub(super) ptx: Vec<u8>,
    /// Empty for a virtual architecture.
    pub(super) cubin: Vec<u8>,
}

pub(super) enum Failure {
    /// The library is not NVRTC, or not all of it.
    Unusable(String),
    /// The compiler's log.
    Rejected(String),
}

impl From<libloading::Error> for Failure {
    fn from(error: libloading::Error) -> Self {
        Self::Unusable(
            std::error::Error::source(&error)
                .map_or_else(|| error.to_string(), ToString::to_string),
        )
    }
}

fn succeeded(call: &str, status: Status) -> Result<(), Failure> {
    if status == 0 { Ok(()) } else { Err(Failure::Unusable(format!("{call} returned {status}"))) }
}

impl Nvrtc {
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        // Some of pip's copies cannot find the library that lies beside them, unless it is already loaded.
        let siblings =
            path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        for file in siblings
            .filter(|file| file.file_name().as_encoded_bytes().starts_with(b"libnvrtc-builtins.so"))
        {
            // SAFETY: it is part of the user's own installation of NVRTC.
            std::mem::forget(unsafe { Library::new(file.path()) });
        }
        // SAFETY: it is the user's own installation of NVRTC.
        Ok(Self(unsafe { Library::new(path) }?))
    }

    /// The architectures that it compiles for, as in 90.
    pub(super) fn architectures(&self) -> Result<Vec<u32>, Failure> {
        type Query = unsafe extern "C" fn(*mut c_int) -> Status;
        let mut count = 0;
        // SAFETY: these are the types that nvrtc.h gives, and the list has room for `count`.
        unsafe {
            succeeded(
                "nvrtcGetNumSupportedArchs",
                self.0.get::<Query>("nvrtcGetNumSupportedArchs")?(&mut count),
            )?;
            let mut all = vec![0_u32; count as usize];
            succeeded(
                "nvrtcGetSupportedArchs",
                self.0.get::<Query>("nvrtcGetSupportedArchs")?(all.as_mut_ptr().cast()),
            )?;
            Ok(all)
        }
    }

    /// Compiles `source`, which the log calls `name`.
    pub(super) fn compile(
        &self,
        name: &str,
        source: &str,
        options: &[String],
    ) -> Result<Output, Failure> {
        type Texts = *const *const c_char;
        type Create = unsafe extern "C" fn(
            *mut Program,
            *const c_char,
            *const c_char,
            c_int,
            Texts,
            Texts,
        ) -> Status;
        type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> Status;
        const COMPILATION_ERROR: Status = 6;
        let terminated = |text: &str| CString::new(text).unwrap_or_default();
        let (name, source) = (terminated(name), terminated(source));
        let options: Vec<_> = options.iter().map(|option| terminated(option)).collect();
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = ptr::null_mut();
        // SAFETY: these are the types that nvrtc.h gives, and every text outlives the program.
        unsafe {
            let destroy = self
                .0
                .get::<unsafe extern "C" fn(*mut Program) -> Status>("nvrtcDestroyProgram")?;
            let create = self.0.get::<Create>("nvrtcCreateProgram")?;
            succeeded(
                "nvrtcCreateProgram",
                create(&mut program, source.as_ptr(), name.as_ptr(), 0, ptr::null(), ptr::null()),
            )?;
            let _destroy = scopeguard::guard((), |()| _ = destroy(&mut { program }));
            let status = self.0.get::<Compile>("nvrtcCompileProgram")?(
                program,
                options.len() as c_int,
                options.as_ptr(),
            );
            if status == 0 {
                return Ok(Output {
                    ptx: self.fetch(program, "PTX")?,
                    cubin: self.fetch(program, "CUBIN")?,
                });
            }
            let log = String::from_utf8_lossy(&self.fetch(program, "ProgramLog")?)
                .trim_matches(['\0', '\n'])
                .to_owned();
            Err(if status == COMPILATION_ERROR {
                Failure::Rejected(log)
            } else {
                Failure::Unusable(format!("status {status}: {log}"))
            })
        }
    }

    /// # Safety
    /// `program` must have been compiled.
    unsafe fn fetch(&self, program: Program, what: &str) -> Result<Vec<u8>, Failure> {
        let (get, get_size, mut size) =
            (format!("nvrtcGet{what}"), format!("nvrtcGet{what}Size"), 0);
        // SAFETY: each product has this pair of functions, and the buffer has the size that they give.
        unsafe {
            succeeded(
                &get_size,
                self.0.get::<unsafe extern "C" fn(Program, *mut usize) -> Status>(&*get_size)?(
                    program, &mut size,
                ),
            )?;
            let mut bytes = vec![0; size];
            if size > 0 {
                succeeded(
                    &get,
                    self.0.get::<unsafe extern "C" fn(Program, *mut u8) -> Status>(&*get)?(
                        program,
                        bytes.as_mut_ptr(),
                    ),
                )?;
            }
            Ok(bytes)
        }
    }
}
