//! Counter-based random numbers, and how epochs turn into seeds.

use scrutineer_macros::device;

use crate::math;

/// 2^64 divided by the golden ratio, the step of SplitMix64.
const GAMMA: u64 = 0x9E37_79B9_7F4A_7C15;

/// The finaliser of SplitMix64: a bijection in which every input bit affects every output bit.
#[device]
fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ (value >> 31)
}

/// The seed that a plugin sees for an env: `seed` itself at epoch 0, and an unrelated one after.
#[device]
pub fn effective_seed(seed: u64, epoch: u64) -> u64 {
    if epoch == 0 { seed } else { mix(mix(seed) ^ mix(epoch.wrapping_mul(GAMMA))) }
}

/// A seed for a generator that takes 32 bits. Unlike a cast, it depends on all 64.
#[device]
pub fn seed32(seed: u64) -> u32 {
    (mix(seed.wrapping_add(GAMMA)) >> 32) as u32
}

/// A number that is fixed by `name`. `Rng::new(seed ^ salt)` is a stream that other plugins of a
/// pipeline, which see the same seed, do not share.
pub const fn salt(name: &str) -> u64 {
    const FNV_OFFSET: u64 = 0xCBF2_9CE4_8422_2325;
    const FNV_PRIME: u64 = 0x0100_0000_01B3;
    // This is FNV-1a, with a `while` because a `const fn` cannot use `for`.
    let mut hash = FNV_OFFSET;
    let mut i = 0;
    while i < name.len() {
        hash = (hash ^ name.as_bytes()[i] as u64).wrapping_mul(FNV_PRIME);
        i += 1;
    }
    hash
}

/// A counter-based generator: each number is a hash of a key and a position.
///
/// It is free to create, so each thread makes its own with [`fork`](Self::fork). It is not for
/// cryptography.
///
/// ```
/// # use scrutineer_sdk::Rng;
/// # let seed = 11;
/// # let point = 3;
/// let jitter = Rng::new(seed).fork(point).range(-0.5, 0.5);
/// assert!(jitter.abs() <= 0.5);
/// ```
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rng {
    key: u64,
    position: u64,
}

#[device]
impl Rng {
    /// The stream of `seed`. Neighbouring seeds give unrelated streams.
    #[inline]
    pub fn new(seed: u64) -> Rng {
        Rng { key: mix(seed.wrapping_add(GAMMA)), position: 0 }
    }

    /// An unrelated stream for each `index`, however much has been drawn from this one.
    #[inline]
    pub fn fork(self, index: usize) -> Rng {
        let index_hash = mix((index as u64).wrapping_add(GAMMA));
        Rng { key: mix(self.key ^ index_hash.rotate_left(32)), position: 0 }
    }

    /// 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.position = self.position.wrapping_add(GAMMA);
        mix(self.key.wrapping_add(self.position))
    }

    /// 32 random bits.
    #[inline]
    pub fn next_u32(&mut self) -> u32 {
        (self.next_u64() >> 32) as u32
    }

    /// A whole number in `0..bound`, or 0 if `bound` is 0.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        // The result is the top of a 96-bit product, so the bias is under 2^-32.
        let bits = self.next_u64();
        let low = (bits & 0xFFFF_FFFF) * bound as u64;
        let high = (bits >> 32) * bound as u64;
        ((high + (low >> 32)) >> 32) as u32
    }

    /// A number in `0.0..1.0`.
    #[inline]
    pub fn uniform(&mut self) -> f32 {
        // An `f32` holds 24 bits exactly, and the divisor is 2^24.
        (self.next_u64() >> 40) as f32 / 16_777_216.0
    }

    /// A number between `low` and `high`.
    #[inline]
    pub fn range(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.uniform()
    }

    /// A number from the standard normal distribution.
    #[inline]
    pub fn normal(&mut self) -> f32 {
        // This is the Box-Muller transform.
        let radius = (-2.0 * math::ln(1.0 - self.uniform())).sqrt();
        radius * math::cos(std::f32::consts::TAU * self.uniform())
    }
}
