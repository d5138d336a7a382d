//! The buffers of one env that is written in Rust.

use std::any::Any;
use std::fmt;
use std::ops::{Index, IndexMut};

use super::{EnvBuilder, Part};
use crate::data::Element;

/// A buffer of any element type.
pub(super) trait Storage: Any + Send {
    fn bytes(&self) -> &[u8];
    fn set_bytes(&mut self, bytes: &[u8]);
    fn clear(&mut self);
}

struct Elements<T>(Box<[T]>);

impl<T: Element> Storage for Elements<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    fn set_bytes(&mut self, bytes: &[u8]) {
        self.0.copy_from_slice(bytemuck::checked::cast_slice(bytes));
    }

    fn clear(&mut self) {
        self.0.fill(T::default());
    }
}

pub(super) fn zeros<T: Element>(len: usize) -> Box<dyn Storage> {
    Box::new(Elements(vec![T::default(); len].into()))
}

/// The buffers of one env. Index it with a [`Part`], as in `io[reward][agent] = 1.0`.
///
/// A buffer has each agent's row in turn. It starts as zeros, and keeps what the env leaves in it.
pub struct EnvIo(pub(super) Vec<Box<dyn Storage>>);

impl EnvIo {
    pub(super) fn new(builder: &EnvBuilder<'_>) -> Self {
        Self(builder.parts.iter().map(|part| (part.new_storage)(part.buffer.row_len)).collect())
    }

    /// Two different buffers at once.
    pub fn both<A: Element, B: Element>(
        &mut self,
        one: Part<A>,
        other: Part<B>,
    ) -> (&mut [A], &mut [B]) {
        let pair = self.0.get_disjoint_mut([one.index, other.index]);
        let [one, other] = pair.expect("the two parts are different ones of this env");
        (elements_mut(&mut **one), elements_mut(&mut **other))
    }
}

const FOREIGN_PART: &str = "the part is one that this env declared";

fn elements_mut<T: Element>(storage: &mut dyn Storage) -> &mut [T] {
    let storage: &mut dyn Any = storage;
    &mut storage.downcast_mut::<Elements<T>>().expect(FOREIGN_PART).0
}

impl<T: Element> Index<Part<T>> for EnvIo {
    type Output = [T];

    fn index(&self, part: Part<T>) -> &[T] {
        let storage: &dyn Any = &*self.0[part.index];
        &storage.downcast_ref::<Elements<T>>().expect(FOREIGN_PART).0
    }
}

impl<T: Element> IndexMut<Part<T>> for EnvIo {
    fn index_mut(&mut self, part: Part<T>) -> &mut [T] {
        elements_mut(&mut *self.0[part.index])
    }
}

impl fmt::Debug for EnvIo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnvIo").finish_non_exhaustive()
    }
}
