//! Conditional nodes. Their functions are looked up here, since older bindings of cudarc lack them.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use cudarc::driver::sys::{CUcontext, CUgraph, CUgraphNode, CUresult, CUstream};

use super::driver::{self, check};
use super::gpu::Function;
use super::kernels::Target;
use crate::Result;

const FIRST_VERSION: i32 = 12_040;
const NODE_TYPE_CONDITIONAL: u32 = 13;
const SET_DEPENDENCIES: u32 = 1;
const THREAD_LOCAL: u32 = 1;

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
    /// `None` on a driver older than 12.4.
    pub(super) fn get() -> Option<&'static Self> {
        static FUNCTIONS: LazyLock<Option<Conditionals>> = LazyLock::new(|| {
            let library =
                &driver::driver().ok().filter(|driver| driver.version >= FIRST_VERSION)?.library;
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
        let (stream, context) = (target.stream, target.gpu.context.0);
        let (mut handle, mut node) = (0, ptr::null_mut());
        // SAFETY: passed on from the caller. The dependencies are used before the stream is again.
        unsafe {
            let (graph, ..) = self.frontier(stream)?;
            check(
                "cuGraphConditionalHandleCreate",
                (self.create_handle)(&mut handle, graph, context, 0, 0),
            )?;
            let mut parameters = [&handle, &flag].map(|it| ptr::from_ref(it).cast_mut().cast());
            target.launch(set_condition, [1; 3], [1; 3], &mut parameters)?;

            let (graph, after, edges, count) = self.frontier(stream)?;
            let mut params = NodeParams {
                node_type: NODE_TYPE_CONDITIONAL,
                handle,
                bodies: 1,
                context,
                ..std::mem::zeroed()
            };
            check(
                "cuGraphAddNode",
                (self.add_node)(&mut node, graph, after, edges, count, &mut params),
            )?;
            let follow = (self.set_dependencies)(stream, &node, ptr::null(), 1, SET_DEPENDENCIES);
            check("cuStreamUpdateCaptureDependencies", follow)?;
            let begun = (self.capture_into)(
                side,
                *params.body_graphs,
                ptr::null(),
                ptr::null(),
                0,
                THREAD_LOCAL,
            );
            check("cuStreamBeginCaptureToGraph", begun)
        }
    }

    /// The graph being captured, and the nodes that the next one will follow.
    ///
    /// # Safety
    /// `stream` must be live, and its context current.
    unsafe fn frontier(&self, stream: CUstream) -> Result<(CUgraph, Nodes, EdgeData, usize)> {
        let (mut status, mut graph, mut nodes, mut edges, mut count) =
            (0, ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: passed on from the caller.
        let result = unsafe {
            (self.capture_info)(
                stream,
                &mut status,
                ptr::null_mut(),
                &mut graph,
                &mut nodes,
                &mut edges,
                &mut count,
            )
        };
        check("cuStreamGetCaptureInfo", result)?;
        // Only an active capture, status 1, has these.
        if status == 1 {
            Ok((graph, nodes, edges, count))
        } else {
            Err(crate::Error::CaptureInvalidated)
        }
    }
}
