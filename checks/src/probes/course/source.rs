//! A producer that plays the recording back, perhaps with a twist.

use scrutineer_host::device::{Poison, Value};
use scrutineer_host::{ChannelLayout, Device, OnInvalid, Outputs, Program, Stream};
use scrutineer_sdk::ScalarType;

use super::Rig;
use crate::probes::poison::fill;
use crate::{Batch, Finding};

/// A change to what a component reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Twist {
    #[default]
    None,
    /// Envs with odd seeds are not valid.
    HalfInvalid(OnInvalid),
    /// Every row of points is an open path.
    Open,
    /// This port leads nowhere.
    Without(String),
    /// The source is the middle of a poisoned batch with an extra env at each end.
    InView,
}

pub(super) struct Source {
    /// What the next generation commits.
    staged: Outputs,
    /// The batch that the source is a view of.
    pub(super) larger: Option<Outputs>,
    rejected: Vec<bool>,
}

/// Whether a channel holds a row of points, and so has a topology.
pub(crate) fn is_path(layout: &ChannelLayout) -> bool {
    let element = layout.element;
    layout.shape.len() == 1
        && element.scalar() == ScalarType::F32
        && matches!(element.lanes(), 2 | 3)
}

impl Source {
    pub(super) fn new(
        rig: &Rig<'_>,
        device: &Device,
        batch: &Batch,
        twist: &Twist,
    ) -> Result<(Self, Program), Finding> {
        let (envs, mut staged) = (batch.envs(), Vec::new());
        for mut layout in rig.recording.layouts().cloned() {
            layout.is_open |= *twist == Twist::Open && is_path(&layout);
            let buffer = device.alloc(&layout.name, layout.element, envs, layout.row_len())?;
            staged.push((layout, buffer));
        }
        let staged = Outputs::from_iter(staged);
        let rejects =
            if let Twist::HalfInvalid(on_invalid) = twist { Some(*on_invalid) } else { None };
        let builder = Program::builder(device, batch.seeds()).given(staged.clone());
        let mut program = builder.on_invalid(rejects.unwrap_or(OnInvalid::Keep)).build()?;
        let larger =
            (*twist == Twist::InView).then(|| staged.alloc_like(device, envs + 2)).transpose()?;
        if let Some(larger) = &larger {
            fill(Poison::Second, larger, program.stream())?;
            program.set_outputs(larger.view(1..envs + 1)?)?;
        }
        let rejected =
            batch.seeds().iter().map(|seed| rejects.is_some() && seed % 2 == 1).collect();
        Ok((Self { staged, larger, rejected }, program))
    }

    /// Stages these envs of the recording, and says which are valid.
    pub(super) fn stage(
        &self,
        rig: &Rig<'_>,
        stream: &Stream,
        rows: &[usize],
    ) -> Result<Vec<bool>, Finding> {
        let is_valid =
            |(&row, &rejected): (&usize, &bool)| !rejected && rig.recording.is_valid(row);
        let valid = Vec::from_iter(rows.iter().zip(&self.rejected).map(is_valid));
        for (channel, (layout, buffer)) in self.staged.iter().enumerate() {
            let mut bytes = Vec::with_capacity(buffer.byte_len());
            for (&row, &valid) in rows.iter().zip(&valid) {
                match rig.recording.rows(row).nth(channel) {
                    Some(row) if !layout.is_validity => bytes.extend_from_slice(row.bytes),
                    _ => bytes.extend(Value::from_lanes(layout.element, [valid.into()]).bytes()),
                }
            }
            stream.upload_bytes(buffer, &bytes)?;
        }
        Ok(valid)
    }
}
