//! Where a finding is.

use std::path::PathBuf;

use scrutineer_host::device::{Call, Event, Op};
use scrutineer_host::{Place, Site};
use serde::{Deserialize, Serialize, Serializer};

/// Where a finding is, as far as that is known. It is the object `at` of a JSON report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Location {
    /// The env's index in its batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<usize>,
    /// The seed that the env had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The input file that the env had.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "path_as_text")]
    pub input: Option<PathBuf>,
    /// The seed and the actions that led an environment there, as the option `replay` takes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// The last step that a component had taken, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// The channel, or the field of a component's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    /// The element of the env's row in that channel or buffer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<ElementIndex>,
    /// The kernel's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// The label of a device buffer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// The plugin's source file, as its compiler named it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The plugin's function that the finding is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The line that misuses a heap block, if `line` is that of the block's allocation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Site>,
    /// Where the kernel is written, if `line` is that of its launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Site>,
}

/// JSON has only text, and a file's name that is not UTF-8 must not cost the finding.
fn path_as_text<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(to)
}

/// Names one element of an env's row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ElementIndex {
    /// An index for each axis of an array.
    Axes(Vec<usize>),
    /// A path in the result of a `from_fn`, such as `entities[3].x`.
    Path(String),
}

impl Location {
    /// Whether nothing is known.
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// The file and the line that a reader should look at first.
    pub fn main_line(&self) -> Option<(&str, u32)> {
        match &self.access {
            Some(access) => Some((&access.file, access.line)),
            None => self.file.as_deref().zip(self.line),
        }
    }

    /// Sets the file and the line.
    pub fn set_site(&mut self, site: &Site) {
        self.file = Some(site.file.to_string());
        self.line = Some(site.line).filter(|&line| line > 0);
    }

    /// Whether both name the same code and the same data.
    ///
    /// The env, seed, input, step and element do not count, since one bug shows at many of those.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.channel == other.channel
            && self.kernel == other.kernel
            && self.buffer == other.buffer
            && self.file == other.file
            && self.line == other.line
    }
}

/// The steps by which the built-in checks put a location together.
impl Location {
    /// The line of a call to the device, with the kernel or the buffer that the call names.
    pub(crate) fn of_event(event: &Event) -> Self {
        let buffer = match &event.call {
            Call::Alloc(label) | Call::Free(label) => Some(label.as_str()),
            Call::Upload(buffer)
            | Call::Read(buffer)
            | Call::BeginConditional(buffer)
            | Call::Work(Op::Fill(buffer, _)) => Some(buffer.label()),
            Call::Work(Op::Copy(copy)) => Some(copy.to().label()),
            _ => None,
        };
        Self { buffer: buffer.map(str::to_owned), ..Self::default() }.blaming(event)
    }

    /// Takes the kernel and the line from a call to the device.
    pub(crate) fn blaming(mut self, event: &Event) -> Self {
        self.kernel = match &event.call {
            Call::Work(Op::Launch(launch)) => Some(launch.kernel().name().to_owned()),
            Call::LoadKernel(kernel) => Some(kernel.name().to_owned()),
            _ => None,
        };
        self.at_site(event.site.as_ref())
    }

    /// Sets the file and the line, if they are known.
    pub(crate) fn at_site(mut self, site: Option<&Site>) -> Self {
        if let Some(site) = site {
            self.set_site(site);
        }
        self
    }

    /// Takes the env, the seed, the input file and the actions from `env`.
    pub(crate) fn in_env(self, env: Self) -> Self {
        Self { env: env.env, seed: env.seed, input: env.input, replay: env.replay, ..self }
    }

    pub(crate) fn at_step(self, step: Option<usize>) -> Self {
        Self { step, ..self }
    }

    pub(crate) fn in_channel(self, channel: &str) -> Self {
        Self { channel: Some(channel.to_owned()), ..self }
    }

    pub(crate) fn in_buffer(self, label: &str) -> Self {
        Self { buffer: Some(label.to_owned()), ..self }
    }

    pub(crate) fn at_element(self, element: Option<ElementIndex>) -> Self {
        Self { element, ..self }
    }

    /// Sets the element by its index in a buffer, which has one axis.
    pub(crate) fn at_index(self, index: impl TryInto<usize>) -> Self {
        // An access before the start of a buffer is at no element.
        let index = index.try_into().ok();
        self.at_element(index.map(|index| ElementIndex::Axes(vec![index])))
    }
}

impl From<Place> for Location {
    fn from(place: Place) -> Self {
        let Place { env, kernel, buffer, element, site } = place;
        let element = element.map(|index| ElementIndex::Axes(vec![index]));
        Self { env, kernel, buffer, element, ..Self::default() }.at_site(site.as_ref())
    }
}
