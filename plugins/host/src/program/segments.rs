//! Splits a program where its host-driven units are, and runs it.

use std::ops::Range;

use scrutineer_sdk::{CaptureClass, Declaration, Instance};

use super::{Generation, Program};
use crate::error::require;
use crate::scope::Phase;
use crate::{Error, Result, Stream};

/// A longest run of units that are all host-driven, or all not.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// The places of the segment's units in [`Program::units`].
    pub units: Range<usize>,
    /// Whether the units' hot code runs in every generation. If not, it is recorded as a graph.
    pub is_host_driven: bool,
}

pub(super) fn require_capturable<'a>(
    units: impl Iterator<Item = (&'a str, &'a Declaration)>,
) -> Result<()> {
    let host_driven = units.filter(|(_, plugin)| plugin.capture == CaptureClass::Host);
    let units: Vec<_> = host_driven.map(|(name, _)| name.to_owned()).collect();
    if units.is_empty() { Ok(()) } else { Err(Error::NotCapturable(units)) }
}

impl Program {
    /// The program's segments. Deriving the seeds joins the first, and the commit the last.
    pub fn segments(&self) -> Vec<Segment> {
        let mut segments: Vec<Segment> = Vec::new();
        for (index, unit) in self.units.iter().enumerate() {
            let is_host_driven = unit.assembly.declaration.capture == CaptureClass::Host;
            match segments.last_mut() {
                Some(last) if last.is_host_driven == is_host_driven => last.units.end += 1,
                _ => segments.push(Segment { units: index..index + 1, is_host_driven }),
            }
        }
        if segments.is_empty() {
            segments.push(Segment { units: 0..0, is_host_driven: false });
        }
        segments
    }

    /// Enqueues a generation on `stream`, by running the units' hot code.
    ///
    /// The stream may be recording, unless a unit is host-driven: that is refused before any work.
    pub fn enqueue(&mut self, stream: &Stream, generation: Generation) -> Result<()> {
        self.require_can_enqueue(stream)?;
        self.enqueue_units(0..self.units.len(), stream, generation)
    }

    pub(super) fn require_ours(&self, stream: &Stream) -> Result<()> {
        let ours = self.stream.device().find_stream(stream.id()).is_some();
        require!(ours, "the stream belongs to another device than the program");
        Ok(())
    }

    /// Fails if `stream` is another device's, or is recording while a unit is host-driven.
    pub(super) fn require_can_enqueue(&self, stream: &Stream) -> Result<()> {
        self.require_ours(stream)?;
        let declarations = self.units.iter().map(|unit| &unit.assembly.declaration);
        if let Err(refusal) = require_capturable(self.units().zip(declarations))
            && stream.is_capturing()?
        {
            return Err(refusal);
        }
        Ok(())
    }

    /// Generates on the program's own stream and waits. It replays a graph for each segment that is
    /// not host-driven, which the first call for each kind of generation records.
    pub fn generate(&mut self, generation: Generation) -> Result<()> {
        let stream = &self.stream.clone();
        for Segment { units, is_host_driven } in self.segments() {
            let key = (generation, units.start);
            if is_host_driven {
                self.enqueue_units(units, stream, generation)?;
                continue;
            }
            if !self.graphs.contains_key(&key) {
                let graph =
                    stream.capture(|| self.enqueue_units(units.clone(), stream, generation))?;
                self.graphs.insert(key, graph);
            }
            stream.launch_graph(&self.graphs[&key])?;
        }
        stream.synchronize()
    }

    fn enqueue_units(
        &mut self,
        units: Range<usize>,
        stream: &Stream,
        generation: Generation,
    ) -> Result<()> {
        let mask = generation.masked.then_some(&self.seeding.mask);
        if units.start == 0 {
            self.seeding.enqueue(stream, generation)?;
            for latch in self.units.iter().flat_map(|unit| unit.assembly.latches()) {
                stream.copy(&latch.in_effect, &latch.live, mask)?;
            }
        }
        for unit in &mut self.units[units.clone()] {
            unit.running.call(Phase::Hot, &"`generate`", "generate", stream, Instance::generate)?;
        }
        if units.end == self.units.len() {
            self.commit.enqueue(stream, &self.outputs, mask)?;
        }
        Ok(())
    }
}
