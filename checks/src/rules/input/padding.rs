//! The check `input.padding`: a plugin does not take what lies past a count for data.

use std::collections::BTreeMap;
use std::ops::Range;

use scrutineer_host::ChannelLayout;
use scrutineer_sdk::Kind;

use crate::probes::batches::usable_batches;
use crate::probes::compare::{REPEATS_BEFORE_BLAME, in_situation, require_repeatable};
use crate::probes::digests::with_all_frames;
use crate::probes::padding::{Filling, Inputs, real_difference};
use crate::probes::places::counts_a_channel;
use crate::registry::{Check, Finding, Judgement, Pass, counted};
use crate::rules::Units;
use crate::skip;
use crate::subject::Subject;
use crate::subject::snapshot::Snapshot;

const MAX_ENVS: usize = 8;
const NUMBERS: [Filling; 3] = [Filling::Below, Filling::Above, Filling::Between];
/// Shorter padding has no middle that can be told from its ends.
const MIN_SLOTS_WITH_A_MIDDLE: usize = 4;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("input.padding", run)
        .only_for(|plugin| plugin.kind != Kind::Generator)
        .rule(
            "A stage or a component does not take the slots past a count for data, and stays \
             within a row that is full.",
        )
        .method(
            "Puts several other values past each count that it reads, and compares the real \
             elements of the result. If the padding is not declared, nothing may change. Declared \
             padding may be relied on, but NaN must not be read at its ends alone by a plugin \
             that goes by the count: that is an index that is off, hidden by a `min` or a \
             comparison. Then stretches each env to a full row, and changes the row after it.",
        )
        .reach("Each counted channel that it reads, with other padding and with full rows.")
        .cure(
            "Stop before `count`, and wrap an index at `count` and not at the row's length. \
             `fminf`, `min` and comparisons all swallow NaN.",
        )
        .skipped("When it reads no counted channel of a generator or a stage.")
}

fn run(subject: &Subject<'_>) -> Judgement {
    let [batch, _] = usable_batches(subject)?;
    let baseline = subject.baseline(batch)?;
    let inputs = Inputs::of(subject, batch.pick(baseline.snapshot.valid_envs().take(MAX_ENVS)))?;
    let mut channels_by_count = BTreeMap::<_, Vec<_>>::new();
    for layout in inputs.read() {
        if let Some(count) = &layout.count {
            channels_by_count.entry(count.channel.as_str()).or_default().push(layout);
        }
    }
    if channels_by_count.is_empty() {
        skip!("it reads no counted channel of a generator or a stage");
    }

    let subject = &with_all_frames(subject);
    let usual = inputs.run(subject)?;
    let mut channels = 0;
    let mut full_rows = 0;
    for (count, layouts) in channels_by_count {
        channels += layouts.len();
        let group = Group { subject, inputs: &inputs, usual: &usual, count, layouts };
        match group.judge() {
            Ok(rows) => full_rows += rows,
            Err(finding) => {
                require_repeatable(subject, &baseline, REPEATS_BEFORE_BLAME)?;
                return Err(finding);
            }
        }
    }
    let note =
        format!("{}, {}", counted(channels, "counted channel"), counted(full_rows, "full row"));
    Ok(Pass::new(note).with_count("channels", channels).with_count("full_rows", full_rows))
}

/// The channels that the subject reads and that have one count. They are changed together, since
/// NaN in one may hide a read of another.
struct Group<'g> {
    subject: &'g Subject<'g>,
    inputs: &'g Inputs,
    /// What the subject gives for `inputs`.
    usual: &'g Snapshot,
    count: &'g str,
    layouts: Vec<&'g ChannelLayout>,
}

