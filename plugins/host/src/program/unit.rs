//! A plugin with its settings: one part of a program or a course.

use std::path::PathBuf;

use ndarray::{ArrayView, Dimension};
use scrutineer_sdk::{Declaration, Element, IntoPlugin, Param, Slot};

use super::pipeline::Seat;
use crate::abi::{Foreign, require_name};
use crate::error::require;
use crate::inputs::{self, Input};
use crate::params::{check_value, parse_value};
use crate::{ChannelLayout, DeviceKind, Error, Program, Result, Unknown};

/// A plugin, a value for each of its parameters, and its input rows.
#[derive(Clone, Debug)]
pub struct Unit<'a> {
    pub(super) plugin: Foreign<'a>,
    pub(super) values: Vec<f64>,
    pub(super) inputs: Vec<Input>,
    pub(super) wires: Vec<(String, String)>,
    pub(super) seat: Option<Seat>,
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
        let Declaration { name, params, file_extension, .. } = plugin.declaration();
        let files = match (file_extension, paths.first()) {
            (Some(extension), _) => inputs::expand(paths, extension)?,
            (None, None) => Vec::new(),
            (None, Some(path)) => {
                return Err(Error::Input {
                    path: path.clone(),
                    cause: format!("`{name}` reads no files"),
                });
            }
        };
        let values = params.iter().map(|param| param.default).collect();
        let inputs = plugin.inputs(&files)?;
        let (name, source) = (name.clone(), plugin.declaration().reads.source.clone());
        let unit = Self {
            plugin,
            values,
            inputs,
            wires: Vec::new(),
            seat: None,
            source,
            name,
            has_own_samples: files.is_empty(),
            files,
        };
        let (files, samples) = (unit.files.len(), unit.samples());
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

    /// Its name in a program: the plugin's, unless [`named`](Self::named) gave it another.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same unit under another name, so that a program can hold a plugin twice.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Its slot, if it is a unit of a [`Pipeline`](crate::Pipeline).
    pub fn slot(&self) -> Option<&Slot> {
        self.seat.as_ref().map(Seat::slot)
    }

    /// Leads one of the plugin's ports to another channel or bound input, or with an empty name
    /// nowhere.
    pub fn wire(&mut self, port: &str, channel: &str) {
        self.wires.insert(0, (port.to_owned(), channel.to_owned()));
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
            bytes
                .chunks_mut(row_bytes)
                .enumerate()
                .for_each(|(i, row)| edit(i, &input.layout, row));
            *input = Input::of(input.layout.clone(), samples.len(), &bytes);
        }
        self.files = samples
            .iter()
            .filter_map(|it| self.files.get(it.checked_rem(self.files.len())?))
            .cloned()
            .collect();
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

    /// The same for a type that is known only at run time.
    pub fn set_input_bytes(
        &mut self,
        name: &str,
        element: scrutineer_sdk::ElementType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<()> {
        require_name(name, "input")?;
        let input = Input::new(name, element, shape, bytes)?;
        self.inputs.retain(|other| !self.has_own_samples && other.layout.name != name);
        self.has_own_samples = false;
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
            DeviceKind::Cuda if !runs_on_cuda => {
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
}

pub(super) fn find_param(declaration: &Declaration, name: &str) -> Result<usize> {
    let names = declaration.params.iter().map(|param| &param.name);
    (names.clone().position(|known| known == name))
        .ok_or_else(|| Unknown::new("parameter", name, names).into())
}

/// What `plugin` says about itself, if that is well formed. It runs no other plugin code.
pub fn declaration_of<'a, W: ?Sized>(plugin: impl IntoPlugin<'a, W>) -> Result<Declaration> {
    Ok(Foreign::link(plugin.into_plugin())?.declaration().clone())
}
