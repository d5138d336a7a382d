//! Terminated copies of text, for the length of one call.

use std::ffi::c_char;

use crate::error::{Error, Result};

/// Nearly every name fits in this many bytes, and then needs no heap.
const INLINE_BYTES: usize = 64;

/// Text with a NUL byte at its end, and no other.
pub(crate) enum CText {
    Short([u8; INLINE_BYTES]),
    Long(Vec<u8>),
}

impl CText {
    /// The first character, which is valid until the text moves.
    pub(crate) fn as_ptr(&self) -> *const c_char {
        match self {
            Self::Short(bytes) => bytes.as_ptr().cast(),
            Self::Long(bytes) => bytes.as_ptr().cast(),
        }
    }
}

pub(crate) fn c_string(text: &str) -> Result<CText> {
    require_no_nul(text)?;
    if text.len() >= INLINE_BYTES {
        return Ok(CText::Long([text.as_bytes(), b"\0"].concat()));
    }
    let mut bytes = [0; INLINE_BYTES];
    bytes[..text.len()].copy_from_slice(text.as_bytes());
    Ok(CText::Short(bytes))
}

pub(super) fn require_no_nul(text: &str) -> Result<()> {
    if text.contains('\0') {
        return Err(Error::Failed(format!("{text:?} holds a NUL byte: remove it")));
    }
    Ok(())
}
