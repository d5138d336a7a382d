//! A domain's slots, filled.

use std::sync::Arc;

use scrutineer_sdk::{Domain, Kind, Slot};

use super::Unit;
use crate::error::require;
use crate::{Error, Result, Unknown};

/// A slot of a domain.
#[derive(Clone, Debug)]
pub(super) struct Seat {
    pub(super) domain: Arc<Domain>,
    index: usize,
    /// Whether the unit is there only because nobody chose another.
    pub(super) is_default: bool,
}

impl Seat {
    pub(super) fn slot(&self) -> &Slot {
        &self.domain.slots[self.index]
    }
}

/// The units that fill the slots of a domain. See [`ProgramBuilder::pipeline`](super::ProgramBuilder::pipeline).
#[derive(Clone, Debug)]
pub struct Pipeline<'a> {
    pub(super) domain: Arc<Domain>,
    /// For each slot, what fills it and then what follows.
    slots: Vec<Vec<Unit<'a>>>,
}

impl<'a> Pipeline<'a> {
    /// The domain's default pipeline.
    pub fn new(domain: Domain) -> Result<Self> {
        let domain = Arc::new(domain);
        let mut pipeline = Self { domain, slots: Vec::new() };
        for (index, slot) in pipeline.domain.slots.iter().enumerate() {
            pipeline.slots.push(vec![pipeline.seat(Unit::new(slot.default)?, index, true)]);
        }
        Ok(pipeline)
    }

    /// Its domain.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// Puts a unit in the slot that its plugin declares.
    pub fn place(&mut self, unit: Unit<'a>) -> Result<()> {
        let Some(place) = unit.declaration().place.clone() else {
            let problem = "declares no slot: add `slot` to its declaration".to_owned();
            return Err(Error::Plan { unit: unit.name().to_owned(), problem });
        };
        self.place_in(&place.slot, unit)
    }

    /// Puts a unit in a slot: in place of what is there, or after it if either asks for that.
    pub fn place_in(&mut self, slot: &str, unit: Unit<'a>) -> Result<()> {
        let index = self.find_slot(slot)?;
        let (declaration, default) =
            (unit.declaration(), self.domain.slots[index].default.declare());
        if declaration.kind != default.kind {
            let (is, takes) = (declaration.kind, default.kind);
            let problem = format!("is a {is}, but the slot `{slot}` takes a {takes}");
            return Err(Error::Plan { unit: unit.name().to_owned(), problem });
        }
        for preferred in &declaration.prefers_neutral {
            let is_default =
                |&it: &usize| self.slots[it][0].seat.as_ref().is_some_and(|it| it.is_default);
            if let Some(preferred) = self.find_slot(preferred).ok().filter(is_default) {
                self.fill_neutrally(preferred)?;
            }
        }
        let follows = declaration.kind == Kind::Stage
            && declaration.name != default.name
            && (self.domain.slots[index].judges
                || declaration.place.as_ref().is_some_and(|it| it.follows));
        let unit = self.seat(unit, index, false);
        if follows {
            self.slots[index].push(unit);
        } else {
            self.slots[index][0] = unit;
        }
        Ok(())
    }

    /// Takes a unit out, leaving its slot's neutral plugin if need be. `None` if there is no such plugin.
    pub fn without(&self, unit: &str) -> Result<Option<Self>> {
        let ((slot, position), mut pipeline) = (self.find(unit)?, self.clone());
        if position > 0 {
            pipeline.slots[slot].remove(position);
        } else if !pipeline.fill_neutrally(slot)? {
            return Ok(None);
        }
        Ok(Some(pipeline))
    }

    /// Its units, in the order in which they run.
    pub fn units(&self) -> impl Iterator<Item = &Unit<'a>> + Clone {
        self.slots.iter().flatten()
    }

    /// The unit with this name, to change its settings. It then counts as chosen.
    pub fn unit_mut(&mut self, name: &str) -> Result<&mut Unit<'a>> {
        let (slot, position) = self.find(name)?;
        let unit = &mut self.slots[slot][position];
        unit.seat.iter_mut().for_each(|seat| seat.is_default = false);
        Ok(unit)
    }

    /// Sets a parameter from text. `key` is `SLOT.NAME`, `UNIT.NAME`, or a name that only one unit has.
    pub fn set_param(&mut self, key: &str, text: &str) -> Result<()> {
        let (mut known, mut matches) = (Vec::new(), Vec::new());
        for (slot, units) in self.domain.slots.iter().zip(&self.slots) {
            for unit in units {
                for (param, _) in unit.params() {
                    let [of_slot, of_unit] =
                        [&*slot.name, unit.name()].map(|it| format!("{it}.{}", param.name));
                    if [&param.name, &of_slot, &of_unit].iter().any(|name| *name == key) {
                        matches.push((of_unit, unit.name().to_owned(), param.name.clone()));
                    }
                    known.push(of_slot);
                }
            }
        }
        let (_, unit, param) =
            matches.first().ok_or_else(|| Unknown::new("parameter", key, known))?;
        let meanings = || Vec::from_iter(matches.iter().map(|(full, ..)| format!("`{full}`")));
        require!(matches.len() == 1, "`{key}` may be {}: say which", meanings().join(" or "));
        self.unit_mut(unit)?.parse_param(param, text)
    }

    fn fill_neutrally(&mut self, slot: usize) -> Result<bool> {
        let Some(neutral) = self.domain.slots[slot].neutral else { return Ok(false) };
        self.slots[slot][0] = self.seat(Unit::new(neutral)?, slot, true);
        Ok(true)
    }

    fn seat(&self, mut unit: Unit<'a>, index: usize, is_default: bool) -> Unit<'a> {
        unit.seat = Some(Seat { domain: Arc::clone(&self.domain), index, is_default });
        unit
    }

    fn find_slot(&self, name: &str) -> Result<usize> {
        let mut names = self.domain.slots.iter().map(|slot| &slot.name);
        let unknown =
            || Unknown::new("slot", name, self.domain.slots.iter().map(|slot| &slot.name));
        names.position(|slot| slot == name).ok_or_else(|| unknown().into())
    }

    fn find(&self, name: &str) -> Result<(usize, usize)> {
        let in_slot = |(slot, units): (usize, &Vec<Unit<'_>>)| {
            Some((slot, units.iter().position(|unit| unit.name() == name)?))
        };
        let unknown = || Unknown::new("unit", name, self.units().map(Unit::name)).into();
        self.slots.iter().enumerate().find_map(in_slot).ok_or_else(unknown)
    }
}
