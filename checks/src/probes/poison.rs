//! Marks outputs beforehand, to find the slots that a generation leaves alone.

use std::rc::Rc;

use scrutineer_host::device::Value;
use scrutineer_host::{Generation, Outputs, Program, Stream};
use scrutineer_sdk::{ElementType, ScalarType};

use super::compare::{REPEATS_BEFORE_BLAME, require_same_layouts};
use super::row::Row;
use crate::subject::{Baseline, Recipe};
use crate::{Batch, Finding, Snapshot, Subject};

/// One of two markers that differ for every type. Floats stay finite, since NaN is a usual padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Poison {
    First,
    Second,
}

impl Poison {
    fn lane(self, scalar: ScalarType) -> Vec<u8> {
        let (flag, byte, float) = match self {
            Self::First => (1, 0x5A, -12345.0),
            Self::Second => (0, 0x25, 54321.0),
        };
        match scalar {
            ScalarType::Bool => vec![flag],
            ScalarType::F32 => (float as f32).to_ne_bytes().to_vec(),
            ScalarType::F64 => f64::to_ne_bytes(float).to_vec(),
            integer => vec![byte; integer.size()],
        }
    }

    fn value(self, element: ElementType) -> Result<Value, Finding> {
        Ok(Value::from_bytes(element, &self.lane(element.scalar()).repeat(element.lanes()))?)
    }

    pub(crate) fn fill(self, outputs: &Outputs, stream: &Stream) -> Result<(), Finding> {
        for (layout, buffer) in outputs.iter() {
            stream.fill(buffer, self.value(layout.element)?)?;
        }
        Ok(stream.synchronize()?)
    }

    /// Fills what the plugin writes and what the host commits to.
    pub(crate) fn spoil(self, program: &Program) -> Result<(), Finding> {
        self.fill(program.staging(), program.stream())?;
        self.fill(program.outputs(), program.stream())
    }
}

/// One batch, generated once over each poison.
pub(crate) struct Poisoned {
    first: Rc<Baseline>,
    second: Rc<Baseline>,
}

impl Subject<'_> {
    /// [`step`](Self::step) into poisoned outputs.
    pub(crate) fn step_over(
        &self,
        poison: Poison,
        program: &mut Program,
        batch: &Batch,
    ) -> Result<Snapshot, Finding> {
        poison.spoil(program)?;
        let hint = "The kit had filled the outputs with markers, so look for one that is read before it is written";
        (self.step(program, batch, Generation::REPEAT))
            .map_err(|it| it.reword_failure(|message| format!("{message}. {hint}")))
    }

    pub(crate) fn poisoned(&self, batch: &Batch) -> Result<Poisoned, Finding> {
        let first = self.baseline(Recipe::poisoned(batch, Poison::First))?;
        let second = self.baseline(Recipe::poisoned(batch, Poison::Second))?;
        require_same_layouts(&first.snapshot, &second.snapshot)?;
        Ok(Poisoned { first, second })
    }
}

impl Poisoned {
    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.first.snapshot
    }

    /// Whether the plugin itself marked the env valid.
    pub(crate) fn is_valid(&self, env: usize) -> bool {
        self.first.snapshot.is_valid(env) && self.second.snapshot.is_valid(env)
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
        let mut others = self.second.snapshot.rows(env);
        let Some(other) = others.find(|other| other.layout.name == row.layout.name) else {
            return Ok(None);
        };
        if other.bytes.starts_with(row.bytes) {
            return Ok(None);
        }
        let element = row.layout.element;
        let markers = [Poison::First, Poison::Second].map(|poison| poison.lane(element.scalar()));
        let mut lanes = row.lanes().zip(other.lanes()).enumerate().skip(start * element.lanes());
        let found = lanes.find(|(_, (first, second))| [*first, *second] == markers);
        // One byte can look like both markers by chance, if the plugin does not repeat itself.
        if found.is_some() && element.scalar().size() == 1 {
            subject.require_repeatable(&self.first, REPEATS_BEFORE_BLAME)?;
        }
        Ok(found.map(|(lane, _)| row.element_of(lane)))
    }
}
