//! Graphs, and instantiating and launching them.

use std::sync::Arc;

use super::memory::{Lease, Origin};
use super::state::{Driver, Handle};
use super::work::{Fill, Program, Work};
use super::{Error, Out, Result, Status, in_context, read_array, require, with_driver};

const ASSIGN_DEFAULT: u32 = 1;

#[derive(Default)]
pub(super) struct Graph {
    /// The nodes from the oldest on. A node can follow only older ones, so they can run in this order.
    pub(super) nodes: Vec<Handle>,
    pub(super) conditions: Vec<Condition>,
    /// Whether it is the child or the body of a node, which then owns it.
    pub(super) is_nested: bool,
    /// For a body, the array of one graph that the maker of its node is given.
    pub(super) own_handle: Option<Box<Handle>>,
}

/// What a `CUgraphConditionalHandle` names: a `u32` on the device, whose address it is.
pub(super) struct Condition {
    pub(super) address: u64,
    /// The value that it takes at each launch, if any.
    default: Option<u32>,
    lease: Lease,
}

pub(super) struct Node {
    graph: Handle,
    pub(super) dependencies: Vec<Handle>,
    pub(super) action: Action,
}

#[derive(Clone)]
pub(super) enum Action {
    Work(Work),
    Child(Handle),
    If { condition: u64, body: Handle },
}

/// Refuses any `CUgraphEdgeData` but the default, which is all zeros.
///
/// # Safety
/// `edges` must be null or point to `count` of them.
pub(super) unsafe fn require_plain_edges(edges: *const u64, count: usize) -> Result {
    // SAFETY: passed on from the caller. Each has eight bytes, and no alignment.
    let edges = unsafe { read_array(edges.cast::<[u8; 8]>(), count) }.unwrap_or_default();
    if edges.iter().all(|edge| *edge == [0; 8]) { Ok(()) } else { Err(Error::NotSupported) }
}

impl Driver {
    pub(super) fn graph(&self, graph: Handle) -> Result<&Graph> {
        self.graphs.get(graph).or(Err(Error::InvalidValue))
    }

    pub(super) fn node(&self, node: Handle) -> Result<&Node> {
        self.nodes.get(node).or(Err(Error::InvalidValue))
    }

    pub(super) fn require_nodes_of(&self, graph: Handle, nodes: &[Handle]) -> Result {
        self.graph(graph)?;
        nodes.iter().try_for_each(|&node| require(self.node(node)?.graph == graph))
    }

    pub(super) fn add_node(
        &mut self,
        graph: Handle,
        dependencies: Vec<Handle>,
        action: Action,
    ) -> Result<Handle> {
        self.require_nodes_of(graph, &dependencies)?;
        let node = self.nodes.add(Node { graph, dependencies, action });
        self.graphs.get_mut(graph)?.nodes.push(node);
        Ok(node)
    }

    /// Copies a graph. As in CUDA, one with a conditional node or with memory of its own is refused.
    pub(super) fn clone_graph(&mut self, original: Handle, is_nested: bool) -> Result<Handle> {
        let copy = self.graphs.add(Graph { is_nested, ..Graph::default() });
        let copied = self.copy_nodes(original, copy);
        copied.map(|()| copy).inspect_err(|_| self.destroy_graph(copy))
    }

    fn copy_nodes(&mut self, original: Handle, copy: Handle) -> Result {
        let originals = self.graph(original)?.nodes.clone();
        let mut copies = Vec::new();
        for &node in &originals {
            let node = self.node(node)?;
            let indices = node.dependencies.iter().flat_map(|other| originals.binary_search(other));
            let dependencies = indices.map(|index| copies[index]).collect();
            let action = match node.action.clone() {
                Action::If { .. }
                | Action::Work(Work::GraphAllocation | Work::GraphFree { .. }) => {
                    return Err(Error::NotSupported);
                }
                Action::Child(child) => Action::Child(self.clone_graph(child, true)?),
                work => work,
            };
            copies.push(self.add_node(copy, dependencies, action)?);
        }
        Ok(())
    }

    pub(super) fn destroy_graph(&mut self, graph: Handle) {
        let Ok(graph) = self.graphs.remove(graph) else { return };
        for node in graph.nodes {
            if let Ok(Action::Child(nested) | Action::If { body: nested, .. }) =
                self.nodes.remove(node).map(|node| node.action)
            {
                self.destroy_graph(nested);
            }
        }
    }

    fn instantiate(&self, graph: Handle) -> Result<Arc<Program>> {
        let graph = self.graph(graph)?;
        let mut steps = Vec::new();
        for condition in &graph.conditions {
            let reset =
                |value| Work::Fill(Fill { to: condition.address, value, width: 4, count: 1 });
            steps.extend(condition.default.map(reset));
        }
        for &node in &graph.nodes {
            steps.push(match self.node(node)?.action.clone() {
                Action::Work(work) => work,
                Action::Child(child) => self.instantiate(child)?.start(),
                Action::If { condition, body } => {
                    Work::If { condition, body: self.instantiate(body)? }
                }
            });
        }
        let _leases = graph.conditions.iter().map(|condition| condition.lease.clone()).collect();
        Ok(Arc::new(Program { steps, _leases }))
    }
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphCreate(graph: Out<Handle>, flags: u32) -> Status {
    with_driver(|driver| {
        require(flags == 0)?;
        graph.set(driver.graphs.add(Graph::default()))
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphClone(copy: Out<Handle>, original: Handle) -> Status {
    with_driver(|driver| copy.set(driver.clone_graph(original, false)?))
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphDestroy(graph: Handle) -> Status {
    with_driver(|driver| {
        require(!driver.graph(graph)?.is_nested)?;
        driver.destroy_graph(graph);
        driver.heap.free_ended_leases();
        Ok(())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphConditionalHandleCreate(
    handle: Out<u64>,
    graph: Handle,
    context: Handle,
    default: u32,
    flags: u32,
) -> Status {
    with_driver(|driver| {
        driver.graph(graph)?;
        driver.contexts.require_live(context)?;
        require(flags <= ASSIGN_DEFAULT)?;
        let address = driver.heap.allocate(size_of::<u32>(), Origin::Graph)?;
        let default = (flags == ASSIGN_DEFAULT).then_some(default);
        let lease = driver.heap.lease(address);
        driver.graphs.get_mut(graph)?.conditions.push(Condition { address, default, lease });
        handle.set(address)
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphInstantiateWithFlags(
    executable: Out<Handle>,
    graph: Handle,
    _flags: u64,
) -> Status {
    in_context(|driver| {
        let program = driver.instantiate(graph)?;
        executable.set(driver.executables.add(program))
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphUpload(executable: Handle, stream: Handle) -> Status {
    with_driver(|driver| {
        driver.resolve_stream(stream)?;
        require(driver.executables.get(executable).is_ok())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status {
    with_driver(|driver| {
        let stream = driver.resolve_stream(stream)?;
        let program = driver.executables.get(executable).or(Err(Error::InvalidValue))?.clone();
        driver.forbid_capturing(stream)?;
        driver.submit(stream, program.start())
    })
}

#[cfg_attr(as_driver, unsafe(no_mangle))]
extern "C" fn cuGraphExecDestroy(executable: Handle) -> Status {
    with_driver(|driver| {
        driver.forbid_during_capture()?;
        require(driver.executables.remove(executable).is_ok())?;
        driver.heap.free_ended_leases();
        Ok(())
    })
}
