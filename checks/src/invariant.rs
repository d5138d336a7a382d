//! A rule of the user's own, held over many seeds.

use std::panic::{self, AssertUnwindSafe};

use ndarray::{ArrayD, Axis, Slice};
use scrutineer_host::device::Value;
use scrutineer_sdk::abi::panic_message;
use scrutineer_sdk::{Element, Kind};
use serde::de::DeserializeOwned;

use crate::check::skip;
use crate::environment::follows_its_seed;
use crate::probes::compare::REPEATS_BEFORE_BLAME;
use crate::probes::row::Row;
use crate::{Batch, Check, Finding, Outcome, Snapshot, Subject, Units, counted};

/// For a generator, and for an environment.
const SEEDS: [usize; 2] = [1_024, 64];
const LARGEST_BATCH: usize = 64;

/// What one valid env gave: a generation, or one step of a component.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    frame: &'a Snapshot,
    env: usize,
}

impl<'a> Sample<'a> {
    /// The env's seed.
    pub fn seed(&self) -> u64 {
        self.frame.batch().seeds()[self.env]
    }

    /// The env's array in a channel, without what lies past its count. Read as its scalar type, a
    /// channel of vectors gets a last axis for the lanes.
    pub fn array<T: Element>(&self, channel: &str) -> Result<ArrayD<T>, Finding> {
        let row = self.frame.row(channel, self.env)?;
        let array = row.layout.array(row.bytes).map_err(|it| Finding::Error(it.to_string()))?;
        Ok(self.real(row, array.index_axis_move(Axis(0), 0)))
    }

    /// The result of a `from_fn`, as its own type or as any other that serde can read it into.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T, Finding> {
        self.part("")
    }

    /// The same for a part of the result, such as `entities[3].x`.
    pub fn part<T: DeserializeOwned>(&self, path: &str) -> Result<T, Finding> {
        let unjudged = |cause: String| Finding::Error(cause);
        let document = self.frame.rows(self.env).find_map(|row: Row<'a>| row.document());
        let document = document
            .ok_or_else(|| unjudged("only a `from_fn` has a value: use `array`".to_owned()))?;
        let part =
            document.part(path).ok_or_else(|| unjudged(format!("the result has no `{path}`")))?;
        part.deserialized().map_err(|ciborium::value::Error::Custom(cause)| {
            unjudged(format!("the result cannot be read as that type: {cause}"))
        })
    }

    /// As [`array`](Self::array), for a channel of any type.
    pub fn numbers(&self, channel: &str) -> Result<ArrayD<f64>, Finding> {
        let row = self.frame.row(channel, self.env)?;
        let (element, mut shape) = (row.layout.element, row.layout.shape.clone());
        shape.extend(Some(element.lanes()).filter(|&lanes| lanes > 1));
        let numbers = row.lanes().map(|lane| Value::number(element.scalar(), lane)).collect();
        Ok(self.real(row, ArrayD::from_shape_vec(shape, numbers).expect("a row has its shape")))
    }

    fn real<T>(&self, row: Row<'_>, mut array: ArrayD<T>) -> ArrayD<T> {
        if let Some(count) = self.frame.count_row(row.layout, self.env) {
            array.slice_axis_inplace(
                Axis(0),
                Slice::from(..(count.number() as usize).min(row.layout.shape[0])),
            );
        }
        array
    }
}

impl Snapshot {
    /// What one of its envs gave.
    pub fn sample(&self, env: usize) -> Sample<'_> {
        Sample { frame: self, env }
    }
}

type Holds = dyn Fn(&Sample<'_>) -> Result<bool, Finding> + Send + Sync;

impl Check<Units> {
    /// A check that `holds` is true of every valid env: for 1,024 seeds of a generator, at each
    /// step of 64 seeds of an environment, and in both batches of anything else or of a quick run.
    /// A panic, as of an `assert!`, is a failure with its message.
    pub fn invariant(
        name: impl Into<String>,
        holds: impl Fn(&Sample<'_>) -> Result<bool, Finding> + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, move |subject: &Subject<'_>| subject.past_an_end(0, |it| run(it, &holds)))
    }
}

fn run(subject: &Subject<'_>, holds: &Holds) -> Outcome {
    let (plugin, first) = (subject.declaration(), subject.batches()[0].seeds()[0]);
    let batches = if subject.is_soak {
        subject.batches()[..1].to_vec()
    } else if follows_its_seed(plugin) && !subject.is_quick {
        let all = Batch::consecutive(first, SEEDS[usize::from(plugin.kind != Kind::Generator)]);
        Vec::from_iter(
            (0..all.envs())
                .step_by(LARGEST_BATCH)
                .map(|start| all.pick(start..start + LARGEST_BATCH)),
        )
    } else {
        subject.batches().to_vec()
    };
    let judge_env = |snapshot: &Snapshot, env| {
        snapshot
            .frames()
            .filter(|it| it.is_valid(env))
            .try_for_each(|it| judge(subject, it.sample(env), holds))
    };
    let (mut valid, spread) = (0, subject.with_unit(subject.unit().clone()).on_all_cores());
    for batch in &batches {
        let snapshot =
            &if batch.envs() == LARGEST_BATCH && !subject.is_soak { &spread } else { subject }
                .baseline(batch)?
                .snapshot;
        valid += snapshot.valid_envs().count();
        for env in 0..batch.envs() {
            let Err(finding) = judge_env(snapshot, env) else { continue };
            let alone = subject.baseline(&batch.pick([env]))?;
            subject.require_repeatable(&alone, REPEATS_BEFORE_BLAME)?;
            return judge_env(&alone.snapshot, 0).and(Err(finding));
        }
    }
    if valid == 0 {
        skip!("no env is valid");
    }
    Ok(format!(
        "holds for {}{}",
        counted(valid, "valid env"),
        if subject.is_quick { " of a quick run" } else { "" }
    ))
}

fn judge(subject: &Subject<'_>, sample: Sample<'_>, holds: &Holds) -> Result<(), Finding> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(|| holds(&sample))) {
        Ok(Ok(true)) => return Ok(()),
        Ok(Ok(false)) => String::new(),
        Ok(Err(Finding::Fail(cause))) => format!(": {cause}"),
        Ok(Err(other)) => return Err(other),
        Err(panic) => format!(": {}", panic_message(&*panic)),
    };
    let found = format!(
        "the invariant does not hold in {}",
        subject.name_env(sample.frame.batch(), sample.env)
    );
    Err(Finding::Fail(match sample.frame.moment() {
        Some(moment) => format!("{found} {}{cause}. {}", moment.when(), moment.calls()),
        None => format!("{found}{cause}"),
    }))
}
