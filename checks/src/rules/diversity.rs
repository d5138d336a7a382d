//! Checks that an env's output follows its seed, and that seeds give many different outputs.

use crate::probes::collisions::{judge_collisions, too_many_collisions, with_rate};
use crate::probes::episodes::by_seed_alone;
use crate::probes::long_runs::steps_past_an_end;
use crate::probes::repeats::{Repeats, Rerun};
use crate::probes::statistics::{Rate, SIGNIFICANCE};
use crate::probes::survey::{SURVEY_SEEDS, Survey};
use crate::registry::{Check, Finding, Judgement, Location, Pass, counted};
use crate::rules::{Units, follows_its_seed, is_generator};
use crate::skip;
use crate::subject::Subject;
use crate::subject::effort::Effort;

/// Outputs are large if they differ from each other in so many values.
const MIN_DIFFERING_VALUES: usize = 16;
/// An environment's start must also differ in one of so many values. Fewer are a sprite that moved.
const MAX_VALUES_PER_DIFFERENCE: usize = 8;
/// One or two repeats may be chance, and so many more seeds then decide.
const MORE_SEEDS: usize = 3 * SURVEY_SEEDS;

pub(crate) fn check() -> Check<Units> {
    Check::with_evidence("diversity", run)
        .only_for(follows_its_seed)
        .by_results_of(is_generator)
        .rule(
            "An env's output changes with its seed, and differs from that of the other envs. Large \
             outputs do not repeat, unless their number is declared.",
        )
        .method(
            "Looks for equal outputs within each batch and between the two, and fails envs or \
             nearby seeds that collide more often than unrelated seeds do, at p < 1e-9. Then \
             counts the distinct outputs of 1,025 seeds, apart from any id or name that only \
             follows the seed. Repeats fail if the outputs differ from each other in 16 values or \
             more, and for an environment only if its first episodes repeat too. A declared number \
             fails if there are more outputs, or at most half as many as it should give.",
        )
        .reach(
            "1,025 seeds, and more at a low yield, until 256 are valid. A quick run has only the \
             two batches.",
        )
        .cure(
            "Start each env's random stream from all of its own seed. If the plugin is meant to \
             ignore seeds, declare it `unseeded`. If it picks from a fixed set, declare \
             `distinct_outputs`.",
        )
        .cure_in_c(
            "Start each env's random stream from all of its own seed. If the plugin is meant to \
             ignore seeds, give it the flag `SCR_UNSEEDED`, or an environment `unseeded`. If it \
             picks from a fixed set, give `distinct_outputs`.",
        )
        .cure_in_python(
            "Pass the seed on to `super().reset(seed=seed)` or to `np.random.default_rng(seed)`. \
             If the code is meant to ignore seeds, pass `unseeded=True`. If it picks from a fixed \
             set, pass `distinct_outputs`.",
        )
        .skipped(
            "When the plugin is declared unseeded, or its outputs are small and over 5% of \
             unrelated seeds collide.",
        )
}

fn run(subject: &Subject<'_>) -> Judgement {
    if !subject.declaration().seeded {
        skip!("declared unseeded");
    }
    let collisions = by_seed_alone(subject, steps_past_an_end(subject), judge_collisions)?;
    let mut pass = if subject.effort == Effort::Full {
        judge_survey(subject)?
    } else {
        let note = format!("{} of a quick run", counted(collisions.valid_envs, "valid env"));
        Pass::new(note).with_count("envs", collisions.valid_envs)
    };
    if subject.declaration().distinct_outputs.is_none()
        && let Some(rate) = collisions.too_frequent()
    {
        let reason = format!("too little entropy: {rate} pairs of unrelated seeds collide");
        return Err(with_rate(Finding::unobserved(reason), rate));
    }
    if let Some(rate) = collisions.unrelated {
        pass = pass.with_count("collisions", rate.hits).with_count("pairs", rate.trials);
    }
    Ok(pass)
}

fn judge_survey(subject: &Subject<'_>) -> Judgement {
    let survey = Survey::of(subject)?;
    let repeats = Repeats::of(survey);
    if repeats.envs < 2 {
        return Err(Finding::fell_short(format!(
            "only {} of {} consecutive seeds are valid: use parameters that accept more",
            repeats.envs,
            survey.envs.len()
        )));
    }
    judge_constant_output(subject, survey, &repeats)?;
    if !subject.is_component() {
        judge_neighbours(survey)?;
    }
    match subject.declaration().distinct_outputs {
        Some(declared) => judge_declared_number(subject, survey, &repeats, declared)?,
        None if repeats.may_be_from_a_small_set() => {
            let mut longer = survey.clone();
            longer.extend(subject, MORE_SEEDS)?;
            judge_repeats(subject, &longer, &Repeats::of(&longer))?;
        }
        None => judge_repeats(subject, survey, &repeats)?,
    }
    Ok(Pass::new(summary(subject, survey, &repeats))
        .with_count("envs", repeats.envs)
        .with_count("distinct_outputs", repeats.distinct()))
}

