//! Chooses the values at which a gradient is most often wrong, and which no random draw gives.

use scrutineer_host::ChannelLayout;

use super::backward::{Position, Variable};
use crate::subject::Subject;

/// A bound beyond this stands for no bound at all.
const MAX_BOUND: f64 = 1e30;

/// Some variables at special values.
pub(crate) struct SpecialPoint<'s> {
    pub(crate) position: Position<'s>,
    /// Words for a message, as in "with `push` at 0".
    pub(crate) situation: String,
    /// Whether each moved variable has a declared range, so that the values are known to be legal.
    pub(crate) is_declared_legal: bool,
}

/// A value for each lane of a variable, which follows from the lane's range.
#[derive(Clone, Copy)]
enum Landmark {
    Zero,
    One,
    Least,
    Greatest,
    Middle,
}

impl Landmark {
    const ALL: [Self; 5] = [Self::Zero, Self::One, Self::Least, Self::Greatest, Self::Middle];

    /// Its value in a range, or `None` if the range has no such value.
    fn within(self, [least, greatest]: [f64; 2]) -> Option<f64> {
        let value = match self {
            Self::Zero => 0.0,
            Self::One => 1.0,
            Self::Least => least,
            Self::Greatest => greatest,
            Self::Middle => 0.5 * (least + greatest),
        };
        (value.abs() < MAX_BOUND && (least..=greatest).contains(&value)).then_some(value)
    }

    fn words(self) -> &'static str {
        match self {
            Self::Zero => "at 0",
            Self::One => "at 1",
            Self::Least => "at the lower bound",
            Self::Greatest => "at the upper bound",
            Self::Middle => "at the middle of the range",
        }
    }
}

/// The special points that are made from `variables`, which have their values at `usual`.
pub(crate) fn special_points<'s>(
    usual: &Position<'s>,
    variables: &[Variable],
) -> Vec<SpecialPoint<'s>> {
    let mut list = List { usual, points: Vec::new() };
    for landmark in Landmark::ALL {
        list.add_landmark(variables, landmark);
    }
    for (index, variable) in variables.iter().enumerate() {
        list.add_special_elements(variable);
        list.add_equal_to_source(variable);
        for other in &variables[..index] {
            list.add_equal_pair(other, variable);
        }
    }
    if usual.subject.is_component() {
        list.add_first_step(variables);
    }
    list.points
}

struct List<'u, 's> {
    usual: &'u Position<'s>,
    points: Vec<SpecialPoint<'s>>,
}

