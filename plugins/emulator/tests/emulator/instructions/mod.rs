//! Each instruction against a scalar model, which is written from the PTX ISA and not from the engine.

mod approximate;
mod atomics;
mod bits;
mod compare;
mod convert;
mod exact;
mod float;
mod flow;
mod form;
mod integer;
mod memory;
mod types;
mod warp;
