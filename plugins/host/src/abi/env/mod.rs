//! Makes a component of an `ScrEnv`, on the adapter that Rust's environments have too.

mod block;
mod one_env;
mod parts;

use std::sync::Arc;

use scrutineer_sdk::abi::{EpisodeRules, ScrEnv, ScrPlugin};
use scrutineer_sdk::{Builder, Component, Declaration, EnvBuilder, Instance, Resets};

use super::{declaration, read};
use crate::error::require;
use crate::{Error, Result, scope};
use one_env::{CEnv, Shared};
use parts::Parts;

/// An environment of a library.
pub(super) struct EnvPlugin {
    table: ScrEnv,
    declaration: Declaration,
    rules: EpisodeRules,
    /// The file and the line that made it a plugin.
    file: &'static str,
    line: u32,
}

// SAFETY: the ABI lets several threads call a plugin at once, and what the table points to never
// changes.
unsafe impl Sync for EnvPlugin {}

impl EnvPlugin {
    /// # Safety
    /// `raw` must be a plugin with `SCR_FROM_ENV` that keeps the rules of the ABI for ever.
    pub(super) unsafe fn read(raw: &ScrPlugin) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let name = unsafe { read::name(raw.name, "plugin") }?;
        // SAFETY: passed on from the caller.
        unsafe { Self::read_named(&name, raw) }
            .map_err(|cause| Error::Invalid(format!("plugin `{name}`: {cause}")))
    }

    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn read_named(name: &str, raw: &ScrPlugin) -> Result<Self> {
        require!(!raw.env.is_null(), "its ScrEnv is null");
        // SAFETY: passed on from the caller, and zero is a value of every field.
        let table = unsafe { read::grown(raw.env, raw.env_size, &[], "ScrEnv") }?;
        let limit = (table.max_steps > 0).then_some(table.max_steps);
        let mut declaration = Declaration::new(name).cpu_only().environment(limit);
        declaration = declaration.distinct_outputs(table.distinct_outputs);
        declaration.seed_bits = table.seed_bits;
        declaration.seeded = !table.unseeded;
        // SAFETY: passed on from the caller.
        declaration.params = unsafe { declaration::params(table.params, table.param_count) }?;
        if let Some(param) = declaration.params.iter().find(|param| param.dynamic) {
            let name = &param.name;
            return Err(Error::Invalid(format!("`{name}` is dynamic, as no ScrEnv's may be")));
        }
        // SAFETY: passed on from the caller.
        let (rules, resets) = unsafe { rules_of(&table) }?;
        declaration.resets = resets;
        // SAFETY: passed on from the caller.
        let site = unsafe { read::site(raw.env_site) };
        Ok(Self { table, declaration, rules, file: site.file.to_string().leak(), line: site.line })
    }

    /// The table for these values of the parameters.
    fn configured(&self, params: &[f64]) -> scrutineer_sdk::Result<ScrEnv> {
        let mut table = self.table;
        let Some(configure) = table.configure else { return Ok(table) };
        // SAFETY: there is a value for each parameter, and the library keeps the rules of the ABI.
        let refusal = scope::as_plugin(|| unsafe { configure(&mut table, params.as_ptr()) });
        // SAFETY: `configure` returns null or a terminated string.
        if let Some(reason) = unsafe { read::text(refusal) } {
            return Err(scrutineer_sdk::Error::Refused(reason));
        }
        if table.max_steps != self.table.max_steps {
            let cure = "give a parameter the flag SCR_STEP_LIMIT, or declare the greatest limit";
            return Err(failed(format!("`configure` changed `max_steps`: {cure}")));
        }
        Ok(table)
    }

    fn build_instance(&self, b: &Builder) -> scrutineer_sdk::Result<Instance> {
        let values = self.declaration.params.iter().map(|param| b.param(&param.name));
        let params: Vec<f64> = values.collect::<scrutineer_sdk::Result<_>>()?;
        let table = self.configured(&params)?;
        let mut builder = EnvBuilder::new(b, self.file, self.line);
        // SAFETY: the library keeps the rules of the ABI.
        let parts = unsafe { Parts::declare(&table, &mut builder) }?;
        let shared = Arc::new(Shared::new(&table, parts, params, &builder)?);
        if table.save.is_some() {
            builder.saves();
        }
        builder.finish(&self.declaration, self.rules, || CEnv::new(Arc::clone(&shared)))
    }
}

impl Component for EnvPlugin {
    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn build(&self, b: &mut Builder) -> scrutineer_sdk::Result<Instance> {
        // The adapter's own heap is not the plugin's.
        scope::suspend(|| self.build_instance(b))
    }
}

/// What the adapter does between steps, and when the component then starts its next episode.
///
/// # Safety
/// The pointers of `table` must be null or lead to what the ABI says.
unsafe fn rules_of(table: &ScrEnv) -> Result<(EpisodeRules, Option<Resets>)> {
    let declared = declaration::resets(table.resets)?;
    require!(
        declared.is_none() || !table.resets_itself,
        "it gives both `resets` and `resets_itself`: leave one out"
    );
    // SAFETY: passed on from the caller.
    let has_mask = unsafe { parts::actions(table) }?.iter().any(|action| action.masked);
    Ok(match declared {
        None if table.resets_itself => (EpisodeRules::ClearFlags, None),
        // An episode's first actions depend on its first mask, and on who is alive.
        None | Some(Resets::ByCaller) if has_mask || table.agents_leave => {
            (EpisodeRules::ResetInsteadOfStep, Some(Resets::NextStep))
        }
        None | Some(Resets::ByCaller) => (EpisodeRules::ResetAndStep, Some(Resets::BeforeNextStep)),
        by_itself => (EpisodeRules::LeaveAlone, by_itself),
    })
}

fn failed(cause: impl ToString) -> scrutineer_sdk::Error {
    scrutineer_sdk::Error::Failed(cause.to_string())
}
