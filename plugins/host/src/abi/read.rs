//! Reads what a plugin points to, checking all that can be checked.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr, slice};

use scrutineer_sdk::ElementType;
use scrutineer_sdk::abi::{ScrNames, ScrSite, ScrType};

use crate::device::Value;
use crate::error::require;
use crate::{Error, Result, Site};

/// No struct will grow this large, so a larger size is garbage.
const MAX_STRUCT: usize = 4096;
const MAX_NAME: usize = 200;
const MAX_PATH: usize = 4096;

/// Copies a struct whose first field is its size, ignoring fields that it has and the host lacks.
///
/// # Safety
/// `raw` must be null or point to at least as many bytes as its size claims.
pub(super) unsafe fn sized<T: Copy>(raw: *const T, what: &str) -> Result<T> {
    require!(!raw.is_null(), "the {what} is null");
    // SAFETY: the size comes first, and vouches for the rest.
    unsafe {
        require_size::<T>(raw.cast::<usize>().read_unaligned(), what)?;
        Ok(raw.read_unaligned())
    }
}

/// Copies a struct that starts with its `size`, and that had `earlier_sizes` before it grew.
///
/// # Safety
/// `raw` must be null or point to a struct of its `size`. Zero must be a value of every field of `T`.
pub(super) unsafe fn sized_since<T: Copy>(
    raw: *const T,
    earlier_sizes: &[usize],
    what: &str,
) -> Result<T> {
    require!(!raw.is_null(), "the {what} is null");
    // SAFETY: passed on from the caller. The size comes first.
    unsafe { grown(raw, raw.cast::<usize>().read_unaligned(), earlier_sizes, what) }
}

/// Copies the fields of a struct that its `size` covers, and leaves the others zero. The struct had
/// `earlier_sizes` before it grew.
///
/// # Safety
/// `raw` must point to at least `size` bytes, and zero must be a value of every field of `T`.
pub(super) unsafe fn grown<T: Copy>(
    raw: *const T,
    size: usize,
    earlier_sizes: &[usize],
    what: &str,
) -> Result<T> {
    if !earlier_sizes.contains(&size) {
        require_size::<T>(size, what)?;
    }
    // SAFETY: passed on from the caller, and no more is copied than either struct has.
    unsafe {
        let mut copy: T = mem::zeroed();
        let known_bytes = size.min(size_of::<T>());
        ptr::copy_nonoverlapping(raw.cast::<u8>(), (&raw mut copy).cast(), known_bytes);
        Ok(copy)
    }
}

fn require_size<T>(size: usize, what: &str) -> Result<()> {
    require!(
        (size_of::<T>()..=MAX_STRUCT).contains(&size),
        "the {what} gives its `size` as {size}: set it to sizeof({what}), which is {}",
        size_of::<T>()
    );
    Ok(())
}

/// # Safety
/// Unless null or over the limit, `raw` must point to `len` elements that outlive the result.
pub(super) unsafe fn array<'a, T>(
    raw: *const T,
    len: usize,
    limit: usize,
    what: &str,
) -> Result<&'a [T]> {
    require!(len <= limit, "{len} {what} are past the limit of {limit}");
    if len == 0 {
        return Ok(&[]);
    }
    require!(
        !raw.is_null() && raw.is_aligned(),
        "the pointer to {len} {what} is null or misaligned"
    );
    // SAFETY: passed on from the caller.
    Ok(unsafe { slice::from_raw_parts(raw, len) })
}

/// # Safety
/// `raw` must be null or point to `len` bytes that outlive the result.
pub(super) unsafe fn bytes<'a>(raw: *const c_void, len: usize) -> Result<&'a [u8]> {
    // SAFETY: passed on from the caller.
    unsafe { array(raw.cast(), len, isize::MAX as usize, "bytes") }
}

/// # Safety
/// `raw` must be null or a terminated string.
pub(super) unsafe fn text(raw: *const c_char) -> Option<String> {
    // SAFETY: passed on from the caller.
    unsafe { borrowed_text(raw) }.map(Cow::into_owned)
}

