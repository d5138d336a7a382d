//! Watches which functions of the C library the subject's own code calls.

use scrutineer_host::Site;
use scrutineer_host::scope::{Code, Phase};

use super::trace::Trace;
use crate::registry::{Finding, Location};
use crate::subject::Subject;
use crate::subject::trial::Trial;
use crate::system::calls::{self, Family, Sighting};

const MAX_SHOWN: usize = 3;

/// The calls of `family` that the subject makes during `body`, in the phases that `counts` picks.
pub(crate) fn watch_calls<T>(
    subject: &Subject<'_>,
    family: Family,
    counts: fn(Phase) -> bool,
    body: impl FnOnce() -> Result<T, Finding>,
) -> Result<Vec<Sighting>, Finding> {
    family.require_live().map_err(Finding::unobserved)?;
    let (outcome, mut sightings) = calls::watch(family, counts, body);
    outcome?;
    if !subject.upstream.fixture.components.is_empty() {
        sightings.retain(|sighting| is_by_subject(subject, sighting));
    }
    Ok(sightings)
}

/// Whether the call is known to be the subject's, and not that of a plugin around it.
pub(crate) fn is_by_subject(subject: &Subject<'_>, sighting: &Sighting) -> bool {
    sighting.code.unit.as_deref() == Some(subject.unit().name())
}

/// Skips the check unless the subject's use of the heap can be seen.
///
/// A Rust plugin allocates as it builds. If that is not seen, it has an allocator of its own.
pub(crate) fn require_seen_heap(subject: &Subject<'_>) -> Result<(), Finding> {
    let device = subject.devices.blocking()?;
    let build = || Trial::new(subject, &device, &subject.batches()[0]).map(drop);
    // A thread's first call into a library allocates whatever the library does.
    build()?;
    let seen = watch_calls(subject, Family::Heap, |phase| phase == Phase::Cold, build);
    if seen?.is_empty() && is_written_in_rust(subject)? {
        return Err(Finding::unobserved(
            "its allocator does not use `malloc`, so its heap cannot be seen",
        ));
    }
    Ok(())
}

/// Whether the subject's calls to the device come from Rust source.
pub(crate) fn is_written_in_rust(subject: &Subject<'_>) -> Result<bool, Finding> {
    let events = Trace::of(subject)?.calls.iter().flat_map(|call| &call.events);
    let mut sites = events.filter_map(|event| event.site.as_ref());
    Ok(sites.any(|site| site.file.ends_with(".rs")))
}

/// A failure whose message is `lead` and then the first few sightings, each with its line. It is
/// located at the first.
pub(crate) fn sighted(lead: &str, sightings: &[Sighting]) -> Finding {
    let mut shown: Vec<_> = sightings.iter().take(MAX_SHOWN).map(Sighting::to_string).collect();
    shown.dedup();
    if sightings.len() > MAX_SHOWN {
        shown.push(format!("and {} more", sightings.len() - MAX_SHOWN));
    }
    let finding = Finding::Fail(format!("{lead} {}", shown.join("; ")));
    match sightings.first() {
        Some(first) => finding.at(locate_code(&first.code, first.site())),
        None => finding,
    }
}

/// The location of something that `code` did at `line`. If that line is not known, the line of a
/// kernel's launch stands in.
pub(crate) fn locate_code(code: &Code, line: Option<Site>) -> Location {
    let at = Location { kernel: code.kernel.clone(), ..Location::default() };
    at.at_site(line.as_ref().or(code.site.as_ref()))
}
