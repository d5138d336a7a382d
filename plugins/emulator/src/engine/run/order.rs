//! The order of blocks, warps and lanes.

use crate::control::Order;

/// Each number below `count` once. Each `salt` gives another shuffle.
pub(super) fn sequence(order: Order, count: u64, salt: u64) -> impl Iterator<Item = u64> {
    let (first, stride) = match order {
        _ if count < 2 => (0, 0),
        Order::Forwards => (0, 1),
        Order::Backwards => (count - 1, count - 1),
        Order::Shuffled(seed) => {
            let random = mix(seed ^ mix(salt));
            // Steps of a size that shares no factor with the count reach every number.
            let strides = 1 + mix(random) % (count - 1)..count;
            let stride = strides.into_iter().find(|&stride| greatest_divisor(stride, count) == 1);
            (random % count, stride.unwrap_or(1))
        }
    };
    let next =
        move |&last: &u64| Some(last.checked_sub(count - stride).unwrap_or_else(|| last + stride));
    std::iter::successors(Some(first), next).take(count as usize)
}

/// The step of SplitMix64.
fn mix(mut bits: u64) -> u64 {
    bits = bits.wrapping_add(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}

fn greatest_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}
