//! Shuffles, votes and the other operations for which lanes of a warp wait for each other.
//!
//! Lanes meet if their operations are of one kind and have one mask, even at two instructions.

use super::Result;
use super::storage::marker_of;
use super::warp::{Group, Turn};
use crate::control::{Fault, Unset};
use crate::engine::program::{Action, Collective, CollectiveKind, Kernel, Shuffle};
use crate::engine::registers::{LANES, Mask, lanes, lanes_that};

fn collective_at(kernel: &Kernel, op: usize) -> &Collective {
    match &kernel.ops[op].action {
        Action::Collective(collective) => collective,
        _ => unreachable!("lanes gather only at collective operations"),
    }
}

/// The lane that `lane` reads in a shuffle, unless that is beyond its part of the warp.
fn shuffled_lane(shuffle: Shuffle, lane: usize, operand: u64, limits: u64) -> Option<usize> {
    let lane = lane as i32;
    let operand = operand as i32 & 31;
    let segment_bits = (limits >> 8) as i32 & 31;
    let first = lane & segment_bits;
    let limit = first | (limits as i32 & 31 & !segment_bits);
    let source = match shuffle {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => first | (operand & !segment_bits),
    };
    let is_within = if shuffle == Shuffle::Up { source >= limit } else { source <= limit };
    is_within.then_some(source as usize)
}

impl Turn<'_, '_> {
    fn members_of(&self, group: Group) -> Mask {
        let collective = collective_at(self.grid.kernel, group.op);
        self.storage.registers.get(collective.members, group.first_lane()) as Mask
    }

    pub(super) fn gather(&mut self, collective: &Collective, mut here: Group) -> Result {
        // Each part of the warp may have a mask of its own.
        while here.lanes != 0 {
            let members = self.members_of(here);
            let registers = &self.storage.registers;
            let alike = lanes_that(here.lanes, |lane| {
                registers.get(collective.members, lane) as Mask == members
            });
            if alike & !members != 0 {
                let culprit = self.culprit(Group { lanes: alike & !members, ..here });
                let message = format!(
                    "{culprit} comes to {} with the mask {members:#010x}, which leaves out its own lane",
                    culprit.source()
                );
                return Err(culprit.finding(Fault::Sync, &message));
            }
            self.warp.gathering.push(Group { lanes: alike, ..here });
            here.lanes &= !alike;
        }
        self.complete_collectives()
    }

    /// Carries out each operation whose lanes have all come or exited.
    pub(super) fn complete_collectives(&mut self) -> Result {
        let mut index = 0;
        while let Some(&group) = self.warp.gathering.get(index) {
            let kind_of = |group: Group| collective_at(self.grid.kernel, group.op).kind;
            let members = self.members_of(group);
            let meets = |other: &&Group| {
                kind_of(**other) == kind_of(group) && self.members_of(**other) == members
            };
            let present = self
                .warp
                .gathering
                .iter()
                .filter(meets)
                .fold(0, |lanes, other| lanes | other.lanes);
            if members & self.warp.live == present {
                self.complete(present)?;
            } else {
                index += 1;
            }
        }
        Ok(())
    }

    fn complete(&mut self, present: Mask) -> Result {
        let kernel = self.grid.kernel;
        let is_present = |group: &Group| group.lanes & present != 0;
        let mut values = [0; LANES];
        let mut is_sync = false;
        for group in self.warp.gathering.iter().copied().filter(is_present) {
            let collective = collective_at(kernel, group.op);
            is_sync = collective.kind == CollectiveKind::Sync;
            for lane in lanes(group.lanes) {
                values[lane] = self.storage.registers.get(collective.sources[0], lane);
            }
        }
        while let Some(index) = self.warp.gathering.iter().position(is_present) {
            let group = self.warp.gathering.swap_remove(index);
            if !is_sync {
                self.give_results(collective_at(kernel, group.op), group, present, &values)?;
            }
            self.warp.make_ready(group.advanced());
        }
        // Only a sync orders accesses to memory. A shuffle or a vote does not.
        if is_sync && let Some(shadow) = &mut self.grid.shadow {
            shadow.sync_lanes(&mut self.block.history, self.index, present);
        }
        Ok(())
    }

    fn give_results(
        &mut self,
        collective: &Collective,
        group: Group,
        present: Mask,
        values: &[u64; LANES],
    ) -> Result {
        let with_value = |value: u64| lanes_that(present, |lane| values[lane] == value);
        let own = values[group.first_lane()];
        let common = match collective.kind {
            CollectiveKind::All => (with_value(0) == 0).into(),
            CollectiveKind::Any => (with_value(1) != 0).into(),
            CollectiveKind::Uniform => (with_value(own) == present).into(),
            CollectiveKind::Ballot => with_value(1).into(),
            CollectiveKind::MatchAll if with_value(own) == present => present.into(),
            CollectiveKind::Reduce(reduction, ty) => {
                let all = lanes(present).map(|lane| values[lane]);
                all.reduce(|a, b| reduction.apply(ty, a, b)).unwrap_or(own)
            }
            _ => 0,
        };
        for lane in lanes(group.lanes) {
            let (result, flag) = match collective.kind {
                CollectiveKind::Shuffle(shuffle) => {
                    let [_, operand, limits] =
                        collective.sources.map(|row| self.storage.registers.get(row, lane));
                    match shuffled_lane(shuffle, lane, operand, limits) {
                        None => (values[lane], false),
                        Some(source) if present >> source & 1 == 1 => (values[source], true),
                        Some(source) => {
                            (self.absent_value(Group { lanes: 1 << lane, ..group }, source)?, true)
                        }
                    }
                }
                CollectiveKind::MatchAny => (with_value(values[lane]).into(), false),
                _ => (common, common != 0),
            };
            self.storage.registers.set(collective.targets[0], lane, result);
            self.storage.registers.set(collective.targets[1], lane, flag.into());
        }
        Ok(())
    }

    /// What `reader` gets from the lane `source`, which takes no part in its shuffle.
    fn absent_value(&self, reader: Group, source: usize) -> Result<u64> {
        let settings = self.grid.launch.settings;
        if settings.stops_at_marker && settings.poisoned == Unset::AbsentLanes {
            let culprit = self.culprit(reader);
            let message = format!(
                "{culprit} shuffles at {} from lane {source}, which takes no part",
                culprit.source()
            );
            return Err(culprit.finding(Fault::Sync, &message));
        }
        Ok(u64::from_le_bytes(marker_of(settings, &Unset::AbsentLanes)))
    }
}
