//! What the host holds for one instance, and the ids through which the plugin names it.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use scrutineer_sdk::abi::{ScrBuffer, ScrContext};

use super::table::HOST;
use super::{Kernel, status};
use crate::error::require;
use crate::program::{Assembly, Looper};
use crate::scope::{self, Method, Phase};
use crate::{Buffer, Device, Error, Graph, Result, Stream, unique_id};

static TENANTS: RwLock<BTreeMap<u64, Arc<Tenant>>> = RwLock::new(BTreeMap::new());

/// Like a device pointer, a buffer's id means the same to every instance in the process.
static BUFFERS: RwLock<BTreeMap<u64, (Buffer, Keeper)>> = RwLock::new(BTreeMap::new());

thread_local! {
    /// The instance whose code this thread is running.
    static RUNNING: Cell<u64> = const { Cell::new(0) };
}

/// Who releases a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keeper {
    /// The host, with the instance.
    Host,
    Plugin,
    /// Its program or course, or their user.
    Other,
}

pub(super) struct Tenant {
    id: u64,
    /// The name of the unit that it is an instance of.
    unit: String,
    envs: usize,
    /// The stream of the cold phase, which lives as long as the instance may use it.
    stream: Stream,
    looper: Option<Looper>,
    assembly: Mutex<Option<Assembly>>,
    failure: Mutex<Option<Error>>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    buffers: Vec<u64>,
    /// The ids among those that follow a binding, with its name.
    inputs: Vec<(String, u64)>,
    streams: Vec<Stream>,
    kernels: HashMap<u64, Kernel>,
    graphs: HashMap<u64, Graph>,
}

impl Tenant {
    pub(super) fn admit(stream: &Stream, assembly: Assembly) -> Arc<Self> {
        let tenant = Arc::new(Self {
            id: unique_id(),
            unit: assembly.unit().to_owned(),
            envs: assembly.envs(),
            stream: stream.clone(),
            looper: assembly.looper.clone(),
            assembly: Mutex::new(Some(assembly)),
            failure: Mutex::default(),
            held: Mutex::default(),
        });
        TENANTS.write().insert(tenant.id, Arc::clone(&tenant));
        tenant
    }

    pub(super) fn find(id: u64) -> Option<Arc<Self>> {
        TENANTS.read().get(&id).cloned()
    }

    pub(super) fn running_on_this_thread() -> Option<Arc<Self>> {
        Self::find(RUNNING.get())
    }

