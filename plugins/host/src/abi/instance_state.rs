//! What the host holds for one instance of a plugin.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::mem;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use scopeguard::defer;
use scrutineer_sdk::abi::{ScrBuffer, ScrContext};

use super::buffers::{self, Owner};
use super::exceptions::contained;
use super::table::HOST;
use super::{Looper, Provider, status};
use crate::device::Kernel;
use crate::id::unique_id;
use crate::scope::{self, EnvCalls, Method, Phase};
use crate::{Buffer, Device, Error, Graph, Result, Stream};

/// The live instances, by the id in their contexts.
static INSTANCES: RwLock<BTreeMap<u64, Arc<InstanceState>>> = RwLock::new(BTreeMap::new());

thread_local! {
    /// The id of the instance whose code this thread is running, or 0.
    static RUNNING: Cell<u64> = const { Cell::new(0) };
}

pub(super) struct InstanceState {
    id: u64,
    /// The name of the unit that this is an instance of.
    unit: String,
    envs: usize,
    /// The stream of the cold phase, which lives as long as the instance may use it.
    stream: Stream,
    looper: Option<Looper>,
    /// This is `None` once `build` has returned.
    provider: Mutex<Option<Box<dyn Provider>>>,
    /// The first call that the host refused since the plugin's code was entered.
    failure: Mutex<Option<Error>>,
    resources: Mutex<Resources>,
}

/// What the host releases with the instance.
#[derive(Default)]
struct Resources {
    buffer_ids: Vec<u64>,
    bound_inputs: Vec<BoundInput>,
    streams: Vec<Stream>,
    kernels: HashMap<u64, Kernel>,
    graphs: HashMap<u64, Graph>,
}

/// A buffer id that follows whatever the simulator binds to `name`.
struct BoundInput {
    name: String,
    buffer_id: u64,
}

impl InstanceState {
    /// Makes the state of an instance that is about to be built.
    pub(super) fn register(stream: &Stream, provider: Box<dyn Provider>) -> Arc<Self> {
        let state = Arc::new(Self {
            id: unique_id(),
            unit: provider.unit().to_owned(),
            envs: provider.envs(),
            stream: stream.clone(),
            looper: provider.looper().cloned(),
            provider: Mutex::new(Some(provider)),
            failure: Mutex::default(),
            resources: Mutex::default(),
        });
        INSTANCES.write().insert(state.id, Arc::clone(&state));
        state
    }

    pub(super) fn find(id: u64) -> Option<Arc<Self>> {
        INSTANCES.read().get(&id).cloned()
    }

    pub(super) fn running_on_this_thread() -> Option<Arc<Self>> {
        Self::find(RUNNING.get())
    }

    pub(super) fn is_registered(&self) -> bool {
        INSTANCES.read().contains_key(&self.id)
    }

    /// Releases all that the instance was given. What it allocated itself is its own to free.
    pub(super) fn release(&self) -> Result<()> {
        // Kernels go first: their data may own buffers, and needs the instance to free them.
        let kernels = mem::take(&mut self.resources.lock().kernels);
        let mut outcome = Ok(());
        for kernel in kernels.values() {
            outcome = outcome.and(kernel.unload());
        }
        INSTANCES.write().remove(&self.id);
        let resources = mem::take(&mut *self.resources.lock());
        for &id in &resources.buffer_ids {
            buffers::release(id);
        }
        outcome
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

    /// Runs the plugin's code, which messages call `name`. A call that the host refused outranks
    /// whatever the code returns.
    pub(super) fn enter(
        &self,
        phase: Phase,
        name: &dyn Display,
        method: Option<&'static str>,
        body: impl FnOnce() -> scrutineer_sdk::Result<()>,
    ) -> Result<()> {
        let outer = RUNNING.replace(self.id);
        defer! { RUNNING.set(outer) }
        let code = Method { name, method, unit: Some(&self.unit) };
        let outcome = scope::enter(phase, &code, || {
            EnvCalls::of_method(phase).make(self.envs, || contained(body))
        });
        match self.failure.lock().take() {
            Some(failure) => Err(failure),
            None => outcome.map_err(|error| status::blame(&code, error)),
        }
    }

    /// Keeps `failure` for [`enter`](Self::enter) to report, unless there was an earlier one.
    pub(super) fn remember(&self, failure: Error) {
        self.failure.lock().get_or_insert(failure);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }

    /// Serves a request that is legal only during `build`.
    pub(super) fn with_provider<T>(
        &self,
        request: impl FnOnce(&mut dyn Provider) -> Result<T>,
    ) -> Result<T> {
        match &mut *self.provider.lock() {
            Some(provider) => request(&mut **provider),
            None => Err(Error::Invalid("it may be called only during `build`".to_owned())),
        }
    }

    /// Gives back the provider that the instance was registered with.
    pub(super) fn end_build(&self) -> Box<dyn Provider> {
        self.provider.lock().take().expect("a build ends once")
    }

    /// Gives `buffer` an id. Unless the plugin owns the buffer, the id ends with the instance.
    pub(super) fn lend(&self, buffer: Buffer, owner: Owner) -> ScrBuffer {
        let raw = buffers::register(buffer, owner);
        if owner != Owner::Plugin {
            self.resources.lock().buffer_ids.push(raw.id);
        }
        raw
    }

    /// Gives the bound input `name` an id, which [`rebind`](Self::rebind) can redirect.
    pub(super) fn lend_input(&self, name: String, buffer: Buffer) -> ScrBuffer {
        let raw = self.lend(buffer, Owner::Other);
        self.resources.lock().bound_inputs.push(BoundInput { name, buffer_id: raw.id });
        raw
    }

    /// Redirects the id of each bound input to the buffer that `find` gives for its name.
    pub(super) fn rebind(&self, find: impl Fn(&str) -> Result<Buffer>) -> Result<()> {
        for input in &self.resources.lock().bound_inputs {
            buffers::redirect(input.buffer_id, find(&input.name)?);
        }
        Ok(())
    }

    pub(super) fn keep_stream(&self, stream: Stream) -> u64 {
        let id = stream.id();
        self.resources.lock().streams.push(stream);
        id
    }

    pub(super) fn keep_kernel(&self, kernel: Kernel) -> u64 {
        let id = unique_id();
        self.resources.lock().kernels.insert(id, kernel);
        id
    }

    pub(super) fn keep_graph(&self, graph: Graph) -> u64 {
        let id = unique_id();
        self.resources.lock().graphs.insert(id, graph);
        id
    }

    pub(super) fn kernel(&self, id: u64) -> Result<Kernel> {
        self.resources.lock().kernels.get(&id).cloned().ok_or_else(|| not_ours("kernel"))
    }

    pub(super) fn graph(&self, id: u64) -> Result<Graph> {
        self.resources.lock().graphs.get(&id).cloned().ok_or_else(|| not_ours("graph"))
    }
}

fn not_ours(what: &str) -> Error {
    Error::Invalid(format!("the {what} is not this instance's: each instance must make its own"))
}
