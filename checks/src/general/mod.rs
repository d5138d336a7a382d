//! The checks that know no particular domain, one to a file.

pub(crate) mod batch_independence;
pub(crate) mod batch_independence_sizes;
pub(crate) mod construct;
pub(crate) mod determinism;
pub(crate) mod determinism_process;
pub(crate) mod determinism_sources;
pub(crate) mod device_agreement;
pub(crate) mod diversity;
pub(crate) mod gradient_finite_difference;
pub(crate) mod host_require_caller_capturable;
pub(crate) mod instances_isolated;
pub(crate) mod load_abi;
pub(crate) mod nan_contained;
pub(crate) mod params_per_env;
pub(crate) mod params_sweep;
pub(crate) mod process_state;
pub(crate) mod regenerate_masked;
pub(crate) mod stage_isolation;
pub(crate) mod statelessness;

pub(crate) mod bounded {
    pub(crate) mod absorbing;
    pub(crate) mod lowering;
}

pub(crate) mod capture {
    pub(crate) mod caller;
    pub(crate) mod live_values;
    pub(crate) mod self_graph;
}

pub(crate) mod hot_path {
    pub(crate) mod allocation;
    pub(crate) mod blocking;
    pub(crate) mod buffers;
    pub(crate) mod capture;
    pub(crate) mod heap;
    pub(crate) mod host_sync;
    pub(crate) mod stream;
    pub(crate) mod topology;
}

pub(crate) mod kernel {
    pub(crate) mod compiles;
    pub(crate) mod launch_limits;
    pub(crate) mod order;
    pub(crate) mod races;
}

pub(crate) mod memory {
    pub(crate) mod bounds;
    pub(crate) mod leaks;
    pub(crate) mod uninitialized;
}

pub(crate) mod seeds {
    pub(crate) mod edges;
    pub(crate) mod overlap;
}

pub(crate) mod output {
    pub(crate) mod accepted;
    pub(crate) mod count;
    pub(crate) mod finite;
    pub(crate) mod padding;
    pub(crate) mod shape;
    pub(crate) mod view;
}
