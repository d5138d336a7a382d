//! What a plugin is set up with besides the options.

use std::collections::HashSet;
use std::sync::Arc;

use scrutineer_host::Unit;
use scrutineer_sdk::Plugin;

use crate::builtins::BUILTINS;
use crate::error::Error;
use crate::extension::Extension;

/// Gives a plugin one input array.
type SetInput = dyn Fn(&mut Unit<'_>) -> scrutineer_host::Result<()> + Send + Sync;

/// The code and data that no option can hold, from the user's `Kit` or from a library.
#[derive(Clone, Default)]
pub(crate) struct Extras<'a> {
    pub(crate) extension: Extension<'a>,
    pub(crate) arrays: Vec<Arc<SetInput>>,
}

impl<'a> Extras<'a> {
    /// All that `plugin` can be set up with: these extras, the companions of every plugin in reach,
    /// and last the built-ins.
    pub(super) fn known_to(&self, plugin: Plugin<'a>) -> Extension<'a> {
        let mut known = self.extension.clone();
        let roots = self.extension.plugins.iter().chain([&plugin]);
        let mut pending: Vec<_> = roots.flat_map(|plugin| plugin.companions()).collect();
        let mut seen = HashSet::new();
        while let Some(companion) = pending.pop() {
            if seen.insert(companion.declare().name) {
                pending.extend(companion.companions());
                known.plugins.push(companion);
            }
        }
        known.add(&BUILTINS);
        known
    }

    /// Whether any of this changes how a plugin is set up. A check of the user's own does not.
    pub(crate) fn changes_setup(&self) -> bool {
        self.first_for_setup().is_some()
    }

    /// Refuses any extra, for a plugin that runs in a worker.
    pub(crate) fn require_none(&self) -> Result<(), Error> {
        let check = self.extension.checks.first();
        let check = check.map(|check| format!("the check `{}`", check.name()));
        match check.or_else(|| self.first_for_setup()) {
            Some(extra) => Err(Error::NeedsLoader(extra)),
            None => Ok(()),
        }
    }

    /// Names the first extra that changes how a plugin is set up.
    fn first_for_setup(&self) -> Option<String> {
        if let Some(name) = self.extension.plugin_names().next() {
            Some(format!("the linked plugin `{name}`"))
        } else if let Some(domain) = self.extension.domains.first() {
            Some(format!("the domain `{}`", domain.name))
        } else if !self.arrays.is_empty() {
            Some("an input array".to_owned())
        } else if !self.extension.drives.is_empty() {
            Some("a drive".to_owned())
        } else if self.extension.policy.is_some() {
            Some("a policy".to_owned())
        } else {
            None
        }
    }
}
