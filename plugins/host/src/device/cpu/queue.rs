//! A CPU stream: work waits here until somebody waits for it.

use std::sync::Arc;

use parking_lot::Mutex;
use scopeguard::defer;

use super::execute::{self, Mode};
use super::memory;
use super::tiles::Tiled;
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

impl Node {
    fn as_work(&self) -> Option<&Work> {
        if let Self::Work(work) = self { Some(work) } else { None }
    }
}

pub(super) struct CpuQueue {
    mode: Mode,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: Vec<Node>,
    /// During a capture, this holds the graph and then each open conditional body.
    recording: Vec<Vec<Node>>,
}

impl CpuQueue {
    pub(super) fn new(mode: Mode) -> Self {
        Self { mode, state: Mutex::default() }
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
        let pool = if self.mode.order.is_none() { execute::pool() } else { None };
        while let Some(first) = nodes.first() {
            if let Some(pool) = pool
                && let Some(tiled) = Tiled::leading(nodes.iter().map_while(Node::as_work), pool)
            {
                tiled.run(pool)?;
                nodes = &nodes[tiled.len()..];
            } else {
                self.run(first)?;
                nodes = &nodes[1..];
            }
        }
        Ok(())
    }

    fn run(&self, node: &Node) -> Result<()> {
        match node {
            Node::Work(work) => execute::run(work, &self.mode),
            Node::Upload(to, bytes) => memory::write(to, bytes),
            Node::Graph(nodes) => self.run_all(nodes),
            Node::Conditional(flag, body) => {
                flag.require_live(&"a branch")?;
                let mut byte = [0];
                memory::read(flag, &mut byte)?;
                if byte == [0] { Ok(()) } else { self.run_all(body) }
            }
        }
    }

    /// Runs `body`, and returns what it enqueued without running that.
    fn record(&self, body: &mut dyn FnMut() -> Result<()>) -> Result<Vec<Node>> {
        let mut recorded = None;
        self.state.lock().recording.push(Vec::new());
        {
            defer! { recorded = self.state.lock().recording.pop() }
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
        to.require_contents(bytes)?;
        self.push(Node::Upload(to.clone(), bytes.to_vec()))
    }

    fn read(&self, from: &Buffer, bytes: &mut [u8]) -> Result<()> {
        from.require_byte_len(bytes.len())?;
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
        let Ok(nodes) = Arc::clone(graph).downcast() else {
            return Err(Error::Invalid("the graph is not the CPU's".to_owned()));
        };
        self.push(Node::Graph(nodes))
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
