//! Calls NVRTC. It is loaded by its path, since cudarc looks only for the version of its feature.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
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
type AddName = unsafe extern "C" fn(Program, *const c_char) -> Status;
type GetName = unsafe extern "C" fn(Program, *const c_char, *mut *const c_char) -> Status;
type Destroy = unsafe extern "C" fn(*mut Program) -> Status;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> Status;

const SUCCESS: Status = 0;
const INVALID_OPTION: Status = 5;
const COMPILATION_ERROR: Status = 6;

pub(super) struct Nvrtc(Library);

/// What to compile.
pub(super) struct Request<'a> {
    /// The path of the source, for the log, the lines in the PTX and the headers beside it.
    pub(super) name: &'a str,
    pub(super) source: &'a str,
    /// The name and the text of each header that is no file.
    pub(super) headers: &'a [(&'a str, &'a str)],
    pub(super) options: &'a [String],
    /// A name in C++, such as `scan<128>`, whose function must be made.
    pub(super) wanted: Option<&'a str>,
}

/// What a compilation gave.
#[derive(Debug)]
pub(in crate::device::cuda) struct Output {
    /// The PTX, which ends in a zero byte.
    pub(super) ptx: String,
    /// The machine code, which is empty for a virtual architecture.
    pub(super) cubin: Vec<u8>,
    /// The PTX's name for the function that was wanted, if one was.
    pub(super) lowered_name: String,
}

impl Output {
    pub(super) fn of_ptx(ptx: &str) -> Self {
        Self { ptx: format!("{ptx}\0"), cubin: Vec::new(), lowered_name: String::new() }
    }

    /// What the driver loads: a cubin, or terminated PTX.
    pub(in crate::device::cuda) fn image(&self) -> &[u8] {
        if self.cubin.is_empty() { self.ptx.as_bytes() } else { &self.cubin }
    }
}

#[derive(Clone, Debug)]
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

/// An array of terminated texts.
struct TextList {
    pointers: Vec<*const c_char>,
    _texts: Vec<CString>,
}

impl TextList {
    fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let texts: Vec<_> = texts.map(terminated).collect();
        Self { pointers: texts.iter().map(|text| text.as_ptr()).collect(), _texts: texts }
    }

    fn len(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn as_ptr(&self) -> Texts {
        self.pointers.as_ptr()
    }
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

    pub(super) fn compile(&self, request: &Request<'_>) -> Result<Output, Failure> {
        let name = terminated(request.name);
        let source = terminated(request.source);
        let wanted = request.wanted.map(terminated);
        let options = TextList::of(request.options.iter().map(String::as_str));
        let header_names = TextList::of(request.headers.iter().map(|(name, _)| *name));
        let headers = TextList::of(request.headers.iter().map(|(_, text)| *text));
        // SAFETY: the types are those of nvrtc.h, and every text outlives the program.
        unsafe {
            let destroy = self.0.get::<Destroy>("nvrtcDestroyProgram")?;
            let create = self.0.get::<Create>("nvrtcCreateProgram")?;
            let compile = self.0.get::<Compile>("nvrtcCompileProgram")?;

            let mut program = ptr::null_mut();
            let created = create(
                &mut program,
                source.as_ptr(),
                name.as_ptr(),
                headers.len(),
                headers.as_ptr(),
                header_names.as_ptr(),
            );
            require_success("nvrtcCreateProgram", created)?;
            defer! {
                let mut handle = program;
                destroy(&mut handle);
            }

            if let Some(wanted) = &wanted {
                let add_name = self.0.get::<AddName>("nvrtcAddNameExpression")?;
                require_success("nvrtcAddNameExpression", add_name(program, wanted.as_ptr()))?;
            }
            let status = compile(program, options.len(), options.as_ptr());
            if status != SUCCESS {
                return Err(compile_failure(status, &self.fetch(program, "ProgramLog")?));
            }
            let lowered_name = wanted.map(|wanted| self.lowered_name(program, &wanted));
            Ok(Output {
                ptx: String::from_utf8_lossy(&self.fetch(program, "PTX")?).into_owned(),
                cubin: self.fetch(program, "CUBIN")?,
                lowered_name: lowered_name.transpose()?.unwrap_or_default(),
            })
        }
    }

    /// # Safety
    /// `program` must have been compiled, with `wanted` as a name expression.
    unsafe fn lowered_name(&self, program: Program, wanted: &CStr) -> Result<String, Failure> {
        let mut name = ptr::null();
        // SAFETY: the type is that of nvrtc.h, and the name lives as long as the program.
        unsafe {
            let get_name = self.0.get::<GetName>("nvrtcGetLoweredName")?;
            require_success("nvrtcGetLoweredName", get_name(program, wanted.as_ptr(), &mut name))?;
            Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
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
    // Of the options, only the plugin's defines can be wrong.
    if status == COMPILATION_ERROR || status == INVALID_OPTION {
        Failure::Rejected(log.to_owned())
    } else {
        Failure::Unusable(format!("status {status}: {log}"))
    }
}
