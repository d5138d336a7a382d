//! A domain's slots, filled.

use std::sync::Arc;

use scrutineer_sdk::{Declaration, Domain, Kind, Slot};

use super::Unit;

use crate::{Error, Result, Unknown};

/// The slot of a domain that a unit is in.
#[derive(Clone, Debug)]
pub(super) struct Placement {
    pub(super) domain: Arc<Domain>,
    index: usize,
    /// Whether the unit is there only because nobody chose another.
    pub(super) is_default: bool,
}

impl Placement {
    pub(super) fn slot(&self) -> &Slot {
        &self.domain.slots[self.index]
    }
}

/// The units that fill the slots of a domain. See
/// [`ProgramBuilder::pipeline`](super::ProgramBuilder::pipeline).
#[derive(Clone, Debug)]
pub struct Pipeline<'a> {
    pub(super) domain: Arc<Domain>,
    /// For each slot, what fills it and then what follows.
    slots: Vec<Vec<Unit<'a>>>,
}

/// A parameter of one unit of a pipeline.
struct UnitParam {
    unit: String,
    param: String,
}

impl<'a> Pipeline<'a> {
    /// The domain's default pipeline.
    pub fn new(domain: Domain) -> Result<Self> {
        let domain = Arc::new(domain);
        let mut pipeline = Self { domain, slots: Vec::new() };
        for (index, slot) in pipeline.domain.slots.iter().enumerate() {
            let unit = pipeline.mark_default(Unit::new(slot.default)?, index);
            pipeline.slots.push(vec![unit]);
        }
        Ok(pipeline)
    }

    /// The domain whose slots the pipeline fills.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// Puts a unit in the slot that its plugin declares.
    pub fn place(&mut self, unit: Unit<'a>) -> Result<()> {
        let Some(place) = unit.declaration().place.clone() else {
            return Err(unit.refusal("declares no slot: add `slot` to its declaration"));
        };
        self.place_in(&place.slot, unit)
    }

    /// Puts a unit in a slot: in place of what is there, or after it if either asks for that.
    pub fn place_in(&mut self, slot: &str, unit: Unit<'a>) -> Result<()> {
        let index = self.find_slot(slot)?;
        let declaration = unit.declaration();
        let default = self.domain.slots[index].default.declare();
        if declaration.kind != default.kind {
            let problem = format!(
                "is a {}, but the slot `{slot}` takes a {}",
                declaration.kind, default.kind
            );
            return Err(unit.refusal(problem));
        }
        self.fill_preferred_neutrally(declaration)?;
        let asks_to_follow = declaration.place.as_ref().is_some_and(|place| place.follows);
        let follows = declaration.kind == Kind::Stage
            && declaration.name != default.name
            && (self.domain.slots[index].judges || asks_to_follow);
        let unit = self.mark_chosen(unit, index);
        if follows {
            self.slots[index].push(unit);
        } else {
            self.slots[index][0] = unit;
        }
        Ok(())
    }

    /// Takes a unit out, leaving its slot's neutral plugin if need be. Returns `None` if the slot
    /// has no such plugin.
    pub fn without(&self, unit: &str) -> Result<Option<Self>> {
        let (slot, position) = self.find(unit)?;
        let mut pipeline = self.clone();
        if position > 0 {
            pipeline.slots[slot].remove(position);
        } else if !pipeline.fill_neutrally(slot)? {
            return Ok(None);
        }
        Ok(Some(pipeline))
    }

    /// The pipeline's units, in the order in which they run.
    pub fn units(&self) -> impl Iterator<Item = &Unit<'a>> + Clone {
        self.slots.iter().flatten()
    }

    /// The unit with this name, to change its settings. It then counts as chosen.
    pub fn unit_mut(&mut self, name: &str) -> Result<&mut Unit<'a>> {
        let (slot, position) = self.find(name)?;
        let unit = &mut self.slots[slot][position];
        if let Some(placement) = &mut unit.placement {
            placement.is_default = false;
        }
        Ok(unit)
    }

    /// Sets a parameter from text. `key` is `SLOT.NAME`, `UNIT.NAME`, or a name that only one unit
    /// has.
    pub fn set_param(&mut self, key: &str, text: &str) -> Result<()> {
        let UnitParam { unit, param } = self.find_param(key)?;
        self.unit_mut(&unit)?.parse_param(&param, text)
    }

    /// The one parameter that `key` stands for.
    fn find_param(&self, key: &str) -> Result<UnitParam> {
        let mut known = Vec::new();
        let mut matches = Vec::new();
        for (slot, units) in self.domain.slots.iter().zip(&self.slots) {
            for unit in units {
                for (param, _) in unit.params() {
                    let by_slot = format!("{}.{}", slot.name, param.name);
                    let by_unit = format!("{}.{}", unit.name(), param.name);
                    if key == param.name || key == by_slot || key == by_unit {
                        matches.push(UnitParam {
                            unit: unit.name().to_owned(),
                            param: param.name.clone(),
                        });
                    }
                    known.push(by_slot);
                }
            }
        }
        if matches.len() > 1 {
            let meanings: Vec<String> =
                matches.iter().map(|found| format!("`{}.{}`", found.unit, found.param)).collect();
            let meanings = meanings.join(" or ");
            return Err(Error::Invalid(format!("`{key}` may be {meanings}: say which")));
        }
        matches.pop().ok_or_else(|| Unknown::new("parameter", key, known).into())
    }

    /// Makes neutral each slot that a plugin prefers so, unless the user chose what is there.
    fn fill_preferred_neutrally(&mut self, declaration: &Declaration) -> Result<()> {
        for name in &declaration.prefers_neutral {
            let Ok(slot) = self.find_slot(name) else { continue };
            let placement = self.slots[slot][0].placement.as_ref();
            if placement.is_some_and(|placement| placement.is_default) {
                self.fill_neutrally(slot)?;
            }
        }
        Ok(())
    }

    /// Puts a slot's neutral plugin in it, and returns whether it has one.
    fn fill_neutrally(&mut self, slot: usize) -> Result<bool> {
        let Some(neutral) = self.domain.slots[slot].neutral else { return Ok(false) };
        self.slots[slot][0] = self.mark_default(Unit::new(neutral)?, slot);
        Ok(true)
    }

    /// Marks `unit` as what the slot at `index` holds because nobody chose another.
    fn mark_default(&self, mut unit: Unit<'a>, index: usize) -> Unit<'a> {
        unit.placement =
            Some(Placement { domain: Arc::clone(&self.domain), index, is_default: true });
        unit
    }

    /// Marks `unit` as the user's choice for the slot at `index`.
    fn mark_chosen(&self, mut unit: Unit<'a>, index: usize) -> Unit<'a> {
        unit.placement =
            Some(Placement { domain: Arc::clone(&self.domain), index, is_default: false });
        unit
    }

    fn find_slot(&self, name: &str) -> Result<usize> {
        let names = self.domain.slots.iter().map(|slot| &slot.name);
        let found = names.clone().position(|known| known == name);
        found.ok_or_else(|| Unknown::new("slot", name, names).into())
    }

    /// The slot of the unit called `name`, and its position in that slot.
    fn find(&self, name: &str) -> Result<(usize, usize)> {
        for (slot, units) in self.slots.iter().enumerate() {
            if let Some(position) = units.iter().position(|unit| unit.name() == name) {
                return Ok((slot, position));
            }
        }
        Err(Unknown::new("unit", name, self.units().map(Unit::name)).into())
    }
}
