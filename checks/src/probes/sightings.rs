//! Watches which functions of the C library the subject's own code calls.

use scrutineer_host::scope::Phase;

use crate::system::calls::{self, Family, Sighting};
use crate::{Finding, Subject};

const MOST_SHOWN: usize = 3;

impl Subject<'_> {
    /// The calls of `family` that the subject makes during `body`, in the phases that `counts`
    /// picks.
    pub(crate) fn sightings<T>(
        &self,
        family: Family,
        counts: fn(Phase) -> bool,
        body: impl FnOnce() -> Result<T, Finding>,
    ) -> Result<Vec<Sighting>, Finding> {
        family.require_live().map_err(Finding::Skip)?;
        let (outcome, mut sightings) = calls::watch(family, counts, body);
        outcome?;
        if !self.rig.components.is_empty() {
            let work = self.trace()?.calls.iter().flat_map(|call| call.work());
            let (own, suffix) = (
                Vec::from_iter(work.map(ToString::to_string)),
                format!(" of `{}`", self.unit.name()),
            );
            sightings.retain(|it| {
                it.code == "`build`" || it.code.ends_with(&suffix) || own.contains(&it.code)
            });
        }
        Ok(sightings)
    }

    /// A Rust plugin allocates as it builds. If that is not seen, it has an allocator of its own.
    pub(crate) fn require_seen_heap(&self) -> Result<(), Finding> {
        let device = self.blocking_device()?;
        let build = || self.trial(&device, &self.batches()[0]).map(drop);
        // A thread's first call into a library allocates whatever the library does.
        build()?;
        let seen = self.sightings(Family::Heap, |it| it == Phase::Cold, build);
        let mut sites =
            self.trace()?.calls.iter().flat_map(|call| &call.events).flat_map(|it| &it.site);
        let is_rust = sites.any(|site| site.file.ends_with(".rs"));
        match seen?.is_empty() && is_rust {
            true => Err(Finding::Skip(
                "its allocator does not use `malloc`, so its heap cannot be seen".into(),
            )),
            false => Ok(()),
        }
    }
}

impl Sighting {
    /// The first few, each with its line.
    pub(crate) fn list(sightings: &[Self]) -> String {
        let mut shown = Vec::from_iter(sightings.iter().take(MOST_SHOWN).map(Self::to_string));
        shown.dedup();
        shown.extend(
            sightings
                .len()
                .checked_sub(MOST_SHOWN)
                .filter(|&more| more > 0)
                .map(|it| format!("and {it} more")),
        );
        shown.join("; ")
    }
}
