//! The one registry of a run, and the checks that its options select.

use scrutineer_checks::internal::{Libraries, drift_check};
use scrutineer_checks::{About, Check, Registry, Selection, SoakRole, Units};
use scrutineer_sdk::Declaration;

use super::KitConfig;
use super::digests::{Digests, Recordings};
use crate::builtins::BUILTINS;
use crate::error::Error;
use crate::extension::Extension;
use crate::language;

/// The manual entry of every built-in check, in the order in which they run.
pub fn catalogue() -> Vec<About> {
    let of_libraries = Libraries::registry();
    let of_plugins = registry(&Extension::default(), None);
    of_libraries.entries().chain(of_plugins.entries()).cloned().collect()
}

/// The names of the checks that `plugin` gets.
#[doc(hidden)]
pub fn checks_of(plugin: &Declaration) -> Vec<String> {
    let registry = registry(&Extension::default(), None);
    let applying = registry.iter().filter(|check| check.for_plugin(plugin).applies_to(plugin));
    applying.map(|check| check.name().to_owned()).collect()
}

/// Every check of plugins: the general ones, those of the built-in domains, `drift` if there are
/// recordings to compare with, and last the user's `own`.
pub(crate) fn registry(own: &Extension<'_>, recordings: Option<Recordings>) -> Registry<Units> {
    let mut registry = Units::registry();
    for check in &BUILTINS.checks {
        registry.add_before_lengthy(check.clone());
    }
    let language = language::installed();
    for check in language.iter().flat_map(|language| language.checks()) {
        registry.add_for_interpreted(check);
    }
    if let Some(recordings) = recordings {
        registry.add(drift_check(recordings));
    }
    let invariants = language.iter().flat_map(|language| language.invariants());
    for check in own.checks.iter().cloned().chain(invariants) {
        registry.add(check.in_soak(SoakRole::Judge));
    }
    registry
}

/// The checks that a kit knows, and what its options say of them.
pub(crate) struct SelectedChecks {
    pub(crate) registry: Registry<Units>,
    pub(super) of_libraries: Registry<Libraries>,
    /// The selection, with group patterns expanded to check names.
    pub(crate) selection: Selection,
    /// The patterns that the user requires, as they were given.
    required_patterns: Vec<String>,
    /// What the file of digests holds, if the options name one.
    pub(super) digests: Option<Digests>,
}

impl SelectedChecks {
    pub(crate) fn new(config: &KitConfig) -> Result<Self, Error> {
        let digests = config.options.against.as_ref().map(Digests::open).transpose()?;
        let recordings = digests.as_ref().map(|digests| digests.recordings().clone());
        let registry = registry(&config.extras.extension, recordings);
        let of_libraries = Libraries::registry();
        let mut names = Vec::new();
        for About { name, .. } in of_libraries.entries().chain(registry.entries()) {
            if names.contains(&name.as_str()) {
                return Err(Error::usage(format!("two checks are named `{name}`: rename yours")));
            }
            names.push(name.as_str());
        }
        let selection = config.options.checks.resolve(&names)?;
        let required_patterns = config.options.checks.require.clone();
        Ok(Self { registry, of_libraries, selection, required_patterns, digests })
    }

    /// Refuses a run in which no check would run, since it must not be green.
    pub(crate) fn require_any(&self, has_library: bool) -> Result<(), Error> {
        // A required check that is skipped gives a failure, so that run is not green either.
        let runs = |about: &About| {
            self.selection.runs(&about.name) || self.selection.requires(&about.name)
        };
        if self.registry.entries().any(runs)
            || (has_library && self.of_libraries.entries().any(runs))
        {
            return Ok(());
        }
        Err(Error::usage("nothing is selected: every check that applies is left out or skipped"))
    }

    /// The checks that a report of `plugin` has.
    pub(crate) fn of(&self, plugin: &Declaration) -> Vec<&Check<Units>> {
        let is_reported = |check: &&Check<Units>| {
            // A plugin must not escape a check that is required by name by leaving its domain out.
            let is_required = self.is_required_by_name(check);
            self.selection.reports(check.name()) && (is_required || check.applies_to(plugin))
        };
        self.registry.iter().map(|check| check.for_plugin(plugin)).filter(is_reported).collect()
    }

    pub(super) fn is_required_by_name(&self, check: &Check<Units>) -> bool {
        self.required_patterns.iter().any(|name| name == check.name())
    }

    /// Narrows the selection to one check, and to what it says of that check.
    pub(super) fn only(&self, check: &str) -> Selection {
        let mut selection = self.selection.clone();
        selection.only = vec![check.to_owned()];
        selection.skip.retain(|name, _| name == check);
        selection.require.retain(|name| name == check);
        selection.require.dedup();
        selection.expect_failure.retain(|name, _| name == check);
        selection
    }
}
