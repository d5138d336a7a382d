//! The fail mask, and the stage that turns it into the validity flag.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::channels::{FAIL, VALID};
use crate::names::TRACK;
use crate::points::EACH_ENV;

/// Claims a fail bit for each rule, and returns the table of them that [`fail_mask`] takes.
pub(crate) fn claim_bits(b: &Builder, rules: &[&str]) -> Result<Buffer<u32>> {
    let bits = rules.iter().map(|rule| b.fail_bit(rule)).collect::<Result<Vec<_>>>()?;
    b.table("fail bits", &bits)
}

/// Joins the bits of the broken rules. Both slices have an element for each rule.
#[device]
pub(crate) fn fail_mask(bits: &[u32], broken: &[bool]) -> u32 {
    let mut mask = 0;
    for rule in 0..broken.len() {
        if broken[rule] {
            mask |= bits[rule];
        }
    }
    mask
}

pub(crate) struct Verdict;

#[kernel]
fn settle(fail: &u32, valid: &mut bool) {
    *valid = *fail == 0;
}

impl Stage for Verdict {
    fn declare(&self) -> Declaration {
        stage(TRACK, "verdict.default", "Calls an env valid if its fail mask is 0")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let fail = b.read(FAIL)?;
        let valid = b.output(Channel::new(VALID).validity())?;
        let kernel = b.kernel::<settle>()?;
        Ok(Instance::new(move |ctx| ctx.launch(kernel, EACH_ENV, (fail, valid))))
    }
}
