//! Finds a heap that grows for as long as an instance lives.
//!
//! The instance does the same round of work again and again, so a correct one holds the same after
//! each, once its buffers have grown to their size.

use scrutineer_host::scope::Phase;

use super::words::locate_origin;
use crate::probes::sightings::watch_calls;
use crate::registry::{Finding, counted};
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::script::{Move, Script};
use crate::subject::trial::Trial;
use crate::system::calls::Family;
use crate::system::ledger::{Account, Block};

/// The first look is after as many rounds as take so many steps, within these limits. The least is
/// more than the room that a new `Vec` has.
const FIRST_STEPS: usize = 4_096;
const MIN_FIRST_ROUNDS: usize = 5;
const MAX_FIRST_ROUNDS: usize = 16;

/// A heap that still grows in the second half of so many rounds has no bound. A history of the last
/// thousand episodes is full by then.
const ROUNDS: usize = 2_048;
/// Fewer rounds do once they have taken [`MANY_STEPS`].
const ROUNDS_IF_LONG: usize = 256;
const MANY_STEPS: usize = 1 << 20;
/// Any number of rounds do once one env has grown by this much.
const MANY_BYTES: usize = 256 << 20;

/// Fails if the heap of an instance for `batch` grows without a bound. Gives the number of rounds
/// that it took to see that it does not.
pub(crate) fn require_bounded_heap(subject: &Subject<'_>, batch: &Batch) -> Result<usize, Finding> {
    let mut instance = Followed::new(subject, batch)?;
    let is_hot = |phase| phase != Phase::Cold;
    if watch_calls(subject, Family::Heap, is_hot, || instance.go_to(1, false))?.is_empty() {
        return Ok(1);
    }

    let steps_per_round = if subject.is_component() { subject.schedule.steps.max(1) } else { 1 };
    let first_look = (FIRST_STEPS / steps_per_round).clamp(MIN_FIRST_ROUNDS, MAX_FIRST_ROUNDS);
    let at_first = instance.held_bytes();
    let mut rounds = first_look;
    loop {
        let earlier_rounds = instance.rounds;
        let earlier_bytes = instance.held_bytes();
        instance.go_to(rounds, false)?;
        let bytes = instance.held_bytes();
        if bytes < earlier_bytes + (rounds - earlier_rounds) {
            return Ok(rounds);
        }
        let is_long = rounds >= ROUNDS_IF_LONG && rounds * steps_per_round >= MANY_STEPS;
        let is_large = rounds > first_look && bytes - at_first >= MANY_BYTES;
        if rounds >= ROUNDS || is_long || is_large {
            drop(instance);
            return Err(failure(subject, batch, bytes - at_first, rounds, first_look));
        }
        // A list that doubles its room does so once whenever its length doubles.
        rounds *= 2;
    }
}

/// An instance, with accounts of all the blocks that it has allocated.
struct Followed<'s> {
    subject: &'s Subject<'s>,
    trial: Trial<'s>,
    envs: usize,
    accounts: Vec<Account>,
    rounds: usize,
}

impl<'s> Followed<'s> {
    fn new(subject: &'s Subject<'s>, batch: &Batch) -> Result<Self, Finding> {
        let device = subject.devices.blocking()?;
        let (account, trial) = Account::of(false, || Trial::new(subject, &device, batch));
        Ok(Self { subject, trial: trial?, envs: batch.envs(), accounts: vec![account], rounds: 0 })
    }

    /// Goes on, with a new account, until it has done `rounds` rounds.
    fn go_to(&mut self, rounds: usize, traces: bool) -> Result<(), Finding> {
        let work = || (self.rounds..rounds).try_for_each(|_| self.do_round());
        let (account, done) = Account::of(traces, work);
        self.accounts.push(account);
        self.rounds = rounds;
        done
    }

    fn do_round(&mut self) -> Result<(), Finding> {
        let Trial::Course(player) = &mut self.trial else { return self.trial.play().map(drop) };
        let all = vec![true; self.envs];
        let steps = Script::start().unseen(0..self.subject.schedule.steps);
        player.play(&steps.then(Move::Reset(all.clone())).then(Move::Regenerate(all))).map(drop)
    }

    fn held_bytes(&self) -> usize {
        self.accounts.iter().map(Account::held_bytes).sum()
    }
}

fn failure(
    subject: &Subject<'_>,
    batch: &Batch,
    bytes: usize,
    rounds: usize,
    first_look: usize,
) -> Finding {
    let work = if subject.is_component() {
        format!("runs of {} and a reset", counted(subject.schedule.steps, "step"))
    } else {
        "generations".to_owned()
    };
    let mut finding = Finding::Fail(format!(
        "its heap grows for as long as an instance lives: by {} in {rounds} {work}",
        counted(bytes, "byte")
    ));
    let block = growing_block(subject, batch, first_look).ok().flatten();
    if let Some(origin) = block.and_then(|block| block.origin) {
        finding.message += &format!(". It is allocated{origin}");
        finding = finding.at(locate_origin(&origin));
    }
    finding.with_count("bytes", bytes).with_count("rounds", rounds)
}

/// The largest block that some rounds add and that the next round does not replace.
fn growing_block(
    subject: &Subject<'_>,
    batch: &Batch,
    rounds: usize,
) -> Result<Option<Block>, Finding> {
    let mut instance = Followed::new(subject, batch)?;
    instance.go_to(1, false)?;
    // A list moves just after a power of two, so the last round is neither that nor the next.
    instance.go_to(rounds.next_power_of_two() + 2, true)?;
    instance.go_to(instance.rounds + 1, true)?;
    let largest = |account: &Account| account.held().into_iter().max_by_key(|block| block.size);
    Ok(instance.accounts[2..].iter().find_map(largest))
}
