//! Runs a subject on the emulator, with a marker in what its kernels have not set.

use scrutineer_host::device::Settings;
use scrutineer_host::device::emulation::{self, Unset};

use super::compare::same_envs;
use super::suspects::pointing_to;
use crate::registry::Finding;
use crate::subject::Subject;
use crate::subject::config::Baseline;
use crate::subject::snapshot::Snapshot;
use crate::subject::trial::Trial;

/// One is even and large. The other is odd and negative, as an integer and as a float.
pub(crate) const MARKERS: [[u8; 8]; 2] = [[0x5A; 8], [0xC5; 8]];

/// A run in which something holds a marker at first.
#[derive(Clone, Copy)]
pub(crate) struct Marked {
    pub(crate) unset: Unset,
    pub(crate) marker: [u8; 8],
    /// The device's settings, which may poison its buffers.
    pub(crate) settings: Settings,
}

impl Marked {
    /// Fails unless the run gives `want`. The message starts with `situation`.
    pub(crate) fn expect_same(
        &self,
        subject: &Subject<'_>,
        want: &Baseline,
        situation: &str,
    ) -> Result<(), Finding> {
        let got = self.play(subject, want, false).map_err(|finding| finding.when(situation))?;
        subject.expect_same(&got, want, same_envs(&got), &format!("{situation}, it differs"))
    }

    /// Adds to the failure of this run the line that first reads the marker, if one does.
    pub(crate) fn with_first_read(
        &self,
        subject: &Subject<'_>,
        want: &Baseline,
        failure: Finding,
    ) -> Finding {
        match self.play(subject, want, true) {
            Err(read) => pointing_to(failure, "The first such read", &read),
            Ok(_) => failure,
        }
    }

    fn play(
        &self,
        subject: &Subject<'_>,
        want: &Baseline,
        stops_at_marker: bool,
    ) -> Result<Snapshot, Finding> {
        let Self { unset, marker, settings } = *self;
        let emulation =
            emulation::Settings { poisoned: unset, marker, stops_at_marker, ..Default::default() };
        let device = subject.devices.emulating(emulation, settings)?;
        Trial::new(subject, &device, &want.config.batch)?.play()
    }
}