impl<'s> List<'_, 's> {
    /// Puts each variable at a landmark alone, and then all of them.
    fn add_landmark(&mut self, variables: &[Variable], landmark: Landmark) {
        let moved = self.at_landmark(variables, landmark);
        for variable in &moved {
            self.add(self.usual.with([variable.clone()]), landmark.words());
        }
        if !moved.is_empty() {
            self.add(self.usual.with(moved), landmark.words());
        }
    }

    /// A component's state is at its most special before the first step, as with a body at rest.
    fn add_first_step(&mut self, variables: &[Variable]) {
        let first_step = Position { step: 0, ..self.usual.clone() };
        self.points.push(SpecialPoint {
            position: first_step.clone(),
            situation: "at the first step".to_owned(),
            is_declared_legal: true,
        });
        for landmark in Landmark::ALL {
            let moved = self.at_landmark(variables, landmark);
            if !moved.is_empty() {
                let words = format!("{} in the first step", landmark.words());
                self.add(first_step.with(moved), &words);
            }
        }
    }

    /// The variables that have the landmark in the range of any lane, with those lanes moved to it.
    fn at_landmark(&self, variables: &[Variable], landmark: Landmark) -> Vec<Variable> {
        let mut moved = Vec::new();
        for variable in variables {
            let value_of = |lane| landmark.within(self.range(variable, lane));
            if variable.finite_lanes().any(|lane| value_of(lane).is_some()) {
                moved.push(variable.map(|lane, usual| value_of(lane).unwrap_or(usual)));
            }
        }
        moved
    }

    /// A row of equal elements may give no result at all, so these change only the first element.
    fn add_special_elements(&mut self, variable: &Variable) {
        let lanes = variable.layout.element.lanes();
        if variable.real_lanes < 2 * lanes {
            return;
        }
        let with_first = |first: &dyn Fn(usize) -> f64| {
            variable.map(|lane, usual| if lane < lanes { first(lane) } else { usual })
        };
        let repeated = with_first(&|lane| variable.values[lanes + lane]);
        let zero = with_first(&|lane| clamp(0.0, self.range(variable, lane)));
        self.add(self.usual.with([repeated]), "starting with two equal elements");
        self.add(self.usual.with([zero]), "starting with the element nearest to 0");

        let all_equal = variable.map(|lane, _| variable.values[lane % lanes]);
        self.add(self.usual.with([all_equal]), "made of equal elements");
    }

    /// Gives two variables of one type the same values, within the ranges of both.
    fn add_equal_pair(&mut self, one: &Variable, other: &Variable) {
        if one.layout.element != other.layout.element {
            return;
        }
        let model = if one.real_lanes <= other.real_lanes { one } else { other };
        let mut shared = Vec::new();
        for lane in 0..model.real_lanes {
            let [our_least, our_greatest] = self.range(one, lane);
            let [their_least, their_greatest] = self.range(other, lane);
            let range = [our_least.max(their_least), our_greatest.min(their_greatest)];
            if range[0] > range[1] {
                return;
            }
            shared.push(clamp(model.values[lane], range));
        }
        let moved = [one, other].map(|variable| starting_with(variable, &shared));
        self.add(self.usual.with(moved), "equal");
    }

    /// Puts a component's input on a value of its source, as a body may be exactly on its goal.
    fn add_equal_to_source(&mut self, variable: &Variable) {
        let Position { subject, batch, env, .. } = *self.usual;
        if !subject.is_component() {
            return;
        }
        let recording = &subject.upstream.fixture.recording;
        let recorded_env = batch.samples()[env] % recording.batch().envs();
        for row in recording.rows(recorded_env) {
            if row.layout.element != variable.layout.element || !is_declared(subject, row.layout) {
                continue;
            }
            let real_len = recording.real_len(row.layout, recorded_env).unwrap_or(0);
            let values: Vec<f64> = row.head(real_len).numbers().collect();
            let moved = starting_with(variable, &values);
            let is_in_range = |lane: usize| {
                let [least, greatest] = self.range(variable, lane);
                (least..=greatest).contains(&moved.values[lane])
            };
            if variable.finite_lanes().all(is_in_range) {
                let words = format!("equal to the source's `{}`", row.layout.name);
                self.add(self.usual.with([moved]), &words);
            }
        }
    }

    /// Adds a point, unless the list has it. `words` say what is special about the moved variables.
    fn add(&mut self, position: Position<'s>, words: &str) {
        if self.points.iter().any(|known| is_same_position(&known.position, &position)) {
            return;
        }
        let moved = &position.moved;
        let names: Vec<_> = moved.iter().map(Variable::name).collect();
        let situation = format!("with `{}` {words}", names.join("` and `"));
        let is_declared_legal =
            moved.iter().all(|variable| variable.is_param || variable.layout.range.is_some());
        self.points.push(SpecialPoint { position, situation, is_declared_legal });
    }

    /// The least and the greatest value of one lane. An end that is not declared is infinite.
    fn range(&self, variable: &Variable, lane: usize) -> [f64; 2] {
        let mut params = self.usual.subject.declaration().params.iter();
        if variable.is_param
            && let Some(param) = params.find(|param| param.name == variable.name())
        {
            return [param.min.unwrap_or(f64::NEG_INFINITY), param.max.unwrap_or(f64::INFINITY)];
        }
        let Some(ends) = variable.layout.range else { return [f64::NEG_INFINITY, f64::INFINITY] };
        let lane = lane % variable.layout.element.lanes();
        ends.map(|end| end.lanes().nth(lane).expect("a range has each lane of its element"))
    }
}

fn is_declared(subject: &Subject<'_>, field: &ChannelLayout) -> bool {
    subject.declaration().reads.fields().any(|name| name == field.name)
}

/// A copy of `variable` whose first lanes are `values`.
fn starting_with(variable: &Variable, values: &[f64]) -> Variable {
    variable.map(|lane, usual| values.get(lane).copied().unwrap_or(usual))
}

fn clamp(value: f64, [least, greatest]: [f64; 2]) -> f64 {
    value.clamp(least, greatest)
}

/// It compares bits, since padding may be NaN.
fn is_same_position(one: &Position<'_>, other: &Position<'_>) -> bool {
    let bits = |position: &Position<'_>| -> Vec<(String, Vec<u64>)> {
        let bits_of = |variable: &Variable| {
            let values = variable.values.iter().map(|value| value.to_bits()).collect();
            (variable.name().to_owned(), values)
        };
        position.moved.iter().map(bits_of).collect()
    };
    one.step == other.step && bits(one) == bits(other)
}
