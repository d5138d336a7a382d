//! Keeps what several checks need, so that only the first of them makes it.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use crate::registry::Finding;

/// Holds one value of each type. It is a list that only grows, so it can lend out its values. Its
/// clones share them.
#[derive(Clone, Default)]
pub(crate) struct Cache(Arc<OnceLock<Entry>>);

struct Entry {
    value: Box<dyn Any + Send + Sync>,
    rest: Cache,
}

impl Cache {
    /// The value of type `T`, which starts as that type's default.
    pub(crate) fn get_or_default<T: Default + Send + Sync + 'static>(&self) -> &T {
        let new_entry = || Entry { value: Box::new(T::default()), rest: Self::default() };
        let mut list = self;
        loop {
            let entry = list.0.get_or_init(new_entry);
            if let Some(value) = entry.value.downcast_ref() {
                return value;
            }
            list = &entry.rest;
        }
    }

    /// The value of type `T`, which `compute` makes on the first call. A finding is kept too.
    pub(crate) fn get_or_compute<T: Send + Sync + 'static>(
        &self,
        compute: impl FnOnce() -> Result<T, Finding>,
    ) -> Result<&T, Finding> {
        let cell: &OnceLock<Result<T, Finding>> = self.get_or_default();
        cell.get_or_init(compute).as_ref().map_err(Finding::clone)
    }
}

#[cfg(test)]
mod tests {
    use super::{Cache, Finding};

    #[test]
    fn each_type_is_computed_once_even_within_another() {
        let cache = Cache::default();
        let outer = cache.get_or_compute(|| Ok(cache.get_or_compute(|| Ok(7_u8))?.to_string()));
        assert_eq!(outer.unwrap(), "7");
        assert_eq!(cache.get_or_compute(|| Ok(8_u8)), Ok(&7));
    }

    #[test]
    fn a_finding_is_kept() {
        let cache = Cache::default();
        let finding = Finding::Fail("it broke".to_owned());
        assert!(cache.get_or_compute::<u8>(|| Err(finding.clone())).is_err());
        assert_eq!(cache.get_or_compute(|| Ok(1_u8)), Err(finding));
    }
}
