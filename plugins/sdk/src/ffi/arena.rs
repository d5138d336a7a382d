//! Owns the strings and arrays that the records of the ABI point to.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::ptr;

use crate::error::{Error, Result};
use crate::raw::ScrNames;

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Failed(format!("{text:?} holds a NUL byte: remove it")))
}

/// Keeps strings and arrays alive while pointers to them are in use.
#[derive(Debug, Default)]
pub(crate) struct Arena {
    /// Each is a `Vec`, whose elements stay where they are when the arena moves.
    arrays: Vec<Box<dyn Any>>,
}

impl Arena {
    pub(crate) fn keep_record<T: 'static>(&mut self, record: T) -> *const T {
        self.keep_array(vec![record])
    }

    pub(crate) fn keep_array<T: 'static>(&mut self, array: Vec<T>) -> *const T {
        let pointer = array.as_ptr();
        self.arrays.push(Box::new(array));
        pointer
    }

    /// Keeps an array of what `lower` makes of each item.
    pub(crate) fn lower_each<T, Raw: 'static>(
        &mut self,
        items: &[T],
        lower: impl Fn(&T, &mut Self) -> Result<Raw>,
    ) -> Result<*const Raw> {
        let array = items.iter().map(|item| lower(item, self)).collect::<Result<_>>()?;
        Ok(self.keep_array(array))
    }

    /// Keeps a terminated copy of `text`.
    pub(crate) fn keep(&mut self, text: &str) -> Result<*const c_char> {
        let bytes = c_string(text)?.into_bytes_with_nul();
        Ok(self.keep_array(bytes).cast())
    }

    /// Keeps a terminated copy of `text`, or gives null if there is none.
    pub(crate) fn keep_optional(&mut self, text: Option<&str>) -> Result<*const c_char> {
        text.map_or(Ok(ptr::null()), |text| self.keep(text))
    }

    /// Keeps an array of terminated copies of `names`.
    pub(crate) fn keep_names(&mut self, names: &[String]) -> Result<ScrNames> {
        let pointers = self.lower_each(names, |name, arena| arena.keep(name))?;
        Ok(ScrNames { names: pointers, count: names.len() })
    }
}
