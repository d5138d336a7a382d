//! Collects the frames of a component's run, or their digests once they take too much memory.

use super::schedule::Retention;
use crate::subject::batch::Batch;
use crate::subject::frame_digests::FrameDigests;
use crate::subject::snapshot::Snapshot;

/// The memory that the frames of a run may take before only their digests are kept.
pub(crate) const MAX_KEPT_BYTES: usize = 2 << 20;
/// About what a frame takes beside its channels.
const FRAME_OVERHEAD: usize = 512;

/// The frames that a run has read so far.
pub(crate) struct Recorder {
    retention: Retention,
    /// The frames that are kept, and the latest one last.
    frames: Vec<Snapshot>,
    bytes_read: usize,
    /// The digests of all frames, once some are no longer kept.
    digests: Option<FrameDigests>,
}

impl Recorder {
    pub(crate) fn new(retention: Retention) -> Self {
        Self { retention, frames: Vec::new(), bytes_read: 0, digests: None }
    }

    pub(crate) fn latest(&self) -> Option<&Snapshot> {
        self.frames.last()
    }

    pub(super) fn push(&mut self, frame: Snapshot) {
        self.bytes_read += frame.byte_len() + FRAME_OVERHEAD;
        if self.digests.is_none() && self.needs_digests(&frame) {
            self.digests = Some(FrameDigests::of(&frame, &self.frames));
        }
        if let Some(digests) = &mut self.digests {
            digests.push(&frame);
            if self.latest().is_some_and(|latest| !self.is_worth_keeping(latest)) {
                self.frames.pop();
            }
        }
        self.frames.push(frame);
    }

    /// A document's fields have digests of their own, so a run with documents keeps its frames.
    fn needs_digests(&self, frame: &Snapshot) -> bool {
        self.retention != Retention::AllFrames
            && self.bytes_read > MAX_KEPT_BYTES
            && frame.layouts().all(|layout| !layout.is_document)
    }

    /// A frame from before any step is kept, since it is compared with one after a later reset.
    fn is_worth_keeping(&self, frame: &Snapshot) -> bool {
        let step = frame.moment().and_then(|moment| moment.history().last_step());
        step.is_none() || self.retention == Retention::Digests { detailed_step: step }
    }

    /// The latest frame, with all that is kept of those before it.
    pub(crate) fn finish(mut self, batch: &Batch) -> Snapshot {
        match self.frames.pop() {
            Some(latest) => latest.after(self.frames, self.digests),
            None => Snapshot::empty(batch),
        }
    }
}