/// Fails if nothing but the labels changes with the seed.
fn judge_constant_output(
    subject: &Subject<'_>,
    survey: &Survey,
    repeats: &Repeats,
) -> Result<(), Finding> {
    if repeats.distinct() > 1 || survey.labels.is_empty() {
        return Ok(());
    }
    if !Rerun::of(subject, survey, repeats)?.is_repeated {
        return Ok(());
    }
    let message =
        format!("no env's output changed over {} seeds{}", repeats.envs, apart_from_labels(survey));
    Err(failure(message, survey, repeats))
}

/// Fails if neighbouring seeds give equal outputs more often than seeds that are far apart.
fn judge_neighbours(survey: &Survey) -> Result<(), Finding> {
    let digest = |env: usize| survey.envs[env].as_ref().map(|env| env.digest);
    let rate_at = |lag| -> Rate {
        survey.pairs(lag).into_iter().map(|[one, other]| digest(one) == digest(other)).collect()
    };
    let near = rate_at(1);
    let far = rate_at(survey.envs.len() / 2);
    if near.hits == 0 || near.chance_given(far) >= SIGNIFICANCE {
        return Ok(());
    }
    let start = survey.seed(0);
    let message = format!(
        "{near} pairs of neighbouring seeds from {start} give equal outputs, but {far} pairs that \
         are far apart{}",
        apart_from_labels(survey)
    );
    let at = Location { seed: Some(start), ..Location::default() };
    Err(too_many_collisions(message, near, far).at(at))
}

fn judge_declared_number(
    subject: &Subject<'_>,
    survey: &Survey,
    repeats: &Repeats,
    declared: u64,
) -> Result<(), Finding> {
    let outputs = declared as f64;
    // So many are seen on average, if all are equally likely.
    let expected = (-outputs * (-(repeats.envs as f64) / outputs).exp_m1()).round() as usize;
    let distinct = repeats.distinct();
    if distinct as u64 <= declared && 2 * distinct > expected {
        return Ok(());
    }
    let message = format!(
        "it declares `distinct_outputs` as {declared}, but gives {}",
        summary(subject, survey, repeats)
    );
    Err(failure(message, survey, repeats))
}

/// Fails if large outputs repeat as those of a small set do.
fn judge_repeats(subject: &Subject<'_>, survey: &Survey, repeats: &Repeats) -> Result<(), Finding> {
    if !repeats.are_from_a_small_set() {
        return Ok(());
    }
    let Rerun { seeds: [one, other], is_repeated, values, differing_values } =
        Rerun::of(subject, survey, repeats)?;
    let is_large = differing_values >= MIN_DIFFERING_VALUES
        && (!subject.is_component() || differing_values * MAX_VALUES_PER_DIFFERENCE >= values);
    if !is_large || !is_repeated {
        return Ok(());
    }
    let message = format!(
        "it gives only {}. Seeds {one} and {other} give the same. If that is meant, declare their \
         number as `distinct_outputs`",
        summary(subject, survey, repeats)
    );
    Err(failure(message, survey, repeats))
}

/// Words such as "8 distinct outputs for 1025 seeds".
fn summary(subject: &Subject<'_>, survey: &Survey, repeats: &Repeats) -> String {
    let noun = if subject.is_component() { "distinct start" } else { "distinct output" };
    let distinct = counted(repeats.distinct(), noun);
    format!("{distinct} for {} valid seeds{}", repeats.envs, apart_from_labels(survey))
}

fn apart_from_labels(survey: &Survey) -> String {
    if survey.labels.is_empty() {
        return String::new();
    }
    format!(", not counting the seed's label in {}", survey.label_names.join(" and "))
}

fn failure(message: String, survey: &Survey, repeats: &Repeats) -> Finding {
    Finding::Fail(message)
        .at(Location { seed: Some(survey.seed(0)), ..Location::default() })
        .with_count("seeds", repeats.envs)
        .with_count("distinct_outputs", repeats.distinct())
}
