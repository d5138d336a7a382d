//! The last step of a generation, which alone writes the outputs.

use scrutineer_sdk::{Domain, Element, ScalarType, kernel};

use super::Outputs;
use super::plan::{Plan, Version};
use crate::device::{Arg, Kernel, Launch, Shape, Value};
use crate::error::require;
use crate::{Buffer, ChannelLayout, Error, Result, Stream};

/// What the outputs hold for an env that is not valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum OnInvalid {
    /// All as it was computed.
    Keep,
    /// Padding in every slot of an array, or NaN where none is declared, and 0 in everything else.
    /// Diagnostic fields are kept.
    Poison,
}

/// A version, under its name in the result.
struct Source {
    version: usize,
    name: String,
    is_diagnostic: bool,
}

pub(super) struct Commit {
    pub(super) sources: Outputs,
    /// The name of the output that holds the fail bits, if one does.
    pub(super) fail_mask: Option<String>,
    poison: Option<Poison>,
}

struct Poison {
    kernel: Kernel,
    valid: Buffer,
    rejected: Buffer,
    /// One row for each source that is poisoned.
    rows: Vec<Option<Buffer>>,
}

#[kernel]
fn find_rejected(masked: bool, selected: &bool, valid: &bool, rejected: &mut bool) {
    *rejected = (*selected || !masked) && !*valid;
}

impl Commit {
    /// The result of `domain`, or with none the last version of every channel.
    pub(super) fn new(
        plan: &Plan,
        domain: Option<&Domain>,
        on_invalid: OnInvalid,
        stream: &Stream,
    ) -> Result<Self> {
        let chosen = domain.map_or_else(|| Ok(last_versions(plan)), |it| fields(plan, it))?;
        let validities = chosen.iter().map(|source| source.version);
        let validity = validities.filter(|&it| plan.versions[it].layout.is_validity).max();
        let mut sources = Outputs::default();
        for Source { version, name, .. } in &chosen {
            let Version { layout, buffer, count, .. } = &plan.versions[*version];
            let is_validity = validity == Some(*version);
            let mut layout = ChannelLayout { name: name.clone(), is_validity, ..layout.clone() };
            match (&mut layout.count, chosen.iter().find(|it| Some(it.version) == *count)) {
                (Some(count), Some(counter)) => count.channel.clone_from(&counter.name),
                (count, _) => *count = None,
            }
            sources.push(layout, buffer.clone());
        }
        let poison = (on_invalid == OnInvalid::Poison && validity.is_some())
            .then(|| Poison::new(&sources, &chosen, stream));
        let is_mask = |it: &&Source| {
            let layout = &plan.versions[it.version].layout;
            it.is_diagnostic && layout.element == u32::TYPE && layout.shape.is_empty()
        };
        let fail_mask = chosen.iter().find(is_mask).map(|source| source.name.clone());
        Ok(Self { poison: poison.transpose()?, fail_mask, sources })
    }

    pub(super) fn enqueue(
        &self,
        stream: &Stream,
        to: &Outputs,
        mask: Option<&Buffer>,
    ) -> Result<()> {
        for ((_, output), (_, source)) in to.iter().zip(self.sources.iter()) {
            stream.copy(output, source, mask)?;
        }
        let Some(Poison { kernel, valid, rejected, rows }) = &self.poison else { return Ok(()) };
        let buffers = [mask.unwrap_or(valid), valid, rejected].map(|it| Arg::Buffer(it.clone()));
        let args = [Arg::Value(Value::of(mask.is_some()))].into_iter().chain(buffers).collect();
        stream.launch(Launch::new(kernel, Shape::new(valid.rows(), 1, [0; 3], [0; 3])?, args)?)?;
        let mut poisoned =
            to.iter().zip(rows).filter_map(|((_, to), row)| Some((to, row.as_ref()?)));
        poisoned.try_for_each(|(output, row)| stream.copy(output, row, Some(rejected)))
    }
}

