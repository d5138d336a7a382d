//! CUDA is taken as it is written, and an entry that does not fit is never launched.

use std::fs;

use scrutineer_host::device::{Cuda, Launch, Shape};
use scrutineer_host::{Device, Error, Site};
use scrutineer_sdk::Threads;

use crate::hand_written::*;
use crate::support::*;

const PARAMETERS: &str = "const unsigned long long* seeds, float gain, unsigned* out";
const OWN: &str = "out[blockIdx.x * blockDim.x + threadIdx.x]";

/// A kernel called `k` on the line after `before`, whose `body` leaves its result in `v`.
fn kernel(before: &str, body: &str) -> String {
    format!("{before}\n__global__ void k({PARAMETERS}) {{ unsigned v; {body}; {OWN} = v; }}")
}

#[track_caller]
fn assert_gives(device: &Device, source: &str, entry: &str, value: impl Fn(u32) -> u32) {
    let outputs =
        run(device, &[c(source, entry)], BLOCKS).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(outputs, for_each_thread(value));
}

fn a_file_is_compiled_with_its_headers_as_they_are_now(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let path_of = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    fs::create_dir(path_of("include")).unwrap();
    // The header beside the file has the name of one that the host provides.
    let source = kernel("#include \"math.h\"", "v = base() + STEP * threadIdx.x");
    fs::write(path_of("k.cu"), source).unwrap();
    fs::write(path_of("math.h"), "#include <far.h>\ninline int base() { return BASE; }").unwrap();
    let run_with = |header: &str, define| {
        fs::write(path_of("include/far.h"), header).unwrap();
        run(device, &[file(&path_of("k.cu"), "k", &[&path_of("include")], &[define])], BLOCKS)
    };
    assert_eq!(run_with("#define BASE 5", "STEP=2").unwrap(), for_each_thread(|t| 5 + 2 * t));
    assert_eq!(run_with("#define BASE 5", "STEP=3").unwrap(), for_each_thread(|t| 5 + 3 * t));
    assert_eq!(run_with("#define BASE 6", "STEP=3").unwrap(), for_each_thread(|t| 6 + 3 * t));
    assert_refused(run_with("#error broken", "STEP=3"), "far.h(1)");
    let missing = run(device, &[file(&path_of("none.cu"), "k", &[], &[])], BLOCKS);
    assert_refused(missing, "none.cu, which cannot be read");
}

fn an_entry_is_found_by_its_name_in_cpp(device: &Device) {
    assert_gives(device, &kernel("", "v = 1"), "k", |_| 1);
    assert_gives(device, &(kernel("namespace maths {", "v = 2") + "}"), "maths::k", |_| 2);
    assert_gives(device, &(kernel("namespace {", "v = 3") + "}"), "k", |_| 3);
    let template = kernel("template <int N>", "v = N");
    assert_gives(device, &template, "k<128>", |_| 128);
    assert_gives(device, &template, "k<7>", |_| 7);
    assert_refused(run(device, &[c(&kernel("", "v = 1"), "other")], BLOCKS), "no entry `other`");
    let overloaded = kernel("__global__ void k(int) {}", "v = 1");
    assert_refused(run(device, &[c(&overloaded, "k")], BLOCKS), "not an overloaded one");
}

fn kernels_of_one_source_share_its_variables(device: &Device) {
    let set =
        format!("__device__ unsigned kept; __global__ void set({PARAMETERS}) {{ kept = 9; }}");
    let source = kernel(&set, "v = kept");
    let outputs = run(device, &[c(&source, "set"), c(&source, "k")], BLOCKS);
    assert_eq!(outputs.unwrap(), for_each_thread(|_| 9));
}

fn a_block_gets_its_dynamic_shared_memory(device: &Device) {
    // This is more than a block has unless it asks.
    const WORDS: usize = 15_000;
    let body = format!(
        "extern __shared__ unsigned words[]; unsigned* last = words + {WORDS} - 32; \
         last[threadIdx.x] = threadIdx.x; __syncthreads(); v = last[31 - threadIdx.x]"
    );
    let source = kernel("", &body);
    let run_with = |bytes| run(device, &[c(&source, "k")], BLOCKS.shared_bytes(bytes));
    assert_eq!(run_with(4 * WORDS).unwrap(), for_each_thread(|t| 31 - t));
    assert!(matches!(run_with(1 << 20).unwrap_err().root(), Error::Shape(_)));
}

fn the_common_headers_of_c_and_the_abi_can_be_included(device: &Device) {
    let source = "#include <cstdint>\n#include <cmath>\n#include <stdio.h>\n#include <float.h>\n\
        #include <assert.h>\n#include <cuda_runtime.h>\n#include <scrutineer.h>\n\
        __global__ void k(const uint64_t*, float gain, std::uint32_t* out, ScrCudaLaunch launch) {
          assert(gain < FLT_MAX && gain < INFINITY);
          out[blockIdx.x * 32 + threadIdx.x] = std::floor(gain * M_PI) + 10 * launch.envs;
        }";
    assert_gives(device, source, "k", |_| 36);
}

fn nvidias_libraries_can_be_included(device: &Device) {
    let headers = "#include <stdint.h>\n#include <limits.h>\n#include <cub/cub.cuh>\n\
        #include <cooperative_groups.h>\n#include <curand_kernel.h>\n#include <cuda/std/cstdint>";
    let body = "using Scan = cub::BlockScan<unsigned, 32>; __shared__ Scan::TempStorage storage; \
        Scan(storage).InclusiveSum(cooperative_groups::this_thread_block().thread_rank(), v); \
        curandStatePhilox4_32_10_t state; curand_init(0, 0, 0, &state); v += curand(&state)";
    // This is the first word that Philox4x32-10 gives for a key and a counter of zeros.
    assert_gives(device, &kernel(headers, body), "k", |t| 0x6627_e8d5 + t * (t + 1) / 2);
}

