//! A plugin behind the C vtable.

use std::any::Any;
use std::ffi::{CString, c_char, c_void};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, ptr};

use scrutineer_sdk::abi::*;
use scrutineer_sdk::{
    Builder, Component, Declaration, Generator, InputRows, Instance, Kind, Plugin, Stage,
};

use super::channel::MAX_RANK;
use super::env::EnvPlugin;
use super::instance_state::InstanceState;
use super::raw_instance::RawInstance;
use super::table::HOST;
use super::{Provider, Running, declaration, read, status};
use crate::inputs::Input;
use crate::scope::{self, Method, Phase};
use crate::{Error, Result, Stream};

/// The sizes that an `ScrPlugin` of ABI version 1 had before it grew.
const EARLIER_SIZES: [usize; 2] =
    [offset_of!(ScrPlugin, distinct_outputs), offset_of!(ScrPlugin, resets)];

/// A plugin that is called through the C ABI, such as one from [`load`](super::load).
#[derive(Clone)]
pub(crate) struct Foreign<'a> {
    raw: ScrPlugin,
    declaration: Arc<Declaration>,
    /// For a linked plugin, this owns the memory that `raw` points to.
    _linked: Option<Arc<Lowered<'a>>>,
}

// SAFETY: the ABI lets any thread call a plugin.
unsafe impl Send for Foreign<'_> {}
// SAFETY: the ABI lets several threads call a plugin at once.
unsafe impl Sync for Foreign<'_> {}

impl<'a> Foreign<'a> {
    /// # Safety
    /// `raw` must be null or a plugin that keeps the rules of the ABI for `'a`.
    pub(super) unsafe fn from_raw(raw: *const ScrPlugin) -> Result<Self> {
        // SAFETY: passed on from the caller, and zero is a value of every field.
        let raw = unsafe { read::sized_since(raw, &EARLIER_SIZES, "ScrPlugin") }?;
        if raw.flags & SCR_FROM_ENV != 0 {
            // SAFETY: passed on from the caller.
            let plugin = unsafe { EnvPlugin::read(&raw) }?;
            // A library is never unloaded.
            return Self::link(Plugin::Component(Box::leak(Box::new(plugin))));
        }
        // SAFETY: passed on from the caller.
        let declaration = Arc::new(unsafe { declaration::plugin(&raw) }?);
        Ok(Self { raw, declaration, _linked: None })
    }

    /// Puts a linked value on the path that a loaded one takes.
    pub(crate) fn link(plugin: Plugin<'a>) -> Result<Self> {
        if let Some(loaded) = super::loader::find(plugin) {
            return Ok(loaded.clone());
        }
        let malformed = |cause: &dyn fmt::Display| Error::Declaration(cause.to_string());
        let declare = Method { name: &"`declare`", method: Some("declare"), unit: None };
        let lowered = scope::enter(Phase::Cold, &declare, || Lowered::new(plugin));
        let lowered = Arc::new(lowered.map_err(|cause| malformed(&cause))?);
        // SAFETY: the SDK keeps the rules, and the result keeps `lowered` alive.
        let foreign =
            unsafe { Self::from_raw(lowered.raw()) }.map_err(|cause| malformed(&cause))?;
        Ok(Self { _linked: Some(lowered), ..foreign })
    }

    /// The plugin as the trait of its kind.
    pub(super) fn as_plugin(&self) -> Plugin<'_> {
        match self.declaration.kind {
            Kind::Stage => Plugin::Stage(self),
            Kind::Component => Plugin::Component(self),
            _ => Plugin::Generator(self),
        }
    }

    pub(crate) fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The input rows that the plugin makes of `files`.
    pub(crate) fn inputs(&self, files: &[PathBuf]) -> Result<Vec<Input>> {
        let paths: Vec<_> = files
            .iter()
            .map(|file| CString::new(file.as_os_str().as_bytes()).unwrap_or_default())
            .collect();
        let pointers: Vec<_> = paths.iter().map(|path| path.as_ptr()).collect();
        let mut added: Vec<Result<Input>> = Vec::new();
        let raw = ScrInputs {
            size: size_of::<ScrInputs>(),
            host: &HOST,
            paths: pointers.as_ptr(),
            path_count: pointers.len(),
            sink: ptr::from_mut(&mut added).cast(),
            add: add_input,
        };
        let name = Method { name: &"`read_inputs`", method: Some("read_inputs"), unit: None };
        let outcome = scope::enter(Phase::Cold, &name, || self.call_read_inputs(&raw));
        let inputs = added.into_iter().collect::<Result<_>>()?;
        outcome.map_err(|error| status::blame(&name, error))?;
        Ok(inputs)
    }

    fn call_read_inputs(&self, inputs: &ScrInputs) -> scrutineer_sdk::Result<()> {
        let Some(read_inputs) = self.raw.read_inputs else { return Ok(()) };
        // SAFETY: both callers pass inputs that are valid for the call.
        status::outcome(unsafe { read_inputs(self.raw.factory, inputs) })
    }

    /// Builds an instance, which takes what it needs from `provider`. Gives the provider back.
    pub(crate) fn instantiate<P: Provider>(
        &self,
        stream: &Stream,
        provider: P,
    ) -> Result<(Running, P)> {
        let state = InstanceState::register(stream, Box::new(provider));
        // If the build fails, dropping this releases what it was given so far.
        let mut running = Running { instance: None, state };
        // SAFETY: the context leads to this host's table.
        let mut builder = unsafe { Builder::from_raw(running.state.context(stream)) };
        running.state.enter(Phase::Cold, &"`build`", Some("build"), || {
            running.instance = Some(Generator::build(self, &mut builder)?);
            Ok(())
        })?;
        let provider: Box<dyn Any> = running.state.end_build();
        let provider = provider.downcast().expect("the provider is the one that was registered");
        Ok((running, *provider))
    }
}

