//! Calls CUDA itself, with the raw stream and a device pointer, as one would a vendor's library.

use cudarc::driver::sys::cuMemsetD32Async;
use scrutineer_sdk::prelude::*;

const PEBBLES: usize = 200;
const PILES: usize = 16;

/// The height of each pile, after pebbles have fallen on a row of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pebbles;

/// Adds one pebble to a random pile. The addition is atomic, since threads can pick the same pile.
#[kernel]
fn drop_pebble(thread: Thread, seed: &u64, piles: &Whole<u32>) {
    let pile = Rng::new(*seed).fork(thread.index).below(piles.row_len() as u32);
    piles.atomic_add(thread.env * piles.row_len() + pile as usize, 1);
}

/// Empties every pile. On a GPU it calls the CUDA driver directly.
fn clear(ctx: &Context, piles: Buffer<u32>) -> Result<()> {
    if !ctx.device().is_cuda() {
        return ctx.fill(piles, 0);
    }
    let pointer = ctx.device().cuda_pointer(piles)?;
    let stream = ctx.cuda_stream()?;
    let words = piles.rows() * piles.row_len();
    // SAFETY: the buffer at `pointer` has `words` words, and the stream's context is current.
    let status = unsafe { cuMemsetD32Async(pointer, 0, words, stream.cast()) };
    status.result().map_err(Error::fail)
}

impl Generator for Pebbles {
    fn declare(&self) -> Declaration {
        Declaration::new("pebbles").summary("Piles of pebbles, cleared by a call to CUDA")
    }

    fn build(&self, b: &mut Builder) -> Result<Instance> {
        let seeds = b.seeds()?;
        let piles = b.output(Channel::new("piles").shape([PILES]))?;
        let drop_pebble = b.kernel::<drop_pebble>()?;
        Ok(Instance::new(move |ctx| {
            clear(ctx, piles)?;
            ctx.launch(drop_pebble, Threads::per_env(PEBBLES), (seeds, piles))
        }))
    }
}
