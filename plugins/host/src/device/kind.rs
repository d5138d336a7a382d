//! The kinds of device.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kinds of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// The CPU, with CUDA's rules for streams and graphs.
    Cpu,
    /// An NVIDIA GPU.
    Cuda,
    /// The emulator, which runs CUDA code on the CPU in order to check it.
    Emulated,
}

impl DeviceKind {
    /// Whether kernels run from their CUDA code, so that plugins see the device as CUDA.
    pub fn runs_cuda(self) -> bool {
        self != Self::Cpu
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Emulated => "emulated",
        })
    }
}
