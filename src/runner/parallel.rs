//! Runs several jobs at once.

use std::io;

use rayon::prelude::*;
use scrutineer_host::device::Cpu;

use crate::error::Error;

const MAX_THREADS: usize = 256;

/// Calls `work` on each of `items`, on `jobs` threads or else on one for each core.
///
/// The results are in the order of the items. An error is that of the first item that has one,
/// whichever came first in time.
pub(crate) fn in_parallel<'i, I: Sync, T: Send>(
    jobs: Option<usize>,
    items: &'i [I],
    work: impl Fn(&'i I) -> Result<T, Error> + Sync + Send,
) -> Result<Vec<T>, Error> {
    let threads = jobs.unwrap_or_else(Cpu::cores).min(items.len()).clamp(1, MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|cause| Error::Worker(io::Error::other(cause)))?;
    // Items take very different times, so each is a task of its own.
    let results: Vec<_> = pool.install(|| items.par_iter().with_max_len(1).map(work).collect());
    results.into_iter().collect()
}
