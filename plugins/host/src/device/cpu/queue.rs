//! A CPU stream: work waits here until somebody waits for it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::tiles::Tiled;
use super::{Order, execute, memory};
use crate::device::{Buffer, Handle, Queue, Unseen, Work};
use crate::error::require;
use crate::{Error, Result};

/// A GPU's launch queue is finite too: when it is full, the host waits.
const QUEUE_DEPTH: usize = 1024;
const MAX_RECORDED: usize = 1 << 20;

enum Node {
    Work(Work),
    Upload(Buffer, Vec<u8>),
    Conditional(Buffer, Vec<Node>),
    Graph(Arc<Vec<Node>>),
}

pub(super) struct CpuQueue {
    order: Option<Order>,
    spreads: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: Vec<Node>,
    /// During a capture: the graph, then each open conditional body.
    recording: Vec<Vec<Node>>,
}

impl CpuQueue {
    pub(super) fn new(order: Option<Order>, spreads: bool) -> Self {
        Self { order, spreads, state: Mutex::default() }
    }

    fn push(&self, node: Node) -> Result<()> {
        let mut state = self.state.lock();
        if let Some(recorded) = state.recording.last_mut() {
            require!(recorded.len() < MAX_RECORDED, "a graph holds at most {MAX_RECORDED} steps");
            recorded.push(node);
            return Ok(());
        }
        state.pending.push(node);
        if state.pending.len() < QUEUE_DEPTH { Ok(()) } else { self.drain(&mut state) }
    }

    /// Runs the pending work. What follows a failure is dropped.
    fn drain(&self, state: &mut State) -> Result<()> {
        let ran = self.run_all(&state.pending);
        state.pending.clear();
        ran
    }

    fn run_all(&self, mut nodes: &[Node]) -> Result<()> {
        let pool = self.order.is_none().then(execute::pool).flatten();
        while let Some(first) = nodes.first() {
            let works = nodes
                .iter()
                .map_while(|node| if let Node::Work(work) = node { Some(work) } else { None });
            let done = match pool.and_then(|pool| Some((Tiled::leading(works, pool)?, pool))) {
                Some((tiled, pool)) => tiled.run(pool).map(|()| tiled.len())?,
                None => self.run(first).map(|()| 1)?,
            };
            nodes = &nodes[done..];
        }
        Ok(())
    }

    fn run(&self, node: &Node) -> Result<()> {
        match node {
            Node::Work(work) => execute::run(work, self.order, self.spreads),
            Node::Upload(to, bytes) => memory::write(to, bytes),
            Node::Graph(nodes) => self.run_all(nodes),
            Node::Conditional(flag, body) => {
                flag.require_live(&"a branch")?;
                let mut set = [0];
                memory::read(flag, &mut set)?;
                if set == [0] { Ok(()) } else { self.run_all(body) }
            }
        }
    }

    fn record(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<Vec<Node>> {
        let mut recorded = None;
        self.state.lock().recording.push(Vec::new());
        {
            let _end = scopeguard::guard((), |()| recorded = self.state.lock().recording.pop());
            body()?;
        }
        Ok(recorded.unwrap_or_default())
    }
}

impl Queue for CpuQueue {
    fn submit(&self, work: Work) -> Result<()> {
        self.push(Node::Work(work))
    }

    fn upload(&self, to: &Buffer, bytes: &[u8]) -> Result<()> {
        self.push(Node::Upload(to.clone(), bytes.to_vec()))
    }

    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()> {
        self.drain(&mut self.state.lock())?;
        memory::read(from, bytes)
    }

    fn synchronize(&self) -> Result<()> {
        self.drain(&mut self.state.lock())
    }

    fn capture(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<(Handle, Vec<Unseen>)> {
        Ok((Arc::new(self.record(body)?), Vec::new()))
    }

    fn is_capturing(&self) -> Result<bool> {
        Ok(!self.state.lock().recording.is_empty())
    }

    fn launch_graph(&self, graph: &Handle) -> Result<()> {
        let nodes = Arc::clone(graph).downcast();
        self.push(Node::Graph(
            nodes.map_err(|_| Error::Invalid("the graph is not the CPU's".into()))?,
        ))
    }

    fn skip_unless(&self, flag: &Buffer, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !self.is_capturing()? {
            return body();
        }
        let nodes = self.record(body)?;
        self.push(Node::Conditional(flag.clone(), nodes))
    }
}

impl Drop for CpuQueue {
    /// CUDA finishes the work of a destroyed stream. Nobody is left to hear of a failure.
    fn drop(&mut self) {
        let _ = self.drain(&mut self.state.lock());
    }
}