impl Poison {
    fn new(sources: &Outputs, chosen: &[Source], stream: &Stream) -> Result<Self> {
        let device = stream.device();
        let (flag, valid) =
            sources.iter().find(|(layout, _)| layout.is_validity).expect("the caller found one");
        require!(flag.element == bool::TYPE, "to poison by it, `{}` must be a `bool`", flag.name);
        let row = |layout: &ChannelLayout| {
            let row = device.alloc(&layout.name, layout.element, 1, layout.row_len())?;
            poison_value(layout)?.map_or(Ok(()), |value| stream.fill(&row, value)).map(|()| row)
        };
        let rows = (sources.iter().zip(chosen))
            .map(|((layout, _), source)| (!source.is_diagnostic).then(|| row(layout)).transpose());
        Ok(Self {
            kernel: Kernel::of::<find_rejected>(device)?,
            rejected: device.alloc_of::<bool>("rejected", valid.rows(), 1)?,
            valid: valid.clone(),
            rows: rows.collect::<Result<_>>()?,
        })
    }
}

/// `None` for 0.
fn poison_value(layout: &ChannelLayout) -> Result<Option<Value>> {
    let nan = match layout.element.scalar() {
        _ if layout.padding.is_some() || layout.shape.is_empty() => return Ok(layout.padding),
        ScalarType::F32 => &f32::NAN.to_ne_bytes()[..],
        ScalarType::F64 => &f64::NAN.to_ne_bytes()[..],
        _ => return Ok(None),
    };
    Value::from_bytes(layout.element, &nan.repeat(layout.element.lanes())).map(Some)
}

/// Of the inputs, only those that are needed to make sense of the rest.
fn last_versions(plan: &Plan) -> Vec<Source> {
    let last = plan.before(plan.units.len());
    let is_needed = |&version: &usize| {
        let Version { is_input, layout, .. } = &plan.versions[version];
        let is_counted = |other: &Version| !other.is_input && other.count == Some(version);
        !is_input || layout.is_validity || last.clone().any(|it| is_counted(&plan.versions[it]))
    };
    let source = |version: usize| Source {
        version,
        name: plan.versions[version].layout.name.clone(),
        is_diagnostic: false,
    };
    last.clone().filter(is_needed).map(source).collect()
}

fn fields(plan: &Plan, domain: &Domain) -> Result<Vec<Source>> {
    let (end, mut sources) = (plan.units.len(), Vec::new());
    for field in &domain.fields {
        let version = plan.latest(&field.channel, end).ok_or_else(|| Error::Plan {
            unit: domain.name.clone(),
            problem: format!("needs `{}` for its result, but no stage writes it", field.channel),
        })?;
        sources.push(Source {
            version,
            name: field.name.clone(),
            is_diagnostic: field.is_diagnostic,
        });
    }
    let refusal = |version: usize, problem: String| {
        let Version { layout, unit, .. } = &plan.versions[version];
        let problem = format!("puts `{}` in the result, but {problem}", layout.name);
        Err(Error::Plan { unit: plan.units[*unit].clone(), problem })
    };
    for version in plan.before(end) {
        let Some(name) = plan.versions[version].layout.exported_as() else { continue };
        if domain.fields.iter().any(|field| field.name == name) {
            return refusal(version, format!("that has a field `{name}`: rename it"));
        }
        // The images of an attribute share a name, and the last stands for all.
        sources.retain(|earlier| earlier.name != name);
        sources.push(Source { version, name: name.to_owned(), is_diagnostic: false });
    }
    if let Some((version, cause)) =
        sources.iter().find_map(|it| Some((it.version, plan.staleness(it.version, end)?)))
    {
        return refusal(version, cause);
    }
    // An attribute that no stage has carried to the result's own points would not line up with them.
    let counts: Vec<_> = sources.iter().map(|source| Some(source.version)).collect();
    let lines_up = |it: &Version| {
        it.layout.carry.is_none() || !it.layout.is_exported || counts.contains(&it.count)
    };
    sources.retain(|source| lines_up(&plan.versions[source.version]));
    Ok(sources)
}
