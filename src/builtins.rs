//! The extension that comes with the kit. This is the one file that names tracks.

use std::sync::LazyLock;

#[cfg(feature = "track")]
pub use scrutineer_track as track;

use crate::extension::Extension;

/// The built-in plugins, domains, checks and drive.
pub(crate) static BUILTINS: LazyLock<Extension<'static>> = LazyLock::new(extension);

#[cfg(feature = "track")]
fn extension() -> Extension<'static> {
    use crate::extension::DefaultWiring;

    let from_channel = track::builtin("width.from_channel").expect("it is a built-in");
    // The `external` generator gives widths that vary, so the stage has something to scale.
    let widths = DefaultWiring {
        plugin: from_channel.declare(),
        port: "src".to_owned(),
        channel: track::channels::HALF_WIDTH.to_owned(),
        upstream: "external".to_owned(),
    };
    Extension {
        plugins: track::BUILTINS.to_vec(),
        domains: track::domains().to_vec(),
        checks: scrutineer_checks::track::checks(),
        drives: vec![scrutineer_checks::track::drive()],
        default_producer: Some(track::TRACK.to_owned()),
        default_wiring: vec![widths],
        ..Extension::default()
    }
}

#[cfg(not(feature = "track"))]
fn extension() -> Extension<'static> {
    Extension::default()
}

/// The cargo feature that this build lacks, and that would bring the domain called `name`.
///
/// Without this, a plugin of that domain would pass while the domain's checks were left out.
pub(crate) fn missing_feature(name: &str) -> Option<&'static str> {
    let is_of_tracks = ["track", "gates", "track_gates"].contains(&name);
    (is_of_tracks && !cfg!(feature = "track")).then_some("track")
}
