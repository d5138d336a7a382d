//! The functions that plugins call.
//!
//! Each trusts the plugin only for what cannot be checked: that a pointer which is not null leads
//! to what the ABI says. That is the safety argument of every `unsafe` block in these modules.

mod build;
mod cold;
mod hot;
mod serve;

use scrutineer_sdk::abi::{SCR_ABI_VERSION, SCR_HAS_CUDA_OPTIONS, SCR_HAS_ROLES, ScrHost};

use super::status;

pub(super) static HOST: ScrHost = ScrHost {
    abi_version: SCR_ABI_VERSION,
    size: size_of::<ScrHost>(),
    features: SCR_HAS_CUDA_OPTIONS | SCR_HAS_ROLES,
    fail: status::fail,
    fail_with: status::fail_with,

    seeds: build::seeds,
    param: build::param,
    dynamic: build::dynamic,
    input: build::input,
    output: build::output,
    adopt: build::adopt,
    scratch: build::scratch,
    table: build::table,
    read_channel: build::read_channel,
    describe: build::describe,
    bound_input: build::bound_input,
    alias: build::alias,
    gradient: build::gradient,
    fail_bit: build::fail_bit,

    kernel: cold::kernel,
    alloc: cold::alloc,
    free: cold::free,
    stream: cold::stream,
    synchronize: cold::synchronize,
    upload: cold::upload,
    read: cold::read,
    capture: cold::capture,
    launch_graph: cold::launch_graph,

    launch: hot::launch,
    copy: hot::copy,
    fill: hot::fill,
    skip_unless: hot::skip_unless,
    bounded_loop: hot::bounded_loop,
    document: hot::document,
    device: hot::device,
    cuda_stream: hot::cuda_stream,
    cuda_pointer: hot::cuda_pointer,
};
