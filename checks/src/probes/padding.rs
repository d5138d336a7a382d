//! Runs a stage or a component on inputs whose padding or counts have been changed.

use std::ops::{Range, RangeInclusive};

use scrutineer_host::device::Value;
use scrutineer_host::{ChannelLayout, Generation};

use super::difference::first_difference_beyond;
use super::fields::{owned_fields, produced_fields_read};
use super::locate::locate;
use super::places::{counts_a_channel, real_part};
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::config::RunConfig;
use crate::subject::course::player::Player;
use crate::subject::course::script::Script;
use crate::subject::course::source::SourceVariant;
use crate::subject::row::Row;
use crate::subject::run::run_generation;
use crate::subject::snapshot::Snapshot;

/// Every frame of a component's run is kept, so the run is short.
const MAX_STEPS: usize = 32;

/// What is put in a slot. Each is made from the real values of all envs, lane by lane.
#[derive(Clone, Copy)]
pub(crate) enum Filling {
    Least,
    Greatest,
    /// As far below the least value as the greatest is above it.
    Below,
    /// As far above the greatest value as the least is below it.
    Above,
    /// Half way between two of the env's own slots.
    Between,
    /// NaN, or 0 for an integer.
    Nan,
}

/// One channel that the subject could read.
#[derive(Clone)]
struct Channel {
    layout: ChannelLayout,
    /// Each env's row.
    rows: Vec<Vec<u8>>,
    is_read: bool,
}

impl Channel {
    fn is_counted_by(&self, count: &str) -> bool {
        self.layout.count.as_ref().is_some_and(|own| own.channel == count)
    }

    /// The lanes in one entry of the first axis.
    fn slot_lanes(&self) -> usize {
        self.layout.row_len() / self.layout.shape[0] * self.layout.element.lanes()
    }

    fn lane_bytes(&self, slot: usize, lane: usize) -> Range<usize> {
        let size = self.layout.element.scalar().size();
        let start = (slot * self.slot_lanes() + lane) * size;
        start..start + size
    }

    fn get(&self, env: usize, slot: usize, lane: usize) -> f64 {
        Value::number(self.layout.element.scalar(), &self.rows[env][self.lane_bytes(slot, lane)])
    }

    fn set(&mut self, env: usize, slot: usize, lane: usize, number: f64) {
        let bytes = self.lane_bytes(slot, lane);
        let value = Value::from_lanes(self.layout.element, [number]);
        self.rows[env][bytes.clone()].copy_from_slice(&value.bytes()[..bytes.len()]);
    }

    /// The least and the greatest finite value of a lane in the real slots, or else 0.
    fn extremes(&self, counts: &[usize], lane: usize) -> [f64; 2] {
        let values_of = |env: usize| (0..counts[env]).map(move |slot| self.get(env, slot, lane));
        let values = (0..counts.len()).flat_map(values_of).filter(|value| value.is_finite());
        [values.clone().reduce(f64::min), values.reduce(f64::max)].map(|end| end.unwrap_or(0.0))
    }

    /// Puts `filling` in the slots that `slots` gives for each env.
    fn fill(&mut self, counts: &[usize], filling: Filling, slots: impl Fn(usize) -> Range<usize>) {
        for lane in 0..self.slot_lanes() {
            let [least, greatest] = self.extremes(counts, lane);
            let span = if greatest > least { greatest - least } else { 1.0 };
            for (env, &count) in counts.iter().enumerate() {
                for (index, slot) in slots(env).enumerate() {
                    let real = |slot: usize| self.get(env, slot % count, lane);
                    let value = match filling {
                        Filling::Least => least,
                        Filling::Greatest => greatest,
                        Filling::Below => least - span,
                        Filling::Above => greatest + span,
                        Filling::Between if count == 0 => least,
                        Filling::Between => 0.5 * (real(index) + real(index + 1)),
                        Filling::Nan => f64::NAN,
                    };
                    self.set(env, slot, lane, value);
                }
            }
        }
    }

