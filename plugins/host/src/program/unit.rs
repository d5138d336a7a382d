//! A plugin with its settings: one part of a program or a course.

use std::path::PathBuf;

use ndarray::{ArrayView, Dimension};
use scrutineer_sdk::{Declaration, Element, ElementType, IntoPlugin, Param, Slot};

use super::pipeline::Placement;
use crate::abi::{Foreign, require_name};
use crate::error::require;
use crate::inputs::{self, Input};
use crate::params::{check_value, parse_value};
use crate::{ChannelLayout, DeviceKind, Error, Program, Result, Unknown};

/// Leads a port of a plugin to a channel.
#[derive(Clone, Debug)]
pub(super) struct Wire {
    pub(super) port: String,
    pub(super) channel: String,
}

/// A plugin, a value for each of its parameters, and its input rows.
#[derive(Clone, Debug)]
pub struct Unit<'a> {
    pub(super) plugin: Foreign<'a>,
    pub(super) values: Vec<f64>,
    pub(super) inputs: Vec<Input>,
    /// The user's wires, newest first.
    pub(super) wires: Vec<Wire>,
    pub(super) placement: Option<Placement>,
    /// The component whose result it reads.
    pub(super) source: Option<String>,
    name: String,
    files: Vec<PathBuf>,
    /// Whether the inputs are the plugin's own samples, which the user's must not be mixed with.
    has_own_samples: bool,
}

impl<'a> Unit<'a> {
    /// `plugin` with its default parameters, and any inputs that it has of its own.
    pub fn new<W: ?Sized>(plugin: impl IntoPlugin<'a, W>) -> Result<Self> {
        Self::with_files(plugin, &[])
    }

    /// `plugin` with its default parameters, and a sample from each file. A folder stands for
    /// its files with the plugin's extension, sorted by name.
    pub fn with_files<W: ?Sized>(
        plugin: impl IntoPlugin<'a, W>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let plugin = Foreign::link(plugin.into_plugin())?;
        let declaration = plugin.declaration();
        let files = input_files(declaration, paths)?;
        let unit = Self {
            values: declaration.params.iter().map(|param| param.default).collect(),
            inputs: plugin.inputs(&files)?,
            wires: Vec::new(),
            placement: None,
            source: declaration.reads.source.clone(),
            name: declaration.name.clone(),
            has_own_samples: files.is_empty(),
            files,
            plugin,
        };
        let files = unit.files.len();
        let samples = unit.samples();
        require!(
            files == 0 || files == samples,
            "`read_inputs` gave {samples} samples for {files} files"
        );
        Ok(unit)
    }

    /// What the plugin says about itself.
    pub fn declaration(&self) -> &Declaration {
        self.plugin.declaration()
    }

    /// The unit's name in a program: the plugin's, unless [`named`](Self::named) gave it another.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Gives the unit another name, so that a program can hold a plugin twice.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The unit's slot, if it is in a [`Pipeline`](crate::Pipeline).
    pub fn slot(&self) -> Option<&Slot> {
        self.placement.as_ref().map(Placement::slot)
    }

    /// Leads one of the plugin's ports to another channel or bound input, or with an empty name
    /// nowhere.
    pub fn wire(&mut self, port: &str, channel: &str) {
        self.wires.insert(0, Wire { port: port.to_owned(), channel: channel.to_owned() });
    }

    /// Has a component read the result of the component called `name`, whatever it declares.
    pub fn set_source(&mut self, name: impl Into<String>) {
        self.source = Some(name.into());
    }

    /// Replaces the inputs by the channels of a program that has generated, with a sample for each
    /// env. A stage can then run alone on what it would have read.
    pub fn feed_from(&mut self, upstream: &Program) -> Result<()> {
        self.inputs.clear();
        self.has_own_samples = false;
        for (layout, buffer) in upstream.taps(None)?.iter() {
            let bytes = upstream.stream().read_bytes(buffer)?;
            self.inputs.push(Input::of(layout.clone(), buffer.rows(), &bytes));
        }
        Ok(())
    }

    /// Replaces the samples by those that `samples` picks, wrapping around. `edit` may change each
    /// new one's row of each input.
    pub fn edit_inputs(
        &mut self,
        samples: &[usize],
        mut edit: impl FnMut(usize, &ChannelLayout, &mut [u8]),
    ) -> Result<()> {
        require!(!samples.is_empty(), "an input needs at least one sample");
        for input in &mut self.inputs {
            let mut bytes = input.rows(samples);
            let row_bytes = bytes.len() / samples.len();
            for (sample, row) in bytes.chunks_mut(row_bytes).enumerate() {
                edit(sample, &input.layout, row);
            }
            *input = Input::of(input.layout.clone(), samples.len(), &bytes);
        }
        if !self.files.is_empty() {
            let file_of = |sample: &usize| self.files[sample % self.files.len()].clone();
            self.files = samples.iter().map(file_of).collect();
        }
        Ok(())
    }

