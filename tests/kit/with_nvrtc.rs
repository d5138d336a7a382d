//! What the kit does with NVRTC and no GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::SystemTime;

use scrutineer::sdk::CudaCode;
use scrutineer::sdk::prelude::*;
use scrutineer::{CheckResult, Library, Status};
use scrutineer_defects::Needs;

use crate::support::*;

/// Runs `kernel.compiles` on `polar`, with a command whose environment the caller has set.
fn compile_polar(command: &mut Command) -> CheckResult {
    command.args(["check", "polar", "--device=cpu", "--only=kernel.compiles", "--format=json"]);
    let report = Ran::of(command).report();
    result(&report, "kernel.compiles").clone()
}

#[test]
fn a_setting_that_names_no_usable_nvrtc_is_an_error_that_says_why() {
    let workshop = Workshop::new();
    let missing = compile_polar(command().env("SCRUTINEER_NVRTC", workshop.path("")));
    assert_eq!(missing.status, Status::Error);
    assert_contains(&missing.message, "which SCRUTINEER_NVRTC names");

    let wrong_library = compile_polar(command().env("SCRUTINEER_NVRTC", workshop.scatter()));
    assert_eq!(wrong_library.status, Status::Error);
    assert_contains(&wrong_library.message, "does not work");
}

#[test]
#[ignore = "needs NVRTC"]
fn every_built_in_and_example_kernel_compiles() {
    let workshop = Workshop::new();
    let built_ins = scrutineer::track::BUILTINS.iter().map(|plugin| plugin.declare().name.into());
    let targets = built_ins.chain([rust_library("example_plugins"), workshop.scatter()]);
    let mut check = command();
    check.arg("check").args(targets).args(["--device=cpu", "--format=json"]);
    let report = Ran::of(&mut check).report();

    let skipped_subjects = ["maze", "checkpoints.gates", "puck"];
    let mut compiled = 0;
    for result in report.iter().filter(|result| result.check == "kernel.compiles") {
        if skipped_subjects.contains(&result.subject.as_str()) {
            assert_eq!(result.status, Status::Skip, "{result:?}");
        } else {
            assert_eq!(result.status, Status::Pass, "{result:?}");
            compiled += 1;
        }
    }
    assert_eq!(compiled, scrutineer::track::BUILTINS.len() + 9);
}

#[test]
#[ignore = "needs NVRTC"]
fn mistakes_in_cuda_code_are_caught_with_no_gpu() {
    let library = Library::open(rust_library("scrutineer_defects")).unwrap();
    let loaded = kit().only("kernel.compiles").library(&library).unwrap();
    let causes = [
        "lift.cu(3): error: identifier \"threadIndex\" is undefined",
        "has no entry `lift`",
        "passes argument 1 as f32, of 4 bytes, but its CUDA entry takes 8",
        "takes 3 arguments, but its CUDA entry has 2 parameters",
    ];
    let defects: Vec<_> =
        scrutineer_defects::all().filter(|defect| defect.needs == Needs::Nvrtc).collect();
    assert_eq!(defects.len(), causes.len());
    for (defect, cause) in defects.into_iter().zip(causes) {
        let report = kit().generator(&defect.faulty()).unwrap();
        assert_eq!(with_status(&report, Status::Fail), ["kernel.compiles"]);
        let message = &result(&report, "kernel.compiles").message;
        assert_contains(message, cause);
        assert_contains(message, "as registered at plugins/defects/src/cuda.rs:");
        assert_eq!(&result(&loaded.of(defect.name), "kernel.compiles").message, message);
        kit().require("kernel.compiles").generator(&defect.mended()).unwrap().assert_ok();
    }
}

/// A file in the cache of compiled kernels.
#[derive(Debug, PartialEq)]
struct CacheEntry {
    path: PathBuf,
    modified: SystemTime,
    bytes: Vec<u8>,
}

/// The files in a cache, in the order of their paths.
fn cache_entries(cache: &Path) -> Vec<CacheEntry> {
    let mut entries = Vec::new();
    for file in fs::read_dir(cache).unwrap() {
        let path = file.unwrap().path();
        let modified = path.metadata().unwrap().modified().unwrap();
        let bytes = fs::read(&path).unwrap();
        entries.push(CacheEntry { path, modified, bytes });
    }
    entries.sort_by(|left, right| left.path.cmp(&right.path));
    entries
}

#[track_caller]
fn assert_compiles_with_cache(cache: &Path) {
    assert_eq!(compile_polar(command().env("SCRUTINEER_CACHE", cache)).status, Status::Pass);
}

