//! What a player does before a step: it resets the envs that need that, and writes the inputs.

use std::sync::Arc;

use scrutineer_host::Action;
use scrutineer_sdk::Resets;

use super::actions::ActionSpace;
use super::drive::DrivenEnv;
use super::player::Player;
use super::roles::{Link, Roles};
use crate::registry::Finding;
use crate::subject::naming::error_in_batch;
use crate::subject::sample::Sample;
use crate::subject::snapshot::Snapshot;

/// What an environment gives and takes.
#[derive(Debug)]
pub(crate) struct EnvContract {
    pub(crate) roles: Roles,
    pub(crate) space: ActionSpace,
}

impl Player<'_> {
    /// The contract of an environment, or else the failure of a field that does not fit its role.
    pub(crate) fn contract(&self) -> Result<Arc<EnvContract>, Finding> {
        if let Some(contract) = &self.contract {
            return Ok(Arc::clone(contract));
        }
        let fields: Vec<_> = self.result()?.iter().map(|(layout, _)| layout.clone()).collect();
        let roles = Roles::of(&fields, &self.input_layouts)?;
        let space = ActionSpace::of(&self.input_layouts, roles.agents);
        Ok(Arc::new(EnvContract { roles, space }))
    }

    /// Lets the user's policy, or else the environment's own, change an env's next `action`.
    pub(crate) fn ask_policy(
        &self,
        seen: Sample<'_>,
        step: usize,
        action: &mut [f64],
    ) -> Result<(), Finding> {
        let EnvContract { roles, space } = &*self.contract()?;
        if let Some(envs) = &self.witnessed {
            space.copy_in_range(&envs.ask_policy(seen.env)?, action);
            return Ok(());
        }
        let fixture = &self.subject.upstream.fixture;
        let Some(policy) = &fixture.policy else {
            for &Link { field, about } in &roles.policies {
                space.decode(about, seen.frame.row_at(field, seen.env).bytes, action);
            }
            return Ok(());
        };
        let turn = self.turn(seen.env, step);
        let mut env = DrivenEnv::new(turn, &fixture.recording, &self.input_layouts);
        policy.call(&seen, &mut env)?;
        for (input, row) in env.written_rows().enumerate() {
            space.decode(input, row.unwrap_or_default(), action);
        }
        Ok(())
    }

    /// All envs' rows of a field, as they are now.
    fn read_field(&self, field: usize) -> Result<Vec<u8>, Finding> {
        let (_, buffer) = self.result()?.iter().nth(field).expect("a role is that of a field");
        Ok(self.stream.read_bytes(buffer)?)
    }

    /// For each env, whether its episode is over and the environment leaves the reset to its caller.
    /// It is empty for a component that never does.
    pub(crate) fn envs_to_reset(&self) -> Result<Vec<bool>, Finding> {
        let is_left_to_us = self.subject.declaration().resets == Some(Resets::ByCaller);
        let Some(contract) = self.contract.as_ref().filter(|_| is_left_to_us) else {
            return Ok(Vec::new());
        };
        let roles = &contract.roles;
        let mut fields = vec![Vec::new(); self.result()?.iter().count()];
        for field in [Some(roles.terminal), roles.truncation, roles.alive].into_iter().flatten() {
            fields[field] = self.read_field(field)?;
        }
        let agents = roles.agents;
        let is_over =
            |env| roles.flags_from(|field| &fields[field][env * agents..][..agents]).is_over();
        Ok((0..self.batch.envs()).map(is_over).collect())
    }

    pub(super) fn reset_ended_envs(&mut self) -> Result<(), Finding> {
        let mask = self.envs_to_reset()?;
        if !mask.contains(&true) {
            return Ok(());
        }
        self.course.set_mask(&mask)?;
        let stream = self.course.stream().clone();
        let reset = self.course.enqueue(&stream, Action::Reset).and_then(|()| stream.synchronize());
        reset.map_err(|error| {
            self.history().add_to(error_in_batch(self.subject, error, &self.batch))
        })
    }

    pub(super) fn upload_inputs(&mut self, step: usize) -> Result<(), Finding> {
        let mut bytes_of_inputs = vec![Vec::new(); self.input_buffers.len()];
        for env in 0..self.batch.envs() {
            self.append_rows(env, step, &mut bytes_of_inputs)?;
        }
        self.obey_masks(&mut bytes_of_inputs)?;
        for (input, bytes) in bytes_of_inputs.iter_mut().enumerate() {
            if let Some(tamper) = &self.tamper {
                tamper(&self.input_layouts[input], bytes);
            }
            self.course.stream().upload_bytes(&self.input_buffers[input], bytes)?;
        }
        if self.contract.is_some() {
            let actions = match &self.last_actions {
                Some(earlier) => earlier.with_bytes(bytes_of_inputs),
                None => Snapshot::of_bytes(&self.input_layouts, bytes_of_inputs, &self.batch),
            };
            self.last_actions = Some(Arc::new(actions));
        }
        Ok(())
    }

    /// The action that was chosen for an env, or that its play has. A regeneration ends a play.
    fn action_of(&self, env: usize, step: usize) -> Option<&[f64]> {
        if let Some(chosen) = self.chosen.get(env).filter(|chosen| !chosen.is_empty()) {
            return Some(chosen);
        }
        self.batch.play(env).filter(|_| self.epochs[env] == 0)?.at(step)
    }

    /// Appends an env's row of each input. A drive comes before an action, and that before chance.
    fn append_rows(&self, env: usize, step: usize, inputs: &mut [Vec<u8>]) -> Result<(), Finding> {
        let fixture = &self.subject.upstream.fixture;
        let space = self.contract.as_ref().map(|contract| &contract.space);
        let action = space.zip(self.action_of(env, step));
        if let Some((space, action)) = action
            && space.is_complete()
            && !fixture.has_drives()
        {
            for (input, bytes) in inputs.iter_mut().enumerate() {
                space.encode(input, action, bytes);
            }
            return Ok(());
        }
        let append = |input: usize, row: &[u8], is_driven: bool| match action {
            Some((space, action)) if !is_driven && !space.inputs[input].numbers.is_empty() => {
                space.encode(input, action, &mut inputs[input]);
            }
            _ => inputs[input].extend_from_slice(row),
        };
        fixture.each_row(self.turn(env, step), &self.course, &self.input_layouts, append)
    }

    fn obey_masks(&self, bytes_of_inputs: &mut [Vec<u8>]) -> Result<(), Finding> {
        let Some(contract) = &self.contract else { return Ok(()) };
        let envs = self.batch.envs();
        for &Link { field, about: input } in &contract.roles.masks {
            let masks = self.read_field(field)?;
            let rows = &mut bytes_of_inputs[input];
            let row_len = rows.len() / envs;
            for (mask, row) in masks.chunks(masks.len() / envs).zip(rows.chunks_mut(row_len)) {
                contract.space.obey_mask(input, mask, row);
            }
        }
        Ok(())
    }
}
