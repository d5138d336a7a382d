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
struct ResultField {
    version: usize,
    name: String,
    is_diagnostic: bool,
}

/// Copies the result from the units' buffers to the outputs.
pub(super) struct Commit {
    /// The buffers that it copies from, under their names in the result.
    pub(super) sources: Outputs,
    /// The name of the output that holds the fail bits, if one does.
    pub(super) fail_mask: Option<String>,
    poison: Option<Poison>,
}

/// Overwrites the outputs of the envs that are selected and invalid.
struct Poison {
    kernel: Kernel,
    valid: Buffer,
    rejected: Buffer,
    /// For each source, the row that overwrites it, unless it is kept.
    rows: Vec<Option<Buffer>>,
}

#[kernel]
fn find_rejected(masked: bool, selected: &bool, valid: &bool, rejected: &mut bool) {
    *rejected = (*selected || !masked) && !*valid;
}

impl Commit {
    /// Commits the result of `domain`, or without a domain the last version of every channel.
    pub(super) fn new(
        plan: &Plan,
        domain: Option<&Domain>,
        on_invalid: OnInvalid,
        stream: &Stream,
    ) -> Result<Self> {
        let fields = match domain {
            Some(domain) => domain_result(plan, domain)?,
            None => last_versions(plan),
        };
        let sources = sources_of(plan, &fields);
        let poison = match on_invalid {
            OnInvalid::Keep => None,
            OnInvalid::Poison => Poison::new(&sources, &fields, stream)?,
        };
        Ok(Self { sources, fail_mask: find_fail_mask(plan, &fields), poison })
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
        if let Some(poison) = &self.poison {
            poison.enqueue(stream, to, mask)?;
        }
        Ok(())
    }
}

/// The buffers of `fields`, with layouts that use the names of the result.
fn sources_of(plan: &Plan, fields: &[ResultField]) -> Outputs {
    // Of several validity channels, the one that was written last has the final say.
    let versions = fields.iter().map(|field| field.version);
    let validity = versions.filter(|&index| plan.versions[index].layout.is_validity).max();
    let mut sources = Outputs::default();
    for field in fields {
        let version = &plan.versions[field.version];
        let mut layout = version.layout.clone();
        layout.name.clone_from(&field.name);
        layout.is_validity = validity == Some(field.version);
        let counter = fields.iter().find(|other| Some(other.version) == version.count);
        if let Some(count) = &mut layout.count
            && let Some(counter) = counter
        {
            count.channel.clone_from(&counter.name);
        } else {
            layout.count = None;
        }
        sources.push(layout, version.buffer.clone());
    }
    sources
}

/// The name of the first diagnostic field that is one `u32` per env.
fn find_fail_mask(plan: &Plan, fields: &[ResultField]) -> Option<String> {
    let field = fields.iter().find(|field| {
        let layout = &plan.versions[field.version].layout;
        field.is_diagnostic && layout.element == u32::TYPE && layout.shape.is_empty()
    })?;
    Some(field.name.clone())
}

impl Poison {
    /// Returns `None` if no source says which envs are valid.
    fn new(sources: &Outputs, fields: &[ResultField], stream: &Stream) -> Result<Option<Self>> {
        let Some((flag, valid)) = sources.validity() else { return Ok(None) };
        require!(flag.element == bool::TYPE, "to poison by it, `{}` must be a `bool`", flag.name);
        let device = stream.device();
        let kernel = Kernel::of::<find_rejected>(device)?;
        let rejected = device.alloc_of::<bool>("rejected", valid.rows(), 1)?;
        let mut rows = Vec::new();
        for ((layout, _), field) in sources.iter().zip(fields) {
            let row = if field.is_diagnostic { None } else { Some(poison_row(layout, stream)?) };
            rows.push(row);
        }
        Ok(Some(Self { kernel, valid: valid.clone(), rejected, rows }))
    }

    fn enqueue(&self, stream: &Stream, to: &Outputs, mask: Option<&Buffer>) -> Result<()> {
        // Without a mask the kernel ignores `selected`, so any flags will do.
        let selected = mask.unwrap_or(&self.valid);
        let args = vec![
            Arg::Value(Value::of(mask.is_some())),
            Arg::Buffer(selected.clone()),
            Arg::Buffer(self.valid.clone()),
            Arg::Buffer(self.rejected.clone()),
        ];
        let shape = Shape::new(self.valid.rows(), 1, [0; 3], [0; 3])?;
        stream.launch(Launch::new(&self.kernel, shape, args)?)?;
        for ((_, output), row) in to.iter().zip(&self.rows) {
            if let Some(row) = row {
                stream.copy(output, row, Some(&self.rejected))?;
            }
        }
        Ok(())
    }
}