    /// Each parameter with its value.
    pub fn params(&self) -> impl Iterator<Item = (&Param, f64)> {
        self.declaration().params.iter().zip(self.values.iter().copied())
    }

    /// Sets a parameter for all envs. A flag is 0 or 1, and a choice is its index.
    pub fn set_param(&mut self, name: &str, value: f64) -> Result<()> {
        let index = find_param(self.declaration(), name)?;
        check_value(&self.declaration().params[index], value)?;
        self.values[index] = value;
        Ok(())
    }

    /// [`set_param`](Self::set_param) with the value that `text` spells.
    pub fn parse_param(&mut self, name: &str, text: &str) -> Result<()> {
        let index = find_param(self.declaration(), name)?;
        self.values[index] = parse_value(&self.declaration().params[index], text)?;
        Ok(())
    }

    /// Adds or replaces an input. The first axis of `samples` counts the samples. The first call
    /// drops any samples of the plugin's own.
    pub fn set_input<T: Element, D: Dimension>(
        &mut self,
        name: &str,
        samples: ArrayView<'_, T, D>,
    ) -> Result<()> {
        let values: Vec<T> = samples.iter().copied().collect();
        self.set_input_bytes(name, T::TYPE, samples.shape(), bytemuck::cast_slice(&values))
    }

    /// Adds or replaces an input, as [`set_input`](Self::set_input) does, with an element type that
    /// is known only at run time.
    pub fn set_input_bytes(
        &mut self,
        name: &str,
        element: ElementType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<()> {
        require_name(name, "input")?;
        let input = Input::new(name, element, shape, bytes)?;
        if self.has_own_samples {
            self.inputs.clear();
            self.has_own_samples = false;
        }
        self.inputs.retain(|other| other.layout.name != name);
        self.inputs.push(input);
        self.files.clear();
        Ok(())
    }

    /// Fails with [`Error::Unsupported`] if the plugin declares that it does not run on `device`.
    pub fn require_runs_on(&self, device: DeviceKind) -> Result<()> {
        let Declaration { runs_on_cpu, runs_on_cuda, .. } = self.declaration();
        match device {
            DeviceKind::Cpu if !runs_on_cpu => {
                Err(Error::Unsupported("declared to run only on CUDA".into()))
            }
            DeviceKind::Cuda | DeviceKind::Emulated if !runs_on_cuda => {
                Err(Error::Unsupported("declared to run only on the CPU".into()))
            }
            _ => Ok(()),
        }
    }

    /// The number of input samples, or 0 if it has no inputs.
    pub fn samples(&self) -> usize {
        self.inputs.first().map_or(0, |input| input.samples)
    }

    /// The file of each sample, if they came from files.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub(super) fn require_equal_sample_counts(&self) -> Result<()> {
        let expected = self.samples();
        for Input { layout, samples, .. } in &self.inputs {
            require!(
                *samples == expected,
                "input `{}` has {samples} samples, but another has {expected}",
                layout.name
            );
        }
        Ok(())
    }

    /// The error that says why the unit cannot go where it was put.
    pub(super) fn refusal(&self, problem: impl Into<String>) -> Error {
        Error::Plan { unit: self.name.clone(), problem: problem.into() }
    }
}

/// The files that `paths` stand for. Fails if there is a path but the plugin reads no files.
fn input_files(declaration: &Declaration, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if let Some(extension) = &declaration.file_extension {
        return inputs::expand(paths, extension);
    }
    if let Some(path) = paths.first() {
        let cause = format!("`{}` reads no files", declaration.name);
        return Err(Error::Input { path: path.clone(), cause });
    }
    Ok(Vec::new())
}

pub(super) fn find_param(declaration: &Declaration, name: &str) -> Result<usize> {
    let names = declaration.params.iter().map(|param| &param.name);
    let found = names.clone().position(|known| known == name);
    found.ok_or_else(|| Unknown::new("parameter", name, names).into())
}

/// What `plugin` says about itself, if that is well formed. It runs no other plugin code.
pub fn declaration_of<'a, W: ?Sized>(plugin: impl IntoPlugin<'a, W>) -> Result<Declaration> {
    Ok(Foreign::link(plugin.into_plugin())?.declaration().clone())
}