    /// Spreads an env's `count` real slots over `longer` slots. Floats are blended, so that a path
    /// keeps its shape and gets no repeated point.
    fn stretch(&mut self, env: usize, count: usize, longer: usize) {
        let old = self.clone();
        for slot in 0..longer {
            let place = (slot * (count - 1)) as f64 / (longer - 1).max(1) as f64;
            let before = place as usize;
            for lane in 0..self.slot_lanes() {
                let from = old.lane_bytes(before, lane);
                let to = self.lane_bytes(slot, lane);
                self.rows[env][to].copy_from_slice(&old.rows[env][from]);
                if self.layout.element.scalar().is_float() && place.fract() > 0.0 {
                    let start = old.get(env, before, lane);
                    let end = old.get(env, before + 1, lane);
                    self.set(env, slot, lane, start + place.fract() * (end - start));
                }
            }
        }
    }
}

/// What a stage reads, or what the producer gives a component, for some valid envs.
#[derive(Clone)]
pub(crate) struct Inputs {
    batch: Batch,
    channels: Vec<Channel>,
}

impl Inputs {
    /// The inputs of `batch`.
    pub(crate) fn of(subject: &Subject<'_>, batch: Batch) -> Result<Self, Finding> {
        let (snapshot, read) = if subject.is_component() {
            produced_for(subject, &batch)?
        } else {
            let program = subject.program(&batch)?;
            let inputs = program.inputs_in_effect(subject.unit().name())?;
            let names = inputs.iter().map(|(layout, _)| layout.name.clone()).collect();
            (Snapshot::of(&inputs, program.stream(), &batch)?, names)
        };
        let mut channels = Vec::new();
        for layout in snapshot.layouts() {
            let row_of = |env| Ok(snapshot.row(&layout.name, env)?.bytes.to_vec());
            let rows = (0..batch.envs()).map(row_of).collect::<Result<_, Finding>>()?;
            let is_read = read.contains(&layout.name);
            channels.push(Channel { layout: layout.clone(), rows, is_read });
        }
        Ok(Self { batch, channels })
    }

    pub(crate) fn envs(&self) -> usize {
        self.batch.envs()
    }

    /// The channels that the subject reads.
    pub(crate) fn read(&self) -> impl Iterator<Item = &ChannelLayout> {
        self.channels.iter().filter(|channel| channel.is_read).map(|channel| &channel.layout)
    }

    /// Each env's value in the channel `count`, cut to what its channels allow.
    pub(crate) fn counts(&self, count: &str) -> Vec<usize> {
        let most = *self.legal_counts(count).end();
        let channel = self.channels.iter().find(|channel| channel.layout.name == count);
        let count_of = |env: usize| {
            let Some(Channel { layout, rows, .. }) = channel else { return most };
            (Value::number(layout.element.scalar(), rows[env].as_slice()) as usize).min(most)
        };
        (0..self.envs()).map(count_of).collect()
    }

    /// The counts that all the channels of `count` allow.
    pub(crate) fn legal_counts(&self, count: &str) -> RangeInclusive<usize> {
        let counted = self.channels.iter().filter(|channel| channel.is_counted_by(count));
        let bounds = counted.filter_map(|channel| Some(&channel.layout.count.as_ref()?.bounds));
        let least = bounds.clone().map(|bounds| *bounds.start()).max().unwrap_or(0);
        let most = bounds.map(|bounds| *bounds.end()).min().unwrap_or(0);
        least..=most
    }

    /// Sets one env's count, and leaves its slots as they are.
    pub(crate) fn set_count(&mut self, count: &str, env: usize, value: usize) {
        for channel in self.channels.iter_mut().filter(|channel| channel.layout.name == count) {
            let value = Value::from_lanes(channel.layout.element, [value as f64]);
            channel.rows[env].copy_from_slice(value.bytes());
        }
    }

