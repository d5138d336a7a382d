//! Takes a batch of envs from their reset through one step after another.

use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::actions::ActionSpace;
use crate::subject::course::player::Player;
use crate::subject::course::script::Move;
use crate::subject::snapshot::Snapshot;

/// A fresh instance, and what it last showed.
pub(super) struct Game<'s> {
    pub(super) player: Player<'s>,
    pub(super) frame: Snapshot,
    /// The steps that it has taken.
    pub(super) steps: usize,
}

impl<'s> Game<'s> {
    pub(super) fn start(subject: &'s Subject<'s>, batch: &Batch) -> Result<Self, Finding> {
        let mut player = Player::blocking(subject, batch)?;
        player.make(&Move::Start)?;
        player.chosen = vec![Vec::new(); batch.envs()];
        let frame = player.read(None)?;
        Ok(Self { player, frame, steps: 0 })
    }

    /// Sets an env's action, until another is chosen.
    pub(super) fn choose(&mut self, env: usize, action: &[f64]) {
        action.clone_into(&mut self.player.chosen[env]);
    }

    pub(super) fn step(&mut self) -> Result<(), Finding> {
        self.steps += 1;
        self.player.make(&Move::Step(self.steps - 1))?;
        self.frame = self.player.read(Some(&self.frame))?;
        Ok(())
    }

    /// The action that an env last took, even if that step failed. A mask or a drive may have
    /// changed the one that was chosen.
    pub(super) fn taken(&self, space: &ActionSpace, env: usize) -> Vec<f64> {
        let mut action = vec![0.0; space.width()];
        let rows = self.player.last_actions().into_iter().flat_map(|actions| actions.rows(env));
        for (input, row) in rows.enumerate() {
            space.decode(input, row.bytes, &mut action);
        }
        action
    }
}
