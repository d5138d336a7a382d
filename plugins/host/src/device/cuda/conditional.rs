//! Conditional nodes. Their functions are looked up here, since older bindings of cudarc lack them.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use cudarc::driver::sys::{CUcontext, CUgraph, CUgraphNode, CUresult, CUstream};

use super::driver::{self, check};
use super::gpu::Function;
use super::kernels::{Target, parameter};
use crate::{Error, Result};

const MIN_VERSION: i32 = 12_040;
const NODE_TYPE_CONDITIONAL: u32 = 13;
const SET_DEPENDENCIES: u32 = 1;
const THREAD_LOCAL: u32 = 1;
const CAPTURE_STATUS_ACTIVE: u32 = 1;

/// `CUgraphNodeParams`, holding a `CUDA_CONDITIONAL_NODE_PARAMS` for an `if`.
#[repr(C)]
struct NodeParams {
    node_type: u32,
    reserved: [u32; 3],
    handle: u64,
    condition_type: u32,
    bodies: u32,
    body_graphs: *mut CUgraph,
    context: CUcontext,
    rest: [u64; 26],
}

const _: () = assert!(size_of::<NodeParams>() == 256);

type Nodes = *const CUgraphNode;
type EdgeData = *const c_void;
type CaptureInfo = unsafe extern "C" fn(
    CUstream,
    *mut u32,
    *mut u64,
    *mut CUgraph,
    *mut Nodes,
    *mut EdgeData,
    *mut usize,
) -> CUresult;

/// The graph that a stream is capturing, and the nodes that the next one will follow.
struct Frontier {
    graph: CUgraph,
    nodes: Nodes,
    edges: EdgeData,
    count: usize,
}

/// The driver's functions for conditional nodes.
pub(super) struct Conditionals {
    capture_info: CaptureInfo,
    create_handle: unsafe extern "C" fn(*mut u64, CUgraph, CUcontext, u32, u32) -> CUresult,
    add_node: unsafe extern "C" fn(
        *mut CUgraphNode,
        CUgraph,
        Nodes,
        EdgeData,
        usize,
        *mut NodeParams,
    ) -> CUresult,
    set_dependencies: unsafe extern "C" fn(CUstream, Nodes, EdgeData, usize, u32) -> CUresult,
    capture_into: unsafe extern "C" fn(CUstream, CUgraph, Nodes, EdgeData, usize, u32) -> CUresult,
}

impl Conditionals {
    /// Looks the functions up. A driver older than 12.4 has none.
    pub(super) fn get() -> Option<&'static Self> {
        static FUNCTIONS: LazyLock<Option<Conditionals>> = LazyLock::new(|| {
            let driver = driver::driver().ok()?;
            if driver.version < MIN_VERSION {
                return None;
            }
            let library = &driver.library;
            // SAFETY: these are the types that cuda.h gives, and the library is never unloaded.
            unsafe {
                Some(Conditionals {
                    capture_info: *library.get("cuStreamGetCaptureInfo_v3").ok()?,
                    create_handle: *library.get("cuGraphConditionalHandleCreate").ok()?,
                    add_node: *library.get("cuGraphAddNode_v2").ok()?,
                    set_dependencies: *library.get("cuStreamUpdateCaptureDependencies_v2").ok()?,
                    capture_into: *library.get("cuStreamBeginCaptureToGraph").ok()?,
                })
            }
        });
        FUNCTIONS.as_ref()
    }

    /// Records on the target a node that depends on the byte at `flag`, and starts capturing `side`
    /// into its body.
    ///
    /// # Safety
    /// The target must be capturing, `side` idle, and `set_condition` the kernel of that name.
    pub(super) unsafe fn begin(
        &self,
        target: &Target<'_>,
        set_condition: &Function,
        flag: u64,
        side: CUstream,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            let condition = self.record_condition(target, set_condition, flag)?;
            let body = self.record_node(target, condition)?;
            let begun = (self.capture_into)(side, body, ptr::null(), ptr::null(), 0, THREAD_LOCAL);
            check("cuStreamBeginCaptureToGraph", begun)
        }
    }

    /// Records a kernel that sets a new condition from the byte at `flag`. Returns its handle.
    ///
    /// # Safety
    /// The target must be capturing, and `set_condition` the kernel of that name.
    unsafe fn record_condition(
        &self,
        target: &Target<'_>,
        set_condition: &Function,
        flag: u64,
    ) -> Result<u64> {
        let mut handle = 0;
        // SAFETY: passed on from the caller.
        unsafe {
            let graph = self.frontier(target.stream)?.graph;
            let created = (self.create_handle)(&mut handle, graph, target.gpu.context.0, 0, 0);
            check("cuGraphConditionalHandleCreate", created)?;
            let mut parameters = [parameter(&handle), parameter(&flag)];
            target.launch(set_condition, [1; 3], [1; 3], &mut parameters)?;
        }
        Ok(handle)
    }

    /// Records a node that runs its body if `condition` is set. Returns the empty body.
    ///
    /// # Safety
    /// The target must be capturing the graph that `condition` was created for.
    unsafe fn record_node(&self, target: &Target<'_>, condition: u64) -> Result<CUgraph> {
        let mut node = ptr::null_mut();
        // SAFETY: passed on from the caller. The frontier is used before the stream is again.
        unsafe {
            let Frontier { graph, nodes, edges, count } = self.frontier(target.stream)?;
            let mut params = NodeParams {
                node_type: NODE_TYPE_CONDITIONAL,
                handle: condition,
                bodies: 1,
                context: target.gpu.context.0,
                ..std::mem::zeroed()
            };
            let added = (self.add_node)(&mut node, graph, nodes, edges, count, &mut params);
            check("cuGraphAddNode", added)?;
            let updated =
                (self.set_dependencies)(target.stream, &node, ptr::null(), 1, SET_DEPENDENCIES);
            check("cuStreamUpdateCaptureDependencies", updated)?;
            Ok(*params.body_graphs)
        }
    }

    /// # Safety
    /// `stream` must be live, and its context current.
    unsafe fn frontier(&self, stream: CUstream) -> Result<Frontier> {
        let mut status = 0;
        let mut frontier =
            Frontier { graph: ptr::null_mut(), nodes: ptr::null(), edges: ptr::null(), count: 0 };
        let Frontier { graph, nodes, edges, count } = &mut frontier;
        // SAFETY: passed on from the caller.
        let result = unsafe {
            (self.capture_info)(stream, &mut status, ptr::null_mut(), graph, nodes, edges, count)
        };
        check("cuStreamGetCaptureInfo", result)?;
        if status == CAPTURE_STATUS_ACTIVE { Ok(frontier) } else { Err(Error::CaptureInvalidated) }
    }
}
