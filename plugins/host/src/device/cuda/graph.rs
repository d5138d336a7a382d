//! A recorded CUDA graph, and what was put in it behind the host's back.

use std::mem::MaybeUninit;
use std::ptr;

use cudarc::driver::sys::{self, CUgraph, CUgraphNode, CUmemorytype, CUpointer_attribute};
use parking_lot::Mutex;

use super::driver::{Shared, call};
use super::gpu::Gpu;
use crate::device::{Unseen, Work};
use crate::{Buffer, Result};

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
    /// `None` unless the raw stream was handed out, which is how other nodes get in.
    unseen: Option<Vec<Unseen>>,
    pub(super) nodes: Option<usize>,
}

impl Contents {
    pub(super) fn expect_unseen(&mut self) {
        self.unseen.get_or_insert_default();
    }

    pub(super) fn take_unseen(&mut self) -> Vec<Unseen> {
        self.unseen.take().unwrap_or_default()
    }

    /// # Safety
    /// `graph` must be alive, and its context current.
    pub(super) unsafe fn inspect(&mut self, graph: CUgraph) -> Result<()> {
        // SAFETY: passed on from the caller.
        self.nodes =
            self.unseen.as_mut().map(|unseen| unsafe { inspect(graph, unseen) }).transpose()?;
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
        // SAFETY: the graph is ours, and complete.
        self.gpu.enter(|| unsafe {
            self.contents.inspect(self.graph.0)?;
            call!(cuGraphInstantiateWithFlags(&mut self.executable.get_mut().0, self.graph.0, 0))
        })
    }

    pub(super) fn require_live(&self) -> Result<()> {
        self.contents.work.iter().try_for_each(Work::require_live)?;
        self.contents.flags.iter().try_for_each(|flag| flag.require_live(&"a branch"))
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        let handles = (self.graph, *self.executable.get_mut());
        // SAFETY: a queue keeps a graph until its launch has run.
        self.gpu.release(move || unsafe {
            let (graph, executable) = handles;
            if !executable.0.is_null() {
                let _ = sys::cuGraphExecDestroy(executable.0);
            }
            let _ = sys::cuGraphDestroy(graph.0);
        });
    }
}

/// Adds the nodes of `graph` that allocate or involve the host. The host records none itself. Gives
/// the number of all its nodes.
///
/// # Safety
/// `graph` must be alive, and its context current.
unsafe fn inspect(graph: CUgraph, unseen: &mut Vec<Unseen>) -> Result<usize> {
    let mut count = 0;
    // SAFETY: passed on from the caller. Types are read as integers, as a driver may know new ones.
    unsafe {
        call!(cuGraphGetNodes(graph, ptr::null_mut(), &mut count))?;
        let mut nodes = vec![ptr::null_mut(); count];
        if count > 0 {
            call!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
        }
        for node in nodes {
            let (mut node_type, mut child) = (0_u32, ptr::null_mut());
            call!(cuGraphNodeGetType(node, (&raw mut node_type).cast()))?;
            match node_type {
                MEM_ALLOC | MEM_FREE => unseen.push(Unseen::Allocation),
                HOST => unseen.push(Unseen::HostFunction),
                MEMCPY if copies_with_host(node)? => unseen.push(Unseen::HostCopy),
                CHILD_GRAPH => {
                    call!(cuGraphChildGraphNodeGetGraph(node, &mut child))?;
                    inspect(child, unseen)?;
                }
                _ => {}
            }
        }
    }
    Ok(count)
}

/// # Safety
/// `node` must be a copy in a live graph.
unsafe fn copies_with_host(node: CUgraphNode) -> Result<bool> {
    const ON_HOST: u32 = CUmemorytype::CU_MEMORYTYPE_HOST as u32;
    const UNIFIED: u32 = CUmemorytype::CU_MEMORYTYPE_UNIFIED as u32;
    let mut copy = MaybeUninit::<sys::CUDA_MEMCPY3D>::zeroed();
    let copy = copy.as_mut_ptr();
    // SAFETY: the node is a copy. Its fields are read one by one, the enums as integers.
    unsafe {
        call!(cuGraphMemcpyNodeGetParams(node, copy))?;
        let ends = [
            (&raw const (*copy).srcMemoryType, (*copy).srcDevice),
            (&raw const (*copy).dstMemoryType, (*copy).dstDevice),
        ];
        Ok(ends.into_iter().any(|(memory_type, address)| {
            let mut memory_type = *memory_type.cast::<u32>();
            if memory_type == UNIFIED {
                // The query fails for memory that the driver does not know, which is the host's.
                memory_type = ON_HOST;
                let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
                let _ =
                    sys::cuPointerGetAttribute((&raw mut memory_type).cast(), attribute, address);
            }
            memory_type == ON_HOST
        }))
    }
}
