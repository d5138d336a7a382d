//! A recorded CUDA graph, and what was put in it behind the host's back.

use std::mem::MaybeUninit;
use std::ptr;

use cudarc::driver::sys::{self, CUgraph, CUgraphNode, CUmemorytype, CUpointer_attribute};
use parking_lot::Mutex;

use super::driver::{Driver, Shared, call};
use super::gpu::Gpu;
use crate::device::{Unseen, Work};
use crate::{Buffer, Result};

// The values of `CUgraphNodeType`, some of which older bindings of cudarc lack.
const MEMCPY: u32 = 1;
const HOST: u32 = 3;
const CHILD_GRAPH: u32 = 4;
const MEM_ALLOC: u32 = 10;
const MEM_FREE: u32 = 11;

/// What a graph points to, which it keeps alive.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) work: Vec<Work>,
    pub(super) flags: Vec<Buffer>,
    /// This is `None` unless the raw stream was handed out, which is how other nodes get in.
    unseen: Option<Vec<Unseen>>,
    /// This is known only if the raw stream was handed out.
    pub(super) node_count: Option<usize>,
}

impl Contents {
    pub(super) fn expect_unseen(&mut self) {
        self.unseen.get_or_insert_default();
    }

    pub(super) fn take_unseen(&mut self) -> Vec<Unseen> {
        self.unseen.take().unwrap_or_default()
    }

    /// Looks in `graph` for nodes of foreign code, if there can be any.
    ///
    /// # Safety
    /// `graph` must be alive, and its context current.
    pub(super) unsafe fn inspect(&mut self, driver: &Driver, graph: CUgraph) -> Result<()> {
        if let Some(unseen) = &mut self.unseen {
            // SAFETY: passed on from the caller.
            self.node_count = Some(unsafe { inspect(driver, graph, unseen) }?);
        }
        Ok(())
    }
}

pub(super) struct CudaGraph {
    pub(super) gpu: &'static Gpu,
    graph: Shared<sys::CUgraph_st>,
    /// The driver does not let two threads use one graph at once.
    pub(super) executable: Mutex<Shared<sys::CUgraphExec_st>>,
    pub(super) contents: Contents,
}

impl CudaGraph {
    /// # Safety
    /// `graph` must be a graph of `gpu` that nothing else owns.
    pub(super) unsafe fn adopt(gpu: &'static Gpu, graph: CUgraph, contents: Contents) -> Self {
        Self { gpu, graph: Shared(graph), executable: Shared(ptr::null_mut()).into(), contents }
    }

    pub(super) fn instantiate(&mut self) -> Result<()> {
        let driver = self.gpu.driver;
        // SAFETY: the graph is ours, and complete.
        self.gpu.enter(|| unsafe {
            self.contents.inspect(driver, self.graph.0)?;
            call!(
                driver,
                cuGraphInstantiateWithFlags(&mut self.executable.get_mut().0, self.graph.0, 0)
            )
        })
    }

    pub(super) fn require_live(&self) -> Result<()> {
        self.contents.work.iter().try_for_each(Work::require_live)?;
        self.contents.flags.iter().try_for_each(|flag| flag.require_live(&"a branch"))
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        let graph = self.graph;
        let executable = *self.executable.get_mut();
        let api = &self.gpu.driver.api;
        // SAFETY: a queue keeps a graph until its launch has run.
        self.gpu.release(move || unsafe {
            if !executable.get().is_null() {
                api.cuGraphExecDestroy(executable.get());
            }
            api.cuGraphDestroy(graph.get());
        });
    }
}

/// Adds to `unseen` the nodes of `graph` that allocate or involve the host, none of which the host
/// records itself. Returns the number of all nodes of `graph`.
///
/// # Safety
/// `graph` must be alive, and its context current.
unsafe fn inspect(driver: &Driver, graph: CUgraph, unseen: &mut Vec<Unseen>) -> Result<usize> {
    let mut count = 0;
    // SAFETY: passed on from the caller. Types are read as integers, as a driver may know new ones.
    unsafe {
        call!(driver, cuGraphGetNodes(graph, ptr::null_mut(), &mut count))?;
        let mut nodes = vec![ptr::null_mut(); count];
        if count > 0 {
            call!(driver, cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
        }
        for node in nodes {
            let mut node_type = 0;
            call!(driver, cuGraphNodeGetType(node, &mut node_type))?;
            match node_type {
                MEM_ALLOC | MEM_FREE => unseen.push(Unseen::Allocation),
                HOST => unseen.push(Unseen::HostFunction),
                MEMCPY if copies_with_host(driver, node)? => unseen.push(Unseen::HostCopy),
                CHILD_GRAPH => {
                    let mut child = ptr::null_mut();
                    call!(driver, cuGraphChildGraphNodeGetGraph(node, &mut child))?;
                    inspect(driver, child, unseen)?;
                }
                _ => {}
            }
        }
    }
    Ok(count)
}

/// # Safety
/// `node` must be a copy in a live graph.
unsafe fn copies_with_host(driver: &Driver, node: CUgraphNode) -> Result<bool> {
    let mut copy = MaybeUninit::<sys::CUDA_MEMCPY3D>::zeroed();
    let copy = copy.as_mut_ptr();
    // SAFETY: the node is a copy. Its fields are read one by one, the enums as integers.
    unsafe {
        call!(driver, cuGraphMemcpyNodeGetParams(node, copy))?;
        let source_type = *(&raw const (*copy).srcMemoryType).cast::<u32>();
        let target_type = *(&raw const (*copy).dstMemoryType).cast::<u32>();
        Ok(is_on_host(driver, source_type, (*copy).srcDevice)
            || is_on_host(driver, target_type, (*copy).dstDevice))
    }
}

/// Whether one end of a copy, with this `CUmemorytype` and address, is the host's memory.
fn is_on_host(driver: &Driver, memory_type: u32, address: sys::CUdeviceptr) -> bool {
    const ON_HOST: u32 = CUmemorytype::CU_MEMORYTYPE_HOST as u32;
    const UNIFIED: u32 = CUmemorytype::CU_MEMORYTYPE_UNIFIED as u32;
    if memory_type != UNIFIED {
        return memory_type == ON_HOST;
    }
    // The query fails for memory that the driver does not know, which is the host's.
    let mut actual_type = ON_HOST;
    let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    // SAFETY: the call writes one integer, and only looks the address up.
    unsafe { driver.api.cuPointerGetAttribute((&raw mut actual_type).cast(), attribute, address) };
    actual_type == ON_HOST
}
