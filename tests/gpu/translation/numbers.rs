//! Operators, casts and methods of each type of number, and the SDK's own maths.

use super::*;
use scrutineer::DeviceKind;

/// Powers of two with their neighbours, each with both signs.
fn integer_edges() -> Vec<u64> {
    let mut edges = Vec::new();
    for bit in [0, 3, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63] {
        let power = 1_u64 << bit;
        for word in [power - 1, power, power + 1] {
            edges.extend([word, word.wrapping_neg()]);
        }
    }
    edges
}

/// The bits of the `f64`s at which casts and rounding change, each with both signs.
fn float_edges() -> Vec<u64> {
    let limits = [7, 8, 15, 16, 24, 31, 32, 53, 63, 64].map(|bit| 2_f64.powi(bit));
    let tiny =
        [5e-324, f64::MIN_POSITIVE, 1e-45, f32::MIN_POSITIVE.into(), 0.1, 0.499_999_999_999_999_94];
    let others = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.5,
        std::f64::consts::PI,
        88.8,
        104.0,
        f32::MAX.into(),
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let mut positive = Vec::new();
    for limit in limits {
        positive.extend([limit, limit - 1.0, limit - 0.5]);
    }
    positive.extend(tiny);
    positive.extend(others);
    positive.into_iter().flat_map(|value| [value, -value]).map(f64::to_bits).collect()
}

#[device]
fn casts_of(log: &mut Log, row: &mut [u64], words: [u64; 9], narrow: f32, wide: f64) {
    for word in words {
        log.word(row, word);
    }
    log.real(row, narrow as f64);
    log.real(row, wide);
}

/// Makes a kernel and a test for each integer type. `$own` gives results that only some types have.
macro_rules! integers {
    ($($test:ident $kernel:ident $T:ident |$a:ident, $b:ident| $own:expr;)*) => {$(
        #[kernel]
        #[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
        fn $kernel(input: &[u64; 3], row: &mut [u64]) {
            let (mut log, $a, $b, by) = (Log::new(), input[0] as $T, input[1] as $T, input[2] as u32);
            let (a, b) = ($a, $b);
            let same = [
                a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(), !a, a & b, a | b, a ^ b,
                a.wrapping_shl(by), a.wrapping_shr(by), a << (by % 8), a >> (by as u8 % 8), a.rotate_left(by),
                a.rotate_right(by), a.saturating_add(b), a.saturating_sub(b), a.min(b), a.max(b),
                (by as $T).clamp(a.min(b), a.max(b)), a.wrapping_pow(by), (a % 4).pow(by % 4), $T::from(a < b),
                (a >> 1) + (b >> 1), a / 2 * 2, a - a / 2, $T::MIN, $T::MAX,
            ];
            for value in same {
                log.word(row, value as u64);
            }
            for flag in [a == b, a != b, a < b, a <= b, a > b, a >= b] {
                log.word(row, flag as u64);
            }
            for count in [a.count_ones(), a.leading_zeros(), a.trailing_zeros()] {
                log.word(row, u64::from(count));
            }
            log.word(row, a.abs_diff(b) as u64);
            if b != 0 && !(a == $T::MIN && b == !0) {
                for value in [a / b, a % b, a.div_euclid(b), a.rem_euclid(b)] {
                    log.word(row, value as u64);
                }
            }
            for value in $own {
                log.word(row, value);
            }
            let words = [a as u8 as u64, a as i8 as u64, a as u16 as u64, a as i16 as u64, a as u32 as u64, a as i32 as u64, a as i64 as u64, a as usize as u64, a as isize as u64];
            casts_of(&mut log, row, words, a as f32, a as f64);
        }

        fn $test(device: DeviceKind) {
            assert_agrees::<$kernel>(device, &integer_edges(), any_word);
        }
        on_both_devices!($test);
    )*};
}

macro_rules! unsigned {
    ($($test:ident $kernel:ident $T:ident)*) => {
        integers!($($test $kernel $T |a, b| [a.div_ceil(b.max(1)) as u64, a.is_multiple_of(b) as u64];)*);
    };
}
unsigned!(u8_agrees of_u8 u8 u16_agrees of_u16 u16 u32_agrees of_u32 u32 u64_agrees of_u64 u64 usize_agrees of_usize usize);

