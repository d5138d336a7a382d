//! Adding nodes to a graph by hand, and looking at them.

use std::ptr;

use super::graph::{Action, Graph, require_plain_edges};
use super::pointer::ON_HOST;
use super::state::{Driver, Handle};
use super::work::{End, Work};
use super::{Error, Out, Result, Status, error, read_array, require, with_driver};

// The values of `CUgraphNodeType`.
const KERNEL: u32 = 0;
const MEMCPY: u32 = 1;
const MEMSET: u32 = 2;
const HOST: u32 = 3;
const CHILD_GRAPH: u32 = 4;
const EMPTY: u32 = 5;
const MEM_ALLOC: u32 = 10;
const MEM_FREE: u32 = 11;
const CONDITIONAL: u32 = 13;

const CONDITION_IF: u32 = 0;

/// The start of a `CUgraphNodeParams` that holds a `CUDA_CONDITIONAL_NODE_PARAMS`.
#[repr(C)]
struct NodeParams {
    node_type: u32,
    reserved: [u32; 3],
    condition: u64,
    condition_type: u32,
    body_count: u32,
    bodies: *const Handle,
    context: Handle,
}

/// One half of a `CUDA_MEMCPY3D`.
#[repr(C)]
#[derive(Default)]
struct CopyEnd {
    offsets: [usize; 4],
    memory_type: u32,
    host: usize,
    device: u64,
    array: usize,
    reserved: usize,
    pitch: usize,
    height: usize,
}

/// A `CUDA_MEMCPY3D`.
#[repr(C)]
struct CopyParams {
    from: CopyEnd,
    to: CopyEnd,
    extent: [usize; 3],
}

impl Driver {
    fn copy_end(&self, end: End) -> CopyEnd {
        let address = end.address();
        match self.memory_type(address).unwrap_or(ON_HOST) {
            ON_HOST => {
                CopyEnd { memory_type: ON_HOST, host: address as usize, ..CopyEnd::default() }
            }
            memory_type => CopyEnd { memory_type, device: address, ..CopyEnd::default() },
        }
    }

    fn add_conditional(
        &mut self,
        graph: Handle,
        dependencies: &[Handle],
        params: &mut NodeParams,
    ) -> Result<Handle> {
        if params.condition_type != CONDITION_IF || params.body_count != 1 {
            return Err(error::refuse(
                "of conditional nodes, only an IF with one body is supported",
            ));
        }
        self.contexts.require_live(params.context)?;
        require(self.heap.origin(params.condition).is_some())?;
        self.require_nodes_of(graph, dependencies)?;
        let body = self.graphs.add(Graph { is_nested: true, ..Graph::default() });
        let array = self.graphs.get_mut(body)?.own_handle.insert(Box::new(body));
        params.bodies = &raw const **array;
        self.add_node(
            graph,
            dependencies.to_vec(),
            Action::If { condition: params.condition, body },
        )
    }
}

/// Lists handles as CUDA does: with no array it counts them, and it pads an array with nulls.
///
/// # Safety
/// `array` must be null or have room for `count` handles.
unsafe fn list(handles: &[Handle], array: *mut Handle, count: Option<&mut usize>) -> Result {
    let count = count.ok_or(Error::InvalidValue)?;
    if array.is_null() {
        *count = handles.len();
        return Ok(());
    }
    for index in 0..*count {
        // SAFETY: passed on from the caller.
        unsafe { array.add(index).write(handles.get(index).copied().unwrap_or(Handle::NULL)) };
    }
    *count = handles.len().min(*count);
    Ok(())
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuGraphAddNode(
    node: Out<Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
    params: Option<&mut NodeParams>,
) -> Status {
    // SAFETY: passed on from the caller.
    unsafe { cuGraphAddNode_v2(node, graph, dependencies, ptr::null(), count, params) }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuGraphAddNode_v2(
    node: Out<Handle>,
    graph: Handle,
    dependencies: *const Handle,
    edges: *const u64,
    count: usize,
    params: Option<&mut NodeParams>,
) -> Status {
    with_driver(|driver| {
        // SAFETY: the arrays have `count` items.
        let dependencies = unsafe {
            require_plain_edges(edges, count)?;
            read_array(dependencies, count)?
        };
        let params = params.ok_or(Error::InvalidValue)?;
        node.set(match params.node_type {
            CONDITIONAL => driver.add_conditional(graph, dependencies, params)?,
            EMPTY => driver.add_node(graph, dependencies.to_vec(), Action::Work(Work::Nothing))?,
            _ => return Err(error::refuse("cuGraphAddNode adds only empty and conditional nodes")),
        })
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuGraphAddEmptyNode(
    node: Out<Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
) -> Status {
    with_driver(|driver| {
        // SAFETY: the array has `count` items.
        let dependencies = unsafe { read_array(dependencies, count) }?;
        node.set(driver.add_node(graph, dependencies.to_vec(), Action::Work(Work::Nothing))?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuGraphAddChildGraphNode(
    node: Out<Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
    child: Handle,
) -> Status {
    with_driver(|driver| {
        // SAFETY: the array has `count` items.
        let dependencies = unsafe { read_array(dependencies, count) }?;
        driver.require_nodes_of(graph, dependencies)?;
        let child = driver.clone_graph(child, true)?;
        node.set(driver.add_node(graph, dependencies.to_vec(), Action::Child(child))?)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuGraphGetNodes(
    graph: Handle,
    nodes: *mut Handle,
    count: Option<&mut usize>,
) -> Status {
    // SAFETY: passed on from the caller.
    with_driver(|driver| unsafe { list(&driver.graph(graph)?.nodes, nodes, count) })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
unsafe extern "C" fn cuGraphNodeGetDependencies(
    node: Handle,
    nodes: *mut Handle,
    count: Option<&mut usize>,
) -> Status {
    // SAFETY: passed on from the caller.
    with_driver(|driver| unsafe { list(&driver.node(node)?.dependencies, nodes, count) })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphNodeGetType(node: Handle, node_type: Out<u32>) -> Status {
    with_driver(|driver| {
        node_type.set(match driver.node(node)?.action {
            Action::Child(_) => CHILD_GRAPH,
            Action::If { .. } => CONDITIONAL,
            Action::Work(Work::Kernel(_)) => KERNEL,
            Action::Work(Work::Copy(_)) => MEMCPY,
            Action::Work(Work::Fill(_)) => MEMSET,
            Action::Work(Work::Host(_)) => HOST,
            Action::Work(Work::GraphAllocation) => MEM_ALLOC,
            Action::Work(Work::GraphFree { .. }) => MEM_FREE,
            Action::Work(_) => EMPTY,
        })
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphMemcpyNodeGetParams(node: Handle, params: Out<CopyParams>) -> Status {
    with_driver(|driver| {
        let Action::Work(Work::Copy(transfer)) = &driver.node(node)?.action else {
            return Err(Error::InvalidValue);
        };
        let (to, from, bytes) = transfer.parts();
        params.set(CopyParams {
            from: driver.copy_end(from),
            to: driver.copy_end(to),
            extent: [bytes, 1, 1],
        })
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphChildGraphNodeGetGraph(node: Handle, graph: Out<Handle>) -> Status {
    with_driver(|driver| match driver.node(node)?.action {
        Action::Child(child) => graph.set(child),
        _ => Err(Error::InvalidValue),
    })
}
