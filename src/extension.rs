//! What the kit knows beyond its general checks. The built-ins, a library and the user's own `Kit`
//! each bring an [`Extension`].

use std::collections::BTreeMap;

use scrutineer_checks::internal::Witness;
use scrutineer_checks::{Check, Drive, Policy, Units};
use scrutineer_sdk::{Declaration, Domain, Plugin};

use crate::language::Script;

/// A family of plugins, with the domains, checks and drives that go with it.
#[derive(Clone, Default)]
pub(crate) struct Extension<'a> {
    /// The plugins that options and declarations can name.
    pub(crate) plugins: Vec<Plugin<'a>>,
    pub(crate) domains: Vec<Domain>,
    pub(crate) checks: Vec<Check<Units>>,
    /// What writes the inputs of components, in the order in which they are asked.
    pub(crate) drives: Vec<Drive>,
    /// What helps the search of an environment.
    pub(crate) policy: Option<Policy>,
    /// What the adapter of a script sees.
    pub(crate) witness: Option<Witness>,
    /// The checks that a script is excused from, each with the reason.
    pub(crate) waivers: BTreeMap<String, String>,
    /// The producer of a component that reads a source and names none.
    pub(crate) default_producer: Option<String>,
    pub(crate) default_wiring: Vec<DefaultWiring>,
}

/// How a plugin with a port that leads nowhere is run, unless the user wires it.
#[derive(Clone)]
pub(crate) struct DefaultWiring {
    pub(crate) plugin: Declaration,
    pub(crate) port: String,
    pub(crate) channel: String,
    /// The plugin that writes that channel.
    pub(crate) upstream: String,
}

impl From<Script> for Extension<'static> {
    fn from(Script { plugin, witness, waivers }: Script) -> Self {
        Self { plugins: vec![plugin], witness, waivers, ..Self::default() }
    }
}

impl<'a> Extension<'a> {
    /// Adds all that `other` has. Where both have something of one name, ours is found first.
    pub(crate) fn add(&mut self, other: &Extension<'a>) {
        self.plugins.extend(&other.plugins);
        self.domains.extend_from_slice(&other.domains);
        self.checks.extend_from_slice(&other.checks);
        self.drives.extend_from_slice(&other.drives);
        self.default_wiring.extend_from_slice(&other.default_wiring);
        if self.policy.is_none() {
            self.policy.clone_from(&other.policy);
        }
        if self.default_producer.is_none() {
            self.default_producer.clone_from(&other.default_producer);
        }
    }

    pub(crate) fn plugin_names(&self) -> impl Iterator<Item = String> + Clone {
        self.plugins.iter().map(|plugin| plugin.declare().name)
    }

    pub(crate) fn plugin(&self, name: &str) -> Option<Plugin<'a>> {
        self.plugins.iter().copied().find(|plugin| plugin.declare().name == name)
    }

    pub(crate) fn domain(&self, name: &str) -> Option<&Domain> {
        self.domains.iter().find(|domain| domain.name == name)
    }
}
