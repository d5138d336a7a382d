//! A producer that plays the recording back, perhaps with a change.

use std::sync::Arc;

use scrutineer_host::device::{Poison, Value};
use scrutineer_host::{Device, OnInvalid, Outputs, Program, Stream};

use crate::registry::Finding;
use crate::subject::batch::Batch;
use crate::subject::row::is_path;
use crate::subject::run::poison_outputs;
use crate::subject::snapshot::Snapshot;

/// What a component reads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SourceVariant {
    /// The source is what the producer gave.
    AsRecorded,
    /// Envs with odd seeds are not valid.
    HalfInvalid(OnInvalid),
    /// Every row of points is an open path.
    Open,
    /// This port leads nowhere.
    Without(String),
    /// The source is the middle of a poisoned batch with an extra env at each end.
    InView,
    /// These are the bytes of each channel, for all envs and at every epoch.
    Given(Arc<[Vec<u8>]>),
}

/// The buffers through which a recording reaches a course.
pub(super) struct Source {
    /// What the next generation commits.
    staged: Outputs,
    /// The batch that the source is a view of.
    pub(super) larger: Option<Outputs>,
    /// For each env, whether the variant makes it invalid.
    rejected: Vec<bool>,
    /// The bytes that the variant puts in the place of the recording.
    given: Option<Arc<[Vec<u8>]>>,
}

impl Source {
    /// A source for `batch`, and the producer that commits it.
    pub(super) fn new(
        recording: &Snapshot,
        device: &Device,
        batch: &Batch,
        variant: &SourceVariant,
    ) -> Result<(Self, Program), Finding> {
        let envs = batch.envs();
        let mut channels = Vec::new();
        for mut layout in recording.layouts().cloned() {
            if *variant == SourceVariant::Open && is_path(&layout) {
                layout.is_open = true;
            }
            let buffer = device.alloc(&layout.name, layout.element, envs, layout.row_len())?;
            channels.push((layout, buffer));
        }
        let staged: Outputs = channels.into_iter().collect();

        let mut on_invalid = OnInvalid::Keep;
        let mut rejected = vec![false; envs];
        if let SourceVariant::HalfInvalid(chosen) = variant {
            on_invalid = *chosen;
            rejected = batch.seeds().iter().map(|seed| seed % 2 == 1).collect();
        }
        let builder = Program::builder(device, batch.seeds()).given(staged.clone());
        let mut producer = builder.on_invalid(on_invalid).build()?;

        let mut larger = None;
        if *variant == SourceVariant::InView {
            let outputs = staged.alloc_like(device, envs + 2)?;
            poison_outputs(Poison::Second, &outputs, producer.stream())?;
            producer.set_outputs(outputs.view(1..envs + 1)?)?;
            larger = Some(outputs);
        }
        let given = match variant {
            SourceVariant::Given(bytes) => Some(Arc::clone(bytes)),
            _ => None,
        };
        Ok((Self { staged, larger, rejected, given }, producer))
    }

    /// Stages these envs of the recording, and says which are valid.
    pub(super) fn stage(
        &self,
        recording: &Snapshot,
        stream: &Stream,
        envs: &[usize],
    ) -> Result<Vec<bool>, Finding> {
        let mut validity = Vec::new();
        for (&env, &is_rejected) in envs.iter().zip(&self.rejected) {
            validity.push(!is_rejected && recording.is_valid(env));
        }
        for (channel, (layout, buffer)) in self.staged.iter().enumerate() {
            if let Some(given) = &self.given {
                stream.upload_bytes(buffer, &given[channel])?;
                continue;
            }
            let mut bytes = Vec::with_capacity(buffer.byte_len());
            for (&env, &is_valid) in envs.iter().zip(&validity) {
                match recording.rows(env).nth(channel) {
                    Some(row) if !layout.is_validity => bytes.extend_from_slice(row.bytes),
                    _ => bytes.extend(Value::from_lanes(layout.element, [is_valid.into()]).bytes()),
                }
            }
            stream.upload_bytes(buffer, &bytes)?;
        }
        Ok(validity)
    }
}
