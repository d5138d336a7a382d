//! Conditional nodes, with which a graph skips work on the device.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
use cudarc::driver::sys::{CUcontext, CUgraph, CUgraphNode, CUstream};

use super::api::NOT_SUPPORTED;
use super::driver::{Driver, call};
use super::kernels::{Target, parameter};
use super::own_kernels::OwnKernel;
use crate::{Error, Result};

const MIN_VERSION: i32 = 12_040;
const NODE_TYPE_CONDITIONAL: u32 = 13;
const SET_DEPENDENCIES: u32 = 1;
pub(super) const CAPTURE_STATUS_NONE: u32 = 0;
pub(super) const CAPTURE_STATUS_ACTIVE: u32 = 1;

/// `CUgraphNodeParams`, holding a `CUDA_CONDITIONAL_NODE_PARAMS` for an `if`. Older bindings of
/// cudarc lack it.
#[repr(C)]
pub(super) struct NodeParams {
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

/// The graph that a stream is capturing, and the nodes that the next one will follow.
struct Frontier {
    graph: CUgraph,
    nodes: *const CUgraphNode,
    edges: *const c_void,
    count: usize,
}

impl Driver {
    pub(super) fn may_have_conditionals(&self) -> bool {
        self.version >= MIN_VERSION
    }
}

impl Target<'_> {
    /// Records a node that depends on the byte at `flag`, and starts capturing `side` into its
    /// body. Gives false, and records nothing, if the GPU has no such nodes.
    ///
    /// # Safety
    /// `side` must be an idle stream, and `flag` the address of a byte that outlives the graph.
    pub(super) unsafe fn begin_conditional(&self, flag: u64, side: CUstream) -> Result<bool> {
        let Some(condition) = self.create_condition()? else { return Ok(false) };
        let mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the kernel takes these two. The rest is passed on from the caller.
        unsafe {
            let mut parameters = [parameter(&condition), parameter(&flag)];
            self.launch_own(OwnKernel::SetCondition, 1, 1, &mut parameters)?;
            let body = self.record_node(condition)?;
            call!(
                self.gpu.driver,
                cuStreamBeginCaptureToGraph(side, body, ptr::null(), ptr::null(), 0, mode)
            )?;
        }
        Ok(true)
    }

    /// Records a kernel that does nothing, if the body that is being captured is empty. An empty
    /// body hangs drivers before 12.8.
    pub(super) fn pad_empty_body(&self) -> Result<()> {
        if self.frontier()?.count > 0 {
            return Ok(());
        }
        // SAFETY: the kernel takes no parameters.
        unsafe { self.launch_own(OwnKernel::Nothing, 1, 1, &mut []) }
    }

    /// A new condition of the graph that is being captured, unless the GPU has none.
    fn create_condition(&self) -> Result<Option<u64>> {
        let driver = self.gpu.driver;
        let graph = self.frontier()?.graph;
        let context = self.gpu.context.0;
        let mut handle = 0;
        // SAFETY: the graph is alive while it is being captured.
        match unsafe {
            driver.api.cuGraphConditionalHandleCreate(&mut handle, graph, context, 0, 0)
        } {
            NOT_SUPPORTED => Ok(None),
            status => driver.check("cuGraphConditionalHandleCreate", status).map(|()| Some(handle)),
        }
    }

    /// Records a node that runs its body if `condition` is set. Returns the empty body.
    ///
    /// # Safety
    /// The target must be capturing the graph that `condition` was created for.
    unsafe fn record_node(&self, condition: u64) -> Result<CUgraph> {
        let driver = self.gpu.driver;
        let Frontier { graph, nodes, edges, count } = self.frontier()?;
        let mut node = ptr::null_mut();
        // SAFETY: passed on from the caller. The frontier is used before the stream is again.
        unsafe {
            let mut params = NodeParams {
                node_type: NODE_TYPE_CONDITIONAL,
                handle: condition,
                bodies: 1,
                context: self.gpu.context.0,
                ..std::mem::zeroed()
            };
            call!(driver, cuGraphAddNode_v2(&mut node, graph, nodes, edges, count, &mut params))?;
            let no_edges = ptr::null();
            call!(
                driver,
                cuStreamUpdateCaptureDependencies_v2(
                    self.stream,
                    &node,
                    no_edges,
                    1,
                    SET_DEPENDENCIES
                )
            )?;
            Ok(*params.body_graphs)
        }
    }

    fn frontier(&self) -> Result<Frontier> {
        let mut status = 0;
        let mut frontier =
            Frontier { graph: ptr::null_mut(), nodes: ptr::null(), edges: ptr::null(), count: 0 };
        let Frontier { graph, nodes, edges, count } = &mut frontier;
        let no_id = ptr::null_mut();
        // SAFETY: a target's stream is alive, and its context current.
        unsafe {
            call!(
                self.gpu.driver,
                cuStreamGetCaptureInfo_v3(
                    self.stream,
                    &mut status,
                    no_id,
                    graph,
                    nodes,
                    edges,
                    count
                )
            )
        }?;
        if status == CAPTURE_STATUS_ACTIVE { Ok(frontier) } else { Err(Error::CaptureInvalidated) }
    }
}
