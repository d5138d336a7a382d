//! Calls CUDA itself, with the raw stream and a device pointer, as one would a vendor's library.

use cudarc::driver::sys::cuMemsetD32Async;
use scrutineer_sdk::prelude::*;

const PEBBLES: usize = 200;

/// The height of each pile, after pebbles have fallen on a row of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pebbles;

#[kernel]
fn drop_pebble(thread: Thread, seed: &u64, piles: &Whole<u32>) {
    let pile = Rng::new(*seed).fork(thread.index).below(piles.row_len() as u32);
    piles.atomic_add(thread.env * piles.row_len() + pile as usize, 1);
}

fn clear(ctx: &Context, piles: Buffer<u32>) -> Result<()> {
    if !ctx.device().is_cuda() {
        return ctx.fill(piles, 0);
    }
    let (pointer, stream) = (ctx.device().cuda_pointer(piles)?, ctx.cuda_stream()?);
    // SAFETY: the pointer is to that many words, and the stream's context is current.
    unsafe { cuMemsetD32Async(pointer, 0, piles.rows() * piles.row_len(), stream.cast()) }
        .result()
        .map_err(Error::fail)
}

impl Generator for Pebbles {
    fn declare(&self) -> Declaration {
        Declaration::new("pebbles").summary("Piles of pebbles, cleared by a call to CUDA")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let (seeds, piles) = (b.seeds()?, b.output(Channel::new("piles").shape([16]))?);
        let fall = b.kernel::<drop_pebble>()?;
        Ok(Instance::new(move |ctx| {
            clear(ctx, piles)?;
            ctx.launch(fall, Threads::per_env(PEBBLES), (seeds, piles))
        }))
    }
}
