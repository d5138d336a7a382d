//! Checks that an environment's values are finite and within their ranges.

use crate::probes::env::referee::Rule;
use crate::probes::env::search::Search;
use crate::probes::env::seen::Seen;
use crate::probes::episodes::Episodes;
use crate::probes::long_runs::finished_search;
use crate::registry::{Check, Finding, Judgement, Pass, SoakRole, SweepRole, counted};
use crate::rules::Units;
use crate::subject::Subject;
use crate::subject::effort::Effort;

/// The most fields whose ranges a note has.
const MAX_FIELDS_SHOWN: usize = 4;
/// The most elements of one field that it names.
const MAX_ELEMENTS_SHOWN: usize = 6;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("env.bounds", run)
        .only_for(|plugin| plugin.is_environment)
        .in_soak(SoakRole::Judge)
        .in_sweep(SweepRole::Values)
        .by_results()
        .rule(
            "An environment's observations and rewards are finite, and within their declared \
             ranges.",
        )
        .method(
            "Reads the observation after the first reset, and every field after each step of the \
             drive and the search of `env.episodes`. It leaves out what nobody reads, such as the \
             row of a dead agent. The note has the ranges that were seen, and the observations \
             that never changed.",
        )
        .reach("Every step of that drive and that search, with a valid env.")
        .cure(
            "Clamp the value, or declare the range that it really has. Look at the last step of \
             an episode.",
        )
        .cure_in_python(
            "Clip the value, or give the space the bounds that it really has. Look at the last \
             step of an episode.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    let drive = Episodes::of(subject)?;
    Search::of(subject)?.record.require(subject, Rule::Bounds)?;
    let search = finished_search(subject)?;
    if drive.valid_envs().next().is_none() && subject.effort != Effort::Soak {
        return Err(Finding::fell_short("no env of its drive is valid: try other seeds"));
    }
    let steps = drive.steps;
    let envs = drive.envs();
    let mut parts = vec![format!("{} of {}", counted(steps, "step"), counted(envs, "env"))];
    if search.env_steps > 0 {
        parts[0] += ", and the search";
    }
    let seen = &search.record.seen;
    parts.extend(seen.iter().take(MAX_FIELDS_SHOWN).filter_map(describe_range));
    let observations = &seen[..search.record.terms.roles().observations.len()];
    parts.extend(observations.iter().filter_map(describe_constants).take(MAX_FIELDS_SHOWN));
    let constants = observations.iter().flat_map(Seen::changes).filter(|has_changed| !has_changed);
    Ok(Pass::new(parts.join("; "))
        .with_count("steps", steps)
        .with_count("envs", envs)
        .with_count("unchanged_observations", constants.count()))
}

/// The range that a field was seen in, and any that it is declared in.
fn describe_range(Seen { layout, extremes, .. }: &Seen) -> Option<String> {
    if extremes[0] > extremes[1] {
        return None;
    }
    let text = format!("`{}` in {}", layout.name, write_range(*extremes));
    let lanes = 0..layout.row_len() * layout.element.lanes();
    let widest = |one: [f64; 2], other: [f64; 2]| [one[0].min(other[0]), one[1].max(other[1])];
    let declared = lanes.filter_map(|lane| layout.bounds(lane)).reduce(widest);
    let is_bounded = |range: &[f64; 2]| range.iter().any(|end| end.abs() < f64::from(f32::MAX));
    Some(match declared.filter(is_bounded) {
        Some(declared) => format!("{text} of {}", write_range(declared)),
        None => text,
    })
}

fn write_range([low, high]: [f64; 2]) -> String {
    format!("[{}, {}]", write_end(low), write_end(high))
}

/// A number with three digits, unless it is a small whole one.
fn write_end(end: f64) -> String {
    let rounded = format!("{end:.2e}");
    match end.abs() {
        size if size >= f64::from(f32::MAX) => (end * f64::INFINITY).to_string(),
        size if size < 1e6 && size.fract() == 0.0 => (end as i64).to_string(),
        1e-3..1e6 => rounded.parse::<f64>().expect("it is a number").to_string(),
        _ => rounded,
    }
}

/// Names the numbers of an observation that had only one value, if there are any.
fn describe_constants(seen: &Seen) -> Option<String> {
    let name = &seen.layout.name;
    let numbers = seen.changes().count();
    let constants: Vec<_> =
        (0..).zip(seen.changes()).filter(|(_, has_changed)| !has_changed).collect();
    let places: Vec<usize> = constants.into_iter().map(|(place, _)| place).collect();
    Some(match places.len() {
        0 => return None,
        count if count == numbers => format!("`{name}` never changed"),
        1..=MAX_ELEMENTS_SHOWN => format!("`{name}` never changed at {places:?}"),
        count => format!("{count} of the {numbers} numbers of `{name}` never changed"),
    })
}