/// # Safety
/// `raw` must be null or a terminated string that outlives the result.
pub(super) unsafe fn borrowed_text<'a>(raw: *const c_char) -> Option<Cow<'a, str>> {
    if raw.is_null() {
        return None;
    }
    // SAFETY: passed on from the caller.
    let text = unsafe { CStr::from_ptr(raw) };
    // Validating first is many times faster on the long and valid source of a kernel.
    match text.to_str() {
        Ok(valid) => Some(valid.into()),
        Err(_) => Some(text.to_string_lossy()),
    }
}

/// Reads the name of a `what`, such as a "channel".
///
/// # Safety
/// `raw` must be null or a terminated string.
pub(super) unsafe fn name(raw: *const c_char, what: &str) -> Result<String> {
    // SAFETY: passed on from the caller.
    let name = unsafe { text(raw) }.unwrap_or_default();
    require_name(&name, what)?;
    Ok(name)
}

/// Reads the name of a `what`, or gives `None` for a null pointer.
///
/// # Safety
/// `raw` must be null or a terminated string.
pub(super) unsafe fn optional_name(raw: *const c_char, what: &str) -> Result<Option<String>> {
    if raw.is_null() {
        return Ok(None);
    }
    // SAFETY: passed on from the caller.
    unsafe { name(raw, what) }.map(Some)
}

/// Reads a list of at most `limit` names, each of a `what`.
///
/// # Safety
/// `raw` must keep the rules of the ABI.
pub(super) unsafe fn names(raw: ScrNames, limit: usize, what: &str) -> Result<Vec<String>> {
    // SAFETY: passed on from the caller.
    unsafe {
        let pointers = array(raw.names, raw.count, limit, &format!("{what}s"))?;
        pointers.iter().map(|&pointer| name(pointer, what)).collect()
    }
}

/// Reads a list of at most `limit` texts of any length, which are the `what`.
///
/// # Safety
/// `raw` must keep the rules of the ABI.
pub(super) unsafe fn texts(raw: ScrNames, limit: usize, what: &str) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    // SAFETY: passed on from the caller.
    for &pointer in unsafe { array(raw.names, raw.count, limit, what) }? {
        // SAFETY: passed on from the caller.
        let text = unsafe { text(pointer) }.unwrap_or_default();
        require!(!text.is_empty(), "one of the {what} is null or empty");
        texts.push(text);
    }
    Ok(texts)
}

pub(crate) fn require_name(name: &str, what: &str) -> Result<()> {
    require!(!name.trim().is_empty(), "a {what} has no name: give it one");
    require!(
        name.len() <= MAX_NAME,
        "a {what}'s name is {} bytes: keep it to {MAX_NAME}",
        name.len()
    );
    require!(!name.contains(char::is_control), "the {what} name {name:?} has a control character");
    Ok(())
}

pub(super) fn element(code: ScrType) -> Result<ElementType> {
    ElementType::from_code(code).ok_or_else(|| {
        Error::Invalid(format!("{code} is no element type: use one such as SCR_F32"))
    })
}

/// # Safety
/// `raw` must be null or point to an element of type `code`.
pub(super) unsafe fn value(raw: *const c_void, code: ScrType) -> Result<Value> {
    let element = element(code)?;
    // SAFETY: passed on from the caller.
    Value::from_bytes(element, unsafe { bytes(raw, element.size()) }?)
}

/// Reads an element, or gives `None` for a null pointer.
///
/// # Safety
/// `raw` must be null or point to an element of type `code`.
pub(super) unsafe fn optional_value(raw: *const c_void, code: ScrType) -> Result<Option<Value>> {
    if raw.is_null() {
        return Ok(None);
    }
    // SAFETY: passed on from the caller.
    unsafe { value(raw, code) }.map(Some)
}

/// # Safety
/// `raw.file` must be null or point to `raw.file_len` bytes.
pub(super) unsafe fn site(raw: ScrSite) -> Site {
    // SAFETY: passed on from the caller.
    let file = unsafe { array(raw.file.cast::<u8>(), raw.file_len as usize, MAX_PATH, "bytes") };
    Site { file: String::from_utf8_lossy(file.unwrap_or(b"?")).into(), line: raw.line }
}

/// Writes a result through a plugin's pointer.
///
/// # Safety
/// `to` must be null or have room for `bytes`.
pub(super) unsafe fn write_back(to: *mut c_void, bytes: &[u8]) -> Result<()> {
    require!(!to.is_null(), "the pointer for the result is null");
    // SAFETY: passed on from the caller.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), to.cast(), bytes.len()) };
    Ok(())
}