    /// A copy with `filling` in some slots of the `chosen` channels. `slots` is given a channel,
    /// an env and that env's count.
    pub(crate) fn filled(
        &self,
        chosen: &[&ChannelLayout],
        filling: Filling,
        slots: impl Fn(&ChannelLayout, usize, usize) -> Range<usize>,
    ) -> Self {
        let mut filled = self.clone();
        for channel in &mut filled.channels {
            let Some(layout) = chosen.iter().find(|layout| ***layout == channel.layout) else {
                continue;
            };
            let Some(count) = &layout.count else { continue };
            let counts = self.counts(&count.channel);
            channel.fill(&counts, filling, |env| slots(layout, env, counts[env]));
        }
        filled
    }

    /// Each env twice in a row. The first of the two is stretched to `longer` slots of `count`, or
    /// else cut to that many.
    pub(crate) fn stretched_pairs(&self, count: &str, longer: usize) -> Self {
        let twice = || (0..self.envs()).flat_map(|env| [env, env]);
        let mut pairs = Self { batch: self.batch.pick(twice()), channels: self.channels.clone() };
        for channel in &mut pairs.channels {
            channel.rows = twice().map(|env| channel.rows[env].clone()).collect();
        }
        for (env, real) in pairs.counts(count).into_iter().enumerate().step_by(2) {
            if real == 0 {
                continue;
            }
            for channel in pairs.channels.iter_mut().filter(|channel| channel.is_counted_by(count))
            {
                channel.stretch(env, real, longer);
            }
            pairs.set_count(count, env, longer);
        }
        pairs
    }

    /// What a fresh instance gives for these inputs. A component's aliases are left out.
    pub(crate) fn run(&self, subject: &Subject<'_>) -> Result<Snapshot, Finding> {
        if subject.is_component() {
            let bytes = self.channels.iter().map(|channel| channel.rows.concat()).collect();
            let config = RunConfig { source: SourceVariant::Given(bytes), ..(&self.batch).into() };
            let mut player = Player::blocking(subject, config)?;
            let owned = owned_fields(&player)?;
            let steps = subject.schedule.steps.min(MAX_STEPS);
            let result = player.play(&Script::start().look().steps(0..steps))?;
            let is_needed = |layout: &ChannelLayout| {
                owned.contains(&layout.name) || counts_a_channel(&result, &layout.name)
            };
            return Ok(result.with_channels(&is_needed));
        }
        let mut unit = subject.unit().clone();
        unit.edit_inputs(self.batch.samples(), |env, layout, row| {
            if let Some(channel) = self.channels.iter().find(|own| own.layout.name == layout.name) {
                row.copy_from_slice(&channel.rows[env]);
            }
        })?;
        // The edited unit has one sample for each env, in order.
        let in_order = self.batch.with_samples(0..self.envs());
        let mut program = subject.with_unit(unit).program(&in_order)?;
        run_generation(subject, &mut program, &self.batch, Generation::REPEAT)
    }
}

/// What the producer gives a component, and the names of the channels that the component reads.
fn produced_for(subject: &Subject<'_>, batch: &Batch) -> Result<(Snapshot, Vec<String>), Finding> {
    let player = Player::blocking(subject, batch)?;
    let read = produced_fields_read(&player)?;
    let names = read.into_iter().map(|layout| layout.name).collect();
    Ok((Snapshot::of(player.produced(), &player.stream, batch)?, names))
}

/// A failure that says where the real elements of `envs` first differ, if they do. Padding is left
/// out, since a plugin may copy it.
pub(crate) fn real_difference(
    subject: &Subject<'_>,
    got: &Snapshot,
    want: &Snapshot,
    envs: impl Iterator<Item = usize> + Clone,
) -> Option<Finding> {
    let plugin = subject.declaration();
    let tolerance = plugin.float_atomics.then_some(plugin.tolerance);
    for (got, want) in got.paired_frames(want) {
        for env in envs.clone() {
            let found = first_difference_beyond(tolerance, real(got, env), real(want, env));
            if let Some(difference) = found {
                return Some(locate(subject, got, env, difference.layout, difference.fault));
            }
        }
    }
    None
}

fn real(frame: &Snapshot, env: usize) -> impl Iterator<Item = Row<'_>> {
    frame.specified(env).map(move |row| real_part(frame, env, row))
}
