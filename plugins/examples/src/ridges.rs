//! One kernel of a `.cu` file, with no twin.

use scrutineer_sdk::{CudaCode, prelude::*};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/ridges.cu");
const BLOCKS: Threads = Threads::per_env(64).block([64, 1, 1]);

/// A ring of smoothed noise.
pub struct Ridges;

impl Generator for Ridges {
    fn declare(&self) -> Declaration {
        Declaration::new("ridges")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        // SAFETY: each thread reads its env's seed and writes its own height.
        let kernel = b.cuda::<(&u64, &mut f32)>(unsafe { CudaCode::file(FILE, "ridges") })?;
        let args = (b.seeds()?, b.output(Channel::new("height").shape([64]))?);
        Ok(Instance::new(move |ctx| ctx.launch(kernel, BLOCKS, args)))
    }
}
