use scrutineer::checks::Units;
use scrutineer::sdk::prelude::*;
use scrutineer::sdk::{Domain, Slot};
use scrutineer::{Check, DeviceKind, Finding, Kit, Status};

const EACH_ENV: Threads = Threads::per_env(1);

/// Throws six dice.
struct Throw;

impl Generator for Throw {
    fn declare(&self) -> Declaration {
        Declaration::new("throw").slot("dice", "generator")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let args = (b.seeds()?, b.output(Channel::new("dice.pips").shape([6]))?);
        let throw = b.per_env("throw", |seed: &u64, pips: &mut [u32]| {
            let mut rng = Rng::new(*seed);
            pips.fill_with(|| 1 + rng.below(6));
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(throw, EACH_ENV, args)))
    }
}

/// Adds its number to each die.
struct Bonus(u32);

impl Stage for Bonus {
    fn declare(&self) -> Declaration {
        Declaration::new("bonus").slot("dice", "modifier").unseeded()
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let old = b.read("dice.pips")?;
        let new = b.output(Channel::new("dice.pips").shape([6]))?;
        let args = (self.0, old, new);
        let add = b.per_env("add", |bonus: u32, old: &[u32], new: &mut [u32]| {
            for (new, old) in new.iter_mut().zip(old) {
                *new = old + bonus;
            }
        })?;
        Ok(Instance::new(move |ctx| ctx.launch(add, EACH_ENV, args)))
    }
}

fn dice() -> Domain {
    Domain::new("dice")
        .channels::<u32>(&["dice.pips"])
        .slot(Slot::new("generator", &Throw, &["dice.*"]))
        .slot(Slot::new("modifier", &Bonus(0), &["dice.pips"]).neutral(&Bonus(0)))
        .field("pips", "dice.pips")
}

fn on_a_face() -> Check<Units> {
    Check::<Units>::new("dice.on_a_face", |subject| {
        let (_, result) = subject.run_pipeline(subject.pipeline()?, &subject.batches()[0])?;
        let dice = result.array::<u32>("pips")?;
        match dice.iter().find(|pips| !(1..=6).contains(*pips)) {
            Some(pips) => Err(Finding::Fail(format!("a die shows {pips}"))),
            None => Ok("every die shows 1 to 6".to_owned()),
        }
    })
    .only_for(|plugin| plugin.place.as_ref().is_some_and(|place| place.domain == "dice"))
}

#[test]
fn a_domain_brings_its_pipeline_and_its_checks() -> Result<(), scrutineer::Error> {
    let kit = Kit::new().device(DeviceKind::Cpu).domain(dice()).check(on_a_face());
    kit.generator(&Throw)?.assert_ok();
    kit.stage(&Bonus(0))?.assert_ok();
    let report = kit.stage(&Bonus(1))?;
    let failed: Vec<_> = report.failures().map(|failure| &failure.check).collect();
    assert_eq!(failed, ["dice.on_a_face"]);

    let kit = Kit::new().device(DeviceKind::Cpu).only("output.accepted").only("determinism");
    let unknown = kit.generator(&Throw)?;
    let statuses: Vec<_> = unknown.iter().map(|result| result.status).collect();
    assert_eq!(statuses, [Status::Skip, Status::Pass]);
    Ok(())
}
