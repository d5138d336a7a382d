//! The fail mask, and the stage that turns it into the validity flag.

use scrutineer_sdk::prelude::*;

use super::stage;
use crate::TRACK;
use crate::channels::{FAIL, VALID};
use crate::points::EACH_ENV;

/// The bit of each rule, for [`fail_mask`].
pub(crate) fn claim_bits(b: &Builder, rules: &[&str]) -> Result<Buffer<u32>> {
    b.table("fail bits", &rules.iter().map(|rule| b.fail_bit(rule)).collect::<Result<Vec<_>>>()?)
}

#[device]
pub(crate) fn fail_mask(bits: &[u32], broken: &[bool]) -> u32 {
    let mut mask = 0;
    for rule in 0..broken.len() {
        mask |= if broken[rule] { bits[rule] } else { 0 };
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
        let args = (b.read(FAIL)?, b.output(Channel::new(VALID).validity())?);
        let decide = b.kernel::<settle>()?;
        Ok(Instance::new(move |ctx| ctx.launch(decide, EACH_ENV, args)))
    }
}