    /// Releases all that the instance was given. What it allocated itself is its own to free.
    pub(super) fn evict(&self) -> Result<()> {
        // A kernel's data may own buffers, and needs the tenant to free them.
        let kernels = std::mem::take(&mut self.held.lock().kernels);
        let unloaded = kernels.values().map(Kernel::unload).fold(Ok(()), Result::and);
        TENANTS.write().remove(&self.id);
        let held = std::mem::take(&mut *self.held.lock());
        for (buffer, keeper) in held.buffers.iter().filter_map(|id| BUFFERS.write().remove(id)) {
            if keeper == Keeper::Host {
                buffer.mark_freed();
            }
        }
        unloaded
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub(super) fn unit(&self) -> &str {
        &self.unit
    }

    pub(super) fn device(&self) -> &Device {
        self.stream.device()
    }

    pub(super) fn looper(&self) -> Result<&Looper> {
        let undeclared =
            "the plugin runs a bounded loop, so declare it `bounded` (in C, SCR_BOUNDED)";
        self.looper.as_ref().ok_or_else(|| Error::Invalid(undeclared.to_owned()))
    }

    pub(super) fn context(&self, stream: &Stream) -> ScrContext {
        ScrContext { host: &HOST, instance: self.id, stream: stream.id(), envs: self.envs }
    }

    /// Runs the plugin's code. A call that the host refused outranks whatever the code returns.
    pub(super) fn enter(
        &self,
        phase: Phase,
        name: &dyn Display,
        method: Option<&'static str>,
        code: impl FnOnce() -> scrutineer_sdk::Result<()>,
    ) -> Result<()> {
        let outer = RUNNING.replace(self.id);
        let _restore = scopeguard::guard((), |()| RUNNING.set(outer));
        let name = &Method { name, method, unit: Some(&self.unit) };
        let outcome = scope::enter(phase, name, code);
        match self.failure.lock().take() {
            Some(failure) => Err(failure),
            None => outcome.map_err(|error| status::blame(name, error)),
        }
    }

    pub(super) fn remember(&self, failure: Error) {
        self.failure.lock().get_or_insert(failure);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }

    pub(super) fn assemble<T>(&self, step: impl FnOnce(&mut Assembly) -> Result<T>) -> Result<T> {
        match &mut *self.assembly.lock() {
            Some(assembly) => step(assembly),
            None => Err(Error::Invalid("it may be called only during `build`".to_owned())),
        }
    }

    pub(super) fn end_build(&self) -> Assembly {
        self.assembly.lock().take().expect("a build ends once")
    }

    pub(super) fn lend(&self, buffer: Buffer, keeper: Keeper) -> ScrBuffer {
        let raw = ScrBuffer { id: unique_id(), rows: buffer.rows(), row_len: buffer.row_len() };
        BUFFERS.write().insert(raw.id, (buffer, keeper));
        if keeper != Keeper::Plugin {
            self.held.lock().buffers.push(raw.id);
        }
        raw
    }

    pub(super) fn lend_input(&self, name: String, buffer: Buffer) -> ScrBuffer {
        let raw = self.lend(buffer, Keeper::Other);
        self.held.lock().inputs.push((name, raw.id));
        raw
    }

    /// Leads the ids of its bound inputs to the buffers that `find` gives for their names.
    pub(super) fn rebind(&self, find: impl Fn(&str) -> Result<Buffer>) -> Result<()> {
        for (name, id) in &self.held.lock().inputs {
            BUFFERS.write().insert(*id, (find(name)?, Keeper::Other));
        }
        Ok(())
    }

    pub(super) fn keep_stream(&self, stream: Stream) -> u64 {
        let id = stream.id();
        self.held.lock().streams.push(stream);
        id
    }

    pub(super) fn keep_kernel(&self, kernel: Kernel) -> u64 {
        let id = unique_id();
        self.held.lock().kernels.insert(id, kernel);
        id
    }

    pub(super) fn keep_graph(&self, graph: Graph) -> u64 {
        let id = unique_id();
        self.held.lock().graphs.insert(id, graph);
        id
    }

    pub(super) fn kernel(&self, id: u64) -> Result<Kernel> {
        self.held.lock().kernels.get(&id).cloned().ok_or_else(|| not_ours("kernel"))
    }

    pub(super) fn graph(&self, id: u64) -> Result<Graph> {
        self.held.lock().graphs.get(&id).cloned().ok_or_else(|| not_ours("graph"))
    }
}

fn not_ours(what: &str) -> Error {
    Error::Invalid(format!("the {what} is not this instance's: each instance must make its own"))
}

fn entry(id: u64) -> Result<(Buffer, Keeper)> {
    BUFFERS.read().get(&id).cloned().ok_or_else(|| {
        Error::Invalid(
            "a buffer has been freed, is a dropped instance's, or never existed".to_owned(),
        )
    })
}

pub(super) fn buffer(id: u64) -> Result<Buffer> {
    entry(id).map(|(buffer, _)| buffer)
}

pub(super) fn free(device: &Device, id: u64) -> Result<()> {
    let (buffer, keeper) = entry(id)?;
    require!(
        keeper == Keeper::Plugin,
        "`{}` is the host's: free only what `alloc` gave",
        buffer.label()
    );
    let freed = device.free(&buffer);
    BUFFERS.write().remove(&id);
    freed
}

/// What plugins have allocated for themselves on `device`, and not yet freed.
pub(crate) fn unfreed(device: &Device) -> Vec<Buffer> {
    let is_theirs =
        |(buffer, keeper): &&(Buffer, Keeper)| *keeper == Keeper::Plugin && buffer.is_on(device);
    BUFFERS.read().values().filter(is_theirs).map(|(buffer, _)| buffer.read_only()).collect()
}
