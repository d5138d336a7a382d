//! Where an error happened.

use scrutineer_emulator::control::{Finding, Name};

use super::{Error, PluginFailure};
use crate::scope::Code;
use crate::site::{Place, Site};

impl Error {
    /// All that is known of where the error happened.
    pub fn place(&self) -> Place {
        match self {
            Self::Plugin { code, failure } => place_of_failure(code, failure),
            Self::Call { site, kernel, cause, .. } => {
                let mut place = cause.place();
                place.kernel = place.kernel.or_else(|| kernel.clone());
                place.site.get_or_insert_with(|| site.clone());
                place
            }
            Self::Emulated { code, finding, env } => place_of_finding(code, finding, *env),
            Self::Breach { place, .. } => Place::clone(place),
            Self::UseAfterFree { work, buffer } => Place { buffer: buffer.clone(), ..work.place() },
            Self::Compile { kernel, site, .. } | Self::LaunchBounds { kernel, site, .. } => {
                Place { kernel: Some(kernel.clone()), site: site.clone(), ..Place::default() }
            }
            Self::OutOfMemory { label, .. } => {
                Place { buffer: Some(label.clone()), ..Place::default() }
            }
            _ => Place::default(),
        }
    }
}

/// The line of a failure is more exact than that of the launch, so it comes first.
fn place_of_failure(code: &Code, failure: &PluginFailure) -> Place {
    let mut place = code.place();
    if let PluginFailure::Reported(failure) = failure {
        place.env = failure.thread.map(|thread| thread.env);
        if let Some(line) = &failure.line {
            place.site = Some(Site { file: line.file.as_str().into(), line: line.number });
        }
    }
    place
}

/// The line of a finding is more exact than that of the launch, unless it is one of the PTX.
fn place_of_finding(code: &Code, finding: &Finding, env: Option<usize>) -> Place {
    let mut place = Place { env, ..code.place() };
    if finding.buffer != Name::default() {
        place.buffer = Some(finding.buffer.as_str().to_owned());
    }
    let file = finding.file.as_str();
    if !file.is_empty() {
        place.site = Some(Site { file: file.into(), line: finding.line });
    }
    place
}
