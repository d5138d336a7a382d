//! How a thread's floating-point arithmetic behaves.

use std::ffi::c_int;
use std::hint::black_box;

/// Room for a `fenv_t` of any platform.
type Environment = [u128; 8];

unsafe extern "C" {
    fn feholdexcept(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// The floating-point mode of a thread at one time.
#[derive(Clone, Copy)]
pub(super) struct FloatMode {
    environment: Environment,
    flushes_results: bool,
    flushes_operands: bool,
    /// Three sums that tell the rounding modes apart.
    rounding: [u32; 3],
}

impl FloatMode {
    /// Measures the mode of this thread.
    pub(super) fn now() -> Self {
        // The sums would set off a trap.
        let environment = turn_traps_off();
        let sum = |one: f32, other: f32| black_box(black_box(one) + black_box(other)).to_bits();
        let min_normal = f32::MIN_POSITIVE;
        let min_subnormal = f32::from_bits(1);
        let tiny = f32::EPSILON / 8.0;
        let mode = Self {
            environment,
            flushes_results: sum(1.5 * min_normal, -min_normal) == 0,
            flushes_operands: sum(min_normal, min_subnormal) == min_normal.to_bits(),
            rounding: [sum(1.0, tiny), sum(1.0, -tiny), sum(-1.0, -tiny)],
        };
        mode.restore();
        mode
    }

    /// Gives this thread the mode.
    pub(super) fn restore(&self) {
        // SAFETY: the value came from `feholdexcept`.
        unsafe { fesetenv(&self.environment) };
    }

    /// What was done since `before`, as in "turned flush-to-zero on".
    pub(super) fn changes_since(&self, before: &Self) -> Vec<String> {
        let on_or_off = |is_on: bool| if is_on { "on" } else { "off" };
        let controls = Controls::of(&self.environment);
        let old_controls = Controls::of(&before.environment);
        let mut changes = Vec::new();
        if self.flushes_results != before.flushes_results {
            changes.push(format!("turned flush-to-zero {}", on_or_off(self.flushes_results)));
        }
        if self.flushes_operands != before.flushes_operands {
            changes.push(format!("turned denormals-are-zero {}", on_or_off(self.flushes_operands)));
        }
        if self.rounding != before.rounding {
            changes.push("changed the rounding mode".to_owned());
        } else if controls.long_double != old_controls.long_double {
            changes.push("changed the precision or the rounding of `long double`".to_owned());
        }
        if controls.traps != old_controls.traps {
            changes.push("changed which floating-point exceptions trap".to_owned());
        }
        changes
    }
}

/// Lets no floating-point exception of this thread trap, and gives the environment as it was.
pub(super) fn turn_traps_off() -> Environment {
    let mut environment = Environment::default();
    // SAFETY: there is room for a `fenv_t`.
    unsafe { feholdexcept(&mut environment) };
    environment
}

/// The bits of the processor's control registers that no sum of two `f32` shows.
#[derive(Default)]
struct Controls {
    traps: [u32; 2],
    long_double: u32,
}

impl Controls {
    fn of(environment: &Environment) -> Self {
        let words: &[u32] = bytemuck::cast_slice(environment);
        if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            let (x87, mxcsr) = (words[0], words[7]);
            Self { traps: [x87 & 0x3f, mxcsr & 0x1f80], long_double: x87 & 0xf00 }
        } else if cfg!(all(target_os = "linux", target_arch = "aarch64")) {
            let fpcr = words[0];
            Self { traps: [fpcr & 0x9f00, 0], long_double: 0 }
        } else {
            Self::default()
        }
    }
}
