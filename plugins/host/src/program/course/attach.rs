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
        let attached = self.members.len();
        let bindings = self.bindings.clone();
        let mask: Vec<bool> = self.stream().read(self.mask())?;
        self.set_mask(&vec![true; mask.len()])?;
        let outcome = units.iter().try_for_each(|unit| self.attach_one(unit));
        if outcome.is_err() {
            self.members.truncate(attached);
            self.bindings = bindings;
        }
        self.graphs.clear();
        let mask_restored = self.set_mask(&mask);
        outcome.and(mask_restored)
    }

    fn attach_one(&mut self, unit: &Unit<'_>) -> Result<()> {
        let stream = self.stream().clone();
        let source = self.source_for(unit)?;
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

    /// What `unit` can read: its main source, the producer's validity and generation counts, and
    /// the results of the components that it runs after.
    fn source_for(&self, unit: &Unit<'_>) -> Result<Outputs> {
        let produced = self.producer.outputs();
        let main = match &unit.source {
            Some(name) => self.result(name)?,
            None => produced,
        };
        let mut source = main.clone();
        for (layout, buffer) in produced.iter() {
            if layout.is_validity && !main.contains(&layout.name) {
                source.push(layout.clone(), buffer.clone());
            }
        }
        if !main.contains(GENERATION) {
            let layout = ChannelLayout::new(GENERATION, u64::TYPE, &[]);
            source.push(layout, self.producer.seeding.generations.clone());
        }
        for other in &unit.declaration().reads.after {
            for (layout, buffer) in self.result(other)?.iter() {
                source.push(prefixed(other, layout), buffer.clone());
            }
        }
        Ok(source)
    }

    /// Sorts components so that each comes after those that it reads.
    fn in_order<'a>(&self, mut waiting: Vec<Unit<'a>>) -> Result<Vec<Unit<'a>>> {
        self.require_attachable(&waiting)?;
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let is_ready = |unit| awaited(unit, &waiting).is_none();
            let Some(ready) = waiting.iter().position(is_ready) else {
                return Err(cycle_error(&waiting));
            };
            ordered.push(waiting.remove(ready));
        }
        Ok(ordered)
    }

    /// Fails unless each unit is a component with a new name, and all that it reads will be there.
    fn require_attachable(&self, units: &[Unit<'_>]) -> Result<()> {
        let mut names: Vec<&str> = self.components().collect();
        for unit in units {
            let kind = unit.declaration().kind;
            if kind != Kind::Component {
                return Err(unit.refusal(format!("is a {kind}: put it in the producer")));
            }
            if names.contains(&unit.name()) {
                let problem = "is in the course twice: give one another name with `named`";
                return Err(unit.refusal(problem));
            }
            names.push(unit.name());
        }
        for unit in units {
            if let Some(absent) = dependencies(unit).find(|name| !names.contains(name)) {
                let unknown = Unknown::new("component", absent, &names);
                let problem = format!("reads `{absent}` (see `Unit::set_source`), but {unknown}");
                let problem = SourceProblem::Other(problem);
                return Err(Error::Source { unit: unit.name().to_owned(), problem });
            }
        }
        Ok(())
    }
}

/// `layout` with the name of `component` before its own name and its count's.
fn prefixed(component: &str, layout: &ChannelLayout) -> ChannelLayout {
    let mut layout = layout.clone();
    layout.name = format!("{component}.{}", layout.name);
    if let Some(count) = &mut layout.count {
        count.channel = format!("{component}.{}", count.channel);
    }
    layout
}

/// The names of the components that `unit` reads.
fn dependencies<'u>(unit: &'u Unit<'_>) -> impl Iterator<Item = &'u str> {
    let after = unit.declaration().reads.after.iter().map(String::as_str);
    unit.source.as_deref().into_iter().chain(after)
}

/// The first of `waiting` that must run before `unit`.
fn awaited<'u, 'a>(unit: &Unit<'_>, waiting: &'u [Unit<'a>]) -> Option<&'u Unit<'a>> {
    waiting.iter().find(|other| dependencies(unit).any(|name| name == other.name()))
}

/// Describes a cycle among `waiting`, of which every one awaits another.
fn cycle_error(waiting: &[Unit<'_>]) -> Error {
    let next = |unit: &Unit<'_>| awaited(unit, waiting).expect("each awaits another");
    // A walk with as many steps as there are units ends within a cycle.
    let mut start = &waiting[0];
    for _ in 0..waiting.len() {
        start = next(start);
    }
    let mut names = Vec::new();
    let mut unit = start;
    loop {
        unit = next(unit);
        names.push(unit.name());
        if unit.name() == start.name() {
            break;
        }
    }
    let cycle = names.join("`, which reads `");
    start.refusal(format!("is in a cycle: it reads `{cycle}`. Drop one `source` or `after`"))
}
