//! Per-env input rows that a plugin reads from files.

use super::handle::check_status;
use crate::data::Element;
use crate::error::{Error, Result};
use crate::ffi::c_string;
use crate::raw::ScrInputs;

/// Collects a plugin's inputs in [`Generator::read_inputs`](crate::Generator::read_inputs).
///
/// The lifetime is that of the host's call, and need not be written out:
///
/// ```
/// # use scrutineer_sdk::InputRows;
/// fn add_to_both(outer: &mut InputRows, inner: &mut InputRows) {
///     let _ = outer.add("height", &[1], &[0.5_f32]);
///     let _ = inner.add("height", &[1], &[0.5_f32]);
/// }
/// ```
///
/// It keeps the rows of one call from outliving it by trading places with those of another:
///
/// ```compile_fail
/// # use scrutineer_sdk::InputRows;
/// fn trade(outer: &mut InputRows, inner: &mut InputRows) {
///     std::mem::swap(outer, inner);
/// }
/// ```
#[derive(Debug)]
pub struct InputRows<'call> {
    raw: &'call ScrInputs,
}

impl<'call> InputRows<'call> {
    /// # Safety
    /// `raw` must come from a host, whose call must last for `'call`.
    pub(crate) unsafe fn from_raw(raw: &'call ScrInputs) -> Self {
        Self { raw }
    }

    /// For hosts: the call behind these rows, valid while they are borrowed.
    pub fn as_raw(&self) -> ScrInputs {
        *self.raw
    }

    /// Adds an input from row-major `values`. The first axis of `shape` counts the samples, and is
    /// the same for all of a plugin's inputs. The host gives each env one sample.
    pub fn add<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) -> Result<()> {
        let len = values.len();
        if element_count(shape) != Some(len) {
            return Err(Error::Failed(format!("input `{name}`: {len} values are not {shape:?}")));
        }
        let name = c_string(name)?;
        let element = T::TYPE.code();
        let data = values.as_ptr().cast();
        // SAFETY: the host's call is still open, and `values` holds all that `shape` promises.
        check_status(unsafe {
            (self.raw.add)(self.raw.sink, name.as_ptr(), element, shape.as_ptr(), shape.len(), data)
        })
    }
}

/// The number of elements in an array of this shape, unless it overflows.
fn element_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |count, &axis| count.checked_mul(axis))
}
