//! Chooses the envs of a large batch that are compared.

use std::collections::BTreeSet;

/// The first three envs are those that a wrapped offset of the last two leads to.
const FIRST_PLACES: usize = 3;
const LAST_PLACES: usize = 2;
/// So many places have every distance between them that there is in a batch of 4,096.
pub(super) const MAX_PLACES: usize = 129;

/// About `count` places in a batch of `envs`: the first few, the last few, and others at steps of a
/// power of two.
///
/// Envs that share a slot of a table are a fixed distance apart. If the first places are as many as
/// a step is long, two places are that far apart, whatever the distance.
pub(super) fn places(envs: usize, count: usize) -> Vec<usize> {
    let half = count.saturating_sub(LAST_PLACES).div_ceil(2).max(1);
    let step = envs.div_ceil(half).next_power_of_two();
    let mut places: BTreeSet<_> = (0..half.max(FIRST_PLACES).min(envs)).collect();
    places.extend((0..envs).step_by(step));
    places.extend(envs.saturating_sub(LAST_PLACES)..envs);
    places.into_iter().collect()
}

#[test]
fn the_most_places_have_every_distance_of_a_trainers_batch() {
    let places = places(4096, MAX_PLACES);
    assert!(places.len() <= MAX_PLACES);
    for distance in 1..4096 {
        assert!(places.iter().any(|place| places.contains(&(place + distance))), "{distance}");
    }
}
