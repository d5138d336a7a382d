//! Reads past a count are found, and a plugin that relies on declared padding is left alone.

use scrutineer::Status;
use scrutineer::sdk::prelude::*;

use crate::support::*;

const CAPACITY: usize = 16;

/// Makes 3 to 8 numbers from 1 to 2.
struct Numbers {
    padding: Option<f32>,
}

impl Generator for Numbers {
    fn declare(&self) -> Declaration {
        Declaration::new("numbers")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let count = b.output(Channel::new("count"))?;
        let mut channel = Channel::new("row").shape([CAPACITY]).counted_by(count, 3..);
        if let Some(padding) = self.padding {
            channel = channel.padded_with(padding);
        }
        let args = (b.seeds()?, count, b.output(channel)?);
        let padding = self.padding.unwrap_or(f32::NAN);
        let draw = b.per_env("draw", move |seed: &u64, count: &mut u32, row: &mut [f32]| {
            let mut rng = Rng::new(*seed);
            *count = 3 + rng.below(6);
            row.fill(padding);
            row[..*count as usize].fill_with(|| rng.range(1.0, 2.0));
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(draw, Threads::per_env(1), args)))
    }
}

/// Reduces a row with this count to one number.
type Reduce = fn(usize, &[f32]) -> f32;

/// A stage or a component that reduces the row, and copies it with its padding.
struct Reader(Reduce);

impl Reader {
    fn instance(&self, b: &mut Builder) -> Result<Instance> {
        let count = b.read::<u32>("count")?;
        let row = b.read::<f32>("row")?;
        let args = (count, row, b.output(Channel::new("reduced"))?);
        let own_count = b.output(Channel::new("copied"))?;
        let copy = b.output(Channel::new("copy").shape([CAPACITY]).counted_by(own_count, ..))?;
        let reduce = self.0;
        let reduce = b.per_env("reduce", move |count: &u32, row: &[f32], reduced: &mut f32| {
            *reduced = reduce(*count as usize, row);
        })?;
        Ok(Instance::new(move |ctx| {
            ctx.copy(own_count, count)?;
            ctx.copy(copy, row)?;
            ctx.launch(reduce, Threads::per_env(1), args)
        }))
    }
}

impl Stage for Reader {
    fn declare(&self) -> Declaration {
        Declaration::new("reader").unseeded()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        self.instance(b)
    }
}

/// Asserts the status of `reduce`, both as a stage and as a component. Gives the stage's message.
#[track_caller]
fn assert_status(padding: Option<f32>, wanted: Status, reduce: Reduce) -> String {
    let numbers = Numbers { padding };
    let kit = kit().only("input.padding").upstream_plugin(Box::leak(Box::new(numbers)) as &Numbers);
    let declaration = Declaration::new("reader").unseeded().requires(&["count", "row"]);
    let component = part(declaration, |b| Reader(reduce).instance(b));
    let reports = [kit.component(&component).unwrap(), kit.stage(&Reader(reduce)).unwrap()];
    for report in &reports {
        assert_eq!(result(report, "input.padding").status, wanted, "{report}");
    }
    result(&reports[1], "input.padding").message.clone()
}

const NAN: Option<f32> = Some(f32::NAN);

fn least(row: &[f32]) -> f32 {
    row.iter().copied().fold(f32::INFINITY, f32::min)
}

/// The steepest fall from a real element to the one that `other` picks.
fn steepest_fall(count: usize, row: &[f32], other: impl Fn(usize) -> usize) -> f32 {
    (0..count).map(|index| row[other(index)] - row[index]).fold(0.0, f32::min)
}

#[test]
fn an_index_that_wraps_at_the_capacity_fails() {
    assert_status(NAN, Status::Fail, |count, row| {
        steepest_fall(count, row, |index| (index + 1) % CAPACITY)
    });
    assert_status(NAN, Status::Fail, |count, row| {
        steepest_fall(count, row, |index| (index + CAPACITY - 1) % CAPACITY)
    });
    assert_status(NAN, Status::Pass, |count, row| {
        steepest_fall(count, row, |index| (index + 1) % count)
    });
}

#[test]
fn a_read_past_a_full_row_fails_whatever_the_padding() {
    let message = assert_status(Some(0.0), Status::Fail, |count, row| row[..=count].iter().sum());
    assert_contains(&message, "at 16, which fills the row");
}

#[test]
fn only_declared_padding_may_be_relied_on() {
    assert_status(None, Status::Fail, |_, row| least(row));
    assert_status(None, Status::Pass, |count, row| least(&row[..count]));
    assert_status(NAN, Status::Pass, |count, row| least(row) / count as f32);
    assert_status(NAN, Status::Pass, |_, row| row.iter().take_while(|x| !x.is_nan()).sum());
    assert_status(Some(0.0), Status::Pass, |count, row| row.iter().take(count + 1).sum());
}