#[test]
#[ignore = "needs NVRTC"]
fn the_cache_survives_concurrent_runs_damage_and_a_folder_that_cannot_be_made() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_compiles_with_cache(cache));
        }
    });
    let first = cache_entries(cache);
    assert_eq!(first.len(), 4);
    assert_compiles_with_cache(cache);
    assert_eq!(cache_entries(cache), first, "a second run compiles nothing");

    fs::write(&first[0].path, &first[0].bytes[..100]).unwrap();
    fs::write(&first[1].path, "").unwrap();
    assert_compiles_with_cache(cache);
    assert!(cache_entries(cache).iter().all(|entry| entry.bytes.len() > 1000));

    assert_compiles_with_cache(&first[0].path.join("under a file"));
}

#[test]
#[ignore = "needs NVRTC, in the folder that SCRUTINEER_NVRTC names"]
fn nvrtc_is_found_in_a_toolkit_a_conda_prefix_or_a_virtual_environment() {
    let real =
        PathBuf::from(std::env::var_os("SCRUTINEER_NVRTC").expect("SCRUTINEER_NVRTC is set"));
    for (variable, folder) in [
        ("CUDA_HOME", "lib64"),
        ("CONDA_PREFIX", "lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("HOME", ".local/lib/python3.9/site-packages/nvidia/cuda_nvrtc/lib"),
    ] {
        let prefix = tempfile::Builder::new().prefix("a [prefix]").tempdir().unwrap();
        let folder = prefix.path().join(folder);
        fs::create_dir_all(folder.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(&real, folder).unwrap();
        let found =
            compile_polar(command().env_remove("SCRUTINEER_NVRTC").env(variable, prefix.path()));
        assert_eq!(found.status, Status::Pass, "{variable}: {}", found.message);
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn recursion_through_methods_fails_to_compile() {
    #[device]
    #[derive(Clone, Copy)]
    struct Countdown {
        left: u64,
    }

    #[device]
    impl Countdown {
        fn steps(self) -> u64 {
            if self.left == 0 { 0 } else { 1 + Countdown { left: self.left - 1 }.steps() }
        }
    }

    #[kernel]
    fn count(seed: &u64, steps: &mut u64) {
        *steps = Countdown { left: *seed % 8 }.steps();
    }

    let recursive = sketch(|b| {
        let kernel = b.kernel::<count>()?;
        let seeds = b.seeds()?;
        let steps = b.output(Channel::new("steps"))?;
        Ok(Instance::new(move |ctx| ctx.launch(kernel, Threads::per_env(1), (seeds, steps))))
    });
    let report = kit().only("kernel.compiles").generator(&recursive).unwrap();
    assert_contains(&result(&report, "kernel.compiles").message, "recursion, as steps does");
}

/// A plugin with no twin, which launches a kernel with these words before its name.
#[allow(unsafe_code, reason = "it brings its own CUDA code")]
fn declared_as(words: &str, declaration: Declaration, threads: Threads) -> impl Generator {
    let source = format!(
        "typedef unsigned long long u64;
         __global__ {words} copy(const u64* seeds, u64* out, u64 envs) {{
             for (u64 env = threadIdx.x; env < envs; env += blockDim.x) out[env] = seeds[env];
         }}"
    );
    Sketch(declaration, move |b: &mut Builder| {
        // SAFETY: it stays within the batch, and these tests never run it.
        let code = unsafe { CudaCode::c(&source, "copy") };
        let copy = b.cuda::<(&u64, &mut u64)>(code)?;
        let args = (b.seeds()?, b.output(Channel::new("copy"))?);
        Ok(Instance::new(move |ctx| ctx.launch(copy, threads, args)))
    })
}

#[test]
#[ignore = "needs NVRTC"]
fn code_that_is_declared_for_cuda_only_is_compiled_on_the_cpu_too() {
    for (words, status) in [("void", Status::Pass), ("viod", Status::Fail)] {
        let plugin = declared_as(words, Declaration::new("copy").cuda_only(), Threads::per_env(1));
        let report = kit().only("kernel.compiles").generator(&plugin).unwrap();
        assert_eq!(result(&report, "kernel.compiles").status, status, "{report}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn hand_written_code_may_cap_its_grid_but_not_exceed_its_launch_bounds() {
    let limits = |threads| {
        let plugin = declared_as("void __launch_bounds__(64)", Declaration::new("copy"), threads);
        let report = kit().only("kernel.launch_limits").generator(&plugin).unwrap();
        result(&report, "kernel.launch_limits").clone()
    };
    let capped = limits(Threads::per_env(1).grid([1, 1, 1]).block([64, 1, 1]));
    assert_eq!(capped.status, Status::Pass, "{capped:?}");
    let exceeded = limits(Threads::per_env(1));
    assert_contains(&exceeded.message, "allows at most 64 threads in a block");
    assert_eq!((exceeded.status, exceeded.at.line), (Status::Fail, Some(2)));
}
