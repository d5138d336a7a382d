//! Finds what a component or a stage reads, where the user has not named it.

use scrutineer_checks::Finding;
use scrutineer_host::Unit;
use scrutineer_sdk::{Domain, GENERATION, Kind};
use scrutineer_track::TRACK;

use super::setup::{Extras, Unready, find, find_domain, unit_of, usage};
use crate::Options;

/// Adds to `upstream` the components and the generator that `subject` needs. Gives the domain, if
/// its producer is a pipeline.
pub(super) fn complete<'a>(
    subject: &Unit<'a>,
    upstream: &mut Vec<Unit<'a>>,
    extras: &Extras<'a>,
    options: &Options,
) -> Result<Option<Domain>, Unready> {
    if !extras.arrays.is_empty() {
        return Err(usage(
            "a component takes no arrays: give it a drive, or an upstream generator",
        ));
    }
    upstream.retain(|other| other.name() != subject.name());
    let declared = |name: &str| declared(name, extras, options);
    stand_in_for_the_source(subject, upstream);
    while let Some(name) = first_absent(subject, upstream) {
        upstream.push(declared(&name)?);
    }
    if let Some(chosen) = &options.domain {
        return find_domain(chosen, extras).map(Some);
    }
    if upstream.iter().all(is_component) {
        let all =
            || std::iter::once(subject).chain(&*upstream).map(|unit| &unit.declaration().reads);
        let needs_producer =
            all().any(|reads| reads.source.is_none() && reads.fields().any(|it| it != GENERATION));
        let made_for = all().find_map(|reads| reads.made_for.clone());
        let Some(name) = made_for.or(needs_producer.then(|| TRACK.to_owned())) else {
            return Ok(None);
        };
        match find_domain(&name, extras) {
            Ok(domain) => return Ok(Some(domain)),
            Err(_) => upstream.insert(0, declared(&name)?),
        }
    }
    // A stage that fits several domains goes to the one that the component is made for.
    let mut places = upstream
        .iter()
        .filter_map(|unit| unit.declaration().place.as_ref().zip(Some(unit.declaration().kind)));
    let Some((place, kind)) = places.next() else { return Ok(None) };
    let made_for = subject.declaration().reads.made_for.as_ref();
    let preferred = made_for.filter(|it| kind == Kind::Stage && find_domain(it, extras).is_ok());
    Ok(find_domain(preferred.unwrap_or(&place.domain), extras).ok())
}

/// While what runs first is a stage that is made for another plugin, puts that before it.
pub(super) fn add_sources_of_stages<'a>(
    subject: &Unit<'a>,
    upstream: &mut Vec<Unit<'a>>,
    extras: &Extras<'a>,
    options: &Options,
) -> Result<(), Unready> {
    loop {
        let is_fed = !extras.arrays.is_empty() || !subject.files().is_empty();
        let first = upstream.iter().find(|it| !is_component(it)).or((!is_fed).then_some(subject));
        let first = first.map(Unit::declaration).filter(|it| it.kind == Kind::Stage);
        let Some(name) = first.and_then(|it| it.reads.made_for.clone()) else { return Ok(()) };
        if upstream.iter().chain([subject]).any(|it| it.name() == name) {
            let cause =
                format!("`{name}` must run before the stage that is made for it, and not after it");
            return Err(if options.upstream.is_empty() {
                Unready::Plugin(Finding::Error(cause))
            } else {
                usage(cause)
            });
        }
        upstream.insert(0, declared(&name, extras, options)?);
    }
}

fn declared<'a>(name: &str, extras: &Extras<'a>, options: &Options) -> Result<Unit<'a>, Unready> {
    let unknown = |_| {
        Unready::Plugin(Finding::Error(format!(
            "it reads `{name}`, which the kit does not know: give it as an upstream plugin, or return it from the trait's `companions` method"
        )))
    };
    unit_of(find(name, extras).map_err(unknown)?, options)
}

fn is_component(unit: &Unit<'_>) -> bool {
    unit.declaration().kind == Kind::Component
}

/// The last component that the user gave, if nothing else reads it, takes the name of the declared
/// source.
fn stand_in_for_the_source(subject: &Unit<'_>, upstream: &mut [Unit<'_>]) {
    let reads = &subject.declaration().reads;
    let is_absent = |name: &&String| upstream.iter().all(|unit| unit.name() != *name);
    let Some(source) = reads.source.as_ref().filter(is_absent) else { return };
    let is_spare =
        |unit: &&mut Unit<'_>| is_component(unit) && reads.after.iter().all(|it| it != unit.name());
    if let Some(unit) = upstream.iter_mut().rfind(is_spare) {
        *unit = unit.clone().named(source);
    }
}

fn first_absent(subject: &Unit<'_>, upstream: &[Unit<'_>]) -> Option<String> {
    let all = || upstream.iter().chain([subject]);
    let mut needed = all().flat_map(|unit| unit.declaration().reads.components());
    needed.find(|name| all().all(|unit| unit.name() != *name)).map(str::to_owned)
}
