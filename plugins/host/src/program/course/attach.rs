//! Puts components in order and builds them.

use scrutineer_sdk::{Element, GENERATION, Kind};

use super::Course;
use super::member::Member;
use crate::program::Outputs;
use crate::{ChannelLayout, Error, Result, SourceProblem, Unit, Unknown};

impl Course {
    /// Builds components, each after those that it reads and otherwise in the order given. All envs
    /// of each start as after a reset. If one fails, none is attached.
    pub fn attach<'a>(&mut self, components: impl IntoIterator<Item = Unit<'a>>) -> Result<()> {
        self.require_same_producer()?;
        let units = self.in_order(components.into_iter().collect())?;
        let (attached, bindings) = (self.members.len(), self.bindings.clone());
        let mask: Vec<bool> = self.stream().read(self.mask())?;
        self.set_mask(&vec![true; mask.len()])?;
        let outcome = units.iter().try_for_each(|unit| self.attach_one(unit));
        if outcome.is_err() {
            self.members.truncate(attached);
            self.bindings = bindings;
        }
        self.graphs.clear();
        outcome.and(self.set_mask(&mask))
    }

    fn attach_one(&mut self, unit: &Unit<'_>) -> Result<()> {
        let (stream, source) = (self.stream().clone(), self.source_for(unit)?);
        let mut member = Member::build(unit, &self.producer, source, &mut self.bindings)?;
        member.bind(&stream, &self.bindings)?;
        // Cold work may be on any stream, and hot work must find it done.
        stream.device().synchronize()?;
        member.on_generate(&stream)?;
        member.reset(&stream)?;
        stream.device().synchronize()?;
        self.members.push(member);
        Ok(())
    }

    fn source_for(&self, unit: &Unit<'_>) -> Result<Outputs> {
        let produced = self.producer.outputs();
        let main = unit.source.as_ref().map_or(Ok(produced), |name| self.result(name))?;
        let mut source = main.clone();
        let generation = ChannelLayout::new(GENERATION, u64::TYPE, &[]);
        let validity = produced.iter().filter(|(layout, _)| layout.is_validity);
        for (layout, buffer) in validity.chain([(&generation, &self.producer.seeding.generations)])
        {
            if main.get(&layout.name).is_err() {
                source.push(layout.clone(), buffer.clone());
            }
        }
        for other in &unit.declaration().reads.after {
            for (layout, buffer) in self.result(other)?.iter() {
                let mut layout = layout.clone();
                let count = layout.count.as_mut().map(|count| &mut count.channel);
                count
                    .into_iter()
                    .chain([&mut layout.name])
                    .for_each(|name| *name = format!("{other}.{name}"));
                source.push(layout, buffer.clone());
            }
        }
        Ok(source)
    }

    fn in_order<'a>(&self, mut waiting: Vec<Unit<'a>>) -> Result<Vec<Unit<'a>>> {
        let mut names = Vec::from_iter(self.components());
        for unit in &waiting {
            let kind = unit.declaration().kind;
            if kind != Kind::Component {
                return refusal(unit, format!("is a {kind}: put it in the producer"));
            }
            if names.contains(&unit.name()) {
                return refusal(
                    unit,
                    "is in the course twice: give one another name with `named`".into(),
                );
            }
            names.push(unit.name());
        }
        for unit in &waiting {
            if let Some(absent) = needs(unit).find(|name| !names.contains(name)) {
                let unknown = Unknown::new("component", absent, &names);
                let problem = format!("reads `{absent}` (see `Unit::set_source`), but {unknown}");
                let problem = SourceProblem::Other(problem);
                return Err(Error::Source { unit: unit.name().to_owned(), problem });
            }
        }
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let is_ready = |unit| awaited(unit, &waiting).is_none();
            let Some(ready) = waiting.iter().position(is_ready) else { return cycle(&waiting) };
            ordered.push(waiting.remove(ready));
        }
        Ok(ordered)
    }
}

fn needs<'u>(unit: &'u Unit<'_>) -> impl Iterator<Item = &'u str> {
    unit.source.iter().chain(&unit.declaration().reads.after).map(String::as_str)
}

/// The first of `waiting` that must run before `unit`.
fn awaited<'u, 'a>(unit: &Unit<'_>, waiting: &'u [Unit<'a>]) -> Option<&'u Unit<'a>> {
    waiting.iter().find(|other| needs(unit).any(|name| name == other.name()))
}

/// Every one of `waiting` awaits another, so a walk as long as their number ends within a cycle.
fn cycle<T>(waiting: &[Unit<'_>]) -> Result<T> {
    let mut walk = std::iter::successors(waiting.first(), |unit| awaited(unit, waiting));
    let start = walk.nth(waiting.len()).expect("each awaits another");
    let others = walk.map(Unit::name).take_while(|&name| name != start.name());
    let circle = Vec::from_iter(others.chain([start.name()])).join("`, which reads `");
    refusal(start, format!("is in a cycle: it reads `{circle}`. Drop one `source` or `after`"))
}

fn refusal<T>(unit: &Unit<'_>, problem: String) -> Result<T> {
    Err(Error::Plan { unit: unit.name().to_owned(), problem })
}