impl Group<'_> {
    /// Judges the group, and gives the number of full rows that it got to.
    fn judge(&self) -> Result<usize, Finding> {
        self.judge_unspecified_padding()?;
        self.judge_nan_padding()?;
        self.judge_full_rows()
    }

    fn judge_unspecified_padding(&self) -> Result<(), Finding> {
        let chosen = self.those_with(|layout| layout.padding.is_none());
        let fillings = NUMBERS.into_iter().chain([Filling::Nan]);
        self.expect_no_effect(&chosen, fillings, |layout, count| count..layout.shape[0])
    }

    fn judge_nan_padding(&self) -> Result<(), Finding> {
        let chosen = self.those_with(|layout| {
            layout.padding.is_some_and(|padding| padding.lanes().all(f64::is_nan))
        });
        // The slots past the greatest legal count stay NaN, since a search may end there.
        let most = *self.inputs.legal_counts(self.count).end();
        let padding = |count: usize| {
            if most - count >= MIN_SLOTS_WITH_A_MIDDLE { count..most } else { 0..0 }
        };
        let Err(finding) = self.expect_no_effect(&chosen, NUMBERS, |_, count| padding(count))
        else {
            return Ok(());
        };
        let in_middle = self.expect_no_effect(&chosen, NUMBERS, |_, count| middle(padding(count)));
        let reads_whole_row = in_middle.is_err();
        if reads_whole_row || !self.goes_by_count() {
            return Ok(());
        }
        Err(finding)
    }

    fn those_with(&self, is_chosen: impl Fn(&ChannelLayout) -> bool) -> Vec<&ChannelLayout> {
        self.layouts.iter().copied().filter(|layout| is_chosen(layout)).collect()
    }

    /// Fails if any of `fillings` changes the result. `slots` is given a channel and a count.
    fn expect_no_effect(
        &self,
        chosen: &[&ChannelLayout],
        fillings: impl IntoIterator<Item = Filling>,
        slots: impl Fn(&ChannelLayout, usize) -> Range<usize>,
    ) -> Result<(), Finding> {
        if chosen.is_empty() {
            return Ok(());
        }
        let situation = format!("with other values past `{}` in {}", self.count, names(chosen));
        for filling in fillings {
            let filled =
                self.inputs.filled(chosen, filling, |layout, _, count| slots(layout, count));
            in_situation(&situation, || {
                let got = filled.run(self.subject)?;
                let envs = 0..filled.envs();
                real_difference(self.subject, &got, self.usual, envs).map_or(Ok(()), Err)
            })?;
        }
        Ok(())
    }

    /// Whether lower counts alone change anything. If not, the plugin finds the end by the NaN.
    fn goes_by_count(&self) -> bool {
        let least = *self.inputs.legal_counts(self.count).start();
        let mut lowered = self.inputs.clone();
        for (env, count) in self.inputs.counts(self.count).into_iter().enumerate() {
            lowered.set_count(self.count, env, count.div_ceil(2).max(least));
        }
        let Ok(got) = lowered.run(self.subject) else { return true };
        let is_data = |layout: &ChannelLayout| !counts_a_channel(self.usual, &layout.name);
        let got = got.with_channels(&is_data);
        let usual = self.usual.with_channels(&is_data);
        got.paired_frames(&usual).any(|(got, usual)| !got.is_identical(usual))
    }

    /// Fails if a full row is read past its end, and gives the number of full rows.
    fn judge_full_rows(&self) -> Result<usize, Finding> {
        let most = *self.inputs.legal_counts(self.count).end();
        let situation = format!("with `{}` at {most}, which fills the row", self.count);
        let Err(finding) = in_situation(situation, || self.expect_own_row_only(most)) else {
            return Ok(self.inputs.counts(self.count).iter().filter(|&&count| count > 0).count());
        };
        // The plugin may object to the stretched values, however many there are.
        if most < 2 || self.expect_own_row_only(most - 1).is_err() {
            return Ok(0);
        }
        Err(finding)
    }

    /// Stretches each env to `count` slots, and fails if it follows the first slot of the next env.
    fn expect_own_row_only(&self, count: usize) -> Result<(), Finding> {
        let pairs = self.inputs.stretched_pairs(self.count, count);
        let first_slot_of_second = |_: &ChannelLayout, env: usize, count: usize| {
            if env % 2 == 1 { 0..count.min(1) } else { 0..0 }
        };
        let run_with =
            |filling| pairs.filled(&self.layouts, filling, first_slot_of_second).run(self.subject);
        let got = run_with(Filling::Greatest)?;
        let want = run_with(Filling::Least)?;
        match real_difference(self.subject, &got, &want, (0..pairs.envs()).step_by(2)) {
            None => Ok(()),
            Some(difference) => {
                let names = names(&self.layouts);
                Err(difference.headed(format_args!("it reads the next env's row of {names}")))
            }
        }
    }
}

/// `slots` without the third at each end.
fn middle(slots: Range<usize>) -> Range<usize> {
    let third = slots.len() / 3;
    slots.start + third..slots.end - third
}

fn names(layouts: &[&ChannelLayout]) -> String {
    let names: Vec<_> = layouts.iter().map(|layout| format!("`{}`", layout.name)).collect();
    names.join(" and ")
}
