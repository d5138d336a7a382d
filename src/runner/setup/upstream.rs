//! Finds what runs before a plugin: what the user names, and what the plugin declares.

use std::iter;

use scrutineer_checks::Finding;
use scrutineer_host::{Error as HostError, Unit, Unknown};
use scrutineer_sdk::{Domain, GENERATION, Kind, Plugin};

use super::kind_of;
use crate::builtins::missing_feature;
use crate::error::Error;
use crate::extension::Extension;
use crate::options::Options;
use crate::runner::JobError;

/// Turns names into units and domains.
pub(super) struct Finder<'f, 'a> {
    pub(super) known: &'f Extension<'a>,
    pub(super) options: &'f Options,
    /// Whether the user gives the plugin input arrays.
    pub(super) has_arrays: bool,
}

impl<'a> Finder<'_, 'a> {
    /// Makes a unit of `plugin`, with the user's input files if it reads any.
    pub(super) fn unit_of(&self, plugin: Plugin<'a>) -> Result<Unit<'a>, JobError> {
        let reads_files = plugin.declare().file_extension.is_some();
        let files = if reads_files { self.options.inputs.as_slice() } else { &[] };
        Unit::with_files(plugin, files).map_err(|error| match error {
            HostError::Refused(reason) if !files.is_empty() => JobError::Usage(reason),
            HostError::Input { .. } => JobError::usage(error),
            _ => JobError::Plugin(error.into()),
        })
    }

    /// Gives the units that run before `subject`, and the domain whose pipeline they are in.
    pub(super) fn upstream_and_domain(
        &self,
        subject: &Unit<'a>,
    ) -> Result<(Vec<Unit<'a>>, Option<Domain>), JobError> {
        let mut upstream = Vec::new();
        for name in &self.options.upstream {
            upstream.push(self.unit_named_by_user(name)?);
        }
        let domain = if is_component(subject) {
            self.add_components(subject, &mut upstream)?;
            self.add_producer(subject, &mut upstream)?
        } else {
            self.own_domain(subject)?
        };
        self.add_sources_of_stages(subject, &mut upstream)?;
        Ok((upstream, domain))
    }

    fn unit_named_by_user(&self, name: &str) -> Result<Unit<'a>, JobError> {
        match self.known.plugin(name) {
            Some(plugin) => self.unit_of(plugin),
            None => Err(JobError::usage(Unknown::new("plugin", name, self.known.plugin_names()))),
        }
    }

    fn unit_named_by_plugin(&self, name: &str) -> Result<Unit<'a>, JobError> {
        match self.known.plugin(name) {
            Some(plugin) => self.unit_of(plugin),
            None => Err(JobError::Plugin(Finding::Error(format!(
                "it reads `{name}`, which the kit does not know: give it as an upstream plugin, or \
                 return it from the trait's `companions` method"
            )))),
        }
    }

    /// A domain that a plugin names may be unknown, but not for want of a feature.
    fn domain(&self, name: &str) -> Result<Option<Domain>, JobError> {
        let found = self.known.domain(name).cloned();
        if found.is_none()
            && let Some(feature) = missing_feature(name)
        {
            let what = format!("the domain `{name}`");
            return Err(Error::MissingFeature { what, feature: feature.to_owned() }.into());
        }
        Ok(found)
    }

    /// The domain that the user has chosen, if any. It must exist.
    fn chosen_domain(&self) -> Result<Option<Domain>, JobError> {
        let Some(name) = &self.options.domain else { return Ok(None) };
        match self.domain(name)? {
            Some(domain) => Ok(Some(domain)),
            None => {
                let names = self.known.domains.iter().map(|domain| &domain.name);
                Err(JobError::usage(Unknown::new("domain", name, names)))
            }
        }
    }

    /// The domain in whose pipeline a generator or a stage has a slot.
    fn own_domain(&self, subject: &Unit<'_>) -> Result<Option<Domain>, JobError> {
        let Some(place) = &subject.declaration().place else { return Ok(None) };
        match self.chosen_domain()? {
            Some(domain) => Ok(Some(domain)),
            None => self.domain(&place.domain),
        }
    }

    /// Adds the components that `subject` reads, and those that they read in turn.
    fn add_components(
        &self,
        subject: &Unit<'a>,
        upstream: &mut Vec<Unit<'a>>,
    ) -> Result<(), JobError> {
        if self.has_arrays {
            return Err(JobError::usage(
                "a component takes no arrays: give it a drive, or an upstream generator",
            ));
        }
        upstream.retain(|other| other.name() != subject.name());
        rename_spare_component_as_source(subject, upstream);
        while let Some(name) = first_missing_component(subject, upstream) {
            upstream.push(self.unit_named_by_plugin(&name)?);
        }
        Ok(())
    }

    /// Finds a component's producer. A plugin is added to `upstream`, and a domain is returned.
    fn add_producer(
        &self,
        subject: &Unit<'a>,
        upstream: &mut Vec<Unit<'a>>,
    ) -> Result<Option<Domain>, JobError> {
        if let Some(domain) = self.chosen_domain()? {
            return Ok(Some(domain));
        }
        if upstream.iter().all(is_component) {
            let Some(name) = self.declared_producer(subject, upstream) else { return Ok(None) };
            if let Some(domain) = self.domain(&name)? {
                return Ok(Some(domain));
            }
            upstream.insert(0, self.unit_named_by_plugin(&name)?);
        }
        self.domain_of_producer(subject, upstream)
    }

    /// What the first of the components is made for, or else the default if any needs a producer.
    fn declared_producer(&self, subject: &Unit<'_>, upstream: &[Unit<'_>]) -> Option<String> {
        let mut needs_producer = false;
        for unit in iter::once(subject).chain(upstream) {
            let reads = &unit.declaration().reads;
            if reads.made_for.is_some() {
                return reads.made_for.clone();
            }
            needs_producer |=
                reads.source.is_none() && reads.fields().any(|field| field != GENERATION);
        }
        if needs_producer { self.known.default_producer.clone() } else { None }
    }

    /// The domain of the first upstream plugin that has a slot.
    fn domain_of_producer(
        &self,
        subject: &Unit<'_>,
        upstream: &[Unit<'_>],
    ) -> Result<Option<Domain>, JobError> {
        for unit in upstream {
            let Some(place) = &unit.declaration().place else { continue };
            // A stage may fit several domains, so it goes to the one that the component is made for.
            if kind_of(unit) == Kind::Stage
                && let Some(made_for) = &subject.declaration().reads.made_for
                && let Some(domain) = self.domain(made_for)?
            {
                return Ok(Some(domain));
            }
            return self.domain(&place.domain);
        }
        Ok(None)
    }

    /// While what runs first is a stage that is made for another plugin, puts that one before it.
    fn add_sources_of_stages(
        &self,
        subject: &Unit<'a>,
        upstream: &mut Vec<Unit<'a>>,
    ) -> Result<(), JobError> {
        while let Some(name) = self.source_of_first_stage(subject, upstream) {
            if upstream.iter().chain([subject]).any(|unit| unit.name() == name) {
                let cause = format!(
                    "`{name}` must run before the stage that is made for it, and not after it"
                );
                let is_order_of_user = !self.options.upstream.is_empty();
                return Err(if is_order_of_user {
                    JobError::Usage(cause)
                } else {
                    JobError::Plugin(Finding::Error(cause))
                });
            }
            upstream.insert(0, self.unit_named_by_plugin(&name)?);
        }
        Ok(())
    }

    fn source_of_first_stage(&self, subject: &Unit<'a>, upstream: &[Unit<'a>]) -> Option<String> {
        let has_inputs = self.has_arrays || !subject.files().is_empty();
        let first = match upstream.iter().find(|unit| !is_component(unit)) {
            Some(unit) => unit,
            None if has_inputs => return None,
            None => subject,
        };
        if kind_of(first) != Kind::Stage {
            return None;
        }
        first.declaration().reads.made_for.clone()
    }
}

fn is_component(unit: &Unit<'_>) -> bool {
    kind_of(unit) == Kind::Component
}

/// Lets the last component that the user gave stand in for the declared source, if that is absent
/// and `subject` does not read the component under its own name.
fn rename_spare_component_as_source(subject: &Unit<'_>, upstream: &mut [Unit<'_>]) {
    let reads = &subject.declaration().reads;
    let Some(source) = &reads.source else { return };
    if upstream.iter().any(|unit| unit.name() == source) {
        return;
    }
    let is_spare =
        |unit: &Unit<'_>| is_component(unit) && reads.after.iter().all(|name| name != unit.name());
    if let Some(unit) = upstream.iter_mut().rfind(|unit| is_spare(unit)) {
        *unit = unit.clone().named(source);
    }
}

fn first_missing_component(subject: &Unit<'_>, upstream: &[Unit<'_>]) -> Option<String> {
    let units = || upstream.iter().chain([subject]);
    let mut needed = units().flat_map(|unit| unit.declaration().reads.components());
    let missing = needed.find(|name| units().all(|unit| unit.name() != *name))?;
    Some(missing.to_owned())
}