fn a_parameter_of_another_type_is_refused_at_its_line(device: &Device) {
    let run_with = |parameters: &str| {
        let source = format!("struct Bits {{ int all; }};\n__global__ void k({parameters}) {{}}");
        run(device, &[c(&source, "k")], BLOCKS)
    };
    let error = run_with("void* seeds, int gain, void* out").unwrap_err();
    assert!(matches!(error.root(), Error::Compile { .. }), "{error}");
    assert_eq!(error.place().site, Some(Site { file: "k.cu".into(), line: 2 }));
    assert_refused(Err::<(), _>(error), "as f32, but its CUDA entry takes an integer");
    assert_refused(run_with("double seeds, float gain, void* out"), "entry takes a float");
    assert_refused(run_with("void* seeds, double gain, void* out"), "but its CUDA entry takes 8");
    assert_refused(run_with("void* seeds, float gain, void* out, float more"), "has 4 parameters");
    run_with("size_t seeds, Bits gain, void* out, unsigned envs").unwrap();
}

fn too_much_local_memory_is_refused(device: &Device) {
    let array =
        |words| format!("volatile unsigned a[{words}]; a[threadIdx.x] = 4; v = a[threadIdx.x]");
    let refused =
        |source: String| assert_refused(run(device, &[c(&source, "k")], BLOCKS), "local memory");
    refused(kernel("", &array(160_000)));
    let callee = |words| {
        format!(
            "__noinline__ __device__ unsigned f() {{ unsigned v; {}; return v; }}",
            array(words)
        )
    };
    refused(kernel(&callee(80_000), &format!("{} + f()", array(80_000))));
    let neighbour =
        format!("{} __global__ void other(unsigned* out) {{ *out = f(); }}", callee(160_000));
    assert_gives(device, &kernel(&neighbour, &array(100)), "k", |_| 4);
}

fn a_block_beyond_the_launch_bounds_is_refused(device: &Device) {
    let source = format!("\n__global__ void __launch_bounds__(32) k({PARAMETERS}) {{}}");
    let run_with = |threads| run(device, &[c(&source, "k")], threads);
    run_with(BLOCKS).unwrap();
    run_with(BLOCKS.block([4, 8, 1])).unwrap();
    let error = run_with(Threads::per_env(THREADS)).unwrap_err();
    assert!(matches!(error.root(), Error::LaunchBounds { .. }), "{error}");
    assert_eq!(error.place().site, Some(Site { file: "k.cu".into(), line: 2 }));
    assert_refused(Err::<(), _>(error), "at most 32 threads");
}

#[test]
#[ignore = "needs NVRTC"]
fn types_and_launch_bounds_are_judged_without_a_device() {
    let source = format!("__global__ void __launch_bounds__(128) k({PARAMETERS}) {{}}");
    let kernel = kernel_of(c(&source, "k"));
    Cuda::compile(&kernel).unwrap();
    let mistyped = kernel_of(c(&source.replace("float", "int"), "k"));
    assert_refused(Cuda::compile(&mistyped), "takes an integer");

    let cpu = Device::cpu();
    let seeds = cpu.alloc_of::<u64>("seeds", 1, 1).unwrap();
    let out = cpu.alloc_of::<u32>("out", 1, 1).unwrap();
    let judge = |threads| {
        let shape = Shape::new(1, 1, [0; 3], [threads, 1, 1])?;
        let args = vec![buffer(&seeds), value(GAIN), buffer(&out)];
        Cuda::require_within_bounds(&Launch::new(&kernel, shape, args)?)
    };
    judge(128).unwrap();
    assert_refused(judge(129), "at most 128 threads");
}

fn hand_written_ptx_is_read_and_its_errors_are_told(device: &Device) {
    let module = |body: &str| {
        format!(
            ".version 7.0\n.target sm_75\n.address_size 64\n// .entry k()\n\
             .visible .entry k(.param .b64 seeds, .param .b32 gain, .param .u64 out)\n\
             .reqntid 32\n{{\n{body}\n}}\n"
        )
    };
    let run_with = |body, threads| run(device, &[ptx(&module(body), "k")], threads);
    run_with("ret;", BLOCKS).unwrap();
    assert_refused(run_with("ret;", BLOCKS.block([16, 2, 1])), "requires a block of [32, 1, 1]");
    let error = run_with("ret; ] [", BLOCKS).unwrap_err();
    assert!(matches!(error.root(), Error::Compile { .. }), "{error}");
    assert_refused(Err::<(), _>(error), "line 8");
}

on_cuda_devices!(
    a_file_is_compiled_with_its_headers_as_they_are_now
    an_entry_is_found_by_its_name_in_cpp
    kernels_of_one_source_share_its_variables
    a_block_gets_its_dynamic_shared_memory
    the_common_headers_of_c_and_the_abi_can_be_included
    nvidias_libraries_can_be_included
    a_parameter_of_another_type_is_refused_at_its_line
    too_much_local_memory_is_refused
    a_block_beyond_the_launch_bounds_is_refused
    hand_written_ptx_is_read_and_its_errors_are_told
);