impl Generator for Foreign<'_> {
    fn declare(&self) -> Declaration {
        Declaration::clone(&self.declaration)
    }

    fn read_inputs(&self, _: &[PathBuf], rows: &mut InputRows) -> scrutineer_sdk::Result<()> {
        self.call_read_inputs(&rows.as_raw())
    }

    fn build(&self, builder: &mut Builder) -> scrutineer_sdk::Result<Instance> {
        let ctx = builder.as_raw();
        // SAFETY: all of its fields are numbers or pointers that may be null.
        let mut raw =
            ScrInstance { size: size_of::<ScrInstance>(), ..unsafe { std::mem::zeroed() } };
        // SAFETY: the context comes from a host, and `raw` is set up as the ABI says.
        let status = self.raw.build.map(|build| unsafe { build(self.raw.factory, &ctx, &mut raw) });
        status::outcome(status.unwrap_or(SCR_FAILED))?;
        scope::suspend(|| RawInstance { raw, ctx }.into_instance(self.declaration.kind))
    }
}

// All kinds of plugin have one vtable, so the other traits forward to `Generator`.
impl Component for Foreign<'_> {
    fn declare(&self) -> Declaration {
        Generator::declare(self)
    }

    fn build(&self, builder: &mut Builder) -> scrutineer_sdk::Result<Instance> {
        Generator::build(self, builder)
    }
}

impl Stage for Foreign<'_> {
    fn declare(&self) -> Declaration {
        Generator::declare(self)
    }

    fn read_inputs(&self, files: &[PathBuf], rows: &mut InputRows) -> scrutineer_sdk::Result<()> {
        Generator::read_inputs(self, files, rows)
    }

    fn build(&self, builder: &mut Builder) -> scrutineer_sdk::Result<Instance> {
        Generator::build(self, builder)
    }
}

impl fmt::Debug for Foreign<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Foreign").field(&self.declaration.name).finish()
    }
}

/// `ScrInputs.add`
unsafe extern "C" fn add_input(
    sink: *mut c_void,
    name: *const c_char,
    element: ScrType,
    shape: *const usize,
    rank: usize,
    data: *const c_void,
) -> ScrStatus {
    scope::suspend(|| {
        // SAFETY: the plugin vouches for its pointers.
        let input = unsafe { read_input(name, element, shape, rank, data) };
        let status = if input.is_ok() { SCR_OK } else { SCR_FAILED };
        // SAFETY: `sink` is the vector that `Foreign::inputs` lent for this call.
        let added = unsafe { &mut *sink.cast::<Vec<Result<Input>>>() };
        added.push(input);
        status
    })
}

/// # Safety
/// The pointers must be null or lead to what the ABI says of `ScrInputs.add`.
unsafe fn read_input(
    name: *const c_char,
    element: ScrType,
    shape: *const usize,
    rank: usize,
    data: *const c_void,
) -> Result<Input> {
    // SAFETY: passed on from the caller.
    unsafe {
        let name = read::name(name, "input")?;
        let element = read::element(element)?;
        // The first axis counts the samples, and the others are a channel's.
        let shape = read::array(shape, rank, MAX_RANK + 1, "axes")?;
        let bytes = read::bytes(data, Input::byte_len(&name, element, shape)?)?;
        Input::new(&name, element, shape, bytes)
    }
}
