//! What the track and gate pipelines compute, and the components that read them.

mod attributes;
mod collisions;
mod components;
mod gates;
mod reference;
mod support;
mod tracks;