macro_rules! signed {
    ($($test:ident $kernel:ident $T:ident)*) => {
        integers!($($test $kernel $T |a, b| [
            a.wrapping_abs() as u64, a.unsigned_abs() as u64, b.signum() as u64, ((-(a >> 1)).abs() - 1) as u64,
        ];)*);
    };
}
signed!(i8_agrees of_i8 i8 i16_agrees of_i16 i16 i32_agrees of_i32 i32 i64_agrees of_i64 i64);

fn any_float(rng: &mut Rng) -> u64 {
    let scale = [1.0, 100.0, 1e-40, 1e20][rng.below(4) as usize];
    let value = (rng.next_u64() as i64) as f64 / 2e18 * scale;
    if rng.below(8) == 0 { rng.next_u64() } else { value.to_bits() }
}

/// Makes a kernel and a test for each float type.
macro_rules! floats {
    ($($test:ident $kernel:ident $T:ident)*) => {$(
        #[kernel]
        #[allow(clippy::unnecessary_cast, clippy::excessive_precision)]
        fn $kernel(input: &[u64; 3], row: &mut [u64]) {
            let [a, b, c] = [f64::from_bits(input[0]) as $T, f64::from_bits(input[1]) as $T, f64::from_bits(input[2]) as $T];
            let mut log = Log::new();
            let same = [
                a + b, a - b, a * b, a / b, a % b, -a, a * b + c, a.mul_add(b, c), a.sqrt(), a.recip(), a.abs(),
                a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even(), a.fract(), a.signum(), a.rem_euclid(b),
                a.clamp(-0.0, 2.0), if b.is_nan() { a } else { a.copysign(b) }, $T::from_bits(a.to_bits()),
                0.1, 1.00000017881393432617187499, 1e-45, $T::EPSILON, $T::NEG_INFINITY, $T::from(input[0] as u16),
            ];
            for value in same {
                log.real(row, value as f64);
            }
            let signs = if a.is_nan() { (false, false) } else { (a.is_sign_negative(), a.is_sign_positive()) };
            for flag in [a == b, a != b, a < b, a <= b, a > b, a >= b, a.is_nan(), a.is_finite(), a.is_infinite(), signs.0, signs.1] {
                log.word(row, flag as u64);
            }
            let words = [a as u8 as u64, a as i8 as u64, a as u16 as u64, a as i16 as u64, a as u32 as u64, a as i32 as u64, a as i64 as u64, a as u64, a as isize as u64];
            casts_of(&mut log, row, words, a as f32, a as f64);
        }

        fn $test(device: DeviceKind) {
            assert_agrees::<$kernel>(device, &float_edges(), any_float);
        }
        on_both_devices!($test);
    )*};
}
floats!(f32_agrees of_f32 f32 f64_agrees of_f64 f64);

#[kernel]
fn of_the_sdk(input: &[u64; 3], row: &mut [u64]) {
    let [a, b, c] = [
        f64::from_bits(input[0]) as f32,
        f64::from_bits(input[1]) as f32,
        f64::from_bits(input[2]) as f32,
    ];
    let (mut log, mut rng) = (Log::new(), Rng::new(input[0]).fork(input[1] as usize));
    let (p, q, mut r) = (vec2(a, b), Vec2 { y: a, x: c }, vec3(a, b, c));
    r -= -r / 3.0;
    let s = p.lerp(q, 0.3).min(q).max(Vec2::ZERO - p) + p * c;
    let (sine, angle) =
        (math::sin(a), if a.is_nan() || b.is_nan() { 0.0 } else { math::atan2(a, b) });
    for value in [
        sine,
        math::cos(a),
        angle,
        math::exp(a),
        math::ln(a),
        math::min(a, b),
        math::max(a, b),
        p.dot(q),
        p.cross(q),
        p.length(),
        r.length(),
        r.z,
        s.x,
        s.y,
        Vec3::NAN.y,
        rng.uniform(),
        rng.range(a, b),
        rng.normal(),
    ] {
        log.real(row, value as f64);
    }
    let seed = scrutineer_sdk::effective_seed(input[0], input[1]);
    for word in [
        rng.next_u64(),
        rng.next_u32() as u64,
        rng.below(input[2] as u32) as u64,
        seed,
        (p == q) as u64,
        (p != q) as u64,
        r.is_finite() as u64,
    ] {
        log.word(row, word);
    }
}

fn the_sdks_maths_vectors_and_random_numbers_agree(device: DeviceKind) {
    assert_agrees::<of_the_sdk>(device, &float_edges(), any_float);
}

on_both_devices!(the_sdks_maths_vectors_and_random_numbers_agree,);
