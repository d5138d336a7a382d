//! The checks that know no particular domain, one to a file.

pub(crate) mod batch_independence;
pub(crate) mod construct;
pub(crate) mod determinism;
pub(crate) mod device_agreement;
pub(crate) mod diversity;
pub(crate) mod host_require_caller_capturable;
pub(crate) mod kernel_compiles;
pub(crate) mod load_abi;
pub(crate) mod params_per_env;
pub(crate) mod regenerate_masked;
pub(crate) mod stage_isolation;
pub(crate) mod statelessness;

pub(crate) mod bounded {
    pub(crate) mod absorbing;
    pub(crate) mod lowering;
}

pub(crate) mod capture {
    pub(crate) mod caller;
    pub(crate) mod self_graph;
}

pub(crate) mod hot_path {
    pub(crate) mod allocation;
    pub(crate) mod buffers;
    pub(crate) mod capture;
    pub(crate) mod host_sync;
    pub(crate) mod stream;
    pub(crate) mod topology;
}

pub(crate) mod output {
    pub(crate) mod accepted;
    pub(crate) mod count;
    pub(crate) mod finite;
    pub(crate) mod padding;
    pub(crate) mod shape;
    pub(crate) mod view;
}
