//! Owns the strings and arrays that the records of the ABI point to.

use std::any::Any;
use std::ffi::c_char;
use std::ptr;

use super::c_text::require_no_nul;
use crate::error::Result;
use crate::raw::ScrNames;

/// Strings share blocks of this size, since the kit watches each block that a plugin allocates.
const TEXT_BLOCK_BYTES: usize = 1024;

/// Keeps strings and arrays alive while pointers to them are in use.
#[derive(Debug, Default)]
pub(crate) struct Arena {
    /// Each is a `Vec`, whose elements stay where they are when the arena moves.
    arrays: Vec<Box<dyn Any>>,
    /// The block that takes the next string. It never grows past its capacity, so it never moves.
    text: Vec<u8>,
}

impl Arena {
    pub(crate) fn keep_record<T: 'static>(&mut self, record: T) -> *const T {
        self.keep_array(vec![record])
    }

    pub(crate) fn keep_array<T: 'static>(&mut self, array: Vec<T>) -> *const T {
        let pointer = array.as_ptr();
        if !array.is_empty() {
            self.arrays.push(Box::new(array));
        }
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
        require_no_nul(text)?;
        let room = self.text.capacity() - self.text.len();
        if room <= text.len() {
            let empty_block = Vec::with_capacity(TEXT_BLOCK_BYTES.max(text.len() + 1));
            let full_block = std::mem::replace(&mut self.text, empty_block);
            self.keep_array(full_block);
        }
        let start = self.text.len();
        self.text.extend_from_slice(text.as_bytes());
        self.text.push(0);
        Ok(self.text.as_ptr().wrapping_add(start).cast())
    }

    /// Keeps a terminated copy of `text`, or gives null if there is none.
    pub(crate) fn keep_optional(&mut self, text: Option<&str>) -> Result<*const c_char> {
        text.map_or(Ok(ptr::null()), |text| self.keep(text))
    }

    /// Keeps an array of terminated copies of `names`.
    pub(crate) fn keep_names(&mut self, names: &[impl AsRef<str>]) -> Result<ScrNames> {
        let pointers = self.lower_each(names, |name, arena| arena.keep(name.as_ref()))?;
        Ok(ScrNames { names: pointers, count: names.len() })
    }
}