/// Allocates the row that an invalid env gets in a channel.
fn poison_row(layout: &ChannelLayout, stream: &Stream) -> Result<Buffer> {
    let row = stream.device().alloc(&layout.name, layout.element, 1, layout.row_len())?;
    if let Some(value) = poison_value(layout)? {
        stream.fill(&row, value)?;
    }
    Ok(row)
}

/// The element that fills an invalid env's row, or `None` if the row is all zeros.
fn poison_value(layout: &ChannelLayout) -> Result<Option<Value>> {
    if layout.padding.is_some() || layout.shape.is_empty() {
        return Ok(layout.padding);
    }
    let nan = match layout.element.scalar() {
        ScalarType::F32 => &f32::NAN.to_ne_bytes()[..],
        ScalarType::F64 => &f64::NAN.to_ne_bytes()[..],
        _ => return Ok(None),
    };
    Value::from_bytes(layout.element, &nan.repeat(layout.element.lanes())).map(Some)
}

/// The last version of each channel. An input is among them only if it says which envs are valid,
/// or counts a channel that a unit wrote.
fn last_versions(plan: &Plan) -> Vec<ResultField> {
    let last: Vec<usize> = plan.before(plan.units.len()).collect();
    let mut fields = Vec::new();
    for &index in &last {
        let Version { is_input, layout, .. } = &plan.versions[index];
        let counts_an_output = last.iter().any(|&other| {
            let other = &plan.versions[other];
            !other.is_input && other.count == Some(index)
        });
        if !is_input || layout.is_validity || counts_an_output {
            fields.push(ResultField {
                version: index,
                name: layout.name.clone(),
                is_diagnostic: false,
            });
        }
    }
    fields
}

/// The fields that `domain` declares, and then the channels that units export.
fn domain_result(plan: &Plan, domain: &Domain) -> Result<Vec<ResultField>> {
    let end = plan.units.len();
    let mut fields = declared_fields(plan, domain)?;
    for version in plan.before(end) {
        let Some(name) = plan.versions[version].layout.exported_as() else { continue };
        if domain.fields.iter().any(|field| field.name == name) {
            return Err(unfit_for_result(
                plan,
                version,
                &format!("that has a field `{name}`: rename it"),
            ));
        }
        // The resampled copies of an attribute share a name, and the last stands for all.
        fields.retain(|earlier| earlier.name != name);
        fields.push(ResultField { version, name: name.to_owned(), is_diagnostic: false });
    }
    for field in &fields {
        if let Some(cause) = plan.staleness(field.version, end) {
            return Err(unfit_for_result(plan, field.version, &cause));
        }
    }
    drop_uncarried_attributes(plan, &mut fields);
    Ok(fields)
}

fn declared_fields(plan: &Plan, domain: &Domain) -> Result<Vec<ResultField>> {
    let mut fields = Vec::new();
    for field in &domain.fields {
        let Some(version) = plan.latest(&field.channel, plan.units.len()) else {
            let problem =
                format!("needs `{}` for its result, but no stage writes it", field.channel);
            return Err(Error::Plan { unit: domain.name.clone(), problem });
        };
        fields.push(ResultField {
            version,
            name: field.name.clone(),
            is_diagnostic: field.is_diagnostic,
        });
    }
    Ok(fields)
}

/// Drops each exported attribute that no stage has carried to the result's own points, since it
/// would not line up with them.
fn drop_uncarried_attributes(plan: &Plan, fields: &mut Vec<ResultField>) {
    let in_result: Vec<usize> = fields.iter().map(|field| field.version).collect();
    fields.retain(|field| {
        let Version { layout, count, .. } = &plan.versions[field.version];
        let is_attribute = layout.carry.is_some() && layout.is_exported;
        !is_attribute || count.is_some_and(|count| in_result.contains(&count))
    });
}

/// The error of the unit that wrote a version which the result cannot hold.
fn unfit_for_result(plan: &Plan, version: usize, cause: &str) -> Error {
    let Version { layout, unit, .. } = &plan.versions[version];
    let problem = format!("puts `{}` in the result, but {cause}", layout.name);
    Error::Plan { unit: plan.units[*unit].clone(), problem }
}
