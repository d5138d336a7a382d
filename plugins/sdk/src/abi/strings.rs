//! Strings for the ABI.

use std::ffi::{CString, c_char};

use crate::{Error, Result};

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Failed(format!("{text:?} holds a NUL byte: remove it")))
}

/// Keeps terminated strings alive while pointers to them are in use.
#[derive(Debug, Default)]
pub(crate) struct Strings {
    texts: Vec<Vec<u8>>,
    lists: Vec<Vec<*const c_char>>,
}

impl Strings {
    pub(crate) fn keep(&mut self, text: &str) -> Result<*const c_char> {
        let bytes = CString::into_bytes_with_nul(c_string(text)?);
        let pointer = bytes.as_ptr().cast();
        self.texts.push(bytes);
        Ok(pointer)
    }

    pub(crate) fn keep_optional(&mut self, text: Option<&str>) -> Result<*const c_char> {
        text.map_or(Ok(std::ptr::null()), |text| self.keep(text))
    }

    pub(crate) fn keep_list(&mut self, texts: &[String]) -> Result<*const *const c_char> {
        let list = texts.iter().map(|text| self.keep(text)).collect::<Result<Vec<_>>>()?;
        let pointer = list.as_ptr();
        self.lists.push(list);
        Ok(pointer)
    }
}
