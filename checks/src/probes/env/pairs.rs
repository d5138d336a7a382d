//! Plays each seed twice, with actions that differ only in some numbers, to see what those change.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::game::Game;
use super::incident::with_actions;
use super::referee::Referee;
use super::search::Search;
use super::tally::Tally;
use super::terms::Terms;
use crate::probes::locate::locate;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::batch::Batch;
use crate::subject::course::actions::Number;
use crate::subject::play::{Play, Replay};
use crate::subject::row::Fault;
use crate::subject::snapshot::Snapshot;

/// The numbers of an action in which the two envs of a pair differ.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Varied {
    Nothing,
    /// Those of the input at this place.
    Input(usize),
    /// Those of this agent, while it is alive.
    Agent(usize),
    /// Those of each agent that is not alive.
    TheDead,
}

/// What the pairs showed.
pub(crate) enum Effect {
    /// The two envs of a pair differed, as this failure says.
    Seen(Finding),
    /// No pair differed, though their actions did at so many steps in all.
    Unseen { steps: usize },
}

/// Two envs with one seed. The first has the even place.
struct Pair {
    base: Replay,
    /// Gives the second env's value of a number that is varied.
    other_value: fn(&Number, &mut ChaCha8Rng) -> f64,
    rng: ChaCha8Rng,
    /// It follows the first env.
    referee: Referee,
    /// What the first env has done.
    play: Play,
}

/// Plays pairs for at most `steps` steps, until one differs. They begin as the best plays of the
/// search did, or else at random.
pub(crate) fn effect_of(
    subject: &Subject<'_>,
    search: &Search,
    varied: Varied,
    steps: usize,
) -> Result<Effect, Finding> {
    let terms = &search.record.terms;
    let bases = bases(subject, search);
    let batch = Batch::by_seed(bases.iter().flat_map(|base| [base.seed; 2]));
    let mut game = Game::start(subject, &batch)?;
    let new_pair = |(index, base)| Pair::new(terms, &game.frame, index, base);
    let mut pairs: Vec<_> = bases.into_iter().enumerate().map(new_pair).collect();
    let mut tally = Tally::new(terms);
    let mut varied_steps = 0;
    while game.steps < steps {
        for (index, pair) in pairs.iter_mut().enumerate() {
            let [action, other] = pair.next_actions(terms, varied, game.steps);
            game.choose(2 * index, &action);
            game.choose(2 * index + 1, &other);
        }
        game.step()?;
        let frame = &game.frame;
        for env in frame.valid_envs().filter(|env| env % 2 == 0) {
            let pair = &mut pairs[env / 2];
            let action = game.taken(terms.space(), env);
            varied_steps += usize::from(action != game.taken(terms.space(), env + 1));
            pair.play.push(&action);
            pair.referee.follow(terms, frame, env, &mut tally);
            if let Some((field, fault)) = pair.difference(terms, frame, env) {
                let layout = frame.row_at(field, env).layout;
                let mut finding = locate(subject, frame, env, layout, fault);
                finding.at.replay =
                    Some(Replay::new(pair.base.seed, pair.play.clone()).to_string());
                return Ok(Effect::Seen(with_actions(finding, &pair.play)));
            }
        }
    }
    Ok(Effect::Unseen { steps: varied_steps })
}

/// Each highlight comes once for each way to vary a number.
fn bases(subject: &Subject<'_>, search: &Search) -> Vec<Replay> {
    let pairs = (search.envs / 2).max(1);
    let highlights = search.highlights.iter().flat_map(|replay| [replay; OTHER_VALUES.len()]);
    let first_seed = subject.batches()[0].seeds()[0];
    let at_random = (0..).map(|index| Replay::new(first_seed.wrapping_add(index), Play::default()));
    highlights.take(pairs * 3 / 4).cloned().chain(at_random).take(pairs).collect()
}

const OTHER_VALUES: [fn(&Number, &mut ChaCha8Rng) -> f64; 3] =
    [Number::draw, |number, _| number.high, |number, _| number.low];

impl Pair {
    fn new(terms: &Terms, frame: &Snapshot, index: usize, base: Replay) -> Self {
        Self {
            other_value: OTHER_VALUES[index % OTHER_VALUES.len()],
            rng: ChaCha8Rng::seed_from_u64(base.seed),
            referee: Referee::new(terms, frame, 2 * index, usize::MAX),
            play: Play::default(),
            base,
        }
    }

    fn next_actions(&mut self, terms: &Terms, varied: Varied, step: usize) -> [Vec<f64>; 2] {
        let space = terms.space();
        // Every number is always drawn, so that a replay gets the same ones.
        let random = space.draw(&mut self.rng);
        let action = self.base.play.at(step).map_or(random, <[f64]>::to_vec);
        let mut other = action.clone();
        // After an end, it is not yet known who is alive.
        let is_alive = |agent: usize| self.referee.is_over || self.referee.agents[agent].is_alive;
        for (index, number) in space.numbers.iter().enumerate() {
            let value = (self.other_value)(number, &mut self.rng);
            let is_varied = match varied {
                Varied::Nothing => false,
                Varied::Input(input) => space.inputs[input].numbers.contains(&index),
                Varied::Agent(agent) => {
                    number.agent == Some(agent) && self.referee.agents[agent].is_alive
                }
                Varied::TheDead => number.agent.is_some_and(|agent| !is_alive(agent)),
            };
            if is_varied {
                other[index] = value;
            }
        }
        [action, other]
    }

    /// The first field in which the envs differ, apart from what only the dead are shown.
    fn difference(&self, terms: &Terms, frame: &Snapshot, env: usize) -> Option<(usize, Fault)> {
        let roles = terms.roles();
        let rows = frame.specified(env).zip(frame.specified(env + 1));
        for (field, (ours, theirs)) in rows.enumerate() {
            if ours.bytes == theirs.bytes {
                continue;
            }
            let size = ours.layout.element.size();
            let share = ours.layout.row_len() / roles.owners_of(ours.layout);
            let is_read = |element: usize| {
                let agent = &self.referee.agents[element / share];
                share == ours.layout.row_len() || agent.has_acted || agent.is_alive
            };
            let mut elements = ours.bytes.chunks(size).zip(theirs.bytes.chunks(size)).enumerate();
            let found = elements.find(|&(element, (one, other))| one != other && is_read(element));
            if let Some((element, _)) = found {
                let (one, other) = (ours.value(element), theirs.value(element));
                let text = format!("{} is {one} or {other}", ours.place(element));
                return Some((field, ours.fault(element, text)));
            }
        }
        None
    }
}
