//! Marks outputs beforehand, to find the slots that a generation leaves alone.

use std::sync::Arc;

use scrutineer_host::device::Poison;
use scrutineer_host::{Generation, Outputs, Program, Stream};

use super::compare::{REPEATS_BEFORE_BLAME, require_same_layouts};
use super::row::Row;
use crate::recipe::{Baseline, Recipe};
use crate::{Batch, Finding, Snapshot, Subject};

pub(crate) fn fill(poison: Poison, outputs: &Outputs, stream: &Stream) -> Result<(), Finding> {
    for (layout, buffer) in outputs.iter() {
        stream.fill(buffer, poison.value(layout.element))?;
    }
    Ok(stream.synchronize()?)
}

/// Fills what the plugin writes and what the host commits to.
pub(crate) fn spoil(poison: Poison, program: &Program) -> Result<(), Finding> {
    fill(poison, program.staging(), program.stream())?;
    fill(poison, program.outputs(), program.stream())
}

/// One generation or step of a batch, made once over each poison.
pub(crate) struct Poisoned {
    first: Arc<Baseline>,
    second: Arc<Baseline>,
    frame: usize,
}

impl Subject<'_> {
    /// [`step`](Self::step) into poisoned outputs.
    pub(crate) fn step_over(
        &self,
        poison: Poison,
        program: &mut Program,
        batch: &Batch,
    ) -> Result<Snapshot, Finding> {
        spoil(poison, program)?;
        let hint = "The kit had filled the outputs with markers, so look for one that is read before it is written";
        (self.step(program, batch, Generation::REPEAT))
            .map_err(|it| it.reword_failure(|message| format!("{message}. {hint}")))
    }

    /// What the checks of outputs judge: each generation, or each step, over both poisons.
    pub(crate) fn poisoned(&self) -> Result<Vec<Poisoned>, Finding> {
        let mut frames = Vec::new();
        for batch in self.judged_batches() {
            let first = self.baseline(Recipe::poisoned(batch, Poison::First))?;
            let second = self.baseline(Recipe::poisoned(batch, Poison::Second))?;
            require_same_layouts(&first.snapshot, &second.snapshot)?;
            let at =
                |frame| Poisoned { first: Arc::clone(&first), second: Arc::clone(&second), frame };
            frames.extend((0..first.snapshot.frames().count()).map(at));
        }
        Ok(frames)
    }
}

impl Poisoned {
    pub(crate) fn snapshot(&self) -> &Snapshot {
        self.first.snapshot.frame(self.frame)
    }

    fn other(&self) -> &Snapshot {
        self.second.snapshot.frame(self.frame)
    }

    /// Whether the plugin itself marked the env valid.
    pub(crate) fn is_valid(&self, env: usize) -> bool {
        self.snapshot().is_valid(env) && self.other().is_valid(env)
    }

    /// The first element of `row`, from `start` on, of which a lane kept both poisons. One marker
    /// would not do: any single value may be a legal result.
    pub(crate) fn first_unwritten(
        &self,
        subject: &Subject<'_>,
        env: usize,
        row: Row<'_>,
        start: usize,
    ) -> Result<Option<usize>, Finding> {
        let mut others = self.other().rows(env);
        let Some(other) = others.find(|other| other.layout.name == row.layout.name) else {
            return Ok(None);
        };
        if other.bytes.starts_with(row.bytes) {
            return Ok(None);
        }
        let element = row.layout.element;
        let markers = [Poison::First, Poison::Second].map(|poison| poison.value(element));
        let markers = markers.each_ref().map(|marker| &marker.bytes()[..element.scalar().size()]);
        let mut lanes = row.lanes().zip(other.lanes()).enumerate().skip(start * element.lanes());
        let found = lanes.find(|(_, (first, second))| [*first, *second] == markers);
        // One byte can look like both markers by chance, if the plugin does not repeat itself.
        if found.is_some() && element.scalar().size() == 1 {
            subject.require_repeatable(&self.first, REPEATS_BEFORE_BLAME)?;
        }
        Ok(found.map(|(lane, _)| row.element_of(lane)))
    }
}
